"""Tensors in a kernel: making them, broadcasting, and arithmetic from the op table."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from dpx import tensor
from dpx.block._group import Held, WorkGroup, combinations
from dpx.block._layouts import (
    AutoLayout,
    Distributed,
    SliceLayout,
    TensorLayout,
    as_int,
    axis_bits,
    index_bits,
    layouts_agree,
    powers_of_two,
)
from dpx.block._trace import BaseTensor, Inference, kernel_trace, record_results
from dpx.compiler import ir, ops
from dpx.compiler.ops.operators import Operators
from dpx.compiler.ops.scalars import NEGATIVE_POWER
from dpx.compiler.strides import Shape
from dpx.engine.trace import SCALAR_TYPES

AUTO = AutoLayout()
_SIGNS = {ops.TABLE["add"]: 1, ops.TABLE["subtract"]: -1}


class Tensor(BaseTensor, Operators):
    """A value in a kernel. With shape () it is a scalar: it has no layout, and all items hold it.

    It has Python's operators, takes NumPy's ufuncs, and gains axes as `x[:, None]`.
    """

    # Whether it stands for a Python number, and so adapts to a floating-point operand.
    _is_weak = False
    # Whether its elements are known to differ, as those of `scalar + arange(...)` do.
    _is_distinct = False
    # The formula and the operands that made it, if it is elementwise.
    _formula: tuple[Any, Sequence["Tensor"]] = (None, ())

    __iter__ = None

    @staticmethod
    def _apply(name: str, *operands: "Operand") -> "Tensor":
        return elementwise(name, *operands)

    def __repr__(self) -> str:
        return f"<{self.dtype} {f'tensor of shape {self.shape}' if self.shape else 'scalar'}>"

    def __bool__(self) -> Any:
        raise TypeError(
            f"{self!r} has no value until the kernel runs. Annotate a parameter as "
            "block.constexpr to fix it; or choose with where or a mask, and loop with fori_loop"
        )

    __index__ = __float__ = __bool__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *xs: Any, **options: Any) -> "Tensor":
        op = getattr(getattr(tensor, ufunc.__name__, None), "_op", None)
        if op is None or method != "__call__" or options:
            raise TypeError(f"a kernel has only plain elementwise calls, not this {ufunc.__name__}")
        operands: list[Any] = [x[()] if isinstance(x, np.ndarray) else x for x in xs]
        return elementwise(op, *operands)

    def __getitem__(self, key: Any) -> "Tensor":
        keys = key if isinstance(key, tuple) else (key,)
        kept = [k for k in keys if k is not None]
        if len(kept) > len(self.shape) or not all(
            isinstance(k, slice) and k == slice(None) for k in kept
        ):
            raise ValueError(f"{self!r} takes only None, and one : for each axis, as an index")
        for axis, k in enumerate(keys):
            self = expand_dims(self, axis) if k is None else self
        return self

    def astype(self, dtype: Any) -> "Tensor":
        """Return the values converted as NumPy's `astype` does."""
        dtype = kernel_trace().dtype(dtype)
        return _each_element(lambda x: ir.cast(x, dtype), dtype, [self], sign=1)


Operand: TypeAlias = Tensor | complex | np.generic


def as_tensor(x: Any, dtype: ir.DType | None = None) -> Tensor:
    """Return a tensor as it is, and a number as a scalar; either is converted to `dtype`."""
    if isinstance(x, Tensor):
        return x if dtype is None or (x.dtype == dtype and not x._is_weak) else x.astype(dtype)
    if not isinstance(x, SCALAR_TYPES):
        raise TypeError(f"expected a tensor or a number, not {x!r}; an array is read with load")
    trace = kernel_trace()
    own = trace.dtype(ops.scalar_dtype(type(x), trace.target.fp64))
    if isinstance(x, int) and x >= 2**63:
        own = ir.uint64
    result = Tensor(own if dtype is None else dtype, (), None)
    result._is_weak = ops.is_weak(type(x)) and dtype is None
    value = ir.const(np.array(x, result.dtype), result.dtype)
    record_results([result], lambda group: group.scalar(value))
    return result


def require_distributed(name: str, x: Any) -> Tensor:
    """Return `x`, which must be a tensor and no scalar."""
    if not isinstance(x, Tensor) or not x.shape:
        raise ValueError(f"{name} takes a distributed tensor, not {x!r}; full makes one")
    return x


