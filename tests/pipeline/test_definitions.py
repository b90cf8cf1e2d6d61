"""What Funcs compute under the default schedule, and the definitions that are refused."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import dpx.pipeline as pl
import dpx.tensor as dpt
from dpx.pipeline import Func, Input, Param, Pipeline, PipelineError, RDom, Var

x, y = Var("x"), Var("y")
DATA = np.random.default_rng(0).integers(0, 256, (37, 23)).astype(np.uint8)


def defined(value, *args):
    func = Func("f")
    func[args or (x, y)] = value
    return func


def equal(result, expected):
    np.testing.assert_array_equal(dpt.asnumpy(result), expected)


def test_axes_follow_the_arguments_and_the_first_is_fastest():
    result = defined((x - 3) / 2 + 100 * y).realize((5, 4))
    assert (result.dtype, result.strides) == (np.int32, (1, 5))
    equal(result, (np.arange(5)[:, None] - 3) // 2 + 100 * np.arange(4))


def test_math_select_clamp_casts_and_params():
    image, gain, shift = Input(DATA), Param(np.float32), Param(np.int32, 1)
    value = pl.clamp(pl.sqrt(image[x + shift, y]) * gain, 2, 20)
    func = defined(pl.cast(np.int16, pl.select((x > y) & (y != 2), value, -1.5)))
    with pytest.raises(PipelineError, match="has no value"):
        func.realize((30, 23))
    i, j = np.ogrid[:30, :23]
    sources = set()
    for g, s in [(1.5, 1), (0.25, 7)]:
        gain.set(g)
        shift.set(s)
        expected = np.clip(np.sqrt(DATA[s : s + 30].astype(np.float32)) * g, 2, 20)
        equal(func.realize((30, 23)), np.where((i > j) & (j != 2), expected, -1.5).astype(np.int16))
        sources.update(Pipeline(func).sources((30 - s, 23 - s)))
    assert len(sources) == 1
    shift.set(8)
    with pytest.raises(PipelineError, match="from 8 to 37 along axis 0"):
        func.realize((30, 23))


def test_inputs_of_any_layout_are_read_anew_on_each_run():
    data = DATA.copy()
    image = Input(data)
    func = defined(image[x, y] + image[image.shape[0] - 1 - x, y])
    for array in (data, data[::-2, 1:], dpt.asarray(data).T, data):
        image.set(array)
        equal(func.realize(array.shape), np.asarray(array) + np.asarray(array)[::-1])
        data += 1
    with pytest.raises(TypeError, match="takes uint8 in 2 dimensions"):
        image.set(data[0])


@pytest.mark.parametrize(
    ("condition", "mode"),
    [
        (pl.repeat_edge, "edge"),
        (pl.repeat_image, "wrap"),
        (pl.mirror_image, "symmetric"),
        (pl.mirror_interior, "reflect"),
        (pl.constant_exterior, "constant"),
    ],
)
def test_boundary_conditions(condition, mode):
    image = Input(DATA)
    func = defined(condition(image)[x - 130, y - 40])
    for data in (np.tile(DATA, (9, 4)), DATA[:3, :1].copy()):
        image.set(data)
        expected = np.pad(data, ((130, 7), (40, 9)), mode=mode)
        equal(func.realize(expected.shape), expected)


def test_updates_over_a_domain():
    image = Input(DATA)
    r, bins = RDom([(0, image.shape[0]), (0, image.shape[1])]), RDom([(1, 255)])
    counts = defined(0, x)
    counts[image[r.x, r.y]] += 1
    counts[bins] = counts[bins] + counts[bins.x - 1]
    cumulative = np.cumsum(np.bincount(DATA.ravel(), minlength=256))
    equal(counts.realize(100), cumulative[:100])
    equal(defined(counts[image[x, y]]).realize(DATA.shape), cumulative[DATA])


def test_a_domain_may_be_empty_and_a_func_may_have_no_dimensions():
    n = Param(np.int32, 0)
    r, total = RDom([(0, n)]), Func()
    total[()] = 5
    total[()] += pl.cast(np.int32, Input(DATA[0])[r])
    equal(total.realize(), 5)
    n.set(23)
    equal(total.realize(), 5 + DATA[0].sum())


def test_one_output_may_need_more_of_another():
    a = defined(x * x, x)
    b = defined(a[x - 2] + a[x + 9], x)
    first, second = Pipeline([a, b]).realize([(4,), (6,)])
    equal(first, np.arange(4) ** 2)
    equal(second, (np.arange(6) - 2) ** 2 + (np.arange(6) + 9) ** 2)
    assert [r.shape for r in Pipeline([a, b]).realize([(0,), (0,)])] == [(0,), (0,)]


def test_a_long_chain_of_stencils_is_not_inlined_whole():
    func, expected = defined(x + 3 * y), np.add.outer(np.arange(40), 3 * np.arange(40))
    for _ in range(12):
        func = defined(func[x, y] ^ func[x + 1, y] + func[x, y + 1] + func[x + 1, y + 1] * 3)
        a = expected.astype(np.int32)
        expected = a[:-1, :-1] ^ a[1:, :-1] + a[:-1, 1:] + a[1:, 1:] * 3
    assert 1 < len(Pipeline(func).sources((28, 28))) < 12
    equal(func.realize((28, 28)), expected)


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (x - 1, "from -1 to 21"),
        (2 * x, "from 0 to 44"),
        (Input(DATA[0])[x], "from 0 to 255"),
        (pl.cast(np.int32, x * 0.5), "from -2147483648"),
    ],
)
def test_a_read_outside_an_input_is_refused_before_launch(index, message):
    with pytest.raises(PipelineError, match=f"row has shape \\(23,\\).* {message}"):
        defined(Input(DATA[0], "row")[index], x).realize(23)


def update(point, value):
    func = defined(0)
    func[point] = value(func)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Func("g")[x], "g is not defined yet"),
        (lambda: defined(y, x), "uses y"),
        (lambda: defined(0, x, x), "distinct Vars"),
        (lambda: defined(RDom([(0, 2)]), x), "no RDom"),
        (lambda: defined(0)[x], "has 2 dimensions"),
        (lambda: update((x, y), lambda f: f[x - 1, y]), "with x itself as coordinate 0"),
        (lambda: update((x, y), lambda f: f[x, y] + 0.5), "its update is float32"),
        (lambda: update((x, RDom([(0, 2)])), lambda f: x + RDom([(0, 2)])), "2 RDoms"),
        (lambda: update((x, y), lambda f: defined(f[x, y])[x, y]), "once another Func reads it"),
        (lambda: RDom([(0, x)]), "a bound must be"),
        (lambda: defined(0).realize((1, 2, 3)), "takes 2 extents"),
        (lambda: defined(0).realize((1, -2)), "takes 2 extents"),
    ],
)
def test_bad_definitions(attempt, message):
    with pytest.raises(PipelineError, match=message):
        attempt()


@pytest.mark.parametrize(("name", "printed"), [("blur", "consume across"), ("sobel", "fused.x")])
def test_examples(name, printed, capsys):
    path = Path(__file__).parents[2] / "examples" / "pipeline" / f"{name}.py"
    runpy.run_path(str(path), run_name="__main__")
    assert printed in capsys.readouterr().out
