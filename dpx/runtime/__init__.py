"""Platforms, devices, contexts, queues and events. Their public home is the `dpx` namespace."""

from dpx.runtime import _loader

_loader.load()
