"""Where the array API standard and NumPy differ, each kind of array gets its own value."""

import math
import operator

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt

EDGES = [-math.inf, -2.5, -1e-30, -0.0, 0.0, 1.0, 3e38, math.inf, math.nan]


def in_place(function):
    return lambda x, y, half: function(x.copy(), y if function is operator.ifloordiv else half)


FORMULAS = {
    "//": lambda x, y, half: x // y,
    "//=": in_place(operator.ifloordiv),
    "a number over": lambda x, y, half: -half // y,
    "floor_divide": lambda x, y, half: np.floor_divide(x, y, out=np.empty_like(x)),
    "divmod": lambda x, y, half: divmod(x, y)[0],
    "**": lambda x, y, half: x**0.5,
    "** an argument": lambda x, y, half: x**half,
    "** another": lambda x, y, half: x ** (half * 6),
    "**=": in_place(operator.ipow),
    "power": lambda x, y, half: np.power(x, half),
}


def at_once(formula, x, y, half):
    return formula(x, y, half)


def by_rows(formula, x, y, half):
    out = np.empty_like(x)
    for i in range(len(x)):
        out[i] = formula(x[i], y[i], half)
    return out


def by_elements(formula, x, y, half):
    out = np.empty_like(x)
    for i in range(len(x)):
        for j in range(len(x)):
            out[i, j] = formula(x[i, j], y[i, j], half)
    return out


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("convert", [np.asarray, dpt.asarray], ids=["numpy", "dpx"])
@pytest.mark.parametrize("way", [at_once, by_rows, by_elements])
@pytest.mark.parametrize("name", FORMULAS)
def test_special_values(name, way, convert, behaves_alike):
    def scenario(jit):
        x, y = map(convert, np.meshgrid(np.float32(EDGES), np.float32(EDGES)))
        yield jit(way)(FORMULAS[name], x, y, 0.5)

    behaves_alike(scenario)


METHODS = {
    "outer": lambda x: np.floor_divide.outer(x, x),
    "outer power": lambda x: np.power.outer(x, np.float32(0.5)),
    "reduce": lambda x: np.floor_divide.reduce(x[:2]),
    "accumulate": lambda x: np.floor_divide.accumulate(x, out=np.empty_like(x)),
    "at": lambda x: (np.floor_divide.at(x, [0, 1], 2.0), x),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("convert", [np.asarray, dpt.asarray], ids=["numpy", "dpx"])
@pytest.mark.parametrize("name", METHODS)
def test_special_values_of_a_ufuncs_methods(name, convert, behaves_alike):
    def scenario(jit):
        yield jit(METHODS[name])(convert(np.float32(EDGES)))

    behaves_alike(scenario)


def test_they_are_still_one_kernel():
    function = dpx.jit(lambda x, half: x // 2 + x**half + x**0.5, strict=True)
    assert len(function.lower(np.ones(9, "f4"), 0.5).kernels) == 1
