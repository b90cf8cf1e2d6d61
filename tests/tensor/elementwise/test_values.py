"""Every elementwise function's values against NumPy's, at each dtype's corners and at random."""

import math

import numpy as np
import pytest

import dpx.tensor as dpt
from dpx.compiler.ops import TABLE

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

INTEGERS = "int8 uint8 int16 uint16 int32 uint32 int64 uint64".split()
REALS = ["float16", "float32", "float64"]
COMPLEX = ["complex64", "complex128"]
ROUNDED = """pow hypot cbrt exp exp2 expm1 log log2 log10 log1p erf erfc sin cos tan asin acos atan
    atan2 sinh cosh tanh asinh acosh atanh deg2rad rad2deg""".split()
EITHER_ZERO = ["maximum", "minimum", "fmax", "fmin"]
# Their errors are absolute, or their types differ; each has a test of its own.
APART = ["logaddexp", "logaddexp2", "sinc", "float_power", "exponent"]
APART += ["ndtr", "expit", "logit", "gammaln"]


def reference(name):
    if name in ("erf", "erfc"):
        return lambda x: np.vectorize(getattr(math, name))(x.astype(float)).astype(x.dtype)
    if name == "floor_divide":  # the standard's special cases, which are not NumPy's
        return lambda x, y: np.divide(
            x, y, out=x // y, where=np.isinf(x) | np.isinf(y), casting="unsafe"
        )
    return getattr(np, name)


def rows_for(dtype):
    return [
        name
        for name, op in TABLE.items()
        if name not in APART and any(set(s.inputs) == {np.dtype(dtype)} for s in op.signatures)
    ]


def callers(names):
    """Return functions that each pass on as many operands as their row takes."""
    return [lambda *xs, n=name: getattr(dpt, n)(*xs[: TABLE[n].arity]) for name in names]


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS, *REALS])
def test_real_rows(dtype, operands, together, mismatch):
    x, y = operands(dtype, 2)
    names = [name for name in rows_for(dtype) if name != "pow" or x.dtype.kind != "i"]
    failures = {}
    for name, got in zip(names, together(callers(names), x, y, x[::-1]), strict=True):
        inputs = (x, y, x[::-1])[: TABLE[name].arity]
        want = reference(name)(*inputs)
        if name == "reciprocal" and x.dtype.kind in "iu":
            want[x == 0] = 0  # NumPy's is whatever converting an infinity gives
        ulps = (1 if dtype == "float16" else 8) * (name in ROUNDED)
        signs = name not in EITHER_ZERO and (name, dtype) != ("nextafter", "float16")
        failures[name] = mismatch(got, want, *inputs, ulps=ulps, zero_signs=signs)
    assert len(names) > 20
    assert not {name: text for name, text in failures.items() if text}


@pytest.mark.parametrize("dtype", COMPLEX)
def test_complex_functions_of_one_operand(dtype, operands, together, mismatch):
    (z,) = operands(dtype)
    circle = np.exp(1j * np.linspace(-3, 3, 100))
    steep = np.log(np.finfo(dtype).max) + 0.2 + 0.8j
    z = np.concatenate([z, np.array([*circle, *(circle - 1), steep, 1j * steep], dtype)])
    names = [name for name in rows_for(dtype) if TABLE[name].arity == 1]
    finite = np.isfinite(z)
    failures = {}
    for name, got in zip(names, together(callers(names), z), strict=True):
        # In extended precision, because NumPy's own expm1, log1p and sign lose digits.
        want = getattr(np, name)(z.astype(np.clongdouble))
        want = want.astype(getattr(np, name)(z[:0]).dtype)
        usual = (abs(z) < (8 if name == "exp2" else 50)) & (abs(z) > 1e-3)
        chosen = usual if name in ("expm1", "log1p", "exp2", "square", "reciprocal") else finite
        options = {"ulps": 8, "normwise": name in ("expm1", "log1p", "exp2", "square")}
        if name in ("expm1", "exp2", "reciprocal", "sign"):
            options["zero_signs"] = False
        failures[name] = mismatch(got[chosen], want[chosen], z[chosen], **options)
        if chosen is finite and name != "sign":
            # C leaves open the signs of some zeros and infinities that stand beside a NaN.
            beside_nan = np.isnan(want) | np.isinf(z.imag) | np.isnan(z)
            for part in (got, want) if got.dtype.kind == "c" else ():
                part.real[beside_nan] = abs(part.real[beside_nan])
                part.imag[beside_nan] = abs(part.imag[beside_nan])
            signs = name not in ("tanh", "tan")
            special = (got[~finite], want[~finite], z[~finite])
            failures[name] += mismatch(*special, ulps=8, zero_signs=signs)
    assert not {name: text for name, text in failures.items() if text}


