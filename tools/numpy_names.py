"""Write docs/numpy.md: which of NumPy's names dpx.tensor has, and why it lacks each other one."""

import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

import dpx.tensor as xp

PAGE = Path(__file__).resolve().parents[1] / "docs/numpy.md"

ABSENT = {
    "Dates and times are not among the dtypes.": """busday_count busday_offset busdaycalendar
        datetime64 datetime_as_string datetime_data is_busday isnat timedelta64""",
    "Strings, records and Python objects are not among the dtypes.": """bytes_ char character
        flexible fromregex object_ rec recarray record sctypeDict str_ strings void""",
    "No device has extended precision.": "clongdouble complex256 float128 longdouble",
    "They call Python for each element. Write the function with `dpx.tensor.elementwise`, or "
    "under `dpx.jit`.": "frompyfunc vectorize",
    "They walk host memory element by element. Use `broadcast_arrays`, `flat` or "
    "`ndenumerate`.": "broadcast nditer nested_iters",
    "The array type has no subclasses. Use `@` and `block` for matrices, and `where=` for "
    "masks.": "asmatrix bmat ma matrix",
    "A device's memory is not a file. `load` and `fromfile` copy one.": "memmap",
    "These classes keep their coefficients on the host. Use `polyfit`, `polyval` and their "
    "kin.": "poly1d polynomial",
    "Kernels have no buffers to size, and report no floating-point faults.": """getbufsize
        geterrcall setbufsize seterrcall""",
    "They are about NumPy's own build, interfaces and documentation.": """core ctypeslib f2py
        get_include info show_config show_runtime test typing""",
}
ABSENT_MEMBERS = {
    "An array holds its memory, not another array. Use `shares_memory` or `usm_data`.": "base",
    "They are host addresses. Use `asnumpy`, DLPack or `usm_data`.": "ctypes data",
    "An array's shape and memory never change. Use the function `resize`.": "resize",
}


def public(thing: Any) -> list[str]:
    return sorted(n for n in getattr(thing, "__all__", dir(thing)) if not n.startswith("_"))


def functions() -> list[str]:
    """Return the names of NumPy's top-level functions."""
    found = {name: getattr(np, name) for name in public(np)}
    return [name for name, x in found.items() if callable(x) and not isinstance(x, type)]


def _listed(names: Iterable[str]) -> str:
    return " ".join(f"`{name}`" for name in names)


def _reasons(theirs: Any, ours: Any, reasons: dict[str, str]) -> str:
    absent = {name for name in public(theirs) if not hasattr(ours, name)}
    if unexplained := absent - set(" ".join(reasons.values()).split()):
        raise ValueError(f"add these to dpx.tensor, or say why not: {sorted(unexplained)}")
    rows = (f"| {_listed(names.split())} | {why} |" for why, names in reasons.items())
    return "\n".join(["| Absent | Why |", "|---|---|", *rows])


def page() -> str:
    """Return the page's text."""
    present = [name for name in functions() if hasattr(xp, name)]
    others = [name for name in public(np) if hasattr(xp, name) and name not in present]
    version = ".".join(np.__version__.split(".")[:2])
    sections = [
        "# NumPy's names",
        f"`dpx.tensor` has {len(present)} of the {len(functions())} top-level functions of "
        f"NumPy {version}, with NumPy's keywords.\n[Arrays](arrays.md) says how they differ. "
        "`python tools/numpy_names.py` writes this page.",
        "## What is absent",
        _reasons(np, xp, ABSENT),
        "Of the array's attributes and methods:",
        _reasons(np.ndarray, xp.ndarray, ABSENT_MEMBERS),
        "Of `lib` there is only `lib.stride_tricks.sliding_window_view`.",
        "## Functions",
        textwrap.fill(_listed(present), 100),
        "## Types, constants and modules",
        textwrap.fill(_listed(others), 100),
    ]
    return "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