def with_inferred_layout(
    x: Tensor, shape: Shape, forward: Inference, backward: Inference
) -> Tensor:
    """Return a new tensor whose layout follows from that of `x`."""
    layout = forward(x.layout) if isinstance(x.layout, Distributed) and shape else AUTO
    result = Tensor(x.dtype, shape, layout)
    kernel_trace().link(x, result, forward, backward)
    return result


def arange(start: int, end: int, layout: TensorLayout | None = None) -> Tensor:
    """Return the int32 numbers from `start` up to `end`, a power of two of them."""
    start, end = as_int("start", start), as_int("end", end)
    shape = powers_of_two("a tensor's extents", [end - start])
    if start < -(2**31) or end > 2**31:
        raise ValueError(f"arange gives int32, which cannot hold {start} to {end}")
    result = Tensor(ir.int32, shape, AUTO if layout is None else layout)
    result._is_distinct = True

    def compute(group: WorkGroup) -> Held:
        threads, bits = result._threads(group), axis_bits(shape, 0)
        first = group.position(threads, {bit: bit for bit in bits})
        keys = combinations(bit for bit in bits if bit not in threads)
        registers = {key: ir.let("i", first + (start + key)) for key in keys}
        for key, number in registers.items():
            group.sums.note(number, first, 1, ir.const(start + key, ir.int32))
        return Held(threads, registers)

    record_results([result], compute)
    return result


def full(
    shape: Sequence[int], value: Operand, dtype: Any, layout: TensorLayout | None = None
) -> Tensor:
    """Return a tensor of a dtype that is filled with a number or scalar."""
    return splat(as_tensor(value, kernel_trace().dtype(dtype)), shape, layout)


def splat(value: Operand, shape: Sequence[int], layout: TensorLayout | None = None) -> Tensor:
    """Return a tensor that is filled with a scalar, and has its dtype."""
    scalar = as_tensor(value)
    if scalar.shape:
        raise ValueError(f"expected a scalar to fill with, not {scalar!r}; use broadcast_to")
    extents = powers_of_two("a tensor's extents", shape)
    return _stretch(scalar, extents, AUTO if layout is None else layout)


def _stretch(x: Tensor, shape: Shape, layout: TensorLayout | None) -> Tensor:
    """Broadcast, which moves no data: the items along an axis of extent 1 hold copies."""
    if (x.shape, x.layout) == (shape, layout if shape else None):
        return x
    result = Tensor(x.dtype, shape, layout)
    result._is_distinct = x._is_distinct and x.shape == shape
    kernel_trace().link(x, result)

    def compute(group: WorkGroup, held: Held) -> Held:
        threads, present = result._threads(group), sum(index_bits(x.shape))
        registers = group.move(held, tuple(bit & present for bit in threads)).registers
        keys = combinations(bit for bit in index_bits(shape) if bit not in threads)
        return Held(threads, {key: registers[key & present] for key in keys})

    record_results([result], compute, x)
    return result


def broadcast_to(x: Tensor, shape: Sequence[int]) -> Tensor:
    """Repeat a tensor along its axes of extent 1. The rank and the layout stay."""
    old, new = (
        require_distributed("broadcast_to", x).shape,
        powers_of_two("a tensor's extents", shape),
    )
    if len(old) != len(new):
        raise ValueError(f"cannot broadcast {old} to {new}, of another rank; use expand_dims")
    if any(n not in (1, m) for n, m in zip(old, new, strict=True)):
        raise ValueError(f"cannot broadcast {old} to {new}: each extent must be equal, or 1")
    return _stretch(x, new, x.layout)


def broadcast(*operands: Operand) -> tuple[Tensor, ...]:
    """Return the operands with one shape and layout. No layout is ever converted for this."""
    xs = [as_tensor(x) for x in operands]
    shapes = [x.shape for x in xs if x.shape]
    listed = " and ".join(map(str, shapes))
    if len(set(map(len, shapes))) > 1:
        raise ValueError(f"cannot broadcast {listed}, of different ranks; use expand_dims")
    if any(len({1, *extents}) > 2 for extents in zip(*shapes, strict=True)):
        raise ValueError(f"cannot broadcast {listed}: extents must be equal, or 1")
    shape = tuple(map(max, zip(*shapes, strict=True)))
    fixed = sorted((x for x in xs if x._placed), key=lambda x: x.shape != shape)
    layout = fixed[0]._placed if fixed else None
    for x in fixed:
        if layout and x._placed and not layouts_agree(x._placed, layout, x.shape):
            raise ValueError(f"the layouts differ: {layout} and {x.layout}; use convert_layout")
    results = tuple(_stretch(x, shape, layout or AUTO) for x in xs)
    for x in results[1:]:
        kernel_trace().link(results[0], x)
    return results


