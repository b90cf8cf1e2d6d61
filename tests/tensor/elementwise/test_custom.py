"""Users' own elementwise functions, and their own operations with lowering rules."""

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt
from dpx.compiler import LoweringError, apply, ir, register_rule


def test_a_users_row_behaves_as_a_built_in_one():
    name = "wrap(); /* é"
    wrap = dpt.elementwise(name, "hhh->h fff->f", lambda x, a, b: apply("remainder", x - a, b) + a)
    x, low = np.array([-7, 0, 9], np.int8), np.array([[0], [-2]], np.int8)
    want = ((x - low) % 4 + low).astype(np.int16)
    np.testing.assert_array_equal(dpt.asnumpy(wrap(dpt.asarray(x), low, 4)), want, strict=True)
    out = dpt.empty((2, 3), dtype=dpt.float32)
    assert wrap(dpt.asarray(x), low, np.float32(4), out=out) is out
    np.testing.assert_array_equal(dpt.asnumpy(out), want)
    (kernel,) = dpx.jit(lambda x: wrap(x + 1, 0, 4) * 2).lower(out).kernels
    assert "wrap" not in kernel.source
    with pytest.raises(TypeError, match="é is not defined for int64"):
        wrap(dpt.arange(3), 0, 4)
    with pytest.raises(TypeError, match="takes 3 operands, not 2"):
        wrap(out, 0)


@pytest.mark.parametrize("signatures", ["", "ff", "f->ff", "O->O", "f->f ff->f"])
def test_bad_signatures(signatures):
    with pytest.raises(ValueError, match="signature"):
        dpt.elementwise("f", signatures, abs)


@pytest.mark.parametrize(
    ("expression", "message"),
    [(lambda x: x if x > 0 else 0, "use select"), (lambda x: None, "returned a NoneType")],
)
def test_bad_expressions(expression, message):
    with pytest.raises(TypeError, match=message):
        dpt.elementwise("f", "f->f", expression)(dpt.ones(2, dtype=dpt.float32))


def test_an_operation_composed_in_its_rule():
    digits = dpt.operation("tests.digits", lambda x, base: [(x.shape, x.dtype)] * 2)

    @register_rule("tests.digits")
    def _(context, x, base):
        return [context.compute(name, x, base) for name in ("floor_divide", "remainder")]

    x = dpt.asarray([47, -3])
    assert [dpt.asnumpy(part).tolist() for part in digits(x, base=10)] == [[4, -1], [7, 7]]
    fused = dpx.jit(lambda x: sum(digits(x + 1, base=8)))
    assert dpt.asnumpy(fused(x)).tolist() == [6, 5]
    assert len(fused.lower(x).kernels) == 1


def test_an_operation_with_its_own_kernel():
    mirror = dpt.operation("tests.mirror", lambda x: (x.shape, x.dtype))
    x = dpt.arange(5)
    with pytest.raises(LoweringError, match="tests.mirror.*no lowering rule"):
        mirror(x)

    @register_rule("tests.mirror")
    def _(context, x):
        with ir.kernel("mirror") as kernel:
            source, to = ir.pointer("x", x.dtype), ir.pointer("out", x.dtype, writable=True)
            to[ir.group_id()] = source[ir.num_groups() - 1 - ir.group_id()]
        result = context.empty(x.shape, x.dtype)
        context.launch(kernel, [context.contiguous(x), result], x.shape, (1,))
        return result

    assert dpt.asnumpy(mirror(x, out=x)).tolist() == [4, 3, 2, 1, 0]
    assert dpt.asnumpy(dpx.jit(lambda x: mirror(x * 2) + 1)(x)).tolist() == [1, 3, 5, 7, 9]


def test_a_loop_under_a_flag_that_is_constant_in_it():
    """Left to itself, Intel's compiler for CPUs gives all lanes the first one's result."""

    def halves(x, n):
        flag, low, left = ir.let("flag", x > 0), ir.var("low", n * 0), ir.var("left", n)
        with ir.while_(left > 1):
            half = ir.let("half", left // 2)
            low.set(ir.select((low < 9) & flag, low + half, low))
            left.set(left - half)
        return low

    x = np.random.default_rng(0).integers(-1, 2, 10**5)
    assert np.array_equal(
        dpt.elementwise("halves", "ll->l", halves)(dpt.asarray(x), 64), 32 * (x > 0)
    )
