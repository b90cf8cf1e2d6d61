"""One row of the op table, and NumPy 2's rules for choosing among its type signatures."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from dpx.compiler import ir
from dpx.compiler.ir import DType

# A dtype, or int, float or complex for a Python number, which adapts to the other operands.
OperandType: TypeAlias = DType | type
Promotion: TypeAlias = Callable[[list[OperandType]], Sequence[OperandType]]

TYPE_CODES = "?bBhHiIlLefdFD"
_DTYPES = {code: np.dtype(code) for code in TYPE_CODES} | {"q": ir.int64, "Q": ir.uint64}
_WEAK: dict[Any, DType] = {int: ir.int64, float: ir.float64, complex: ir.complex128}
CATEGORIES = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}  # NumPy's order of the kinds of dtype
_SINGLE = {ir.float64: ir.float32, ir.complex128: ir.complex64}


class Signature(NamedTuple):
    """The dtypes that an expression gets, and the dtype of its result."""

    inputs: tuple[DType, ...]
    output: DType

    @classmethod
    def parse(cls, text: str) -> "Signature":
        """Read NumPy's notation, such as "ff->f"."""
        inputs, _, output = str(text).partition("->")
        if not inputs or len(output) != 1 or not set(inputs + output) <= _DTYPES.keys():
            raise ValueError(
                f"{text!r} is not a signature; expected one like 'ff->f', with a code from "
                f"{TYPE_CODES!r} for each operand and one for the result"
            )
        return cls(tuple(_DTYPES[code] for code in inputs), _DTYPES[output])

    def __str__(self) -> str:
        return f"{''.join(dtype.char for dtype in self.inputs)}->{self.output.char}"


class Op:
    """An elementwise operation. Called on IR values of a signature's types, it is a formula.

    Attributes
    ----------
    signatures
        Operands take the first one that they can be cast to safely.
    promote
        Changes the operands' types before a signature is chosen, or refuses them.
    label
        What it adds to a kernel's name. Only the table's own rows have one.
    """

    def __init__(
        self,
        name: str,
        signatures: Iterable[str],
        expression: Callable[..., ir.Operand],
        doc: str = "",
        promote: Promotion | None = None,
        label: str | None = None,
    ) -> None:
        self.name = name
        self.signatures = tuple(map(Signature.parse, signatures))
        self.expression = expression
        self.doc = doc
        self.promote = promote
        self.label = label
        counts = {len(signature.inputs) for signature in self.signatures}
        if len(counts) != 1:
            raise ValueError(f"{name} needs signatures that all have the same number of operands")
        (self.arity,) = counts

    def __call__(self, *operands: ir.Expr) -> ir.Operand:
        result = self.expression(*operands)
        if not isinstance(result, ir.Expr | int | float | complex | np.number | np.bool_):
            raise TypeError(
                f"the expression of {self.name} returned a {type(result).__name__}; "
                "expected one kernel value or number"
            )
        return result

    def __repr__(self) -> str:
        return f"<op {self.name}>"


def operand_type(number: type) -> OperandType:
    """Return how a type of scalar takes part in promotion: only Python's numbers are weak.

    As in NumPy, their subclasses, such as an `IntEnum`, are not.
    """
    if issubclass(number, np.generic | bool):
        return np.dtype(number)
    if number in _WEAK:
        return number
    return next(dtype for weak, dtype in _WEAK.items() if issubclass(number, weak))


def strong(operand: OperandType) -> DType:
    """Return the dtype that an operand has by itself."""
    return _WEAK[operand] if isinstance(operand, type) else operand


def without_fp64(dtype: DType) -> DType:
    """Return the dtype that stands in for this one on a device without fp64."""
    return _SINGLE.get(dtype, dtype)


def is_weak(number: type) -> bool:
    """Tell whether a type of scalar adapts to the other operands."""
    return isinstance(operand_type(number), type)


def scalar_dtype(number: type, fp64: bool) -> DType:
    """Return the dtype that a type of scalar gets by itself, on a device with or without fp64."""
    dtype = strong(operand_type(number))
    return dtype if fp64 else without_fp64(dtype)


def _category(operand: OperandType) -> int:
    return CATEGORIES[strong(operand).kind]


def _can_cast(operand: OperandType, dtype: DType, casting: Any) -> bool:
    if isinstance(operand, type):
        return casting == "unsafe" or _category(operand) <= _category(dtype)
    return bool(np.can_cast(operand, dtype, casting))


def _settle(types: Sequence[OperandType]) -> list[OperandType]:
    """Give a Python number its default dtype if it is of a higher category than every array."""
    highest = max((min(_category(t), 2) for t in types if not isinstance(t, type)), default=-1)
    return [strong(t) if min(_category(t), 2) > highest else t for t in types]


def resolve(
    op: Op,
    types: Sequence[OperandType],
    fp64: bool = True,
    dtype: DType | None = None,
    casting: str = "same_kind",
) -> Signature:
    """Return the signature that NumPy would use, or raise TypeError.

    `dtype` asks for a type of result. Without `fp64`, single precision stands in for double.
    """
    return _resolve(op, fp64, dtype, casting, *types)


# Typed, since a dtype compares equal to the Python type that it is the default for.
@functools.lru_cache(maxsize=4096, typed=True)
def _resolve(
    op: Op, fp64: bool, dtype: DType | None, casting: str, *types: OperandType
) -> Signature:
    if len(types) != op.arity:
        raise TypeError(f"{op.name} takes {op.arity} operands, not {len(types)}")
    np.can_cast(ir.bool_, ir.bool_, casting)  # type: ignore[arg-type]  # refuses an unknown rule
    promoted = list(types)
    if op.promote is not None and (dtype is None or op.signatures[0].inputs[0] == ir.bool_):
        promoted = list(op.promote(promoted))
    if dtype is None:
        candidates, rules, wanted = list(op.signatures), ["safe"], _settle(promoted)
    else:
        candidates = [s for s in op.signatures if s.output == dtype]
        rules = ["safe", "same_kind", "unsafe"]
        wanted = _settle(promoted) if len(candidates) > 1 else promoted
    matches = (
        signature
        for rule in ["no"] * (not any(isinstance(t, type) for t in wanted)) + rules
        for signature in candidates
        if all(_can_cast(t, to, rule) for t, to in zip(wanted, signature.inputs, strict=True))
    )
    names = [f"Python {t.__name__}" if isinstance(t, type) else str(t) for t in types]
    if (found := next(matches, None)) is None:
        raise TypeError(
            f"{op.name} is not defined for {' and '.join(names) or 'these operands'}"
            f"{'' if dtype is None else f' with a {dtype} result'}; "
            f"convert to one of {' '.join(map(str, op.signatures))}"
        )
    if not fp64:
        found = Signature(tuple(map(without_fp64, found.inputs)), without_fp64(found.output))
    for name, given, seen, to in zip(names, types, promoted, found.inputs, strict=True):
        is_truth_value = seen is ir.bool_ and to == ir.bool_
        if not is_truth_value and not _can_cast(given, to, casting):
            raise TypeError(f"{op.name} cannot cast {name} to {to} with casting={casting!r}")
    return found
