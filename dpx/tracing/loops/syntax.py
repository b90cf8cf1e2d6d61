"""What staging needs to know of a syntax tree: which variables are live, and plainer jumps."""

import ast
import copy
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

Names: TypeAlias = frozenset[str]
# Variables that no program can name.
RESULT, RETURNED, COMPLETED = "<result>", "<returned>", "<completed>"

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_LOOPS = (ast.For, ast.While)
_SEE_ALL_VARIABLES = {"locals", "vars", "dir", "eval", "exec", "breakpoint", "f_locals"}


def walk(nodes: Iterable[ast.AST], closed: tuple[type, ...] = SCOPES) -> Iterator[Any]:
    """Yield nodes and all below them, but for the insides of those that are `closed`."""
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, closed):
            pending += ast.iter_child_nodes(node)


def reads(*nodes: ast.AST) -> Names:
    """Return the variables whose values some code needs."""
    found = (x.target if isinstance(x, ast.AugAssign) else x for x in walk(nodes, ()))
    updated = {x.target for x in walk(nodes, ()) if isinstance(x, ast.AugAssign)}
    names = (x for x in found if isinstance(x, ast.Name))
    return frozenset(x.id for x in names if x in updated or not isinstance(x.ctx, ast.Store))


def assigned(*nodes: ast.AST) -> Names:
    """Return the variables that some code may bind or delete."""
    names = (x for x in walk(nodes) if isinstance(x, ast.Name))
    return frozenset(x.id for x in names if not isinstance(x.ctx, ast.Load))


def shared(body: Sequence[ast.stmt]) -> Names:
    """Return the variables of a function that other code may see at any time."""
    names: set[str] = set()
    for node in walk(body, ()):
        if isinstance(node, ast.Global | ast.Nonlocal):
            names.update(node.names)
        elif isinstance(node, (*SCOPES, ast.GeneratorExp)):
            inner = list(ast.iter_child_nodes(node))
            own = {x.arg for x in walk(inner) if isinstance(x, ast.arg)} | assigned(*inner)
            names |= reads(node) - own
        elif getattr(node, "id", getattr(node, "attr", "")) in _SEE_ALL_VARIABLES:
            names |= assigned(*body)
    return frozenset(names)


def _certainly_bound(targets: Iterable[ast.expr]) -> Names:
    return frozenset(x.id for x in walk(targets, (ast.Subscript,)) if isinstance(x, ast.Name))


def is_endless(loop: ast.For | ast.While) -> bool:
    """Tell whether a loop is `while True`."""
    test = getattr(loop, "test", None)
    return isinstance(test, ast.Constant) and bool(test.value)


class Liveness:
    """The variables that may yet be read, `after` each statement and `at_head` of each loop."""

    def __init__(self, body: Sequence[ast.stmt], at_end: Iterable[str] = ()) -> None:
        self.after: dict[ast.AST, Names] = {}
        self.at_head: dict[ast.AST, Names] = {}
        self.leaving: dict[ast.AST, Names] = {}  # where a loop's `else` starts
        self._always: Names = frozenset()
        self._block(body, frozenset(at_end), {})

    def _block(self, block: Sequence[ast.stmt], live: Names, jumps: dict[type, Names]) -> Names:
        for statement in reversed(block):
            self.after[statement] = live | self._always
            live = self._statement(statement, live, jumps)
        return live

    def _statement(self, x: Any, live: Names, jumps: dict[type, Names]) -> Names:
        if type(x) in jumps:
            return jumps[type(x)]
        if isinstance(x, ast.Return | ast.Raise):
            return reads(x)
        if isinstance(x, ast.Assign):
            return live - _certainly_bound(x.targets) | reads(x)
        if isinstance(x, ast.If):
            branches = (self._block(part, live, jumps) for part in (x.body, x.orelse))
            return reads(x.test).union(*branches)
        if isinstance(x, _LOOPS):
            return self._loop(x, live, jumps)
        live = live | reads(x)
        if not isinstance(x, SCOPES):  # in `try`, `with` or `match`, any part may come next
            outer, self._always = self._always, self._always.union(live, *jumps.values())
            for part in (x, *getattr(x, "handlers", ()), *getattr(x, "cases", ())):
                for name in ("body", "orelse", "finalbody"):
                    live |= self._block(getattr(part, name, ()), live, jumps)
            self._always = outer
        return live

    def _loop(self, x: Any, live: Names, jumps: dict[type, Names]) -> Names:
        leaving = self.leaving[x] = self._block(x.orelse, live, jumps)
        head = self.at_head.get(x, frozenset()) | (frozenset() if is_endless(x) else leaving)
        while True:
            inside = self._block(x.body, head, {ast.Break: live, ast.Continue: head})
            if isinstance(x, ast.For):
                inside = inside - _certainly_bound([x.target]) | reads(x.target)
            else:
                inside |= reads(x.test)
            if inside <= head:
                self.at_head[x] = head
                return head | reads(x.iter) if isinstance(x, ast.For) else head
            head |= inside


def _set(at: ast.AST, name: str, value: Any) -> ast.stmt:
    value = value if isinstance(value, ast.expr) else ast.Constant(value)
    return ast.copy_location(ast.Assign([ast.Name(name, ast.Store())], value), at)


