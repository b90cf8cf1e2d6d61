"""Elementwise kernels: evaluate recipes over a shape, and store them."""

import math
from collections.abc import Hashable, Iterable
from typing import NamedTuple, TypeAlias

from dpx.caches import cached
from dpx.compiler import ir
from dpx.compiler.footprint import Access, Footprint, in_step
from dpx.compiler.nest import Nest, Operands, Pattern, Point
from dpx.compiler.steps import Launch, Step
from dpx.compiler.strides import Shape, axis_order, cdiv, dense_strides, merge_axes
from dpx.compiler.target import Target
from dpx.compiler.tuning import Tuning
from dpx.compiler.values import (
    Buffer,
    Node,
    Region,
    Value,
    identity,
    is_quick,
    reads_of,
    rewrite,
    walk,
)

Stores: TypeAlias = list[tuple[Value, Value]]  # each a destination, and what it gets

# The most operands and operations in one kernel, which keep it quick to compile; and the most
# operands and strides, since all its arguments, of 8 bytes each, must fit in 1 KiB on some GPUs.
MAX_OPERANDS = 48
MAX_NODES = 192
MAX_ARGUMENTS = 112
_BRANCHLESS = frozenset("add subtract multiply negative square".split())


def fits(values: list[Value]) -> bool:
    """Tell whether one kernel may evaluate all the values."""
    steps = operands = arguments = 0
    for value in values:
        steps += value.node.steps
        operands += value.node.operands
        arguments += value.node.operands * (1 + len(value.shape))
    if steps <= MAX_NODES and operands <= MAX_OPERANDS and arguments <= MAX_ARGUMENTS:
        return True
    return _Demand().adding(walk([value.node for value in values])).fits


class _Demand(NamedTuple):
    """What some steps of recipes ask of a kernel."""

    nodes: int = 0
    operands: frozenset[Hashable] = frozenset()  # as in a Nest, equal loads and numbers are one
    walks: frozenset[Shape] = frozenset()

    def adding(self, nodes: list[Node]) -> "_Demand":
        leaves = [node for node in nodes if node.kind != "apply"]
        operands = [(x.detail, x.dtype) if x.kind in ("read", "scalar") else x for x in leaves]
        walks = self.walks.union([x.strides for x in leaves if x.strides is not None])
        return _Demand(self.nodes + len(nodes), self.operands.union(operands), walks)

    @property
    def fits(self) -> bool:
        return (
            self.nodes <= MAX_NODES
            and len(self.operands) <= MAX_OPERANDS
            and len(self.operands) + sum(map(len, self.walks)) <= MAX_ARGUMENTS
        )


def written(destination: Value) -> Access:
    """Return the access that storing to a destination makes."""
    node = destination.node
    return (node.detail, True) if node.kind == "read" else (node.detail[1], False)


