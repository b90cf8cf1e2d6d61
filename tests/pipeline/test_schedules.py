"""The nests that schedules give, and the schedules that are refused."""

import textwrap

import numpy as np
import pytest

from dpx.pipeline import (
    Func,
    LoopLevel,
    Pipeline,
    PipelineError,
    RDom,
    Stage,
    TailStrategy,
    Var,
)

x, y, xo, yo, xi, yi = map(Var, "x y xo yo xi yi".split())

REFERENCE = """\
produce output_A:
  produce output_C:
    produce output_B:
      gpu_block row.fused.row_outer<Default_GPU>:
        gpu_block col.fused.col_outer<Default_GPU>:
          gpu_thread row.fused.row_inner in [0, 15]<Default_GPU>:
            gpu_thread col.fused.col_inner in [0, 15]<Default_GPU>:
              for fused.img:
                output_A(...) = ...
                output_B(...) = ...
              output_C(...) = ...
"""


@pytest.mark.parametrize(
    "parent",
    [
        lambda f, v: (f, v),
        lambda f, v: (Stage(f), v),
        lambda f, v: (LoopLevel(f, v, stage_index=0),),
    ],
    ids=["Func", "Stage", "LoopLevel"],
)
def test_the_reference_pipeline(parent, capsys):
    col, row, img = Var("col"), Var("row"), Var("img")
    tiles = [Var(name) for name in ("col_outer", "row_outer", "col_inner", "row_inner")]
    a, b, c = outputs = [Func(f"output_{letter}") for letter in "ABC"]
    a[col, row, img] = img * 2
    b[col, row, img] = img + 1
    c[col, row] = (col + row) / 2
    for func in outputs:
        if func.dimensions() == 3:
            func.reorder(img, col, row)
        func.compute_root().gpu_tile(col, row, *tiles, 16, 16)
    b.compute_with(*parent(a, img))
    c.compute_with(*parent(a, tiles[2]))
    pipeline = Pipeline(outputs)
    pipeline.print_loop_nest()
    assert capsys.readouterr().out == REFERENCE
    for shapes in [(40, 33, 3), [(5, 50, 2), (35, 3, 4), (17, 70)], [(0, 3, 3), (2, 2, 2), (1, 1)]]:
        assert len(pipeline.sources(shapes)) == 1
        first, second, third = map(np.asarray, pipeline.realize(shapes))
        np.testing.assert_array_equal(first, 2 * np.indices(first.shape)[2])
        np.testing.assert_array_equal(second, np.indices(second.shape)[2] + 1)
        np.testing.assert_array_equal(third, np.indices(third.shape).sum(axis=0) // 2)
    assert [r.shape for r in pipeline.realize((4, 3, 2))] == [(4, 3, 2), (4, 3, 2), (4, 3)]


def funcs(names="ab"):
    made = [Func(name) for name in names]
    for func in made:
        func[x, y] = x + y
    return made


def reader(*sources, name="c"):
    func = Func(name)
    func[x, y] = sum(source[x + 1, y] for source in sources)
    return func


def tiled(func, width=8):
    return func.gpu_tile(x, y, xo, yo, xi, yi, width, 8)


def test_levels_updates_and_defaults_print_as_they_run(capsys):
    a, b = funcs()
    a[x, y] += RDom([(1, 4)], "r")
    c = tiled(reader(a, b.compute_root().unroll(x, 2)))
    a.compute_at(c, yo)
    c.print_loop_nest()
    assert capsys.readouterr().out == textwrap.dedent("""\
        produce b:
          parallel y:
            parallel x.x:
              unrolled x.x_unrolled in [0, 1]:
                b(...) = ...
        consume b:
          produce c:
            gpu_block y.yo<Default_GPU>:
              gpu_block x.xo<Default_GPU>:
                produce a:
                  gpu_thread y<Default_GPU>:
                    gpu_thread x<Default_GPU>:
                      a(...) = ...
                  gpu_thread y<Default_GPU>:
                    gpu_thread x<Default_GPU>:
                      for r$x in [1, 4]:
                        a(...) = ...
                consume a:
                  gpu_thread y.yi in [0, 7]<Default_GPU>:
                    gpu_thread x.xi in [0, 7]<Default_GPU>:
                      c(...) = ...
        """)
    np.testing.assert_array_equal(
        np.asarray(c.realize((11, 9))), 2 * np.indices((11, 9)).sum(0) + 12
    )


def test_a_func_stands_for_its_pure_stage_and_a_new_schedule_takes_effect(capsys):
    (a,) = funcs("a")
    a[x, y] += 1
    a.realize((2, 2))
    assert Stage(a) == Stage(Stage(a)) != a.update(0)
    Stage(a).split(x, xo, xi, 4)
    a.print_loop_nest()
    assert capsys.readouterr().out.count("x.xi in [0, 3]") == 1


def test_a_second_compute_with_replaces_the_first(capsys):
    a, b = funcs()
    b.compute_with(a, x)
    with pytest.warns(UserWarning, match="b was computed with a at x"):
        b.compute_with(a, y)
    Pipeline([a, b]).print_loop_nest()
    assert capsys.readouterr().out.count("fused") == 1


def updated(func, times=1):
    for _ in range(times):
        func[x, y] += 1
    return func


def test_stages_of_one_func_fuse_with_one_parent():
    a, b = funcs()
    updated(b).compute_with(a, x).update().compute_with(a, y)
    assert len(Pipeline([a, b]).sources((9, 9))) == 1
    result = Pipeline([a, b]).realize([(3, 9), (7, 5)])[1]
    np.testing.assert_array_equal(np.asarray(result), np.indices((7, 5)).sum(0) + 1)


def with_domain(func, combine):
    r = RDom([(0, 2), (0, 2)], "r")
    func[x, y] = combine(func[x, y], r.x + r.y)
    return func.update(), r


def swapped(func, combine):
    stage, r = with_domain(func, combine)
    return stage.reorder(r.y, r.x)


def parallel_reduction(a, b):
    stage, r = with_domain(a, lambda f, v: f + v)
    stage.gpu_blocks(r.y)


def backwards(a, b):
    updated(b).compute_with(updated(a).update(), x).update().compute_with(a, x)


def not_consecutive(a, b):
    updated(b, 2).compute_with(a, x).update(1).compute_with(a, x)


def too_early(a, b):
    updated(b).compute_with(a, y).update().compute_with(a, x)


def read_outside(a, b):
    c = tiled(reader(a))
    a.compute_at(c, xo)
    return [c, reader(a, name="d")]


def too_much_local_memory(a, b):
    c = Func("c")
    c[x, y] = a[x * 100, y * 100]
    a.compute_at(tiled(c), xo)
    return [c]


ILLEGAL = {
    "no loop z; its loops are x, y": lambda a, b: a.split(Var("z"), xo, xi, 2),
    "a splits x by 0": lambda a, b: a.split(x, xo, xi, 0),
    "must differ": lambda a, b: a.split(x, xo, y, 2),
    "one repeats": lambda a, b: a.reorder(x, x),
    "not known to be associative": lambda a, b: swapped(a, lambda f, v: 2 * f + v),
    r"reduction loop r\$y in parallel": parallel_reduction,
    "cannot unroll x": lambda a, b: a.unroll(x),
    "more than three gpu_block": lambda a, b: tiled(a).gpu_blocks(xi, yi),
    "thread loop y of a must be inside": lambda a, b: a.gpu_blocks(x).gpu_threads(y),
    "use smaller tiles": lambda a, b: tiled(a, 4096),
    "with RoundUp": lambda a, b: a.split(x, xo, xi, 7, TailStrategy.RoundUp),
    "with ShiftInwards": lambda a, b: a.split(x, xo, xi, 64, TailStrategy.ShiftInwards),
    "a has updates": lambda a, b: [reader(updated(a).compute_inline())],
    "b cannot be computed with root": lambda a, b: b.compute_with(LoopLevel.root()),
    "with inline": lambda a, b: b.compute_with(LoopLevel.inlined()),
    "a at x: it is the same Func": lambda a, b: a.compute_with(a, x),
    "b .* a at x: the pipeline does not use a": lambda a, b: [b.compute_with(a, x)],
    "c .* a at x: c reads a": lambda a, b: [a, reader(reader(a, name="d")).compute_with(a, x)],
    "b .* a at x: a is inlined": lambda a, b: [reader(a.compute_inline(), b.compute_with(a, x))],
    "at x: they are computed at different levels": lambda a, b: [
        c := tiled(reader(a, b.compute_with(a, x))),
        a.compute_at(c, xo),
    ][:1],
    "at xi: a has no such loop": lambda a, b: b.split(x, xo, xi, 2).compute_with(a, xi),
    "at x: they have 3 and 2 loops": lambda a, b: b.split(y, yo, yi, 2).compute_with(a, x),
    "`gpu_block y` would be shared with .* `for y`": lambda a, b: b.gpu_blocks(y).compute_with(
        a, y
    ),
    "`for yo` would be shared with .* `for xo`": lambda a, b: b.split(y, yo, yi, 2).compute_with(
        a.split(y, xo, yi, 2), yi
    ),
    "thread loops xi differ in size": lambda a, b: tiled(b, 4).compute_with(tiled(a), xi),
    "form a cycle: . at x, . at x": lambda a, b: b.compute_with(a.compute_with(b, x), x),
    r"at x: b is computed with a.update\(0\)": backwards,
    r"b.update\(1\) cannot be computed with a at x": not_consecutive,
    "must be fused in order": too_early,
    "a cannot be computed at c, y: y is not a block": lambda a, b: [
        c := reader(a),
        a.compute_at(c, y),
    ][:1],
    "a cannot be computed at c, xo: d reads it outside": read_outside,
    r"local memory for a \[701, 701\]": too_much_local_memory,
}


@pytest.mark.parametrize("message", ILLEGAL)
def test_illegal_schedules(message):
    a, b = funcs()
    with pytest.raises(PipelineError, match=message):
        outputs = ILLEGAL[message](a, b)
        Pipeline(outputs if isinstance(outputs, list) else [a, b]).realize((16, 16))


def test_local_memory_is_sized_as_the_kernel_reckons_when_a_loop_has_one_point():
    x, y, xo, xi = map(Var, ["x", "y", "xo", "xi"])
    local, rows, last = Func(), Func(), Func()
    local[x] = x * x
    rows[x, y] = local[x + y % 4]
    last[x] = rows[x, 3]
    rows.gpu_tile(x, xo, xi, 8).reorder(y, xi, xo)
    local.compute_at(rows, xo)
    np.testing.assert_array_equal(np.asarray(last.realize(32)), np.arange(3, 35) ** 2)
