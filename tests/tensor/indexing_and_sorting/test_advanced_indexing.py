"""Integer and boolean arrays in keys, for reading and for assignment, against NumPy."""

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt

I = np.array([2, 0, -1, 2])  # noqa: E741
J = np.array([[1], [-4], [1]], np.int8)
ROWS = np.array([True, False, True])
PLANE = np.arange(20).reshape(4, 5) % 3 == 0
CUBE = np.arange(60).reshape(3, 4, 5) % 7 < 3
KEYS = [
    np.s_[I],
    np.s_[:, J],
    np.s_[..., I.astype(np.uint8) % 5],
    np.s_[I, J],
    np.s_[I, ::-2, I],
    np.s_[1, :, I],
    np.s_[:, 1, I],
    np.s_[None, I, None, J],
    np.s_[:, I, ..., I],
    np.s_[np.array(1)],
    np.s_[I[:0]],
    np.s_[I, 2:2],
    np.s_[ROWS],
    np.s_[:, PLANE],
    np.s_[1, PLANE],
    np.s_[1, :, PLANE[0]],
    np.s_[ROWS, :, I[:2]],
    np.s_[CUBE],
    np.s_[CUBE & False],
    np.s_[np.array(True)],
    np.s_[:, np.array(False)],
    np.s_[np.array(True), :, I],
]


def on_device(key):
    items = key if isinstance(key, tuple) else (key,)
    return tuple(dpt.asarray(item) if isinstance(item, np.ndarray) else item for item in items)


def as_lists(key):
    items = key if isinstance(key, tuple) else (key,)
    return tuple(item.tolist() if isinstance(item, np.ndarray) else item for item in items)


def cube():
    host = np.arange(60, dtype=np.int32).reshape(3, 4, 5)
    return host, dpt.asarray(host)


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
def test_reading_and_assigning(key, same):
    for given in (on_device(key), key, as_lists(key)):
        host, x = cube()
        same(x[given], host[key])
        values = -np.arange(host[key].size, dtype=np.int32).reshape(host[key].shape)
        for value in (7, values):
            x[given], host[key] = value, value
            same(x, host)


def test_random_keys_on_strided_views(rng, same):
    for _ in range(12):
        base = rng.integers(0, 99, (6, 5, 8), np.int32)
        whole = dpt.asarray(base)
        host, x = (a[::-1, 1:, ::2].transpose(2, 0, 1) for a in (base, whole))
        key = [
            [rng.integers(-n, n, 3), rng.integers(-n, n, (2, 1)), slice(None, None, -2), n - 1][k]
            for n, k in zip(host.shape, rng.integers(0, 4, 3), strict=True)
        ]
        key.insert(rng.integers(4), [None, ...][rng.integers(2)])
        key = tuple(key)
        same(x[on_device(key)], host[key])
        value = rng.integers(0, 99, host[key].shape[1:], np.int32)
        x[on_device(key)], host[key] = dpt.asarray(value), value
        same(whole, base)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "float16", "float32", "complex64"])
def test_the_last_of_repeated_indices_wins(kernel_shape, dtype, sample, rng, same):
    host, values = sample(300, dtype), sample(9000, dtype)
    x, indices = dpt.asarray(host), rng.integers(-280, 280, 9000)
    x[dpt.asarray(indices)], host[indices] = dpt.asarray(values), values
    same(x, host)


def test_repeated_rows_and_pairs(kernel_shape, sample, rng, same):
    host, values = sample((9, 37), "int32"), sample((50, 37), "int32")
    x, i, j = dpt.asarray(host), rng.integers(-9, 9, 50), rng.integers(0, 2, 50)
    x[i], host[i] = values, values
    x[i, j], host[i, j] = values[:, 5], values[:, 5]
    same(x, host)


@pytest.mark.parametrize("size", [0, 1, 31, 1025, 70_001])
@pytest.mark.parametrize("density", [0, 0.01, 0.5, 1])
def test_masks_of_any_size(kernel_shape, size, density, sample, rng, same):
    host, mask = sample(size, "float32"), rng.random(size) < density
    x, chosen = dpt.asarray(host), dpt.asarray(mask)
    same(x[chosen], host[mask])
    same(dpt.flatnonzero(chosen), np.flatnonzero(mask))
    x[chosen], host[mask] = x[chosen][::-1], host[mask][::-1]
    same(x, host)


