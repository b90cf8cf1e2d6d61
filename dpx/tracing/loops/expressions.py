"""Stages Python's expressions, and the calls of the user's helpers."""

import ast
import functools
import inspect
import types
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from dpx.compiler.loops.linear import Symbol
from dpx.tracing._source import facts_of
from dpx.tracing._values import PLAIN, name_of
from dpx.tracing.loops import arrays, indexing, iteration, numbers, outside, syntax
from dpx.tracing.loops.calls import Calls, as_constant, as_value
from dpx.tracing.loops.cases import certain, choose
from dpx.tracing.loops.values import (
    UNBOUND,
    Masked,
    NeedsConstant,
    Number,
    Outside,
    Unbound,
    Unsupported,
    View,
    described,
)
from dpx.tracing.loops.variables import Slot, loaded, roots_of

_DEEPEST = 16  # calls inside one another
_NOT_PLAIN = inspect.CO_GENERATOR | inspect.CO_VARKEYWORDS


@dataclass(eq=False)
class Frame:
    """A function that is being staged.

    Attributes
    ----------
    function
        A helper, or None for the function that the loop is in.
    path
        Tells apart the times that one piece of syntax is staged.
    slots
        Those of the numbers that the open loops carry.
    """

    body: syntax.Excerpt
    function: Outside | None
    path: tuple[Any, ...] = ()
    bindings: dict[str, Any] = field(default_factory=dict)
    slots: dict[str, Slot] = field(default_factory=dict)
    exits: list[Any] = field(default_factory=list)  # the paths that leave the innermost loop


