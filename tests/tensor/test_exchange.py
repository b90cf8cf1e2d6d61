"""DLPack and the USM interface, with NumPy, dpctl and tensors made by hand."""

import ctypes
import gc
import threading
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dpx
import dpx.tensor as xp

HOST = np.arange(24, dtype=np.int32).reshape(4, 6)
VIEWS = {
    "whole": lambda x: x,
    "fortran": lambda x: x.T,
    "offset": lambda x: x.reshape(-1)[5:],
    "reversed": lambda x: x[2::-1, 4:0:-2],
    "0-d": lambda x: x[1, 2, ...],
    "empty": lambda x: x[:0],
}
views = pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)


class Through:
    """Hides an array's type, so that only the protocol is left."""

    def __init__(self, x):
        self.__dlpack__, self.__dlpack_device__ = x.__dlpack__, x.__dlpack_device__


@views
def test_numpy_shares_host_readable_memory(view):
    x, expected = xp.asarray(HOST, usm_type="shared"), HOST.copy()
    theirs = np.from_dlpack(view(x), device="cpu", copy=False)
    assert_array_equal(theirs, view(HOST), strict=True)
    theirs[...] = view(expected)[...] = -1
    assert_array_equal(x, expected)


@views
def test_numpy_shares_device_memory_only_on_a_cpu(view, queue):
    x = view(xp.asarray(HOST))
    np.from_dlpack(x, device="cpu", copy=True)[...] = -1
    assert_array_equal(np.from_dlpack(x, device="cpu"), view(HOST), strict=True)
    if queue.sycl_device.is_cpu:
        np.from_dlpack(x, device="cpu", copy=False)[...] = -1
        assert (np.asarray(x, copy=False) == -1).all()
        return
    with pytest.raises(BufferError, match="copy=False"):
        np.from_dlpack(x, device="cpu", copy=False)
    with pytest.raises(ValueError, match="copy=False"):
        np.asarray(x, copy=False)


@views
def test_numpys_memory_is_shared_where_the_device_reaches_it(view, queue):
    host, expected = HOST.copy(), HOST.copy()
    x, copied = xp.from_dlpack(view(host)), xp.from_dlpack(view(host), copy=True)
    assert_array_equal(xp.asnumpy(x), view(HOST), strict=True)
    x[...] = -1
    if queue.sycl_device.has_aspect_usm_system_allocations:
        view(expected)[...] = -1
    assert_array_equal(host, expected)
    assert_array_equal(copied, view(HOST))


@views
@pytest.mark.parametrize("wrap", [Through, lambda x: x], ids=["capsule", "direct"])
def test_dpx_shares_its_own_memory(view, wrap):
    x, expected = xp.asarray(HOST), HOST.copy()
    xp.from_dlpack(wrap(view(x)), copy=True)[...] = -2
    shared = xp.from_dlpack(wrap(view(x)), copy=False)
    shared[...] = view(expected)[...] = -1
    shared.device.wait()
    assert_array_equal(x, expected)


@pytest.mark.parametrize("code", "?bhilBHILefF")
def test_dtypes_survive(code):
    host = np.ones(3, code)
    back = np.from_dlpack(xp.from_dlpack(host, copy=True), device="cpu")
    assert_array_equal(back, host, strict=True)


def test_read_only_travels_both_ways(queue):
    x = xp.asarray(HOST, usm_type="host")
    x.flags.writable = False
    assert not np.from_dlpack(x, device="cpu").flags.writeable
    assert not xp.from_dlpack(Through(x)).flags.writable
    with pytest.raises(BufferError, match="read-only"):
        x.__dlpack__()
    if queue.sycl_device.has_aspect_usm_system_allocations:
        assert not xp.from_dlpack(np.broadcast_to(HOST, (2, 4, 6))).flags.writable


def test_a_stream_waits_for_pending_work(any_queue):
    x = xp.zeros(1 << 22, xp.int32)
    alias = xp.from_dlpack(Through(x)).to_device(any_queue)  # its work is tracked apart from x's
    for _ in range(20):
        x += 1
    x.__dlpack__(stream=any_queue)
    assert (alias[-1] + 1).item() == 21


def test_another_context_exports_a_copy(queue):
    device = queue.sycl_device
    x = xp.asarray(HOST, device=dpx.SyclQueue(dpx.SyclContext(device), device))
    assert_array_equal(xp.from_dlpack(Through(x)), HOST)
    with pytest.raises(BufferError, match="default context"):
        x.__dlpack__(copy=False)


def test_bad_requests_are_refused():
    x = xp.asarray(HOST)
    for call, error in [
        (lambda: xp.usm_ndarray.__dlpack__(xp.usm_ndarray), TypeError),
        (lambda: xp.usm_ndarray.__dlpack_device__(xp.usm_ndarray), TypeError),
        (lambda: x.__dlpack__(max_version=1), TypeError),
        (lambda: x.__dlpack__(stream="fast"), TypeError),
        (lambda: x.__dlpack__(dl_device=(7, 0)), BufferError),
        (lambda: xp.from_dlpack([1]), AttributeError),
    ]:
        with pytest.raises(error):
            call()