class Map(Step):
    """Stores values of one shape. Each element's loads all come before its stores.

    A destination is a value that reads the memory to write, or gathers from it to scatter.
    """

    def __init__(self, shape: Shape, stores: Stores, base: "Map | None" = None) -> None:
        """Make the stores of `base`, whose recipes are not walked again, and then `stores`."""
        self.shape = shape
        self.stores: Stores = base.stores + stores if base else stores
        destinations = [to.node for to, _ in stores]
        shifts = [shift for node in destinations for shift in node.args]
        nodes = walk([x.node for _, x in stores] + shifts, base._nodes if base else ())
        reads, writes = reads_of(nodes), [written(to) for to, _ in stores]
        self._nodes: set[Node] = base._nodes.union(nodes) if base else set(nodes)
        self._demand: _Demand = (base._demand if base else _Demand()).adding(nodes + destinations)
        self._reads: list[Access] = base._reads + reads if base else reads
        self._writes: list[Access] = base._writes + writes if base else writes
        read_before, written_before = base.footprints if base else (None, None)
        self.footprints = Footprint(reads, read_before), Footprint(writes, written_before)

    def reads(self) -> list[Access]:
        return self._reads

    def writes(self) -> list[Access]:
        return self._writes

    def forward(self, value: Value) -> Value:
        """Return `value` taking what this step stores straight from the recipes."""

        def replace(node: Node) -> Node:
            if node.kind == "read" and node.detail.buffer in self.footprints[1].buffers:
                read = node.detail
                for (region, pointwise), (_, stored) in zip(self._writes, self.stores, strict=True):
                    if region.offset == read.offset and pointwise and read.same_elements(region):
                        return stored.node
            return node

        return Value(value.shape, rewrite(value.node, replace))

    def outlasting(self, later: Step) -> Stores:
        """Return the stores that `later` does not make again."""
        meetings = self.footprints[1].meetings(later.footprints[1])
        if not (again := {first for first, second in meetings if in_step(first, second)}):
            return self.stores
        return [
            x for x, access in zip(self.stores, self._writes, strict=True) if access not in again
        ]

    def absorb(self, later: Step, target: Target) -> Step | None:
        if not isinstance(later, Map):
            return None
        if later.shape != self.shape:
            is_fed = math.prod(later.shape) == math.prod(self.shape) and self.conflicts(later)
            reshaped = later._reshaped(self.shape) if is_fed else None
            return reshaped and self.absorb(reshaped, target)
        if not all(pointwise for _, pointwise in later.writes()):
            return None
        stores, kept = later.stores, self.stores
        if conflicts := self.conflicts(later):
            if not all(in_step(a, b) for a, b in conflicts):
                return None
            stores, kept = [(to, self.forward(x)) for to, x in stores], self.outlasting(later)
        joined = (
            Map(self.shape, stores, self) if kept is self.stores else Map(self.shape, kept + stores)
        )
        return joined if joined._demand.fits else None

    def _reshaped(self, shape: Shape) -> "Map | None":
        """Return the same work over another shape, if it is one run of quick operations.

        Slow ones need the SIMD lanes that a long run fills.
        """
        if not all(is_quick(node.detail) for node in self._nodes if node.args):
            return None
        if len(runs := merge_axes(self.shape, range(len(self.shape)), [*self._demand.walks])) != 1:
            return None
        axis, dense = runs[0][1], dense_strides(shape)

        def moved(x: Value) -> Value:
            return x.restrided(shape, lambda s: (tuple(s[axis] * step for step in dense), 0))

        return Map(shape, [(moved(to), moved(x)) for to, x in self.stores])

    def keeping(self, needed: set[Buffer]) -> Step | None:
        stores = [pair for pair in self.stores if written(pair[0])[0].buffer in needed]
        if len(stores) == len(self.stores):
            return self
        return Map(self.shape, stores) if stores else None

    def expand(self, target: Target) -> list[Launch]:
        if not math.prod(self.shape):
            return []
        destinations, values = zip(*self.stores, strict=True)
        nodes = walk(x.node for x in destinations + values)
        walks = list({node.strides: None for node in nodes if node.strides is not None})
        order = axis_order(self.shape, destinations[0].node.strides)
        runs = merge_axes(self.shape, order, walks)

        def nest(*groups: list[int]) -> Nest:
            return Nest(self.shape, groups, values, destinations, target=target)

        def run_of(which: int) -> list[int]:
            first = order.index(runs[which - 1][1]) + 1 if which else 0
            return order[first : order.index(runs[which][1]) + 1]

        inner = run_of(len(runs) - 1) if runs else []
        if (across := self._crossing(runs, target.tuning.map_least_transposed)) is not None:
            middle = run_of(across)
            outer = [axis for axis in order if axis not in middle + inner]
            return [_launch_tiles(nest(outer, middle, inner), target)]
        if target.shape == "gpu":
            return [_launch_gpu(nest(order), target)]
        return [_launch_cpu(nest([axis for axis in order if axis not in inner], inner), target)]

    def _crossing(self, runs: list[tuple[int, int]], least: int) -> int | None:
        """Return the run that some input is laid out along, if it is not the output's."""
        if len(runs) > 1 and runs[-1][0] >= least:
            for region, pointwise in self._reads:
                if pointwise and abs(region.strides[runs[-1][1]]) > 1:
                    for which, (extent, axis) in enumerate(runs[:-1]):
                        if extent >= least and abs(region.strides[axis]) == 1:
                            return which
        return None


