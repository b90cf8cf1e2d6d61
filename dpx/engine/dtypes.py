"""Reading a `dtype=` argument."""

from typing import Any

import numpy as np

from dpx.compiler.ir import DType
from dpx.engine.array import DTYPES, Array
from dpx.engine.trace import Tracer


def as_dtype(described: Any) -> DType:
    """Return the dtype, in native byte order, of anything that `numpy.dtype` understands."""
    if described is None or isinstance(described, Array | Tracer):
        raise TypeError(f"expected a dtype, and got a {type(described).__name__}")
    dtype = np.dtype(described)
    found = DTYPES.get(dtype if dtype.isnative else dtype.newbyteorder("="))
    if found is None:
        raise TypeError(f"dpx has no dtype {dtype}; expected one of {', '.join(map(str, DTYPES))}")
    return found