def test_a_mask_assigns_broadcast_values(same):
    host, x = cube()
    for key, shape in [
        (ROWS, (4, 5)),
        (ROWS, (1, 1, 1, 5)),
        (np.s_[:, PLANE], (3, 1)),
        (np.s_[1, :, PLANE[0]], (4,)),
        (CUBE, (1,)),
    ]:
        value = -np.arange(1, np.prod(shape) + 1, dtype=np.int32).reshape(shape)
        x[on_device(key)], host[key] = dpt.asarray(value), value
        same(x, host)


def test_overlap_is_as_if_everything_were_read_first(kernel_shape, rng, same):
    host = rng.permutation(5000)
    x = dpt.asarray(host)
    x[x], host[host.copy()] = x[::-1], host[::-1].copy()
    same(x, host)
    x[x[:99]], host[host[:99].copy()] = 0, 0
    same(x, host)
    flags, expected = dpt.asarray(host % 3 == 0), host % 3 == 0
    flags[flags[::-1]], expected[expected[::-1].copy()] = False, False
    same(flags, expected)


def test_a_result_is_a_copy(same):
    host, x = cube()
    x[dpt.asarray(1)][...] = 0
    x[[1]][...] = 0
    same(x, host)


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (np.array([0, 3]), "out of bounds for axis 0 with size 3"),
        (np.s_[..., np.array([-6])], "out of bounds for axis 2 with size 5"),
        (np.s_[0, np.array([2**40])], "out of bounds for axis 1 with size 4"),
        (np.s_[5, I], "out of bounds for axis 0"),
        (np.array([True, False]), "boolean index did not match"),
        (np.s_[:, PLANE.T], "along axis 1"),
        (1.0, "valid indices, not 1.0"),
        ("a", "valid indices"),
        (np.array([1.0], np.float32), "not an array of float32"),
        (np.s_[I, I[:3]], "could not be broadcast"),
        (np.s_[CUBE, 0], "too many indices"),
        (np.s_[..., I, ...], "single ellipsis"),
    ],
)
def test_a_bad_index_raises_before_anything_is_written(key, message, same):
    host, x = cube()
    for given in (key, on_device(key)):
        with pytest.raises(IndexError, match=message):
            x[given]
        with pytest.raises(IndexError, match=message):
            x[given] = -1
    same(x, host)


def test_bad_assignments(same):
    host, x = cube()
    for key in (I, dpt.asarray(ROWS), dpt.asarray(CUBE)):
        with pytest.raises(ValueError, match="broadcast"):
            x[key] = np.zeros(7, np.int32)
        with pytest.raises(OverflowError):
            x[key] = 2**40
        with pytest.raises(ValueError, match="read-only"):
            dpt.broadcast_to(x, x.shape)[key] = 1
    with pytest.raises(IndexError, match="size 0"):
        x[:0][dpt.asarray([0])]
    same(x, host)


def test_indexing_under_jit(rng, same):
    def update(x, i):
        y = x[i] * 2 + x[i[::-1], :1]
        y[y > 50] = -1
        y[y[:, 0] < 20] = x[0]
        x[i] = y
        return y[[0, 2]]

    host, compiled = rng.integers(0, 40, (6, 4), np.int32), dpx.jit(update)
    x = dpt.asarray(host)
    for i in rng.integers(-6, 6, (2, 9)):
        same(compiled(x, dpt.asarray(i)), update(host, i))
        same(x, host)
    with pytest.raises(IndexError, match="out of bounds"):
        compiled(x, dpt.asarray(np.full(9, 6)))
    same(x, host)


def test_a_gather_fuses_with_its_neighbours():
    x, i = dpt.ones(100, dtype="float32"), dpt.arange(50)
    plain = dpx.jit(lambda x, i: x[i]).lower(x, i)
    chain = dpx.jit(lambda x, i: dpt.exp(x[i]) * 2 + i).lower(x, i)
    assert len(chain.kernels) == len(plain.kernels)


def test_jit_sees_changes_to_a_captured_index(same):
    i, x = np.array([0, 1]), dpt.arange(4)
    compiled = dpx.jit(lambda x: x[i])
    same(compiled(x), i)
    i[0] = 3
    same(compiled(x), i)
    i[0] = 4
    with pytest.raises(IndexError):
        compiled(x)


def test_jit_takes_a_result_whose_size_depends_on_data():
    def increment(x):
        x[x > 0] += 1

    def copy(x):
        x[x > 0] = dpt.abs(x[x > 0])

    for function in (increment, copy, dpt.nonzero, dpt.unique_values):
        x, y = dpt.arange(-2, 3), dpt.arange(-2, 3)
        assert repr((dpx.jit(function)(x), x)) == repr((function(y), y))
