"""Rewrites a function's syntax tree so that each operation in it goes through `_hooks`.

Python still runs the code, with its own variables and control flow. The hooks and the `operator`
module are constants of the new code, so it has the same globals, closure and locals. Functions
defined inside stay as they are, and are rewritten if they are called.
"""

import ast
import copy
from collections.abc import Sequence
from typing import Any

from dpx.tracing.loops import syntax
from dpx.tracing.loops.sites import Site, sites_in

# The constants that `_source` replaces once the tree is compiled.
HOOKS, OPERATORS = "<dpx hooks>", "<dpx operators>"

_OPERATORS = {
    "Add": "add",
    "Sub": "sub",
    "Mult": "mul",
    "MatMult": "matmul",
    "Div": "truediv",
    "Mod": "mod",
    "Pow": "pow",
    "FloorDiv": "floordiv",
    "LShift": "lshift",
    "RShift": "rshift",
    "BitOr": "or",
    "BitXor": "xor",
    "BitAnd": "and",
    "Invert": "invert",
    "UAdd": "pos",
    "USub": "neg",
    "Eq": "eq",
    "NotEq": "ne",
    "Lt": "lt",
    "LtE": "le",
    "Gt": "gt",
    "GtE": "ge",
}


def _member(module: str, name: str) -> ast.expr:
    return ast.Attribute(ast.Constant(module), name, ast.Load())


def _operator(op: ast.AST, prefix: str = "") -> ast.expr:
    return _member(OPERATORS, f"__{prefix}{_OPERATORS[type(op).__name__]}__")


def _constant(value: Any) -> ast.expr:
    return ast.Constant(value)


def _hook(at: ast.AST, name: str, *args: ast.expr) -> Any:
    return ast.copy_location(ast.Call(_member(HOOKS, name), list(args), []), at)


def _handled(at: ast.AST, name: str, *args: ast.expr) -> Any:
    """Return the call of a hook that only the session's handler gives a meaning."""
    return _hook(at, "call", _member(HOOKS, name), *args)


def _statement(call: ast.expr) -> ast.stmt:
    return ast.copy_location(ast.Expr(call), call)


def _pattern(target: ast.expr) -> Any:
    """Describe a target as `_hooks.unpacked` takes it."""
    if isinstance(target, ast.Tuple | ast.List):
        return tuple(map(_pattern, target.elts))
    return ... if isinstance(target, ast.Starred) else None


def rewrite(function: ast.FunctionDef | ast.Lambda, owner: str, file: str) -> dict[str, Site]:
    """Put the hooks in a function's body. `owner` is the class around it, or empty.

    Returns the sites in it, by the constants that stand for them.
    """
    if isinstance(function, ast.Lambda):
        function.body = _Rewriter([], owner, {}).visit(function.body)
        return {}
    sites = sites_in(function.body, file)
    function.body = _Rewriter(function.body, owner, sites).block(function.body)
    return {_name_of(site): site for site in sites.values()}


def _name_of(site: Site) -> str:
    return f"<dpx site {id(site)}>"


