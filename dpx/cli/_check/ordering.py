"""Memory, exchange and ordering. A slow kernel writes late, so a missing wait shows old values."""

import functools
import pickle
import tempfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any

import numpy as np

import dpx
import dpx.tensor as dpt
from dpx.cli._check import front_ends
from dpx.cli._check.cases import Case, Outcome

_SIZE = 100_003  # int32s: more than dpx copies without the driver
_SOURCE = """
kernel void late_copy(global int *out, global const int *in, int size) {
    uint x = 1;  // never 0, and nothing that a compiler can shortcut
    for (int i = 0; i < 2000000; ++i) {
        x ^= x << 13;
        x ^= x >> 17;
        x ^= x << 5;
    }
    for (int i = get_global_id(0); x && i < size; i += 16) out[i] = in[i];
}
"""
_VALUES = np.arange(_SIZE, dtype="int32")


def _late_copy(x: Any, queue: dpx.SyclQueue, usm_type: str = "device") -> Any:
    """Return an array that holds -1 for some milliseconds, and then what `x` does at that time."""
    out = dpt.full(_SIZE, -1, dtype="int32", usm_type=usm_type, sycl_queue=queue)
    kernel = dpx.program.create_program_from_source(queue, _SOURCE).get_sycl_kernel("late_copy")
    queue.submit_async(kernel, [out, x, _SIZE], [16])
    return out


def _late(queue: dpx.SyclQueue, usm_type: str = "device") -> Any:
    source = dpt.asarray(_VALUES, sycl_queue=queue)
    source.flags.writable = False
    return _late_copy(source, queue, usm_type)


def _another(queue: dpx.SyclQueue, kind: str = "default") -> dpx.SyclQueue:
    return dpx.SyclQueue(queue.sycl_context, queue.sycl_device, property=kind)


def _borrowed(x: Any, **options: Any) -> Any:
    """Return an array in the same memory whose work dpx cannot relate to that on `x`."""
    capsule = x.__dlpack__(**options)
    return dpt.from_dlpack(
        SimpleNamespace(__dlpack__=lambda **_: capsule, __dlpack_device__=x.__dlpack_device__)
    )


def _copies(usm_type: str, queue: dpx.SyclQueue) -> Outcome:
    x = _late(queue, usm_type)
    y = dpt.empty_like(x, usm_type="device")
    queue.prefetch(x)
    queue.memcpy_async(y, x, x.nbytes)
    queue.memset_async(y, 0, 8)
    return dpt.asnumpy(y), np.where(_VALUES < 2, 0, _VALUES)


def _system_call(usm_type: str, queue: dpx.SyclQueue) -> Outcome:
    with tempfile.TemporaryFile() as file:
        file.write(np.asarray(_late(queue, usm_type), copy=False).data)
        file.write(np.from_dlpack(_late(queue, usm_type), device="cpu").data)
        file.write(_late(queue, usm_type).usm_data)
        file.seek(0)
        return np.fromfile(file, "int32"), np.tile(_VALUES, 3)


def _pickles(queue: dpx.SyclQueue) -> Outcome:
    with tempfile.TemporaryFile() as file:
        pickle.dump([_late(queue), _late(queue, "shared").usm_data], file, protocol=5)
        file.seek(0)
        array, memory = pickle.load(file)
    return [dpt.asnumpy(array), memory.copy_to_host().view("int32")], [_VALUES] * 2


def _host_atomics(queue: dpx.SyclQueue) -> Outcome:
    index = dpt.asarray(_VALUES % 16, usm_type="host", sycl_queue=queue)
    totals = front_ends.block_bincount(index)
    np.add.at(totals[::-1], index, 1)
    counts = np.bincount(_VALUES % 16)
    return dpt.asnumpy(totals), counts + counts[::-1]


def _read_after_write(kind: str, queue: dpx.SyclQueue) -> Outcome:
    return dpt.asnumpy(_late_copy(_late(_another(queue, kind)), queue) + 1), _VALUES + 1


def _write_after_read(queue: dpx.SyclQueue) -> Outcome:
    x = dpt.asarray(_VALUES, sycl_queue=_another(queue))
    copy = _late_copy(x, _another(queue))
    x += 1
    return [dpt.asnumpy(copy), dpt.asnumpy(x)], [_VALUES, _VALUES + 1]


def _reuse(queue: dpx.SyclQueue) -> Outcome:
    copy = _late(_another(queue))  # its source goes back to the pool before it has been read
    others = [dpt.full(_SIZE, -1, dtype="int32", sycl_queue=queue) for _ in range(8)]
    return dpt.asnumpy(copy + others[-1]), _VALUES - 1


def _barrier(queue: dpx.SyclQueue) -> Outcome:
    """Copies that only a barrier holds back; an out-of-order queue may spread them over engines."""
    x, second = _late(queue), _another(queue)
    unrelated = _borrowed(x, stream=-1)
    copies = [dpt.empty_like(x) for _ in range(8)]
    second.submit_barrier([queue.submit_barrier()])
    for copy in copies:
        second.memcpy_async(copy, unrelated, x.nbytes)
    return [dpt.asnumpy(copy) for copy in copies], [_VALUES] * 8


def _dlpack_export(queue: dpx.SyclQueue) -> Outcome:
    second = _another(queue, "in_order")
    waited = dpt.asnumpy(_borrowed(_late(_another(queue))))
    ordered = dpt.asarray(_borrowed(_late(_another(queue)), stream=second), sycl_queue=second)
    return [waited, dpt.asnumpy(ordered + 1)], [_VALUES, _VALUES + 1]


def _threads(queue: dpx.SyclQueue) -> Outcome:
    def work(number: int) -> Any:
        x = _late(queue, "shared") + number
        queue.wait()
        return dpt.asnumpy(x)  # not through a view: see the manual on threads and shared USM

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(work, range(4))), _VALUES + np.arange(4)[:, None]


CASES: dict[str, Case] = {
    **{f"copies of {t} USM": functools.partial(_copies, t) for t in ("device", "shared", "host")},
    **{f"{t} USM to a file": functools.partial(_system_call, t) for t in ("shared", "host")},
    "pickles": _pickles,
    "atomics on host USM": _host_atomics,
    "order across in-order queues": functools.partial(_read_after_write, "in_order"),
    "order across out-of-order queues": functools.partial(_read_after_write, "default"),
    "order of a write after a read": _write_after_read,
    "order of the pool's reuse": _reuse,
    "order after a barrier": _barrier,
    "order of a DLPack export": _dlpack_export,
    "threads on one queue": _threads,
}
