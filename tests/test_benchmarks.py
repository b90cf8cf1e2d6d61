"""The benchmarks' harness: it refuses wrong results, and reports what was measured."""

import json
import shutil
import subprocess
import sys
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


def test_speed_ups_are_of_medians_over_peers_with_either_allocator():
    from benchmarks import report

    times = {"dpx": [0.01, 0.01, 9], "numpy": [0.05] * 3, "jax": [0.02] * 3, "floor": [0.008] * 3}
    times |= {"numpy-default": [0.06] * 3, "jax-default": [0.07] * 3}
    results = {"versions": {}, "mod": {"times": times, "memory": {"dpx": 8e7}}}
    row = "| 10 ms | JAX, 20 ms | 2.00x | 6.00x NumPy | 1.25x |"
    assert row in report.sections(results)["operations"]
    times["jax-default"] = [0.015] * 3
    assert "| JAX, 15 ms | 1.50x | 1.50x JAX |" in report.sections(results)["operations"]
    assert not report.whole(results)


def test_every_table_has_its_place_in_the_manual(tmp_path):
    from benchmarks import cases, report

    times = {"dpx": [1, 1], "numpy": [2, 2], "numpy-default": [3, 3]}
    row = {"times": times, "memory": {"dpx": 8e7}}
    results = {case.name: row for listed in cases.TABLES.values() for case in listed}
    results |= {name: name for name in (*cases.MODULES, "gpu", "machine")}
    results |= {"startup": {"call": times}, "casters": {"queue": times}, "versions": {"dpx": "1"}}
    parts = report.whole(results | {"sweep": {"one": [row] * len(cases.SIZES)}})
    pages = [Path(shutil.copy(page, tmp_path)) for page in report.PAGES]
    for _ in range(2):
        report.fill(parts, pages)
        text = "".join(page.read_text() for page in pages)
        assert all(text.count(f"<!-- {name} -->\n\n{part}") == 1 for name, part in parts.items())
    assert "| 2.00x (3.00x) | 2.00x (3.00x) |" in pages[-1].read_text()


def test_workers_take_turns(queue):
    from benchmarks import cases, measure

    if not queue.sycl_device.is_cpu:
        pytest.skip("the workers run on the CPU device")
    case = cases.Case("", "", "mod", cases.random("i8", 1000))
    with measure.Contest() as contest:
        row = contest.run(case, names := ["dpx", "numpy", "numpy-default", "floor"], rounds=2)
        reusing = [
            name
            for name, worker in contest.workers.items()
            if b"MALLOC_MMAP_MAX_=0" in Path(f"/proc/{worker.pid}/environ").read_bytes()
        ]
    assert reusing == ["numpy"]
    assert {name: len(samples) for name, samples in row["times"].items()} == dict.fromkeys(names, 2)
    assert contest.versions["numpy"] == np.__version__


# Each takes an array. The last two do something else in the process that has imported dpx.
PROGRAMS = {
    "right": "x[1:] += 1\n    return x.sum(), x * 2",
    "wrong_result": "return x + ('dpx' in sys.modules)",
    "wrong_argument": "x[0] += 'dpx' in sys.modules",
}


def test_npbench_checks_results_and_arguments(tmp_path, queue):
    (tmp_path / "bench_info").mkdir()
    (sources := tmp_path / "npbench" / "benchmarks").mkdir(parents=True)
    for name, body in PROGRAMS.items():
        info = {"relative_path": ".", "module_name": name, "func_name": "kernel"}
        info |= {"parameters": {"M": {"n": 9}}, "input_args": ["x"], "output_args": []}
        info["init"] = {"func_name": "make", "input_args": ["n"], "output_args": ["x"]}
        (tmp_path / "bench_info" / f"{name}.json").write_text(json.dumps({"benchmark": info}))
        (sources / f"{name}.py").write_text("import numpy\nmake = lambda n: numpy.ones(n, 'f4')")
        (sources / f"{name}_numpy.py").write_text(f"import sys\ndef kernel(x):\n    {body}\n")
    command = [sys.executable, "-m", "benchmarks.npbench", tmp_path, "--peers", "numpy"]
    command += ["--device", queue.sycl_device.filter_string]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 1
    assert "1 of 3 programs are right, 0 with a part on the host" in done.stdout
    assert "wrong: result 0 is off by 1" in done.stdout
    assert "wrong: x is off by 0.33" in done.stdout
