"""Each distribution against SciPy's. The seeds are fixed, so no outcome is left to chance."""

import numpy as np
import pytest
from scipy import stats

import dpx.tensor as dpt
from dpx.tensor import random

SIZE = 40_000
LEAST_P = 1e-4

# SciPy's distribution of NumPy's parameters, and the rows of parameters to try.
CONTINUOUS = {
    "random": (stats.uniform, [()]),
    "standard_normal": (stats.norm, [()]),
    "standard_exponential": (stats.expon, [()]),
    "standard_cauchy": (stats.cauchy, [()]),
    "uniform": (lambda a, b: stats.uniform(a, b - a), [(-2, 5)]),
    "normal": (stats.norm, [(3, 0.5)]),
    "lognormal": (lambda m, s: stats.lognorm(s, scale=np.exp(m)), [(1, 0.7)]),
    "exponential": (lambda s: stats.expon(scale=s), [(3,)]),
    "rayleigh": (lambda s: stats.rayleigh(scale=s), [(2,)]),
    "weibull": (stats.weibull_min, [(0.5,), (4,)]),
    "pareto": (stats.lomax, [(0.5,), (3,)]),
    "power": (stats.powerlaw, [(0.3,), (5,)]),
    "gumbel": (stats.gumbel_r, [(1, 2)]),
    "laplace": (stats.laplace, [(1, 2)]),
    "logistic": (stats.logistic, [(1, 2)]),
    "triangular": (
        lambda a, m, b: stats.triang((m - a) / (b - a), a, b - a),
        [(-1, 0, 3), (0, 0, 1), (0, 1, 1)],
    ),
    "wald": (lambda m, s: stats.invgauss(m / s, scale=s), [(1, 3), (50, 0.01)]),
    "vonmises": (lambda m, k: stats.vonmises(max(k, 1e-9)), [(0, 0), (0, 0.5), (0, 8), (0, 1e7)]),
    "standard_gamma": (stats.gamma, [(0.2,), (1,), (2.5,), (1e6,)]),
    "gamma": (lambda a, s: stats.gamma(a, scale=s), [(3, 2)]),
    "beta": (stats.beta, [(0.2, 0.7), (2, 5), (400, 0.5)]),
    "chisquare": (stats.chi2, [(1,), (7,)]),
    "noncentral_chisquare": (stats.ncx2, [(0.5, 2), (4, 300)]),
    "f": (stats.f, [(3, 9)]),
    "noncentral_f": (stats.ncf, [(3, 9, 2)]),
    "standard_t": (stats.t, [(1,), (6,)]),
}
DISCRETE = {
    "poisson": (stats.poisson, [(0.02,), (0.9,), (1,), (7.5,), (300,), (1e9,)]),
    "binomial": (stats.binom, [(1, 0.5), (3, 0.02), (20, 0.3), (40, 0.9), (10**9, 0.4)]),
    "hypergeometric": (
        lambda good, bad, n: stats.hypergeom(good + bad, good, n),
        [(1, 1, 1), (7, 12, 5), (30, 4, 25), (3, 900, 100), (500, 700, 800)],
    ),
    "negative_binomial": (stats.nbinom, [(0.5, 0.2), (12, 0.6)]),
    "geometric": (stats.geom, [(0.7,), (1e-4,)]),
    "logseries": (stats.logser, [(0.2,), (0.95,)]),
    "zipf": (stats.zipf, [(2,), (6,)]),
}


def rows_of(name, parameters, **options):
    """Draw a row of samples for each row of parameters, in one call."""
    columns = [np.array(column)[:, None] for column in zip(*parameters, strict=True)]
    drawn = getattr(random.default_rng(0), name)(*columns, (len(parameters), SIZE), **options)
    return zip(parameters, dpt.asnumpy(drawn), strict=True)


def fits(counts, chances):
    return stats.chisquare(counts, np.asarray(chances) * np.sum(counts)).pvalue > LEAST_P


