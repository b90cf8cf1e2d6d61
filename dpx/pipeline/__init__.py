"""Functions over a grid, scheduled apart from their definition.

Besides the names here, every elementwise function of dpx.tensor's op table is one of this
module, for expressions: `sqrt`, `exp`, `minimum`, `abs` and so on.
"""

import functools as _functools
from collections.abc import Callable as _Callable

from dpx.compiler.ops import TABLE as _TABLE
from dpx.pipeline._boundary import (
    constant_exterior,
    mirror_image,
    mirror_interior,
    repeat_edge,
    repeat_image,
)
from dpx.pipeline._definition import LoopAlignStrategy, TailStrategy
from dpx.pipeline._expr import Expr, Input, Param, PipelineError, RDom, Var, cast, clamp, select
from dpx.pipeline._expr import apply as _apply
from dpx.pipeline._func import Func
from dpx.pipeline._pipeline import Pipeline
from dpx.pipeline._schedule import LoopLevel, Stage

__all__ = [
    "Expr",
    "Func",
    "Input",
    "LoopAlignStrategy",
    "LoopLevel",
    "Param",
    "Pipeline",
    "PipelineError",
    "RDom",
    "Stage",
    "TailStrategy",
    "Var",
    "cast",
    "clamp",
    "constant_exterior",
    "mirror_image",
    "mirror_interior",
    "repeat_edge",
    "repeat_image",
    "select",
]


def __getattr__(name: str) -> _Callable[..., Expr]:
    if name not in _TABLE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return select if name == "where" else _functools.partial(_apply, name)
