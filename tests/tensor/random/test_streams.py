"""What a seed's stream is, and how it moves on: eagerly, under jit, pickled and spawned."""

import copy
import pickle

import numpy as np
import pytest
from scipy import stats

import dpx
import dpx.tensor as dpt
from dpx.tensor import random
from dpx.tensor.random import _series
from dpx.tensor.random._philox import philox

# Counter, key and output, from tests/kat_vectors of Random123.
PUBLISHED = """
00000000 00000000 00000000 00000000 00000000 00000000 6627e8d5 e169c58d bc57ac4c 9b00dbd8
ffffffff ffffffff ffffffff ffffffff ffffffff ffffffff 408f276d 41c83b0e a20bc7c6 6d5451fd
243f6a88 85a308d3 13198a2e 03707344 a4093822 299f31d0 d16cfe09 94fdcceb 5001e420 24126ea1
"""


def test_the_published_vectors():
    words = np.uint32([int(word, 16) for word in PUBLISHED.split()]).view(np.uint64)
    low, high, key, *expected = map(dpt.asarray, words.reshape(3, 5).T)
    for lane in range(2):
        block = dpt.elementwise("philox", "LLL->L", lambda *x, k=lane: philox(*x)[k])
        assert block(key, low, high).tolist() == expected[lane].tolist()


@pytest.mark.parametrize("dtype", ["f", "d"])
def test_the_polynomials_of_normals_are_within_a_few_ulp(dtype):
    epsilon, middle = np.finfo(dtype).eps, np.random.default_rng(0).random(20_000)
    small = np.geomspace(epsilon**2 / 2, 0.25, 500)
    u = np.concatenate([middle, small, 0.5 + small, 1 - epsilon / 2 - small]).astype(dtype)
    exact, pi = u.astype(np.longdouble), np.arccos(np.longdouble(-1))
    for formula, expected in [
        (lambda x: _series.log(x, -2), -2 * np.log(exact)),
        (_series.cospi, np.sin(pi * (0.5 - exact))),
    ]:
        function = dpt.elementwise("polynomial", f"{dtype}->{dtype}", formula)
        found = dpt.asnumpy(function(dpt.asarray(u, dtype=dtype)))
        np.testing.assert_allclose(found, expected, rtol=3 * epsilon, atol=0)


def first_words(seed, call, count):
    """The stream as the manual defines it, computed by NumPy."""
    key, position = map(int, np.random.SeedSequence(seed).generate_state(2, np.uint64))
    (high, low), mask = divmod(position + call, 2**32), np.uint64(2**32 - 1)
    a, b, c, d = np.arange(count, dtype=np.uint64), np.uint64(0), np.uint64(low), np.uint64(high)
    for turn in range(10):
        p, q = a * np.uint64(0xD2511F53), c * np.uint64(0xCD9E8D57)
        k0, k1 = np.uint64(key % 2**32 + turn * 0x9E3779B9), (key >> 32) + turn * 0xBB67AE85
        a, b, c, d = (q >> 32 ^ b ^ k0) & mask, q & mask, (p >> 32 ^ d ^ k1) & mask, p & mask
    return a | b << 32, c | d << 32


@pytest.mark.parametrize("target", [None, "intel-gpu"])
def test_the_stream_is_the_same_on_every_device_and_in_every_shape(target, monkeypatch, queue):
    if target is not None:
        if not queue.sycl_device.is_cpu:
            pytest.skip("only the CPU device takes another's launch shapes")
        monkeypatch.setenv("DPX_TARGET", target)
    rng, count = random.default_rng(7), 5005
    bits = rng.integers(2**64, size=(5, 7, 143), dtype="uint64")
    assert np.array_equal(bits.ravel(), first_words(7, 0, count)[0])
    assert np.array_equal(rng.random(count, "float32"), (first_words(7, 1, count)[0] >> 41) / 2**23)
    assert np.array_equal(rng.random(count, "float64"), (first_words(7, 2, count)[0] >> 12) / 2**52)
    u, v = (((words >> 12) + 0.5) / 2**52 for words in first_words(7, 3, count))
    normals = np.sqrt(-2 * np.log(u)) * np.cos(np.pi * v)
    np.testing.assert_allclose(rng.standard_normal(count), normals, rtol=0, atol=1e-14)


