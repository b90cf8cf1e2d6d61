"""A device's Target comes from its properties, and DPX_TARGET changes only the shape."""

import pytest

from dpx.program.targets import target_for


def test_the_target_fits_the_device(queue, monkeypatch):
    monkeypatch.delenv("DPX_TARGET", raising=False)
    device = queue.sycl_device
    target = target_for(device)
    assert target.shape == ("cpu" if device.is_cpu else "gpu")
    assert (target.dialect == "cuda") == (device.backend.name == "cuda")
    assert target.fp64 == device.has_aspect_fp64
    assert 1 <= target.compute_units <= device.max_compute_units


@pytest.mark.parametrize("name", ["intel-gpu", "intel-gpu-no-fp64", "cuda"])
def test_a_forced_shape_stays_within_the_devices_limits(queue, monkeypatch, name):
    device = queue.sycl_device
    dialect = target_for(device).dialect
    monkeypatch.setenv("DPX_TARGET", name)
    target = target_for(device)
    assert (target.name, target.shape, target.dialect) == (name, "gpu", dialect)
    assert target.fp64 == (device.has_aspect_fp64 and "no-fp64" not in name)
    assert target.sub_group_size in device.sub_group_sizes
    assert target.max_group_size <= device.max_work_group_size
    assert target.local_memory <= device.local_mem_size


def test_an_unknown_name_lists_the_choices(queue, monkeypatch):
    monkeypatch.setenv("DPX_TARGET", "intel_gpu")
    with pytest.raises(ValueError, match=r"DPX_TARGET is 'intel_gpu'.*intel-gpu-no-fp64"):
        target_for(queue.sycl_device)
