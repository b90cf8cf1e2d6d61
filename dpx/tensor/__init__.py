"""Arrays on SYCL devices, with the Python array API standard and NumPy's protocols.

Each family of functions is a module, whose `__all__` lists what it adds to this namespace.
"""

# ruff: noqa: F403
from dpx.tensor._compaction import *
from dpx.tensor._comparison import *
from dpx.tensor._conversion import *
from dpx.tensor._creation import *
from dpx.tensor._custom import *
from dpx.tensor._custom_reduction import *
from dpx.tensor._device import *
from dpx.tensor._distributions import *
from dpx.tensor._dtypes import *
from dpx.tensor._einsum import *
from dpx.tensor._elementwise import *
from dpx.tensor._exchange import *
from dpx.tensor._inspection import *
from dpx.tensor._joining import *
from dpx.tensor._linalg import *
from dpx.tensor._manipulation import *
from dpx.tensor._ndarray import *
from dpx.tensor._reductions import *
from dpx.tensor._scans import *
from dpx.tensor._searching import *
from dpx.tensor._selection import *
from dpx.tensor._sets import *
from dpx.tensor._sorting import *
from dpx.tensor._statistics import *
from dpx.tensor._views import *

__array_api_version__ = "2025.12"
__all__ = [name for name in dir() if name.startswith("__array_") or not name.startswith("_")]
