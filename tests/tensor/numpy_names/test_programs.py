"""Everyday NumPy programs, unchanged: with `import dpx.tensor as np`, and by NumPy's dispatch."""

import numpy
import pytest

import dpx
import dpx.tensor as xp


def pca(np, table):
    centred = table - table.mean(axis=0)
    variances, directions = np.linalg.eigh(np.cov(centred, rowvar=False))
    top = np.argsort(variances)[::-1][:2]
    singular = np.linalg.svd(centred, full_matrices=False)[1]
    return np.abs(centred @ directions[:, top]), variances[top] / variances.sum(), singular


def ridge(np, table):
    features, target = np.column_stack([table[:, 1:], np.ones(len(table))]), table[:, 0]
    gram = features.T @ features
    gram[np.diag_indices_from(gram)] += 0.1
    weights = np.linalg.solve(gram, features.T @ target)
    plain = np.linalg.lstsq(features, target, rcond=None)[0]
    return weights, plain, np.corrcoef(features @ weights, target)[0, 1]


def spectral_poisson(np, table):
    source = table[:16] - table[:16].mean()
    kx, ky = np.meshgrid(np.fft.rfftfreq(6), np.fft.fftfreq(16))
    squared = (2 * np.pi) ** 2 * (kx**2 + ky**2)
    squared[0, 0] = 1
    return np.fft.irfft2(-np.fft.rfft2(source) / squared, s=source.shape)


def n_body(np, table):
    position, velocity = table[:12, :3].copy(), table[:12, 3:] * 0.1
    for _ in range(3):
        offset = position[np.newaxis] - position[:, np.newaxis]
        distance = np.linalg.norm(offset, axis=-1)
        np.fill_diagonal(distance, np.inf)
        velocity += 0.01 * np.einsum("ijk,ij->ik", offset, distance**-3)
        position += 0.01 * velocity
    energy = np.sum(velocity**2) / 2 - np.sum(1 / distance[np.triu_indices(12, 1)])
    return position, energy, np.cross(position, velocity).sum(axis=0)


def image_filters(np, table):
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(table, 1, mode="reflect"), (3, 3))
    bell = np.outer([1, 2, 1], [1, 2, 1]) / 16
    blurred = np.tensordot(windows, bell)
    edges = np.hypot(*np.gradient(blurred))
    counts, bins = np.histogram(blurred, bins=16)
    equalised = np.interp(blurred, bins[1:], np.cumsum(counts) / blurred.size)
    return np.median(windows, axis=(2, 3)), edges > np.percentile(edges, 80), equalised


def signal_filters(np, table):
    time = np.linspace(0, 1, table.size)
    signal = np.sin(2 * np.pi * 9 * time) + 0.3 * table.ravel()
    taps = np.sinc(np.arange(-10, 11) / 4) * np.hamming(21)
    smooth = np.convolve(signal, taps / taps.sum(), mode="same")
    spectrum = np.abs(np.fft.rfft(smooth * np.hanning(smooth.size)))
    (crossings,) = np.where(np.diff(np.signbit(smooth)))
    return smooth, np.argmax(spectrum), crossings, np.correlate(smooth, smooth, "full")


def group_by(np, table):
    keys, values = np.digitize(table[:, 0], [-1, 0, 1]), table[:, 1]
    groups, inverse, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    order = np.lexsort((values, keys))
    starts = np.insert(np.cumsum(sizes)[:-1], 0, 0)
    largest = np.maximum.reduceat(values[order], starts)
    return groups, np.bincount(inverse, values) / sizes, largest, np.setdiff1d(groups, [1, 2])


def k_means(np, table):
    centres = table[:3].copy()
    for _ in range(4):
        labels = np.argmin(((table[:, None] - centres) ** 2).sum(axis=2), axis=1)
        centres = np.stack([table[labels == k].mean(axis=0) for k in range(3)])
    return centres, labels


def logistic_regression(np, table):
    x, y = table[:, 1:], (table[:, 0] > 0).astype(np.intp)
    weights = np.zeros(x.shape[1], like=x)
    for _ in range(3):
        p = 1 / (1 + np.exp(-x @ weights))
        weights -= np.linalg.inv(x.T * (p * (1 - p)) @ x) @ x.T @ (p - y)
    with np.errstate(divide="ignore"):
        return weights, -np.mean(np.where(y, np.log(p), np.log1p(-p)))


def curve_fit(np, table):
    x = np.sort(table[:, 0])
    y = (x - 1) * (x + 2) * x + 0.1 * table[:, 1]
    cubic, covariance = np.polyfit(x, y, 3, cov=True)
    turns = np.sort(np.roots(np.polyder(cubic)).real)
    return cubic, covariance, turns, np.trapezoid(np.polyval(cubic, x), x)


def cleaning(np, table):
    data = np.where(table > 1.5, np.nan, table)
    low, high = np.nanpercentile(data, [10, 90], axis=0)
    filled = np.where(np.isnan(data), np.nanmedian(data, axis=0), data)
    grade = np.select([filled < low, filled > high], [-1, 1], default=0)
    kept = np.delete(filled, np.flatnonzero(np.abs(grade).sum(axis=1) > 2), axis=0)
    return (kept - kept.mean(axis=0)) / kept.std(axis=0, ddof=1), grade


def heat_equation(np, table):
    y, x = np.mgrid[-1:1:40j, -1:1:6j]
    u = np.exp(-4 * (x**2 + y**2)) + 0.01 * table
    for _ in range(5):
        u += 0.2 * (sum(np.roll(u, step, axis) for step in (1, -1) for axis in (0, 1)) - 4 * u)
        u[np.ix_([0, -1], range(6))] = 0
    return u, u.flat[np.argmax(u)], np.unravel_index(np.argmax(u), np.shape(u))


PROGRAMS = [pca, ridge, spectral_poisson, n_body, image_filters, signal_filters, group_by]
PROGRAMS += [k_means, logistic_regression, curve_fit, cleaning, heat_equation]


@pytest.mark.parametrize("np", [xp, numpy], ids=["imported", "dispatched"])
@pytest.mark.parametrize("program", PROGRAMS)
def test_program(program, np, assert_same):
    table = numpy.random.default_rng(1).normal(size=(40, 6))
    assert_same(program(np, xp.asarray(table)), program(numpy, table), tolerance=100)


@pytest.mark.parametrize("program", PROGRAMS)
def test_program_under_jit(program, assert_same):
    compiled, rng = dpx.jit(lambda table: program(xp, table)), numpy.random.default_rng(1)
    for table in rng.normal(size=(2, 40, 6)):
        assert_same(compiled(xp.asarray(table)), program(numpy, table), tolerance=100)
