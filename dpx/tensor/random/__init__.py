"""Random numbers that kernels compute from a counter, with the interface of `numpy.random`."""

import typing as _typing

from numpy.random import SeedSequence

from dpx.tensor.random import _legacy
from dpx.tensor.random._generator import Generator, default_rng
from dpx.tensor.random._legacy import RandomState, seed

# As in NumPy, the methods that came with Generator are not functions of the module.
_NOT_FUNCTIONS = "device integers multivariate_hypergeometric permuted seed spawn to_device".split()
_FUNCTIONS = [x for x in dir(RandomState) if not x.startswith("_") and x not in _NOT_FUNCTIONS]
globals().update({name: _legacy.shared(name) for name in _FUNCTIONS})

__all__ = ["Generator", "RandomState", "SeedSequence", "default_rng", "seed"]
__all__ += _FUNCTIONS

if _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> _typing.Callable[..., _typing.Any]: ...
