"""Launching: arguments, grids, arithmetic, loops, the debug mode and the examples."""

import inspect
import operator
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest

import dpx.tensor as dpt
from dpx import block
from dpx.compiler.target import TARGETS

EXAMPLES = Path(__file__).parents[2] / "examples" / "block"
ROW = block.BlockedLayout([2], [8], [2], [0])


@block.kernel
def axpy(x, y, a, n, size: block.constexpr = 32):
    offsets = block.program_id(0) * size + block.arange(0, size, ROW)
    inside = offsets < n
    block.store(
        y, offsets, a * block.load(x, offsets, inside) + block.load(y, offsets, inside), inside
    )


@pytest.mark.parametrize("name", ["softmax", "histogram", "transpose", "matmul"])
def test_example(name, capsys):
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert "matches NumPy" in capsys.readouterr().out


def test_new_sizes_and_values_are_not_traced_again(any_queue):
    traces = []

    @block.kernel
    def counted(x, y, a, n, size: "block.constexpr"):
        traces.append(size)
        axpy(x, y, a, n, size)

    for n, a, size in (100, 2.0, 32), (1, 0.5, 32), (0, 1.0, 32), (777, -3.0, 32), (70, 1.0, 64):
        x = dpt.arange(n + 1, dtype="f4", sycl_queue=any_queue)
        counted[-(-n // size)](x, y := dpt.ones_like(x), a, size=size, n=n)
        np.testing.assert_array_equal(dpt.asnumpy(y), [*(a * np.arange(n) + 1), 1])
    assert traces == [32, 64]


def test_names_never_become_kernel_text(launch_of):
    def größe(barrier, zebra):
        block.store(barrier, 0, zebra)

    größe.__name__ = "x) { quagga"
    block.kernel(größe)[1](out := dpt.zeros(1, dtype="i4"), 7)
    source = launch_of(block.kernel(größe), out, 7).source
    assert int(out[0]) == 7 and not any(word in source for word in ("barrier", "zebra", "quagga"))


def test_read_only_arrays_refuse_stores():
    x, y = dpt.ones(4, dtype="f4"), dpt.ones(4, dtype="f4")
    x.flags.writeable = False
    axpy[1](x, y, 2.0, 4)
    with pytest.raises(ValueError, match="test_kernels.py:.*y is read-only"):
        axpy[1](y, x, 2.0, 4)
    with pytest.raises(ValueError, match="read-only"):
        block.kernel(lambda x: (block.atomic_add(x, 0, 1), None)[1])[1](x)
    assert (dpt.asnumpy(x).tolist(), dpt.asnumpy(y).tolist()) == ([1] * 4, [3] * 4)


def test_bad_launches():
    x = dpt.ones(4, dtype="f4")
    for error, message, launch in [
        (TypeError, "over a grid", lambda: axpy(x, x, 1.0, 4)),
        (TypeError, "one to three ints", lambda: axpy[1.5]),
        (ValueError, "none negative", lambda: axpy[-1]),
        (ValueError, "one to three ints", lambda: axpy[1, 1, 1, 1]),
        (ValueError, "work-groups", lambda: axpy[2**40](x, x, 1.0, 4)),
        (TypeError, "missing a required argument: 'n'", lambda: axpy[1](x, x, 1.0)),
        (TypeError, "asarray", lambda: axpy[1](np.ones(4), x, 1.0, 4)),
        (OverflowError, "too large", lambda: axpy[1](x, x, 1.0, 2**70)),
        (TypeError, "multiple values for argument 'n'", lambda: axpy[1](x, x, 1.0, 4, n=4)),
        (TypeError, "unexpected keyword argument 'm'", lambda: axpy[1](x, x, 1.0, 4, m=4)),
        (TypeError, "size holds a usm_ndarray", lambda: axpy[1](x, x, 1.0, 4, x)),
        (RuntimeError, "only inside", lambda: block.program_id(0)),
        (ValueError, "returns nothing", lambda: block.kernel(lambda: 1)[1]()),
        (TypeError, "names each", lambda: block.kernel(lambda *args: None)),
        (ValueError, "4 warps", lambda: block.kernel(num_warps=4)(axpy.__wrapped__)[1](x, x, 1, 4)),
    ]:
        with pytest.raises(error, match=message):
            launch()
    huge = block.BlockedLayout([1], [1024], [1024], [0])
    with pytest.raises(ValueError, match="fewer warps"):
        block.kernel(lambda x: block.store(x, block.arange(0, 4, huge), 0))[1](x)
    assert dpt.asnumpy(x).tolist() == [1] * 4


def test_a_device_without_fp64(launch_of):
    x, target = dpt.ones(4, dtype="f4"), TARGETS["intel-gpu-no-fp64"]

    @block.kernel
    def scale(x, a, n, dtype):
        i = block.arange(0, 4, ROW)
        block.store(x, i, (i / n * a + a / n).astype(dtype))

    assert "double" not in launch_of(scale, x, 2.0, 3, "f4", target=target).source
    with pytest.raises(ValueError, match="no float64"):
        launch_of(scale, x, 2.0, 3, "f8", target=target)


@pytest.mark.parametrize(("ours", "numpys"), [(block.maximum, np.max), (block.minimum, np.min)])
def test_extremes_keep_nan_and_take_one_instruction_on_cuda(ours, numpys, launch_of):
    @block.kernel
    def kernel(x, out):
        row = block.load(x, block.program_id(0) * 64 + block.arange(0, 64, ROW))
        block.store(out, block.program_id(0), block.reduce(row, 0, ours))

    host = np.random.default_rng(0).standard_normal((4, 64), dtype="f4")
    host[1, 0] = host[2, 37] = np.nan
    kernel[4](x := dpt.asarray(host), out := dpt.empty(4, dtype="f4"))
    np.testing.assert_array_equal(dpt.asnumpy(out), numpys(host, 1))
    assert f"{numpys.__name__}.NaN.f32" in launch_of(kernel, x, out, target="cuda").source


@pytest.mark.parametrize("shape", ["cpu", "gpu"])
@pytest.mark.parametrize("lanes", [8, 16, 32])
def test_items_that_store_nothing_still_take_part_in_shuffles(lanes, shape, shape_target):
    shape_target(shape=shape)
    layout = block.BlockedLayout([1], [lanes], [1], [0])

    @block.kernel
    def total(x, out):
        block.store(
            out, 0, block.reduce(block.load(x, block.arange(0, lanes, layout)), 0, operator.add)
        )

    @block.kernel
    def suffix_sums(x, out, n):
        i = block.arange(0, lanes, layout)
        block.store(out, i, block.associative_scan(block.load(x, i), 0, operator.add, True), i < n)

    x, out = dpt.ones(lanes, dtype="i4"), dpt.zeros(4, dtype="i4")
    total[1](x, out[3:])
    suffix_sums[1](x, out, np.int32(3))
    assert out.tolist() == [lanes, lanes - 1, lanes - 2, lanes]


def test_grids_have_three_axes():
    @block.kernel
    def number(out):
        x, y, z = map(block.program_id, range(3))
        offset = (z * block.num_programs(1) + y) * block.num_programs(0) + x
        block.store(out, offset, 100 * z + 10 * y + x)

    number[4, 3, 2](out := dpt.empty((2, 3, 4), dtype="i4"))
    z, y, x = np.indices(out.shape)
    np.testing.assert_array_equal(dpt.asnumpy(out), 100 * z + 10 * y + x)


def test_arithmetic_is_numpys():
    def formulas(xp, i, f, a):
        yield from (i // 3, i % -3, -i >> 1, (i << 2) ^ 5, abs(i) ** 2, ~i | 1, (i > 0) & (i != 4))
        yield from (
            f * a + 1,
            2 / (f + 100),
            np.float32(2) - f,
            xp.exp(f),
            np.tanh(f) * i.astype("i2"),
        )
        yield from (xp.where(i < 0, f, 0.5), xp.maximum(f, 0), (f * 9).astype("i1"), f // 0.25)

    i = np.arange(-16, 16, dtype="i4")
    f = np.random.default_rng(0).standard_normal(32, dtype="f4")
    expected = list(formulas(np, i, f, 1.5))

    @block.kernel
    def kernel(f, out, a):
        i = block.arange(-16, 16, ROW)
        for k, x in enumerate(formulas(block, i, block.load(f, i + 16), a)):
            assert x.dtype == expected[k].dtype
            block.store(out, 32 * k + 16 + i, x)

    kernel[1](dpt.asarray(f), out := dpt.empty((len(expected), 32), dtype="f4"), 1.5)
    np.testing.assert_allclose(dpt.asnumpy(out), np.array(expected, "f4"), rtol=1e-6)


def test_run_time_ints_are_never_cut_to_32_bits():
    @block.kernel
    def kernel(out, n):
        i = block.arange(0, 4, ROW)
        block.store(out, i, (i * n + block.program_id(0)).astype("u8") + 2**63)

    kernel[1](out := dpt.empty(4, dtype="u8"), 2**40)
    assert dpt.asnumpy(out).tolist() == [k * 2**40 + 2**63 for k in range(4)]


def test_loops_follow_range_and_carry_their_values_together():
    @block.kernel
    def kernel(out, start, stop, step):
        def body(i, carried):
            a, b, count = carried
            return b, a * 2 + b + i.astype("i4"), count + 1

        lane = block.arange(0, 32)  # its layout comes from the end, back through the loop
        a, b, count = block.fori_loop(start, stop, body, (lane, lane * 0, 0), step)
        block.store(out, block.arange(0, 32, ROW), a - b + count)

    for bounds in (0, 5, 1), (3, 20, 7), (9, -2, -3), (4, 4, 1), (5, 0, 1), (0, 5, 0):
        a, b, steps = np.arange(32), 0, range(*bounds) if bounds[2] else ()
        for i in steps:
            a, b = b, a * 2 + b + i
        kernel[1](out := dpt.empty(32, dtype="i4"), *bounds)
        np.testing.assert_array_equal(dpt.asnumpy(out), a - b + len(steps))


def test_auto_layout_spreads_through_every_operation():
    tile = block.BlockedLayout([1, 2], [2, 4], [2, 1], [1, 0])

    @block.kernel
    def kernel(out):
        x = block.arange(0, 8)[:, None] * 4 + block.arange(0, 4)[None, :]
        even, odd = block.split(block.join(x, block.splat(np.int32(1), [8, 1])))
        square = block.dot(block.permute(even, [1, 0]), block.set_auto_layout(odd, tile))
        running = block.associative_scan(block.reshape(square, [16]), 0, operator.add)
        assert running.layout == block.AutoLayout()
        block.store(out, block.arange(0, 16), running)
        block.store(out, block.arange(16, 24), block.reduce(x, 1, block.maximum))

    kernel[1](out := dpt.empty(24, dtype="i4"))
    x = np.arange(32).reshape(8, 4)
    assert dpt.asnumpy(out).tolist() == [*np.cumsum(x.T @ np.ones((8, 4))), *x.max(1)]


def test_debug_mode_reports_and_skips_an_access_out_of_bounds():
    def shift(x, out, by, buffer):
        i = block.program_id(0) * 4 + block.arange(0, 4, ROW)
        values = block.load(x, i + by, i != 0)
        block.store(out, i, values)
        memory = block.allocate_shared("i4", [3, 4], block.SwizzledSharedLayout(1, 1, 1, [0]))
        block.shared_store(block.memdesc_index(memory, buffer), values)

    checked, first = block.kernel(debug=True)(shift), inspect.getsourcelines(shift)[1]
    x, out = dpt.arange(8, dtype="i4"), dpt.full(12, -1, dtype="i4")
    checked[2](x, out, -1, 2)  # only a masked element is outside
    for line, message, args in [
        (2, r"offset 8 is outside x, which spans \[0, 8\), in program \(1,\)", (x, out, 1, 0)),
        (2, r"offset 1 is outside x, which spans \[-7, 1\)", (x[::-1], out, -6, 0)),
        (3, "offset 7 is outside out", (x, out[4:11], 0, 0)),
        (5, "index 3 is outside <int32 shared", (x, out, 0, 3)),
    ]:
        with pytest.raises(IndexError, match=f"test_kernels.py:{first + line}: {message}"):
            checked[2](*args)
    assert int(out[11]) == -1


def test_layouts_are_values():
    layouts = [ROW, block.SliceLayout(0, block.BlockedLayout((1, 1), (2, 2), (1, 1), (1, 0)))]
    layouts += [block.PaddedSharedLayout([[8, 1]]), block.SwizzledSharedLayout(1, 1, 2, [1, 0])]
    copies = pickle.loads(pickle.dumps(layouts))
    assert copies == layouts and len({*layouts, *copies}) == 4
    assert b"_layouts" not in pickle.dumps(layouts)
