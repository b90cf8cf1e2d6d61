"""The memory classes and the USM interface."""

import types
import weakref

import numpy as np
import pytest

import dpx
from dpx.memory import MemoryUSMDevice, MemoryUSMHost, MemoryUSMShared, as_usm_memory

KINDS = {"shared": MemoryUSMShared, "host": MemoryUSMHost, "device": MemoryUSMDevice}
each_kind = pytest.mark.parametrize("kind", KINDS.values())


class Exporter:
    """Another library's view of `memory`."""

    def __init__(self, memory, **changes):
        self.memory = memory
        self.__sycl_usm_array_interface__ = memory.__sycl_usm_array_interface__ | changes


@pytest.fixture
def counting(queue):
    memory = MemoryUSMDevice(40, queue=queue)
    memory.copy_from_host(np.arange(10, dtype=np.int32))
    return memory


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("nbytes", [0, 1, np.int16(1000), 3 << 20])
def test_contents_go_there_and_back(any_queue, name, nbytes):
    memory = KINDS[name](nbytes, queue=any_queue)
    data = np.random.default_rng(0).bytes(nbytes)
    memory.copy_from_host(data)
    assert bytes(memory) == memory.copy_to_host().tobytes() == data
    assert len(memory) == memory.nbytes == memory.size == nbytes
    assert memory.get_usm_type() == memory.get_usm_type(any_queue) == name
    assert (memory.sycl_queue, memory.reference_obj) == (any_queue, None)


@each_kind
@pytest.mark.parametrize("alignment", [0, 8, 256, 1 << 16])
def test_alignment(kind, alignment):
    assert kind(10, alignment=alignment)._pointer % max(alignment, 128) == 0


@each_kind
def test_bad_sizes(kind):
    with pytest.raises(ValueError, match="-1"):
        kind(-1)
    with pytest.raises(TypeError, match="float"):
        kind(8.0)
    with pytest.raises(ValueError, match="power of two"):
        kind(8, alignment=24)
    for nbytes in 2**62, 2**63 - 1, 2**64:
        with pytest.raises(MemoryError, match="cannot allocate"):
            kind(nbytes, alignment=4096)


def test_only_memory_that_the_host_may_read_has_a_buffer():
    for kind in MemoryUSMShared, MemoryUSMHost:
        memory = kind(3)
        memoryview(memory)[:] = b"abc"
        assert memory.tobytes() == b"abc"
    with pytest.raises(TypeError):
        memoryview(MemoryUSMDevice(3))


def test_a_copy_longer_than_its_buffer_changes_nothing(counting):
    before = bytes(counting)
    for copy in (
        lambda: counting.copy_from_host(bytes(41)),
        lambda: counting.copy_from_device(MemoryUSMDevice(41)),
        lambda: counting.copy_to_host(bytearray(39)),
        lambda: counting.copy_to_host(bytes(40)),
        lambda: counting.copy_from_host(np.zeros(8, np.uint8)[::2]),
        lambda: counting.copy_from_device(Exporter(counting, shape=(4,), strides=(2,))),
    ):
        with pytest.raises(ValueError):
            copy()
    assert bytes(counting) == before


def test_copies_between_contexts_and_onto_themselves(queue, counting):
    apart = dpx.SyclQueue(dpx.SyclContext(queue.sycl_device), queue.sycl_device)
    there = MemoryUSMDevice(40, queue=apart)
    there.copy_from_device(counting)
    assert bytes(there) == bytes(counting)
    counting.copy_from_device(Exporter(counting, shape=(36,), offset=4))
    assert counting.copy_to_host().view(np.int32).tolist() == [*range(1, 10), 9]


def test_a_constructor_shares_its_own_kind_and_copies_others_on_request(counting):
    assert MemoryUSMDevice(counting)._pointer == counting._pointer
    assert bytes(MemoryUSMShared(counting, copy=True)) == bytes(counting)
    with pytest.raises(ValueError, match="copy=True"):
        MemoryUSMShared(counting)


def test_an_offset_applies_exactly_once(counting):
    tail = as_usm_memory(Exporter(counting, typestr="<i4", shape=(5,), offset=5))
    for memory in tail, as_usm_memory(tail), as_usm_memory(Exporter(tail)):
        assert memory.copy_to_host().view(np.int32).tolist() == [5, 6, 7, 8, 9]
    backwards = Exporter(counting, typestr="<i4", shape=(3,), strides=(-2,), offset=7)
    assert as_usm_memory(backwards).copy_to_host().view(np.int32).tolist() == [3, 4, 5, 6, 7]


def test_every_form_of_syclobj(queue, counting):
    context = queue.sycl_context
    wrapper = types.SimpleNamespace(_get_capsule=context._get_capsule)
    for syclobj in context, queue._get_capsule(), wrapper, queue.sycl_device.filter_string:
        assert as_usm_memory(Exporter(counting, syclobj=syclobj)).sycl_queue == queue
    with pytest.raises(TypeError, match="syclobj"):
        as_usm_memory(Exporter(counting, syclobj=None))


def test_read_only_memory_stays_so(queue, counting, kernels):
    frozen = as_usm_memory(Exporter(counting, data=(counting._pointer, True)))
    for write in (
        frozen.memset,
        lambda: frozen.copy_from_host(b"1"),
        lambda: queue.memcpy(frozen, b"1", 1),
        lambda: queue.submit(kernels["slow_fill"], [frozen, 1], [1]),
    ):
        with pytest.raises(ValueError, match="read-only"):
            write()
    assert counting.copy_to_host().view(np.int32).tolist() == list(range(10))


def test_a_foreign_owner_outlives_the_work_on_its_memory(queue, counting, kernels):
    exporter = Exporter(counting)
    alive = weakref.ref(exporter)
    event = queue.submit_async(kernels["slow_fill"], [exporter, 77], [1])
    del exporter
    assert alive() is not None or event.execution_status is dpx.event_status_type.complete
    event.wait()
    assert alive() is None
    assert counting.copy_to_host().view(np.int32)[0] == 77


HOST_BYTES = np.zeros(40, np.uint8)


@pytest.mark.parametrize(
    ("message", "changes"),
    [
        ("version", {"version": 2}),
        ("data", {"data": 12}),
        ("data", {"data": ("12", False)}),
        ("data", {"data": (-8, False)}),
        ("data", {"offset": 2**63}),
        ("not USM", {"data": (0, False)}),
        ("not USM", {"data": (HOST_BYTES.ctypes.data, False)}),
        ("not USM", {"strides": (-(2**30),)}),
        ("overrun", {"strides": (2**36,)}),
        ("typestr", {"typestr": "|O8"}),
        ("typestr", {"typestr": ">i4"}),
        ("typestr", {"typestr": "<f1"}),
        ("shape", {"shape": None}),
        ("shape", {"shape": (-1,)}),
        ("shape", {"shape": (1.0,)}),
        ("shape", {"shape": (1,) * 65}),
        ("shape", {"shape": (2**40, 2**40), "strides": (0, 0)}),
        ("strides", {"strides": (1, 1)}),
        ("offset", {"offset": "0"}),
    ],
)
def test_a_malformed_interface_is_refused(counting, message, changes):
    with pytest.raises(ValueError, match=message):
        as_usm_memory(Exporter(counting, **changes))
