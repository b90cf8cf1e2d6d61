"""asarray, astype and asnumpy: what is copied, what is shared, and where it goes."""

import array

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dpx
import dpx.tensor as xp

CLEAN = np.arange(24, dtype=np.int32).reshape(2, 3, 4)


def unaligned():
    host = np.zeros(CLEAN.nbytes + 1, np.uint8)[1:].view(np.int32).reshape(CLEAN.shape)
    host[...] = CLEAN
    return host


def field():
    records = np.zeros(CLEAN.shape, [("tag", "u1"), ("value", "i4")])
    records["value"] = CLEAN
    return records["value"]


HOST_ARRAYS = {
    "reversed": CLEAN[::-1, :, ::-2],
    "permuted": CLEAN.transpose(1, 2, 0),
    "fortran": np.asfortranarray(CLEAN),
    "broadcast": np.broadcast_to(CLEAN[0, :, :1], (2, 3, 4)),
    "big-endian": CLEAN.astype(">i4"),
    "unaligned": unaligned(),
    "field": field(),
    "read-only": np.frombuffer(CLEAN.tobytes(), np.int32),
    "0-d": np.array(7, np.int32),
    "scalar": np.int32(7),
    "empty": CLEAN[:, :0],
    "lists": CLEAN.tolist(),
    "buffer": array.array("i", range(5)),
    "range": range(3),
}


@pytest.mark.parametrize("name", HOST_ARRAYS)
def test_host_arrays_of_every_kind_give_the_same_values(name):
    given = HOST_ARRAYS[name]
    expected = np.asarray(given)
    expected = expected.astype(expected.dtype.newbyteorder("="))
    assert_array_equal(xp.asnumpy(xp.asarray(given)), expected, strict=True)
    assert_array_equal(xp.zeros((), xp.int32) + np.asarray(given), expected)


def test_a_memmap_is_read(tmp_path):
    CLEAN.tofile(tmp_path / "data")
    assert_array_equal(xp.asarray(np.memmap(tmp_path / "data", np.int32, "r")), CLEAN.ravel())


def test_host_data_is_copied_both_ways():
    host = CLEAN.copy()
    x = xp.asarray(host, usm_type="shared")
    host[...] = 0
    np.asarray(x)[...] = 0
    assert_array_equal(x, CLEAN)
    np.asarray(x, copy=False)[0, 0, 0] = 5
    assert x[0, 0, 0] == 5
    with pytest.raises(ValueError, match="copy=False"):
        np.asarray(x, np.int64, copy=False)


def test_copy_false_shares_or_raises(queue):
    host = CLEAN.copy()
    if not queue.sycl_device.has_aspect_usm_system_allocations:
        with pytest.raises(ValueError, match="reaches host memory"):
            xp.asarray(host, copy=False)
        return
    x = xp.asarray(host[::-1, 1:], copy=False)
    x[0] = -1
    assert (host[1, 1:] == -1).all() and (host[0] == CLEAN[0]).all()
    assert not xp.asarray(HOST_ARRAYS["read-only"], copy=False).flags.writable

    large = np.zeros(1 << 22, np.int32)
    shared = xp.asarray(large, copy=False)
    for count in range(1, 10):  # NumPy cannot wait for a queue, so each call has finished
        shared += 1
        assert large[-1] == count


@pytest.mark.parametrize(
    "call",
    [
        lambda: xp.asarray([1], copy=False),
        lambda: xp.asarray(CLEAN, xp.int64, copy=False),
        lambda: xp.asarray(CLEAN, usm_type="device", copy=False),
        lambda: xp.asarray(HOST_ARRAYS["big-endian"], copy=False),
        lambda: xp.asarray(HOST_ARRAYS["unaligned"], copy=False),
        lambda: xp.asarray(xp.empty(3, xp.int8), xp.int16, copy=False),
        lambda: xp.asarray(xp.empty((2, 3)), order="F", copy=False),
        lambda: xp.asarray(xp.empty(3), usm_type="host", copy=False),
    ],
)
def test_copy_false_never_copies(call):
    with pytest.raises(ValueError, match="copy=False"):
        call()


