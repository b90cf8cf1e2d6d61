"""C lists platforms and devices, builds a program and launches its kernels, with no SYCL header."""

import struct

import numpy as np
import pytest

import dpx
import dpx.memory
import dpx.program
import dpx.tensor as dpt

READ, WRITE = 0, 1
SOURCE = """
kernel void reverse(global int *out, global const int *in, int factor, local int *group) {
    size_t row = get_global_id(1) * get_global_size(0), here = get_local_id(0);
    group[here] = in ? in[row + get_global_id(0)] : FALLBACK;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[row + get_global_id(0)] = factor * group[get_local_size(0) - 1 - here];
}
"""
TEN = struct.pack("i", 10)


@pytest.fixture(scope="module")
def launcher(workshop):
    folder = workshop.c_module("launcher", "launcher", dpx.get_include())
    return workshop.load(folder, "launcher")


@pytest.fixture(scope="module")
def reverse(launcher, queue):
    return launcher.build(queue, SOURCE, "-DFALLBACK=7", "reverse")


def test_platforms_and_devices(launcher, queue):
    assert launcher.platforms() == list(dpx.get_platforms())
    assert launcher.devices(None) == dpx.get_devices()
    assert queue.sycl_device in launcher.devices(queue.sycl_device.sycl_platform)
    assert launcher.queue_for(None) == launcher.queue_for(queue.sycl_device.filter_string) == queue
    with pytest.raises(TypeError, match="SyclPlatform or NULL, got str"):
        launcher.devices("cpu")
    with pytest.raises((ValueError, dpx.SyclDeviceCreationError), match="nonsense"):
        launcher.queue_for("nonsense")


def test_views_values_and_local_memory(launcher, reverse, any_queue, array_of):
    x, out = array_of(np.arange(12, dtype="i4")), array_of(np.zeros(9, "i4"))
    x.flags.writeable = False
    arguments = (out[1:], WRITE), (x[4:], READ), TEN, [8]
    event = launcher.launch(any_queue, reverse, arguments, (2, 4), (1, 2))
    assert type(event) is dpx.SyclEvent
    assert out.tolist() == [0, 50, 40, 70, 60, 90, 80, 110, 100]


def test_launches_are_ordered(launcher, kernels, any_queue):
    x, out = (dpt.zeros(8, dtype="i4", sycl_queue=any_queue) for _ in range(2))
    launcher.launch(any_queue, kernels["slow_fill"], ((x, WRITE), TEN), (8,), ())
    arguments = (out, WRITE), (x, READ), struct.pack("q", 10**6)
    launcher.launch(any_queue, kernels["add_to"], arguments, (8,), ())
    x *= 0
    assert out.tolist() == [10] * 8


def test_pointers_follow_the_events_that_are_named(launcher, reverse, kernels, any_queue):
    block = dpx.memory.MemoryUSMShared(8, queue=any_queue)
    out = np.asarray(block).view("i4")
    slow = launcher.launch(any_queue, kernels["slow_fill"], (out.ctypes.data, TEN), (2,), ())
    arguments = out.ctypes.data + 4, None, TEN, [4]
    launcher.launch(any_queue, reverse, arguments, (1,), (1,), [slow]).wait()
    slow.wait()
    assert out.tolist() == [10, 70]


def test_spirv(launcher, queue, ocloc):
    if queue.backend.name == "cuda":
        pytest.skip("NVIDIA's driver does not take SPIR-V")
    module = dpx.program.create_program_from_source(queue, SOURCE, "-DFALLBACK=7").to_spirv()
    out, frozen = np.zeros(2, "i4"), np.broadcast_to(np.arange(1, 3, dtype="i4"), 2)
    arguments = (out, WRITE), (frozen, READ), TEN, [8]
    launcher.launch(queue, launcher.build(queue, module, None, "reverse"), arguments, (2,), (2,))
    assert out.tolist() == [20, 10]


def test_bad_programs(launcher, queue):
    for error, message, *arguments in [
        (dpx.program.SyclProgramCompilationError, "FALLBACK", SOURCE, None, "reverse"),
        (ValueError, "no kernel 'other'", SOURCE, "-DFALLBACK=7", "other"),
        (ValueError, "name, got NULL", SOURCE, "-DFALLBACK=7", None),
    ]:
        with pytest.raises(error, match=message):
            launcher.build(queue, *arguments)


def test_bad_launches_change_nothing(launcher, reverse, queue, second_queue, array_of):
    x = array_of(np.arange(4, dtype="i4"))
    good = (x, WRITE), None, TEN, [16]
    far, floats = dpt.zeros(4, dtype="i4", sycl_queue=second_queue), array_of(np.zeros(4, "f4"))
    for error, message, kernel, arguments, *ranges in [
        (TypeError, "SyclKernel, got str", "reverse", good, (4,), ()),
        (TypeError, "takes 4 arguments, got 3", reverse, good[:3], (4,), ()),
        (TypeError, "4 bytes, got 8", reverse, (*good[:2], 2 * TEN, [16]), (4,), ()),
        (TypeError, "array of float32", reverse, ((floats, WRITE), *good[1:]), (4,), ()),
        (ValueError, "to_device", reverse, ((far, WRITE), *good[1:]), (4,), ()),
        (ValueError, "negative", reverse, (*good[:3], [-1]), (4,), ()),
        (ValueError, "1 to 3 dimensions, got 0", reverse, good, (), ()),
        (ValueError, "1 to 3 dimensions, got 4", reverse, good, (1,) * 4, ()),
        (dpx.SyclKernelInvalidRangeError, "must divide", reverse, good, (4,), (3,)),
    ]:
        with pytest.raises(error, match=message):
            launcher.launch(queue, kernel, arguments, *ranges)
    assert x.tolist() == [0, 1, 2, 3]
