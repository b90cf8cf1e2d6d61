"""How a loop nest is laid over work-groups, and how much local memory it takes."""

import math
from typing import Any

import numpy as np

from dpx.compiler.strides import cdiv
from dpx.compiler.target import Target
from dpx.pipeline._bounds import Boxes, GroupFootprint, StageRanges, loop_range
from dpx.pipeline._expr import PipelineError
from dpx.pipeline._intervals import HostArithmetic, Interval
from dpx.pipeline._nest import CheckedPipeline, LoopNode

# A work-group's share of "parallel" loops: the most points along the first axis, and in all.
_DEFAULT_TILE = {"cpu": (4096, 65536), "gpu": (32, 256)}
_UNSPLIT_THREADS = (32, 4, 2)  # items that take turns at a thread loop of unknown extent


def launch_axes(nest: LoopNode, kind: str) -> dict[LoopNode, int]:
    """Give each loop of a kind an axis of the launch, the innermost axis 0."""
    paths = [[node for node in nest.path(s) if node.kind == kind] for s in nest.stages()]
    rank = max(map(len, paths))
    return {node: rank - 1 - depth for path in paths for depth, node in enumerate(path)}


def _extent(interval: Interval) -> Any:
    return interval[1] - interval[0] + 1


class Geometry:
    """The sizes of a nest's launch, worked out on the host.

    Attributes
    ----------
    tile
        A work-group's share of each parallel loop. On a GPU each point has a work-item.
    lanes
        On a CPU a work-group is one SIMD register that walks its tile: this is the loop along
        which its items lie.
    local_shapes
        The largest box that any work-group needs of each Func in local memory.
    """

    def __init__(
        self,
        numbers: HostArithmetic,
        pipeline: CheckedPipeline,
        nest: LoopNode,
        boxes: Boxes,
        target: Target,
    ) -> None:
        domains = {s: StageRanges(numbers, s, boxes[s.function], False) for s in nest.stages()}
        for domain in domains.values():
            domain.check_tails()
        ranges = {node: loop_range(numbers, node, domains) for node in nest.nodes() if node.loops}
        extents = {node: max(_extent(interval), 0) for node, interval in ranges.items()}
        self.groups, self.group_size = [1, 1, 1], [1, 1, 1]
        self.tile: dict[LoopNode, int] = {}
        self.lanes: LoopNode | None = None
        if parallel := launch_axes(nest, "parallel"):
            self._tile(parallel, extents, target)
        for node, axis in launch_axes(nest, "gpu_block").items():
            self.groups[axis] = max(self.groups[axis], extents[node])
        for node, axis in launch_axes(nest, "gpu_thread").items():
            constant = next(iter(node.loops.values())).constant
            size = constant[1] if constant else _UNSPLIT_THREADS[axis]
            self.group_size[axis] = max(self.group_size[axis], size)
        names = ", ".join(map(str, nest.stages()))
        if math.prod(self.group_size) > target.max_group_size:
            raise PipelineError(
                f"the thread loops of {names} make work-groups of {self.group_size} items, "
                f"and the device allows {target.max_group_size} in all; use smaller tiles"
            )

        self.local_shapes: dict[Any, list[int]] = {}
        for site in (node for node in ranges if node.producers):
            outer = {node: x for node, x in ranges.items() if site in node.nodes()}
            steps = [np.arange(a, max(a, b) + 1, dtype=object) for a, b in outer.values()]
            grid = np.meshgrid(*steps, indexing="ij", sparse=True)
            fixed = {node: (at, at) for node, at in zip(outer, grid, strict=True)}
            for function, box in GroupFootprint(
                numbers, pipeline, nest, domains, fixed, boxes
            ).boxes.items():
                self.local_shapes[function] = [max(int(np.max(_extent(x))), 1) for x in box]
        nbytes = sum(math.prod(x) * f.dtype.itemsize for f, x in self.local_shapes.items())
        if nbytes > target.local_memory:
            local = ", ".join(f"{f.name} {x}" for f, x in self.local_shapes.items())
            raise PipelineError(
                f"a work-group of {names} needs {nbytes} bytes of local memory for {local}, and "
                f"the device has {target.local_memory}; use smaller tiles, or compute_root"
            )

    def _tile(
        self, axes: dict[LoopNode, int], extents: dict[LoopNode, int], target: Target
    ) -> None:
        nodes = list(axes)[::-1]
        widest, room = _DEFAULT_TILE[target.shape]
        if target.shape == "cpu":
            self.lanes = next((node for node in nodes if extents[node] > 4), nodes[0])
            self.group_size[0] = lanes = target.sub_group_size
            share = math.prod(extents[node] for node in nodes) // (8 * target.compute_units)
            room = min(room, (share // lanes + 1) * lanes)  # leaves several tiles for each core
        else:
            room = min(room, target.max_group_size)
        for axis, node in enumerate(nodes):
            most = (widest if nodes[1:] else room, room, 64)[axis]
            size = max(1, min(extents[node], most, room))
            if node is self.lanes:  # whole registers, so that no two tiles share a point
                size += -size % self.group_size[0]
            self.tile[node] = size
            self.groups[axis], room = cdiv(extents[node], size), max(room // size, 1)
            if self.lanes is None:
                self.group_size[axis] = size
