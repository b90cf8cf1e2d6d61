"""Softmax over rows: two reductions and their consumers, one kernel."""

import numpy as np

import dpx


@dpx.jit
def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def arguments(rows=4096, columns=1024, dtype=np.float32):
    return (np.random.default_rng(0).standard_normal((rows, columns)).astype(dtype),)


if __name__ == "__main__":
    args = arguments(1000, 300)
    probabilities = softmax(*args)
    np.testing.assert_allclose(probabilities, softmax.__wrapped__(*args), rtol=1e-5)
    print(f"largest probability {probabilities.max():.4f}", softmax.lower(*args))
