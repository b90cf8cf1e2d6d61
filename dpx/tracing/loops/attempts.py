"""Running a loop as a nest, where a call meets it: from the site's cache, or newly staged."""

import sys
from collections.abc import Hashable
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple

from dpx.engine.trace import WrongGuess
from dpx.tracing._arrays import SPLIT
from dpx.tracing.loops.nests import Staged, stage
from dpx.tracing.loops.outside import OutsideRead, Reads, repeated
from dpx.tracing.loops.sites import Site
from dpx.tracing.loops.statements import Short
from dpx.tracing.loops.values import UNBOUND, Unsupported

if TYPE_CHECKING:
    from dpx.tracing._session import Session


class Attempt(NamedTuple):
    """What staging came to, given these reads."""

    setting: Hashable
    varying: frozenset[Hashable]
    steps: list[OutsideRead]
    looks: list[Any]
    outcome: Staged | Unsupported


def attempt(session: "Session", site: Site, frame: FrameType) -> bool:
    """Put a site's statement on the tape and leave its variables in the session, if possible."""
    if site in session.declined or session.traps_errors:
        return False
    variables = frame.f_locals
    try:
        reads, outcome = _found(session, site, frame, variables)
    finally:
        if sys.version_info < (3, 13):  # a copy, which would keep arrays alive
            variables.clear()
    if isinstance(outcome, Staged):
        try:
            values = _run(session, site, reads, outcome)
        except Unsupported as refusal:
            outcome = refusal
        else:
            session.outcome = {name: x for name, x in values.items() if x is not UNBOUND}
            return True
    if not (site.is_loop and isinstance(outcome, Short)):
        session.declined.add(site)
    if site.is_loop:
        session.unrolls(site.line, str(outcome), isinstance(outcome, Short))
    return False


def _found(session: "Session", site: Site, frame: FrameType, variables: Any) -> tuple[Reads, Any]:
    setting = session.target_key, bool(session.handlers), session.settings.package
    changes: list[frozenset[Hashable]] = []
    for entry in site.attempts:
        if entry.setting == setting:
            reads = Reads(session, frame, variables, entry.varying)
            changed = repeated(reads, entry.steps, entry.looks)
            if changed is not None and not changed:
                return reads, entry.outcome
            if changed and not changes:
                changes.append(entry.varying | changed)
    # Numbers that have changed since the last time become arguments, if the loop allows that.
    for varying in (*changes, frozenset[Hashable]()):
        reads = Reads(session, frame, variables, varying)
        try:
            outcome: Staged | Unsupported = stage(session, reads, site.body)
            break
        except Unsupported as refusal:
            outcome = type(refusal)(str(refusal))
    setting = session.target_key, *setting[1:]  # the first array may have chosen the queue
    site.remember(Attempt(setting, varying, reads.steps, reads.looks, outcome))
    return reads, outcome


def _run(session: "Session", site: Site, reads: Reads, staged: Staged) -> dict[str, Any]:
    arrays = [reads.tracers[place] for place in staged.arrays]
    scalars = [reads.values[place] for place in staged.numbers]
    if session.is_split and any(arrays[k]._storage.host is not None for k in staged.written):
        raise Unsupported(f"it {SPLIT}")
    if staged.needs_host and (session.is_dry or session.settings.is_strict):
        raise Unsupported("Python needs a number from it")  # unrolled, it may still be one plan
    reads.pin()
    if staged.outline is None:
        staged.outline = session.outline(staged, arrays, scalars)
    # Only a call that has done nothing yet can be made again from its start.
    is_tried = staged.may_redo and not (session.may_guess or session.is_dry)
    if is_tried:
        session.go_live(
            reason := "has a loop that Python may have to take over, after other effects"
        )
        session.flush(f"it {reason}")
    session.makes_numpy, session.written = staged.is_numpy, []
    try:
        results = session.append(staged.outline, arrays, scalars, None)
        if is_tried:
            session.flush(f"it {reason}")
    except WrongGuess as guess:
        if not is_tried:
            raise
        raise Unsupported(f"at {guess}") from None
    session.is_light = False
    return staged.values(session, reads, results)
