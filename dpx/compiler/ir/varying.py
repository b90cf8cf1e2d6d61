"""A way round a fault of Intel's compiler for CPUs (2025.3), for loops that a user has written.

Take a variable that is alike in all work-items when a loop starts, and that the loop changes under
`a & b`, where `b` differs among them but is constant in the loop. That compiler gives every SIMD
lane the first one's result. It does not, if it thinks that the variable differs from the start.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from dpx.compiler.ir.expr import Expr
from dpx.compiler.ir.scope import Statement, current


@contextmanager
def users_loops() -> Iterator[None]:
    """Before each loop that the `with` block writes, `vary` the variables that it carries."""
    block = current().open_block
    start = len(block)
    yield
    block[start:] = _with_varying(block[start:])


def _with_varying(block: Sequence[Statement]) -> list[Statement]:
    result: list[Statement] = []
    for statement in block:
        # An innermost loop with lanes of its own has its pragma just before it.
        if statement.kind in ("for", "while") and not (result and result[-1].kind == "lanes"):
            inner = list(_nested(statement.body))
            own = {x.args[0].detail for x in inner if x.kind == "declare"}
            assigned = {x.args[0].detail: x.args[0] for x in inner if x.kind == "assign"}
            for name, x in assigned.items():
                if name not in own and x.lanes == 1 and x.pointer is None:
                    result.append(Statement("vary", (x, _other_than(x))))
        statement.body = _with_varying(statement.body)
        result.append(statement)
    return result


def _nested(block: Sequence[Statement]) -> Iterator[Statement]:
    for statement in block:
        yield statement
        yield from _nested(statement.body)


def _other_than(x: Expr) -> Expr:
    """Return a value that never has the same bits."""
    return -x if x.dtype.kind in "fc" else ~x
