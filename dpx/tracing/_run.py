"""Running a jit function's Python for one call."""

from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

from dpx.engine.trace import WrongGuess, user_line
from dpx.tracing import _hooks
from dpx.tracing._session import Session
from dpx.tracing._values import Opaque
from dpx.tracing._variant import Replayable, replayable

_RETURNS = "the function returns"
_RESUMABLE = GeneratorType, CoroutineType, AsyncGeneratorType
_RUNS_LATER = "a generator or coroutine runs after the call, so its NumPy runs on the host"


def run(session: Session) -> tuple[Replayable | None, Any]:
    """Call the session's function.

    Returns what replays the call, with nothing run yet; or else None and the call's result.
    """
    try:
        return _hooks.run_in(session, _run, session)
    finally:
        session.close()


def _run(session: Session) -> tuple[Replayable | None, Any]:
    args, kwargs, function = session.guards.values[:3]
    try:
        if session.is_watching:
            args = list(_hooks.iterate(args))
            kwargs = _hooks.call(_hooks.keywords, kwargs)
        returned = _hooks.call(function, *args, **kwargs)
        if session.refusal is not None:
            raise session.refusal
        if session.is_watching:
            try:
                return replayable(session, returned), None
            except Opaque as obstacle:
                session.go_live(str(obstacle))
                if session.is_dry:
                    session.refuse(f"it {obstacle}, so it is not one plan")
        returned = session.escapes.real(returned)
    except (KeyboardInterrupt, WrongGuess):  # which must not be answered with more work
        raise
    except BaseException:
        if not session.is_dry:
            session.stop_watching()
            _finish(session)  # what came before the error has happened
        raise
    _finish(session)
    if isinstance(returned, _RESUMABLE):
        session.warn(user_line(), _RUNS_LATER)
    return None, returned


def _finish(session: Session) -> None:
    session.escapes.real(list(session.escapes.closures))
    if session.unhooked is not None:
        session.unhooked.take_back(session)
    session.sync(_RETURNS)
