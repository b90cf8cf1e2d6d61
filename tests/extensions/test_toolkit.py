"""Dispatch, new arrays, views, the indexer, overlap and the common queue, against NumPy."""

import gc
import itertools

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal

import dpx
import dpx.memory
import dpx.tensor as dpt

CUBE = np.arange(60, dtype=np.int32).reshape(3, 4, 5)


def random_view(rng, x):
    key = tuple(slice(rng.integers(2), None, rng.choice([1, 1, 2, -1])) for _ in x.shape)
    return np.permute_dims(x[key], tuple(rng.permutation(x.ndim).tolist()))


def test_dispatch_reaches_every_dtype(toolkit):
    for dtype in map(np.dtype, "?bBhHiIlLefdFD"):
        assert toolkit.typenum_among_all(np.zeros(1, dtype)) == dtype.num
    assert [toolkit.size_of(np.dtype(code).num) for code in "bhilf"] == [1, 2, 4, 8, 4]
    for x in (np.ones(2, "f4"), np.ones(2, "f8")):
        assert toolkit.returned_by_dispatch(x) is x


def test_other_dtypes_are_named_beside_those_that_would_do(toolkit):
    with pytest.raises(TypeError, match="array of float32 or float64, got one of int32"):
        toolkit.returned_by_dispatch(CUBE)
    with pytest.raises(TypeError, match="int8, int16, int32, int64 or float32, got one of bool"):
        toolkit.size_of(0)
    with pytest.raises(TypeError, match="got one of type number 99"):
        toolkit.size_of(99)
    with pytest.raises(TypeError, match="array of float32, got one of int32"):
        toolkit.as_float(CUBE)


def test_new_arrays(toolkit, any_queue, queue, host_route):
    x = toolkit.empty(any_queue, [2, 0], np.dtype("F").num)
    assert (x.shape, x.dtype, x.sycl_queue) == ((2, 0), np.complex64, any_queue)
    with pytest.raises(ValueError, match="99 is not a type number"):
        toolkit.empty(any_queue, [1], 99)
    for kind in ("device", "shared", "host"):
        like = dpt.zeros((2, 3), dtype="f4", usm_type=kind, sycl_queue=any_queue).T
        made = toolkit.empty_like(like), toolkit.empty_like(like, 1), toolkit.mask_like(like)
        assert [x.dtype for x in made] == [np.float32, np.int8, np.bool]
        for x in made:
            assert (x.shape, x.strides, x.usm_type, x.sycl_queue) == (
                (3, 2),
                (2, 1),
                kind,
                any_queue,
            )
    x = toolkit.empty_like(CUBE.astype(">i2"))
    assert (x.shape, x.dtype, x.usm_type, x.sycl_queue) == (CUBE.shape, np.int16, "device", queue)


def test_slices_are_pythons(toolkit, array_of):
    x, bounds = array_of(CUBE)[::-1], [None, -(2**63), -2, 0, 1, 4, 2**63 - 1]
    for key in itertools.product(bounds, bounds, [1, 3, -1, -2, 2**63 - 1, -(2**63)]):
        assert_array_equal(
            np.asarray(toolkit.slice(x, -2, *key)), CUBE[::-1, slice(*key)], strict=True
        )


def test_views(toolkit, array_of):
    x = array_of(CUBE)
    for view, expected, writable in [
        (toolkit.select(x, 1, -1), CUBE[:, -1], True),
        (toolkit.select(x[0, 0], 0, 2), CUBE[0, 0, 2, ...], True),
        (toolkit.transpose(x, []), CUBE.T, False),
        (toolkit.transpose(x, [1, -1, 0]), CUBE.transpose(1, 2, 0), False),
        (toolkit.reshape(x[1:], [5, 8]), CUBE[1:].reshape(5, 8), True),
        (toolkit.broadcast_to(x[:, :1], [2, 3, 4, 5]), np.tile(CUBE[:, :1], (2, 1, 4, 1)), False),
        (toolkit.as_strided(x[1], [4], [-6], 18), CUBE[1].diagonal()[::-1], True),
    ]:
        assert type(view) is type(x)
        assert_array_equal(np.asarray(view), expected, strict=True)
        assert np.shares_memory(view, x)
        assert view.flags.writeable == writable


