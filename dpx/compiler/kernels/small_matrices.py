"""Kernels for stacks of small square matrices. A work-item keeps one whole matrix in registers."""

import functools
import math
import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np

from dpx.caches import cached
from dpx.compiler import ir
from dpx.compiler.ir import DType, Expr
from dpx.compiler.ops import apply
from dpx.compiler.strides import cdiv
from dpx.compiler.target import Target

Rows: TypeAlias = list[list[Expr]]


@contextmanager
def _each_matrix(a: Expr, n: int, in_turn: bool = False) -> Iterator[tuple[Expr, Rows]]:
    """Declare the last parameter, the length of the stack. Yield a matrix's number and rows.

    A work-item has one matrix, or takes all of its group's `in_turn`.
    """
    count = ir.scalar("count", ir.int64)

    def rows(number: Expr) -> Rows:
        first = ir.let("first", number * (n * n))
        return [[a[first + (i * n + j)] for j in range(n)] for i in range(n)]

    if in_turn:
        share = ir.let("share", cdiv(count, ir.num_groups()))
        start = ir.let("start", ir.group_id() * share)
        with ir.for_("number", start, ir.let("stop", ir.minimum(start + share, count))) as number:
            yield number, rows(number)
    else:
        number = ir.let("number", ir.global_id())
        with ir.if_(number < count):
            yield number, rows(number)


def _size(x: Expr) -> Expr:
    """LAPACK's measure of a pivot."""
    size = ir.call("fabs", x.real)
    return ir.let("size", size + ir.call("fabs", x.imag) if x.dtype.kind == "c" else size)


def _divided(a: Expr, b: Expr) -> Expr:
    return ir.let("q", apply("divide", ir.let("a", a), b))


def _swap(rows: Rows, k: int, pivot: Expr) -> None:
    """Exchange the rows `k` and `pivot` by selections, since registers have no index."""
    top = rows[k]
    for i in range(k + 1, len(rows)):
        chosen = ir.let("chosen", pivot == i)
        rows[k] = [ir.select(chosen, x, y) for x, y in zip(rows[i], rows[k], strict=True)]
        # Left unnamed, each is evaluated where it is used, and is not spilled in between.
        rows[i] = [ir.select(chosen, x, y) for x, y in zip(top, rows[i], strict=True)]
    rows[k] = [ir.let("u", x) for x in rows[k]]


def _eliminate(rows: Rows) -> tuple[Rows, list[Expr], Rows]:
    """Return, for each step of Gauss's method, U's row, the pivot's row and the multipliers."""
    rows = [[ir.let("a", x) for x in row] for row in rows]
    pivots, multipliers = [], []
    for k in range(len(rows)):
        pivot, largest = ir.const(k, ir.int32), _size(rows[k][0])
        for i in range(k + 1, len(rows)):
            size = _size(rows[i][0])
            pivot = ir.let("pivot", ir.select(size > largest, i, pivot))
            largest = ir.let("largest", ir.select(size > largest, size, largest))
        _swap(rows, k, pivot)
        head, *top = rows[k]
        divisor = ir.let("divisor", ir.select(head == 0, 1, head))
        factors = [_divided(row[0], divisor) for row in rows[k + 1 :]]
        for i, factor in enumerate(factors, k + 1):
            rows[i] = [ir.let("a", x - factor * y) for x, y in zip(rows[i][1:], top, strict=True)]
        pivots.append(pivot)
        multipliers.append(factors)
    return rows, pivots, multipliers


def _any(conditions: list[Expr]) -> Expr:
    return functools.reduce(operator.or_, conditions)


@cached
def solve_kernel(dtype: DType, n: int, columns: int | None, target: Target) -> ir.Kernel:
    """Solve for `columns` right-hand sides, or with None for the identity; flag singular ones."""
    with ir.kernel(f"{'inv' if columns is None else 'solve'}_{n}") as kernel:
        a, b = ir.pointer("a", dtype), None if columns is None else ir.pointer("b", dtype)
        x = ir.pointer("x", dtype, writable=True)
        failed = ir.pointer("failed", ir.bool_, writable=True)
        width = columns or n
        with _each_matrix(a, n) as (number, rows):
            upper, pivots, multipliers = _eliminate(rows)
            failed[number] = _any([row[0] == 0 for row in upper])
            with ir.for_("j", 0, width) as j:
                start = ir.let("start", number * (n * width) + j)
                side = [
                    [ir.let("b", ir.cast(j == i, dtype) if b is None else b[start + i * width])]
                    for i in range(n)
                ]
                for k in range(n):
                    _swap(side, k, pivots[k])
                    for i, factor in enumerate(multipliers[k], k + 1):
                        side[i] = [ir.let("b", side[i][0] - factor * side[k][0])]
                found: list[Expr] = []
                for k in reversed(range(n)):
                    (rest,), (head, *others) = side[k], upper[k]
                    for factor, known in zip(others, found, strict=True):
                        rest = rest - factor * known
                    found.insert(0, _divided(rest, head))
                    x[start + k * width] = found[0]
    return kernel


