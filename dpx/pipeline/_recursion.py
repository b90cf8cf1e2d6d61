"""Recursive functions that remember their results, and are not limited by Python's stack.

An expression is as deep as its terms are many, and a chain of inlined Funcs adds to that.
"""

from collections.abc import Callable, Generator, Iterable
from typing import Generic, TypeAlias, TypeVar

_K = TypeVar("_K")
_V = TypeVar("_V")

# The body of such a function. In place of calling itself it yields a list of arguments, and is
# sent the list of their results.
Recursion: TypeAlias = Generator[Iterable[_K], list[_V], _V]


class Recursive(Generic[_K, _V]):
    """A function of one hashable argument, which runs its `body` once for each."""

    def __init__(self, body: Callable[[_K], Recursion[_K, _V]]) -> None:
        self._body = body
        self._results: dict[_K, _V] = {}

    def __call__(self, argument: _K) -> _V:
        calls = [] if argument in self._results else [self._call(argument)]
        while calls:
            if (inner := next(calls[-1], None)) is None:
                calls.pop()
            else:
                calls.append(self._call(inner))
        return self._results[argument]

    def _call(self, argument: _K) -> Generator[_K, None, None]:
        """Run the body, pausing at each argument that has no result yet."""
        body = self._body(argument)
        try:
            wanted = list(next(body))
            while True:
                yield from (x for x in wanted if x not in self._results)
                wanted = list(body.send([self._results[x] for x in wanted]))
        except StopIteration as returned:
            self._results[argument] = returned.value
