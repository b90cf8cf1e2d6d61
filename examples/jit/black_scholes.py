"""Black-Scholes prices of European options: some fifty array operations, one kernel."""

import numpy as np

import dpx


def normal_cdf(x):
    """The approximation 26.2.17 of Abramowitz and Stegun, good to 7.5e-8."""
    t = 1 / (1 + 0.2316419 * np.abs(x))
    series = t * (
        0.319381530 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429)))
    )
    tail = 0.3989422804014327 * np.exp(-0.5 * x * x) * series
    return np.where(x > 0, 1 - tail, tail)


@dpx.jit
def black_scholes(price, strike, years, rate, volatility):
    """Return the prices of the calls and of the puts."""
    spread = volatility * np.sqrt(years)
    d1 = (np.log(price / strike) + (rate + 0.5 * volatility**2) * years) / spread
    discounted = strike * np.exp(-rate * years)
    call = price * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
    return call, call - price + discounted


def arguments(options=4_000_000, dtype=np.float64):
    rng = np.random.default_rng(0)
    price, strike = rng.uniform(10, 50, (2, options)).astype(dtype)
    return price, strike, rng.uniform(0.25, 2, options).astype(dtype), 0.02, 0.3


if __name__ == "__main__":
    args = arguments(100_000, np.float32)
    calls, puts = black_scholes(*args)
    np.testing.assert_allclose((calls, puts), black_scholes.__wrapped__(*args), atol=1e-3)
    print(f"mean call {calls.mean():.4f}, mean put {puts.mean():.4f}", black_scholes.lower(*args))