@cached
def det_kernel(dtype: DType, n: int, as_logarithm: bool, target: Target) -> ir.Kernel:
    """Store the determinant, or its sign and the logarithm of its size."""
    real = ir.real_of(dtype)
    with ir.kernel(f"{'slogdet' if as_logarithm else 'det'}_{n}") as kernel:
        a, out = ir.pointer("a", dtype), ir.pointer("out", dtype, writable=True)
        logarithms = ir.pointer("logarithms", real, writable=True) if as_logarithm else None
        with _each_matrix(a, n) as (number, rows):
            upper, pivots, _ = _eliminate(rows)
            heads = [
                ir.let("head", ir.select(pivot == k, row[0], -row[0]))
                for k, (pivot, row) in enumerate(zip(pivots, upper, strict=True))
            ]
            # Exponents are added apart, so that no partial product overflows or underflows.
            shifts = [_exponent(_size(head)) for head in heads]
            product, exponent = ir.const(1, dtype), ir.let("exponent", sum(shifts))
            for head, shift in zip(heads, shifts, strict=True):
                product = ir.let("product", product * _scaled(head, -shift))
            if logarithms is None:
                for _ in range(3):
                    shift = _normal(exponent, real)
                    product, exponent = _scaled(product, shift), exponent - shift
                out[number] = product + 0  # which is never -0
            else:
                out[number] = apply("sign", product) + 0
                scale = ir.cast(exponent, real) * math.log(2)
                logarithms[number] = ir.call("log", apply("abs", product)) + scale
    return kernel


# `ilogb` and `ldexp` would take a CPU longer than the rest of a 4 x 4 determinant.


def _normal(exponent: Expr, real: DType) -> Expr:
    """Return the nearest exponent whose power of 2, and the reciprocal of that, are normal."""
    most = np.finfo(real).maxexp - 2
    return ir.let("shift", ir.maximum(ir.minimum(exponent, most), -most))


def _exponent(size: Expr) -> Expr:
    facts, bits = np.finfo(size.dtype), ir.bitcast(size, ir.unsigned_of(size.dtype))
    return _normal(ir.cast(bits >> facts.nmant, ir.int32) - (facts.maxexp - 1), size.dtype)


def _scaled(x: Expr, exponent: Expr) -> Expr:
    if x.dtype.kind == "c":
        return ir.make_complex(_scaled(x.real, exponent), _scaled(x.imag, exponent))
    facts = np.finfo(x.dtype)
    bits = ir.cast(exponent + (facts.maxexp - 1), ir.unsigned_of(x.dtype)) << facts.nmant
    return ir.let("scaled", x * ir.bitcast(bits, x.dtype))


def _conjugate(x: Expr) -> Expr:
    return ir.make_complex(x.real, -x.imag) if x.dtype.kind == "c" else x


@cached
def cholesky_kernel(dtype: DType, n: int, upper: bool, target: Target) -> ir.Kernel:
    """Factor from one triangle into the same one; flag what is not positive definite."""
    is_large = n * n * dtype.itemsize >= target.tuning.cholesky_cpu_in_turn
    in_turn = target.shape == "cpu" and is_large
    with ir.kernel(f"cholesky_{n}", (1,) if in_turn else None) as kernel:
        a, out = ir.pointer("a", dtype), ir.pointer("out", dtype, writable=True)
        failed = ir.pointer("failed", ir.bool_, writable=True)
        with _each_matrix(a, n, in_turn) as (number, rows):
            factor: dict[tuple[int, ...], Expr] = {}
            failures = []
            for j in range(n):
                for i in range(j, n):
                    rest = rows[j][i] if upper else rows[i][j]
                    for k in range(j):
                        rest = rest - factor[i, k] * _conjugate(factor[j, k])
                    rest = ir.let("rest", rest)
                    if i == j:
                        failures.append(rest.real <= 0)
                        root = ir.let("root", ir.call("sqrt", rest.real))
                        inverse = ir.let("inverse", 1 / root)
                    factor[i, j] = ir.let("f", root if i == j else rest * inverse)
            failed[number] = _any(failures)
            for i, j in np.ndindex(n, n):
                out[number * (n * n) + (i * n + j)] = factor.get((j, i) if upper else (i, j), 0)
    return kernel
