"""How one element of each distribution is drawn. The parameters have NumPy's names."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from dpx.compiler import ir
from dpx.compiler.ir import Expr, call, let, select
from dpx.compiler.ops.scalars import high_half
from dpx.tensor.random import _series
from dpx.tensor.random._philox import Draws

# What is said of bad parameters, and a test for them that takes numbers and arrays alike.
Refusal = tuple[str, Callable[..., Any]]
_LARGEST = 9.2e18  # of the means and values that an int64 is sure to hold


class Distribution(NamedTuple):
    """A sampler, whether it gives integers, and the parameters that it refuses."""

    sampler: Callable[..., Any]
    is_discrete: bool
    refusals: Sequence[Refusal]


DISTRIBUTIONS: dict[str, Distribution] = {}
COUNTS = ("n", "ngood", "nbad", "nsample")  # the parameters that are integers


def _distribution(*refusals: Refusal, is_discrete: bool = False) -> Callable[[Any], Any]:
    def register(sampler: Any) -> Any:
        DISTRIBUTIONS[sampler.__name__] = Distribution(sampler, is_discrete, refusals)
        return sampler

    return register


def _negative(name: str) -> Refusal:
    return f"{name} < 0", lambda **given: given[name] < 0


def _not_positive(name: str) -> Refusal:
    return f"{name} <= 0", lambda **given: given[name] <= 0


def _unless(message: str, holds: Callable[..., Any]) -> Refusal:
    return message, lambda **given: holds(*given.values()) == 0


def _log(x: Expr) -> Expr:
    return let("logarithm", call("log", x))


@_distribution()
def random(draws: Draws) -> Expr:
    """uniform in [0, 1)"""
    return draws.fraction()


@_distribution(
    _unless("high - low is not finite", lambda low, high: abs(high - low) < math.inf),
)
def uniform(draws: Draws, low: Any = 0.0, high: Any = 1.0) -> Expr:
    """uniform from `low` to `high`"""
    return low + (high - low) * draws.fraction()


@_distribution()
def standard_normal(draws: Draws) -> Expr:
    """normal, with mean 0 and deviation 1"""
    u, v = draws.pair()
    return let("normal", call("sqrt", _series.log(u, -2)) * _series.cospi(v))


@_distribution(_negative("scale"))
def normal(draws: Draws, loc: Any = 0.0, scale: Any = 1.0) -> Expr:
    """normal, with mean `loc` and deviation `scale`"""
    return loc + scale * standard_normal(draws)


@_distribution(_negative("sigma"))
def lognormal(draws: Draws, mean: Any = 0.0, sigma: Any = 1.0) -> Expr:
    """whose logarithms are `normal(mean, sigma)`"""
    return call("exp", normal(draws, mean, sigma))


@_distribution()
def standard_exponential(draws: Draws) -> Expr:
    """exponential, with mean 1"""
    return -_log(draws.uniform())


@_distribution(_negative("scale"))
def exponential(draws: Draws, scale: Any = 1.0) -> Expr:
    """exponential, with mean `scale`"""
    return scale * standard_exponential(draws)


@_distribution(_negative("scale"))
def rayleigh(draws: Draws, scale: Any = 1.0) -> Expr:
    """of Rayleigh's distribution, with mode `scale`"""
    return scale * call("sqrt", 2 * standard_exponential(draws))


@_distribution(_negative("a"))
def weibull(draws: Draws, a: Expr) -> Expr:
    """of Weibull's distribution, with shape `a`"""
    return select(a == 0, 0, call("pow", standard_exponential(draws), 1 / a))


@_distribution(_not_positive("a"))
def pareto(draws: Draws, a: Expr) -> Expr:
    """of the Pareto II, or Lomax, distribution with shape `a`"""
    return call("expm1", standard_exponential(draws) / a)


@_distribution(_not_positive("a"))
def power(draws: Draws, a: Expr) -> Expr:
    """in [0, 1], with density `a * x**(a - 1)`"""
    return call("pow", draws.uniform(), 1 / a)


@_distribution(_negative("scale"))
def gumbel(draws: Draws, loc: Any = 0.0, scale: Any = 1.0) -> Expr:
    """of Gumbel's distribution, with mode `loc`"""
    return loc - scale * _log(standard_exponential(draws))


@_distribution(_negative("scale"))
def laplace(draws: Draws, loc: Any = 0.0, scale: Any = 1.0) -> Expr:
    """of the double exponential distribution around `loc`"""
    u, v = draws.pair()
    return loc + scale * call("copysign", _log(u), v - 0.5)


