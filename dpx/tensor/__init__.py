"""Arrays on SYCL devices, with the Python array API standard and NumPy's protocols."""

from dpx.tensor._ndarray import usm_ndarray

__all__ = ["usm_ndarray"]
