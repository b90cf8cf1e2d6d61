"""The orders that give each tile one work-group.

`_tile` and `_log_tile` use operators only, and no branch, so that one definition serves Python's
ints, the values of a generated kernel and the text of a device function.
"""

import re
from typing import Any, ClassVar

from dpx.swizzle import _c
from dpx.swizzle._shapes import (
    Conv2dProblemSize,
    Conv3dProblemSize,
    GemmCoord,
    cdiv,
    checked_int,
    dim3,
    triple,
)

_CONVOLUTIONS = (Conv2dProblemSize, Conv3dProblemSize)


class Swizzle:
    """The base of all orders. Instances hold nothing, and those of one class are equal."""

    _PROBLEMS: ClassVar[tuple[type, ...]] = (GemmCoord,)
    _WIDTH: ClassVar[int] = 1

    def __init__(self) -> None:
        if type(self) is Swizzle:
            raise TypeError("Swizzle is only a base class; use an order such as IdentitySwizzle8")

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def get_tiled_shape(self, *args: Any, **kwargs: Any) -> GemmCoord:
        """Return how many tiles there are along the rows, the columns and the depth.

        Call it as `(problem_size, tile_size, split_k_slices=1)` for a matrix product, and as
        `(conv_operator, problem_size, tile_size, split_k_slices=1)` for a convolution.
        """
        if "conv_operator" in kwargs or (args and isinstance(args[0], str)):
            return self._tile_convolution(*args, **kwargs)
        return self._tile_product(*args, **kwargs)

    def _tile_product(
        self, problem_size: Any, tile_size: Any, split_k_slices: int = 1
    ) -> GemmCoord:
        if isinstance(problem_size, _CONVOLUTIONS):
            raise TypeError("a convolution needs its conv_operator as the first argument")
        self._accept(GemmCoord)
        return self._count(triple("problem_size", problem_size, 0), tile_size, split_k_slices)

    def _tile_convolution(
        self, conv_operator: str, problem_size: Any, tile_size: Any, split_k_slices: int = 1
    ) -> GemmCoord:
        if not isinstance(problem_size, _CONVOLUTIONS):
            raise TypeError(f"a conv_operator needs a convolution's size, not {problem_size!r}")
        self._accept(type(problem_size))
        _, n, k = size = problem_size.implicit_gemm_size(conv_operator)
        rows = self._rows(problem_size, size, triple("tile_size", tile_size, 1)[0])
        return self._count((rows, n, k), tile_size, split_k_slices)

    def _accept(self, kind: type) -> None:
        if not issubclass(kind, self._PROBLEMS):
            accepted = " or a ".join(x.__name__ for x in self._PROBLEMS)
            raise TypeError(f"{type(self).__name__} tiles a {accepted}, not a {kind.__name__}")

    def _rows(self, problem: Any, size: GemmCoord, tile_rows: int) -> int:
        return size.m

    def _count(self, size: tuple[int, int, int], tile_size: Any, slices: int) -> GemmCoord:
        tile, slices = triple("tile_size", tile_size, 1), checked_int("split_k_slices", slices, 1)
        return GemmCoord(cdiv(size[0], tile[0]), cdiv(size[1], tile[1]), slices)

    def get_log_tile(self, tiled_shape: Any) -> int:
        """Return L: consecutive work-groups walk down a strip that is 2**L tiles wide."""
        return int(self._log_tile(triple("tiled_shape", tiled_shape, 0)[1]))

    def get_grid_shape(self, tiled_shape: Any) -> dim3:
        """Return the work-groups to launch. A SYCL range lists them as (z, y, x)."""
        m, n, k = triple("tiled_shape", tiled_shape, 0)
        return dim3(*self._grid(m, n, self._log_tile(n)), k)

    def get_tile_offset(self, tiled_shape: Any, block: Any) -> GemmCoord:
        """Return a work-group's row, column and slice. One beyond the tiled shape is idle."""
        m, n, _ = triple("tiled_shape", tiled_shape, 0)
        x, y, z = place = triple("block", block, 0)
        grid = tuple(self.get_grid_shape(tiled_shape))
        if any(index >= extent for index, extent in zip(place, grid, strict=True)):
            raise IndexError(f"the block {place} is outside the grid {grid}")
        return GemmCoord(*self._tile(m, n, self._log_tile(n), x, y), z)

    def tag(self) -> str:
        """Return the name of the function that `device_function` defines."""
        return "dpx" + re.sub(r"[A-Z]|\d+", r"_\g<0>", type(self).__name__).lower()

    def device_function(self, dialect: str = "opencl") -> str:
        """Return `get_tile_offset` as source to paste into "opencl", "cuda" or "sycl" code.

        The function is `int tag(int m, int n, int x, int y, int* row, int* column)`, for m by n
        tiles and the work-group (x, y). It returns 0 for an idle one. The slice is always z.
        """
        m, n, log_tile, x, y = map(_c.Text, ("m", "n", "log_tile", "x", "y"))
        row, column = self._tile(m, n, log_tile, x, y)
        strips = [f"const int log_tile = {self._log_tile(n)}"] * ("log_tile" in str(row))
        return _c.function(
            dialect,
            f"int {self.tag()}(int m, int n, int x, int y, int* row, int* column)",
            *strips,
            f"*row = {row}",
            f"*column = {column}",
            "return *row < m && *column < n",
        )

    def _log_tile(self, n: Any) -> Any:
        return sum(1 * (n >= least) for width, least in _STRIPS if width <= self._WIDTH)

    @staticmethod
    def _grid(m: int, n: int, log_tile: int) -> tuple[int, int]:
        return m << log_tile, cdiv(n, 1 << log_tile)

    @staticmethod
    def _tile(m: Any, n: Any, log_tile: Any, x: Any, y: Any) -> tuple[Any, Any]:
        return x >> log_tile, (y << log_tile) + (x & ((1 << log_tile) - 1))


