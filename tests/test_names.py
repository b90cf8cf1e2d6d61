"""A class's name means one thing in dpx, so that a search finds it and a reader can trust it."""

import re
from collections import defaultdict
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "dpx"
CLASS = re.compile(r"^ *(?:cdef (?:public )?(?:api )?)?class (\w+)", re.MULTILINE)

# dpx.pipeline takes these public names from Halide. The compiler's are as old: `ir.Expr` is what
# users' formulas get, and `Var` is in the graph that `lower` shows.
SHARED = {
    "Expr": ["compiler/ir/expr.py", "pipeline/_expr.py"],
    "Var": ["compiler/graph.py", "pipeline/_expr.py"],
}


def test_no_class_name_is_defined_twice():
    places = defaultdict(list)
    for path in sorted(PACKAGE.rglob("*.p*")):
        if path.suffix in (".py", ".pyx", ".pxi"):
            for name in CLASS.findall(path.read_text()):
                places[name].append(path.relative_to(PACKAGE).as_posix())
    assert {"SyclQueue", "Layout", "Target"} <= places.keys()
    assert {name: files for name, files in places.items() if len(files) > 1} == SHARED
