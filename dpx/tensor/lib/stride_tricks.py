"""Views whose elements overlap."""

from typing import Any

from dpx.tensor._axes import as_ints, normalize_axis
from dpx.tensor._conversion import as_array

__all__ = ["sliding_window_view"]


def sliding_window_view(
    x: Any, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False
) -> Any:
    """Return a view of every window along some axes, by default all; its own axes come last."""
    x, window = as_array(x), as_ints(window_shape)
    axes = range(x.ndim) if axis is None else [normalize_axis(k, x.ndim) for k in as_ints(axis)]
    if len(window) != len(axes):
        raise ValueError(f"the window shape {window} must have an extent for {len(axes)} axes")
    shape = list(x.shape)
    for k, extent in zip(axes, window, strict=True):
        if not 0 <= extent <= shape[k]:
            raise ValueError(f"the window shape {window} does not fit in the shape {x.shape}")
        shape[k] -= extent - 1
    strides = (*x.strides, *(x.strides[k] for k in axes))
    return x._view((*shape, *window), strides, readonly=not writeable)
