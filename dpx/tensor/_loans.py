"""Lending an array's memory to another library, which may let go of it while its kernels run."""

import contextlib
import weakref
from collections.abc import Callable

from dpx.engine.array import Array
from dpx.runtime.errors import SyclError

_on_loan: set[int] = set()  # the `id` of each array that a borrower may hold


def _take_back(key: int, alias: Array, follow: Callable[[Array], None]) -> None:
    _on_loan.discard(key)
    # After a fork, or a fault on the device, nothing can reuse the memory.
    with contextlib.suppress(SyclError):
        follow(alias)


def lend(x: Array, alias: Array, follow: Callable[[Array], None]) -> Array:
    """Return `x`. Once it is gone, `follow(alias)` orders dpx's work after the borrower's.

    `alias` keeps the memory until then, so the pool cannot hand out a block that is being read.
    """
    if id(x) not in _on_loan:
        _on_loan.add(id(x))
        weakref.finalize(x, _take_back, id(x), alias, follow).atexit = False
    return x
