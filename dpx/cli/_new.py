"""`python -m dpx new`: writes a starter project from the template folder."""

from __future__ import annotations

import keyword
import re
import shlex
import sys
from pathlib import Path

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
    for source in _TEMPLATE.rglob("*.in"):
        target = folder / str(source.relative_to(_TEMPLATE).with_suffix("")).replace("NAME", name)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(source.read_text().replace("@NAME@", name))

    python, project = shlex.quote(sys.executable), shlex.quote(str(folder.absolute()))
    print(f"Wrote {folder}. Build and test it with:\n")
    if not find_compiler():
        print(f"  {python} -m dpx toolchain")
    setting = f"--config-settings=cmake.define.DPX_PYTHON={python}"
    print(f"  {python} -m pip install {project} pytest {setting}")
    print(f"  {python} -m pytest {project}")
    return 0
