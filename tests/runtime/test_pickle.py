"""Devices and queues pickle by identity, and memory by value."""

import copy
import pickle

import pytest

import dpx
from dpx.memory import MemoryUSMDevice, MemoryUSMHost, MemoryUSMShared

# Shared memory holding b"dpx" on a device's default queue, as the first release wrote it.
FORMAT_1 = (
    b"cdpx.memory._memory\n_restore_memory\n(I1\nVshared\n"
    b"cdpx.runtime._core\n_restore_queue\n(I1\n"
    b"cdpx.runtime._core\n_restore_device\n(I1\nV%s\ntR(Vin_order\ntNtRC\x03dpxtR."
)


def round_trip(obj):
    return pickle.loads(pickle.dumps(obj))


def test_identity_in_one_process(queue, any_queue):
    device = queue.sycl_device
    for obj in queue, any_queue, device, device.sycl_platform, queue.sycl_context:
        assert round_trip(obj) == obj == copy.deepcopy(obj)


def test_another_process_gets_one_like_queue_for_each(run_script, queue):
    timed = dpx.SyclQueue(property="enable_profiling")
    script = """
        import pickle, sys
        default, timed, again = (pickle.loads(bytes.fromhex(text)) for text in sys.argv[1:])
        import dpx
        assert default is dpx.get_device_cached_queue()
        assert timed == again and timed.has_enable_profiling and not timed.is_in_order
        print(pickle.dumps(timed).hex())
    """
    result = run_script(script, *(pickle.dumps(q).hex() for q in (queue, timed, timed)))
    assert pickle.loads(bytes.fromhex(result.stdout)) == timed


@pytest.mark.parametrize("kind", [MemoryUSMShared, MemoryUSMHost, MemoryUSMDevice])
@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("data", [b"", b"payload"])
def test_memory_is_copied(queue, kind, protocol, data):
    memory = kind(len(data), queue=queue)
    memory.copy_from_host(data)
    restored = pickle.loads(pickle.dumps(memory, protocol))
    memory.memset(0)
    assert (type(restored), bytes(restored), restored.sycl_queue) == (kind, data, queue)


@pytest.mark.parametrize("kind", [MemoryUSMShared, MemoryUSMDevice])
def test_protocol_5_leaves_the_data_out_of_band(queue, kind):
    memory, buffers = kind(100_000, queue=queue), []
    memory.memset(9)
    header = pickle.dumps(memory, 5, buffer_callback=buffers.append)
    assert len(header) < 1000
    assert bytes(pickle.loads(header, buffers=buffers)) == bytes([9]) * 100_000


def test_format_1_opens_and_a_later_format_says_to_upgrade(queue):
    saved = FORMAT_1 % queue.sycl_device.filter_string.encode()
    memory = pickle.loads(saved)
    assert (type(memory), bytes(memory), memory.sycl_queue) == (MemoryUSMShared, b"dpx", queue)
    with pytest.raises(ValueError, match="format 2.*upgrade"):
        pickle.loads(saved.replace(b"I1", b"I2"))


def test_what_has_no_meaning_elsewhere_is_refused(queue, kernels):
    for obj in dpx.SyclEvent(), dpx.SyclContext(queue.sycl_device), kernels["spin"]:
        with pytest.raises(TypeError, match="pickled"):
            pickle.dumps(obj)


def test_errors_keep_their_code_and_log():
    error = round_trip(dpx.SyclProgramCompilationError("no", code=7, log="line 1"))
    assert (str(error), error.code, error.log) == ("no", 7, "line 1")
