"""The part of rendering that the C-like dialects share."""

import itertools
import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from dpx.compiler import ir
from dpx.compiler.ir import DType, Expr
from dpx.compiler.ir.scope import Body, Statement
from dpx.compiler.render.splitting import parts_to_hold
from dpx.compiler.target import Target

_TYPES = {
    "b1": "bool",
    **{"i1": "char", "i2": "short", "i4": "int", "i8": "long"},
    **{"u1": "uchar", "u2": "ushort", "u4": "uint", "u8": "ulong"},
    **{"f2": "float", "f4": "float", "f8": "double", "c8": "complex64", "c16": "complex128"},
}
_SUFFIXES = {"i8": "L", "u4": "U", "u8": "UL", "f2": "f", "f4": "f"}
_LEVELS = ("?", "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {symbol: level for level, row in enumerate(_LEVELS) for symbol in row.split()}
UNARY, ATOM = len(_LEVELS), len(_LEVELS) + 1

Text = tuple[str, int]  # C text, and the precedence of its outermost operator


def code(dtype: DType) -> str:
    """Return a dtype's kind and size in bytes, such as "f4"."""
    return dtype.str[1:]


class Renderer(ABC):
    """Turns one kernel into source text. A dialect fills in the abstract parts."""

    SPACES: ClassVar[dict[str, str]]  # address space -> qualifier of a pointer to it
    LOCAL_ARRAY: ClassVar[str]  # qualifiers of an array in local memory
    FUNCTION: ClassVar[str]  # qualifiers of a device function

    def __init__(self, target: Target) -> None:
        self.target = target
        self.prelude: dict[str, None] = {}  # an ordered set of definitions
        self._function_names: dict[ir.Function, str] = {}
        self._held: dict[Expr, str] = {}
        self._part_numbers = itertools.count()

    def source(self, kernel: ir.Kernel) -> str:
        """Return a complete translation unit."""
        definition = self.kernel(kernel)
        return "\n\n".join([*self.prelude, definition]) + "\n"

    def kernel(self, kernel: ir.Kernel) -> str:
        """Return a kernel's definition; what it needs goes to the prelude."""
        return self._define(self.kernel_head(kernel), kernel)

    def require(self, definition: str) -> None:
        """Put a definition in front of the kernel, once."""
        self.prelude[definition] = None

    @abstractmethod
    def kernel_head(self, kernel: ir.Kernel) -> str:
        """Return everything before a kernel's parameter list."""

    @abstractmethod
    def vector_type(self, element: str, lanes: int) -> str:
        """Return the name of a vector type."""

    @abstractmethod
    def half_to_float(self, bits: str) -> str:
        """Return the float that the bits of a float16 stand for."""

    @abstractmethod
    def to_half(self, value: str, source: DType) -> str:
        """Return the bits of the float16 nearest to a float or a double."""

    @abstractmethod
    def load_vector(self, address: Expr, lanes: int) -> str:
        """Return the vector at an address."""

    @abstractmethod
    def store_vector(self, address: Expr, value: Expr) -> str:
        """Return the statement that stores a vector."""

    # Types

    def type(self, dtype: DType, lanes: int = 1) -> str:
        """Return the type that holds a value in registers."""
        if lanes > 1:
            return self.vector_type(self.stored_type(dtype), lanes)
        name = _TYPES[code(dtype)]
        if dtype.kind == "c":
            self.require(f"typedef struct {{ {self.type(ir.real_of(dtype))} re, im; }} {name};")
        elif dtype == ir.float64 and not self.target.fp64:
            raise TypeError(f"float64 is not available on the target {self.target.name!r}")
        return name

    def stored_type(self, dtype: DType) -> str:
        """Return the type that holds a value in memory."""
        return {"b1": "uchar", "f2": "ushort"}.get(code(dtype)) or self.type(dtype)

    def type_of(self, value: Expr) -> str:
        """Return the type of a number, vector or pointer."""
        if value.pointer is None:
            return self.type(value.dtype, value.lanes)
        constant = "" if value.pointer.writable else "const "
        return f"{self.SPACES[value.pointer.space]}{constant}{self.stored_type(value.dtype)}*"

    # Definitions and statements

    def _define(self, head: str, body: Body) -> str:
        by_value = "uchar" if isinstance(body, ir.Kernel) else "bool"
        parameters = [
            f"{by_value if (name := self.type_of(p)) == 'bool' else name} {p.detail}"
            for p in body.parameters
        ]
        joined = ", ".join(parameters)
        if len(head.splitlines()[-1] + joined) > 96:
            joined = "\n    " + ",\n    ".join(parameters)
        return "\n".join([f"{head}({joined})", "{", *self._block(body), "}"])

    def _block(self, parent: Body | Statement) -> list[str]:
        if isinstance(parent, Body):
            statements = parent.local_arrays + parent.statements
        else:
            statements = parent.body
        lines: list[str] = []
        for statement in statements:
            lines += map(self._hold, parts_to_hold(statement))
            text = getattr(self, f"statement_{statement.kind}")(*statement.args)
            self._held.clear()
            lines += text.splitlines()
            if text.endswith("{"):
                lines += [*self._block(statement), "}"]
        return ["    " + line for line in lines]

    def _hold(self, part: Expr) -> str:
        """Return the declaration of a constant that stands for `part` in the next statement."""
        name = f"_part{next(self._part_numbers)}"  # a generator's names start with a letter
        held = Expr("name", part.dtype, detail=name, lanes=part.lanes, pointer=part.pointer)
        declaration = self.statement_declare(held, part)
        self._held[part] = name
        return declaration

    def statement_declare(self, name: Expr, value: Expr) -> str:
        constant = "const " if name.kind == "name" and name.pointer is None else ""
        return f"{constant}{self.type_of(name)} {name.detail} = {self(value)};"

    def statement_array(self, name: Expr, size: int) -> str:
        assert name.pointer is not None
        qualifiers = self.LOCAL_ARRAY if name.pointer.space == "local" else ""
        return f"{qualifiers}{self.stored_type(name.dtype)} {name.detail}[{size}];"

    def statement_assign(self, name: Expr, value: Expr) -> str:
        return f"{name.detail} = {self(value)};"

    def statement_store(self, pointer: Expr, index: Expr, value: Expr) -> str:
        if value.lanes > 1:
            return self.store_vector(pointer + index, value)
        text = self._half_bits(value) if value.dtype == ir.float16 else self(value)
        return f"{self(pointer, ATOM)}[{self(index)}] = {text};"

    def statement_if(self, condition: Expr) -> str:
        return f"if ({self(condition)}) {{"

    def statement_else(self) -> str:
        return "else {"

    def statement_while(self, condition: Expr) -> str:
        return f"while ({self(condition)}) {{"

    def statement_for(self, index: Expr, start: Expr, test: Expr, step: Expr, unroll: int) -> str:
        name = index.detail
        advance = f"++{name}" if step.detail == 1 else f"{name} += {self(step)}"
        pragma = f"#pragma unroll{'' if unroll is True else f' {unroll}'}\n" if unroll else ""
        first = f"{self.type_of(index)} {name} = {self(start)}"
        return f"{pragma}for ({first}; {self(test)}; {advance}) {{"

    def statement_lanes(self) -> str:
        """The iterations of the next loop are independent, and may share SIMD registers."""
        return "#pragma clang loop vectorize(assume_safety)"

    def statement_vary(self, variable: Expr, other: Expr) -> str:
        """Change nothing, but seem to in some work-items. See ir/varying.py."""
        return ""

    def statement_break(self) -> str:
        return "break;"

    def statement_return(self, value: Expr | None) -> str:
        return "return;" if value is None else f"return {self(value)};"

    def statement_comment(self, text: str) -> str:
        return "\n".join("// " + line.rstrip("\\{") for line in text.splitlines())

    # Expressions

    def __call__(self, value: Expr, context: int = 0) -> str:
        """Return an expression's text, in brackets if it binds less tightly than `context`."""
        result = self._held.get(value) or getattr(self, f"expr_{value.kind}")(value)
        text, level = (result, ATOM) if isinstance(result, str) else result
        return f"({text})" if level < context else str(text)

    def apply(self, name: str, *args: Expr) -> str:
        """Return the text of a function call."""
        return f"{name}({', '.join(map(self, args))})"

    def expr_name(self, value: Expr) -> str:
        return str(value.detail)

    expr_variable = expr_name

    def expr_const(self, value: Expr) -> Text:
        number: Any = value.detail
        dtype, suffix = value.dtype, _SUFFIXES.get(code(value.dtype), "")
        name = self.type(dtype)
        if dtype.kind == "b":
            return str(number).lower(), ATOM
        if dtype.kind == "f" and not math.isfinite(number):
            word = self.non_finite("NAN" if math.isnan(number) else "INFINITY")
            return f"{'-' * (number < 0)}{'(double)' * (name == 'double')}{word}", UNARY
        if dtype.kind == "f":
            if name != "double":  # the fewest digits that give it, whatever NumPy's print options
                number = float(np.format_float_scientific(np.float32(number)))
            return f"{number!r}{suffix}", UNARY
        if dtype.itemsize < 4:
            return f"({name}){number}", UNARY
        if dtype.kind == "i" and number == np.iinfo(dtype).min:
            return f"({number + 1}{suffix} - 1)", ATOM
        return f"{number}{suffix}", UNARY

    def non_finite(self, word: str) -> str:
        """Return the name of the float NAN or INFINITY."""
        return word

    def _wrapped(self, value: Expr, text: str, level: int) -> Text:
        """Undo C's promotion of small integers to int."""
        small = value.dtype.kind in "iu" and value.dtype.itemsize < 4
        if small and value.pointer is None and value.lanes == 1:
            return f"({self.type_of(value)})({text})", UNARY
        return text, level

    def expr_unary(self, value: Expr) -> Text:
        return self._wrapped(value, value.detail + self(value.args[0], ATOM), UNARY)

    def expr_binary(self, value: Expr) -> Text:
        level = _PRECEDENCE[value.detail]
        # Few remember how the bitwise operators bind, so their operands get brackets.
        bitwise = value.detail in ("|", "^", "&", "<<", ">>")
        left = self(value.args[0], UNARY if bitwise else level)
        right = self(value.args[1], UNARY if bitwise else level + 1)
        return self._wrapped(value, f"{left} {value.detail} {right}", level)

    def expr_select(self, value: Expr) -> Text:
        condition, a, b = value.args
        return f"{self(condition, 1)} ? {self(a, 1)} : {self(b)}", 0

    def expr_cast(self, value: Expr) -> Text | str:
        (source,) = value.args
        if value.dtype == ir.float16:
            return self.half_to_float(self._half_bits(value))
        if source.dtype == ir.float16 and value.dtype == ir.float32:
            return self(source, ATOM)
        return f"({self.type_of(value)}){self(source, UNARY)}", UNARY

    def expr_bitcast(self, value: Expr) -> Text | str:
        (source,) = value.args
        if value.dtype == ir.float16:
            return self.half_to_float(self(ir.cast(source, ir.uint16)))
        if source.dtype == ir.float16:
            return f"({self.type_of(value)}){self._half_bits(source)}", UNARY
        return self.reinterpret(source, value)

    @abstractmethod
    def reinterpret(self, source: Expr, result: Expr) -> Text | str:
        """Return the bits of a float as an integer, or the other way round."""

    def _half_bits(self, value: Expr) -> str:
        if value.kind == "cast":
            value = value.args[0]
        if value.dtype != ir.float64:
            value = ir.cast(value, ir.float32)
        return self.to_half(self(value), value.dtype)

    def expr_retype(self, value: Expr) -> Text:
        return f"({self.type_of(value)}){self(value.args[0], UNARY)}", UNARY

    def expr_load(self, value: Expr) -> Text | str:
        pointer, index = value.args
        if value.lanes > 1:
            return self.load_vector(pointer + index, value.lanes), UNARY
        text = f"{self(pointer, ATOM)}[{self(index)}]"
        if value.dtype.kind == "b":
            return f"{text} != 0", _PRECEDENCE["!="]
        return self.half_to_float(text) if value.dtype == ir.float16 else text

    def atomic_load(self, address: Expr) -> Text:
        """Return a load that is made anew each time; an aligned word is never torn."""
        return f"*(volatile {self.type_of(address)}){self(address, UNARY)}", UNARY

    def expr_part(self, value: Expr) -> str:
        return f"{self(value.args[0], ATOM)}.{('re', 'im')[value.detail]}"

    def expr_complex(self, value: Expr) -> str:
        name, part = self.type(value.dtype), self.type(value.args[0].dtype)
        self.require(
            f"{self.FUNCTION} {name} make_{name}({part} re, {part} im)"
            f" {{ {name} z = {{re, im}}; return z; }}"
        )
        return self.apply(f"make_{name}", *value.args)

    def expr_invoke(self, value: Expr) -> str:
        return self.apply(self.function(value.detail), *value.args)

    def function(self, function: ir.Function) -> str:
        """Put a device function in the prelude, and return its name there."""
        if function not in self._function_names:
            assert function.result is not None
            name = function.name
            if name in self._function_names.values():
                name += f"_{len(self._function_names)}"
            self._function_names[function] = name
            head = f"{self.FUNCTION} {self.type_of(function.result)} {name}"
            outer, self._held = self._held, {}
            self.require(self._define(head, function))
            self._held = outer
        return self._function_names[function]