class Expressions(Calls):
    """Evaluates expressions in the last of `frames`. Its subclass runs statements."""

    frames: list[Frame]

    @property
    def frame(self) -> Frame:
        """The innermost frame."""
        return self.frames[-1]

    def block(self, statements: Sequence[ast.stmt]) -> None:
        """Stage some statements."""
        raise NotImplementedError

    def held(self, live: syntax.Names | None = None) -> list[Any]:
        """Return the memory that variables hold; in this frame only the `live` ones, if given."""
        own = self.frame.bindings
        names = own if live is None else (x for x in own if x in live or x.startswith("<for"))
        others = [x for frame in self.frames[:-1] for x in frame.bindings.values()]
        return list(roots_of([*others, *(own[name] for name in names)]))

    def lookup(self, name: str) -> Any:
        """Return a variable, which may be unbound."""
        frame = self.frame
        if name in frame.bindings:
            return loaded(frame.bindings, name)
        if name.startswith("__") and not name.endswith("__"):
            raise Unsupported(f"uses the private name {name}")
        if name.startswith("<"):
            return UNBOUND
        if frame.function is None:
            return self.read(outside.variable, name)
        code = frame.function.value.__code__
        if name in code.co_varnames or name in code.co_cellvars:
            return UNBOUND
        return self.read(outside.outer_variable, frame.function, name)

    def value(self, node: Any) -> Any:
        """Return what an expression stands for."""
        if (method := getattr(self, f"_on_{type(node).__name__}", None)) is None:
            raise Unsupported(f"has {_DESCRIPTIONS.get(type(node), 'syntax that is not staged')}")
        return method(node)

    def values(self, nodes: Sequence[ast.expr]) -> list[Any]:
        """Return the values of some expressions, of which some may be starred."""
        found = []
        for x in nodes:
            is_starred = isinstance(x, ast.Starred)
            found += self.items(x.value).listed() if is_starred else [self.value(x)]  # type: ignore[attr-defined]
        return found

    def test(self, node: ast.expr) -> Symbol | bool:
        """Return the truth of an expression, with what follows from it."""
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return self.w.negation(self.test(node.operand))
        if isinstance(node, ast.Compare):
            return self._chain_holds(node, self.value(node.left))
        if not isinstance(node, ast.BoolOp):
            return self.truth(self.value(node))
        first, *others = node.values
        rest = ast.BoolOp(node.op, others) if len(others) > 1 else others[0]
        return self._joined(self.test(first), lambda: self.test(rest), isinstance(node.op, ast.And))

    def _joined(self, first: Symbol | bool, later: Any, is_and: bool) -> Any:
        """Return `first and later()`, or the same with `or`."""
        if isinstance(first, bool):
            return later() if first == is_and else first
        w, seen, newer = self.w, [first], Symbol("").number  # which numbers the later part's

        def second() -> Any:
            seen.append(later())
            return as_value(w, seen[-1])

        ways = (second, lambda: False) if is_and else (lambda: True, second)
        result = self.truth(self._chosen(first, *ways))
        if isinstance(result, Symbol) and result not in seen:
            side = "if_true" if is_and else "if_false"
            facts = (fact for x in seen for fact in getattr(x, side, ()))
            setattr(result, side, [x for x in facts if all(s.number < newer for s in x.terms)])
        return result

    def items(self, node: ast.expr) -> iteration.Iteration:
        """Return what iterating over an expression gives."""
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.args:
            function, (first, *others) = self.value(node.func), node.args
            named = {x.arg: x.value for x in node.keywords}
            if function is enumerate and len(others) + len(named) <= 1 and {*named} <= {"start"}:
                inner = self.items(first)
                return iteration.enumerated(self.w, inner, *self.values([*others, *named.values()]))
            if function is reversed and not (others or named):
                return iteration.backwards(iteration.items_of(self, self.value(first)))
            if function is zip and {*named} <= {"strict"}:
                parts = list(map(self.items, node.args))
                if named and self.test(named["strict"]) is not False:
                    gaps = [x.count - parts[0].count for x in parts]
                    is_even = self.w.test(*gaps, *(-x for x in gaps))
                    self.w.require(is_even, None, "the arguments of zip differ in length")
                return iteration.zipped(self.w, parts)
        return iteration.items_of(self, self.value(node))

    # One method for each kind of expression

    def _on_Constant(self, node: ast.Constant) -> Any:
        return node.value

    def _on_Name(self, node: ast.Name) -> Any:
        check = "" if node.id.startswith("<") else f"{node.id} may have no value"
        return certain(self.w, self.lookup(node.id), Unbound, check)

    def _on_NamedExpr(self, node: ast.NamedExpr) -> Any:
        if self.w.block is not self.statement_block:
            raise Unsupported("assigns a variable in a part of an expression that may be skipped")
        self.frame.bindings[node.target.id] = value = self.value(node.value)
        return value

    statement_block: Any = None

    def _on_Tuple(self, node: ast.Tuple) -> Any:
        return tuple(self.values(node.elts))

    def _on_List(self, node: ast.List) -> Any:
        return self.values(node.elts)

    def _on_Slice(self, node: ast.Slice) -> Any:
        return slice(*(x and self.value(x) for x in (node.lower, node.upper, node.step)))

    def _on_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return as_value(self.w, self.test(node))
        return self.operator(type(node.op), self.value(node.operand))

    def _on_BinOp(self, node: ast.BinOp) -> Any:
        spine = [node]  # a long sum nests to the left, deeper than calls could
        while isinstance(spine[-1].left, ast.BinOp):
            spine.append(spine[-1].left)
        result = self.value(spine[-1].left)
        for step in reversed(spine):
            result = self.operator(type(step.op), result, self.value(step.right))
        return result

    def _on_BoolOp(self, node: ast.BoolOp) -> Any:
        first, *others = node.values
        rest = ast.BoolOp(node.op, others) if len(others) > 1 else others[0]
        left = self.value(first)
        ways = [lambda: self.value(rest), lambda: left]
        return self._chosen(self.truth(left), *ways[:: 1 if isinstance(node.op, ast.And) else -1])

    def _on_IfExp(self, node: ast.IfExp) -> Any:
        ways = (functools.partial(self.value, x) for x in (node.body, node.orelse))
        return self._chosen(self.test(node.test), *ways)

    def _chosen(self, condition: Symbol | bool, *ways: Any) -> Any:
        """What a way loads of a variable is out of reach after it."""

        def apart(way: Any) -> Any:
            bindings = self.frame.bindings
            self.frame.bindings = dict(bindings)
            try:
                return way()
            finally:
                self.frame.bindings = bindings

        return choose(self.w, condition, *(functools.partial(apart, way) for way in ways))

    def _on_Compare(self, node: ast.Compare) -> Any:
        return self._chain(node, self.value(node.left))

    def _chain(self, node: ast.Compare, left: Any, position: int = 0) -> Any:
        right = self.value(node.comparators[position])
        result = self._compared(type(node.ops[position]), left, right)
        if position + 1 == len(node.ops):
            return result
        later = functools.partial(self._chain, node, right, position + 1)
        return self._chosen(self.truth(result), later, lambda: result)

    def _chain_holds(self, node: ast.Compare, left: Any, position: int = 0) -> Any:
        right = self.value(node.comparators[position])
        holds = self.truth(self._compared(type(node.ops[position]), left, right))
        if position + 1 == len(node.ops):
            return holds
        return self._joined(holds, lambda: self._chain_holds(node, right, position + 1), True)

    def _compared(self, kind: type, left: Any, right: Any) -> Any:
        if kind in (ast.In, ast.NotIn):
            raise Unsupported("tests whether a container has an item")
        if kind not in (ast.Is, ast.IsNot):
            return self.operator(kind, left, right)
        other = left if right is None else right
        if left is not None and right is not None:
            if not all(type(x) is bool or outside.is_fixed(x) for x in (left, right)):
                raise Unsupported("tests the identity of two values")
            same: Any = left is right
        elif isinstance(other, Number | View):
            same = self.w.is_of(other, self.w.kind(type(None)))
        else:
            same = other is None
        return as_value(self.w, same if kind is ast.Is else self.w.negation(same))

    def _on_Attribute(self, node: ast.Attribute) -> Any:
        return self.attribute_of(self.value(node.value), node.attr, node)

    def attribute_of(self, obj: Any, name: str, node: ast.AST) -> Any:
        """Return an attribute, which may be a property."""
        if name.startswith("__"):
            raise Unsupported(f"reads the attribute {name}")
        if isinstance(obj, Outside) and not numbers.is_scalar(obj):
            if (function := self.read(outside.getter, obj, name)) is not None:
                return self.called(function, [obj], {}, node)
        return self.attribute(self.usable(obj), name)

    def usable(self, x: Any) -> Any:
        """Return an array that is not None."""
        is_array = isinstance(x, View)
        return certain(self.w, x, type(None), "None is used as an array") if is_array else x

    def _on_Subscript(self, node: ast.Subscript) -> Any:
        return self.item(self.value(node.value), self.value(node.slice))

    def item(self, container: Any, key: Any) -> Any:
        """Return `container[key]`."""
        if isinstance(container, Masked):
            container = arrays.as_view(self.w, container)
        if isinstance(container, View):
            return indexing.get_item(self.w, self.usable(container), key)
        if not isinstance(container, Outside | tuple | list) or numbers.is_scalar(container):
            raise Unsupported(f"takes an item of {described(container)}")
        key = as_constant(key)
        parts = (key.start, key.stop, key.step) if type(key) is slice else [key]
        if not all(type(x) in PLAIN for x in parts):
            raise NeedsConstant(f"takes an item of {described(container)} by an index that varies")
        if isinstance(container, Outside) and type(key) is not slice:
            return self.read(outside.item, container, key)
        try:
            return container[key]  # type: ignore[index]
        except (IndexError, TypeError):
            raise Unsupported(f"reads an item that {described(container)} does not have") from None

    def _on_Call(self, node: ast.Call) -> Any:
        function, args = self.value(node.func), self.values(node.args)
        if any(x.arg is None for x in node.keywords):
            raise Unsupported("passes arguments with **")
        named: Any = {x.arg: self.value(x.value) for x in node.keywords}
        return self.called(function, args, named, node)

    # Helpers

    def called(self, function: Any, args: list[Any], kwargs: dict[str, Any], node: ast.AST) -> Any:
        """Return what any function gives."""
        kind = type(function.value) if isinstance(function, Outside) else None
        if kind is types.MethodType:
            inner, obj = (self.read(outside.part, function, x) for x in ("__func__", "__self__"))
            return self.called(inner, [obj, *args], kwargs, node)
        if getattr(kind, "_is_jit_function", False):
            return self.called(self.read(outside.part, function, "_function"), args, kwargs, node)
        if kind is not types.FunctionType:
            return self.call(function, list(map(self.usable, args)), kwargs)
        plain = function.value
        body = facts_of(plain).body if self.read(outside.is_helper, function) else None
        if body is None or plain.__code__.co_flags & _NOT_PLAIN or len(self.frames) > _DEEPEST:
            raise Unsupported(f"calls {name_of(plain)}")
        frame = Frame(body, function, (*self.frame.path, node))
        frame.bindings = self._parameters(function, args, dict(kwargs))
        outer = self.w.line, self.statement_block
        self.frames.append(frame)
        try:
            self.block(body.statements)
            result = certain(self.w, self.lookup(syntax.RESULT), Unbound, "")
        finally:
            self.frames.pop()
        self.w.line, self.statement_block = outer
        return result

    def _parameters(self, function: Outside, args: list[Any], kwargs: dict[str, Any]) -> Any:
        code = function.value.__code__
        count, names = code.co_argcount, code.co_varnames
        bindings = dict(zip(names[:count], args, strict=False))
        for position, name in enumerate(names[: count + code.co_kwonlyargcount]):
            if name in kwargs and name not in bindings and position >= code.co_posonlyargcount:
                bindings[name] = kwargs.pop(name)
            elif name not in bindings:
                key = position - count if position < count else name
                bindings[name] = self.read(outside.default, function, key)
        if has_rest := code.co_flags & inspect.CO_VARARGS:
            bindings[names[count + code.co_kwonlyargcount]] = tuple(args[count:])
        if kwargs or (len(args) > count and not has_rest):
            raise Unsupported(f"calls {name_of(function.value)} with arguments that do not fit")
        return bindings


_DESCRIPTIONS: dict[type, str] = {ast.JoinedStr: "an f-string", ast.Lambda: "a lambda"}
_DESCRIPTIONS |= dict.fromkeys([ast.ListComp, ast.SetComp, ast.DictComp], "a comprehension")
_DESCRIPTIONS |= {ast.GeneratorExp: "a generator", ast.Dict: "a dict", ast.Set: "a set"}
