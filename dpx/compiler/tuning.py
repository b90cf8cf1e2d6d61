"""Every number by which the generators trade one cost for another, each with its reason.

They change speed, and the order in which floats are summed, but no other part of a result. The
defaults here suit a small GPU; `Target.tuning` adjusts them to a target's properties. Limits that
an algorithm or the hardware sets are not here, but beside the code that depends on them.
"""

from typing import NamedTuple


class MatmulTile(NamedTuple):
    """What a GPU's work-group sums, what each of its items sums, and how well that runs."""

    rows: int
    columns: int
    depth: int  # of what is staged in local memory at a time
    item_rows: int
    item_columns: int
    patch: int  # neighbouring items form patches this wide, to read few distinct addresses
    occupancy: int  # work-groups that it takes to keep a compute unit busy
    speed: float  # on whole tiles, beside the largest, as measured on NVIDIA's H100


_TILES = (
    MatmulTile(64, 64, 16, 4, 4, 8, 3, 0.7),
    MatmulTile(16, 128, 16, 4, 4, 8, 4, 0.55),
    MatmulTile(128, 16, 16, 4, 4, 4, 4, 0.5),
    MatmulTile(16, 16, 16, 2, 2, 8, 8, 0.25),
)


class Tuning(NamedTuple):
    """Plain numbers. A name with `cpu` or `gpu` in it matters only to targets of that shape."""

    # All families

    # Items in a work-group: enough to hide latency, and few enough for several groups to share a
    # compute unit. A power of two.
    group_size: int = 256
    # Items in a work-group whose items each take one element. It is one thread's task, and must
    # outweigh being handed out.
    cpu_group_size: int = 4096
    # Items that the driver makes the lanes of one SIMD loop. Widths are rounded up to it, since
    # what is left over runs one item at a time.
    cpu_lanes: int = 16
    # Elements in one thread's task in a reduction or scan, for the reason of `cpu_group_size`.
    cpu_task: int = 32768
    # With this many tasks for each core, an uneven share leaves little idle time.
    cpu_tasks_per_core: int = 8
    # Rows of a matrix that are read at once. A core loads half as fast again from 8 as from one.
    cpu_streams: int = 8
    # Work-items that keep one compute unit busy while most of them wait for memory.
    gpu_resident: int = 1024
    # A loop is unrolled only up to this many terms in its body; a longer one has work enough to
    # overlap with its loads, and copies of it only cost registers and time to compile.
    most_unrolled_terms: int = 12
    # Whether to ask for long loops of fixed length to be unrolled. NVRTC needs it to keep arrays
    # in registers; OpenCL's compilers choose well by themselves, and are very slow when told.
    gpu_unrolls: bool = False

    # Elementwise kernels

    # Elements for each work-item, to keep several loads in flight.
    map_gpu_items: int = 4
    # Up to this many terms a recipe is bound by memory, and worth repeating to load ahead.
    map_gpu_short_recipe: int = 10
    # Quick steps and cached loads that cost about as much as storing a value and loading it again.
    map_repeated_steps: int = 36
    # A transposed input is read in patches if both extents reach this; less fills no cache line,
    # nor the lanes of a CPU's sub-group.
    map_least_transposed: int = 16
    # Columns and rows of such a patch, in multiples of 16: so many rows of it stay in L1.
    map_cpu_patch: tuple[int, int] = (256, 512)
    # The side of a square patch, which is one coalesced access, and the rows moved at a time.
    map_gpu_patch: tuple[int, int] = (32, 8)

    # Reductions and scans; kernels/teams.py defines their terms

    # Places in memory that a core's prefetcher follows at once. An item that takes one column of
    # each of several runs is given no more of them.
    streams: int = 16
    # With this many rows side by side in memory, SIMD lanes take a row each: half of them or more
    # have one, and nothing is combined across lanes.
    cpu_side_by_side: int = 8
    # The same where the operands are broadcast, so that either way loads little. Lanes along a
    # row do as well there, until the rows fill several registers.
    cpu_side_by_side_pairs: int = 64
    # The rows that are left over from whole registers run one at a time, unless lanes are masked.
    # From this many rows on they are too small a part to matter.
    cpu_most_masked: int = 128
    # A task takes at least this many rows that lie side by side, to read whole stretches.
    cpu_least_width: int = 256
    # Outer rows that one task takes where their results share cache lines: a line of float32.
    cpu_shared_rows: int = 16
    # The fewest columns in a chunk, so that its partial result is a negligible part of the work.
    cpu_least_chunk: int = 1024
    # Rows are cut, which costs another launch, if they are longer than this many tasks. The second
    # number holds where the rows alone keep every core busy, so that cutting gains little.
    reduce_cpu_whole_tasks: tuple[int, int] = (2, 16)
    # The same for a scan, which reads a row twice if it cuts it.
    scan_cpu_whole_tasks: int = 4
    # The shorter side and the size from which a matrix is reduced in bands: its rows pay for
    # combining lanes, its bands for their partial results, and it is too large for L2.
    reduce_cpu_least_matrix: tuple[int, int] = (256, 2**19)
    # The bytes in the rows that are swept twice. They stay in L2 beside those that are swept next.
    reduce_cpu_revisited: int = 2**18
    # Operations that cost as much as a load whose SIMD lanes are not neighbours in memory.
    cpu_gather_cost: int = 3
    # The items of the smallest team, which reads one sector of float32. A row that is no longer
    # goes to one item, since the shuffles would cost more than its loads. A power of two.
    gpu_small_team: int = 8
    # Up to this many columns a row goes to that team: a sub-group would take them in a few turns,
    # and then spend as long on shuffles.
    gpu_short_row: int = 64
    # From this many columns on a row goes to a work-group, whose turns then pay for its barrier.
    gpu_long_row: int = 2048
    # A row is cut only if a team would need more turns than the second number, and a chunk has at
    # least the first: fewer do not pay for a partial result and another launch.
    gpu_turns: tuple[int, int] = (16, 64)
    # How many times over the teams fill the device, so that its last, partial wave matters little.
    reduce_gpu_waves: int = 16
    scan_gpu_waves: int = 32
    # Loads in flight for each item, whose results are joined as a tree.
    reduce_unroll: int = 4
    # The same in a scan, for an item by itself and for one in a team, which waits for shuffles.
    # With 8, a team's int32 sums spill on Intel's Xe-HPG.
    scan_gpu_unroll: tuple[int, int] = (4, 4)
    # Reductions that share a kernel; each holds its state, and partial sums of it, in registers.
    reduce_most_folds: int = 8
    # Up to this many columns, a reduction of broadcast operands is written out in its user's
    # recipe. That saves storing results which outnumber the operands.
    reduce_inlined_columns: int = 16
    # Elements for each item of a one-pass scan, of 4 and of 8 bytes: about what 48 KiB of local
    # memory holds, and odd, so that items miss each other's banks.
    scan_once_runs: tuple[int, int] = (41, 23)
    # Looks at another work-group's total before giving up on it: some tenths of a second.
    scan_once_patience: int = 2**20

    # Sorting

    # The longest row for a sorting network, whose comparisons for each element grow with the
    # length while radix passes do not. The second is for single bytes, which take one pass.
    network_cpu_longest: tuple[int, int] = (2048, 64)
    # Elements in one thread's task, which does more for each than a reduction does.
    network_cpu_task: int = 16384
    # Ranking compares every pair in a row. For each radix pass that it saves, it wins up to this
    # row length, and up to this many comparisons in all, which cost less than a pass's launches.
    rank_longest: int = 96
    rank_most_work: int = 2**22
    # Blocks of a radix pass for each compute unit, so that an uneven share matters little.
    radix_blocks_per_unit: int = 8
    # The fewest elements in a block, beside which its 256 counts are little, and the most blocks
    # in a row: each reads the counts of all the others.
    radix_cpu_least_block: int = 16384
    radix_cpu_most_blocks: int = 64
    # Elements that a core loads before it stores any of them.
    radix_cpu_batch: int = 4
    # Elements for each item in a tile. More make longer runs of stores, and take more registers.
    radix_gpu_items: int = 8
    # The shortest row, and the fewest elements in all, for which selecting one element of each row
    # beats sorting them. A pass of either takes a few launches, and 256 counts for each row.
    select_least: tuple[int, int] = (4096, 2**22)
    # Blocks of a tally for each compute unit: enough to fill it, and each leaves all its counts.
    tally_blocks_per_unit: int = 4
    # Elements that an item of a tally loads before it counts any of them.
    tally_batch: int = 8

    # Compaction and scatter

    # Elements that share a count: one team's task, beside which that count's scan is little.
    compact_block: int = 1024
    # Sub-groups in a work-group, for the reason of `group_size`.
    compact_gpu_teams: int = 8
    # Columns in one thread's task where each item loops over all the indices: whole cache lines.
    scatter_cpu_width: int = 64
    # Places whose sums a work-group keeps in local memory, 16 KiB at most. A power of two.
    scatter_gpu_slots: int = 1024

    # Loops; compiler/loops/costs.py guesses times from these, in nanoseconds

    # A launch, and the host's wait for a number from the device.
    loop_launch_ns: float = 6000
    loop_wait_ns: float = 20000
    # Whether launches that repeat are recorded as a graph, if the device has those.
    loop_graphs: bool = True
    # One operation of one work-item, when the next has to wait for it.
    loop_operation_ns: float = 5
    # What SIMD lanes gain, memory included.
    loop_cpu_lanes: int = 4
    # The most items in a work-group that runs a nest by itself, a barrier among them, and one
    # operation when a compute unit is kept busy.
    loop_gpu_team: int = 1024
    loop_gpu_barrier_ns: float = 60
    loop_gpu_unit_ns: float = 0.02
    # The largest array of one iteration's own that a work-item keeps in private memory.
    loop_private_bytes: int = 256
    # The least extent, and the fewest terms, from which dot products go to a tiled kernel.
    loop_least_product: tuple[int, int] = (64, 2**24)
    # From this many indices on, finding the last of equal ones beats storing them in turn.
    loop_gpu_long_scatter: int = 256
    # A nest is cut into launches of this length: far below a watchdog's patience even if the
    # guess is a hundred times out, and long enough for the launches not to matter.
    loop_longest_ns: float = 5e7

    # Stacks of small matrices

    # From this many bytes in a matrix, a core factors one at a time. There is too little arithmetic
    # for SIMD lanes to earn what they spend on gathering and scattering a matrix each.
    cholesky_cpu_in_turn: int = 128

    # Matrix products

    # Multiplications that take less time than a launch, and than filling one tile. Up to either,
    # each element of the result goes to one work-item.
    matmul_small_work: int = 2**14
    matmul_small_matrix: int = 1024
    # Terms that one work-item sums accurately, and without keeping others waiting.
    matmul_short_depth: int = 64
    # Up to this depth, a product with long rows is written out in its user's recipe.
    matmul_inlined_depth: int = 4
    # From this many rows on, half of `a @ a.T` is computed and then mirrored. A GPU's tiles
    # mostly run all at once, so that leaving some out gains nothing.
    matmul_least_mirrored: int = 2**62
    # The least extent, and the fewest multiplications, that go to the device's library. Smaller
    # products take the generated kernel about as long as the call does.
    matmul_library_least: tuple[int, int] = (32, 2**29)
    # Iterations that sharing tiles must save, to pay for the launch that adds up the shares.
    matmul_least_saving: int = 12
    # A tile's depth and the bytes in its row, which make its packed strips 256 KiB, to stay in L2.
    matmul_cpu_depth: int = 128
    matmul_cpu_row_bytes: int = 2048
    # Rows of sums, two vectors each, that leave a few of the 16 registers for the operands.
    matmul_cpu_register_rows: int = 6
    # The rows of a tile, which share the cost of packing its strips; and so few rows that reading
    # the second operand is most of the work. Both are multiples of 8 and of the registers' rows.
    # Up to the last number, a multiple of 8, that operand is not even packed.
    matmul_cpu_rows: int = 1056
    matmul_cpu_few_rows: tuple[int, int] = (48, 16)
    # The tiles to choose from, for sums of 4 and of 8 bytes.
    matmul_gpu_tiles: tuple[tuple[MatmulTile, ...], tuple[MatmulTile, ...]] = (_TILES, _TILES)
    # Putting an idle compute unit to work costs about this much of a tile's depth.
    matmul_gpu_sharing_depth: int = 256


