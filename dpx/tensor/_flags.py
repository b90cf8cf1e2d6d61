"""What `x.flags` returns."""

from typing import Any

_KEYS = {
    "C": "c_contiguous",
    "C_CONTIGUOUS": "c_contiguous",
    "F": "f_contiguous",
    "F_CONTIGUOUS": "f_contiguous",
    "W": "writable",
    "WRITABLE": "writable",
    "WRITEABLE": "writable",
    "FC": "fc",
    "FNC": "fnc",
    "FORC": "forc",
    "CONTIGUOUS": "forc",
}


class Flags:
    """An array's contiguity and writability, as attributes or by dpctl's and NumPy's keys."""

    __slots__ = ("_array",)

    def __init__(self, array: Any) -> None:
        self._array = array

    @property
    def c_contiguous(self) -> bool:
        """Whether the elements lie in C's order without gaps."""
        return bool(self._array._layout.c_contiguous)

    @property
    def f_contiguous(self) -> bool:
        """Whether the elements lie in Fortran's order without gaps."""
        return bool(self._array._layout.f_contiguous)

    @property
    def fc(self) -> bool:
        """Whether both hold."""
        return self.f_contiguous and self.c_contiguous

    @property
    def fnc(self) -> bool:
        """Whether only Fortran's order holds."""
        return self.f_contiguous and not self.c_contiguous

    @property
    def forc(self) -> bool:
        """Whether either holds."""
        return self.f_contiguous or self.c_contiguous

    @property
    def writable(self) -> bool:
        """Whether the array may be changed. Views made while it is False stay read-only."""
        return not self._array._readonly

    @writable.setter
    def writable(self, value: bool) -> None:
        self._array._readonly = not value

    contiguous = forc
    writeable = writable

    def __getitem__(self, key: str) -> bool:
        return bool(getattr(self, _KEYS[key]))

    def __setitem__(self, key: str, value: bool) -> None:
        if _KEYS[key] != "writable":
            raise ValueError(f"only WRITABLE can be set, not {key}")
        self.writable = value

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Flags):
            return NotImplemented
        return all(self[key] == other[key] for key in "CFW")

    def __repr__(self) -> str:
        keys = ("C_CONTIGUOUS", "F_CONTIGUOUS", "WRITABLE")
        return "\n".join(f"  {key} : {self[key]}" for key in keys)
