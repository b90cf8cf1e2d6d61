"""One thread that builds for all but the main one.

Intel's CPU driver keeps a compiler of 31 MB for each thread that has built a program, even after
the thread has ended.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue

_jobs: SimpleQueue[tuple[Callable[[], int], Future[int]]] = SimpleQueue()
_local = threading.local()


def build_in_this_thread() -> None:
    """Have the calling thread do its own builds, in parallel with others, at that price."""
    _local.builds = True


def _serve() -> None:
    build_in_this_thread()
    while True:
        _run(*_jobs.get())


def _run(build: Callable[[], int], outcome: Future[int]) -> None:
    try:
        outcome.set_result(build())
    except BaseException as error:
        outcome.set_exception(error)


# Not an executor's, which takes no work once the main thread has ended.
_thread = threading.Thread(target=_serve, name="dpx-build", daemon=True)
_starting = threading.Lock()


def on_build_thread(build: Callable[[], int]) -> int:
    """Call `build` in a thread that may build, and return its result."""
    if threading.current_thread() is threading.main_thread() or hasattr(_local, "builds"):
        return build()
    with _starting:
        if not _thread.is_alive():
            _thread.start()
    outcome: Future[int] = Future()
    _jobs.put((build, outcome))
    return outcome.result()