def test_a_view_keeps_its_array_alive(toolkit, array_of):
    view = toolkit.select(array_of(CUBE), 0, 1)
    gc.collect()
    assert_array_equal(np.asarray(view) + np.asarray(array_of(0 * CUBE))[0], CUBE[1])


def test_impossible_views(toolkit, array_of):
    x = array_of(CUBE)
    for error, message, call, *arguments in [
        (IndexError, "axis 3 is out of bounds", toolkit.slice, x, 3, 0, 1, 1),
        (ValueError, "step cannot be zero", toolkit.slice, x, 0, 0, 1, 0),
        (IndexError, r"index 3 .* axis 0 of shape \(3, 4, 5\)", toolkit.select, x, 0, 3),
        (IndexError, "index -4", toolkit.select, x, 0, -4),
        (ValueError, r"axes \(0, 0, 1\)", toolkit.transpose, x, [0, 0, 1]),
        (ValueError, "axes", toolkit.transpose, x, [0, 1, 2, 2]),
        (ValueError, "C-contiguous", toolkit.reshape, x[::2], [40]),
        (ValueError, r"to \(59,\)", toolkit.reshape, x, [59]),
        (ValueError, "cannot reshape", toolkit.reshape, x, [-6, -10]),
        (ValueError, r"\(3, 4, 5\) to \(4, 5\)", toolkit.broadcast_to, x, [4, 5]),
        (ValueError, "do not broadcast", toolkit.broadcast_shape, x, x[:2]),
        (ValueError, "does not fit", toolkit.as_strided, x[1], [21], [], 0),
        (ValueError, "does not fit", toolkit.as_strided, x[1], [1], [], -1),
        (ValueError, "does not fit", toolkit.as_strided, x, [1], [], 2**62),
        (ValueError, "2 strides for 1", toolkit.as_strided, x, [1], [1, 1], 0),
    ]:
        with pytest.raises(error, match=message):
            call(*arguments)


def test_broadcast_shape(toolkit):
    for first, second in [((), ()), ((3, 1), (4,)), ((1,), (2, 0)), ((5, 1, 2), (1, 1))]:
        found = toolkit.broadcast_shape(np.empty(first), np.empty(second))
        assert tuple(found) == np.broadcast_shapes(first, second)


@pytest.mark.parametrize("queue_first", [False, True])
@pytest.mark.parametrize("dtype", ["i4", ">i4"])
def test_a_write_to_a_view_reaches_its_array(toolkit, array_of, dtype, queue_first):
    x, expected = array_of(CUBE.astype(dtype)), CUBE.copy()
    expected[1] = -1
    assert_array_equal(dpt.asnumpy(toolkit.set_row_then_copy(x, 1, 255, queue_first)), expected)
    assert_array_equal(np.asarray(x), expected)
    assert [toolkit.rows_overlap(x, 0, row) for row in (0, 1)] == [True, False]


def test_python_cannot_write_to_a_view_of_a_packed_copy(toolkit):
    view = toolkit.select(CUBE.astype(">i4"), 0, 1)
    assert_array_equal(view, CUBE[1])
    assert not view.flags.writeable


def test_the_indexer_visits_numpys_elements(toolkit):
    rng = np.random.default_rng(0)
    for _ in range(200):
        shape = rng.integers(1, 6, rng.integers(1, 6))
        x = random_view(rng, np.arange(shape.prod()).reshape(shape))
        other = [n if rng.random() < 0.7 else 1 for n in x.shape[rng.integers(x.ndim + 1) :]]
        y = np.arange(np.prod(other, dtype=int)).reshape(other)
        expected = [(a - x.flat[0], b) for a, b in np.broadcast(x, y)]
        assert list(map(tuple, toolkit.offsets(x, y, range(x.size)))) == expected
        assert toolkit.walks_in_order(x, y) == (expected == [(i, i) for i in range(x.size)])
    assert toolkit.offsets(np.array(1), np.array(2), [0]) == [[0, 0]]


