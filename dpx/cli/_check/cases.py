"""What a case of the check is."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from dpx.runtime import SyclQueue

Outcome: TypeAlias = tuple[Any, Any]  # what the device gave, and what is right
Case: TypeAlias = Callable[[SyclQueue], Outcome]


def difference(got: Any, expected: Any) -> str:
    """Say how a result is wrong; the answer is empty if it is right."""
    got, expected = np.asarray(got), np.asarray(expected)
    if got.shape != expected.shape:
        return f"wrong values: the shape is {got.shape}, not {expected.shape}"
    with np.errstate(all="ignore"):
        inexact = expected.dtype.kind in "fc"
        wrong = ~np.isclose(got, expected, rtol=1e-5, atol=0) if inexact else got != expected
    if not wrong.any():
        return ""
    first = tuple(np.argwhere(wrong)[0].tolist())
    return (
        f"wrong values: {wrong.sum()} of {wrong.size}, the first at {list(first)}: "
        f"{got[first]}, not {expected[first]}"
    )
