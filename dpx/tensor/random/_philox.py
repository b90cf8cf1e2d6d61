"""Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), and one element's draws from it.

A stream is a key and a position, which each call moves on by one. Philox's counter holds the
element's index in 40 bits, the number of blocks that the element has used in 24, and the position
in 64. So an element's value depends on nothing but the stream and that index.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from dpx.compiler import ir
from dpx.compiler.ir import DType, Expr
from dpx.compiler.lowering import Context, register_rule
from dpx.compiler.strides import Shape, dense_strides
from dpx.compiler.values import Region, Value
from dpx.engine.array import Layout
from dpx.engine.primitives import bind, index, mapped
from dpx.engine.trace import Tracer

_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
_INDEX_BITS = 40
# No sampler here rejects as much as 90% of its candidates, so only a NaN gets this far.
_MOST_ATTEMPTS = 1000


def _halves(x: Expr) -> list[Expr]:
    return [ir.cast(x, ir.uint32), ir.cast(x >> 32, ir.uint32)]


@ir.function
def philox(key: Expr, low: Expr, high: Expr) -> Expr:
    """Return the block for a counter. All are in words of 64 bits, the lower half first."""
    keys, words = _halves(key), _halves(low) + _halves(high)
    for turn in range(10):
        (low_0, high_0), (low_1, high_1) = (
            _halves(ir.let("product", ir.cast(word, ir.uint64) * multiplier))
            for word, multiplier in zip(words[::2], _MULTIPLIERS, strict=True)
        )
        key_0, key_1 = (k + turn * step for k, step in zip(keys, _KEY_STEPS, strict=True))
        words = [high_1 ^ words[1] ^ key_0, low_1, high_0 ^ words[3] ^ key_1, low_0]
    wide = [ir.cast(word, ir.uint64) for word in words]
    return ir.vector(wide[0] | wide[1] << 32, wide[2] | wide[3] << 32)


class Draws:
    """The random numbers of one element, in a kernel. `real` is the dtype of their floats."""

    def __init__(self, key: Expr, position: Expr, element: Expr, real: DType) -> None:
        self.real = real
        self._key, self._position = key, position
        self._counter = ir.var("counter", ir.cast(element, ir.uint64))

    def words(self) -> list[Expr]:
        """Return the next block, as two uint64."""
        block = ir.let("block", philox(self._key, self._counter, self._position))
        self._counter.set(self._counter + (1 << _INDEX_BITS))
        return [block[0], block[1]]

    def _leading(self, word: Expr) -> Expr:
        """Return a word's first 52 or 23 bits as a number in [1, 2), with no conversion."""
        digits, whole = np.finfo(self.real).nmant, ir.unsigned_of(self.real)
        one = int(self.real.type(1).view(whole))
        return ir.bitcast(ir.cast(word >> 64 - digits, whole) | one, self.real)

    def fraction(self) -> Expr:
        """Return a uniform number in [0, 1)."""
        return ir.let("u", self._leading(self.words()[0]) - 1)

    def pair(self) -> list[Expr]:
        """Return two uniform numbers in (0, 1). A tiny float32 has further bits, for the tails."""
        epsilon, found = float(np.finfo(self.real).eps), []
        for word in self.words():
            if self.real == ir.float64:
                u = self._leading(word) - (1 - epsilon / 2)
            else:
                further = (self._leading(word << 23) - (1 - epsilon / 2)) * epsilon
                u = ir.minimum(self._leading(word) - 1 + further, 1 - epsilon / 2)
            found.append(ir.let("u", u))
        return found

    def uniform(self) -> Expr:
        """Return one number like those of `pair`."""
        return self.pair()[0]

    @contextmanager
    def attempts(self) -> Iterator[Callable[[Expr], None]]:
        """Repeat the `with` block until it gives the function that is yielded a true condition."""

        def accept(condition: Expr) -> None:
            with ir.if_(condition):
                ir.break_()

        with ir.for_("attempt", 0, _MOST_ATTEMPTS):
            yield accept


@register_rule("snapshot")
def _snapshot(context: Context, x: Value) -> Region:
    return context.copy(x)


@functools.cache
def _formula(sampler: Callable[..., Any], real: DType) -> Callable[..., Any]:
    def formula(key: Expr, position: Expr, element: Expr, *parameters: Expr) -> Any:
        return sampler(Draws(key, position, element, real), *parameters)

    formula.__name__ = formula.label = sampler.__name__.strip("_")  # type: ignore[attr-defined]
    return formula


def draw(
    stream: Any,
    sampler: Callable[..., Any],
    shape: Shape,
    dtype: DType,
    parameters: Sequence[Tracer] = (),
    real: DType = ir.float32,
) -> Any:
    """Return `sampler(draws, *parameters)` for each element, and move the stream on."""
    if math.prod(shape) > 1 << _INDEX_BITS:
        raise ValueError(f"one call draws at most 2**{_INDEX_BITS} numbers, not shape {shape}")
    # The draws read a stored copy. If they read the stream, they would have to be stored before
    # it moves on, and could not fuse with what uses them.
    copy: Any = bind("snapshot", [stream], [Layout(ir.uint64, (2,))])[0]
    stream += mapped(_is_position, ir.uint64, index((2,), (1,)))
    elements = index(Layout(dtype, shape).shape, dense_strides(shape))
    return mapped(
        _formula(sampler, real), dtype, copy[0], copy[1], elements, *parameters, order="C"
    )


def _is_position(i: Expr) -> Expr:
    return i == 1