@pytest.mark.parametrize(
    "shape",
    [(2, 2**30), (2, 2**30 - 1), (46341, 46339), (715827882, 3), (3, 2**30 + 1), (2**40, 7)],
)
def test_the_indexer_divides_large_indices_exactly(toolkit, shape):
    x = as_strided(np.zeros(1, np.int8), shape, (1, 0))  # never read
    y = as_strided(x, shape, (0, 1))
    indices = [i for edge in (shape[1], x.size - shape[1], x.size - 1) for i in (edge - 1, edge)]
    assert toolkit.offsets(x, y, indices) == [list(divmod(i, shape[1])) for i in indices]


def test_the_indexers_limits(toolkit):
    x = np.zeros((2,) * 17 + (1,) * 47, np.int8)
    assert toolkit.offsets(x, x, [12345]) == [[12345, 12345]]
    assert toolkit.offsets(x[0].T, x[0].T, [1]) == [[2**15] * 2]
    with pytest.raises(ValueError, match="more than 16 axes"):
        toolkit.offsets(x.T, x.T, [])
    with pytest.raises(ValueError, match=r"shape \(3, 4, 5\) to \(4, 5\)"):
        toolkit.offsets(CUBE[0], CUBE, [])


def test_overlap(toolkit, array_of):
    rng, x = np.random.default_rng(0), array_of(CUBE)
    found = set()
    for _ in range(200):
        a, b = (random_view(rng, x[rng.integers(3) :]) for _ in range(2))
        first, second = np.asarray(a), np.asarray(b)  # each value names its element
        shared = bool(np.isin(first, second).any())
        expected = shared, shared and np.array_equal(first, second)
        assert toolkit.overlap(a, b) == expected
        found.add(expected)
    assert found >= {(False, False), (True, False)}
    assert toolkit.overlap(x, x[...]) == (True, True)
    assert toolkit.overlap(x, x.view(np.int8)) == (True, False)
    assert toolkit.overlap(x, array_of(CUBE)) == toolkit.overlap(x[:0], x) == (False, False)


def test_overlap_between_libraries_and_with_memory(toolkit):
    x = dpt.arange(6, usm_type="host")
    host = np.asarray(x, copy=False)
    assert toolkit.overlap(x, host) == (True, True)
    assert toolkit.overlap(x[:3], host[3:]) == (False, False)
    assert toolkit.overlaps_memory(x[5:], x.usm_data)
    assert not toolkit.overlaps_memory(x, dpx.memory.MemoryUSMHost(8))


def test_the_common_queue(toolkit, queue, any_queue, second_queue, host_route):
    here, there, far = (dpt.ones(1, sycl_queue=q) for q in (queue, any_queue, second_queue))
    assert toolkit.common_queue([]) == toolkit.common_queue([CUBE, CUBE]) == queue
    assert toolkit.common_queue([CUBE, there, here]) == any_queue
    assert toolkit.common_queue([CUBE, far]) == second_queue
    with pytest.raises(ValueError, match="to_device"):
        toolkit.common_queue([here, CUBE, far])


def test_wrapped_and_read_only_memory(toolkit, any_queue):
    block, out = (dpx.memory.MemoryUSMDevice(n, queue=any_queue) for n in (6, 4))
    block.copy_from_host(b"abcdef")
    frozen = toolkit.wrap_read_only(toolkit.wrap_memory(block, 2))
    del block
    toolkit.copy_memory(out, frozen)
    assert bytes(out.copy_to_host()) == b"cdef"
    with pytest.raises(ValueError, match="read-only"):
        toolkit.copy_memory(frozen, out)


def test_an_array_that_an_extension_keeps_spoils_no_other_call(toolkit, host_route):
    x = np.zeros(4, np.int8)
    held = toolkit.Held(x)
    x[:] = 1
    assert toolkit.copy(x).tolist() == [1] * 4
    toolkit.set_bytes(x[2:], 2)
    assert held.copy().tolist() == x.tolist() == [1, 1, 2, 2]
