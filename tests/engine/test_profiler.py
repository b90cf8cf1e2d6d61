"""dpx.profile: what is recorded, on which line, and what the table and the trace say."""

import json
import os
import sys
import threading
import time
from collections import defaultdict

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt
from dpx import block, pipeline
from dpx.engine import profiler
from dpx.engine.profile_formats import Record, table, write_trace
from dpx.runtime import get_profiler


@pytest.fixture(params=["as the device is", "without waits"], autouse=True)
def way(request, monkeypatch):
    """The second is the way of GPUs."""
    if request.param == "without waits":
        monkeypatch.setattr(profiler.Recorder, "waits_on", staticmethod(lambda queue: False))


def line(after=0):
    return f"{__file__}:{sys._getframe(1).f_lineno + after}"


def work(recorded, *kinds):
    return [x for x in recorded.records if x.kind in (kinds or ["kernel"])]


def test_eager_calls_have_their_own_line_and_bytes(any_queue):
    x, w = (dpt.arange(1000, dtype="int32", sycl_queue=any_queue) for _ in range(2))
    with dpx.profile() as recorded:
        y, first = x + dpt.flip(w), line()
        y, second = y + dpt.flip(w), line()  # the same plan
        y += x[:1]
        host = dpt.asnumpy(y)
    np.testing.assert_array_equal(host, 1998 - np.arange(1000))
    found = [(r.kind, r.name, r.line, r.nbytes) for r in work(recorded, "kernel", "copy")]
    assert found == [
        ("kernel", "map_add", first, 12000),
        ("kernel", "map_add", second, 12000),
        ("kernel", "map_add", line(-7), 8004),
        ("copy", "to the host", line(-7), 4000),
    ]


def test_a_kernels_time_is_its_own(any_queue, kernels):
    """Neither the work before it, on any queue, nor the host's delays count."""
    out = dpt.zeros(1, dtype="uint32", sycl_queue=any_queue)
    other = dpx.SyclQueue(any_queue.sycl_device, property="enable_profiling")
    with dpx.profile() as recorded:
        slow = other.submit_async(kernels["spin"], [out, np.int64(10**7)], [1])
        any_queue.memset_async(out, 0)
        time.sleep(0.01)
        any_queue.submit_async(kernels["spin"], [out, np.int64(0)], [1])
    long, cleared, short = work(recorded, "kernel", "copy")
    assert long.seconds == (slow.profiling_info_end - slow.profiling_info_start) / 1e9
    assert long.start + long.seconds / 2 < cleared.start < short.start
    assert long.place != cleared.place == short.place
    assert (short.name, short.nbytes, int(out[0])) == ("spin", 4, 1)


def test_work_keeps_its_order_across_the_blocks_ends(any_queue, kernels):
    x, total = (dpt.zeros(4, dtype="int32", sycl_queue=any_queue) for _ in range(2))
    any_queue.submit_async(kernels["slow_fill"], [x, np.int32(3)], [4])
    with dpx.profile():
        any_queue.submit_async(kernels["add_to"], [total, x, np.int64(10**6)], [4])
        event = any_queue.submit_async(kernels["slow_fill"], [x, np.int32(4)], [4])
        any_queue.wait()
        assert event.execution_status.name == "complete"
    assert dpt.asnumpy(total + x).tolist() == [7] * 4


def test_copies(any_queue):
    host = np.arange(1 << 17)
    with dpx.profile() as recorded:
        x = dpt.asarray(host, sycl_queue=any_queue)
        y = dpt.empty_like(x)
        any_queue.memcpy_async(y, x, x.nbytes)
        any_queue.memset_async(y, 0, 8)
        np.testing.assert_array_equal(dpt.asnumpy(y), host)
    found = [(r.name, r.nbytes) for r in recorded.records]
    names = ["from the host", "within USM", "memset", "to the host"]
    assert found == list(zip(names, [host.nbytes, host.nbytes, 8, host.nbytes], strict=True))


@pytest.mark.parametrize("is_live", [False, True])
def test_a_jit_functions_kernels_have_their_lines(is_live):
    calls, first = [], line(6)

    @dpx.jit
    def function(x):
        if is_live:
            calls.append(1)
        y = np.negative(x)
        totals = np.add.accumulate(x[:50], dtype="int32")
        return y, totals

    x = dpt.arange(64, dtype="int32")
    for _ in range(3):
        function(x)
    with dpx.profile() as recorded:
        function(x)
        function(np.arange(64, dtype="int32"))
        function(np.arange(64, dtype="int32"))
    found = {(r.name.partition("_")[0], r.line) for r in work(recorded)}
    assert found == {("map", first), ("scan", line(-11))}
    assert len(work(recorded)) == 6 and len(calls) == 6 * is_live


def test_a_fused_kernel_has_the_line_of_its_last_operation():
    @dpx.jit
    def function(x):
        y = x + x
        return y * x

    with dpx.profile() as recorded:
        function(dpt.arange(64, dtype="int32"))
    assert work(recorded)[-1].line == line(-4)


def test_host_parts():
    @dpx.jit
    def function(x):
        return np.array2string(x)

    with dpx.profile() as recorded, pytest.warns(dpx.HostWarning):
        assert function(np.arange(3)) == "[0 1 2]"
    (part,) = work(recorded, "host")
    assert part.name.endswith("array2string") and part.line == line(-5)


