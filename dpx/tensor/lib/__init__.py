"""What scripts take from `numpy.lib`."""

from dpx.tensor.lib import stride_tricks

__all__ = ["stride_tricks"]