@_distribution(_negative("scale"))
def logistic(draws: Draws, loc: Any = 0.0, scale: Any = 1.0) -> Expr:
    """of the logistic distribution around `loc`"""
    u, v = draws.pair()
    return loc + scale * call("copysign", _log((2 - u) / u), v - 0.5)


@_distribution()
def standard_cauchy(draws: Draws) -> Expr:
    """of Cauchy's distribution"""
    u, v = draws.pair()
    return call("copysign", call("cospi", u / 2) / call("sinpi", u / 2), v - 0.5)


@_distribution(
    ("left > mode", lambda left, mode, right: left > mode),
    ("mode > right", lambda left, mode, right: mode > right),
    ("left == right", lambda left, mode, right: left == right),
)
def triangular(draws: Draws, left: Expr, mode: Expr, right: Expr) -> Expr:
    """whose density rises in a line from `left` to `mode`, and falls to `right`"""
    u, width = draws.fraction(), let("width", right - left)
    rising = left + call("sqrt", u * width * (mode - left))
    falling = right - call("sqrt", (1 - u) * width * (right - mode))
    return select(u * width < mode - left, rising, falling)


@_distribution(_not_positive("mean"), _not_positive("scale"))
def wald(draws: Draws, mean: Expr, scale: Expr) -> Expr:
    """of the inverse Gaussian distribution"""
    z = standard_normal(draws)
    y = let("y", mean * z * z / (2 * scale))
    ratio = let("ratio", 1 + y + call("sqrt", y) * call("sqrt", y + 2))
    return select(draws.uniform() * (1 + ratio) <= 1, mean * ratio, mean / ratio)


@_distribution(_negative("kappa"))
def vonmises(draws: Draws, mu: Expr, kappa: Expr) -> Expr:
    """in [-pi, pi], of von Mises's distribution around `mu`"""
    # Best and Fisher's method, in terms of half the angle, so that no kappa loses digits.
    kappa = let("kappa", select(kappa > 1e30, 1e30, kappa))
    root = let("root", call("hypot", 1, 2 * kappa))
    near = let("near", (1 + 1 / (root + 2 * kappa)) / 2)
    spread, half = let("spread", call("sqrt", near / (near + 2 * kappa))), ir.var("half", kappa)
    with draws.attempts() as accept:
        u, v = draws.pair()
        half.set(call("atan2", spread * call("cospi", u), call("sinpi", u)))
        c = let("c", near + 2 * kappa * call("sin", half) * call("sin", half))
        accept(v <= c * call("exp", 1 - c))
    return call("remainder", mu + 2 * half, 2 * math.pi)


def _gamma_parts(draws: Draws, shape: Expr) -> tuple[Expr, Expr]:
    """Return g and e, where `g * exp(e)` is gamma; by Marsaglia and Tsang's method."""
    shape = let("shape", shape)
    d = let("d", select(shape < 1, shape + 1, shape) - 1 / 3)
    c, x = let("c", 1 / call("sqrt", 9 * d)), ir.var("x", d)
    with draws.attempts() as accept:
        z, threshold = standard_normal(draws), _log(draws.uniform())
        x.set(c * z)
        # What follows the first three terms of log(1 + x), which cancel for a large shape.
        direct = call("log1p", x) - x * (1 - x * (0.5 - x / 3))
        series = -x * x * x * x * (0.25 - x * (0.2 - x * (1 / 6 - x / 7)))
        accept(
            (x > -1) & ~(threshold >= z * z / 3 * select(x * x < 1e-4, series, direct) / (x * x))
        )
    exponent = select(shape < 1, _log(draws.uniform()) / shape, 0)
    return let("g", d + d * x * (3 + x * (3 + x))), let("e", exponent)


def log_gamma(draws: Draws, shape: Expr) -> Expr:
    """Return the logarithm of a gamma, which does not underflow for a tiny shape."""
    factor, exponent = _gamma_parts(draws, shape)
    return _log(factor) + exponent


@_distribution(_negative("shape"))
def standard_gamma(draws: Draws, shape: Expr) -> Expr:
    """of the gamma distribution with scale 1"""
    factor, exponent = _gamma_parts(draws, shape)
    return let("gamma", factor * call("exp", exponent))


@_distribution(_negative("shape"), _negative("scale"))
def gamma(draws: Draws, shape: Expr, scale: Any = 1.0) -> Expr:
    """of the gamma distribution"""
    return scale * standard_gamma(draws, shape)


