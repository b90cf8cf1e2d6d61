"""`python -m dpx check`. tests/gpu runs its cases in each GPU's shape as well."""

import numpy as np
import pytest

import dpx
from dpx.cli import main
from dpx.cli._check import CASES
from dpx.cli._check.cases import difference


def test_it_passes_with_progress_and_a_short_report(capsys):
    assert main(["check"]) == 0
    report, progress = capsys.readouterr()
    assert progress.count(" ok\n") == len(CASES) + 1
    assert dpx.SyclDevice().filter_string in report
    assert "in copies: x + 1 " in report
    assert f"{len(CASES) + 1} passed, 0 failed" in report
    assert report.count("\n") < 30


@pytest.mark.parametrize(
    ("arguments", "said"), [(["nonsense"], "nonsense"), (["--only", "zzz"], "no case has 'zzz'")]
)
def test_bad_arguments(capsys, arguments, said):
    assert main(["check", *arguments]) == 1
    assert said in capsys.readouterr().err


def test_it_reports_each_kind_of_failure_and_goes_on(run_script):
    source = """
        import os, sys, time
        from dpx.cli import _check, main

        _check.CASES |= {
            "some wrong": lambda queue: ([1, 2, 4], [1, 2, 3]),
            "some crash": lambda queue: os.kill(os.getpid(), 9),
            "some error": lambda queue: 1 / 0,
            "some right": lambda queue: (1, 1),
            "a hang": lambda queue: time.sleep(1000),
        }
        if __name__ == "__main__":
            first = main(["check", "--only", "some "])
            _check._PATIENCE = 1
            sys.exit(first + main(["check", "--only", "a hang"]))
    """
    done = run_script(source, check=False)
    assert done.returncode == 2, done.stderr
    for said in [
        "some wrong: wrong values: 1 of 3, the first at [2]: 4, not 3",
        "some crash: crash: Killed",
        "some error: ZeroDivisionError",
        "1 passed, 3 failed",
        "a hang: no answer in 1 s",
    ]:
        assert said in done.stdout


def test_what_counts_as_wrong():
    assert not difference(np.float32([1.000001]), [1.0])
    for got, expected in ([np.nan], [1.0]), ([1.001], [1.0]), ([2**62 + 1], [2**62]), ([1], [[1]]):
        assert difference(got, expected)
