"""A radix sort's pass on a GPU: count each block's digits, sum the counts, move the elements.

A work-group has one item for each digit, and owns a block of a row. It orders one tile at a
time in local memory, so that what it stores to global memory comes in runs. No work-group waits
for another.
"""

from dpx.caches import cached
from dpx.compiler import ir
from dpx.compiler.lowering import Context
from dpx.compiler.strides import cdiv
from dpx.compiler.tuning import Tuning
from dpx.compiler.values import Region

_DIGITS = 256


def distribute(context: Context, digits: Region, loads: list[Region], moved: list[Region]) -> None:
    """Move each row of the loads into the stable order of its digits."""
    (rows, length), lanes = digits.shape, context.target.sub_group_size
    tuning = context.target.tuning
    wanted = cdiv(tuning.radix_blocks_per_unit * context.target.compute_units, rows)
    wanted, tile = max(wanted, cdiv(length, 2**30)), _DIGITS * tuning.radix_gpu_items
    size = cdiv(length, wanted * tile) * tile
    blocks = cdiv(length, size)
    counts = context.empty((rows, _DIGITS, blocks), ir.int64)
    common = [digits, length, size, blocks, counts]
    context.launch(_count_kernel(), common, (rows * blocks,))
    if blocks > 1:
        context.launch(_sum_kernel(lanes), [counts, blocks], (rows * lanes,))
    kernel = _move_kernel(tuple(load.dtype for load in loads), lanes, tuning)
    context.launch(kernel, [*common, *loads, *moved], (rows * blocks,))


