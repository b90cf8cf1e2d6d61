"""Imports within dpx point one way, leave other packages' private names alone, and never hide."""

import re
from pathlib import Path
from typing import NamedTuple

PACKAGE = Path(__file__).parents[1] / "dpx"
BELOW_ENGINE = {"runtime", "memory", "program", "compiler", "swizzle"}
BELOW_FRONT_ENDS = BELOW_ENGINE | {"engine", "libraries", "tensor"}
MAY_IMPORT = {
    "caches": set(),
    "compiler": set(),
    "swizzle": set(),
    "runtime": set(),
    "memory": {"runtime"},
    "program": {"runtime", "memory", "compiler"},
    "engine": BELOW_ENGINE,
    "libraries": BELOW_ENGINE | {"engine"},
    "tensor": BELOW_ENGINE | {"engine", "libraries"},
    "tracing": BELOW_FRONT_ENDS,
    "pipeline": BELOW_FRONT_ENDS,
    "block": BELOW_FRONT_ENDS,
    "utils": {"runtime"},
    "dask": {"runtime", "tensor"},
}
FROM = re.compile(r"^( *)from (dpx[\w.]*|\.[\w.]*) c?import (\([^)]*\)|[^#\n]*)", re.MULTILINE)
PLAIN = re.compile(r"^( *)c?import (dpx\b[\w.]*)", re.MULTILINE)


class Import(NamedTuple):
    file: str
    layer: str
    is_nested: bool
    parts: list[str]  # of the imported name, after "dpx"


def imports_in(code):
    code = re.sub(r'""".*?"""', "", code, flags=re.DOTALL)
    code = re.sub(r"^if TYPE_CHECKING:\n(?: +.*\n)+", "", code, flags=re.MULTILINE)
    yield from PLAIN.findall(code)
    for indentation, module, names in FROM.findall(code):
        for name in filter(str.strip, re.sub(r"#.*|[()]", "", names).split(",")):
            yield indentation, f"{module}.{name.split()[0]}"


def imports():
    for path in sorted(PACKAGE.rglob("*.p*")):
        file = path.relative_to(PACKAGE)
        if path.suffix in (".py", ".pyx", ".pxd", ".pxi"):
            for indentation, name in imports_in(path.read_text()):
                layer = file.parts[0].partition(".")[0]
                yield Import(str(file), layer, bool(indentation), name.split(".")[1:] or ["dpx"])


def test_every_package_has_its_place():
    packages = {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    assert packages - MAY_IMPORT.keys() == {"cli"}


def test_imports_point_one_way():
    found = [x for x in imports() if x.layer in MAY_IMPORT]
    assert {x.layer for x in found} >= MAY_IMPORT.keys() - {"caches", "swizzle"}
    allowed = {layer: below | {layer, "_version", "caches"} for layer, below in MAY_IMPORT.items()}
    assert [x for x in found if x.parts[0] not in allowed[x.layer]] == []


def test_no_package_imports_what_is_private_to_another():
    foreign = [x for x in imports() if x.parts[0] in MAY_IMPORT and x.parts[0] != x.layer]
    assert len(foreign) > 100
    private = [x for x in foreign if any(part.startswith("_") for part in x.parts)]
    assert [x for x in private if x.parts != ["memory", "_Memory"]] == []  # dpctl's name for it


def test_no_import_hides_in_a_function():
    assert [x for x in imports() if x.is_nested and x.layer in MAY_IMPORT] == []


def test_what_can_grow_is_cached_within_the_bound():
    """Use `dpx.caches`. These files keep one value for a device or library, or small fixed ones."""
    exempt = (
        "cli/",
        "compiler/ops/row.py",
        "dask.py",
        "engine/profiler.py",
        "libraries/",
        "program/",
        "runtime/",
        "tensor/_numpy.py",
        "tensor/linalg/",
        "tensor/random/",
        "tracing/_source.py",
    )
    unbounded = re.compile(r"functools\.(lru_)?cache\b")
    files = [path for path in PACKAGE.rglob("*.py*") if path.suffix in (".py", ".pyx")]
    found = [str(path.relative_to(PACKAGE)) for path in files if unbounded.search(path.read_text())]
    assert found and [name for name in found if not name.startswith(exempt)] == []
