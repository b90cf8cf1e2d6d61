"""What is public stays, and the compiler promises no more than the manual describes."""

import importlib
import re
from pathlib import Path

import numpy as np
import pytest

from dpx.compiler import ir

HERE = Path(__file__).parent
SECTIONS = (HERE / "data/public-names.txt").read_text().split("\n\n")
PROMISED = {module: names for module, *names in map(str.split, SECTIONS)}


@pytest.mark.parametrize("name", PROMISED)
def test_no_public_name_is_lost(name):
    module = importlib.import_module(name)
    assert set(PROMISED[name]) - set(module.__all__) == set()
    assert [public for public in module.__all__ if not hasattr(module, public)] == []


def test_the_public_ir_is_what_the_manual_describes():
    described = set(re.findall(r"\bir\.(\w+)", (HERE.parent / "docs/extending.md").read_text()))
    dtypes = {name for name, value in vars(ir).items() if isinstance(value, np.dtype)}
    assert set(ir.__all__) == described | dtypes
