"""Building kernels from OpenCL C and SPIR-V, and launching them with checked arguments."""

import ctypes
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt
from dpx.memory import MemoryUSMDevice
from dpx.program import create_program_from_source, create_program_from_spirv

SOURCE = """
#define TWICE(x) \\
    (2 * (x))
typedef struct { int a; float b; } pair;

kernel void scalars(global float *out, char a, ushort b, long c, float d) {
    out[0] = a; out[1] = b; out[2] = c; out[3] = TWICE(d);
}
kernel void by_struct(global float *out, pair p) { out[0] = p.a; out[1] = p.b; }
kernel void is_null(global int *out, global const int *maybe) { out[0] = maybe == 0; }
kernel void position(global int *out) {
    size_t x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    out[(z * get_global_size(1) + y) * get_global_size(0) + x] = 100 * z + 10 * y + x;
}
kernel void reverse_groups(global int *data, local int *tile) {
    tile[get_local_id(0)] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = tile[get_local_size(0) - 1 - get_local_id(0)];
}
"""


@pytest.fixture(scope="module")
def kernel(queue):
    return create_program_from_source(queue, SOURCE).get_sycl_kernel


def read(memory, dtype):
    return memory.copy_to_host().view(dtype).tolist()


@pytest.mark.parametrize(
    "values",
    [
        (-3, 65535, -(2**40), 1.5),
        (np.int8(-3), np.uint16(65535), np.array(-(2**40), ">i8"), np.float32(1.5)),
        (ctypes.c_int8(-3), ctypes.c_uint16(65535), ctypes.c_int64(-(2**40)), ctypes.c_float(1.5)),
    ],
)
def test_scalars(queue, kernel, values):
    out = MemoryUSMDevice(16)
    queue.submit(kernel("scalars"), [out, *values], [1])
    assert read(out, "f4") == [-3, 65535, -(2**40), 3]


def test_a_struct_and_a_null_pointer(queue, kernel):
    out = MemoryUSMDevice(8)
    queue.submit(kernel("by_struct"), [out, dpx.RawKernelArg(struct.pack("if", 7, 0.5))], [1])
    assert read(out, "f4") == [7, 0.5]
    queue.submit(kernel("by_struct"), [out, np.array([(8, 0.25)], ">i4,>f4")], [1])
    assert read(out, "f4") == [8, 0.25]
    with pytest.raises((TypeError, dpx.SyclKernelSubmitError)):
        queue.submit(kernel("by_struct"), [out, dpx.RawKernelArg(b"123")], [1])
    queue.submit(kernel("is_null"), [out, None], [1])
    assert read(out, "i4")[0] == 1


@pytest.mark.parametrize("group", [None, [1, 3, 2]])
def test_the_last_axis_of_a_range_is_the_fastest(queue, kernel, group):
    out = MemoryUSMDevice(4 * 24)
    queue.submit(kernel("position"), [out], [2, 3, 4], group)
    z, y, x = np.indices((2, 3, 4))
    assert read(out, "i4") == (100 * z + 10 * y + x).ravel().tolist()


@pytest.mark.parametrize(
    "local",
    [dpx.LocalAccessor("i4", (2, 2)), dpx.WorkGroupMemory(16), dpx.WorkGroupMemory("i4", 4)],
)
def test_local_memory_over_a_view_with_an_offset(queue, kernel, local):
    data = dpt.asarray(np.arange(10, dtype="i4"))
    queue.submit_async(kernel("reverse_groups"), [data[2:], local], [8], [4])
    assert dpt.asnumpy(data).tolist() == [0, 1, 5, 4, 3, 2, 9, 8, 7, 6]


def test_wrong_arguments_are_refused_before_anything_runs(queue, kernel):
    out, integers = MemoryUSMDevice(16), dpt.empty(4, dtype="i4")
    out.memset(0)
    for error, message, args in [
        (TypeError, "takes 5 arguments, got 2", [out, 1]),
        (ValueError, "at most 1024", [out] * 2000),
        (TypeError, "argument 0 .* float32 .*got an array of int32", [integers, 1, 1, 1, 1]),
        (TypeError, "argument 0 .*got ndarray", [np.zeros(4, "f4"), 1, 1, 1, 1]),
        (TypeError, "argument 0 .*got int", [out._pointer, 1, 1, 1, 1]),
        (TypeError, "argument 1 .*int8, got USM", [out, out, 1, 1, 1]),
        (TypeError, "argument 1 .*int8, got int64", [out, np.int64(1), 1, 1, 1]),
        (TypeError, "argument 3 .*int64, got the float 1.5", [out, 1, 1, 1.5, 1]),
        (TypeError, "argument 4 .*float32, got int32", [out, 1, 1, 1, np.int32(1)]),
        (TypeError, "argument 4 .*got str", [out, 1, 1, 1, "1"]),
        (OverflowError, "argument 2 .*uint16, which cannot hold -1", [out, 1, -1, 1, 1]),
    ]:
        with pytest.raises(error, match=message):
            queue.submit(kernel("scalars"), args, [1])
    with pytest.raises(ValueError, match="local memory"):
        queue.submit(kernel("reverse_groups"), [out, dpx.WorkGroupMemory(2**70)], [1], [1])
    with pytest.raises(TypeError, match="LocalAccessor"):
        queue.submit(kernel("reverse_groups"), [out, out], [1], [1])
    assert bytes(out) == bytes(16)


@pytest.mark.parametrize(
    ("items", "group"),
    [([], None), ([1] * 4, None), ([-1], None), ([2**40] * 2, None)]
    + [([6], [4]), ([4], [0]), ([4], [2, 2]), ([2**20], [2**20])],
)
def test_bad_ranges(queue, kernel, items, group):
    with pytest.raises(dpx.SyclKernelInvalidRangeError):
        queue.submit(kernel("position"), [MemoryUSMDevice(64)], items, group)


