"""Random loop nests give what the plain function gives, however they are shared out."""

import os
import runpy
import warnings
from pathlib import Path

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt

nests = runpy.run_path(str(Path(__file__).with_name("nests.py")))
COUNT = int(os.environ.get("DPX_TEST_PROGRAMS", 12))


def plain(value):
    if isinstance(value, tuple):
        return tuple(map(plain, value))
    return type(value), np.asarray(
        dpt.asnumpy(value) if type(value) is dpt.usm_ndarray else value
    ).tolist()


def outcome(function, args):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # of an integer that wraps
        try:
            return plain((function(*args), args))
        except (IndexError, ValueError, OverflowError):  # of several, any may come first
            return "an error"


def check(seed, is_dpx, folder):
    """Compare one nest's calls, and tell whether all of it was staged."""
    source, path = nests["Nest"](seed, is_dpx).source, folder / f"nest_{seed}.py"
    path.write_text(source)
    function = runpy.run_path(str(path))["nest"]
    jitted, convert = dpx.jit(function), dpt.asarray if is_dpx else np.asarray
    for data in (seed, seed + 1):
        expected = outcome(function, nests["arguments"](data, convert))
        found = outcome(jitted, nests["arguments"](data, convert))
        assert found == expected, f"seed {seed}, data {data}:\n{source}"
    report = "" if expected == "an error" else jitted.explain(*nests["arguments"](data, convert))
    assert "a fault in dpx" not in report, source
    return "by Python" not in report


def test_nests_on_numpy_arrays(schedule, tmp_path):
    first = 100_000 * len(schedule)
    staged = [check(seed, False, tmp_path) for seed in range(first, first + COUNT)]
    assert sum(staged) >= 0.5 * COUNT


@pytest.mark.parametrize("schedule", ["as tuned"], indirect=True)
def test_nests_on_dpx_arrays(schedule, tmp_path):
    staged = [check(seed, True, tmp_path) for seed in range(COUNT // 2)]
    assert sum(staged) >= 0.5 * len(staged)