def default_tuning(shape: str, dialect: str, vector_bytes: int, register_bytes: int) -> Tuning:
    """Return the numbers for a target with these properties."""
    tuning = Tuning()
    if dialect == "cuda":  # that launch is one of a graph's, as measured on an H200
        tuning = Tuning(gpu_unrolls=True, loop_launch_ns=1800)
    if shape == "cpu":
        # A core is far slower than a GPU at comparing all pairs, and needs no crowd of tasks.
        return tuning._replace(
            loop_launch_ns=15000,
            loop_graphs=False,  # Intel's CPU driver takes twice as long over a graph's kernels
            loop_longest_ns=3e8,  # only Ctrl-C waits for it, and longer pieces fill more lanes
            loop_operation_ns=0.4,
            loop_private_bytes=4096,
            map_cpu_patch=(256 if vector_bytes >= 64 else 512, 512),  # 16 KiB are staged
            rank_longest=48,
            rank_most_work=2**18,
            radix_blocks_per_unit=2,
            select_least=(4096, 2**17),
            compact_block=16384,
            matmul_small_matrix=20,
            matmul_least_saving=2,
            matmul_least_mirrored=256,
            matmul_cpu_register_rows=12 if vector_bytes >= 64 else 6,  # AVX-512 has 32 registers
        )
    if register_bytes >= 768:  # each item of these holds 512 bytes of sums, and its operands
        large = MatmulTile(128, 128, 8, 16, 8, 8, 2, 1.0), MatmulTile(128, 128, 8, 8, 8, 8, 1, 1.0)
        tiles = (large[0], *_TILES), (large[1], *_TILES)
        return tuning._replace(scan_gpu_unroll=(4, 8), radix_gpu_items=16, matmul_gpu_tiles=tiles)
    # An item of an oblong tile carries the most to local memory, and at full depth would spill.
    shallow = tuple(t if t.rows == t.columns else t._replace(depth=8) for t in _TILES)
    return tuning._replace(matmul_gpu_tiles=(shallow, shallow))