def test_draws_fuse_and_advance_under_jit():
    rng, twin = random.default_rng(1), random.default_rng(1)

    def circle(rng, n):
        x, y = rng.random(n), rng.uniform(-1, 1, n)
        return 4 * (x * x + y * y < 1).mean()

    fast = dpx.jit(lambda: circle(rng, 100_000))
    estimates = [float(fast()) for _ in range(3)]
    assert estimates == pytest.approx([float(circle(twin, 100_000)) for _ in range(3)])
    assert len(set(estimates)) == 3 and estimates == pytest.approx([np.pi] * 3, abs=0.03)
    assert rng.random() == twin.random()
    assert dpx.jit(lambda: circle(rng, 10**8)).lower().temporary_bytes < 2**16


def test_the_modules_functions_share_a_stream_that_jit_follows():
    step = dpx.jit(lambda x: x + random.randn(4) + random.randint(5, size=4))
    x, runs = dpt.zeros(4), []
    for function in (step, step, step.__wrapped__):
        random.seed(3)
        runs.append([function(x).tolist() for _ in range(3)])
    np.testing.assert_allclose(runs[:2], runs[1:], atol=1e-5)
    assert runs[0][0] != runs[0][1]
    saved, expected = random.get_state(), random.rand(2, 3).tolist()
    random.set_state(saved)
    assert random.random_sample((2, 3)).tolist() == expected
    random.seed(3)
    assert random.rand(5).tolist() == random.RandomState(3).rand(5).tolist()
    with pytest.raises(ValueError, match="MT19937"):
        random.set_state(np.random.get_state())


def test_seeding_inside_jit():
    x = dpt.zeros(3)
    seeded = dpx.jit(lambda x, seed: x + random.default_rng(seed).random(3))
    for seed in (1, 1, 2, 1):
        assert seeded(x, seed).tolist() == random.default_rng(seed).random(3).tolist()
    assert len({tuple(seeded(x, None).tolist()) for _ in range(3)}) == 3


def test_pickles_and_copies_go_on_from_the_same_place(run_script, tmp_path):
    rng = random.default_rng([1, 2])
    rng.random(3)
    (tmp_path / "rng").write_bytes(pickle.dumps(rng))
    twins = [copy.deepcopy(rng), rng.to_device(dpx.SyclQueue())]
    source = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).random(3).tolist())"
    expected = rng.random(3).tolist()
    assert run_script(source, tmp_path / "rng").stdout.strip() == str(expected)
    assert [twin.random(3).tolist() for twin in twins] == [expected] * 2


def test_spawned_streams_are_repeatable_and_independent():
    parent = random.default_rng(5)
    family = [parent, *parent.spawn(3), *parent.spawn(2)]
    family += family[1].spawn(2)
    rows = np.array([dpt.asnumpy(rng.standard_normal(20_000)) for rng in family for _ in range(2)])
    assert np.array_equal(rows[0], random.default_rng(5).standard_normal(20_000))
    assert np.array_equal(rows[4], random.default_rng(5).spawn(3)[1].standard_normal(20_000))
    lagged = np.concatenate([rows[:, 1:], rows[:, :-1]])
    scores = np.corrcoef(lagged)[np.triu_indices(len(lagged), 1)] * np.sqrt(20_000)
    assert abs(scores).max() < 4.5 and stats.kstest(scores, "norm").pvalue > 1e-4


def test_seeds_and_out():
    rng = random.default_rng(np.random.SeedSequence(9))
    assert random.default_rng(rng) is rng
    out = dpt.empty((2, 3), dtype="float32")
    assert rng.random(out=out) is out
    assert out.tolist() == random.default_rng(9).random((2, 3), "float32").tolist()
    assert random.default_rng().bytes(16) != random.default_rng().bytes(16)
    with pytest.raises(ValueError, match="non-negative"):
        random.default_rng(-1)
    with pytest.raises(TypeError, match="NumPy's Generator"):
        random.default_rng(np.random.default_rng())
