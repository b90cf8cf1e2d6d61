"""Whatever an expression in a loop is, it is staged exactly, or else left to Python."""

import runpy

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt

SOURCE = """\
import math

import numpy as np


def function(a, x, b, out):
    for i in range(len(out)):
        if x[i % 4] > -9:
            value = {}
            x[i % 4] += 1
            out[i] = value is None or np.sum(value)
"""
STAGED = [
    "a.mT[0]",
    "a.itemsize + x[i % 4].ndim + x[i % 4].dtype.type(i)",
    "x[x > i].shape[0] + a[a > i].ndim",
    "i.real + i.imag + (i > 2).conjugate()",
    "np.ones(i + 1, 'f4') * x[0]",
    "np.full(2, i) + np.full(2, x[i % 4], np.int8)",
    "np.eye(4, dtype='f4') * a + np.identity(4, bool) + np.tri(4, dtype='f4')",
    "np.finfo(x.dtype).eps * 2**23 * x[0]",
    "max(x) - min(a[i % 4])",
    "np.concatenate([x, i], None).itemsize + np.select([b], [x], i * 0.5).itemsize",
    "np.float32(x)",  # which is x itself
    "(b**2).itemsize + (b[0] ** 2).itemsize + (b[0, ...] ** 2).itemsize",
]
OTHERS = [
    "a.flat[0]",
    "a.strides[0]",
    "a.base",
    "np.maximum.identity",
    "range(3, i + 9)[1]",
    "np.asarray(x)",
    "np.ascontiguousarray(x[i % 4])",
    "a.no_such_thing",
    "i.conj()",
    "b[i % 4].conj().itemsize + b[b].conj().itemsize",
    "max(x[0])",
    "abs((i, 2))",
    "round(np.bool_(i))",
    "math.trunc(np.float32(i))",
    "np.sum(None if i else True)",
    "np.kron(x, x, x)",
    "np.angle(-x, deg=i % 2)",
    "np.ptp(a, keepdims=i > 2).ndim",
    "np.linalg.norm(x, i % 2 + 1)",
    "np.linspace(x, i, 3, retstep=True)[1].itemsize",
]
OWNERS = {
    "a": np.ndarray,
    "x[x > 0]": np.ndarray,
    "x[0]": np.float32,
    "i": int,
    "np.add": np.ufunc,
}


def arguments(convert=np.array):
    a = np.array(np.arange(16, dtype="f4").reshape(4, 4))
    return [*map(convert, (a, a[1] - 5, a[0] > 1, np.zeros(6, "f4")))]


@pytest.fixture
def function_of(tmp_path):
    def written(expression):
        path = tmp_path / f"loop_{len(list(tmp_path.iterdir()))}.py"
        path.write_text(SOURCE.format(expression))
        return runpy.run_path(str(path))["function"]

    return written


@pytest.mark.parametrize("convert", [np.array, dpt.asarray], ids=["numpy", "dpx"])
@pytest.mark.parametrize("expression", STAGED + OTHERS)
def test_it_does_what_python_does(expression, convert, function_of, behaves_alike):
    function = function_of(expression)

    def scenario(jit):
        given = arguments(convert)
        try:
            yield jit(function)(*given), given
        except (AttributeError, TypeError) as error:
            yield type(error)

    behaves_alike(scenario)


@pytest.mark.parametrize("expression", STAGED)
def test_it_is_staged(expression, function_of):
    report = dpx.jit(function_of(expression)).explain(*arguments())
    assert "Loops:" in report and "by Python" not in report


@pytest.mark.parametrize("owner", OWNERS)
def test_every_attribute_is_itself_or_left_to_python(owner, function_of, behaves_alike):
    kind, (a, x, _, _) = OWNERS[owner], arguments()
    example = eval(owner, {"np": np, "a": a, "x": x, "i": 1})
    names = [n for n in dir(kind) if n[0] != "_" and not callable(getattr(kind, n))]
    if owner != "a":  # a vector has no mT, and its memory is the device's
        names = [n for n in names if n not in ("mT", "base")]
    assert names
    for name in names:
        first = getattr(example, name)
        is_numbers = isinstance(first, np.ndarray | np.flatiter | tuple) and len(first) > 0
        function = function_of(f"{owner}.{name}" + ("[0]" if is_numbers else " is None"))

        def scenario(jit, function=function, name=name):
            given = arguments()
            yield name, jit(function)(*given), given

        behaves_alike(scenario)