@_distribution(_not_positive("a"), _not_positive("b"))
def beta(draws: Draws, a: Expr, b: Expr) -> Expr:
    """of the beta distribution"""
    (x, small_x), (y, small_y) = _gamma_parts(draws, a), _gamma_parts(draws, b)
    return 1 / (1 + y / x * call("exp", small_y - small_x))


@_distribution(_not_positive("df"))
def chisquare(draws: Draws, df: Expr) -> Expr:
    """of the chi-square distribution with `df` degrees of freedom"""
    return 2 * standard_gamma(draws, df / 2)


@_distribution(_not_positive("df"), _negative("nonc"))
def noncentral_chisquare(draws: Draws, df: Expr, nonc: Expr) -> Expr:
    """of the noncentral chi-square distribution"""
    mixed = chisquare(draws, df + 2 * ir.cast(poisson(draws, nonc / 2), draws.real))
    return select(
        nonc < _LARGEST, mixed, nonc + df + 2 * call("sqrt", nonc) * standard_normal(draws)
    )


@_distribution(_not_positive("dfnum"), _not_positive("dfden"))
def f(draws: Draws, dfnum: Expr, dfden: Expr) -> Expr:
    """of Fisher's F distribution"""
    return chisquare(draws, dfnum) * dfden / (chisquare(draws, dfden) * dfnum)


@_distribution(_not_positive("dfnum"), _not_positive("dfden"), _negative("nonc"))
def noncentral_f(draws: Draws, dfnum: Expr, dfden: Expr, nonc: Expr) -> Expr:
    """of the noncentral F distribution"""
    return noncentral_chisquare(draws, dfnum, nonc) * dfden / (chisquare(draws, dfden) * dfnum)


@_distribution(_not_positive("df"))
def standard_t(draws: Draws, df: Expr) -> Expr:
    """of Student's distribution with `df` degrees of freedom"""
    return standard_normal(draws) * call("sqrt", df / chisquare(draws, df))


def word(draws: Draws) -> Expr:
    """Return 64 random bits."""
    return draws.words()[0]


def integers(draws: Draws, low: Expr, high: Expr) -> Expr:
    """Return from `low` to `high`, both uint64, by scaling 128 bits; the bias is under 2**-64."""
    (first, second), size = draws.words(), let("size", high - low + 1)
    below = let("below", first * size)
    offset = high_half(first, size) + ir.cast(below + high_half(second, size) < below, ir.uint64)
    return low + select(size == 0, first, offset)


def _whole(x: Expr) -> Expr:
    return let("whole", ir.cast(ir.minimum(call("floor", x), _LARGEST), ir.int64))


@ir.function
def stirling_error(x: Expr) -> Expr:
    """Return what Stirling's formula leaves of `lgamma(x)`, for a whole number."""
    r = let("r", 1 / (x * x))
    result = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680 - r / 1188)))) / x
    for k in range(1, 8):
        exact = math.lgamma(k) - (k - 0.5) * math.log(k) + k - math.log(2 * math.pi) / 2
        result = select(x == k, exact, result)
    return result


def _around_mode(
    draws: Draws, mode: Expr, excess: Expr, variance: Expr, ratio: Expr, *factorials: Any
) -> Expr:
    """Draw k with a chance in proportion to `ratio**k / prod((c + sign * k)!)`.

    `factorials` are the pairs (c, sign), and the mean is `mode + excess`. This is Stadlober's
    ratio of uniforms, on the distance from the mode, so that a large mean loses few digits.
    """
    starts = [(let("x", ir.cast(c + sign * mode, draws.real) + 1), sign) for c, sign in factorials]
    for x, sign in starts:
        ratio = ratio / x if sign > 0 else ratio * x
    slope, distance = _log(ratio), ir.var("distance", excess)
    width = call("sqrt", 8 / math.e * (variance + 0.5)) + (3 - 2 * math.sqrt(3 / math.e))
    width = let("width", width)
    with draws.attempts() as accept:
        u, v = draws.pair()
        distance.set(call("floor", excess + 0.5 + width * (v - 0.5) / u))
        height, is_possible = distance * slope, ir.as_expr(True)
        for x, sign in starts:
            y = let("y", x + sign * distance)
            height -= (y - 0.5) * call("log1p", sign * distance / x) - sign * distance
            height -= stirling_error(y) - stirling_error(x)
            is_possible &= y >= 1
        accept(is_possible & (2 * _log(u) <= select(distance == 0, 0, height)))
    return let("k", mode + _whole(distance))


