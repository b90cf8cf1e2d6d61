"""What a forked child gets in place of a pickled object that needs a device.

An error while unpickling would kill a pool's worker before it knows its task, and leave the caller
waiting for ever. So the error comes with the object's first use, and reaches the caller.
"""

from typing import Any, NoReturn

from dpx.runtime.errors import SyclError

PROBLEM = (
    "this process was forked from one that had used a SYCL device, and drivers do not "
    "survive a fork. Start workers with 'spawn', as in "
    "multiprocessing.get_context('spawn'), or fork before the first use of a device"
)
_ARITHMETIC = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and xor or".split()
_OTHERS = """abs neg pos invert bool int float complex index round bytes str format len iter
    contains getitem setitem setattr eq ne lt le gt ge""".split()


class Unusable:
    """Raises at every use."""

    def __getattribute__(self, name: str) -> Any:
        # The pickle of a platform or a context reads these from a device.
        return self if name in ("sycl_platform", "default_context") else _refuse()

    def __repr__(self) -> str:
        return "<an object of dpx that was sent to a forked process>"


def _refuse(*_: object) -> NoReturn:
    raise SyclError(PROBLEM)


for _name in [*_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC), *_OTHERS]:
    setattr(Unusable, f"__{_name}__", _refuse)