def test_an_array_is_returned_as_it_is_if_it_fits():
    x = xp.asarray(CLEAN)
    assert xp.asarray(x) is x
    assert xp.astype(x, xp.int32, copy=False) is x
    for copy in (xp.asarray(x, copy=True), x.astype(xp.int32), xp.array(x), x.copy()):
        assert copy._pointer != x._pointer
        assert_array_equal(copy, CLEAN)


@pytest.mark.parametrize("order", "CFAK")
def test_orders_are_numpys(order):
    for host in (CLEAN, CLEAN.T, CLEAN.transpose(1, 0, 2)):
        expected = tuple(stride // 4 for stride in np.array(host, order=order).strides)
        assert xp.array(xp.asarray(host), order=order).strides == expected
        assert xp.empty_like(xp.asarray(host), order=order).strides == expected


def test_sequences_of_arrays_are_joined_on_the_device(any_queue):
    x = xp.asarray([1, 2], xp.int32, sycl_queue=any_queue)
    joined = xp.asarray([[x, x[::-1]], [[5, x[0]], np.int32([7, 8])]])
    assert joined.tolist() == [[[1, 2], [2, 1]], [[5, 1], [7, 8]]]
    assert joined.sycl_queue == any_queue
    with pytest.raises(ValueError, match="differ in shape"):
        xp.asarray([x, x[:1]])


def test_moving_to_another_queue_shares_and_to_another_context_copies(any_queue):
    x = xp.asarray(CLEAN)
    near = x.to_device(any_queue)
    assert (near._pointer, near.device) == (x._pointer, xp.Device(any_queue))
    device = any_queue.sycl_device
    far = x.T.to_device(dpx.SyclQueue(dpx.SyclContext(device), device))
    assert far.sycl_context != x.sycl_context
    assert_array_equal(far, CLEAN.T)
    with pytest.raises(ValueError, match="to_device"):
        far + x.T


def test_without_fp64_the_default_is_single_and_double_is_refused(monkeypatch):
    monkeypatch.setenv("DPX_TARGET", "intel-gpu-no-fp64")
    made = [xp.asarray([0.5]), xp.asarray(np.ones(2)), xp.empty(1), xp.full(1, 0.5)]
    made += [xp.arange(2.0), xp.linspace(0, 1, 2), xp.usm_ndarray(1)]
    assert {x.dtype for x in made} == {xp.dtype("float32")}
    assert (made[0] + np.ones(1)).dtype == xp.float32
    assert xp.asarray(1j).dtype == xp.complex64
    assert "float64" not in xp.__array_namespace_info__().dtypes()
    for make in (xp.asarray, xp.empty, xp.zeros, xp.arange):
        with pytest.raises(ValueError, match="fp64"):
            make(1, dtype=xp.float64)


def test_bad_input_is_refused():
    endless = []
    endless.append(endless)
    for given, error in [
        ("text", TypeError),
        (None, TypeError),
        ([1, None], TypeError),
        (np.zeros(2, "datetime64[s]"), TypeError),
        (np.ma.masked_array([1, 2], [0, 1]), TypeError),
        (2**64, OverflowError),
        ([[1], [1, 2]], ValueError),
        (endless, ValueError),
    ]:
        with pytest.raises(error):
            xp.asarray(given)
    with pytest.raises(TypeError, match="mask"):
        xp.add(xp.ones(2), np.ma.masked_array([1, 2], [0, 1]))
    with pytest.raises(OverflowError):
        xp.asarray(300, xp.uint8)
    with pytest.raises(TypeError, match="safe"):
        xp.empty(2).astype(xp.int8, casting="safe")
    with pytest.raises(ValueError, match="usm_type"):
        xp.asarray(1, usm_type="global")


def test_dpx_copy_numpy_turns_sharing_off(monkeypatch):
    host = np.zeros(3, np.float32)
    monkeypatch.setenv("DPX_COPY_NUMPY", "1")
    copied = xp.from_dlpack(host)
    host[:] = 1
    assert xp.asnumpy(copied).tolist() == [0, 0, 0]
    with pytest.raises(ValueError, match="copy=False needs"):
        xp.asarray(host, copy=False)
