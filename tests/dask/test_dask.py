"""dpx arrays as Dask chunks, in this process and on a cluster."""

import tomllib
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
from dask.base import tokenize
from dask.sizeof import sizeof

import dpx
import dpx.dask
import dpx.tensor as dpt

HOST = np.random.default_rng(0).random((12, 10), np.float32)


@dpx.jit
def wave(x):
    return np.sin(x) * 2


@pytest.mark.parametrize(
    "expression",
    [
        "(x + x).sum(axis=0)",
        "x.mean(axis=1)",
        "x.max()",
        "da.percentile(x[:, 0], [10, 50])",
        "x @ x.T",
        "da.tensordot(x, x, axes=(0, 0))",
        "da.concatenate([x, x[::-1]]).rechunk((5, 10))",
        "x[[7, 1, 3]]",
        "x.map_blocks(wave)",
        "x.map_overlap(wave, depth=1, boundary='reflect')",
    ],
)
def test_results_are_numpys_and_stay_on_the_device(expression):
    lazy, expected = (
        eval(expression, globals(), {"x": da.from_array(data, chunks=(6, 5))})
        for data in (dpt.asarray(HOST), HOST)
    )
    result = lazy.compute()
    assert type(result) is type(lazy._meta) is dpt.usm_ndarray
    np.testing.assert_allclose(dpt.asnumpy(result), expected.compute(), rtol=1e-5, strict=True)


def test_a_dpx_array_is_an_operand_of_a_dask_array():
    x = dpt.asarray(HOST)
    lazy = da.from_array(x, chunks=(6, 5))
    for total in lazy + x, x + lazy:
        assert isinstance(total, da.Array)
        np.testing.assert_array_equal(dpt.asnumpy(total.compute()), HOST + HOST)


def test_sizes_and_tokens():
    x = dpt.asarray(HOST)
    assert sizeof(x) == HOST.nbytes
    assert tokenize(x, ensure_deterministic=True) == tokenize(dpt.asarray(HOST))
    others = [HOST, x[1:], x.view("i4"), x.reshape(10, 12), dpt.asarray(HOST, usm_type="host")]
    assert len({tokenize(y) for y in [x, *others]}) == 1 + len(others)
    before = tokenize(x)
    x[3, 3] = -1
    assert tokenize(x) != before


def test_the_creation_backend():
    with dask.config.set({"array.backend": "dpx"}):
        made = [da.zeros(3, chunks=2), da.ones(3), da.full(3, 7), da.arange(2, 8, 2, chunks=2)]
        assert type(da.empty(3).compute()) is dpt.usm_ndarray
        with pytest.raises(NotImplementedError, match="to_backend"):
            da.random.default_rng()
    made.append(da.arange(3, chunks=2).to_backend("dpx"))
    results = dask.compute(*made)
    assert {type(x) for x in results} == {dpt.usm_ndarray}
    assert [x.tolist() for x in results] == [[0] * 3, [1] * 3, [7] * 3, [2, 4, 6], [0, 1, 2]]
    assert type(made[0].to_backend("numpy").compute()) is np.ndarray


def test_dask_finds_the_backend_through_its_entry_point(run_script, tmp_path):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    ((group, points),) = project["entry-points"].items()
    (tmp_path / "points-1.dist-info").mkdir()
    (tmp_path / "points-1.dist-info/METADATA").write_text("Name: points\nVersion: 1\n")
    (tmp_path / "points-1.dist-info/entry_points.txt").write_text(f"[{group}]\ndpx={points['dpx']}")
    script = """
        import sys
        sys.path.append(sys.argv[1])
        import dask.array as da
        print(type(da.empty(3).compute()).__name__)
    """
    done = run_script(script, tmp_path, env={"DASK_ARRAY__BACKEND": "dpx"})
    assert done.stdout == "usm_ndarray\n"


def test_a_lone_filter_string_is_refused():
    with pytest.raises(TypeError, match="list or a function"):
        dpx.dask.setup_workers(None, "gpu")


def test_a_cluster_of_two_processes_survives_losing_one(run_script):
    run_script(Path(__file__).with_name("cluster.py").read_text(), timeout=500)
