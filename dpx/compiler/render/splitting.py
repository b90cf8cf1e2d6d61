"""Where to cut a long expression, so that its text is neither deep nor exponentially long.

An expression is evaluated where it is used, so one that uses a part twice has it twice in its text.
"""

from dpx.compiler.ir import Expr
from dpx.compiler.ir.expr import subexpressions
from dpx.compiler.ir.scope import Statement

# Clang takes 256 nested brackets, and the renderer recurses about three times for each.
_LONGEST = 128


def parts_to_hold(statement: Statement) -> list[Expr]:
    """Return the parts of a statement to evaluate before it, operands before their users."""
    roots = [x for x in statement.args if isinstance(x, Expr) and x.length > _LONGEST]
    if not roots or statement.kind in ("for", "while"):  # these evaluate theirs on each turn
        return []
    parts, certain = subexpressions(roots), set(roots)
    for part in reversed(parts):
        if part in certain:
            certain.update(part.args[:1] if _may_skip_operands(part) else part.args)
    lengths: dict[Expr, int] = {}
    risky: set[Expr] = set()
    held = []
    for part in parts:
        lengths[part] = 1 + sum(lengths[arg] for arg in part.args)
        if _needs_guard(part) or not risky.isdisjoint(part.args):
            risky.add(part)
        if lengths[part] > _LONGEST and (part in certain or part not in risky):
            held.append(part)
            lengths[part] = 1
            risky.discard(part)
    return held


def _may_skip_operands(value: Expr) -> bool:
    return value.kind == "select" or (value.kind == "binary" and value.detail in ("&&", "||"))


def _needs_guard(value: Expr) -> bool:
    """Tell whether it could fault, or never end, where the kernel would have skipped it."""
    divides = value.kind == "binary" and value.detail in ("/", "%") and value.dtype.kind != "f"
    return divides or value.kind in ("load", "invoke")
