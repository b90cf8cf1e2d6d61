"""NumPy's less common functions and keywords. Each line runs in NumPy, in dpx, and by dispatch."""

# ruff: noqa: E501

import re

import numpy as np
import pytest

import dpx.tensor as xp

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

RNG = np.random.default_rng(0)
ARRAYS = {
    "v": RNG.normal(size=9),
    "w": RNG.uniform(0.5, 2, 9),
    "t": np.array([0, 0.5, 2, 2.25, 3, 4.5, 5, 7, 8]),
    "m": RNG.normal(size=(4, 5)),
    "f": RNG.normal(size=(4, 5)).astype(np.float32),
    "cube": RNG.normal(size=(3, 3, 3)),
    "z": RNG.normal(size=9) + 1j * RNG.normal(size=9),
    "i": np.array([3, 1, 4, 1, 0, 2, 4, 3, 3]),
    "j": np.array([7, 3, 0, 3]),
    "u": np.array([[200, 3, 0], [17, 255, 128]], np.uint8),
    "holes": np.array([[1, np.nan, 3, 2.5], [np.nan] * 4, [4, -1, 0, 9], [np.nan, 7, np.nan, 8]]),
}
QUANTILE_METHODS = """inverted_cdf averaged_inverted_cdf closest_observation hazen weibull linear
    interpolated_inverted_cdf median_unbiased normal_unbiased lower higher midpoint nearest"""
PAD_MODES = "constant edge wrap reflect symmetric linear_ramp maximum minimum mean median"

