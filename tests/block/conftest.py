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
def source_of():
    """A function that returns the text of the kernel that a launch would run."""

    def source(kernel, *args, target=None):
        call = _kernel._Call(kernel, args, {})
        target = target or _kernel.target_for(call.queue.sycl_device)
        return _kernel._Compiled(kernel, call, target).plan((1,)).kernels[0].source

    return source