def expand_dims(x: Tensor, axis: int) -> Tensor:
    """Insert an axis of extent 1. `x` has a SliceLayout of that axis, and gets its parent."""
    rank = len(require_distributed("expand_dims", x).shape) + 1
    if not -rank <= (axis := as_int("axis", axis)) < rank:
        raise ValueError(f"axis {axis} is out of range for a result of rank {rank}")
    axis %= rank
    if x._placed and not parent_of(x._placed, axis):
        raise ValueError(
            f"expand_dims at axis {axis} needs AutoLayout or SliceLayout({axis}, parent), not "
            f"{x.layout}; use convert_layout"
        )
    shape = (*x.shape[:axis], 1, *x.shape[axis:])
    result = with_inferred_layout(
        x, shape, lambda a: parent_of(a, axis), lambda b: SliceLayout(axis, b)
    )
    record_results([result], lambda group, held: held.renamed(reshaped_bits(x.shape, shape)), x)
    return result


def parent_of(layout: Distributed, axis: int) -> Distributed | None:
    """Return the layout that this one is a slice of along `axis`, if it is."""
    return layout.parent if isinstance(layout, SliceLayout) and layout.dim == axis else None


def reshaped_bits(old: Shape, new: Shape) -> dict[int, int]:
    """Return the new name of each index bit, when the elements keep their row-major order."""
    return dict(zip(index_bits(old), index_bits(new), strict=True))


def elementwise(name: ops.Op | str, *operands: Operand) -> Tensor:
    """Apply a row of the op table, with NumPy's promotion."""
    op, xs = ops.lookup(name), [as_tensor(x) for x in operands]
    # An int that is only known at run time would be cut short silently by a narrower integer.
    is_roomy = any(x.dtype.kind in "fc" or x.dtype == ir.uint64 for x in xs if not x._is_weak)
    types: list[ops.OperandType] = []
    for given, x in zip(operands, xs, strict=True):
        adapts = x._is_weak and (given is not x or x.dtype.kind != "i" or is_roomy)
        types.append({"f": float, "c": complex}.get(x.dtype.kind, int) if adapts else x.dtype)
    inputs, output = ops.resolve(op, types, kernel_trace().target.fp64)
    if op.name == "pow" and output.kind == "i" and xs[1] is not operands[1]:
        if np.any(np.less(operands[1], 0)):  # type: ignore[arg-type]
            raise ValueError(NEGATIVE_POWER)
    converted = [as_tensor(x, to) for x, to in zip(operands, inputs, strict=True)]
    result = _each_element(op, output, converted, _SIGNS.get(op, 0))
    result._is_weak = all(x._is_weak for x in xs) and output.kind in "ifc"
    return result


def _each_element(
    formula: Callable[..., ir.Operand], dtype: ir.DType, operands: list[Tensor], sign: int
) -> Tensor:
    """Compute each element. `sign` is 1 or -1 if that adds or subtracts its operands."""
    xs = broadcast(*operands)
    result = Tensor(dtype, xs[0].shape, xs[0].layout)
    kernel_trace().link(xs[0], result)
    is_sum = sign and all(t in (ir.int32, ir.int64) for t in (dtype, xs[0].dtype))
    varying = [x._is_distinct for x in operands if x.shape]
    result._is_distinct = bool(is_sum) and varying == [True]

    def compute(group: WorkGroup, *held: Held) -> Held:
        registers, computed = {}, {}
        for key in held[0].registers:
            args = [x.registers[key] for x in held]
            if (same := tuple(map(id, args))) not in computed:  # a broadcast repeats its values
                computed[same] = value = ir.let("t", ir.cast(formula(*args), dtype))
                if is_sum:
                    group.sums.note(value, args[0], sign, *args[1:])
            registers[key] = computed[same]
        return Held(held[0].threads, registers)

    record_results([result], compute, *xs)
    result._formula = formula, operands
    return result


def function_of(name: str) -> Callable[..., Tensor]:
    """Return a row of the op table as a function of tensors and numbers."""

    def function(*operands: Operand) -> Tensor:
        return elementwise(name, *operands)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = ops.TABLE[name].doc
    return function
