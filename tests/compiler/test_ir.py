"""The kernel IR's types, and the text that it renders to."""

import pytest

from dpx.compiler import ir
from dpx.compiler.render import render
from dpx.compiler.target import TARGETS


def scale_kernel(dtype):
    with ir.kernel("scale") as kernel:
        x = ir.pointer("x", dtype, writable=True)
        n = ir.scalar("n", ir.int64)
        i = ir.let("i", ir.global_id())
        with ir.if_(i < n):
            x[i * 1 + 0] = 0.5 * (x[i] - (x[n - i] - 1))
    return kernel


def test_kernels_read_as_if_written_by_hand():
    assert render(scale_kernel(ir.float32), TARGETS["cpu"]).splitlines()[2:] == [
        "kernel void scale(global float* x, long n)",
        "{",
        "    const long i = (long)get_global_id(0);",
        "    if (i < n) {",
        "        x[i] = 0.5f * (x[i] - (x[n - i] - 1.0f));",
        "    }",
        "}",
    ]


def test_a_target_without_fp64_gets_no_double():
    with pytest.raises(TypeError, match="float64 is not available"):
        render(scale_kernel(ir.float64), TARGETS["intel-gpu-no-fp64"])


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (ir.int64, ir.uint64, ir.uint64),
        (ir.int64, ir.float32, ir.float32),
        (ir.uint8, ir.int32, ir.int32),
        (ir.bool_, ir.int8, ir.int8),
        (ir.float64, ir.complex64, ir.complex128),
    ],
)
def test_mixed_types_combine_as_in_c(a, b, expected):
    x, y = ir.const(1, a), ir.const(1, b)
    assert (x + y).dtype == (y + x).dtype == expected


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (lambda x: bool(x[0] > 0), TypeError, "no truth value"),
        (lambda x: x.__setitem__(0, 1), TypeError, "writable pointer"),
        (lambda x: x[0] / 2, TypeError, "floating-point operands"),
        (lambda x: ir.call("system", x[0]), TypeError, "no function 'system'"),
        (lambda x: ir.let("a; b", x[0]), ValueError, "cannot be a name"),
    ],
)
def test_misuse_is_refused(attempt, error, message):
    with ir.kernel("k"), pytest.raises(error, match=message):
        attempt(ir.pointer("x", ir.int32))
