"""The work-group that kernel IR is being made for: its items, registers and local memory."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple, TypeAlias

from dpx.block._barriers import Barriers, MemoryUse, UseKind
from dpx.block._layouts import Threads, log2
from dpx.block._sums import Sums
from dpx.compiler import ir
from dpx.compiler.ir import DType, Expr
from dpx.compiler.target import Target

Registers: TypeAlias = dict[int, Expr]
ALWAYS = ir.const(True, ir.bool_)
_ALIGNMENT = 16


class Held(NamedTuple):
    """A tensor as one work-item holds it: a name or a constant for each of its elements.

    `registers` are keyed by the index bits that `threads` does not account for.
    """

    threads: Threads
    registers: Registers

    def renamed(self, names: Mapping[int, int]) -> "Held":
        """Return the same values with other index bits."""
        registers = {bit_weights(key, names): value for key, value in self.registers.items()}
        return Held(tuple(names.get(bit, 0) for bit in self.threads), registers)


def bits_of(mask: int) -> list[int]:
    """Return the bits that are set, lowest first."""
    return [1 << k for k in range(mask.bit_length()) if mask >> k & 1]


def combinations(bits: Iterable[int]) -> list[int]:
    """Return every combination of some bits."""
    keys = [0]
    for bit in bits:
        keys += [key | bit for key in keys]
    return keys


def bit_weights(key: int, weights: Mapping[int, int]) -> int:
    """Return the sum of the weights of the bits that are set."""
    return sum(value for bit, value in weights.items() if key & bit)


def bit_weights_in_kernel(number: Expr, weights: Sequence[int]) -> Expr:
    """Return the sum of `weights[k]` over each bit k that is set in a run-time number."""
    total, low = ir.const(0, ir.int32), 0
    for k in range(len(weights)):
        if k + 1 == len(weights) or weights[k + 1] != 2 * weights[k]:
            total += ((number >> low) & (2 << k - low) - 1) * weights[low]
            low = k + 1
    return total


def masked_by(condition: Expr) -> AbstractContextManager[None]:
    """`ir.if_`, without the branch where the condition always holds."""
    return nullcontext() if condition.kind == "const" and condition.detail else ir.if_(condition)


def vector_bits(steps: Mapping[int, int], dtype: DType, target: Target) -> list[int]:
    """Return the register bits that one vector spans, given the bit that adds each offset.

    A CPU gets none: its compiler makes vectors across work-items.
    """
    most = target.vector_bytes // dtype.itemsize if target.shape == "gpu" else 1
    bits: list[int] = []
    while 2 ** len(bits) in steps and 2 ** len(bits) < most and dtype.kind in "iuf":
        bits.append(steps[2 ** len(bits)])
    return bits


def load_run(pointer: Expr, offset: ir.Operand, count: int) -> list[Expr]:
    """Load consecutive elements with one access."""
    if count == 1:
        return [ir.let("v", pointer[offset])]
    words = ir.bitcast(pointer, ir.uint16) if pointer.dtype == ir.float16 else pointer
    run = ir.let("run", ir.load(words, offset, count))
    return [ir.let("v", ir.bitcast(run[k], pointer.dtype)) for k in range(count)]


def store_run(pointer: Expr, offset: ir.Operand, values: list[Expr]) -> None:
    """Store consecutive elements with one access."""
    if len(values) > 1 and pointer.dtype == ir.float16:
        pointer = ir.bitcast(pointer, ir.uint16)
        values = [ir.bitcast(x, ir.uint16) for x in values]
    pointer[offset] = values[0] if len(values) == 1 else ir.vector(*values)


class WorkGroup:
    """The state of one kernel while its statements are made.

    Attributes
    ----------
    item, bits
        A work-item's number in its partition, and how many of its bits layouts use. Outside
        `warp_specialize`, the workers' items follow along as copies that never write.
    extra
        Whether there are such copies here.
    sums
        What is known of the integers made so far.
    sites
        In debug mode, a number from 1 for the line and the subject of each access that is checked.
    """

    def __init__(self, kernel: ir.Kernel, target: Target, items: int, report: Expr | None) -> None:
        assert kernel.group_size is not None
        self.kernel, self.target, self.report = kernel, target, report
        self.item = ir.let("item", ir.local_id())
        self.bits, self.extra = log2(items), kernel.group_size[0] > items
        self.barriers = Barriers()
        self.line = ""
        self.sums = Sums()
        self.sites: dict[tuple[str, Any], int] = {}
        fits = kernel.group_size[0] % target.sub_group_size == 0
        self._lane_bits = log2(target.sub_group_size) if fits else 0
        self._memory: Expr | None = None
        self._taken: dict[int, int] = {}  # start -> end, in bytes
        self._peak = 0

    def scalar(self, value: Expr) -> Held:
        """Return a value that every work-item has."""
        return Held((0,) * self.bits, {0: ir.let("s", value)})

    def position(self, threads: Threads, weights: Mapping[int, int]) -> Expr:
        """Return this item's part of a sum over index bits."""
        return ir.let(
            "first", bit_weights_in_kernel(self.item, [weights.get(bit, 0) for bit in threads])
        )

    def is_first_copy(self, threads: Threads) -> Expr:
        """Return whether this item is the one of its replicas that writes."""
        if all(threads) and not self.extra:
            return ALWAYS
        return (self.item & ~sum(1 << k for k, bit in enumerate(threads) if bit)) == 0

    def within(self, ok: Expr, active: Expr, number: Expr, subject: Any) -> Expr:
        """In debug mode: report the first active access that is not `ok`, and mask it off."""
        assert self.report is not None
        site = self.sites.setdefault((self.line, subject), len(self.sites) + 1)
        ok = ir.let("inside", ok)
        with ir.if_(active & ~ok):
            with ir.if_(ir.atomic("cas", self.report, 0, site) == 0):
                for k, value in enumerate([number, *map(ir.group_id, range(3))]):
                    self.report[k + 1] = value
        return ir.let("active", active & ok)

    # Local memory is one array of bytes, so that what is released can be used again.

    def _gaps(self) -> list[tuple[int, int]]:
        starts = sorted(self._taken)
        ends = [0, *(self._taken[start] for start in starts)]
        return list(zip(ends, [*starts, self.target.local_memory], strict=True))

    def allocate(self, nbytes: int) -> int:
        """Reserve local memory, and return where it starts."""
        start = next((low for low, high in self._gaps() if high - low >= nbytes), None)
        if start is None:
            used = sum(end - start for start, end in self._taken.items())
            raise ValueError(
                f"this needs {nbytes} bytes of local memory with {used} in use, and the device "
                f"has {self.target.local_memory}; use smaller tensors, or shared_dealloc"
            )
        self._taken[start] = start + nbytes + -nbytes % _ALIGNMENT
        self._peak = max(self._peak, self._taken[start])
        if self._memory is None:
            self._memory = ir.local_array("memory", ir.uint8, 0)
        self.kernel.local_arrays[0].args = (self._memory, self._peak)
        return start

    def release(self, start: int) -> None:
        """End an allocation."""
        del self._taken[start]

    @contextmanager
    def releasing(self) -> Iterator[None]:
        """End the allocations that are made meanwhile."""
        before = dict(self._taken)
        yield
        self._taken = before

    def pointer(self, start: int, dtype: DType) -> Expr:
        """Return a pointer to a byte of local memory."""
        assert self._memory is not None
        return ir.let("tile", ir.bitcast(self._memory + start, dtype))

    @contextmanager
    def scratch(self, dtype: DType, count: int) -> Iterator[tuple[Expr, Any]]:
        """Lend local memory: its pointer, and a function that announces each kind of access."""
        nbytes = count * dtype.itemsize
        start = self.allocate(nbytes)

        def announce(kind: UseKind) -> None:
            self.barriers.touch(MemoryUse(False, (1 << nbytes) - 1 << start, kind))

        yield self.pointer(start, dtype), announce
        self.release(start)

    # Moving values between work-items

    def can_shuffle(self, item_bit: int) -> bool:
        """Tell whether items that differ in this bit of their number share a sub-group."""
        return item_bit < self._lane_bits

    def shuffle(self, value: Expr, lane: Expr) -> Expr:
        """Return a value as another lane of the sub-group holds it."""
        self.barriers.refuse_in_partition("passing values between work-items")
        self.kernel.sub_group_size = self.target.sub_group_size
        return ir.let("other", ir.shuffle(value, lane))

    def finish(self) -> None:
        """End the kernel.

        If it has no barrier, Intel's CPU compiler (2025.3) never starts the work-items that a
        final `if` on their number leaves out, although the shuffles before it read from them.
        """
        has_shuffles = self.kernel.sub_group_size is not None
        if has_shuffles and not self.barriers.count and self.target.dialect == "opencl":
            ir.barrier()

    def move(self, held: Held, threads: Threads) -> Held:
        """Return the same tensor, spread over the work-items in another way."""
        if held.threads == threads:
            return held
        pairs = list(enumerate(zip(held.threads, threads, strict=True)))
        changed = {k: old for k, (old, new) in pairs if old and old != new}
        stays_near = all(self.can_shuffle(k) for k in changed)
        if not stays_near or max(held.registers) & sum(threads):
            return self.through_memory(held, threads)
        # Each value comes from a known register, of a lane that the index gives.
        lanes = {bit: 1 << k for k, bit in changed.items()}
        own = ir.lane_id() & ~sum(lanes.values())
        first = ir.let("lane", own + self.position(threads, lanes))
        kept = max(held.registers)
        keys = combinations(bits_of((kept + sum(held.threads)) & ~sum(threads)))
        moved = {
            k: self.shuffle(held.registers[k & kept], first + bit_weights(k, lanes)) for k in keys
        }
        return Held(threads, moved)

    def through_memory(self, held: Held, threads: Threads) -> Held:
        """Move a tensor by way of local memory. Only the first of its replicas is read."""
        self.barriers.refuse_in_partition("passing values between work-items")
        dtype, registers = held.registers[0].dtype, max(held.registers)
        bits = bits_of(registers + sum(held.threads))
        # What does not fit goes in rounds, over bits that number registers on both sides.
        room = max(high - low for low, high in self._gaps()) // dtype.itemsize
        both = bits_of(registers & ~sum(threads))
        rounds = both[: max(0, len(bits) + 1 - room.bit_length())]
        bits = [bit for bit in bits if bit not in rounds]
        places = {bit: 1 << k for k, bit in enumerate(bits)}

        def addresses(spread: Threads) -> dict[int, Expr]:
            first = ir.let("place", _across_banks(self.position(spread, places), len(bits)))
            keys = combinations(bit for bit in bits if bit not in spread)
            return {key: first ^ _across_banks(bit_weights(key, places), len(bits)) for key in keys}

        moved, sources, destinations = {}, addresses(held.threads), addresses(threads)
        with self.scratch(dtype, 2 ** len(bits)) as (memory, announce):
            for part in combinations(rounds):
                announce("write")
                with masked_by(self.is_first_copy(held.threads)):
                    for key, address in sources.items():
                        memory[address] = held.registers[part | key]
                announce("read")
                for key, address in destinations.items():
                    moved[part | key] = ir.let("v", memory[address])
        return Held(threads, moved)


def _across_banks(place: Any, bits: int) -> Any:
    """Fold the high bits into the low five, so that any power-of-two stride meets all 32 banks."""
    folded = place
    for shift in range(5, bits, 5):
        folded = folded ^ ((place >> shift) & 31)
    return folded
