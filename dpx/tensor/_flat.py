"""What `x.flat` returns."""

from typing import Any, Self

import numpy as np

from dpx.tensor._creation import arange
from dpx.tensor._selection import put
from dpx.tensor._views import is_basic


class flatiter:
    """An array's elements in C's order, to iterate over, read or assign by their flat positions."""

    __module__ = "dpx.tensor"

    def __init__(self, base: Any) -> None:
        self.base, self.index = base, 0

    @property
    def coords(self) -> tuple[int, ...]:
        """The index along each axis of the next element."""
        return self._place(self.index)

    def _place(self, position: int) -> tuple[int, ...]:
        if not -len(self) <= position < len(self):
            raise IndexError(f"index {position} is out of bounds for size {len(self)}")
        return tuple(map(int, np.unravel_index(position % len(self), self.base.shape)))

    def __len__(self) -> int:
        return int(self.base.size)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if self.index == len(self):
            raise StopIteration
        self.index += 1
        return self[self.index - 1]

    def __getitem__(self, key: Any) -> Any:
        if type(key) is int:
            return self.base[self._place(key)].copy()
        chosen = self.base.reshape(-1)[key]
        return chosen.copy() if is_basic(key) else chosen

    def __setitem__(self, key: Any, value: Any) -> None:
        if type(key) is int:
            self.base[self._place(key)] = value
        elif type(key) is slice:
            put(self.base, arange(*key.indices(len(self)), like=self.base), value)
        else:
            put(self.base, arange(len(self), like=self.base)[key], value)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.base.reshape(-1, copy=copy).__array__(dtype, copy)

    def __eq__(self, other: object) -> Any:
        return self.copy() == other

    def __ne__(self, other: object) -> Any:
        return self.copy() != other

    def copy(self) -> Any:
        """Return the elements as a new array with one axis."""
        return self.base.flatten()
