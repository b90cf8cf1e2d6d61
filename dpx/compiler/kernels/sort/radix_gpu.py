"""A radix sort's pass on a GPU: count the digits, sum the counts, move the elements.

A row is cut into tiles, and runs of tiles form blocks. A work-group has one item for each digit.
One counts a whole block; another orders one tile in local memory, so that what it stores to global
memory comes in runs. No work-group waits for another.
"""

from typing import Any, NamedTuple

import numpy as np

from dpx.caches import cached
from dpx.compiler import ir
from dpx.compiler.lowering import Context
from dpx.compiler.ordering import Key
from dpx.compiler.strides import cdiv
from dpx.compiler.values import Region

_DIGITS = 256
_SPARE = 10 * _DIGITS  # bytes of local memory beside the tile and the tallies
_FEW_ITEMS = 4  # for rows that would leave a larger tile mostly empty
_AHEAD = 8  # counts that an item loads before it needs them


class _Form(NamedTuple):
    """What shapes the text of a pass's kernels."""

    dtype: ir.DType
    raw_type: ir.DType  # as which the elements move
    key: Key
    place_type: ir.DType  # of places in the array
    items: int  # elements of a tile for each work-item
    lanes: int
    unroll: bool


def sort_rows(
    context: Context, raw: Region, dtype: ir.DType, passes: list[tuple[Key, int]], indices: bool
) -> list[Region]:
    """Return the bits of elements of `dtype` in order, and if asked where each one was."""
    (rows, length), target, tuning = raw.shape, context.target, context.target.tuning
    lanes, place_type = target.sub_group_size, ir.uint32 if raw.size < 2**31 else ir.uint64
    room = target.local_memory - _SPARE - 4 * _DIGITS * _DIGITS // lanes
    items = _FEW_ITEMS if length <= _FEW_ITEMS * _DIGITS else tuning.radix_gpu_items
    items = min(items, room // (_DIGITS * (dtype.itemsize + indices * place_type.itemsize)))
    tiles = cdiv(length, items * _DIGITS)
    wanted = cdiv(tuning.radix_blocks_per_unit * target.compute_units, rows)
    run = cdiv(tiles, max(wanted, cdiv(length, 2**30)))
    blocks = cdiv(tiles, run)
    loads = [raw, context.empty((1,), place_type)][: 1 + indices]  # the first pass reads no indices
    for number, (key, shift) in enumerate(passes):
        form = _Form(dtype, raw.dtype, key, place_type, items, lanes, tuning.gpu_unrolls)
        within = context.empty((rows, tiles, _DIGITS), ir.int32)
        ends = counts = context.empty((rows, _DIGITS, blocks), place_type)
        common = [loads[0], length, shift, tiles, run, blocks]
        context.launch(_count_kernel(form), [*common, within, counts], (rows * blocks,))
        if blocks > 1:
            ends = context.empty((rows, blocks, _DIGITS), place_type)
            context.launch(_sum_kernel(place_type, lanes), [counts, blocks, ends], (rows * lanes,))
        index_type = ir.int64 if number == len(passes) - 1 else place_type
        moved = [context.empty(raw.shape, x) for x in (raw.dtype, index_type)[: 1 + indices]]
        arguments = [*common, within, ends, *moved, *([loads[1], number == 0] if indices else [])]
        kernel = _move_kernel(form, index_type if indices else None)
        context.launch(kernel, arguments, (rows * tiles,))
        loads = moved
    return loads


class _Pass:
    """Declares the parameters that counting and moving have in common."""

    def __init__(self, form: _Form) -> None:
        self.form, self.size = form, form.items * _DIGITS
        self.x = ir.pointer("x", form.raw_type)
        self.length, self.shift = ir.scalar("n", ir.int64), ir.scalar("shift", ir.int32)
        self.tiles, self.run, self.blocks = (
            ir.scalar(name, ir.int32) for name in ("tiles", "tiles_per_block", "blocks")
        )
        self.item = ir.let("item", ir.local_id())

    def tile(self, row: ir.Expr, number: ir.Expr) -> tuple[ir.Expr, ir.Expr]:
        """Return where a tile starts, and how many elements it has."""
        start = ir.let("start", ir.cast(number, ir.int64) * self.size)
        size = ir.cast(ir.minimum(self.length - start, self.size), ir.int32)
        return ir.let("first", row * self.length + start), ir.let("size", size)

    def load(self, name: str, source: ir.Expr, left: ir.Expr, step: int, padding: Any) -> ir.Expr:
        """Return an item's elements, which are `step` apart and end after `left`, in an array."""
        held = ir.private_array(name, source.dtype, self.form.items)
        source, left = ir.let("source", source), ir.let("left", left)
        with ir.for_("k", 0, self.form.items, unroll=self.form.unroll) as k:
            held[k] = ir.select(k * step < left, source[k * step], ir.const(padding, source.dtype))
        return held

    def elements(self, first: ir.Expr, left: ir.Expr, step: int) -> ir.Expr:
        """The last tile is padded with an element that sorts last, and so stays at its end."""
        dtype, descending = self.form.dtype, self.form.key.descending
        last: Any = complex(np.nan, np.nan) if dtype.kind == "c" else np.nan
        if dtype.kind in "biu":
            ends = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
            last = ends[not descending]
        padding = np.array(last, dtype).view(self.x.dtype).item()
        return self.load("elements", self.x + first, left, step, padding)

    def digit(self, bits: ir.Expr) -> ir.Expr:
        """Return the digit of an element, given its bits."""
        dtype, bits = self.form.dtype, ir.let("bits", bits)
        if dtype == ir.complex64:
            parts = (ir.bitcast(ir.cast(bits >> k, ir.uint32), ir.float32) for k in (0, 32))
            element = ir.make_complex(*parts)
        else:
            element = bits if dtype.kind == "c" else ir.bitcast(bits, dtype)
        key = self.form.key(ir.let("element", element), self.shift)
        return ir.let("digit", ir.cast(key & (_DIGITS - 1), ir.int32))


@cached
def _count_kernel(form: _Form) -> ir.Kernel:
    """Count a block's digits, and for each of its tiles those in the earlier ones."""
    with ir.kernel("radix_count", (_DIGITS,)) as kernel:
        this = _Pass(form)
        within = ir.pointer("within", ir.int32, writable=True)
        counts = ir.pointer("counts", form.place_type, writable=True)
        item, tally = this.item, ir.local_array("tally", ir.int32, _DIGITS)
        row = ir.let("row", ir.cast(ir.group_id(0, ir.int32) // this.blocks, ir.int64))
        block = ir.let("block", ir.group_id(0, ir.int32) % this.blocks)
        stop = ir.let("stop", ir.minimum((block + 1) * this.run, this.tiles))
        tally[item] = 0
        with ir.for_("tile", block * this.run, stop) as tile:
            first, size = this.tile(row, tile)
            elements = this.elements(first + item, size - item, _DIGITS)
            within[(row * this.tiles + tile) * _DIGITS + item] = tally[item]
            ir.barrier()
            with ir.for_("k", 0, form.items, unroll=form.unroll) as k:
                ir.atomic("add", tally + this.digit(elements[k]), 1)
            ir.barrier()
        counts[(row * _DIGITS + item) * this.blocks + block] = tally[item]
    return kernel


def _running_sum(value: ir.Expr, lane: ir.Expr, lanes: int) -> ir.Expr:
    """Return the sum of `value` over this item and the earlier ones of its sub-group."""
    total = ir.var("total", value)
    for level in range(lanes.bit_length() - 1):
        other = ir.shuffle(total, ir.maximum(lane - (1 << level), 0))
        total.set(total + ir.select(lane >= 1 << level, other, 0))
    return total


def _sums_before(values: list[ir.Expr], item: ir.Expr, lanes: int) -> list[ir.Expr]:
    """Return the sums of values over the earlier items of the work-group. It has one barrier."""
    sums = [ir.local_array("sums", value.dtype, _DIGITS // lanes) for value in values]
    totals = [_running_sum(value, item % lanes, lanes) for value in values]
    with ir.if_(item % lanes == lanes - 1):
        for own, total in zip(sums, totals, strict=True):
            own[item // lanes] = total
    ir.barrier()
    with ir.for_("team", 0, item // lanes, unroll=1) as team:
        for own, total in zip(sums, totals, strict=True):
            total.set(total + own[team])
    return [ir.let("before", total - value) for total, value in zip(totals, values, strict=True)]


@cached
def _sum_kernel(dtype: ir.DType, lanes: int) -> ir.Kernel:
    """A sub-group turns the blocks' counts of one digit into their running sum."""
    with ir.kernel("radix_sum", (_DIGITS,), lanes) as kernel:
        counts, blocks = ir.pointer("counts", dtype), ir.scalar("blocks", ir.int32)
        ends, line = ir.pointer("ends", dtype, True), ir.let("line", ir.global_id() // lanes)
        own = ir.let("own", counts + line * blocks)
        out = ir.let("out", ends + (line // _DIGITS * blocks * _DIGITS + line % _DIGITS))
        lane, carry = ir.let("lane", ir.local_id() % lanes), ir.var("carry", ir.const(0, dtype))
        with ir.for_("first", 0, blocks, _AHEAD * lanes) as first:
            places = [ir.let("i", first + lane * _AHEAD + k) for k in range(_AHEAD)]
            loaded = [ir.let("count", ir.select(i < blocks, own[i], 0)) for i in places]
            mine = ir.let("mine", sum(loaded))
            total = _running_sum(mine, lane, lanes)
            end = ir.var("end", carry + total - mine)
            for i, count in zip(places, loaded, strict=True):
                end.set(end + count)
                with ir.if_(i < blocks):
                    out[i * _DIGITS] = end
            carry.set(carry + ir.shuffle(total, lanes - 1))
    return kernel


def _take_turn(tally: ir.Expr, digit: ir.Expr, lane: ir.Expr) -> ir.Expr:
    """Count a sub-group's digits; return how many equal ones came before this item's."""
    peers = ir.match_byte(digit)
    last = ir.let("last", 31 - ir.cast(ir.call("clz", peers), ir.int32))
    up_to_lane = (ir.const(2, ir.uint32) << lane) - 1
    so_far = ir.let("so_far", ir.cast(ir.call("popcount", peers & up_to_lane), ir.int32))
    earlier = ir.var("earlier", 0)
    with ir.if_(lane == last):
        earlier.set(ir.atomic("add", tally + digit, so_far))
    return ir.shuffle(earlier, last) + so_far - 1


@cached
def _move_kernel(form: _Form, index_type: ir.DType | None) -> ir.Kernel:
    lanes, items, unroll = form.lanes, form.items, form.unroll
    # Left to itself, Intel's compiler unrolls the loops that need no array in registers too, and
    # spills.
    teams, optional = _DIGITS // lanes, unroll or 1
    with ir.kernel("radix_move", (_DIGITS,), lanes) as kernel:
        this = _Pass(form)
        within, ends = ir.pointer("within", ir.int32), ir.pointer("ends", form.place_type)
        moved = [
            (
                ir.pointer("out", this.x.dtype, True),
                ir.local_array("ordered", this.x.dtype, this.size),
            )
        ]
        if index_type is not None:
            origins = ir.local_array("origins", form.place_type, this.size)
            moved.append((ir.pointer("out_indices", index_type, True), origins))
            indices, is_first = (
                ir.pointer("indices", form.place_type),
                ir.scalar("is_first", ir.bool_),
            )
        tallies = ir.local_array("tallies", ir.int32, teams * _DIGITS)
        shifts = ir.local_array("shifts", form.place_type, _DIGITS)
        item, lane, ordered = this.item, ir.let("lane", this.item % lanes), moved[0][1]
        tally = ir.let("tally", tallies + item // lanes * _DIGITS)
        own = ir.let("own", item // lanes * (lanes * items) + lane)
        row = ir.let("row", ir.cast(ir.group_id(0, ir.int32) // this.tiles, ir.int64))
        tile = ir.let("tile", ir.group_id(0, ir.int32) % this.tiles)
        first, size = this.tile(row, tile)
        elements = this.elements(first + own, size - own, lanes)

        ir.comment("How often this item's number is a digit in the row, and in earlier tiles.")
        column, block = (
            ir.let("column", ends + (row * this.blocks * _DIGITS + item)),
            ir.let("block", tile // this.run),
        )
        in_row = ir.let("in_row", column[(this.blocks - 1) * _DIGITS])
        earlier = ir.select(block > 0, column[(block - 1) * _DIGITS], 0)
        earlier = ir.let("earlier", earlier + within[ir.group_id() * _DIGITS + item])
        with ir.for_("team", 0, teams, unroll=optional) as team:
            tallies[team * _DIGITS + item] = 0
        ir.barrier()

        ranks = ir.private_array("ranks", ir.int32, items)
        with ir.for_("k", 0, items, unroll=unroll) as k:
            digit = this.digit(elements[k])
            ranks[k] = _take_turn(tally, digit, lane) * _DIGITS + digit
        ir.barrier()

        ir.comment("Turn each sub-group's tally into where its elements start in the tile.")
        count = ir.var("count", 0)
        with ir.for_("team", 0, teams, unroll=optional) as team:
            count.set(count + tallies[team * _DIGITS + item])
        lower_in_tile, lower_in_row = _sums_before([count, in_row], item, lanes)
        shifts[item] = (
            ir.cast(row * this.length, form.place_type) + lower_in_row + earlier - lower_in_tile
        )
        start = ir.var("start", lower_in_tile)
        with ir.for_("team", 0, teams, unroll=optional) as team:
            found = ir.let("found", tallies[team * _DIGITS + item])
            tallies[team * _DIGITS + item] = start
            start.set(start + found)
        ir.barrier()
        with ir.for_("k", 0, items, unroll=unroll) as k:
            ranks[k] = tally[ranks[k] & (_DIGITS - 1)] + (ranks[k] >> 8)
            ordered[ranks[k]] = elements[k]
        if index_type is not None:
            left = ir.select(is_first, 0, size - own)
            given = this.load("given", indices + (first + own), left, lanes, 0)
            place = ir.let("place", ir.cast(tile, form.place_type) * this.size + own)
            with ir.for_("k", 0, items, unroll=unroll) as k:
                origins[ranks[k]] = ir.select(is_first, place + k * lanes, given[k])
        ir.barrier()

        def store(i: ir.Expr) -> None:
            to = ir.let("to", shifts[this.digit(ordered[i])] + i)
            for out, held in moved:
                out[to] = held[i]

        with ir.if_(size == this.size), ir.for_("k", 0, items, unroll=optional) as k:
            store(ir.let("i", item + k * _DIGITS))
        with ir.else_(), ir.for_("i", item, size, _DIGITS, unroll=1) as i:
            store(i)
    return kernel
