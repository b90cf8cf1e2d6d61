"""Views against NumPy's: the same elements, strides and sharing, for seeded chains of them."""

import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dpx.tensor as xp


def random_key(rng, shape):
    key = []
    for extent in shape[: rng.randint(0, len(shape))]:
        if extent and rng.random() < 0.2:
            key.append(rng.randrange(-extent, extent))
        else:
            ends = [rng.choice([None, None, rng.randint(-8, 8)]) for _ in range(2)]
            key.append(slice(*ends, rng.choice([None, 1, -1, 2, -2, 3, 10**30])))
    for extra in (None, ...):
        if extra is ... or rng.random() < 0.3:
            key.insert(len(key) if extra is ... else rng.randint(0, len(key)), extra)
    return tuple(key)


def random_shape(rng, size):
    shape = []
    for _ in range(rng.randint(0, 3)):
        shape.append(rng.choice([n for n in range(1, 9) if size % n == 0]))
        size //= shape[-1]
    return (*shape, size)


def random_step(rng, host):
    """Return a function of a namespace and an array that gives a view."""
    key, axes = random_key(rng, host.shape), rng.sample(range(host.ndim), host.ndim)
    shape, order = random_shape(rng, host.size), rng.choice("CF")
    steps = [
        lambda m, x: x[key],
        lambda m, x: x[key],
        lambda m, x: m.permute_dims(x, axes),
        lambda m, x: m.reshape(x, shape, order=order, copy=False),
        lambda m, x: m.expand_dims(x, (0, -1)),
        lambda m, x: m.squeeze(x),
        lambda m, x: m.broadcast_to(x, (2, *x.shape)),
    ]
    if host.ndim >= 2:
        offset = rng.randint(-2, 2)
        steps += [
            lambda m, x: m.flip(x, axes[:2]),
            lambda m, x: m.moveaxis(x, axes[:2], (-1, 0)),
            lambda m, x: m.swapaxes(x, *axes[:2]),
            lambda m, x: m.diagonal(x, offset, *axes[:2]),
            lambda m, x: m.rot90(x, offset, axes[:2]),
        ]
    return rng.choice(steps)


def test_chains_of_views_reach_what_numpy_reaches():
    rng = random.Random(4)
    base = np.arange(4 * 6 * 5, dtype=np.int32).reshape(4, 6, 5)
    on_device, refused = xp.asarray(base), 0
    for _ in range(1500):
        host, x = base, on_device
        for _ in range(4):
            step = random_step(rng, host)
            try:
                host = step(np, host)
            except ValueError:
                refused += 1
                with pytest.raises(ValueError, match="copy=False"):
                    step(xp, x)
                continue
            x = step(xp, x)
            assert x.shape == host.shape
            assert (x.flags["C"], x.flags["F"]) == (host.flags["C"], host.flags["F"])
            if host.size:
                assert x.flags.writable == host.flags.writeable
                assert x._pointer - on_device._pointer == host.ctypes.data - base.ctypes.data
                for extent, ours, theirs in zip(x.shape, x.strides, host.strides, strict=True):
                    assert extent == 1 or ours * 4 == theirs
    assert refused > 20


@pytest.mark.parametrize("dtype", [np.int8, np.complex64])
def test_overlapping_assignments_act_as_if_the_source_were_copied(dtype):
    rng = random.Random(5)
    host = np.arange(120).astype(dtype).reshape(10, 12)
    x = xp.asarray(host)

    def window():
        starts = [rng.randint(0, 3), rng.randint(0, 5)]
        key = tuple(slice(s, s + 4 * k - k + 1, k) for s in starts for k in [rng.randint(1, 2)])
        signs = tuple(slice(None, None, rng.choice([1, -1])) for _ in range(2))
        axes = rng.choice([(0, 1), (1, 0)])
        return lambda a: a[key][signs].transpose(axes)

    for _ in range(40):
        target, source = window(), window()
        target(host)[...] = source(host).copy()
        target(x)[...] = source(x)
        assert_array_equal(x, host)
        assert_array_equal(source(x), source(host))


def test_reshape_copies_only_when_it_must():
    host = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
    x = xp.asarray(host)
    for order in "CFA":
        assert_array_equal(x.T.reshape(6, -1, order=order), host.T.reshape(6, -1, order=order))
    for order in "CFAK":
        assert_array_equal(x.mT.ravel(order), host.mT.ravel(order))
        assert_array_equal(x.T.flatten(order), host.T.flatten(order))
    xp.reshape(x, -1, copy=True)[0] = 7
    x.flatten()[0] = 7
    x.ravel()[1] = 9
    assert x[0, 0].tolist() == [0, 9, 2, 3]


def test_flags_and_empty_views():
    flags = xp.empty((2, 4)).reshape(1, 8, 1).flags
    assert flags.c_contiguous and flags.f_contiguous
    assert xp.empty((2, 0, 3))[:, ::-1].shape == (2, 0, 3)
    assert xp.asnumpy(xp.empty((2, 0, 3))[1, ::-1, 2:]).shape == (0, 1)


def test_a_dtype_view_applies_the_offset_once():
    host = np.arange(24, dtype=np.int32).reshape(3, 8)
    x = xp.asarray(host)
    assert_array_equal(x.ravel()[5:].view(np.uint8), host.ravel()[5:].view(np.uint8))
    assert_array_equal(x[1:, 2:].view(np.int64), host[1:, 2:].view(np.int64))
    with pytest.raises(ValueError, match="contiguous last axis"):
        x.T.view(np.int8)
    with pytest.raises(ValueError, match="multiple of 8"):
        x[0, 1:3].view(np.int64)


def test_real_and_imag_are_views():
    x = xp.asarray([1 + 2j, 3 + 4j, 5 + 6j], xp.complex64)
    x[::-2].imag[...] = 0
    x[1:].real = -1
    assert x.tolist() == [1, -1 + 4j, -1]
    assert x.real.imag.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda m, x: x[2], IndexError),
        (lambda m, x: x[0, -4], IndexError),
        (lambda m, x: x[0, 0, 0], IndexError),
        (lambda m, x: x[..., ...], IndexError),
        (lambda m, x: x[1.0], IndexError),
        (lambda m, x: x[::0], ValueError),
        (lambda m, x: x[0.5:], TypeError),
        (lambda m, x: x.reshape(4, -1), ValueError),
        (lambda m, x: x.reshape(-1, -1), ValueError),
        (lambda m, x: x[:0].reshape(0, -1), ValueError),
        (lambda m, x: m.permute_dims(x, (0, 0)), ValueError),
        (lambda m, x: m.permute_dims(x, (0,)), ValueError),
        (lambda m, x: m.squeeze(x, 0), ValueError),
        (lambda m, x: m.expand_dims(x, 3), np.exceptions.AxisError),
        (lambda m, x: m.broadcast_to(x, (3, 3)), ValueError),
        (lambda m, x: m.broadcast_to(x[0], (-1, 3)), ValueError),
        (lambda m, x: x[0].mT, ValueError),
        (lambda m, x: x[(None,) * 64], (IndexError, ValueError)),
    ],
)
def test_errors_are_numpys(call, error):
    for module in (np, xp):
        with pytest.raises(error):
            call(module, module.empty((2, 3)))


@pytest.mark.parametrize("shape", [(0,), (0, 3), (2, 0), (2, 3, 0)])
def test_an_empty_axis_of_a_mask_fits_any_extent(shape):
    host = np.ones((2, 3, 4), np.int32)
    x, mask = xp.asarray(host), np.zeros(shape, bool)
    assert x[mask].shape == host[mask].shape
    x[mask] = 5
    assert_array_equal(x, host)
