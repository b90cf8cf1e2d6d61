"""Stream-K: the depth of some tiles is laid end to end, and cut into equal shares."""

from dataclasses import dataclass
from typing import Any

from dpx.swizzle import _c
from dpx.swizzle._orders import Swizzle
from dpx.swizzle._shapes import GemmCoord, cdiv, checked_int, dim3, triple


def first_iteration(blocks: Any, iterations: Any, block: Any) -> Any:
    """Return where a block starts, if each run of `iterations` is cut into `blocks` shares.

    Like `Swizzle._tile`, it serves ints, a kernel's values and C text.
    """
    share, extra, place = iterations // blocks, iterations % blocks, block % blocks
    return block // blocks * iterations + place * share + extra - (place < extra) * (extra - place)


def block_at(blocks: Any, iterations: Any, iteration: Any) -> Any:
    """Return the block whose share holds an iteration: the inverse of `first_iteration`."""
    share, extra, place = iterations // blocks, iterations % blocks, iteration % iterations
    early = 1 * (place < extra * (share + 1))
    return iteration // iterations * blocks + (place - extra + early * extra) // (share + early)


@dataclass(frozen=True)
class StreamKPartition:
    """How work-groups share a product's tiles.

    The first `sk_blocks` work-groups share the iterations of the first `sk_tiles` tiles. Each
    later work-group takes one whole tile.

    Attributes
    ----------
    tiled_shape
        Rows and columns of tiles, and the batch count.
    iterations_per_tile
        Steps along the depth, each one tile deep.
    score
        The iterations that sharing is estimated to take off the longest path.
    """

    tiled_shape: GemmCoord
    iterations_per_tile: int
    sk_tiles: int = 0
    sk_blocks: int = 0
    score: int = 0

    @property
    def dp_tiles(self) -> int:
        """The number of tiles that are not shared."""
        m, n, batches = self.tiled_shape
        return m * n * batches - self.sk_tiles

    @property
    def cut(self) -> tuple[int, int]:
        """(blocks, iterations): each run of so many iterations is cut into so many shares."""
        if self.sk_tiles and self.sk_blocks % self.sk_tiles == 0:
            return self.sk_blocks // self.sk_tiles, self.iterations_per_tile
        return self.sk_blocks, self.sk_tiles * self.iterations_per_tile

    def get_iterations(self, block: int) -> range:
        """Return a work-group's iterations; i belongs to the tile `i // iterations_per_tile`."""
        if (block := checked_int("block", block, 0)) >= self.sk_blocks + self.dp_tiles:
            raise IndexError(f"there are {self.sk_blocks + self.dp_tiles} blocks, not {block + 1}")
        if block < self.sk_blocks:
            return range(first_iteration(*self.cut, block), first_iteration(*self.cut, block + 1))
        first = (self.sk_tiles + block - self.sk_blocks) * self.iterations_per_tile
        return range(first, first + self.iterations_per_tile)


class ThreadblockSwizzleStreamK(Swizzle):
    """Numbers the tiles along x: row by row, or column by column if there are more columns."""

    def get_partition(
        self,
        problem_size: Any,
        tile_size: Any,
        compute_units: int,
        occupancy: int = 1,
        batch_count: int = 1,
    ) -> StreamKPartition:
        """Return the sharing of tiles that best fills the last wave of work-groups.

        `occupancy` is the number of work-groups that one compute unit runs at a time.
        """
        units, occupancy = (
            checked_int("compute_units", compute_units, 1),
            checked_int("occupancy", occupancy, 1),
        )
        tiled = self.get_tiled_shape(
            problem_size, tile_size, checked_int("batch_count", batch_count, 1)
        )
        depth = cdiv(triple("problem_size", problem_size, 0)[2], triple("tile", tile_size, 1)[2])
        waves, rest = divmod(tiled.m * tiled.n * tiled.k, units)
        attempts = []  # the tiles to share, and the fewest and most work-groups to share them
        if rest and waves < occupancy:
            attempts.append((rest, rest + 1, units * (occupancy - waves)))
        elif rest:
            if occupancy > 1 and (waves + 1) % occupancy == 0:
                attempts.append((rest, rest + 1, units))
            attempts.append((rest + units, units, units * (occupancy - (waves - 1) % occupancy)))
        for tiles, fewest, most in attempts:
            counts = range(fewest, min(most, tiles * depth // 2) + 1)
            score, blocks = max(
                ((_score(tiles, depth, units, b), b) for b in counts), default=(-1, 0)
            )
            if score >= 0:
                return StreamKPartition(tiled, depth, tiles, blocks, score)
        return StreamKPartition(tiled, depth)

    def get_grid_shape(self, tiled_shape: Any) -> dim3:
        """Return the work-groups to launch for a partition, or one a tile for a tiled shape."""
        if isinstance(tiled_shape, StreamKPartition):
            return dim3(tiled_shape.sk_blocks + tiled_shape.dp_tiles, 1, 1)
        return super().get_grid_shape(tiled_shape)

    def device_function(self, dialect: str = "opencl") -> str:
        """Return the function of every order, in which x is a tile's number, and one more.

        `long tag_first_iteration(long blocks, long iterations, long block)` takes a partition's
        `cut`, and returns where a sharing work-group starts. It ends where the next one starts.
        """
        start = first_iteration(*map(_c.Text, ("blocks", "iterations", "block")))
        signature = f"long {self.tag()}_first_iteration(long blocks, long iterations, long block)"
        shares = _c.function(dialect, signature, f"return {start}")
        return f"{super().device_function(dialect)}\n{shares}"

    @staticmethod
    def _grid(m: int, n: int, log_tile: int) -> tuple[int, int]:
        return m * n, 1

    @staticmethod
    def _tile(m: Any, n: Any, log_tile: Any, x: Any, y: Any) -> tuple[Any, Any]:
        wide, high = m < n, m >= n
        return wide * (x % m) + high * (x // n), wide * (x // m) + high * (x % n)


def _score(tiles: int, depth: int, units: int, blocks: int) -> int:
    """Return the iterations that sharing saves, less an estimate of the cost of combining."""
    waves = cdiv(blocks, units)
    longest = cdiv(tiles * depth, blocks) * waves
    peers, ragged = blocks // tiles, 0.0
    if blocks % tiles:
        peers += 2
        ragged = 0.02 * peers * longest
    return depth * cdiv(tiles, units) - longest - int(2 * waves + 2 * peers + ragged)
