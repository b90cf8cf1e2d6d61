"""Where a function's source is found, and what happens when it is wrong or absent."""

import importlib
import linecache
import subprocess
import sys

import numpy as np
import pytest

import dpx
from dpx.tracing._source import facts_of

X = np.arange(4, dtype=np.float32)


@pytest.fixture
def module_of(tmp_path, monkeypatch):
    def load(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.delitem(sys.modules, name, raising=False)
        return importlib.import_module(name)

    return load


def test_source_that_has_changed_is_not_used(module_of, tmp_path):
    module = module_of("edited", "def f(x):\n    return x + 1\n")
    (tmp_path / "edited.py").write_text("def f(x):\n    return x + 2\n")
    linecache.checkcache()
    assert np.array_equal(dpx.jit(strict=True)(module.f)(X), X + 1)


def test_every_kind_of_definition_is_found(module_of):
    source = """from __future__ import annotations
import functools, numpy as np
first, second = lambda x: x + 1, lambda x: np.sin(x) + 2

@functools.cache
def decorated(x: Unknown, /, y=lambda: 1, *z, w=2, **v) -> Unknown:
    return [x for _ in z]

def recursive(n):
    return recursive(n - 1) if n else recursive

class Outer:
    class Inner:
        def method(self):
            return super().method(), self.__private, Outer, __class__

def factory(k):
    def factory(x):
        return k, inner
    def inner(x):
        return lambda: (x, k, factory, np, recursive)
    class Local:
        def method(self):
            return Local, k, super()
    return factory, inner, inner(0), Local.method, [lambda: k + j for j in (1,)][0]
"""
    module = module_of("definitions", source)
    functions = [module.first, module.second, module.decorated.__wrapped__, module.recursive]
    functions += [module.Outer.Inner.method, *module.factory(1)]
    assert [f.__qualname__ for f in functions if facts_of(f).hooked is None] == []
    assert np.allclose(dpx.jit(module.second)(X), np.sin(X) + 2)


def test_helpers_in_other_modules_are_traced(module_of):
    helpers = module_of(
        "helpers", "import numpy as np\nK = 2\ndef scale(x): return x * np.ones(4) * K"
    )
    f = dpx.jit(strict=True)(lambda x: helpers.scale(x) + 1)
    for helpers.K in (2, 3):
        assert np.array_equal(f(X), X * helpers.K + 1)


def test_a_formula_from_eval_is_replayed(traces):
    space = {"np": np, "w": X.copy()}
    f = dpx.jit(eval("lambda x, a: np.sin(x) * a + 2 * w", space))
    for a in (1.0, 2.0, 3.0):
        space["w"] += 1
        assert np.allclose(f(X, a), f.__wrapped__(X, a))
    assert len(traces) == 1


def test_a_script_on_the_command_line():
    script = """if True:
        import numpy as np, dpx
        count = 0
        @dpx.jit
        def f(x):
            global count
            count += 1
            return x * count + 1
        print(f(np.arange(2)), f(np.arange(2)), f.explain(np.arange(2)))
    """
    done = subprocess.run([sys.executable, "-c", script, "x"], capture_output=True, text=True)
    assert done.stdout.startswith("[1 2] [1 3] f runs live, in 1 segment"), done.stderr