# The width of a strip, and the fewest columns of tiles that are given one so wide.
_STRIPS = ((2, 2), (4, 3), (8, 6))


class IdentitySwizzle1(Swizzle):
    """Down each column of tiles in turn."""

    _PROBLEMS = (GemmCoord, *_CONVOLUTIONS)


class IdentitySwizzle2(Swizzle):
    """Down strips that are up to 2 tiles wide."""

    _PROBLEMS, _WIDTH = (GemmCoord, *_CONVOLUTIONS), 2


class IdentitySwizzle4(Swizzle):
    """Down strips that are up to 4 tiles wide."""

    _PROBLEMS, _WIDTH = (GemmCoord, *_CONVOLUTIONS), 4


class IdentitySwizzle8(Swizzle):
    """Down strips that are up to 8 tiles wide."""

    _PROBLEMS, _WIDTH = (GemmCoord, *_CONVOLUTIONS), 8


class HorizontalSwizzle(Swizzle):
    """Along each row of tiles in turn."""

    @staticmethod
    def _grid(m: int, n: int, log_tile: int) -> tuple[int, int]:
        return n, m

    @staticmethod
    def _tile(m: Any, n: Any, log_tile: Any, x: Any, y: Any) -> tuple[Any, Any]:
        return y, x


class BatchedIdentitySwizzle(Swizzle):
    """Down each column of tiles, with z as the batch.

    The last argument of `get_tiled_shape` is the batch count. It is taken modulo 65,536, as in
    CUTLASS; `get_grid_shape` and `get_tile_offset` take any count.
    """

    def _count(self, size: tuple[int, int, int], tile_size: Any, slices: int) -> GemmCoord:
        m, n, batches = super()._count(size, tile_size, slices)
        return GemmCoord(m, n, batches % 65536)


class _StridedDgrad(Swizzle):
    """Groups a convolution's input pixels by their residue modulo the stride, and tiles each."""

    _PROBLEMS = (Conv2dProblemSize,)

    def _rows(self, problem: Any, size: GemmCoord, tile_rows: int) -> int:
        pixels = problem.N * cdiv(problem.H, problem.stride_h) * cdiv(problem.W, problem.stride_w)
        return int(cdiv(pixels, tile_rows) * tile_rows * problem.stride_h * problem.stride_w)


class StridedDgradIdentitySwizzle1(_StridedDgrad):
    """`IdentitySwizzle1` for the input gradient of a strided convolution."""


class StridedDgradIdentitySwizzle4(_StridedDgrad):
    """`IdentitySwizzle4` for the input gradient of a strided convolution."""

    _WIDTH = 4


class StridedDgradHorizontalSwizzle(_StridedDgrad, HorizontalSwizzle):
    """`HorizontalSwizzle` for the input gradient of a strided convolution."""
