"""numexpr, for the operations that are formulas."""

import functools

import numexpr
import numpy as np

VERSION = numexpr.__version__


def evaluate(formula, out=None, **names):
    return numexpr.evaluate(formula, names, out=out)


def normal_cdf(x):
    t = evaluate("1 / (1 + 0.2316419 * abs(x))", x=x)
    series = "0.319381530 + t*(-0.356563782 + t*(1.781477937 + t*(-1.821255978 + t*1.330274429)))"
    tail = evaluate(f"0.3989422804014327 * exp(-0.5 * x * x) * t * ({series})", x=x, t=t)
    return evaluate("where(x > 0, 1 - tail, tail)", x=x, tail=tail)


def black_scholes(price, strike, years, rate, volatility):
    names = {"p": price, "k": strike, "y": years, "r": rate, "v": volatility}
    spread = evaluate("v * sqrt(y)", **names)
    d1 = evaluate("(log(p / k) + (r + 0.5 * v**2) * y) / s", s=spread, **names)
    discounted = evaluate("k * exp(-r * y)", **names)
    first, second = normal_cdf(d1), normal_cdf(evaluate("d1 - s", d1=d1, s=spread))
    call = evaluate("p * a - d * b", p=price, a=first, d=discounted, b=second)
    return call, evaluate("c - p + d", c=call, p=price, d=discounted)


def jacobi(u, sweeps):
    v = u.copy()
    for old, new in [(u, v), (v, u)] * (sweeps // 2):
        sides = {"n": old[:-2, 1:-1], "s": old[2:, 1:-1], "w": old[1:-1, :-2], "e": old[1:-1, 2:]}
        evaluate("0.25 * (n + s + w + e)", new[1:-1, 1:-1], **sides)
    return u


def softmax(x):
    e = evaluate("exp(x - top)", x=x, top=np.max(x, axis=-1, keepdims=True))
    return evaluate("e / total", e, e=e, total=e.sum(axis=-1, keepdims=True))


FORMS = {
    "mod": lambda x: evaluate("x % 347", x=x),
    "chain": lambda a, b: evaluate("sin(a) * exp(-b * b) + 2 * a * b", a=a, b=b),
    "add": lambda a, b: evaluate("a + b", a=a, b=b),
    "add_strided": lambda a, b: evaluate("a + b", a=a[::2], b=b[1::2]),
    "black_scholes": black_scholes,
    "jacobi": jacobi,
    "softmax": softmax,
}


def prepare(task):
    form = FORMS.get(task.operation)
    return form and functools.partial(form, *task.inputs)