@pytest.mark.parametrize("dtype", COMPLEX)
def test_complex_functions_of_two_operands(dtype, operands, together, mismatch):
    z, w = operands(dtype, 2)
    w[-300:] = np.random.default_rng(3).integers(-4, 5, 300)
    names = [name for name in rows_for(dtype) if TABLE[name].arity == 2]
    moderate = (abs(z) < 1e3) & (abs(w) < 5) & ((abs(z) > 1e-4) | (z == 0))
    moderate &= (abs(w) > 1e-5) | (w == 0)
    failures = {}
    for name, got in zip(names, together(callers(names), z, w), strict=True):
        ulps = {"multiply": 2, "divide": 4, "pow": 100}.get(name, 0)
        pick = moderate if ulps else slice(None)
        a, b = z[pick], w[pick]
        options = {"ulps": ulps, "zero_signs": False, "normwise": bool(ulps)}
        failures[name] = mismatch(got[pick], getattr(np, name)(a, b), a, b, **options)
    assert not {name: text for name, text in failures.items() if text}


def test_complex_functions_keep_small_parts(together):
    z = np.array([1e-10 + 1e-12j, -3e-9 + 2e-9j], np.complex64)
    wide = z.astype(complex)
    expm1, log1p = together([dpt.expm1, dpt.log1p], z)
    np.testing.assert_allclose(expm1.view("f4"), (wide + wide**2 / 2).view("f8"), rtol=1e-6)
    np.testing.assert_allclose(log1p.view("f4"), (wide - wide**2 / 2).view("f8"), rtol=1e-6)


@pytest.mark.parametrize("dtype", REALS)
def test_functions_made_of_rows(dtype, operands, together, mismatch):
    x, y = operands(dtype, 2)
    y[-200:] = x[-200:] * (1 + 2e-5 * np.linspace(0, 1, 200))
    exact = [
        lambda xp, x, y: xp.divmod(xp.nan_to_num(x), xp.nan_to_num(y))[0],
        lambda xp, x, y: xp.divmod(x, y)[1],
        lambda xp, x, y: xp.modf(x)[0],
        lambda xp, x, y: xp.modf(x)[1],
        lambda xp, x, y: xp.frexp(x)[0],
        lambda xp, x, y: xp.where(xp.isfinite(x), xp.frexp(x)[1], 0),
        lambda xp, x, y: xp.ldexp(x, xp.where(xp.isfinite(y), xp.frexp(y)[1], 2**31 - 1)),
        lambda xp, x, y: xp.round(x),
        lambda xp, x, y: xp.round(x, 2),
        lambda xp, x, y: xp.round(x, decimals=-1),
        lambda xp, x, y: xp.clip(x, -1.5, 2),
        lambda xp, x, y: xp.clip(x, min=y) + 0.0,
        lambda xp, x, y: xp.clip(x, None, None),
        lambda xp, x, y: xp.where(x, y, 3),
        lambda xp, x, y: xp.isclose(x, y),
        lambda xp, x, y: xp.isclose(x, 2, rtol=0.25, atol=0.1),
        lambda xp, x, y: xp.isclose(x, y, equal_nan=True),
        lambda xp, x, y: xp.nan_to_num(x),
        lambda xp, x, y: xp.nan_to_num(x, nan=5, posinf=6.5, neginf=-7),
        lambda xp, x, y: xp.isposinf(x),
        lambda xp, x, y: xp.isneginf(x),
        lambda xp, x, y: xp.logical_xor(x, y),
    ]
    results = together([lambda x, y, f=f: f(dpt, x, y) for f in exact], x, y)
    failures = [mismatch(got, f(np, x, y), x, y) for f, got in zip(exact, results, strict=True)]
    assert not {which: text for which, text in enumerate(failures) if text}

    close = [
        lambda xp, x, y: xp.logaddexp(x, y),
        lambda xp, x, y: xp.logaddexp2(x, y),
        lambda xp, x, y: xp.sinc(xp.clip(x, -1e3, 1e3)),
        lambda xp, x, y: xp.angle(x, deg=True),
    ]
    eps = 4 * np.finfo(dtype).eps
    results = together([lambda x, y, f=f: f(dpt, x, y) for f in close], x, y)
    for f, got in zip(close, results, strict=True):
        want = f(np, x.astype(float), y.astype(float)).astype(dtype)
        np.testing.assert_allclose(got, want, rtol=eps, atol=eps, strict=True)


def test_complex_and_integer_forms_of_those_functions(together, mismatch):
    z = np.array([1.256 - 2.5j, complex(np.nan, np.inf), -3j, 0], np.complex64)
    n = np.array([-128, 15, 25, 114], np.int8)
    cases = [
        lambda xp, z, n: xp.round(z, 1),
        lambda xp, z, n: xp.nan_to_num(z),
        lambda xp, z, n: xp.angle(z),
        lambda xp, z, n: xp.isclose(z, -3j),
        lambda xp, z, n: xp.round(n),
        lambda xp, z, n: xp.round(n[1:], -1),
        lambda xp, z, n: xp.clip(n, -1000, 20),
        lambda xp, z, n: xp.clip(n, 0, 2**70),
        lambda xp, z, n: xp.isclose(n, 15),
        lambda xp, z, n: xp.modf(n)[1],
    ]
    results = together([lambda z, n, f=f: f(dpt, z, n) for f in cases], z, n)
    texts = [mismatch(got, f(np, z, n), ulps=2) for f, got in zip(cases, results, strict=True)]
    assert texts == [""] * len(cases)
