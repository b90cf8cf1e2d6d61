"""matmul against NumPy. Operands are small integers, so every order of summing is exact."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dpx
import dpx.tensor as dpt
from dpx import swizzle
from dpx.compiler.target import TARGETS
from dpx.engine import dispatch
from dpx.program.cuda import nvrtc
from dpx.program.level_zero import ocloc

STREAM = swizzle.ThreadblockSwizzleStreamK()
ORDERS = [getattr(swizzle, name)() for name in swizzle.__all__ if "Swizzle" in name[1:]]


@pytest.fixture(params=["", "cuda"], ids=["own-shape", "cuda-shape"])
def shape(request, monkeypatch):
    """Runs a test on the device's own kernels, and on those shaped for NVIDIA's GPUs."""
    if request.param:
        monkeypatch.setenv("DPX_TARGET", request.param)


def values(shape, dtype="float32"):
    rng = np.random.default_rng(list(shape))
    if np.dtype(dtype).kind == "b":
        return rng.random(shape) < 0.05
    x = rng.integers(-3, 4, shape).astype(dtype)
    return x + 1j * rng.integers(-3, 4, shape).astype(dtype) if x.dtype.kind == "c" else x


def check(a, b, first=lambda x: x, second=lambda x: x, **options):
    if a.dtype.char in "dD" and dpt.empty(0).dtype != np.float64:
        pytest.skip("the device has no fp64")
    result = dpt.matmul(first(dpt.asarray(a)), second(dpt.asarray(b)), **options)
    assert_array_equal(dpt.asnumpy(result), first(a) @ second(b), strict=True)


def kernels(first, second, **options):
    arrays = dpt.empty(first, dtype="float32"), dpt.empty(second, dtype="float32")
    return dpx.jit(lambda a, b: dpt.matmul(a, b, **options)).lower(*arrays).kernels


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u8", "f2", "f8", "c8"])
def test_dtypes(shape, dtype):
    check(values((37, 300), dtype), values((300, 44), dtype), split_k_slices=2)


@pytest.mark.parametrize("dtype", ["?", "i1", "f2", "c16"])
def test_dtypes_of_small_and_vector_products(dtype):
    check(values((3, 50), dtype), values((50, 4), dtype))
    check(values((70, 300), dtype), values((300,), dtype))


def test_int64_is_exact_past_2_to_the_53(shape):
    rng = np.random.default_rng(0)
    for m, k, n in [(40, 50, 30), (2, 3, 2), (1, 500, 1)]:
        check(rng.integers(-(2**63), 2**63, (m, k)), rng.integers(-(2**63), 2**63, (k, n)))


def test_float16_is_summed_in_float32():
    a = np.ones((8, 5000), "float16")
    check(a, a.T.copy())
    check(a, a[0])


def test_sizes(shape):
    """Around the edges of every tile, stretch of depth and vector."""
    for m, k, n in [(65, 17, 63), (129, 257, 257), (267, 513, 33), (2, 999, 301), (999, 31, 3)]:
        check(values((m, k)), values((k, n)))
    for m, k, n in [(132, 260, 68), (8, 4100, 8), (300, 1, 301), (47, 99, 2100), (1540, 20, 1412)]:
        check(values((m, k)), values((k, n)))


LAYOUTS = {
    "fortran": lambda x: x.T,
    "reversed": lambda x: x[::-1, ::-1],
    "misaligned": lambda x: x[1:-3, 1:-3],
}


@pytest.mark.parametrize("view", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(shape, view):
    check(values((72, 72)), values((72, 72)).T.copy(), view, view)


def test_strided_and_broadcast_operands():
    check(values((90, 120)), values((60, 200)), lambda x: x[::2, ::2], lambda x: x[:, 1::3])
    check(values((1, 70)), values((70, 1)), *[lambda x: np.broadcast_to(x, (70, 70))] * 2)
    check(values((40, 60), "c8"), values((2, 50, 40), "c8"), lambda x: x.T, lambda x: x.mT)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((5,), (5,)),
        ((70_000,), (70_000,)),
        ((300,), (2, 300, 90)),
        ((2, 90, 300), (300,)),
        ((3, 20, 33), (33, 21)),
        ((20, 33), (3, 33, 21)),
        ((2, 1, 3, 20, 33), (4, 1, 33, 21)),
        ((2, 1, 3, 2), (4, 2, 3)),
        ((70_001, 2, 3), (70_001, 3, 2)),
        ((0, 3), (3, 4)),
        ((2, 0), (0, 4)),
        ((0,), (0,)),
        ((0, 2, 3), (1, 3, 4)),
    ],
    ids=str,
)
def test_vectors_stacks_and_empty_operands(shape, first, second):
    check(values(first), values(second))


def test_tiled_batches_past_65535(shape):
    a, b = values((65_600, 2, 2)), values((65_600, 2, 3))
    check(a, b, swizzle=swizzle.BatchedIdentitySwizzle())


def test_every_order(shape):
    a, b = values((2, 531, 7)), values((2, 7, 1283))
    for order in ORDERS:
        check(a, b, swizzle=order)


def test_split_k_with_idle_work_groups(shape):
    a, b = values((2, 70, 1100)), values((2, 1100, 1283))
    for slices in (3, 10**6):
        check(a[:1], b[:1] if slices > 3 else b, swizzle=ORDERS[5], split_k_slices=slices)


def test_stream_k(shape):
    """With 3, 5 and 7 tiles, shares run across the ends of tiles on any common device."""
    for batches in (1, 3, 5, 7):
        check(values((batches, 13, 9001)), values((batches, 9001, 15)), swizzle=STREAM)


@pytest.mark.parametrize("vector_bytes", [16, 32, 64])
def test_random_products_as_on_other_cpus(monkeypatch, queue, vector_bytes):
    if not queue.sycl_device.is_cpu:
        pytest.skip("the CPU's kernels need a CPU device")
    rng = np.random.default_rng(vector_bytes)
    for _ in range(25):
        target = replace(
            TARGETS["cpu"], vector_bytes=vector_bytes, compute_units=int(rng.integers(1, 40))
        )
        monkeypatch.setattr(dispatch, "target_for", lambda device, target=target: target)
        batches, m, k, n = map(int, np.exp(rng.uniform(1, [2, 6, 8.5, 6])))
        check(values((batches, m, k)), values((batches, k, n)), swizzle=STREAM)


def test_the_schedule_is_chosen_by_shape(monkeypatch):
    monkeypatch.setenv("DPX_TARGET", "cuda")

    def names(*shapes):
        return [kernel.name for kernel in kernels(*shapes)]

    assert names((4096, 4096), (4096, 4096)) == ["matmul"]
    assert names((64, 100_000), (100_000, 64)) == ["matmul", "matmul_combine"]
    assert names((1000, 3, 3), (1000, 3, 3)) == ["matmul_direct"]
    assert "matmul" not in names((4096, 4096), (4096,))


def test_a_new_size_needs_no_new_kernel(shape):
    (first,), (second,) = kernels((4096, 64), (64, 4096)), kernels((5000, 100), (100, 7000))
    assert first.source == second.source


def test_rounding_is_small_and_the_same_on_every_run(shape):
    a, b = np.random.default_rng(0).random((2, 13, 40_001), "float32")
    x, y = dpt.asarray(a), dpt.asarray(b.T.copy())
    results = [dpt.asnumpy(dpt.matmul(x, y, swizzle=STREAM)) for _ in range(5)]
    np.testing.assert_allclose(results[0], a.astype(float) @ b.T, rtol=1e-5)
    assert len({result.tobytes() for result in results}) == 1


def test_nan_and_infinity_stay_in_their_rows_and_columns(shape):
    a, b = abs(values((65, 17))) + 1, abs(values((17, 63))) + 1
    a[-1, -1], a[3, 0], b[-1, -1] = np.nan, np.inf, np.inf
    with np.errstate(invalid="ignore"):
        check(a, b)


@pytest.mark.parametrize("side", [4, 72])
def test_out(side):
    a, b = values((side, side)), values((side, side)).T.copy()
    x, y = dpt.asarray(a), dpt.asarray(b)
    wide = dpt.zeros((side + 1, 2 * side), dtype="float32")
    outs = dpt.empty_like(x), dpt.empty_like(x, order="F"), dpt.empty_like(x, dtype="complex64")
    for out in (*outs, wide[1:, ::2]):
        assert dpt.matmul(x, y, out=out) is out
        assert_array_equal(dpt.asnumpy(out), a @ b)
    assert not dpt.asnumpy(wide)[0].any() and not dpt.asnumpy(wide)[:, 1::2].any()
    dpt.matmul(x[0], y, out=wide[0, :side])
    assert_array_equal(dpt.asnumpy(wide)[0, :side], a[0] @ b)


@pytest.mark.parametrize("side", [4, 300])
def test_out_may_overlap_the_operands(side):
    a = values((side + 1, side))
    x = dpt.asarray(a)
    dpt.matmul(x[:-1], x[1:].T, out=x[1:])
    assert_array_equal(dpt.asnumpy(x), np.vstack([a[:1], a[:-1] @ a[1:].T]))
    x = dpt.asarray(a[1:])
    x @= x
    assert_array_equal(dpt.asnumpy(x), a[1:] @ a[1:])


def test_under_jit_with_out():
    def function(a, b, c):
        before = c + 1
        np.matmul(2 * a, b.T, out=c)
        return before @ c

    a, b, c = values((3, 72, 72))
    assert_array_equal(dpx.jit(function)(a, b, c.copy()), function(a, b, c))


def test_from_a_thread_with_a_small_stack(run_script):
    """The CPU device runs work-groups on the thread that waits, too."""
    script = """
        import threading
        import dpx.tensor as dpt
        a = dpt.ones((600, 600), dtype="float32")
        print(int((a @ a)[0, 0]))
        threading.stack_size(128 * 1024)
        threading.Thread(target=lambda: [(a @ a).sycl_queue.wait() for _ in range(5)]).start()
    """
    assert run_script(script).stdout == "600\n"


@pytest.mark.parametrize("target", ["cuda", "intel-gpu-no-fp64"])
def test_gpu_kernels_compile(request, target):
    if target != "cuda":
        request.getfixturevalue("ocloc")
    for dtype in ("float32", "int32"):
        a, b = np.empty((2, 512, 2000), dtype), np.empty((2, 2000, 512), dtype)
        product = dpx.jit(lambda a, b: dpt.matmul(a, b, split_k_slices=2))
        tiles, combine = product.lower(a, b, target=target).kernels
        for source in (tiles.source, combine.source)[: 1 + (dtype == "float32")]:
            if target == "cuda":
                assert nvrtc.load().compile(source, 90)
            else:
                assert ocloc.to_binary(source, "dg2")


def test_promotion():
    check(values((3, 4), "int8"), values((4, 2), "uint8"))
    x = dpt.full((2, 2), 100, dtype="int8")
    assert dpt.asnumpy(dpt.matmul(x, x, dtype="int32")).tolist() == [[20_000] * 2] * 2


@pytest.mark.parametrize(
    ("first", "second", "options", "error", "words"),
    [
        ((2, 3), (4, 2), {}, ValueError, "3 columns"),
        ((), (2, 2), {}, ValueError, "use \\*"),
        ((2, 2, 2), (3, 2, 2), {}, ValueError, "broadcast"),
        ((2, 2), (2, 2), {"swizzle": "identity"}, TypeError, "IdentitySwizzle8"),
        ((2, 2), (2, 2), {"split_k_slices": 0}, ValueError, "split_k_slices"),
        ((2, 2), (2, 2), {"dtype": "int32"}, TypeError, "cannot cast"),
        ((2, 2), (2, 2), {"out": ((4,), "float32")}, ValueError, "out has shape"),
        ((2, 2), (2, 2), {"out": ((2, 2), "int32")}, TypeError, "cannot cast"),
    ],
)
def test_bad_arguments(first, second, options, error, words):
    if "out" in options:
        options = {"out": dpt.empty(*options["out"])}
    with pytest.raises(error, match=words):
        dpt.matmul(dpt.empty(first, "float32"), dpt.empty(second, "float32"), **options)


def test_a_read_only_out_is_refused():
    x = dpt.ones((2, 2), dtype="float32")
    with pytest.raises(ValueError, match="read-only"):
        dpt.matmul(x, x, out=dpt.broadcast_to(x, (2, 2)))
    assert dpt.asnumpy(x).tolist() == [[1, 1], [1, 1]]


@pytest.mark.parametrize("dtype", ["?", "i1", "f2", "c8"])
@pytest.mark.parametrize(("m", "k", "n"), [(1, 70, 70), (70, 70, 1), (70, 70, 70), (1, 1, 20000)])
def test_each_method_may_write_over_its_operands(dtype, m, k, n):
    memory = np.random.default_rng(0).integers(0, 2, 2 * max(m, k) * max(k, n)).astype(dtype)
    if dtype == "c8":
        memory += 1j * memory[::-1]
    on_device = dpt.asarray(memory)
    for x in on_device, memory:
        a, b = x[: m * k].reshape(m, k), x[3 : 3 + k * n].reshape(k, n)
        np.matmul(a, b, out=x[: m * n].reshape(m, n))
    np.testing.assert_array_equal(dpt.asnumpy(on_device), memory)


@pytest.mark.parametrize(("m", "dtype"), [(2, "f4"), (9, "f4"), (16, "i8"), (7, "c8")])
def test_few_rows(m, dtype):
    check(values((m, 77), dtype), values((77, 4501), dtype))


@pytest.mark.parametrize("dtype", ["?", "f2", "c8"])
def test_short_depth(dtype):
    check(values((2, 5, 3), dtype), values((3, 1001), dtype))


@pytest.mark.parametrize("size", [(1111, 70), (2, 300, 1500)])
def test_a_matrix_times_its_transpose(size):
    def into(a, out):
        np.matmul(a, a.mT, out=out)

    a = values(size)
    out = np.empty_like(expected := a @ a.mT)
    dpx.jit(into)(a, out)
    assert_array_equal(out, expected)
    shifted = dpx.jit(lambda a: a[..., 1:, :] @ a[..., :-1, :].mT)(a)  # which is not symmetric
    assert_array_equal(shifted, expected[..., 1:, :-1])
    plan = dpx.jit(lambda a: a @ a.conj().mT).lower(a, target="cpu")
    assert plan.temporary_bytes >= out.nbytes and "matmul" in plan.kernels[0].name
