"""Fixtures for block kernels."""

import dataclasses

import pytest

from dpx.block import _kernel


@pytest.fixture
def shape_target(monkeypatch):
    """A function that changes fields of the Target that kernels are made for from then on."""
    natural = _kernel.target_for

    def change(**fields):
        monkeypatch.setattr(
            _kernel, "target_for", lambda device: dataclasses.replace(natural(device), **fields)
        )

    return change


@pytest.fixture
def launch_of():
    """A function that traces a kernel for some arguments, and returns its Launch unbuilt."""

    def launch(kernel, *args, target=None):
        call = _kernel._Call(kernel, args, {})
        target = target or _kernel.target_for(call.queue.sycl_device)
        return _kernel._Compiled(kernel, call, target).plan((1,)).kernels[0]

    return launch
