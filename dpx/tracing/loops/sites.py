"""The places in rewritten code where a statement may be staged instead of run."""

import ast
import sys
from typing import Any

from dpx.caches import Cache
from dpx.tracing import _hooks
from dpx.tracing.loops import syntax

_KEPT = 16  # nests, and reasons against one, for each site
_REDUCTIONS = frozenset("sum prod mean var std min max amin amax any all len norm dot".split())


class Site:
    """A loop, or a statement that may use a mask. It is a constant of the rewritten code."""

    def __init__(self, statement: ast.stmt, live: syntax.Names, file: str) -> None:
        self.body = syntax.staged_part(statement, live, file)
        self.line = f"{file}:{statement.lineno}"
        self.is_loop = isinstance(statement, ast.For | ast.While)
        self._cache = Cache()

    @property
    def attempts(self) -> list[Any]:
        """What staging has come to so far, the newest first."""
        return self._cache.get(None) or []

    def remember(self, attempt: Any) -> None:
        """Add to those."""
        self._cache.put(None, [attempt, *self.attempts][:_KEPT])

    def attempt(self) -> bool:
        """Stage the statement for the calling frame, and tell whether that has worked."""
        session = _hooks.current()
        return session is not None and bool(session.attempt(self, sys._getframe(1)))

    def has(self, name: str) -> bool:
        """Tell whether it has left a variable with a value."""
        return name in _hooks.current().outcome

    def take(self, name: str) -> Any:
        """Return that value."""
        return _hooks.current().outcome.pop(name)


def sites_in(body: list[ast.stmt], file: str) -> dict[ast.AST, Site]:
    """Return a site for each statement of a function that may gain by staging."""
    found = [x for x in syntax.walk(body) if isinstance(x, ast.For | ast.While) or _may_use_mask(x)]
    if not found:
        return {}
    liveness, shared = syntax.Liveness(body), syntax.shared(body)
    return {
        x: Site(x, liveness.after[x] | liveness.leaving.get(x, set()), file)
        for x in found
        if shared.isdisjoint(syntax.assigned(x))
    }


def _may_be_mask(key: ast.AST) -> bool:
    operator = getattr(key, "op", None)
    is_logic = isinstance(operator, ast.BitAnd | ast.BitOr | ast.BitXor | ast.Invert)
    return is_logic or isinstance(key, ast.Name | ast.Compare | ast.Call)


def _keys(*nodes: ast.AST) -> set[str]:
    subscripts = (x for x in syntax.walk(nodes) if isinstance(x, ast.Subscript))
    return {ast.dump(x.slice) for x in subscripts if _may_be_mask(x.slice)}


def _may_use_mask(x: ast.AST) -> bool:
    """Tell whether a statement looks like `x[m] = g(x[m])`, or has the likes of `x[m].mean()`."""
    if not isinstance(x, ast.Assign | ast.AugAssign | ast.Return) or x.value is None:
        return False
    targets = [
        t
        for t in getattr(x, "targets", [getattr(x, "target", None)])
        if isinstance(t, ast.Subscript)
    ]
    if _keys(*targets) and (isinstance(x, ast.AugAssign) or _keys(*targets) & _keys(x.value)):
        return True
    calls = (part for part in syntax.walk([x.value]) if isinstance(part, ast.Call))
    names = ((getattr(c.func, "attr", getattr(c.func, "id", "")), c) for c in calls)
    return any(name in _REDUCTIONS and _keys(call) for name, call in names)
