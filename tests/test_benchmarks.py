"""The benchmarks' harness: it refuses wrong results, and reports what was measured."""

from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)


@pytest.mark.parametrize(
    "wrong", [[1, 2.1], [1, np.nan], [[1.0, 2.0]], np.float32([1, 2])], ids=repr
)
def test_a_wrong_result_is_refused(wrong):
    from benchmarks.worker import check

    check([1, 2.001], np.array([1.0, 2.0]), 1e-3, np.asarray)
    with pytest.raises(AssertionError):
        check(wrong, np.array([1.0, 2.0]), 1e-3, np.asarray)


def test_targets_are_judged_by_medians_and_peers_alone():
    from benchmarks import report

    times = {"dpx": [0.01, 0.01, 9], "numpy": [0.05] * 3, "jax": [0.02] * 3, "floor": [0.008] * 3}
    results = {"versions": {}, "mod": {"times": times, "memory": {"dpx": 8e7}}}
    page = report.fill((ROOT / "docs" / "performance.md").read_text(), report.sections(results))
    assert "| 10 ms | JAX, 20 ms | 2.00x | 1.25x |" in page
    assert "within 1.5x the floor: holds (1.25x); 3x the fastest peer: **missed** (2.00x)" in page
    assert report.fill(page, report.sections(results)) == page


def test_workers_take_turns(queue):
    from benchmarks import cases, measure

    if not queue.sycl_device.is_cpu:
        pytest.skip("the workers run on the CPU device")
    case = cases.Case("", "", "mod", cases.random("i8", 1000))
    with measure.Contest() as contest:
        row = contest.run(case, ["dpx", "numpy", "floor"], rounds=2)
    assert {name: len(samples) for name, samples in row["times"].items()} == dict.fromkeys(
        ["dpx", "numpy", "floor"], 2
    )
    assert contest.versions["numpy"] == np.__version__
