"""Loops of each form that `dpx.jit` gives them, on whole numbers from 0 to 15."""

from typing import Any

import numpy as np


def collatz(x: Any) -> Any:
    """Work-items, each with a loop of its own length."""
    steps = np.zeros_like(x)
    for i in range(len(x)):
        n = x[i] + 1
        while n > 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps[i] += 1
    return steps


def ragged_sums(a: Any, ends: Any) -> Any:
    """A work-group for each row, which shares out a sum whose length comes from the data."""
    sums = np.empty_like(a[:, 0])
    for i in range(len(a)):
        sums[i] = a[i, : ends[i] * 137].sum()
    return sums


def recurrence(a: Any) -> Any:
    """One work-group, with barriers between the rows."""
    a = a.copy()
    for i in range(1, len(a)):
        a[i] = (a[i] + a[i - 1, ::-1]) % 101
    return a


def largest_gap(x: Any) -> Any:
    """A maximum over the whole device."""
    best = x[0] * 0
    for i in range(1, len(x)):
        best = np.maximum(best, abs(x[i] - x[i - 1]) * (i % 1000))
    return best


def smoothed(u: Any) -> Any:
    """A step that the host repeats, often enough for a graph to be recorded."""
    u = u.copy()
    for _ in range(150):
        u[1:-1] = (u[:-2] + u[2:] + 3) % 17
    return u


def last_places(x: Any) -> Any:
    """A scatter in which the last of equal indices wins."""
    last, places = np.zeros_like(x[:100]), np.cumsum(x * 0 + 1, dtype=x.dtype)
    for k in range(40):
        last[(x + k) % 100] = places
    return last


def sieve(x: Any) -> Any:
    """An array that shrinks, until a flag from the device ends the loop."""
    sizes, left = np.zeros_like(x[:16]), x + 0
    for k in range(16):
        left = left[left != k]
        if len(left) < 9000:
            break
        sizes[k] = len(left)
    return sizes
