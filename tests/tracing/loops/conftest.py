import dataclasses

import pytest

from dpx.program import targets

# Small nests would all be one serial kernel. With these numbers they take the ways of large ones.
SCHEDULES = {
    "as tuned": {},
    "spread": {"loop_launch_ns": 0, "loop_wait_ns": 0, "loop_private_bytes": 64},
    "cut": {"loop_launch_ns": 1, "loop_longest_ns": 40},
    "teams": {"loop_gpu_barrier_ns": 0, "loop_gpu_team": 64, "loop_launch_ns": 1e9},
}


@pytest.fixture
def gpu_shape(monkeypatch, queue):
    """Have the CPU device run what a GPU would."""
    if targets.target_for(queue.sycl_device).shape == "cpu":
        monkeypatch.setenv("DPX_TARGET", "intel-gpu")


@pytest.fixture(params=SCHEDULES)
def schedule(request, monkeypatch, queue):
    """Each way to share out a nest. Teams exist only in a GPU's shape."""
    if request.param == "teams":
        request.getfixturevalue("gpu_shape")
    target = targets.target_for(queue.sycl_device)
    numbers = SCHEDULES[request.param]
    if numbers:
        numbers = numbers | {"loop_gpu_long_scatter": 0, "loop_least_product": (1, 0)}
    target = dataclasses.replace(target, tuned=target.tuning._replace(**numbers))
    monkeypatch.setattr(targets, "_target", lambda *_: target)
    return request.param
