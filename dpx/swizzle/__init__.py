"""The orders in which work-groups take the tiles of a matrix product or a convolution."""

from dpx.swizzle._orders import (
    BatchedIdentitySwizzle,
    HorizontalSwizzle,
    IdentitySwizzle1,
    IdentitySwizzle2,
    IdentitySwizzle4,
    IdentitySwizzle8,
    StridedDgradHorizontalSwizzle,
    StridedDgradIdentitySwizzle1,
    StridedDgradIdentitySwizzle4,
    Swizzle,
)
from dpx.swizzle._shapes import Conv2dProblemSize, Conv3dProblemSize, ConvOperator, GemmCoord, dim3
from dpx.swizzle._shapes import checked_int as checked_int
from dpx.swizzle._stream_k import StreamKPartition, ThreadblockSwizzleStreamK
from dpx.swizzle._stream_k import block_at as block_at
from dpx.swizzle._stream_k import first_iteration as first_iteration

__all__ = [
    "BatchedIdentitySwizzle",
    "Conv2dProblemSize",
    "Conv3dProblemSize",
    "ConvOperator",
    "GemmCoord",
    "HorizontalSwizzle",
    "IdentitySwizzle1",
    "IdentitySwizzle2",
    "IdentitySwizzle4",
    "IdentitySwizzle8",
    "StreamKPartition",
    "StridedDgradHorizontalSwizzle",
    "StridedDgradIdentitySwizzle1",
    "StridedDgradIdentitySwizzle4",
    "Swizzle",
    "ThreadblockSwizzleStreamK",
    "dim3",
]

# Pickles and messages name the public module, so the private ones are free to change.
for _name in __all__:
    globals()[_name].__module__ = __name__
