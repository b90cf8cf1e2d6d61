"""Imports within dpx point one way, and all stand at the top level of their file."""

import re
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "dpx"
BELOW_TENSOR = {"runtime", "memory", "program", "compiler", "swizzle"}
MAY_IMPORT = {
    "compiler": set(),
    "swizzle": set(),
    "runtime": set(),
    "memory": {"runtime"},
    "program": {"runtime", "memory", "compiler"},
    "tensor": BELOW_TENSOR,
    "tracing": BELOW_TENSOR | {"tensor"},
    "pipeline": BELOW_TENSOR | {"tensor"},
    "block": BELOW_TENSOR | {"tensor"},
    "dask": {"runtime", "tensor"},
}
IMPORT = re.compile(
    r"^( *)(?:from dpx\.(\w+)[\w.]* c?import|c?import dpx\.(\w+)|from dpx import (.+)|from (\.))",
    re.MULTILINE,
)


def imports():
    """Yield (file, its layer, the indentation, the layer imported)."""
    for path in sorted(PACKAGE.rglob("*")):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if layer in MAY_IMPORT and path.suffix in (".py", ".pyx", ".pxd", ".pxi"):
            code = re.sub(r'""".*?"""', "", path.read_text(), flags=re.DOTALL)
            code = re.sub(r"^if TYPE_CHECKING:\n(?: +.*\n)+", "", code, flags=re.MULTILINE)
            for indentation, *groups in IMPORT.findall(code):
                for name in "".join(groups).split(","):
                    yield str(path.relative_to(PACKAGE)), layer, indentation, name.split()[0]


def test_imports_point_one_way():
    found = list(imports())
    assert {layer for _, layer, _, _ in found} >= MAY_IMPORT.keys() - {"swizzle"}
    allowed = {layer: below | {layer, "_version"} for layer, below in MAY_IMPORT.items()}
    assert [(file, to) for file, layer, _, to in found if to not in allowed[layer]] == []


def test_no_import_hides_in_a_function():
    assert [(file, to) for file, _, indentation, to in imports() if indentation] == []