class Tensor(ctypes.Structure):
    """DLPack's versioned tensor over HOST, and its producer."""

    Deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
    _fields_ = (
        *[(name, ctypes.c_uint32) for name in ("major", "minor")],
        ("owner", ctypes.c_void_p),
        ("deleter", Deleter),
        ("flags", ctypes.c_uint64),
        ("data", ctypes.c_void_p),
        *[(name, ctypes.c_int32) for name in ("device_type", "device_id", "ndim")],
        *[(name, ctypes.c_uint8) for name in ("code", "bits")],
        ("lanes", ctypes.c_uint16),
        *[(name, ctypes.POINTER(ctypes.c_int64)) for name in ("shape", "strides")],
        ("byte_offset", ctypes.c_uint64),
    )

    def __init__(self, **changes):
        self.deleted = []
        fields = {"major": 1, "data": HOST.ctypes.data, "device_type": 1, "ndim": 1, "bits": 32}
        fields |= {"lanes": 1, "shape": one(3), "deleter": self.Deleter(self.deleted.append)}
        super().__init__(**fields | changes)
        prototype = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)
        new = prototype(("PyCapsule_New", ctypes.pythonapi))
        self.capsule = new(ctypes.addressof(self), b"dltensor_versioned", None)

    def __dlpack__(self, **options):
        return self.capsule

    def __dlpack_device__(self):
        return 1, 0


def one(value):
    return (ctypes.c_int64 * 1)(value)


def test_a_foreign_tensor_is_used_once_and_given_back_once(queue):
    tensor = Tensor(byte_offset=20)
    assert xp.from_dlpack(tensor).tolist() == [5, 6, 7]
    queue.wait()
    with pytest.raises(BufferError, match="not used yet"):
        xp.from_dlpack(tensor)
    assert tensor.deleted == [ctypes.addressof(tensor)]


@pytest.mark.parametrize(
    "changes",
    [
        {"major": 2},
        {"ndim": -1},
        {"ndim": 1000},
        {"shape": None},
        {"shape": one(-1)},
        {"shape": one(2**62)},
        {"strides": one(2**62)},
        {"strides": one(-(2**50))},
        {"data": None},
        {"byte_offset": 2**64 - 4},
        {"lanes": 4},
        {"code": 4, "bits": 16},
        {"device_type": 7},
        {"device_type": 14, "device_id": 99},
        {"device_type": 14},
    ],
    ids=lambda changes: "-".join(changes),
)
def test_a_malformed_tensor_is_refused(changes):
    tensor = Tensor(**changes)
    with pytest.raises(BufferError):
        xp.from_dlpack(tensor)
    gc.collect()
    assert len(tensor.deleted) == ("used_" in repr(tensor.capsule))


@pytest.mark.parametrize("version", [None, (1, 0)])
def test_a_capsule_keeps_its_array_exactly_as_long_as_it_lives(version):
    x = xp.asarray(HOST, usm_type="host")
    capsules, alive = [x.__dlpack__(max_version=version)], weakref.ref(x)
    del x
    assert alive() is not None
    thread = threading.Thread(target=capsules.clear)
    thread.start()
    thread.join()
    assert alive() is None


def test_exchanges_do_not_leak_and_may_outlive_the_script(run_script):
    run_script("""
        import numpy as np
        import dpx.tensor as xp
        from process_memory import resident

        def churn(count):
            for i in range(count):
                x.__dlpack__(max_version=(1, 0) if i % 2 else None)
                if i % 5 == 0:
                    xp.from_dlpack(np.from_dlpack(x, device="cpu"))
            return resident()

        x = xp.empty((2,) * 8, xp.int8, usm_type="host")
        before = churn(5_000)
        assert churn(100_000) - before < 2**21
        kept = x.__dlpack__(), np.from_dlpack(x, device="cpu"), xp.from_dlpack(np.ones(3, "i4"))
    """)


@views
def test_the_usm_interface_shares_memory(view):
    class Exporter:
        def __init__(self, x):
            self.x, self.__sycl_usm_array_interface__ = x, x.__sycl_usm_array_interface__

    x = view(xp.asarray(HOST))
    x.flags.writable = False
    shared = xp.asarray(Exporter(x), copy=False)
    assert_array_equal(shared, view(HOST))
    assert not shared.flags.writable
    assert shared._pointer == x._pointer or not x.size


def test_dpctl_both_ways(run_script, queue, their_tensor):
    if queue.sycl_device.backend.name == "cuda":
        pytest.skip("dpctl's wheel has no kernels for a CUDA device")
    run_script(f"""
        import numpy as np
        import dpx.tensor as xp
        import {their_tensor} as dpt

        host = np.arange(24, dtype=np.int32).reshape(4, 6)
        keys = [np.s_[...], np.s_[1:], np.s_[2::-1, 4:0:-2]]
        for source, sink in [(xp, dpt), (dpt, xp)]:
            for route in (sink.from_dlpack, sink.asarray):
                for order, key in [(order, key) for order in "CF" for key in keys]:
                    if route is dpt.asarray and key is keys[2]:
                        continue  # it ignores the interface's offset, and so negative strides
                    x, expected = source.asarray(host, order=order), host.copy()
                    shared = route(x[key], copy=False)
                    assert isinstance(shared, sink.usm_ndarray)
                    assert shared.flags.writable
                    assert np.array_equal(sink.asnumpy(shared), host[key])
                    shared[...] = expected[key] = -1
                    shared.sycl_queue.wait()
                    assert np.array_equal(source.asnumpy(x), expected)
                x.flags.writable = False
                assert not route(x).flags.writable, (source, route)
        theirs = dpt.asarray(host)
        assert np.array_equal(xp.asarray(host) + theirs, 2 * host)
        xp.asarray(host).__dlpack__(stream=theirs.sycl_queue)
    """)