def test_every_method_of_numpys_is_there_and_checked():
    theirs = {name for name in dir(np.random.Generator) if not name.startswith("_")}
    assert theirs - set(dir(random.Generator)) == {"bit_generator"}
    assert {*CONTINUOUS, *DISCRETE} == set(random._samplers.DISTRIBUTIONS)
    functions = {name for name in np.random.__all__ if name.islower()}
    assert functions <= set(random.__all__)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, None) for name in CONTINUOUS]
    + [(name, "float32") for name in ("random", "standard_normal", "standard_gamma", "vonmises")],
)
def test_continuous(name, dtype):
    reference, parameters = CONTINUOUS[name]
    for row, drawn in rows_of(name, parameters, dtype=dtype):
        assert drawn.dtype == (dtype or dpt.zeros(()).dtype)
        assert stats.kstest(drawn.astype(float), reference(*row).cdf).pvalue > LEAST_P, row


@pytest.mark.parametrize("name", DISCRETE)
def test_discrete(name):
    reference, parameters = DISCRETE[name]
    for row, drawn in rows_of(name, parameters):
        law = reference(*row)
        assert drawn.dtype == np.int64
        assert law.support()[0] <= drawn.min() and drawn.max() <= law.support()[1]
        edges = np.unique(law.ppf([0.002, *np.linspace(0.05, 0.95, 19), 0.998]))
        edges = edges[law.sf(edges) > 1e-3] if law.sf(edges[0]) > 1e-3 else edges[:1]
        counts = np.bincount(np.searchsorted(edges, drawn), minlength=len(edges) + 1)
        assert fits(counts, np.diff([0, *law.cdf(edges), 1])), row


def test_the_edges_of_parameters():
    rng = random.default_rng(0)
    one = np.ones((2, 1), int)  # of the same layout as above, which needs no new kernel
    assert not rng.poisson(0.0 * one, (2, 99)).any()
    assert rng.binomial(5 * one, [[0.0], [1.0]], (2, 99)).sum(1).tolist() == [0, 495]
    assert rng.hypergeometric([[0], [4]], [[4], [0]], 3 * one, (2, 99)).sum(1).tolist() == [0, 297]
    assert (rng.geometric(1.0 * one, (2, 99)) == 1).all()
    gammas = dpt.asnumpy(rng.standard_gamma([[0], [np.nan]], (2, 99)))
    assert not gammas[0].any() and np.isnan(gammas[1]).all()
    tiny = rng.beta(1e-6 * one, 1e-6 * one, (2, 9999))
    assert abs(float(tiny.mean()) - 0.5) < 0.02
    assert float(abs(rng.vonmises(3.0 * one, 1.0 * one, (2, 999))).max()) <= np.float32(np.pi)


def test_integers():
    rng = random.default_rng(0)
    assert fits(np.bincount(dpt.asnumpy(rng.integers(-3, 4, SIZE)) + 3), [1 / 7] * 7)
    large = dpt.asnumpy(rng.integers(3 * 2**62, size=SIZE, dtype="uint64"))
    assert fits(np.bincount((large % 3).astype(int)), [1 / 3] * 3)  # a plain scaling fails this
    assert fits(np.bincount((large >> 62).astype(int)), [1 / 3] * 3)
    whole = dpt.asnumpy(rng.integers(-(2**63), 2**63, SIZE))
    assert fits(np.bincount((whole >> 62) + 2), [1 / 4] * 4)
    small = dpt.asnumpy(rng.integers(-128, 127, SIZE, "int8", endpoint=True))
    assert (small.dtype, small.min(), small.max()) == (np.int8, -128, 127)
    assert 0.48 < float(rng.integers(2, size=SIZE, dtype=bool).mean()) < 0.52
    columns = dpt.asnumpy(rng.integers([-5, 10], [[-3, 13]], (999, 2)))
    assert (columns.min(0).tolist(), columns.max(0).tolist()) == ([-5, 10], [-4, 12])
    assert len(set(rng.bytes(5000))) == 256