def _name(pattern: Pattern) -> str:
    """Name a kernel after its last few operations; only dpx's own have a `label`."""
    labels = [getattr(term.formula, "label", None) for term in pattern.terms]
    return "_".join(["map", *[label for label in labels if label][-3:]])


def _store_all(point: Point, pattern: Pattern) -> None:
    results = [point.value(which) for which in range(len(pattern.values))]
    for which, result in enumerate(results):
        point.store(which, result)


def _launch_cpu(nest: Nest, target: Target) -> Launch:
    rows, columns = nest.extents
    lanes, most = target.tuning.cpu_lanes, min(target.tuning.cpu_group_size, target.max_group_size)
    width = min(most, columns if columns < lanes else lanes * cdiv(columns, lanes))
    height = min(rows, most // width)
    groups = (cdiv(columns, width), cdiv(rows, height))
    return Launch(_cpu_kernel(nest.pattern), target, nest.arguments, groups, (width, height))


@cached
def _cpu_kernel(pattern: Pattern) -> ir.Kernel:
    """One element for each work-item; the driver turns neighbouring items into SIMD lanes."""
    with ir.kernel(_name(pattern)) as kernel:
        operands = Operands(pattern)
        indices = [ir.const(0, ir.int64)] * len(pattern.ranks)
        inside = ir.as_expr(True)
        for axis, group in enumerate(reversed(range(len(indices)))):
            if pattern.ranks[group]:
                indices[group] = ir.let("ijk"[axis], ir.global_id(axis))
                inside &= indices[group] < operands.extents[group]
        with ir.if_(inside):
            _store_all(operands.at(*indices), pattern)
    kernel.wants_lanes = not _only_gathers(pattern)
    return kernel


def _only_gathers(pattern: Pattern) -> bool:
    """Tell whether SIMD lanes would have to gather or scatter, for little arithmetic.

    Those instructions take up to six times as long as plain loads on AMD's cores with AVX-512.
    Narrow types have none, and float16 is converted quickly only in lanes.
    """
    formulas = [x.formula for x in pattern.terms if x.kind == "apply"]
    accesses = {k: x for k, x in enumerate(pattern.terms) if x.walk is not None}
    if len(formulas) > 2 * len(accesses) or any(x.dtype.itemsize < 4 for x in pattern.terms):
        return False
    if not all(x is identity or getattr(x, "label", None) in _BRANCHLESS for x in formulas):
        return False
    strides = {k: pattern.last_stride(k, len(pattern.ranks) - 1) for k in accesses}
    return any(s is None or (s and accesses[k].dtype.kind == "c") for k, s in strides.items())


def _launch_gpu(nest: Nest, target: Target) -> Launch:
    pattern, lanes = nest.pattern, 1
    pointers = [x for x in nest.arguments if isinstance(x, Region)]
    if (
        pattern.ranks == (1,)
        and all(strides[0] is not None for strides in pattern.walks)
        and all(
            pattern.last_stride(term, 0) and not pattern.terms[term].args
            for term in pattern.destinations
        )
        and all(x.aligned and x.dtype.kind != "c" and x.dtype != ir.float16 for x in pointers)
    ):
        lanes = min(8, target.vector_bytes // max(x.dtype.itemsize for x in pointers))
    size, tuning = target.group_size, target.tuning
    groups = cdiv(nest.extents[0], size * (lanes if lanes > 1 else tuning.map_gpu_items))
    kernel = (
        _gpu_vector_kernel(pattern, size, lanes)
        if lanes > 1
        else _gpu_kernel(pattern, size, tuning)
    )
    return Launch(kernel, target, nest.arguments, (groups,))


@cached
def _gpu_kernel(pattern: Pattern, size: int, tuning: Tuning) -> ir.Kernel:
    """Neighbouring work-items take neighbouring elements, a few times over."""
    items = tuning.map_gpu_items
    with ir.kernel(_name(pattern), (size,)) as kernel:
        operands = Operands(pattern)
        first = ir.let("first", ir.group_id(0, pattern.index_type) * (size * items))
        if len(pattern.terms) <= tuning.map_gpu_short_recipe:
            # A load cannot move above a store that might alias it, so all of them come first.
            with ir.if_(first + size * items <= operands.extents[0]):
                points = [operands.at(first + k * size + ir.local_id()) for k in range(items)]
                results = [[p.value(n) for n in range(len(pattern.values))] for p in points]
                for point, values in zip(points, results, strict=True):
                    for which, value in enumerate(values):
                        point.store(which, value)
                ir.return_()
        with ir.for_("k", 0, items) as k:
            i = ir.let("i", first + k * size + ir.local_id())
            with ir.if_(i < operands.extents[0]):
                _store_all(operands.at(i), pattern)
    return kernel


@cached
def _gpu_vector_kernel(pattern: Pattern, size: int, lanes: int) -> ir.Kernel:
    """Each work-item loads and stores a whole vector; the last takes what is left singly."""
    with ir.kernel(_name(pattern), (size,)) as kernel:
        operands = Operands(pattern)
        (count,) = operands.extents
        first = ir.let("first", ir.global_id(0, pattern.index_type) * lanes)
        with ir.if_(first + lanes <= count):
            loaded = {
                number: ir.let("v", ir.load(operands.parameters[number], first, lanes))
                for number, term in enumerate(pattern.terms)
                if term.kind == "read" and pattern.last_stride(number, 0)
            }
            points = [
                operands.at(first + lane, given={k: v[lane] for k, v in loaded.items()})
                for lane in range(lanes)
            ]
            results = [[p.value(which) for p in points] for which in range(len(pattern.values))]
            for number, result in zip(pattern.destinations, results, strict=True):
                operands.parameters[number][first] = ir.vector(*result)
        with ir.else_(), ir.for_("i", first, count) as i:
            _store_all(operands.at(i), pattern)
    return kernel


def _launch_tiles(nest: Nest, target: Target) -> Launch:
    """Launch over patches, so that a transposed input is read a cache line at a time."""
    batches, rows, columns = nest.extents
    if target.shape == "cpu":
        width, height = patch = target.tuning.map_cpu_patch
        groups = (cdiv(columns, width), cdiv(rows, height), batches)
        kernel = _cpu_tile_kernel(nest.pattern, patch, target.vector_bytes, target.local_memory)
        return Launch(kernel, target, nest.arguments, groups)
    side, _ = patch = target.tuning.map_gpu_patch
    tiles = cdiv(columns, side) * cdiv(rows, side) * batches
    kernel = _gpu_tile_kernel(nest.pattern, patch, target.local_memory)
    return Launch(kernel, target, nest.arguments, (tiles,))


def _tiles(pattern: Pattern, size: int, room: int) -> dict[int, ir.Expr]:
    """Declare local memory for each of the transposed inputs that there is room for."""
    tiles = {}
    for number, term in enumerate(pattern.terms):
        if term.kind == "read" and pattern.last_stride(number, 2) is None:
            if (room := room - size * term.dtype.itemsize) >= 0:
                tiles[number] = ir.local_array("tile", term.dtype, size)
    return tiles


def _transposed(values: list[ir.Expr]) -> list[ir.Expr]:
    """Return a square of values, one row for each item of a sub-group, transposed."""
    values, lane = values.copy(), ir.lane_id()
    for bit in (1 << n for n in range(len(values).bit_length() - 1)):
        is_high = ir.let("is_high", (lane & bit) != 0)
        for k in (k for k in range(len(values)) if not k & bit):
            low, high = values[k], values[k + bit]
            other = ir.shuffle(ir.let("t", ir.select(is_high, low, high)), lane ^ bit)
            values[k] = ir.let("t", ir.select(is_high, other, low))
            values[k + bit] = ir.let("t", ir.select(is_high, high, other))
    return values


@cached
def _cpu_tile_kernel(
    pattern: Pattern, patch: tuple[int, int], vector_bytes: int, room: int
) -> ir.Kernel:
    """A sub-group transposes a few rows of the inputs in registers, and then evaluates those rows.

    A core's prefetcher cannot follow so many short runs, so each half fetches for the other.
    """
    (width, height), terms = patch, pattern.terms
    widest = max(term.dtype.itemsize for term in terms if term.kind == "read")
    lanes = min(max(vector_bytes // widest, 4), 16)  # a row of the square is one register
    ahead = 128 // widest  # two cache lines
    with ir.kernel(_name(pattern), (lanes,), lanes) as kernel:
        operands = Operands(pattern)
        _, rows, columns = operands.extents
        staged = _tiles(pattern, lanes * width, room)
        lane, left = ir.let("lane", ir.local_id(0, ir.int64)), ir.let("left", ir.group_id() * width)
        first = ir.let("first", ir.group_id(1) * height)
        count = ir.let("count", ir.minimum(columns - left, width))
        even = ir.let("even", count & -lanes)

        def at(row: ir.Expr, j: ir.Expr, given: dict[int, ir.Expr] | None = None) -> Point:
            return operands.at(ir.group_id(2), row, left + j, given=given)

        def fetch(numbers: Iterable[int], point: Point) -> None:
            for number in (number for number in numbers if not terms[number].args):
                ir.prefetch(operands.parameters[number] + point.offset(number))

        def evaluate(start: ir.Expr, i: ir.Expr, j: ir.Expr) -> None:
            given = {n: ir.let("t", tile[i * width + j + lane]) for n, tile in staged.items()}
            _store_all(at(start + i, j + lane, given), pattern)

        with ir.for_("top", first, ir.let("stop", ir.minimum(first + height, rows)), lanes) as top:
            start = ir.let("start", ir.minimum(top, rows - lanes))
            with ir.for_("j", 0, count, lanes) as j:
                points = [at(start + lane, ir.minimum(j + k, count - 1)) for k in range(lanes)]
                for number, tile in staged.items():
                    for k, x in enumerate(_transposed([point.term(number) for point in points])):
                        tile[k * width + j + lane] = x
                with ir.for_("i", 0, lanes) as i:
                    fetch(pattern.destinations, at(start + i, j))
            with ir.for_("i", top - start, lanes) as i:
                with ir.for_("j", 0, even, lanes) as j:
                    fetch(staged, at(start + ahead, j + i))
                    evaluate(start, i, j)
                with ir.if_(even + lane < count):
                    evaluate(start, i, even)
    return kernel


@cached
def _gpu_tile_kernel(pattern: Pattern, patch: tuple[int, int], room: int) -> ir.Kernel:
    """Transposed inputs pass through local memory, so that every access is coalesced."""
    side, depth = patch
    pitch = side + 1  # keeps a column's elements in different banks
    with ir.kernel(_name(pattern), patch) as kernel:
        operands = Operands(pattern)
        _, rows, columns = operands.extents
        staged = _tiles(pattern, side * pitch, room)
        group = ir.let("group", ir.group_id(0, pattern.index_type))
        wide, high = ir.let("wide", cdiv(columns, side)), ir.let("high", cdiv(rows, side))
        left = ir.let("left", group % wide * side)
        top = ir.let("top", group // wide % high * side)
        batch = group // wide // high
        x = ir.let("lane", ir.local_id(0))
        with ir.for_("k", 0, side, depth, unroll=True) as k:
            y = ir.let("y", k + ir.local_id(1))
            with ir.if_((top + x < rows) & (left + y < columns)):
                point = operands.at(batch, top + x, left + y)
                for number, tile in staged.items():
                    tile[y * pitch + x] = point.term(number)
        ir.barrier()
        with ir.for_("k", 0, side, depth, unroll=True) as k:
            y = ir.let("y", k + ir.local_id(1))
            with ir.if_((top + y < rows) & (left + x < columns)):
                given = {n: ir.let("t", tile[x * pitch + y]) for n, tile in staged.items()}
                _store_all(operands.at(batch, top + y, left + x, given=given), pattern)
    return kernel
