"""Source for NVIDIA GPUs. Compiling needs no GPU; what launches is run on the default device."""

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt
from dpx.compiler import ir
from dpx.compiler.render import render
from dpx.compiler.target import TARGETS
from dpx.program import SyclProgramCompilationError, create_program_from_source
from dpx.program.cuda import nvrtc
from dpx.program.cuda import route as cuda_route
from dpx.runtime import Parameter

NEWER_THAN_ANY_GPU = 990  # gives PTX, which is text

PORTABLE = """
constant int weights[2] = {1, 10};
int weigh(int x, size_t i) { return x * weights[i % 2]; }

/* Not a kernel void comment(local int *p) {
   and no __global__ either. */
__kernel void reverse(__global const int *restrict x, global int *out,
                      local int *first, __local int *second, global uint *groups)
{
    local int size;
    size_t i = get_local_id(0), last = get_local_size(0) - 1;
    if (i == 0) { size = get_global_size(0); atomic_inc(groups); }
    first[i] = weigh(x[get_global_id(0)], i);
    second[i] = get_group_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = first[last - i] + second[last - i] + size;
}
"""


@pytest.fixture
def cuda_queue(queue):
    if queue.backend.name != "cuda":
        pytest.skip("the default device is not an NVIDIA GPU")
    return queue


def test_portable_source_means_the_same_on_every_device(queue):
    assert cuda_route.to_image(nvrtc.load(), PORTABLE, 90, "-cl-std=CL2.0").startswith(b"\x7fELF")
    kernel = create_program_from_source(queue, PORTABLE).get_sycl_kernel("reverse")
    host = np.arange(64, dtype="i4")
    x, out, groups = dpt.asarray(host), dpt.asarray(0 * host), dpt.asarray(np.zeros(1, "u4"))
    local = dpx.LocalAccessor("i4", (16,))
    queue.submit(kernel, [x, out, local, local, groups], [64], [16])
    expected = (host * np.tile([1, 10], 32)).reshape(4, 16)[:, ::-1] + np.arange(4)[:, None] + 64
    np.testing.assert_array_equal(dpt.asnumpy(out), expected.ravel())
    assert dpt.asnumpy(groups).tolist() == [4]


def test_an_error_names_the_line_of_the_source_as_given():
    source = PORTABLE.replace("size;\n}", "missing;\n}")
    line = source[: source.index("missing")].count("\n") + 1
    with pytest.raises(SyclProgramCompilationError) as caught:
        cuda_route.to_image(nvrtc.load(), source, 90)
    assert f'({line}): error: identifier "missing"' in caught.value.log


@pytest.mark.parametrize("body", ["vstore4(vload4(0, x), 1, x);", "*x = (float2)(1, 2).x;"])
def test_opencl_vectors_are_refused_rather_than_misread(body):
    with pytest.raises(SyclProgramCompilationError):
        cuda_route.to_image(nvrtc.load(), f"kernel void k(global float *x) {{ {body} }}", 90)


def test_array_kernels_round_after_each_operation_and_a_users_need_not():
    with ir.kernel("k") as kernel:
        x = ir.pointer("x", ir.float32, writable=True)
        x[0] = x[1] * x[2] + x[3]
    ours = render(kernel, TARGETS["cuda"])
    theirs = 'extern "C" __global__ void k(float *x) { x[0] = x[1] * x[2] + x[3]; }'
    assert b"fma" not in cuda_route.to_image(nvrtc.load(), ours, NEWER_THAN_ANY_GPU)
    assert b"fma" in cuda_route.to_image(nvrtc.load(), theirs, NEWER_THAN_ANY_GPU)


def test_a_gpu_older_than_the_compiler_knows():
    with pytest.raises(SyclProgramCompilationError, match="this GPU is sm_20"):
        nvrtc.load().compile("", 20)


def test_a_missing_compiler_says_what_to_install():
    with pytest.raises(SyclProgramCompilationError, match="pip install nvidia-cuda-nvrtc"):
        nvrtc.load(newest=1)


def test_parameters_are_read_from_the_text():
    source = """extern "C" __global__ void __launch_bounds__(64) k(
        const double* __restrict__ a, unsigned long long n, /* int b, */ float *const c, Pair p)
    {}"""
    assert cuda_route.signatures(source)["k"] == [
        Parameter("global", "f8", None, True),
        Parameter("value", "u8"),
        Parameter("global", "f4", None, False),
        Parameter(),
    ]


FILL = """
struct Pair { int a; double b; };
extern "C" __global__ void __launch_bounds__(128) fill(double *out, char c, Pair pair)
{
    int i = (blockIdx.y * blockDim.y + threadIdx.y) * gridDim.x * blockDim.x;
    i += blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = i + c + pair.a * pair.b;
}
"""
PAIR = np.array((3, 0.5), np.dtype("i4, f8", align=True))


@pytest.mark.parametrize("shape", [(1009,), (7, 300), (600, 1)])
def test_cuda_source_covers_any_range_exactly(cuda_queue, shape):
    kernel = create_program_from_source(cuda_queue, FILL).get_sycl_kernel("fill")
    count = int(np.prod(shape))
    out = dpt.asarray(np.zeros(count + 200))
    cuda_queue.submit(kernel, [out, 2, PAIR], shape)
    np.testing.assert_array_equal(dpt.asnumpy(out), np.r_[np.arange(count) + 3.5, np.zeros(200)])


def test_bad_launches_are_refused_and_leave_the_gpu_usable(cuda_queue):
    kernel = create_program_from_source(cuda_queue, FILL).get_sycl_kernel("fill")
    out = dpt.asarray(np.zeros(256))
    with pytest.raises(dpx.SyclKernelInvalidRangeError, match="128 items in a work-group"):
        cuda_queue.submit(kernel, [out, 2, PAIR], [256], [256])
    with pytest.raises(dpx.SyclKernelInvalidRangeError, match="allows 65535"):
        cuda_queue.submit(kernel, [out, 2, PAIR], [70000, 1], [1, 1])
    with pytest.raises(TypeError, match="takes 16 bytes"):
        cuda_queue.submit(kernel, [out, 2, np.int32(1)], [1])
    with pytest.raises(TypeError, match="USM"):
        cuda_queue.submit(kernel, [np.int64(8), 2, PAIR], [1])
    assert not dpt.asnumpy(out).any()