def test_choice():
    rng, p = random.default_rng(0), [0.1, 0, 0.6, 0.3, 0]
    counts = np.bincount(dpt.asnumpy(rng.choice(5, SIZE, p=p)), minlength=5)
    assert counts[[1, 4]].tolist() == [0, 0] and fits(counts[[0, 2, 3]], [0.1, 0.6, 0.3])
    orders = np.array([rng.choice(5, 3, False, p).tolist() for _ in range(400)])
    assert (np.sort(orders) == [0, 2, 3]).all()
    assert fits(np.bincount(orders[:, 0])[[0, 2, 3]], [0.1, 0.6, 0.3])
    for population in (3000, 70_000, 10**15):
        chosen = dpt.asnumpy(rng.choice(population, 2000, replace=False))
        assert len(set(chosen)) == 2000
        assert stats.kstest(chosen[:500] / population, "uniform").pvalue > LEAST_P
    table = np.arange(12).reshape(3, 4)
    columns = dpt.asnumpy(rng.choice(table, (5, 2), axis=1))
    assert np.array_equal(columns, table[:, columns[0]]) and rng.choice([4, 5]).shape == ()
    assert random.choice(1) == 0 and random.choice([7], 2).tolist() == [7, 7]


def test_permutations():
    rng = random.default_rng(0)
    rows = dpt.asnumpy(rng.permuted(np.tile([0, 1, 2], (SIZE, 1)), axis=1))
    assert fits(np.unique(rows @ [9, 3, 1], return_counts=True)[1], [1 / 6] * 6)
    table = np.arange(60).reshape(20, 3)
    x, host, items = dpt.asarray(table), table.copy(), list(range(20))
    for shuffled in (x, host, items):
        rng.shuffle(shuffled)
    for got in map(dpt.asnumpy, (x, host, rng.permutation(table))):
        assert not np.array_equal(got, table) and np.array_equal(got[np.argsort(got[:, 0])], table)
    for order in (items, rng.permutation(20).tolist()):
        assert order != sorted(order) == list(range(20))


def test_vectors():
    rng = random.default_rng(0)
    shares = dpt.asnumpy(rng.dirichlet([0.5, 2, 0, 4], SIZE))
    np.testing.assert_allclose(shares.sum(1), 1, rtol=1e-5)
    assert stats.kstest(shares[:, 0], stats.beta(0.5, 6).cdf).pvalue > LEAST_P

    counts = dpt.asnumpy(rng.multinomial(4, [0.2, 0.5, 0.3], SIZE))
    outcomes, seen = np.unique(counts, axis=0, return_counts=True)
    assert fits(seen, stats.multinomial(4, [0.2, 0.5, 0.3]).pmf(outcomes))
    counts = dpt.asnumpy(rng.multivariate_hypergeometric([2, 5, 3], 4, SIZE))
    outcomes, seen = np.unique(counts, axis=0, return_counts=True)
    assert fits(seen, stats.multivariate_hypergeom([2, 5, 3], 4).pmf(outcomes))

    mean, cov = np.array([1, -2]), np.array([[2, 0.9], [0.9, 1]])
    for method in ("svd", "cholesky"):
        centred = dpt.asnumpy(rng.multivariate_normal(mean, cov, SIZE, method=method)) - mean
        distances = (centred @ np.linalg.inv(cov) * centred).sum(1)
        assert stats.kstest(distances, stats.chi2(2).cdf).pvalue > LEAST_P
    with pytest.warns(RuntimeWarning, match="positive-semidefinite"):
        rng.multivariate_normal(mean, -cov, SIZE)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("normal", (0, -1)),
        ("normal", (0, [1, -1])),
        ("normal", ([0, 1], 1, 3)),
        ("normal", (0, 1, -3)),
        ("random", (3, "int32")),
        ("poisson", (np.nan,)),
        ("binomial", (3, 1.5)),
        ("hypergeometric", (1, 1, 3)),
        ("integers", (3, 3)),
        ("integers", ([1, 3], 3)),
        ("integers", (0, 300, 2, "uint8")),
        ("choice", (0,)),
        ("choice", (3, 4, False)),
        ("choice", (2, 1, True, [0.5, 0.6])),
        ("multinomial", (3, [0.8, 0.8, 0])),
        ("multivariate_normal", ([0, 0], [[1, 2], [2, 1]], 1, "raise")),
    ],
)
def test_bad_arguments_raise_as_in_numpy_and_draw_nothing(name, arguments):
    with pytest.raises((ValueError, TypeError)) as theirs:
        getattr(np.random.default_rng(0), name)(*arguments)
    rng = random.default_rng(0)
    with pytest.raises(theirs.type):
        getattr(rng, name)(*arguments)
    assert rng.random() == random.default_rng(0).random()
