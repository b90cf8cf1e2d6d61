"""The generators' numbers come from a target's properties, and another record can replace them."""

import dataclasses
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt
from dpx.compiler.lowering import lower
from dpx.compiler.target import TARGETS
from dpx.compiler.tuning import MatmulTile, Tuning
from dpx.program import targets


def added_at(x, values):
    np.add.at(x, values.astype("i4"), values.reshape(-1, *[1] * (x.ndim - 1)))
    return x


# Each is a function, and the shapes of its float32 arguments.
CASES = [
    (lambda x: x[::2] * 2 + 1, 10007),
    (lambda a, b: a + b.T, (67, 131), (131, 67)),
    (np.sum, 300007),
    (lambda x: x.sum(0), (1201, 67)),
    (lambda x: np.cumsum(x - 7), 100003),
    (lambda x: np.cumsum(x, 1), (67, 137)),
    (np.sort, 50021),
    (np.sort, (67, 13)),
    (added_at, 16, 20011),
    (np.matmul, (131, 300), (300, 67)),
    (np.matmul, (1031, 16), (16, 2053)),
]


def halved(value):
    if isinstance(value, MatmulTile):
        return value._replace(depth=value.depth // 2)
    if isinstance(value, tuple):
        return tuple(map(halved, value))
    return value if isinstance(value, bool) else value // 2


def plans(graphs, target):
    for graph in graphs:
        yield [
            (k.source, k.groups, k.group_size, [x for x in k.arguments if isinstance(x, int)])
            for k in lower(graph, target).kernels
        ]


@pytest.fixture(scope="module")
def graphs():
    """One graph serves every target, since tracing decides nothing that the numbers bear on."""
    return [
        dpx.jit(function).lower(*(np.empty(shape, "f4") for shape in shapes), target="cpu").graph
        for function, *shapes in CASES
    ]


@pytest.mark.parametrize("name", ["cpu", "intel-gpu", "cuda"])
def test_a_targets_name_decides_nothing(graphs, name):
    renamed = dataclasses.replace(TARGETS[name], name="cpu" if name == "cuda" else "cuda")
    assert list(plans(graphs, renamed)) == list(plans(graphs, TARGETS[name]))


@pytest.mark.parametrize("name", ["cpu", "intel-gpu", "cuda"])
def test_other_numbers_give_other_plans(graphs, name):
    target = TARGETS[name]
    tuned = dataclasses.replace(target, tuned=Tuning(*halved(target.tuning)))
    pairs = zip(plans(graphs, tuned), plans(graphs, target), strict=True)
    assert sum(a != b for a, b in pairs) >= len(graphs) - 2


def test_every_number_is_read():
    source = "".join(path.read_text() for path in Path(dpx.__file__).parent.rglob("*.py"))
    assert set(Tuning._fields) <= set(re.findall(r"tuning\.(\w+)", source))


def test_a_target_pickles_with_its_numbers():
    target = dataclasses.replace(TARGETS["cuda"], tuned=Tuning(group_size=64))
    assert pickle.loads(pickle.dumps(target)).group_size == 64


@pytest.mark.parametrize("name", ["cpu", "cuda"])
def test_other_numbers_give_the_same_results(queue, monkeypatch, name):
    device = queue.sycl_device
    if name == "cpu" and not device.is_cpu:
        pytest.skip("the device is no CPU")
    monkeypatch.setenv("DPX_TARGET", name)
    target = targets.target_for(device)
    target = dataclasses.replace(target, tuned=Tuning(*halved(target.tuning)))
    monkeypatch.setattr(targets, "_target", lambda *_: target)
    random = np.random.default_rng(0)
    for function, *shapes in CASES:
        hosts = [random.integers(0, 16, shape).astype("f4") for shape in shapes]
        compiled, arrays = dpx.jit(function), list(map(dpt.asarray, hosts))
        assert compiled.lower(*arrays).target is target
        np.testing.assert_array_equal(dpt.asnumpy(compiled(*arrays)), function(*hosts))
    mask = random.random(40507) < 0.3  # of a size that no other test has a plan for
    np.testing.assert_array_equal(dpt.flatnonzero(dpt.asarray(mask)), np.flatnonzero(mask))
