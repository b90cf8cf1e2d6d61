"""What every dialect provides: work-item ids, maths, barriers, shuffles and atomics."""

from dpx.compiler.ir import types
from dpx.compiler.ir.build import let
from dpx.compiler.ir.expr import Expr, Operand, as_expr, bitcast, cast, make_complex, select, unify
from dpx.compiler.ir.scope import current, emit
from dpx.compiler.ir.types import DType

_FLOAT_FUNCTIONS = frozenset(
    """acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh cospi erf erfc exp exp2
    exp10 expm1 fabs floor fma fmax fmin fmod hypot lgamma log log10 log1p log2 nextafter pow
    remainder rint round rsqrt sin sinh sinpi sqrt tan tanh tgamma trunc""".split()
)
_PREDICATES = frozenset(["isfinite", "isinf", "isnan", "signbit"])
_INTEGER_FUNCTIONS = frozenset(["clz", "mul_hi", "popcount"])


def call(name: str, *operands: Operand) -> Expr:
    """Call one of C's maths functions, or `mul_hi`, `clz` or `popcount` on 32 or 64 bits."""
    if name in ("ldexp", "ilogb"):
        first = as_expr(operands[0])
        args = [first, *(cast(x, types.int32) for x in operands[1:])]
    else:
        args = unify(*operands)
    dtype, lanes = args[0].dtype, args[0].lanes
    if name in _INTEGER_FUNCTIONS and dtype.kind in "iu" and dtype.itemsize >= 4:
        return Expr("call", dtype, *args, detail=name, lanes=lanes)
    if dtype.kind != "f" or name not in _FLOAT_FUNCTIONS | _PREDICATES | {"ldexp", "ilogb"}:
        raise TypeError(f"kernels have no function {name!r} for {dtype}")
    if dtype == types.float16:
        wide = call(name, *(cast(x, types.float32) if x.dtype == dtype else x for x in args))
        return cast(wide, dtype) if wide.dtype.kind == "f" else wide
    result = types.bool_ if name in _PREDICATES else types.int32 if name == "ilogb" else dtype
    return Expr("call", result, *args, detail=name, lanes=lanes)


def _extreme(name: str, a: Operand, b: Operand) -> Expr:
    a, b = unify(a, b)
    if a.dtype.kind == "f":
        return call("f" + name, a, b)
    if a.dtype.itemsize < 4 and a.lanes == 1:
        return select(a < b if name == "min" else a > b, a, b)
    return Expr("call", a.dtype, a, b, detail=name, lanes=a.lanes)


def minimum(a: Operand, b: Operand) -> Expr:
    """Return the smaller value; a NaN loses, as in C."""
    return _extreme("min", a, b)


def maximum(a: Operand, b: Operand) -> Expr:
    """Return the larger value; a NaN loses, as in C."""
    return _extreme("max", a, b)


def extreme_or_nan(name: str, a: Expr, b: Expr) -> Expr:
    """Return the "max" or "min" of two float32 values, or a NaN if either is. Only CUDA has it.

    It is one instruction, and unlike NumPy it leaves open which zero or which NaN it gives.
    """
    return Expr("call", types.float32, a, b, detail=f"{name}_or_nan")


def global_id(axis: int = 0, dtype: DType = types.int64) -> Expr:
    """Return this item's index in the launch. Axis 0 varies fastest."""
    return Expr("id", dtype, detail=("global_id", axis))


def local_id(axis: int = 0, dtype: DType = types.int32) -> Expr:
    """Return this item's index in its work-group."""
    return Expr("id", dtype, detail=("local_id", axis))


def local_size(axis: int = 0, dtype: DType = types.int32) -> Expr:
    """Return the number of items in a work-group."""
    return Expr("id", dtype, detail=("local_size", axis))


def group_id(axis: int = 0, dtype: DType = types.int64) -> Expr:
    """Return this work-group's index in the launch."""
    return Expr("id", dtype, detail=("group_id", axis))


def num_groups(axis: int = 0, dtype: DType = types.int64) -> Expr:
    """Return the number of work-groups in the launch."""
    return Expr("id", dtype, detail=("num_groups", axis))


def lane_id() -> Expr:
    """Return this item's index in its sub-group. A CPU folds it into a shuffle's pattern."""
    return Expr("lane_id", types.int32)


def barrier(global_memory: bool = False) -> None:
    """Wait for the whole work-group, and make its writes to local memory visible to it."""
    emit("barrier", global_memory)


def prefetch(address: Expr) -> None:
    """Start loading a cache line of global memory; any address will do. Only a CPU has it."""
    emit("prefetch", address)


def shuffle(value: Expr, lane: Operand) -> Expr:
    """Return `value` as the item `lane` of this sub-group holds it; all items take part.

    A sub-group is `sub_group_size` consecutive items of a one-dimensional work-group.
    """
    dtype = value.dtype
    if dtype.kind == "c":
        return make_complex(shuffle(value.real, lane), shuffle(value.imag, lane))
    if dtype.itemsize < 4:
        wide = types.float32 if dtype.kind == "f" else types.int32
        return cast(shuffle(cast(value, wide), lane), dtype)
    return let("other", Expr("shuffle", dtype, value, cast(lane, types.uint32)))


def ballot(condition: Operand) -> Expr:
    """Return a uint32 with a bit set for each item of this sub-group where `condition` holds."""
    return let("votes", Expr("ballot", types.uint32, cast(condition, types.bool_)))


def match_byte(value: Expr) -> Expr:
    """Return a uint32 with a bit set for each item of this sub-group that has the same low byte."""
    return let("peers", Expr("match_byte", types.uint32, cast(value, types.uint32)))


def multiply_fragments(a: tuple[Expr, Expr], b: Expr, sums: Expr) -> Expr:
    """Return `sums + a @ b`, for float64 matrices of 16 x 4 and 4 x 8 in a sub-group of 32.

    Item 4 i + j holds a[i, j] and a[i + 8, j], and b[j, i]. Its vector of four sums is for the
    columns 2 j and 2 j + 1, of row i and then of row i + 8.
    """
    return Expr("fragments", types.float64, *a, b, sums, lanes=4)


def atomic(operation: str, address: Expr, *operands: Operand) -> Expr:
    """Update `address[0]` atomically, with relaxed order, and return what it held.

    `operation` is "add", "min", "max", "and", "or", "xor", "exchange", "cas" (expected,
    desired) or "load", on integers of 32 or 64 bits. "add" takes float32 and float64 too.
    """
    dtype = address.dtype
    if dtype.itemsize < 4 or dtype.kind not in ("iuf" if operation == "add" else "iu"):
        raise TypeError(f"there is no atomic {operation} on {dtype}")
    if dtype == types.int64 and operation not in ("min", "max"):
        return cast(atomic(operation, bitcast(address, types.uint64), *operands), dtype)
    if address.pointer is not None and address.pointer.space == "global":
        current().has_atomics = True
    values = (cast(x, dtype) for x in operands)
    return let("old", Expr("atomic", dtype, address, *values, detail=operation))
