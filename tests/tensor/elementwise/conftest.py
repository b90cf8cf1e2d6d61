"""Operands that reach the corners of a dtype, and comparison with NumPy."""

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt


def _corners(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        low, high, bits = np.iinfo(dtype).min, np.iinfo(dtype).max, 8 * dtype.itemsize
        values = [0, 1, 2, 3, 7, -1, -2, -7, bits - 1, bits, high // 2 + 1, high - 1, high]
        return np.array([v for v in [*values, low, low + 1] if v >= low], dtype)
    info = np.finfo(dtype)
    sizes = [0, 1, 2, 0.5, 2.5, 0.1, 30, np.inf, info.max, info.tiny, info.smallest_subnormal]
    parts = np.array([*sizes, *(-float(size) for size in sizes), np.nan], info.dtype)
    return parts if dtype.kind == "f" else _pairs(parts, 2).T.copy().view(dtype).ravel()


def _pairs(values, count):
    return np.array([axis.ravel() for axis in np.meshgrid(*[values] * count)])


def _random(rng, dtype, size):
    if dtype.kind == "b":
        return rng.random(size) < 0.5
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        wide = rng.integers(info.min, info.max, size, dtype, endpoint=True)
        return wide >> rng.integers(0, info.bits, size, dtype)
    if dtype.kind == "c":
        return _random(rng, np.finfo(dtype).dtype, 2 * size).view(dtype)
    return (rng.standard_normal(size) * 10 ** rng.uniform(-4, 2, size)).astype(dtype)


@pytest.fixture(scope="session")
def fp64():
    """Whether the target of the default device has double precision."""
    return dpt.asarray(1.0).dtype == np.float64


@pytest.fixture
def operands(fp64):
    """`operands(dtype, count)`: every combination of corner values, then seeded random ones."""

    def make(dtype, count=1):
        dtype, rng = np.dtype(dtype), np.random.default_rng(2)
        if dtype.char in "dD" and not fp64:
            pytest.skip("the device has no fp64")
        rows = _pairs(_corners(dtype), count)
        if rows.shape[1] > 2000:
            rows = rows[:, rng.choice(rows.shape[1], 2000)]
        return [np.concatenate([row, _random(rng, dtype, 1000)]) for row in rows]

    return make


@pytest.fixture(scope="session")
def together():
    """Call many functions in one trace, so that they share a few kernels; return NumPy arrays."""

    def run(functions, *arrays):
        results = dpx.jit(lambda *xs: [f(*xs) for f in functions])(*map(dpt.asarray, arrays))
        return [dpt.asnumpy(result) for result in results]

    return run


@pytest.fixture(scope="session")
def mismatch():
    """Return "" if a result is NumPy's to some units in the last place, or else where it is not.

    Signs of zeros count unless `zero_signs` is false. A complex number's parts are compared one
    by one, or with `normwise` against its larger part.
    """

    def compare(got, want, *inputs, ulps=0, zero_signs=True, normwise=False):
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            return f"got {got.dtype}{got.shape}, expected {want.dtype}{want.shape}"
        good = got == want
        if got.dtype.kind in "fc":
            info, good = np.finfo(got.dtype), True
            for a, b in ((got.real, want.real), (got.imag, want.imag)):
                size = np.fmax(abs(want.real), abs(want.imag)) if normwise else abs(b)
                with np.errstate(all="ignore"):
                    near = abs(a - b) <= np.maximum(size, info.tiny) * (ulps * info.eps)
                same = (a == b) & ((np.signbit(a) == np.signbit(b)) | (not zero_signs))
                good &= same | (near & (a != b) & np.isfinite(b)) | (np.isnan(a) & np.isnan(b))
        bad = np.flatnonzero(~good)
        shown = [
            f"{[x.flat[i].item() for x in inputs]}: {got.flat[i]}, not {want.flat[i]}"
            for i in bad[:4]
        ]
        return f"{len(bad)} differ, as {'; '.join(shown)}" if shown else ""

    return compare