def _if(at: ast.AST, test: ast.expr, body: list[ast.stmt], other: list[ast.stmt]) -> ast.stmt:
    return ast.copy_location(ast.If(test, body, other), at)


def _flag(name: str) -> ast.expr:
    return ast.Name(name, ast.Load())


def _never_goes_on(block: Sequence[ast.stmt]) -> bool:
    return any(
        isinstance(x, ast.Return | ast.Raise | ast.Break | ast.Continue)
        or (isinstance(x, ast.If) and _never_goes_on(x.body) and _never_goes_on(x.orelse))
        or (isinstance(x, _LOOPS) and is_endless(x) and not has_own(ast.Break, x.body))
        for x in block
    )


def has_own(jump: type, block: Sequence[ast.stmt]) -> bool:
    """Tell whether a loop's body has a `break` or a `continue` for that loop."""
    nodes = list(walk(block, SCOPES + _LOOPS))
    inner = (x.orelse for x in nodes if isinstance(x, _LOOPS))
    return any(isinstance(x, jump) for x in nodes) or any(has_own(jump, x) for x in inner)


def has_return(*nodes: ast.AST) -> bool:
    """Tell whether there is a `return` in some code."""
    return any(isinstance(x, ast.Return) for x in walk(nodes))


def _structured(block: Sequence[ast.stmt], loop: str) -> list[ast.stmt]:
    """Rewrite a block with `break` as its only jump. `loop` names the loop that it is in."""
    result: list[ast.stmt] = []
    for position, x in enumerate(block):
        rest = list(block[position + 1 :])
        skips = has_own(ast.Continue, [x]) if loop else has_return(x)
        if isinstance(x, ast.If) and skips and _never_goes_on(x.body):
            x, rest = _if(x, x.test, x.body, x.orelse + rest), []
        result += _without_jumps(x, loop)
        if not rest or _never_goes_on([x]):
            break
        if skips:
            skipping = _flag(f"<continue {loop}>" if loop else RETURNED)
            return [*result, _if(x, skipping, [], _structured(rest, loop))]
    return result


def _without_jumps(x: Any, loop: str) -> list[ast.stmt]:
    leave = [_set(x, f"<break {loop}>", True), ast.copy_location(ast.Break(), x)] if loop else []
    if isinstance(x, ast.Break):
        return leave
    if isinstance(x, ast.Continue):
        return [_set(x, f"<continue {loop}>", True)]
    if isinstance(x, ast.Return):
        return [_set(x, RESULT, x.value), _set(x, RETURNED, True), *leave]
    if isinstance(x, ast.If):
        return [_if(x, x.test, _structured(x.body, loop), _structured(x.orelse, loop))]
    if isinstance(x, ast.AnnAssign):
        return [ast.copy_location(ast.Assign([x.target], x.value), x)] if x.value else []
    if not isinstance(x, _LOOPS):
        return [x]
    name, plain = f"{x.lineno}:{x.col_offset}", copy.copy(x)
    plain.body, plain.orelse = [_set(x, f"<continue {name}>", False)], []
    if isinstance(plain, ast.While):
        stop = ast.copy_location(ast.Break(), x)
        plain.body.append(_if(x, plain.test, [], [stop]))
        plain.test = ast.Constant(True)
    plain.body += _structured(x.body, name)
    result = [_set(x, f"<break {name}>", False), plain]
    if loop and has_return(*x.body):
        result.append(_if(x, _flag(RETURNED), leave, []))
    if x.orelse:
        result.append(_if(x, _flag(f"<break {name}>"), [], _structured(x.orelse, loop)))
    return result


class Excerpt:
    """Statements to stage, of which the variables `wanted` are used afterwards.

    Attributes
    ----------
    statements
        The same without `continue`, `return`, or the `else` of a loop. Each `while` is endless.
    """

    def __init__(self, source: Sequence[ast.stmt], wanted: Sequence[str], file: str) -> None:
        self.source, self.wanted, self.file = source, wanted, file

    @classmethod
    def of_function(cls, node: ast.FunctionDef | ast.Lambda, file: str) -> "Excerpt":
        """Return a function's body, which leaves what it returns in RESULT."""
        if isinstance(node, ast.Lambda):
            return cls([ast.copy_location(ast.Return(node.body), node)], [RESULT], file)
        return cls([*node.body, ast.copy_location(ast.Return(), node.body[-1])], [RESULT], file)

    @functools.cached_property
    def statements(self) -> list[ast.stmt]:
        return [_set(self.source[0], RETURNED, False), *_structured(self.source, "")]

    @functools.cached_property
    def liveness(self) -> Liveness:
        """That of the `statements`."""
        return Liveness(self.statements, self.wanted)


def staged_part(statement: Any, live: Names, file: str) -> Excerpt:
    """Return a statement as a Excerpt. A loop's `else` is left to Python, if it sets COMPLETED."""
    source = [statement := copy.deepcopy(statement)]
    has_else, statement.orelse = bool(getattr(statement, "orelse", ())), []
    wanted = sorted(assigned(statement) & live) + [RETURNED, RESULT] * has_return(statement)
    if has_else:
        statement.orelse = [_set(statement, COMPLETED, True)]
        source.insert(0, _set(statement, COMPLETED, False))
    return Excerpt(source, wanted + [COMPLETED] * has_else, file)
