"""The kernel IR: typed expressions and structured statements, in no dialect.

::

    with ir.kernel("scale") as kernel:
        x = ir.pointer("x", ir.float32, writable=True)
        n = ir.scalar("n", ir.int64)
        i = ir.let("i", ir.global_id())
        with ir.if_(i < n):
            x[i] = 2 * x[i]

Only the names in `__all__` are public. The rest are for dpx's own generators, and may change.
"""

# ruff: noqa: F401
from dpx.compiler.ir.build import (
    Function,
    Kernel,
    break_,
    comment,
    else_,
    for_,
    function,
    if_,
    kernel,
    let,
    local_array,
    pointer,
    private_array,
    return_,
    scalar,
    var,
    while_,
)
from dpx.compiler.ir.expr import (
    Expr,
    Operand,
    as_expr,
    bitcast,
    cast,
    const,
    load,
    make_complex,
    select,
    splat,
    vector,
)
from dpx.compiler.ir.intrinsics import (
    atomic,
    ballot,
    barrier,
    call,
    extreme_or_nan,
    global_id,
    group_id,
    lane_id,
    local_id,
    local_size,
    match_byte,
    maximum,
    minimum,
    multiply_fragments,
    num_groups,
    prefetch,
    shuffle,
)
from dpx.compiler.ir.types import (
    DType,
    bool_,
    complex64,
    complex128,
    complex_of,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    real_of,
    tag,
    total_type,
    uint8,
    uint16,
    uint32,
    uint64,
    unsigned_of,
)

__all__ = [
    "bool_",
    "call",
    "cast",
    "complex64",
    "complex128",
    "else_",
    "float16",
    "float32",
    "float64",
    "for_",
    "global_id",
    "if_",
    "int8",
    "int16",
    "int32",
    "int64",
    "kernel",
    "let",
    "make_complex",
    "pointer",
    "scalar",
    "select",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "var",
    "while_",
]