# Statements before the last ";" prepare or change arrays, and the rest is compared.
LINES = r"""
np.cov(m), np.cov(m, rowvar=False, bias=True), np.cov(v, w), np.cov(z), np.cov(f, dtype="f4")
np.cov(v, w, fweights=i, aweights=w, ddof=2), np.cov(i, aweights=w)
np.corrcoef(m), np.corrcoef(v, z), np.corrcoef(v)
np.interp(m * 5, t, v), np.interp(t, t, z), np.interp(v * 9, t, v, -1, 2), np.interp(2, t, i)
np.interp(v * 9, t[::-1], v, period=3.7), np.interp(holes, t, v), np.interp(v, t[:1], v[:1])
np.interp(t, [0, 3, 8], [1, np.inf, np.inf]), np.interp(w, [np.nan, 3], [0, 1])
[np.convolve(v, w[:n], mode) for n in (3, 4) for mode in ("full", "same", "valid")]
np.convolve(j, i, "same"), np.convolve(v, 2), np.convolve(v, [np.inf, 1])
np.convolve(u[0], u[1]), np.convolve(v > 0, j > 0)
[np.correlate(z[:n], z[2:], mode) for n in (4, 9) for mode in ("full", "same", "valid")]
np.gradient(m), np.gradient(f, 0.1, axis=1), np.gradient(i), np.gradient(u, axis=1)
np.gradient(v, t), np.gradient(v, t, edge_order=2), np.gradient(m, 2, t[:5], edge_order=2)
np.trapezoid(m), np.trapezoid(v, t), np.trapezoid(m, t[:4], axis=0), np.trapezoid(f, dx=0.1)
np.ediff1d(m), np.ediff1d(i, to_begin=[1, 2], to_end=9)
np.unwrap(v * 4), np.unwrap(m * 4, axis=0, period=3), np.unwrap(i * 2, period=4)
np.i0(t * 4), np.i0(f), np.i0(i), np.i0(t * 0 + 20.01)
[w(n) for w in (np.bartlett, np.blackman, np.hamming, np.hanning) for n in (0, 1, 8)]
np.sinc(z * i), np.bincount(i[:0], minlength=2), np.concatenate(m), np.stack(m, 1)
np.kaiser(9, 14), np.kaiser(1, 3)
np.lib.stride_tricks.sliding_window_view(m, (2, 3)), np.lib.stride_tricks.sliding_window_view(m, 2, 1)
np.digitize(m * 4, t), np.digitize(t, t, right=True), np.digitize(t, t[::-1]), np.digitize(i, [1, 3])
np.lexsort((v, i)), np.lexsort(np.round(cube), axis=0), np.sort_complex(z), np.sort_complex(u)
np.union1d(i, j), np.setdiff1d(i, j), np.setxor1d(i, j), np.setdiff1d(t[::-1], j, True)
np.intersect1d(i, j, return_indices=True), np.intersect1d(t, j), np.union1d(holes, [])
np.isin(i, j, kind="table"), np.append(f, 0.1), np.dot(f, 0.1), np.outer(f[0], 0.1), np.kron(u, 2)
np.nanmedian(holes), np.nanmedian(holes, 1), np.nanmedian(holes, 0, keepdims=True), np.nanmedian(i)
np.nanmedian(holes * np.inf, 1), np.median(m, 1, None, True, True)
np.nanpercentile(holes, [[10, 50]], 0), np.quantile(holes, 0.3, 1), np.nanquantile(f, 0.3, (0, 1))
np.quantile(v, [0, 0.4, 1], method="inverted_cdf", weights=i)
np.nanpercentile(holes[2:], 60, 1, method="inverted_cdf", weights=abs(m[:2, :4]), keepdims=True)
out = np.zeros_like(m[:2, :4]); np.quantile(m, [0.2, 0.9], 1, out); out
[np.histogram(m, rule) for rule in "auto fd doane scott rice sturges sqrt".split()]
np.histogram_bin_edges(v, "stone"), np.histogram_bin_edges(i, "auto", (1, 3)), np.histogram(v, t)
np.histogram(i, [0, 2, 4], weights=2**60 + i), np.histogram(v, 3, weights=z)
np.histogram2d(v, w, 3), np.histogram2d(v, w, [t - 2, 2], weights=w, density=True)
np.histogramdd(m[:, :3], (2, 3, 2), [(-1, 1), None, (0, 2)]), np.histogramdd([i])
np.select([v > 1, v > 0], [v, w], -1), np.select([f > 0], [f]), np.select([i > 2], [1.5], i)
np.choose(i % 3, [v, w, 7]), np.choose(i, [v, w], mode="clip"), (i % 2).choose([1, 2], mode="wrap")
np.piecewise(v, [v < -1, v > 0], [np.abs, 3, lambda x: x * x]), np.piecewise(i, i > 2, [9])
np.where(m > 0), np.where(m > 0, 1, f)
np.delete(m, 1, 1), np.delete(v, [0, -1]), np.delete(m, np.s_[::2], 0), np.delete(v, v > 0)
np.delete(v, j), np.delete(v, [])
np.insert(v, 2, 9), np.insert(m, 1, v[:4], 1), np.insert(m, [1], m[:, :2], 1), np.insert(v, 9, w)
np.insert(v, j, t[:4]), np.insert(m, [3, -1, 0], 5, 0), np.insert(i, np.s_[1::3], -1.5)
np.resize(m, (3, 9)), np.resize(v, 2), np.resize(v[:0], 2)
np.trim_zeros(np.pad(w, 2)), np.trim_zeros(np.pad(w, 2), "b"), np.trim_zeros(w * 0)
np.fill_diagonal(m, v[:3]); np.fill_diagonal(cube, 7); np.fill_diagonal(f.T[:, :2], 1, True); m, cube, f
np.place(m, m > 0, [1, 2]); np.putmask(f.T, f.T > 0, [1, 2, 3]); np.putmask(v, v > 0, 0); m, f, v
np.block([[m, m[:, :1]], [v[:6]]]), np.block([v, 1]), np.block([[[v]], [[w]]]), np.block(m)
np.hsplit(m, [1, 3]), np.vsplit(m, 2), np.dsplit(cube, 3), np.hsplit(v, 3), np.rollaxis(cube, 2, 1)
np.apply_along_axis(np.sum, 0, m), np.apply_along_axis(np.diag, 1, cube)
np.apply_over_axes(np.sum, cube, (0, -1))
np.packbits(i), np.packbits(u > 9, 0, "little"), np.unpackbits(u, 1), np.unpackbits(u, count=-3)
np.logspace(0, 2, 5), np.logspace(v[:2], 1, 3, False, w[:2], axis=1), np.geomspace(-1, -8, 4)
np.geomspace(w, 9, 3), np.geomspace(1j, 8, 4), np.linspace(v, w, 3, retstep=True, axis=1)
np.indices((2, 3)), np.indices((2, 3), sparse=True), np.fromfunction(lambda a, b: a - b, (2, 3))
np.mgrid[:3, 1:2:3j], np.ogrid[:3, 1:4:2], np.mgrid[0:1:0.25], m[np.ix_([0, 2], m[0] > 0)]
np.meshgrid(v, j, copy=False), tuple(np.meshgrid(v, j, copy=False, sparse=True, indexing="ij"))
np.tri(3, 4, -1), np.tri(2, dtype=bool), np.diagflat(u, 1), np.diag_indices_from(cube)
np.tril_indices(3, -1, 4), np.triu_indices(3, 1), np.triu_indices_from(m), np.tril_indices_from(m)
np.mask_indices(3, np.triu, 1), np.diag_indices(2)
np.ravel_multi_index((i, i[::-1]), (5, 6)), np.ravel_multi_index((i, i), (2, 3), ("wrap", "clip"), "F")
np.vander(j), np.vander(f[0], 3, True), np.polyval(v[:4], m), np.polyval([1, 2], i)
np.polyadd(v, j), np.polysub(j, v), np.polymul(j[2:], i), np.polydiv(i, [2, 1, 3]), np.polydiv(j, i)
np.sort(np.roots(j[1:] - [2, 0, 7])), np.sort(np.roots(i[:5])), np.poly(cube[0]), np.polyfit(t, v, 2, w=w)
np.polyfit(t[:4], m, 1, cov="unscaled"), np.polyfit(t, v, 2, full=True)[:2]
np.polyder(i, 2), np.polyint(j), np.polyint(j, 2, [1, 2]), np.poly(j), np.poly(z[:3])
np.isreal(z * i), np.iscomplex(z * i), np.isreal(v), np.real_if_close(v + 1e-17j), np.real_if_close(z)
np.array_equiv(m[:1], m[0]), np.array_equiv(m, v), np.isfortran(m.T), np.common_type(f, f)
np.shape(m), np.ndim([v, w]), np.size(m, 1), np.iscomplexobj(z), np.isrealobj(z), np.shape(3)
np.emath.sqrt(v), np.emath.log(w), np.emath.arccos(f), np.emath.power(v, 2), np.emath.logn(2, v)
np.array2string(u, separator=";"), np.array_str(m, precision=2), np.min_scalar_type(i[0])
np.pad(v, 20, "reflect", reflect_type="odd"), np.pad(i, (3, 20), "symmetric", reflect_type="odd")
np.pad(u, 2, "mean", stat_length=2), np.pad(m, (1, 2), "linear_ramp", end_values=((1, 2), (3, 4)))
np.pad(m, 1, lambda line, widths, axis, options: line[: widths[0]].fill(options["k"] + axis), k=4)
np.pad(m, 1, "empty")[1:-1, 1:-1]
np.add.reduceat(v, [0, 4, 4, 2, 8]), np.maximum.reduceat(m, j[1:], 1), np.add.reduceat(u, [0], 1)
np.subtract.reduceat(v, [1, 5]), np.add.reduce(m), np.maximum.accumulate(v), np.add.outer(v, j)
np.add.at(v, i, w); v, np.add.nin, isinstance(np.sin, np.ufunc)
np.add(u, u, signature="ff->f"), np.sin(u, signature=(None, "f4"), subok=False), np.spacing(f)
a, b = v * 0, v * 0; np.divmod(v, w, out=(a, b), where=v > 0); a, b, np.modf(i, dtype="f4")
a = v * 0; np.frexp(v, a)[1], a
np.clip(v, a_min=0, a_max=w), np.clip(v, 0, 1, out=w, where=v > 0), np.clip(i, 1, 2, dtype="f4")
np.matmul(cube, cube, axes=[(0, 1), (2, 0), (1, 2)]), np.matmul(m, m.T, order="F").flags.fnc
np.vecdot(m, m, axis=0, keepdims=True), np.vecdot(m, m.T, axes=[0, 1]), np.vecdot(z, z)
np.matvec(cube, v[:3]), np.vecmat(z[:3], cube), np.cross(m[:3], m[:3].T, 0, 1, 0)
np.einsum(m, [0, 1], m, [2, 1], [2, 0]), np.einsum("ij,kl,jk->il", m, m, f.T, order="F")
np.einsum("ij,jk,kl", m, m.T, m, optimize=["einsum_path", (1, 2), (0, 1)])
np.einsum_path("ij,jk,kl", m, m.T, m)[0], np.einsum("i,...j,i,j,k->...k", v, m, w, v[:5], j)
m.T.flat[3], m.T.flat[2:9:3], m.flat[i], list(u.T.flat), len(m.flat), m.flat == m.ravel()
m.T.flat[::6] = [1, 2]; f.flat[-1] = 5; v.flat = [1, 2]; w.flat[j] = 0; m, f, v, w
u.astype("i2").T.byteswap(), z.astype("c8").byteswap().byteswap(), i.getfield("i4", 0)
i.byteswap(True); j.setfield(1, "u1", 1); i, j
k = v.argpartition(4)[4]; v.partition(4); v[4], k, round(m.mean(), 2), round(w.sum())
[(k, int(x)) for k, x in np.ndenumerate(u)]
np.zeros_like(m, None, "K", False, (2,)), np.arange(stop=3), np.array(v, subok=True, ndmin=2)
np.r_[v, 0, 1:4, 0:1:3j], np.r_[f[0], 1.5], np.c_[v, w], np.c_[m, v[:4]], np.r_["0,2,0", v, w]
np.require(m.T, "f4", ["C", "W"]), np.asarray_chkfinite(v), np.asanyarray(v)
""".strip().splitlines()
LINES += [
    f"q = [0, 0.1, 0.25, 0.5, 0.875, 1]; np.quantile(m, q, 0, method={name!r}), "
    f"np.nanquantile(holes, q, 1, method={name!r})"
    for name in QUANTILE_METHODS.split()
]
LINES += [f"np.pad(m, ((1, 9), (11, 2)), {mode!r})" for mode in PAD_MODES.split()]
# NumPy gives these no dpx array to dispatch on, or does not ask it.
UNDISPATCHED = re.compile(
    r"np\.(r_|mgrid|indices|tri\(|tril_indices\(|mask_|bartlett|kaiser|logspace|geomspace|require"
    r"|arange|ndenumerate|isfortran)"
)

