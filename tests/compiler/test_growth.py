"""Planning does work in proportion to the program, and does not recurse with it."""

import itertools
import sys

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt
from dpx.compiler import ir
from dpx.compiler.lowering import lower
from dpx.compiler.render import render
from dpx.compiler.target import TARGETS


def running_sum(rows):
    u = np.concatenate(rows)
    for i in range(1, len(rows)):
        u[i] += u[i - 1]
    return u


def read_then_overwrite(rows):
    """Many recipes wait on one array while it is written, element by element."""
    u = np.concatenate(rows)
    doubled = [u[i : i + 1] * 2 for i in range(len(rows))]
    for i in range(len(rows)):
        u[-1 - 3 * i] = rows[i][0] + 1
    return np.concatenate([*doubled, u])


def negations(rows):
    x = rows[0]
    for _ in rows:
        x = -x
    return x


PROGRAMS = [
    np.stack,
    np.concatenate,
    lambda rows: np.stack(rows, axis=1),
    lambda rows: np.stack([x.sum() for x in rows]),
    sum,
    running_sum,
    read_then_overwrite,
    negations,
]


def rows_of(count):
    return list(np.arange(3 * count, dtype="i4").reshape(count, 3))


def calls_to_lower(function, count):
    rows, calls = rows_of(count), itertools.count()
    sys.setprofile(lambda *_: next(calls))
    try:
        dpx.jit(function).lower(rows, target="cpu")
    finally:
        sys.setprofile(None)
    return next(calls)


@pytest.mark.parametrize("function", PROGRAMS)
def test_three_times_the_program_is_about_three_times_the_calls(function):
    for count in 150, 450:  # kernels are generated only once
        dpx.jit(function).lower(rows_of(count), target="cpu")
    assert calls_to_lower(function, 450) < 3.6 * calls_to_lower(function, 150)


@pytest.mark.parametrize("function", PROGRAMS)
def test_long_programs_give_numpys_values(function):
    rows = rows_of(150)
    result = dpx.jit(function)(list(map(dpt.asarray, rows)))
    np.testing.assert_array_equal(dpt.asnumpy(result), function(rows))


@pytest.mark.parametrize("name", ["stack", "concat", "asarray"])
def test_joining_thousands_of_parts(name):
    rows = rows_of(3000)
    result = getattr(dpt, name)(list(dpt.asarray(np.stack(rows))))
    np.testing.assert_array_equal(dpt.asnumpy(result), getattr(np, name)(rows), strict=True)


def test_the_longest_recipe_needs_little_stack(run_script):
    run_script("""
        import sys
        import numpy as np
        import dpx

        def centred(x):
            for _ in [None] * 180:
                x = -x
            return (x - 1).max()

        jitted = dpx.jit(centred)
        sys.setrecursionlimit(120)
        assert jitted.lower(np.ones(99, "f4")).kernels[0].source
    """)


def horner(x):
    total = x
    for k in list(range(700)):  # a list, so it is unrolled
        total = total * x + k
    return total


def squarings(x):
    for _ in range(60):
        x = x * x + 1
    return x


def table(x, where=ir.select):
    found = x
    for k in range(500):
        found = where(x == k, x + 7 * k, found)
    return found


@pytest.mark.parametrize("formula", [horner, squarings, table])
def test_a_users_long_expression(formula):
    x = np.uint32([0, 1, 2, 499, 12345])
    expected = table(x, np.where) if formula is table else formula(x)
    result = dpt.elementwise(formula.__name__, "I->I", lambda x: formula(x))(dpt.asarray(x))
    np.testing.assert_array_equal(dpt.asnumpy(result), expected)


def test_a_load_stays_behind_its_guard_when_an_expression_is_cut():
    with ir.kernel("guarded") as kernel:
        x, n = ir.pointer("x", ir.int32, writable=True), ir.scalar("n", ir.int32)
        x[0] = ir.select(sum([n] * 100) > 0, sum([n] * 100, x[n]), 0)
    source = render(kernel, TARGETS["cpu"])
    assert "_part0" in source
    (line,) = (line for line in source.splitlines() if "x[n]" in line)
    assert "? x[n]" in line


def test_a_kernel_knows_whether_it_loops():
    @ir.function
    def halved(n):
        left = ir.var("left", n)
        with ir.while_(left > 9):
            left.set(left >> 1)
        return left

    def has_loop(dtype, statement):
        with ir.kernel("one") as kernel, ir.if_(ir.global_id() == 0):
            statement(ir.pointer("x", dtype, writable=True))
        return kernel.has_loop

    assert not has_loop(ir.int32, lambda x: ir.comment("for (all) while (it lasts)"))
    assert not has_loop(ir.int32, lambda x: ir.atomic("add", x, 1))
    assert has_loop(ir.float32, lambda x: ir.atomic("add", x, 1))
    assert has_loop(ir.int32, lambda x: ir.let("y", 1 + halved(x[0])))


def test_a_reduction_knows_its_effort_unless_a_user_wrote_part_of_it():
    def effort(function, n):
        x = dpt.broadcast_to(dpt.ones((), dtype="f4"), (n, 1000))
        lowered = dpx.jit(function).lower(x, target="cpu")
        return sum(step.known_effort for step in lower(lowered.graph, lowered.target).actions)

    halved = dpt.elementwise("halved", "f->f", lambda x: x / 2)
    own_sum = dpt.reduction("add", 0, lambda a, b: a + b)
    small, large = (effort(lambda x: dpt.sum(x * x, axis=1), n) for n in (1000, 100_000))
    assert 10**5 <= small <= 10**6 and large == pytest.approx(100 * small, rel=0.01)
    assert effort(lambda x: dpt.sum(halved(x), axis=1), 1000) == 0
    assert effort(lambda x: own_sum(x, axis=1), 1000) == 0