@pytest.mark.parametrize("wrap", [lambda f: f, dpx.jit], ids=["eager", "jit"])
def test_a_native_call_holds_what_it_submits(wrap, kernels, any_queue):
    def call(x, out):
        x.sycl_queue.submit_async(kernels["slow_fill"], [out, np.int32(5)], [x.size])

    filled = dpt.operation("test.filled", lambda x: (x.shape, x.dtype), call=call)
    x = dpt.zeros(4, dtype="int32", sycl_queue=any_queue)
    with dpx.profile() as recorded:
        assert dpt.asnumpy(wrap(lambda x: filled(x))(x)).tolist() == [5] * 4
    (outer,), (inner,) = work(recorded, "call"), work(recorded)
    assert (outer.name, outer.line, outer.nbytes) == ("test.filled", line(-2), 32)
    assert inner.line == line(-8) and outer.seconds >= inner.seconds > 0


def test_block_kernels_and_pipelines():
    @block.kernel
    def doubled(x):
        at = block.arange(0, 32, block.BlockedLayout([1], [32], [1], [0]))
        block.store(x, at, 2 * block.load(x, at))

    x, i, step = dpt.ones(32, dtype="int32"), pipeline.Var("i"), pipeline.Func("step")
    step[i] = pipeline.Input(x)[i] + 1
    with dpx.profile() as recorded:
        doubled[1](x)
        y = step.realize((32,))
    assert dpt.asnumpy(y).tolist() == [3] * 32
    first, second = work(recorded)
    assert (first.name, first.line, first.nbytes) == ("block", line(-4), 128)
    assert (second.name, second.line, second.nbytes) == ("pipeline", line(-4), 256)


def test_compiles_and_plans(queue, tmp_path, monkeypatch):
    monkeypatch.setenv("DPX_CACHE_DIR", str(tmp_path))
    source = f"kernel void fresh(global long *x) {{ x[0] = {time.time_ns()}; }}"
    with dpx.profile() as recorded:
        for each in queue, dpx.SyclQueue(dpx.SyclContext(queue.sycl_device), queue.sycl_device):
            dpx.program.create_program_from_source(each, source)
    found = [(r.kind, r.name, r.line) for r in recorded.records]
    assert found == [("compile", "fresh", line(-2)), ("load", "fresh", line(-2))]
    x = dpt.ones(3, dtype="int32")
    with dpx.profile() as recorded:
        function = dpx.jit(lambda x: x + x)
        function(x), function(x)
    assert len(work(recorded, "plan")) == 1


def test_threads_and_nested_profiles():
    x = dpt.ones(8, dtype="int32")

    def add():
        for _ in range(200):
            x + x

    with dpx.profile() as outer:
        threads = [threading.Thread(target=add) for _ in range(3)]
        with dpx.profile() as inner:
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]
        x + x
        x.sycl_queue.wait()
        x + x
        assert len(get_profiler()._unsettled) <= 257  # the driver's events are given back
    x + x
    assert (len(work(inner)), len(work(outer)), get_profiler()) == (600, 602, None)


def test_an_error_closes_the_profile():
    recorded = dpx.profile()
    with pytest.raises(IndexError), recorded:
        dpt.arange(3)[dpt.asarray([5])]
    assert get_profiler() is None and work(recorded)
    with pytest.raises(RuntimeError, match="one block"), recorded:
        pass


def test_the_table():
    here = os.path.abspath("a.py")
    records = [Record("kernel", "sum", f"{here}:3", "q", 0, 0.001, 4 * 10**6)] * 3
    records.append(Record("compile", "sum", "/b.py:1", "t", 0, 1.5, 0))
    assert table(records, 2).splitlines() == [
        "2.00 s in all: compile 1.50 s, kernel 3.00 ms",
        "   Time  Share  Count  GB/s  Kind     Name  Line",
        " 1.50 s    75%      1        compile  sum   /b.py:1",
        "3.00 ms     0%      3  4.00  kernel   sum   a.py:3",
    ]
    many = [Record("copy", "memset", f"a.py:{k}", "q", 0, 1, 0) for k in range(32)]
    assert table(many, 32).endswith("and 2 more rows, of 2.00 s together")
    assert str(dpx.profile()) == "0.0 us in all: no work was recorded"


def test_the_slices_of_each_track_nest(tmp_path):
    spans = [(0, 10), (1, 3), (5, 10), (6, 1), (20, 1)]
    write_trace([Record("call", "f", "a.py:1", "q", *span, 0) for span in spans], tmp_path / "t")
    tracks = defaultdict(list)
    for event in json.loads((tmp_path / "t").read_text())["traceEvents"]:
        if event["ph"] == "X":
            tracks[event["tid"]].append((event["ts"] / 1e6, event["dur"] / 1e6))
    assert list(tracks.values()) == [[(0, 10), (1, 3), (6, 1), (20, 1)], [(5, 10)]]


def test_many_profiles_do_not_add_up(process_memory):
    def resident_after(profiles):
        for _ in range(profiles):
            with dpx.profile():
                x + x
        return process_memory.resident()

    x = dpt.ones(8, dtype="int32")
    before = resident_after(100)
    assert resident_after(2000) - before < 8 << 20
