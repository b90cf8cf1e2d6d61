"""Work-group kernels in Python, over tensors whose layouts are checked while tracing.

Attributes
----------
constexpr
    The annotation that makes a kernel's parameter a compile-time constant.
"""

from dpx.block._arrays import atomic_add, load, store
from dpx.block._collectives import associative_scan, dot, histogram, reduce
from dpx.block._control import fori_loop, num_programs, program_id, warp_specialize
from dpx.block._kernel import constexpr, kernel
from dpx.block._layouts import (
    AutoLayout,
    BlockedLayout,
    DistributedLinearLayout,
    PaddedSharedLayout,
    SliceLayout,
    SwizzledSharedLayout,
)
from dpx.block._shapes import convert_layout, join, permute, reshape, set_auto_layout, split
from dpx.block._shared import (
    allocate_shared,
    memdesc_index,
    memdesc_reinterpret,
    memdesc_reshape,
    memdesc_slice,
    memdesc_trans,
    shared_dealloc,
    shared_load,
    shared_store,
)
from dpx.block._tensor import arange, broadcast, broadcast_to, expand_dims, full, splat
from dpx.block._tensor import function_of as _function_of

# fmt: off
__all__ = [
    "AutoLayout", "BlockedLayout", "DistributedLinearLayout", "PaddedSharedLayout", "SliceLayout",
    "SwizzledSharedLayout", "allocate_shared", "arange", "associative_scan", "atomic_add",
    "broadcast", "broadcast_to", "constexpr", "convert_layout", "cos", "dot", "erf", "exp",
    "expand_dims", "fori_loop", "full", "histogram", "join", "kernel", "load", "log", "maximum",
    "memdesc_index", "memdesc_reinterpret", "memdesc_reshape", "memdesc_slice", "memdesc_trans",
    "minimum", "num_programs", "permute", "program_id", "reduce", "reshape", "set_auto_layout",
    "shared_dealloc", "shared_load", "shared_store", "sin", "splat", "split", "sqrt", "store",
    "warp_specialize", "where",
]
# fmt: on

# The rest of the op table is reached through NumPy's ufuncs, as in np.tanh(x).
cos = _function_of("cos")
erf = _function_of("erf")
exp = _function_of("exp")
log = _function_of("log")
maximum = _function_of("maximum")
minimum = _function_of("minimum")
sin = _function_of("sin")
sqrt = _function_of("sqrt")
where = _function_of("where")