def test_a_kernel_runs_only_in_its_context(queue, kernel):
    apart = dpx.SyclQueue(dpx.SyclContext(queue.sycl_device), queue.sycl_device)
    with pytest.raises(dpx.SyclKernelSubmitError, match="another context"):
        apart.submit(kernel("position"), [MemoryUSMDevice(4, queue=apart)], [1])


def test_looking_kernels_up(queue, kernel):
    program = create_program_from_source(queue, SOURCE)
    assert program.has_sycl_kernel("scalars")
    assert not program.has_sycl_kernel("scalars\0")
    assert (kernel("scalars").get_function_name(), kernel("scalars").num_args) == ("scalars", 5)
    with pytest.raises(ValueError, match="no kernel 'scalar'; it has by_struct, is_null"):
        kernel("scalar")
    with pytest.raises(TypeError, match="get_sycl_kernel"):
        dpx.program.SyclKernel()


def test_a_build_error_shows_the_log_and_the_line(queue):
    source = "kernel void k(global int *out) {\r\n    out[0] = undeclared_name;\r\n}"
    with pytest.raises(dpx.SyclProgramCompilationError) as caught:
        create_program_from_source(queue, source)
    assert "undeclared_name" in caught.value.log
    assert "2 |     out[0] = undeclared_name;" in str(caught.value)


def test_bad_source_and_options(queue):
    with pytest.raises(TypeError, match="bytes"):
        create_program_from_source(queue, SOURCE.encode())
    with pytest.raises(ValueError, match="empty"):
        create_program_from_source(queue, "\ufeff\r\n")
    with pytest.raises(ValueError, match="UTF-16"):
        create_program_from_source(queue, SOURCE.encode("utf-16-le").decode())
    with pytest.raises(dpx.SyclProgramCompilationError, match="no-such-option"):
        create_program_from_source(queue, SOURCE, "--no-such-option")


@pytest.mark.skipif(dpx.SyclDevice().backend.name != "opencl", reason="needs an OpenCL device")
def test_source_without_a_kernel_says_so(queue):
    with pytest.raises(dpx.SyclProgramCompilationError, match="no function marked `kernel`"):
        create_program_from_source(queue, "int helper(void) { return 1; }")


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_a_byte_order_mark_and_other_line_ends_give_the_same_program(queue, kernel, ending):
    program = create_program_from_source(queue, "\ufeff" + SOURCE.replace("\n", ending))
    assert program.get_sycl_kernel("scalars") is kernel("scalars")


def test_options_apply_and_threads_share_one_build(queue):
    def build(value):
        source = "kernel void k(global int *out) { out[0] = VALUE; }"
        return create_program_from_source(queue, source, [f"-DVALUE={value}"]).get_sycl_kernel("k")

    with ThreadPoolExecutor(6) as threads:
        built = list(threads.map(build, [4, 5] * 3))
    assert len(set(built)) == 2
    out = MemoryUSMDevice(4)
    for value, kernel in zip([4, 5], built, strict=False):
        queue.submit(kernel, [out], [1])
        assert read(out, "i4") == [value]


def test_a_changed_header_is_seen(queue, tmp_path):
    source = '#include "value.h"\nkernel void k(global int *out) { out[0] = VALUE; }'
    out = MemoryUSMDevice(4)
    for value in 1, 2:
        (tmp_path / "value.h").write_text(f"#define VALUE {value}\n")
        program = create_program_from_source(queue, source, f"-I{tmp_path}")
        queue.submit(program.get_sycl_kernel("k"), [out], [1])
        assert read(out, "i4") == [value]


def store_module():
    """SPIR-V for `kernel void put(global int *out, int value) { *out = value; }`."""
    put, void, integer, pointer, signature, out, value, label, bound = range(1, 10)
    instructions = [
        (17, 4),  # Capability Addresses
        (17, 6),  # Capability Kernel
        (14, 2, 2),  # MemoryModel Physical64 OpenCL
        (15, 6, put, int.from_bytes(b"put\0", "little")),  # EntryPoint Kernel
        (19, void),
        (21, integer, 32, 0),
        (32, pointer, 5, integer),
        (33, signature, void, pointer, integer),
        (54, void, put, 0, signature),
        (55, pointer, out),
        (55, integer, value),
        (248, label),
        (62, out, value),  # Store
        (253,),
        (56,),
    ]
    words = [0x07230203, 0x10000, 0, bound, 0]
    for opcode, *operands in instructions:
        words += [(len(operands) + 1) << 16 | opcode, *operands]
    return np.array(words, "<u4").tobytes()


takes_spirv = pytest.mark.skipif(
    dpx.SyclDevice().backend.name == "cuda", reason="NVIDIA's driver does not take SPIR-V"
)


@takes_spirv
def test_spirv(queue):
    program, out = create_program_from_spirv(queue, store_module()), MemoryUSMDevice(4)
    put = program.get_sycl_kernel("put")
    queue.submit(put, [out, -12], [1])
    assert read(out, "i4") == [-12]
    assert put.work_group_size >= 1
    assert not program.has_sycl_kernel("get")
    with pytest.raises(TypeError, match="int32, got float32"):
        queue.submit(put, [out, np.float32(1)], [1])


@takes_spirv
def test_spirv_that_is_cut_short_or_something_else_is_refused(queue):
    module = store_module()
    for bad in [module[:length] for length in range(len(module))] + [SOURCE.encode()[:400]]:
        with pytest.raises(dpx.SyclProgramCompilationError, match="not a valid SPIR-V"):
            create_program_from_spirv(queue, bad)
