"""The plans that jit functions lower to: passes, fusion and temporaries."""

import numpy as np
import pytest

import dpx

X = np.ones((64, 48), np.float32)


def lowered(function, *args, **kwargs):
    return dpx.jit(function).lower(*(args or [X]), **kwargs)


def operations(function):
    return [equation.name for equation in lowered(function).graph.equations]


def shared_value(x):
    y = np.exp(x)
    return y * np.sin(y), y + 1


def in_place(x):
    x *= 2
    x += np.sin(x)


@pytest.mark.parametrize("target", ["cpu", "intel-gpu", "intel-gpu-no-fp64", "cuda"])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.sin(x) * np.exp(-x * x) + 2.5 * x,
        lambda x: (x + 1).T[::2, 1:] * (x - 1)[1:, 1::2].T,
        lambda x: np.sqrt(x).reshape(8, 8, 48)[:, ::-1] + x[0],
        lambda x: (x + 1, x * 2, np.where(x > 0, x, 0)),
        lambda x: np.zeros_like(x) + np.full(48, 3, np.float32) + x,
        lambda x: (x * x + 1).sum(axis=1),
        shared_value,
        in_place,
    ],
)
def test_one_kernel_and_no_temporary(function, target):
    plan = lowered(function, target=target)
    assert (len(plan.kernels), plan.temporary_bytes) == (1, 0)
    assert plan.kernels[0].name in plan.kernels[0].source
    assert ("__global__" in plan.kernels[0].source) == (target == "cuda")
    assert "double" not in plan.kernels[0].source


def test_lowering_runs_nothing():
    x = X.copy()
    lowered(in_place, x)
    assert (x == 1).all()
    with pytest.raises(ValueError, match="unknown target 'tpu'"):
        lowered(in_place, target="tpu")


def test_dtypes_follow_the_target_that_is_lowered_for(monkeypatch):
    monkeypatch.setenv("DPX_TARGET", "intel-gpu-no-fp64")
    plan = lowered(lambda x: x @ x.T, X.astype(np.float64), target="cuda")
    assert plan.graph.outputs[0].dtype == np.float64


def test_dead_code_common_subexpressions_and_constants():
    assert operations(lambda x: (np.cos(x), np.sin(x))[1]) == ["sin"]
    assert operations(lambda x: np.sin(2 * x) + np.sin(2 * x)).count("sin") == 1
    assert operations(lambda x: np.sin(0.0 * x) + np.sin(-0.0 * x)).count("sin") == 2
    plan = lowered(lambda x, a: x * np.sqrt(2 * a + np.float32(1)), X, 3.0)
    assert [equation.name for equation in plan.graph.equations] == ["scalar", "multiply"]


def test_the_graph_prints():
    assert str(lowered(lambda x: np.sin(x) + x).graph).splitlines() == [
        "graph(v0: float32[64, 48]):",
        "  v1: float32[64, 48] = sin(v0)",
        "  v2: float32[64, 48] = add(v1, v0)",
        "  return v2",
    ]


def test_an_unrolled_loop_reuses_its_kernels_and_temporaries():
    def smooth(u, steps):
        for step in list(range(steps)):
            u[1:-1] = 0.5 * (u[:-2] + u[2:]) + step
        return u

    plan = lowered(smooth, X, 300)
    assert len(plan.kernels) == 600
    assert len({kernel.source for kernel in plan.kernels}) == 2
    assert plan.temporary_bytes == X[1:-1].nbytes


def test_a_long_chain_is_cut_into_a_few_distinct_kernels():
    def iterate(x):
        for step in list(range(1500)):
            x = np.sin(x) + step % 3
        return x

    plan = lowered(iterate)
    assert len({kernel.source for kernel in plan.kernels}) <= 4
    assert plan.temporary_bytes <= 2 * X.nbytes


def test_sizes_and_numbers_do_not_change_the_source():
    f = dpx.jit(lambda x, n: x[1:, ::2] % n + 3)
    calls = [(np.ones((9, 51), int), 7), (np.ones((700, 33), int), -12345)]
    assert len({f.lower(*call).kernels[0].source for call in calls}) == 1


def test_fast_math_is_only_on_request():
    def f(x):
        return x * x + 1

    assert "FP_CONTRACT OFF" in dpx.jit(f).lower(X).kernels[0].source
    fast = dpx.jit(fastmath=True)(f)
    assert "FP_CONTRACT OFF" not in fast.lower(X).kernels[0].source
    np.testing.assert_array_equal(fast(X), 2 * X)


def test_names_from_the_user_stay_out_of_the_source():
    def hostile(x):
        return x + 1

    hostile.__name__ = hostile.__qualname__ = "*/ ../oops"
    assert "oops" not in lowered(hostile).kernels[0].source


def test_debug_levels_report_compilation(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("DPX_CACHE_DIR", str(tmp_path))
    for level, f in [("1", lambda x: np.cbrt(x).T[::-1]), ("2", lambda x: np.cbrt(np.cbrt(x)))]:
        monkeypatch.setenv("DPX_DEBUG", level)
        dpx.jit(lambda x, f=f: np.tanh(f(x)))(X)
        report = capsys.readouterr().err
        assert report.startswith("dpx: compiled map_cbrt")
        assert ("FP_CONTRACT" in report) == (level == "2")


@pytest.mark.parametrize(
    ("formula", "dtype", "has_lanes"),
    [
        (lambda x: x[::2] + x[1::2], "f4", False),
        (lambda x: x * x, "c8", False),
        (lambda x: x * x, "f4", True),
        (lambda x: np.sin(x[::2]), "f4", True),
        (lambda x: x[::2] + x[1::2], "f2", True),
    ],
)
def test_a_cpu_uses_no_lanes_only_to_gather(formula, dtype, has_lanes):
    function, x = dpx.jit(formula), np.arange(1000).astype(dtype)
    for target, expected in (("cpu", has_lanes), ("intel-gpu", True)):
        (kernel,) = function.lower(x, target=target).kernels
        assert ("vec_type_hint" not in kernel.source) == expected
    np.testing.assert_allclose(function(x), formula(x), atol=1e-6)
