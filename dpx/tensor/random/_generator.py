"""The Generator. All that changes in it is one array on its device, so jit can replay its draws."""

import functools
import inspect
import operator
from typing import Any, Self

import numpy as np

import dpx.tensor as xp
from dpx.tensor._conversion import ARRAYS, as_array, asnumpy, static_value
from dpx.tensor._device import Device
from dpx.tensor.random import _arrays
from dpx.tensor.random._samplers import DISTRIBUTIONS

FORMAT = 1  # of pickles and states; a change to the streams would need another


def new_state(seed: Any, device: Any) -> Any:
    """Return two streams, each a key and a position: one to draw from, and one to spawn from."""
    seed = static_value(seed)
    if isinstance(seed, np.random.BitGenerator | np.random.Generator | np.random.RandomState):
        raise TypeError(
            f"dpx cannot continue the stream of NumPy's {type(seed).__name__}; "
            "pass an integer, a sequence of them or a SeedSequence"
        )
    if not isinstance(seed, np.random.SeedSequence):
        seed = np.random.SeedSequence(asnumpy(seed).tolist() if isinstance(seed, ARRAYS) else seed)
    return xp.asarray(seed.generate_state(4, np.uint64).reshape(2, 2), device=device, copy=True)


class Generator:
    """A stream of random numbers on a device, with the methods of `numpy.random.Generator`.

    Parameters
    ----------
    seed : None, int, sequence of ints or numpy.random.SeedSequence
        None takes entropy from the system.
    device
        Where the numbers are drawn, by default on the default device.
    """

    __module__ = "dpx.tensor.random"

    def __init__(self, seed: Any = None, *, device: Any = None) -> None:
        self._state = new_state(seed, device)

    @classmethod
    def _with_state(cls, state: Any) -> Self:
        made = object.__new__(cls)
        made._state = state
        return made

    @property
    def _stream(self) -> Any:
        return self._state[0]

    @property
    def device(self) -> Device:
        """Where the numbers are drawn."""
        return Device(self._state.sycl_queue)

    def to_device(self, device: Any, /) -> Self:
        """Return a generator that goes on from here with the same numbers, on a device."""
        return self._with_state(xp.asarray(self._state, device=device, copy=True))

    def spawn(self, n_children: int) -> list[Self]:
        """Return generators with streams of their own. What this one draws stays the same."""
        states = _arrays.words(self._state[1], (operator.index(n_children), 2, 2))
        return [self._with_state(state.copy()) for state in states]

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (FORMAT, type(self), self._state)

    def __copy__(self) -> Self:
        return self._with_state(self._state)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(Philox4x32-10) on {self.device}"

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: bool = False,
    ) -> Any:
        """Return integers from `low` up to `high`, or from 0 up to `low`; `endpoint` adds it."""
        low, high = (0, low) if high is None else (low, high)
        return _arrays.integers(self._stream, low, high, size, dtype, bool(endpoint))

    def bytes(self, length: int) -> bytes:
        """Return random bytes, on the host."""
        return asnumpy(self.integers(256, size=operator.index(length), dtype=np.uint8)).tobytes()

    def choice(
        self,
        a: Any,
        size: Any = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        """Return items along an axis of `a`, or of `arange(a)`, with chances `p` or equal ones.

        They come in random order, whatever `shuffle` says.
        """
        if not np.ndim(a):
            return _arrays.indices(self._stream, operator.index(a), size, replace, p)
        a = as_array(a, self._state)
        chosen = _arrays.indices(self._stream, a.shape[axis], size, replace, p)
        return xp.take(a, chosen, axis, mode="clip")

    def permutation(self, x: Any, axis: int = 0) -> Any:
        """Return a copy of an array, or `arange(x)`, with its slices along an axis shuffled."""
        if not np.ndim(x):
            return xp.argsort(_arrays.words(self._stream, (max(operator.index(x), 0),)))
        return _arrays.permuted(self._stream, x, operator.index(axis), True)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        """Shuffle the slices of an array along an axis, or the items of a list, in place."""
        if isinstance(x, ARRAYS):
            _arrays.permuted(self._stream, x, operator.index(axis), True, x)
        elif isinstance(x, np.ndarray):
            x[...] = x.take(asnumpy(self.permutation(x.shape[axis])), axis)
        else:
            x[:] = [x[k] for k in self.permutation(len(x)).tolist()]

    def permuted(self, x: Any, *, axis: int | None = None, out: Any = None) -> Any:
        """Return an array with each line along an axis shuffled by itself; by default, as one."""
        return _arrays.permuted(self._stream, x, axis, False, out)

    def dirichlet(self, alpha: Any, size: Any = None) -> Any:
        """Return vectors of Dirichlet's distribution, along a last axis."""
        return _arrays.dirichlet(self._stream, alpha, size)

    def multinomial(self, n: Any, pvals: Any, size: Any = None) -> Any:
        """Return how often each outcome occurs in `n` trials, along a last axis."""
        return _arrays.multinomial(self._stream, n, pvals, size)

    def multivariate_hypergeometric(
        self, colors: Any, nsample: int, size: Any = None, method: str = "marginals"
    ) -> Any:
        """Return how many of each colour there are among `nsample` items, along a last axis."""
        if method not in ("marginals", "count"):
            raise ValueError(f'method must be "count" or "marginals", not {method!r}')
        return _arrays.multivariate_hypergeometric(self._stream, colors, nsample, size)

    def multivariate_normal(
        self,
        mean: Any,
        cov: Any,
        size: Any = None,
        check_valid: str = "warn",
        tol: float = 1e-8,
        *,
        method: str = "svd",
    ) -> Any:
        """Return normal vectors with a mean and a covariance, along a last axis."""
        return _arrays.multivariate_normal(self._stream, mean, cov, size, check_valid, tol, method)


def _method(name: str) -> Any:
    """Return a distribution's method, which takes its sampler's parameters and then NumPy's."""
    sampler, is_discrete, _ = DISTRIBUTIONS[name]
    own = list(inspect.signature(sampler).parameters.values())[1:]
    more = ["size"] if is_discrete else ["size", "dtype", "out"]
    if name == "standard_exponential":
        more.insert(2, "method")  # NumPy's choice between its algorithms
    parameter = functools.partial(inspect.Parameter, kind=inspect.Parameter.POSITIONAL_OR_KEYWORD)
    own = [parameter(x.name, default=x.default) for x in own]
    signature = inspect.Signature(
        [parameter("self"), *own, *(parameter(x, default=None) for x in more)]
    )

    def method(self: Generator, *args: Any, **kwargs: Any) -> Any:
        given = signature.bind(self, *args, **kwargs).arguments
        values = [given.get(x.name, x.default) for x in own]
        size, dtype, out = map(given.get, ("size", "dtype", "out"))
        return _arrays.sample(self._stream, name, size, dtype, *values, out=out)

    method.__name__, method.__qualname__ = name, f"Generator.{name}"
    method.__doc__ = f"Return {'integers' if is_discrete else 'numbers'} {sampler.__doc__}."
    method.__signature__ = signature  # type: ignore[attr-defined]
    return method


for _name in DISTRIBUTIONS:
    setattr(Generator, _name, _method(_name))


def _restore(version: int, kind: type[Generator], state: Any) -> Generator:
    """This function's name, place and arguments are the format of pickles."""
    if version != FORMAT:
        raise ValueError(f"this generator has format {version!r}, not {FORMAT}; upgrade dpx")
    return kind._with_state(state)


def default_rng(seed: Any = None, *, device: Any = None) -> Generator:
    """Return a new Generator, or `seed` itself if it is one."""
    if isinstance(seed, Generator):
        return seed if device is None or seed.device == Device(device) else seed.to_device(device)
    return Generator(seed, device=device)
