"""Reductions share kernels with their producers, consumers and siblings, and stay right."""

import numpy as np
import pytest

import dpx

CLOSE = {"rtol": 2e-4, "atol": 2e-5}


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def layer_norm(x):
    centred = x - x.mean(axis=-1, keepdims=True)
    return centred / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-5) * x[0] + x[1]


def centre(x):
    return x - x.mean(1)[:, None]


def siblings(x):
    return x.min(axis=1), x.argmax(axis=1), np.sqrt((x * x).sum(axis=1))


def shared_producer(x):
    y = np.tanh(x)
    return y, y.sum(axis=1), y.max(axis=1)


def softmax_in_place(x):
    x -= x.max(axis=1, keepdims=True)
    np.exp(x, out=x)
    x /= x.sum(axis=1, keepdims=True)
    return x


def nearest(points, centres):
    return ((points[:, None, :] - centres[None]) ** 2).sum(-1).argmin(1)


def cluster_sums(points, centres):
    members = nearest(points, centres)[:, None] == np.arange(len(centres))
    return np.where(members[:, :, None], points[:, None, :], 0).sum(0)


def lowered(function, target, *shapes):
    return dpx.jit(function).lower(*(np.zeros(s, np.float32) for s in shapes), target=target)


@pytest.mark.parametrize("target", ["cpu", "intel-gpu", "cuda"])
@pytest.mark.parametrize("shape", [(1000, 3), (500, 50), (3, 1000), (200, 70_000)])
@pytest.mark.parametrize("function", [softmax, layer_norm, centre, softmax_in_place])
def test_rows_and_their_consumers_are_one_kernel(function, shape, target):
    plan = lowered(function, target, shape)
    assert (len(plan.kernels), plan.temporary_bytes) == (1, 0)


@pytest.mark.parametrize("target", ["cpu", "cuda"])
@pytest.mark.parametrize("function", [siblings, shared_producer])
def test_siblings_share_their_passes(function, target):
    assert len(lowered(function, target, (500, 300)).kernels) == 1
    plan = lowered(function, target, (2, 500_000))
    assert len(plan.kernels) == 2
    assert plan.temporary_bytes < 20_000


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_one_long_row_is_still_shared_out(target):
    plan = lowered(softmax, target, (1_000_000,))
    assert max(np.prod(kernel.groups) for kernel in plan.kernels if "reduce" in kernel.name) > 8
    assert len(plan.kernels) == 5


def test_softmax_on_a_cpu_takes_each_exponential_once():
    (kernel,) = lowered(softmax, "cpu", (500, 300)).kernels
    sums_only = lowered(lambda x: np.exp(x - x.max(1, keepdims=True)).sum(1), "cpu", (500, 300))
    assert kernel.source.count("exp(") == sums_only.kernels[0].source.count("exp(") > 0


@pytest.mark.parametrize("target", ["cpu", "cuda"])
@pytest.mark.parametrize("function", [nearest, cluster_sums])
def test_a_broadcast_producer_is_never_stored(function, target):
    n, k, d = 100_000, 10, 32
    assert lowered(function, target, (n, d), (k, d)).temporary_bytes < 8 * n * k


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_distances_in_few_dimensions_are_never_stored(target):
    plan = lowered(nearest, target, (100_000, 8), (10, 8))
    assert (len(plan.kernels), plan.temporary_bytes) == (1, 0)


def test_a_new_size_needs_no_new_kernel():
    shapes = [(100, 300), (57, 1001), (4096, 1024)]
    assert len({lowered(softmax, "cpu", shape).kernels[0].source for shape in shapes}) == 1


@pytest.mark.usefixtures("each_shape")
@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (softmax, (1001, 3)),
        (softmax, (101, 37)),
        (softmax, (5, 2500)),
        (softmax, (200_003,)),
        (layer_norm, (35, 301)),
        (centre, (67, 67)),
        (siblings, (2, 100_003)),
        (shared_producer, (2, 100_003)),
        (softmax_in_place, (101, 37)),
    ],
)
def test_fused_results(agree, rng, function, shape):
    jitted = dpx.jit(function)
    agree(
        lambda x: (function if isinstance(x, np.ndarray) else jitted)(x),
        rng.random(shape, np.float32),
        **CLOSE,
    )


def against_columns(x):
    return x - x.sum(1)


def reversed_rows(x):
    return x - x.max(1, keepdims=True)[::-1]


def overwrites_its_operand(x):
    total = x.sum(1)
    x[:, 0] = total
    x[...] = x.T + 1
    return total + x.max(1), x


def changes_a_row_operand(x):
    column = x[:, :1]
    y = x[:, 1:] * column
    column += y.sum(1, keepdims=True)
    return y - column, x


@pytest.mark.usefixtures("each_shape")
@pytest.mark.parametrize(
    "function", [against_columns, reversed_rows, overwrites_its_operand, changes_a_row_operand]
)
def test_what_crosses_rows_waits_for_them(agree, sample, function):
    jitted = dpx.jit(function)
    agree(lambda x: (function if isinstance(x, np.ndarray) else jitted)(x), sample((67, 67)))


@pytest.mark.usefixtures("each_shape")
@pytest.mark.parametrize("d", [7, 40])
def test_k_means_step(sample, d):
    points, centres = sample((5001, d)), sample((10, d))
    got = dpx.jit(cluster_sums)(points, centres)
    np.testing.assert_array_equal(got, cluster_sums(points, centres))


def test_a_position_beyond_int32():
    rows, columns = np.arange(2**15 + 1) == 2**15, np.arange(2**16) == 7
    assert dpx.jit(lambda a, b: (a[:, None] & b).argmax())(rows, columns) == 2**31 + 7


def test_a_scan_fuses_its_producer(sample):
    def positives(x):
        return np.cumsum(x * x > 9)

    x = sample(300_000)
    assert lowered(positives, "cpu", x.shape).temporary_bytes < 1000
    np.testing.assert_array_equal(dpx.jit(positives)(x), positives(x))
