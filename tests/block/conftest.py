"""Fixtures for block kernels."""

import dataclasses

import pytest

import dpx
from dpx.compiler.lowering import lower
from dpx.engine import dispatch


@pytest.fixture
def shape_target(monkeypatch):
    """A function that changes fields of the Target that new plans are made for."""
    natural = dispatch.target_for

    def change(**fields):
        monkeypatch.setattr(
            dispatch, "target_for", lambda device: dataclasses.replace(natural(device), **fields)
        )

    return change


@pytest.fixture
def launch_of():
    """A function that traces a kernel for some arguments, and returns its Launch unbuilt."""

    def launch(kernel, *args, target=None):
        lowered = dpx.jit(lambda: kernel[1](*args)).lower(target=target)
        launches = lower(lowered.graph, lowered.target).kernels
        return next((x for x in launches if x.name == "block"), None)

    return launch