class _Block:
    """Declares the common parameters, and finds this work-group's part of them."""

    def __init__(self, writes_counts: bool) -> None:
        digits = ir.pointer("digits", ir.uint8)
        length, size = ir.scalar("n", ir.int64), ir.scalar("block_size", ir.int64)
        self.blocks = ir.scalar("blocks", ir.int32)
        counts = ir.pointer("counts", ir.int64, writes_counts)
        self.item = ir.let("item", ir.local_id())
        row = ir.let("row", ir.cast(ir.group_id(0, ir.int32) // self.blocks, ir.int64))
        self.number = ir.let("block", ir.group_id(0, ir.int32) % self.blocks)
        self.row_start = ir.let("row_start", row * length)
        self.first = ir.let("first", self.row_start + self.number * size)
        self.size = ir.let("size", ir.cast(ir.minimum(size, length - self.number * size), ir.int32))
        self.digits = ir.let("own_digits", digits + self.first)
        self.counts = ir.let("own_counts", counts + (row * _DIGITS + self.item) * self.blocks)


@cached
def _count_kernel() -> ir.Kernel:
    with ir.kernel("radix_count", (_DIGITS,)) as kernel:
        block = _Block(writes_counts=True)
        tally = ir.local_array("tally", ir.uint32, _DIGITS)
        tally[block.item] = 0
        ir.barrier()
        with ir.for_("i", block.item, block.size, _DIGITS, unroll=8) as i:
            ir.atomic("add", tally + block.digits[i], 1)
        ir.barrier()
        block.counts[block.number] = tally[block.item]
    return kernel


def _running_sum(value: ir.Expr, lane: ir.Expr, lanes: int) -> ir.Expr:
    """Return the sum of `value` over this item and the earlier ones of its sub-group."""
    total = ir.var("total", value)
    for level in range(lanes.bit_length() - 1):
        other = ir.shuffle(total, ir.maximum(lane - (1 << level), 0))
        total.set(total + ir.select(lane >= 1 << level, other, 0))
    return total


def _sum_before(value: ir.Expr, item: ir.Expr, lanes: int) -> ir.Expr:
    """Return the sum of `value` over the earlier items of the work-group. It has one barrier."""
    sums = ir.local_array("sums", value.dtype, _DIGITS // lanes)
    total = _running_sum(value, item % lanes, lanes)
    with ir.if_(item % lanes == lanes - 1):
        sums[item // lanes] = total
    ir.barrier()
    with ir.for_("team", 0, item // lanes) as team:
        total.set(total + sums[team])
    return ir.let("before", total - value)


@cached
def _sum_kernel(lanes: int) -> ir.Kernel:
    """A sub-group turns the blocks' counts of one digit into their running sum."""
    with ir.kernel("radix_sum", (_DIGITS,), lanes) as kernel:
        counts, blocks = ir.pointer("counts", ir.int64, True), ir.scalar("blocks", ir.int32)
        own = ir.let("own", counts + ir.global_id() // lanes * blocks)
        lane, carry = ir.let("lane", ir.local_id() % lanes), ir.var("carry", ir.const(0, ir.int64))
        with ir.for_("first", 0, blocks, lanes) as first:
            i = ir.let("i", first + lane)
            total = _running_sum(ir.select(i < blocks, own[i], 0), lane, lanes)
            with ir.if_(i < blocks):
                own[i] = carry + total
            carry.set(carry + ir.shuffle(total, lanes - 1))
    return kernel


def _take_turn(tally: ir.Expr, digit: ir.Expr, lane: ir.Expr, lanes: int, unroll: bool) -> ir.Expr:
    """Count a sub-group's digits; return how many equal ones came before this item's."""
    peers = ir.var("peers", ir.const(2**lanes - 1, ir.uint32))
    with ir.for_("bit", 0, 8, unroll=unroll) as bit:
        is_set = ir.let("is_set", (digit >> bit & 1) != 0)
        voters = ir.ballot(is_set)
        peers.set(peers & ir.select(is_set, voters, ~voters))
    last = ir.let("last", 31 - ir.cast(ir.call("clz", peers), ir.int32))
    earlier = ir.var("earlier", 0)
    with ir.if_(lane == last):
        earlier.set(ir.atomic("add", tally + digit, ir.call("popcount", peers)))
    lower = ir.call("popcount", peers & ((ir.const(1, ir.uint32) << lane) - 1))
    return ir.shuffle(earlier, last) + ir.cast(lower, ir.int32)


@cached
def _move_kernel(dtypes: tuple[ir.DType, ...], lanes: int, tuning: Tuning) -> ir.Kernel:
    teams, items, unroll = _DIGITS // lanes, tuning.radix_gpu_items, tuning.gpu_unrolls
    # Left to itself, Intel's compiler unrolls the loops that need no array in registers too, keeps
    # all their addresses from one tile to the next, and spills.
    optional = unroll or 1
    with ir.kernel("radix_move", (_DIGITS,), lanes) as kernel:
        block = _Block(writes_counts=False)
        loads = [ir.pointer("x", dtype) for dtype in dtypes]
        moved = [ir.pointer("out", dtype, writable=True) for dtype in dtypes]
        tallies = ir.local_array("tallies", ir.int32, teams * _DIGITS)
        shifts = ir.local_array("shifts", ir.int64, _DIGITS)
        ordered = ir.local_array("ordered", ir.int32, _DIGITS * items)
        digits, ranks = (ir.private_array(name, ir.int32, items) for name in ("digit", "rank"))
        item, lane = block.item, ir.let("lane", block.item % lanes)
        tally = ir.let("tally", tallies + item // lanes * _DIGITS)
        own = ir.let("own", item // lanes * (lanes * items) + lane)

        ir.comment("Where the next element goes whose digit is this item's number.")
        lower = _sum_before(ir.let("count", block.counts[block.blocks - 1]), item, lanes)
        earlier = ir.select(block.number > 0, block.counts[block.number - 1], 0)
        place = ir.var("place", block.row_start + lower + earlier)
        with ir.for_("tile", 0, block.size, _DIGITS * items) as tile:
            left = ir.let("left", block.size - tile)
            with ir.for_("team", 0, teams, unroll=optional) as team:
                tallies[team * _DIGITS + item] = 0
            ir.comment("The last tile is padded with the highest digit, which stays at its end.")
            with ir.for_("k", 0, items, unroll=unroll) as k:
                i = ir.let("i", own + k * lanes)
                digits[k] = ir.select(i < left, block.digits[tile + i], _DIGITS - 1)
            ir.barrier()
            with ir.for_("k", 0, items, unroll=unroll) as k:
                ranks[k] = _take_turn(tally, ir.let("d", digits[k]), lane, lanes, unroll)
            ir.barrier()

            ir.comment("Turn each sub-group's tally into where its elements start in the tile.")
            count = ir.var("count", 0)
            with ir.for_("team", 0, teams, unroll=optional) as team:
                count.set(count + tallies[team * _DIGITS + item])
            start = ir.var("start", _sum_before(count, item, lanes))
            shifts[item] = place - start
            place.set(place + count)
            with ir.for_("team", 0, teams, unroll=optional) as team:
                found = ir.let("found", tallies[team * _DIGITS + item])
                tallies[team * _DIGITS + item] = start
                start.set(start + found)
            ir.barrier()
            with ir.for_("k", 0, items, unroll=unroll) as k:
                ordered[tally[digits[k]] + ranks[k]] = (own + k * lanes) * _DIGITS + digits[k]
            ir.barrier()

            with ir.for_("k", 0, items, unroll=optional) as k:
                i = ir.let("i", item + k * _DIGITS)
                with ir.if_(i < left):
                    entry = ir.let("entry", ordered[i])
                    to = ir.let("to", shifts[entry & (_DIGITS - 1)] + i)
                    for load, out in zip(loads, moved, strict=True):
                        out[to] = load[block.first + tile + (entry >> 8)]
    return kernel