def _staged(
    site: Site, at: ast.stmt, otherwise: list[ast.stmt], completed: list[ast.stmt]
) -> ast.stmt:
    """Return the statement that takes a site's results, or `otherwise` runs its own code."""

    def call(method: str, *names: str) -> ast.expr:
        return ast.Call(_member(_name_of(site), method), list(map(_constant, names)), [])

    body: list[Any] = [ast.Pass()]
    for name in site.body.wanted:
        if name == syntax.RETURNED:
            body.append(ast.If(call("take", name), [ast.Return(call("take", syntax.RESULT))], []))
        elif name == syntax.COMPLETED:
            body.append(ast.If(call("take", name), completed, []))
        elif name != syntax.RESULT:
            assignment = ast.Assign([ast.Name(name, ast.Store())], call("take", name))
            body.append(ast.If(call("has", name), [assignment], []))
    return ast.copy_location(ast.If(call("attempt"), body, otherwise), at)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, body: list[ast.stmt], owner: str, sites: dict[ast.AST, Site]) -> None:
        self._owner, self._sites = owner.lstrip("_"), sites
        # For each variable of an outer scope that is declared, its name, or None for a global.
        self._outer = {
            name: name if isinstance(node, ast.Nonlocal) else None
            for node in syntax.walk(body)
            if isinstance(node, ast.Global | ast.Nonlocal)
            for name in node.names
        }

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        holder = ast.Module(statements, [])
        self.generic_visit(holder)
        return holder.body

    def visit(self, node: Any) -> Any:
        result = super().visit(node)
        if (site := self._sites.get(node)) is None:
            return result
        completed = copy.deepcopy(getattr(node, "orelse", []))
        return _staged(site, node, result if type(result) is list else [result], completed)

    # Expressions

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        node.func, node.args = _member(HOOKS, "call"), [node.func, *node.args]
        return node

    def visit_keyword(self, node: ast.keyword) -> ast.keyword:
        value = self.visit(node.value)
        node.value = value if node.arg else _handled(value, "keywords", value)
        return node

    def visit_Starred(self, node: ast.Starred) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            node.value = _hook(node, "iterate", node.value)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        node.value, name = self.visit(node.value), node.attr
        if not isinstance(node.ctx, ast.Load):
            node.value = _hook(node, "Destination", node.value)
            return node
        if self._owner and name.startswith("__") and not name.endswith("__"):
            name = f"_{self._owner}{name}"
        return _hook(node, "attribute", node.value, _constant(name))

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            node.value = _hook(node, "Destination", node.value)
            return node
        key = node.slice
        if isinstance(key, ast.Slice | ast.Tuple):
            key = ast.Subscript(_member(HOOKS, "key"), key, ast.Load())
        return _hook(node, "item", node.value, key)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        spine = [node]  # a long sum nests to the left, deeper than visits could recurse
        while isinstance(spine[-1].left, ast.BinOp):
            spine.append(spine[-1].left)
        result = self.visit(spine[-1].left)
        for step in reversed(spine):
            result = _hook(step, "binary", _operator(step.op), result, self.visit(step.right))
        return result

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        if isinstance(node.op, ast.Not):
            return self._test(node)
        if isinstance(node.operand, ast.Constant):
            return node
        return _hook(node, "unary", _operator(node.op), self.visit(node.operand))

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        self.generic_visit(node)
        node.values[:-1] = [_hook(x, "Hooked", x) for x in node.values[:-1]]
        return _hook(node, "value_of", node)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        operands, op = [node.left, *node.comparators], node.ops[0]
        if len(operands) > 2:
            if all(type(x).__name__ in _OPERATORS for x in node.ops):
                node.left, *node.comparators = (_hook(x, "Hooked", x) for x in operands)
            else:
                node.left, *node.comparators = (_handled(x, "opaque", x) for x in operands)
            return _hook(node, "value_of", node)
        if type(op).__name__ in _OPERATORS:
            return _hook(node, "binary", _operator(op), *operands)
        name = "identical" if isinstance(op, ast.Is | ast.IsNot) else "contained"
        result = _hook(node, name, *operands)
        if isinstance(op, ast.IsNot | ast.NotIn):
            result = ast.copy_location(ast.UnaryOp(ast.Not(), result), node)
        return result

    def _test(self, node: ast.expr) -> ast.expr:
        """Rewrite an expression of which only the truth is used."""
        if isinstance(node, ast.BoolOp):
            node.values = list(map(self._test, node.values))
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            node.operand = self._test(node.operand)
        elif not isinstance(node, ast.Constant):
            return _hook(node, "truth", self.visit(node))
        return node

    def _with_test(self, node: Any) -> Any:
        test, node.test = self._test(node.test), _constant(None)
        self.generic_visit(node)
        node.test = test
        return node

    visit_If = visit_IfExp = visit_While = _with_test

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        self._with_test(node)
        node.msg = node.msg and _handled(node.msg, "opaque", node.msg)
        return node

    def _iterated(self, source: ast.expr, target: ast.expr) -> ast.expr:
        if (pattern := _pattern(target)) is None:
            return _hook(source, "iterate", self.visit(source))
        return _hook(source, "each_unpacked", self.visit(source), _constant(pattern))

    def visit_comprehension(self, node: ast.comprehension) -> ast.comprehension:
        node.iter = self._iterated(node.iter, node.target)
        node.target, node.ifs = self.visit(node.target), list(map(self._test, node.ifs))
        return node

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> ast.expr:
        self.generic_visit(node)
        node.elt = _hook(node.elt, "yielded", node.elt)
        return node

    def visit_Yield(self, node: ast.Yield) -> ast.expr:
        node.value = _hook(node, "yielded", self.visit(node.value or _constant(None)))
        return node

    def visit_YieldFrom(self, node: ast.YieldFrom) -> ast.expr:
        node.value = _hook(node, "iterate", self.visit(node.value))
        return node

    def _hashed(self, node: ast.expr) -> ast.expr:
        """Wrap a key or an item of a set, whose `__hash__` and `__eq__` Python calls by itself."""
        if isinstance(node, ast.Starred):
            node.value = _handled(node, "opaque", _hook(node, "as_tuple", node.value))
        elif not isinstance(node, ast.Constant):
            return _handled(node, "opaque", node)
        return node

    def visit_Dict(self, node: ast.Dict) -> ast.expr:
        self.generic_visit(node)
        for k, (key, value) in enumerate(zip(node.keys, node.values, strict=True)):
            if key is None:
                node.values[k] = _handled(value, "keywords", value)
            else:
                node.keys[k] = self._hashed(key)
        return node

    def visit_Set(self, node: ast.Set) -> ast.expr:
        self.generic_visit(node)
        node.elts = list(map(self._hashed, node.elts))
        return node

    def visit_DictComp(self, node: ast.DictComp) -> ast.expr:
        self.generic_visit(node)
        node.key = self._hashed(node.key)
        return node

    def visit_SetComp(self, node: ast.SetComp) -> ast.expr:
        self.generic_visit(node)
        node.elt = self._hashed(node.elt)
        return node

    def _with_opaque_value(self, node: Any) -> Any:
        self.generic_visit(node)
        node.value = _handled(node.value, "opaque", node.value)
        return node

    visit_FormattedValue = visit_Interpolation = _with_opaque_value

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        node.value = self._stored(node.target.id, self.visit(node.value))
        return node

    def visit_Lambda(self, node: Any) -> Any:
        arguments = node.args
        arguments.defaults = list(map(self.visit, arguments.defaults))
        arguments.kw_defaults = [x and self.visit(x) for x in arguments.kw_defaults]
        return node

    # Statements

    def _stored(self, name: str, value: ast.expr) -> ast.expr:
        if name not in self._outer:
            return value
        return _hook(value, "stored", _constant(self._outer[name]), value)

    def _bound(self, at: ast.AST, names: Sequence[str | None]) -> list[ast.stmt]:
        """Return statements to follow the binding of names, for those that are not local."""
        statements: list[ast.stmt] = []
        for name in (name for name in names if name is not None and name in self._outer):
            value = self._stored(name, ast.copy_location(ast.Name(name, ast.Load()), at))
            statements.append(
                ast.copy_location(ast.Assign([ast.Name(name, ast.Store())], value), at)
            )
        return statements

    def _changing(self, at: ast.AST, names: Sequence[str | None]) -> list[ast.stmt]:
        """Return statements to come before names that are not local are bound or deleted."""
        nothing = ast.copy_location(_constant(None), at)
        return [_statement(self._stored(x, nothing)) for x in names if x and x in self._outer]

    def _binding(self, node: ast.stmt, names: Sequence[str | None]) -> list[ast.stmt]:
        return [*self._changing(node, names), node, *self._bound(node, names)]

    def visit_Assign(self, node: ast.Assign) -> list[ast.stmt]:
        names, patterns = _names_in(node.targets), list(map(_pattern, node.targets))
        self.generic_visit(node)
        if any(patterns[1:]) or (patterns[0] and len(patterns) > 1):
            is_nested = any(isinstance(x, tuple) for pattern in patterns for x in pattern or ())
            node.value = _handled(node, "opaque" if is_nested else "exposed", node.value)
        elif patterns[0] is not None:
            node.value = _hook(node, "unpacked", node.value, _constant(patterns[0]))
        if len(patterns) == 1 and isinstance(target := node.targets[0], ast.Name):
            node.value = self._stored(target.id, node.value)
            return [node]
        return self._binding(node, names)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        if node.value is None:
            return node
        return self.visit(ast.copy_location(ast.Assign([node.target], node.value), node))

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        function, value = _operator(node.op, "i"), self.visit(node.value)
        if isinstance(node.target, ast.Name):
            result = _hook(node, "binary", function, ast.Name(node.target.id, ast.Load()), value)
            assignment = ast.Assign([node.target], self._stored(node.target.id, result))
            return ast.copy_location(assignment, node)
        node.target, node.op = self.visit(node.target), ast.Add()
        node.value = ast.Tuple([function, value], ast.Load())
        return node

    def visit_Delete(self, node: ast.Delete) -> list[ast.stmt]:
        names = _names_in(node.targets)
        self.generic_visit(node)
        return [*self._changing(node, names), node]

    def visit_For(self, node: ast.For) -> ast.stmt:
        bound = self._bound(node, _names_in([node.target]))
        node.iter, node.target = self._iterated(node.iter, node.target), self.visit(node.target)
        node.body, node.orelse = bound + self.block(node.body), self.block(node.orelse)
        return node

    def visit_With(self, node: ast.With) -> ast.stmt:
        names = _names_in([x.optional_vars for x in node.items if x.optional_vars])
        self.generic_visit(node)
        for item in node.items:
            item.context_expr = _handled(item.context_expr, "managed", item.context_expr)
        node.body[:0] = self._bound(node, names)
        return node

    def visit_Try(self, node: Any) -> Any:
        self.generic_visit(node)
        for handler in node.handlers:
            if handler.type is not None:
                handler.type = _handled(handler.type, "opaque", handler.type)
            handler.body[:0] = self._changing(handler, [handler.name])

        def guarded(body: list[ast.stmt]) -> list[ast.stmt]:
            item = ast.withitem(_handled(node, "handling"))
            return body and [ast.copy_location(ast.With([item], body), node)]

        # With `finally`, an error in a handler or in `else` has code to run too.
        for part in node.handlers if node.finalbody else ():
            part.body = guarded(part.body)
        node.orelse = guarded(node.orelse) if node.finalbody else node.orelse
        node.body = guarded(node.body)
        return node

    visit_TryStar = visit_Try

    def visit_Match(self, node: ast.Match) -> list[ast.stmt]:
        parts = list(syntax.walk([case.pattern for case in node.cases]))
        node.subject = _handled(node.subject, "opaque", self.visit(node.subject))
        for case in node.cases:
            case.guard, case.body = case.guard and self._test(case.guard), self.block(case.body)
        # What the patterns look up cannot be hooked where it stands, so it is read once before.
        lookups = [x.value for x in parts if isinstance(x, ast.MatchValue)]
        reads = [ast.parse(ast.unparse(x), mode="eval").body for x in lookups]
        for part in (part for read in reads for part in ast.walk(read)):
            ast.copy_location(part, node)
        before = [_statement(_handled(node, "opaque", self.visit(read))) for read in reads]
        names = [getattr(x, "name", None) or getattr(x, "rest", None) for x in parts]
        return [*before, *self._changing(node, names), node]

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> list[ast.stmt]:
        names = [x.asname or x.name.partition(".")[0] for x in node.names]
        listed = modules = [x.name for x in node.names]
        after = []
        if isinstance(node, ast.ImportFrom):
            modules = ["." * node.level + (node.module or "")]
            after = [_statement(_handled(node, "imported", *map(_constant, modules + listed)))]
        before = _handled(node, "importing", *map(_constant, modules))
        return [_statement(before), *self._binding(node, names), *after]

    visit_ImportFrom = visit_Import

    def visit_FunctionDef(self, node: Any) -> list[ast.stmt]:
        self.visit_Lambda(node)
        node.decorator_list = [_hook(x, "through", self.visit(x)) for x in node.decorator_list]
        return self._binding(node, [node.name])

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> list[ast.stmt]:
        return [_statement(_handled(node, "defining_class")), *self._binding(node, [node.name])]

    def visit_TypeAlias(self, node: Any) -> Any:
        return node


def _names_in(targets: Sequence[ast.expr]) -> list[str | None]:
    nodes = syntax.walk(targets)
    return [x.id for x in nodes if isinstance(x, ast.Name) and not isinstance(x.ctx, ast.Load)]
