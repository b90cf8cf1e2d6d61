"""NumPy's older interface: RandomState, and the module's functions that share one."""

import functools
import inspect
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

import dpx.tensor as xp
from dpx.engine.trace import paused
from dpx.runtime import SyclQueue
from dpx.tensor._conversion import asnumpy
from dpx.tensor._device import placement
from dpx.tensor.random._generator import FORMAT, Generator, new_state

_KIND = f"dpx Philox4x32-10, format {FORMAT}"


class RandomState(Generator):
    """A Generator that also has the methods of `numpy.random.RandomState`."""

    __module__ = "dpx.tensor.random"

    def seed(self, seed: Any = None) -> None:
        """Start again from a seed."""
        xp.copyto(self._state, new_state(seed, self.device))

    def get_state(self, legacy: bool = True) -> Any:
        """Return the state on the host, as a tuple or, without `legacy`, as a dict."""
        state = asnumpy(self._state)
        return (_KIND, state) if legacy else {"bit_generator": _KIND, "state": state}

    def set_state(self, state: Any) -> None:
        """Go on from what `get_state` returned."""
        kind, words = (
            (state["bit_generator"], state["state"]) if isinstance(state, dict) else state[:2]
        )
        if kind != _KIND:
            raise ValueError(f"the state is for {kind!r}, and must be for {_KIND!r}")
        xp.copyto(self._state, np.asarray(words, np.uint64).reshape(2, 2))

    def rand(self, *shape: int) -> Any:
        """Return numbers uniform in [0, 1)."""
        return self.random(shape)  # type: ignore[attr-defined]

    def randn(self, *shape: int) -> Any:
        """Return numbers of the standard normal distribution."""
        return self.standard_normal(shape)  # type: ignore[attr-defined]

    def randint(self, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
        """Return integers from `low` up to `high`, which is left out, or from 0 up to `low`."""
        return self.integers(low, high, size, dtype)

    def random_integers(self, low: Any, high: Any = None, size: Any = None) -> Any:
        """Return integers from `low` to `high`, which is included, or from 1 to `low`."""
        low, high = (1, low) if high is None else (low, high)
        return self.integers(low, high, size, endpoint=True)

    random_sample = ranf = sample = Generator.random  # type: ignore[attr-defined]


# Each device has a shared generator, which starts from the latest seed when it is first used.
_shared: dict[SyclQueue, RandomState] = {}
_latest_seed: Any = None
_lock = threading.RLock()


def _current() -> RandomState:
    queue = placement(None, None, None).queue
    with paused(), _lock:
        queue = placement(queue.sycl_device, None, None).queue
        if queue not in _shared:
            _shared[queue] = RandomState(_latest_seed, device=queue)
        return _shared[queue]


def seed(seed: Any = None) -> None:
    """Start the module's functions again from a seed."""
    global _latest_seed
    with _lock:
        _current().seed(seed)
        _latest_seed = seed
        for other in set(_shared.values()) - {_current()}:
            with paused():
                other.seed(seed)


def shared(name: str) -> Callable[..., Any]:
    """Return a method of the default device's shared generator, as a function."""
    method = getattr(RandomState, name)

    @functools.wraps(method)
    def function(*args: Any, **kwargs: Any) -> Any:
        return method(_current(), *args, **kwargs)

    function.__name__ = function.__qualname__ = name
    function.__module__ = "dpx.tensor.random"
    function.__signature__ = inspect.signature(functools.partial(method, None))  # type: ignore[attr-defined]
    return function