@_distribution(
    _unless("lam < 0, lam is NaN or lam is too large", lambda lam: (lam >= 0) & (lam < _LARGEST)),
    is_discrete=True,
)
def poisson(draws: Draws, lam: Any = 1.0) -> Expr:
    """of Poisson's distribution, with mean `lam`"""
    lam = let("lam", ir.minimum(lam, _LARGEST))
    return _around_mode(draws, _whole(lam), lam - call("floor", lam), lam, lam, (0, 1))


@_distribution(
    _negative("n"),
    _unless("p < 0, p > 1 or p is NaN", lambda n, p: (p >= 0) & (p <= 1)),
    is_discrete=True,
)
def binomial(draws: Draws, n: Expr, p: Expr) -> Expr:
    """that count the successes in `n` trials, each with chance `p`"""
    rare = let("rare", ir.minimum(p, 1 - p))
    mean = let("mean", ir.cast(n, draws.real) * rare)
    mode = ir.minimum(_whole(mean + rare), n)
    excess, odds = mean - ir.cast(mode, draws.real), rare / (1 - rare)
    k = _around_mode(draws, mode, excess, mean * (1 - rare), odds, (0, 1), (n, -1))
    return select(p > 0.5, n - k, k)


@_distribution(
    *map(_negative, ("ngood", "nbad", "nsample")),
    ("ngood + nbad < nsample", lambda ngood, nbad, nsample: ngood < nsample - nbad),
    is_discrete=True,
)
def hypergeometric(draws: Draws, ngood: Expr, nbad: Expr, nsample: Expr) -> Expr:
    """that count the good among `nsample` items, taken without replacement"""
    # By symmetry, count the rarer kind in the smaller part.
    total, rare = let("total", ngood + nbad), let("rare", ir.minimum(ngood, nbad))
    part = let("part", ir.minimum(nsample, total - nsample))
    size, kind, taken = (let("size", ir.cast(x, draws.real)) for x in (total, rare, part))
    share = let("share", kind / ir.maximum(size, 1))
    variance = taken * share * (1 - share) * (size - taken) / ir.maximum(size - 1, 1)
    mode = _whole((taken + 1) * (kind + 1) / (size + 2))
    mode = let("mode", ir.minimum(mode, ir.minimum(rare, part)))
    factorials = (0, 1), (rare, -1), (part, -1), (total - rare - part, 1)
    excess, one = taken * share - ir.cast(mode, draws.real), ir.const(1, draws.real)
    k = _around_mode(draws, mode, excess, variance, one, *factorials)
    k = let("k", select(part == nsample, k, rare - k))
    return select(rare == ngood, k, nsample - k)


@_distribution(
    _unless("n <= 0 or n is NaN", lambda n, p: n > 0),
    _unless("p <= 0, p > 1 or p is NaN", lambda n, p: (p > 0) & (p <= 1)),
    ("n too large or p too small", lambda n, p: (1 - p) * (n + 10 * abs(n) ** 0.5) > _LARGEST * p),
    is_discrete=True,
)
def negative_binomial(draws: Draws, n: Expr, p: Expr) -> Expr:
    """that count the failures before `n` successes, each with chance `p`"""
    return poisson(draws, standard_gamma(draws, n) * (1 - p) / p)


@_distribution(_unless("p <= 0, p > 1 or p is NaN", lambda p: (p > 0) & (p <= 1)), is_discrete=True)
def geometric(draws: Draws, p: Expr) -> Expr:
    """that count the trials up to the first success, which has chance `p`"""
    return 1 + _whole(_log(draws.uniform()) / call("log1p", -p))


@_distribution(_unless("p < 0, p >= 1 or p is NaN", lambda p: (p >= 0) & (p < 1)), is_discrete=True)
def logseries(draws: Draws, p: Expr) -> Expr:
    """of the logarithmic distribution"""
    return geometric(draws, call("pow", 1 - p, draws.uniform()))


@_distribution(_unless("a <= 1 or a is NaN", lambda a: a > 1), is_discrete=True)
def zipf(draws: Draws, a: Expr) -> Expr:
    """of Zipf's distribution, as far as an int64 holds it"""
    # Devroye's method, from a Pareto distribution that is cut off at the largest value.
    b, k = let("b", a - 1), ir.var("k", a)
    least = let("least", call("pow", _LARGEST, -b))
    with draws.attempts() as accept:
        u, v = draws.pair()
        k.set(ir.maximum(call("floor", call("pow", least + u * (1 - least), -1 / b)), 1))
        accept(
            -v * k * call("expm1", -b * call("log1p", 1 / k)) <= -call("expm1", -b * math.log(2))
        )
    return _whole(k)
