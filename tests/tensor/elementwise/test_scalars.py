"""Operations with a number as an operand: division, comparison and powers."""

import operator

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

INTEGERS = "int8 uint8 int16 uint16 int32 uint32 int64 uint64".split()
COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]


def assert_equal(got, want):
    np.testing.assert_array_equal(dpt.asnumpy(got), want, strict=True)


def test_integer_division_rounds_down_and_never_traps():
    low = np.iinfo(np.int32).min
    x = dpt.asarray([7, -7, 7, -7, 7, low], dtype=dpt.int32)
    y = dpt.asarray([2, 2, -2, -2, 0, -1], dtype=dpt.int32)
    assert dpt.asnumpy(x // y).tolist() == [3, -4, -4, 3, 0, low]
    assert dpt.asnumpy(x % y).tolist() == [1, 1, -1, -1, 0, 0]


@pytest.mark.parametrize(
    ("dtype", "target"), [*((d, "") for d in INTEGERS), ("int64", "cuda"), ("uint64", "cuda")]
)
def test_division_by_every_kind_of_divisor(dtype, target, operands, monkeypatch):
    if target:
        monkeypatch.setenv("DPX_TARGET", target)
    (values,) = operands(dtype)
    info = np.iinfo(dtype)
    powers = [s * 2**k + step for k in range(info.bits) for s in (1, -1) for step in (-1, 0, 1)]
    divisors = range(info.min, info.max + 1) if info.bits == 8 else powers + values[:60].tolist()
    for divisor in (d for d in divisors if info.min <= d <= info.max):
        # A reciprocal that is slightly off shows first beside the largest multiples.
        multiples = values // divisor * divisor
        x = np.concatenate([values, multiples, multiples - 1])
        quotient, remainder = dpt.divmod(dpt.asarray(x), divisor)
        assert (dpt.asnumpy(quotient) == x // divisor).all(), divisor
        assert (dpt.asnumpy(remainder) == x % divisor).all(), divisor


def test_all_divisors_share_a_kernel_that_does_not_divide():
    x = dpt.arange(100)
    sources = {source(lambda x, d=d: x % d, x) for d in (347, -3, 0, 1, -1, -(2**63))}
    assert len(sources) == 1
    assert not {"/", "%"} & set(sources.pop())


def source(function, *args):
    return "\n".join(kernel.source for kernel in dpx.jit(function).lower(*args).kernels)


def test_a_python_int_must_fit_the_dtype():
    x = dpt.asarray([6], dtype=dpt.uint32)
    for operation in (operator.mod, operator.floordiv, operator.add, operator.pow, operator.imod):
        for number in (-4, 2**32, 2**70):
            with pytest.raises(OverflowError):
                operation(x, number)
    assert_equal(x, np.array([6], np.uint32))
    assert_equal(x % np.int8(-4), np.array([-2]))


@pytest.mark.parametrize("dtype", ["bool", "int8", "int64", "uint64"])
def test_comparison_with_any_python_int_is_exact(dtype, operands):
    (values,) = operands(dtype)
    x = dpt.asarray(values)
    compare = dpx.jit(lambda x, n: [[f(x, n), getattr(dpt, g)(n, x)] for f, g in pairs])
    names = ["greater", "greater_equal", "less", "less_equal", "equal", "not_equal"]
    pairs = list(zip(COMPARISONS, names, strict=True))
    for n in (-(2**70), -(2**63), -129, -128, -1, 0, 1, 127, 128, 2**63, 2**64 - 1, 2**64):
        for f, both in zip(COMPARISONS, compare(x, n), strict=True):
            for got in both:
                assert_equal(got, f(values.astype(object), n))


def test_int64_against_uint64_is_exact(operands, together):
    signed, unsigned = operands("int64", 2)
    unsigned = unsigned.view(np.uint64)
    functions = COMPARISONS + [lambda a, b, f=f: f(b, a) for f in COMPARISONS]
    for f, got in zip(functions, together(functions, signed, unsigned), strict=True):
        np.testing.assert_array_equal(got, f(signed.astype(object), unsigned.astype(object)))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_real_powers(dtype, operands, together, mismatch):
    (values,) = operands(dtype)
    x, exponents = dpt.asarray(values), [2, 3, 1, 0.5, -1, 0, 2.5, -2]
    constant = together([lambda x, e=e: x**e for e in exponents], values)
    for exponent, folded in zip(exponents, constant, strict=True):
        want = np.power(values, np.full_like(values, exponent))
        assert not mismatch(folded, want, values, ulps=4)
        assert not mismatch(dpt.asnumpy(x ** float(exponent)), want, values, ulps=4)


def test_common_constant_powers_call_no_pow():
    x = dpt.ones(8, dtype=dpt.float32)
    assert "pow" not in source(lambda x: x**2 + x**3 + x**0.5 + x**-1, x)
    assert "pow" in source(lambda x: x**2.5, x)


@pytest.mark.parametrize("dtype", ["int8", "int64"])
def test_integer_powers_wrap(dtype, operands):
    base, exponent = operands(dtype, 2)
    exponent = np.maximum(exponent, 0)
    assert_equal(dpt.asarray(base) ** dpt.asarray(exponent), base**exponent)
    for n in (0, 1, 2, 3, 63):
        assert_equal(dpt.asarray(base) ** n, base**n)


def test_a_negative_integer_power_raises_before_anything_is_written():
    x, exponents = dpt.asarray([2, 3, 4]), dpt.asarray([2, -1, 2])
    for exponent in (-1, np.int64(-2), exponents):
        with pytest.raises(ValueError, match="negative integer powers"):
            x **= exponent
    assert_equal(x, np.array([2, 3, 4]))
    assert_equal(dpt.pow(x, exponents, out=x, where=exponents >= 0), np.array([4, 3, 16]))


def test_without_fp64_no_double_appears(monkeypatch):
    monkeypatch.setenv("DPX_TARGET", "intel-gpu-no-fp64")
    x, n = dpt.asarray([0.5, 2], dtype=dpt.float32), dpt.asarray([1, 4])

    def function(x, n):
        z = dpt.log(x + 1j)
        return dpt.deg2rad(x * 0.1), n / 3, dpt.sqrt(n), n + x, dpt.float_power(x, 2), abs(z)

    assert "double" not in source(function, x, n)
    results = dpx.jit(function)(x, n)
    assert {result.dtype for result in results} == {dpt.dtype("float32")}
    np.testing.assert_allclose(dpt.asnumpy(results[1]), [1 / 3, 4 / 3], rtol=1e-6)
    assert dpt.result_type(n, x) == dpt.float32
    assert not dpt.can_cast(x, dpt.float64)
    with pytest.raises(ValueError, match="fp64"):
        dpt.add(x, x, dtype=dpt.float64)
