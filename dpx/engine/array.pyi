from collections.abc import Sequence
from typing import Any, Self

from dpx.compiler.ir import DType
from dpx.runtime import SyclQueue, USMView

MAX_RANK: int
DTYPES: dict[DType, DType]

class Layout:
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    size: int
    itemsize: int
    c_contiguous: bool
    f_contiguous: bool
    span: tuple[int, int]
    def __init__(
        self, dtype: DType, shape: Sequence[int], strides: Sequence[int] | None = None
    ) -> None: ...

class Array(USMView):
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    ndim: int
    size: int
    sycl_queue: SyclQueue
    usm_type: str
    usm_data: Any
    _layout: Layout
    _pointer: int
    _readonly: bool
    _is_usm: bool
    def _view(
        self,
        shape: Sequence[int],
        strides: Sequence[int] | None,
        start: int = 0,
        dtype: DType | None = None,
        readonly: bool = False,
    ) -> Self: ...
    def _wait(self, write: bool = False) -> None: ...
    def _open_to_host(self) -> None: ...

def set_array_class(cls: type[Array]) -> None: ...
def new_array(layout: Layout, queue: SyclQueue, usm_type: str) -> Array: ...
def reaches_host(queue: SyclQueue) -> bool: ...
def array_over(
    source: USMView,
    layout: Layout,
    offset: int = 0,
    queue: SyclQueue | None = None,
    readonly: bool = False,
) -> Array: ...
def array_at(
    pointer: int, layout: Layout, queue: SyclQueue, owner: object, readonly: bool
) -> Array: ...
def copy_span(array: Array, host: int, to_host: bool) -> None: ...