ERRORS = """
np.cov(v, fweights=w)
np.cov(v, aweights=-w)
np.interp(v, t, v[:3])
np.interp(v, t, v, period=0)
np.convolve(v, v[:0])
np.convolve(m, v)
np.gradient(v, t[:3])
np.gradient(m, 1, 2, 3)
np.gradient(v[:2], edge_order=2)
np.digitize(v, w)
np.lexsort((v, j))
np.quantile(v, 2)
np.quantile(v, 0.5, weights=w)
np.quantile(v, 0.5, method="inverted_cdf", weights=v)
np.nanmean(holes, dtype=int)
np.var(v, ddof=1, correction=0)
np.histogram(v, w)
np.histogram(v, "auto", weights=w)
np.histogram(holes)
np.select([i], [v])
np.choose(i, [v, w])
np.where(v > 0, v)
np.delete(v, 9)
np.delete(v, [1.5])
np.insert(v, [10, 0], 1)
np.fill_diagonal(v, 0)
np.putmask(i, i > 0, v)
np.place(v, v > 0, [])
np.block([v, [w]])
np.block([(v, w)])
np.ravel_multi_index((i, i), (2, 9))
np.pad(v, 1, "nearest")
np.pad(v, 1, "edge", constant_values=1)
np.add.reduceat(v, [9])
np.sort(v, order="field")
np.lib.stride_tricks.sliding_window_view(v, 10)
np.asarray_chkfinite(holes)
np.geomspace(0, 1)
np.unpackbits(i)
m.flat[20]
round(v)
""".strip().splitlines()


def run(line, namespace, convert):
    names = {name: convert(x) for name, x in ARRAYS.items()} | {"np": namespace}
    statements, _, last = line.rpartition("; ")
    exec(statements, names)
    return eval(last, names)


@pytest.mark.parametrize("line", LINES, ids=lambda line: line[:60])
def test_values(line, assert_same):
    if "np.matvec" in line and not hasattr(np, "matvec"):
        pytest.skip("this NumPy has no matvec to compare with")
    want = run(line, np, np.array)
    assert_same(run(line, xp, xp.asarray), want)
    if not UNDISPATCHED.search(line):
        assert_same(run(line, np, xp.asarray), want)


@pytest.mark.parametrize("line", ERRORS)
def test_errors(line):
    with pytest.raises((TypeError, ValueError, IndexError)) as theirs:
        run(line, np, np.array)
    with pytest.raises(theirs.type):
        run(line, xp, xp.asarray)
