"""Statements, and the body that a thread is currently appending them to."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

# Words of OpenCL C and CUDA C++, and functions that renderers call, which a generator
# might well choose as a name.
_RESERVED = frozenset(
    """abs all and any asm auto barrier bool break case catch char clamp class const constant
    continue default delete distance do dot double else enum exp extern fabs false float floor
    fma for friend generic global goto half if inline int kernel length local log long mad max
    min mix namespace new not operator or pipe pow private public quad register restrict return
    round select short shuffle sign signed sin cos sqrt static step struct switch template this
    true try typedef uchar uint ulong uniform union unsigned ushort using vec void volatile while
    xor""".split()
)


@dataclass
class Statement:
    """One statement; `kind` selects the renderer's method, which gets `args`."""

    kind: str
    args: tuple[Any, ...] = ()
    body: list["Statement"] = field(default_factory=list)


class Body:
    """The statements and names of one kernel or device function."""

    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self.parameters: list[Any] = []
        self.local_arrays: list[Statement] = []
        self.has_atomics = False  # on global memory
        self.open_block = self.statements
        self._names = set(_RESERVED)
        self._suffixes: dict[str, int] = {}

    def fresh_name(self, hint: str) -> str:
        """Return an identifier like `hint` that this body has not used."""
        name = stem = identifier(hint)
        while name in self._names:
            self._suffixes[stem] = suffix = self._suffixes.get(stem, 0) + 1
            name = f"{stem}{suffix}" if len(stem) == 1 else f"{stem}_{suffix}"
        self._names.add(name)
        return name


def identifier(hint: str) -> str:
    """Return `hint` if it is a plain identifier; text that is anything else is refused."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", hint):
        raise ValueError(f"{hint!r} cannot be a name in a kernel; use letters, digits and '_'")
    return hint


class _Building(threading.local):
    body: Body | None = None


_building = _Building()


def current() -> Body:
    """Return the body being built."""
    if _building.body is None:
        raise RuntimeError("a kernel statement was made outside `with ir.kernel(...)`")
    return _building.body


@contextmanager
def building(body: Body) -> Iterator[None]:
    """Send this thread's statements to `body`."""
    outer, _building.body = _building.body, body
    try:
        yield
    finally:
        _building.body = outer


def emit(kind: str, *args: Any) -> Statement:
    """Append a statement to the open block."""
    statement = Statement(kind, args)
    current().open_block.append(statement)
    return statement


@contextmanager
def block(kind: str, *args: Any) -> Iterator[None]:
    """Append a statement, and collect what is emitted meanwhile as its body."""
    body = current()
    outer, body.open_block = body.open_block, emit(kind, *args).body
    try:
        yield
    finally:
        body.open_block = outer
