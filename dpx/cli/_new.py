"""`python -m dpx new`: writes a starter project from the template folder."""

from __future__ import annotations

import importlib.metadata
import keyword
import re
import shlex
import sys
from pathlib import Path

import dpx
from dpx.cli._flags import runtime_requirement
from dpx.program.toolchain import find_compiler

_TEMPLATE = Path(__file__).parent / "template"
_TAKEN = {"dpx", "dpx_sycl", "numpy", "pybind11", "pytest", *sys.stdlib_module_names}


def new(folder: Path) -> int:
    """Write the project, which is named after its folder, and say how to build it."""
    name = folder.absolute().name.replace("-", "_")
    if not re.fullmatch(r"[A-Za-z](\w*[A-Za-z0-9])?", name, re.ASCII) or keyword.iskeyword(name):
        raise ValueError(f"{name!r} cannot name a Python package; choose one like my_kernels")
    if name.lower() in _TAKEN:
        raise ValueError(f"a package named {name!r} would hide the module of that name")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ValueError(f"{folder} already exists; give a new or empty folder")
    values = {"NAME": name, "DPX_VERSION": dpx.__version__, "RUNTIME": runtime_requirement()}
    for source in _TEMPLATE.rglob("*.in"):
        target = folder / str(source.relative_to(_TEMPLATE).with_suffix("")).replace("NAME", name)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(re.sub(r"@(\w+)@", lambda key: values[key[1]], source.read_text()))

    python, project = shlex.quote(sys.executable), shlex.quote(str(folder.absolute()))
    print(f"Wrote {folder}. Build and test it with:\n")
    if not find_compiler():
        print(f"  {python} -m dpx toolchain")
    setting = f"--config-settings=cmake.define.DPX_PYTHON={python}"
    if any(importlib.metadata.distributions(name="intel-sycl-rt")):
        print(f"  {python} -m pip install {project} pytest {setting}")
    else:  # the runtime is conda's or the user's own, and pip would put a second one beside it
        print(f"  {python} -m pip install pytest")
        print(f"  {python} -m pip install --no-deps {project} {setting}")
    print(f"  {python} -m pytest {project}")
    print(f"\nFor a wheel to give to others, run: {python} -m dpx wheel {project}")
    return 0
