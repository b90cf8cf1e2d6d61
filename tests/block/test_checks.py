"""Each check fires while tracing, and its message starts with the user's file and line."""

import operator
import re

import numpy as np
import pytest

import dpx.tensor as dpt
from dpx import block as b

ONE = b.BlockedLayout([1], [32], [2], [0])
WIDE = b.BlockedLayout([2], [32], [2], [0])
TWO = b.BlockedLayout([1, 1], [4, 8], [2, 1], [1, 0])
WORKER = b.BlockedLayout([1], [32], [1], [0])
PLAIN = b.SwizzledSharedLayout(1, 1, 1, [0])
SWIZZLED = b.SwizzledSharedLayout(2, 2, 4, [1, 0])
add = operator.add


def row(layout=ONE, n=64):
    return b.arange(0, n, layout)


def tile(shape=(8, 8)):
    return b.full(shape, 1, "i4", TWO)


def shared(shape=(16, 16), dtype="i4"):
    return b.allocate_shared(dtype, shape, SWIZZLED if len(shape) > 1 else PLAIN)


def released(memory):
    b.shared_dealloc(memory)
    return memory


def escaped():
    kept = []
    b.fori_loop(0, 2, kept.append)
    return kept[0]


def fork(default, *workers):
    return b.warp_specialize([(default, ()), *workers], [1] * len(workers))


def nothing(*args):
    return None


def fill(memory):
    b.shared_store(memory, b.arange(0, 64, WORKER))


# fmt: off
VALUE_ERRORS = [
    ("powers of two", lambda x: b.arange(0, 48, ONE)),
    ("powers of two", lambda x: b.arange(4, 4, ONE)),
    ("cannot hold", lambda x: b.arange(2**31, 2**31 + 4, ONE)),
    ("has rank 2", lambda x: b.arange(0, 4, TWO)),
    ("distributed layout", lambda x: b.full([4], 0, "f4", PLAIN)),
    ("scalar to fill", lambda x: b.splat(row(), [64], ONE)),
    ("elements, and the most", lambda x: b.arange(0, 2**30, ONE)),
    ("must all agree", lambda x: (row(), b.arange(0, 64, WORKER))),
    ("must all agree", lambda x: (row(), b.arange(0, 64, b.BlockedLayout([1], [16], [2], [0])))),
    ("distributed tensor", lambda x: b.expand_dims(b.program_id(0), 0)),
    (r"SliceLayout\(0, parent\)", lambda x: b.expand_dims(row(), 0)),
    (r"SliceLayout\(1, parent\)", lambda x: row(b.SliceLayout(0, TWO))[:, None]),
    ("out of range", lambda x: b.expand_dims(row(), 2)),
    ("only None", lambda x: row()[3]),
    ("distributed tensor", lambda x: b.broadcast_to(b.program_id(0), [4])),
    ("another rank", lambda x: b.broadcast_to(row(), [1, 64])),
    ("equal, or 1", lambda x: b.broadcast_to(row(), [128])),
    ("different ranks", lambda x: row() + tile()),
    ("equal, or 1", lambda x: row() + row(n=32)),
    ("layouts differ", lambda x: row() + row(WIDE)),
    ("layouts differ", lambda x: b.store(x, row(), row(WIDE))),
    ("layouts differ", lambda x: b.reshape(b.permute(tile(), [1, 0]), [64]) + row()),
    ("distributed tensor", lambda x: b.join(b.program_id(0), 1)),
    ("one dtype", lambda x: b.join(row(), row().astype("f4"))),
    ("extent 2", lambda x: b.split(tile())),
    ("permutation", lambda x: b.permute(tile(), [0, 0])),
    ("can_reorder", lambda x: b.reshape(tile(), [64], can_reorder=True)),
    ("as many elements", lambda x: b.reshape(tile(), [32])),
    ("distributed tensor", lambda x: b.convert_layout(b.program_id(0), ONE)),
    ("needs AutoLayout", lambda x: b.set_auto_layout(row(), ONE)),
    ("sets a distributed", lambda x: b.set_auto_layout(row(None), b.AutoLayout())),
    ("nothing decides", lambda x: b.store(x, b.arange(0, 4), 1)),
    ("conflicting layouts", lambda x: ((r := b.arange(0, 64)) + row(), r + row(WIDE))),
    ("conflicting layouts", lambda x: (r := b.arange(0, 8))[:, None] + r[None, :] + tile()),
    ("needs a SliceLayout", lambda x: b.reduce(b.full([8, 8], 1, "i4"), 0, add) + row(n=8)),
    ("shape and dtype", lambda x: b.allocate_shared("f4", [64], PLAIN, row())),
    ("shape and dtype", lambda x: b.shared_store(shared([32]), row())),
    ("swizzled or padded", lambda x: b.allocate_shared("f4", [64], ONE)),
    ("does not fit", lambda x: b.allocate_shared("f4", [64], SWIZZLED)),
    ("bytes of local memory", lambda x: b.allocate_shared("f4", [2**20], PLAIN)),
    ("distributed layout", lambda x: b.shared_load(shared([64]), PLAIN)),
    ("after shared_dealloc", lambda x: b.shared_load(released(shared([64])), ONE)),
    ("that allocated it", lambda x: [m := shared(), b.fori_loop(0, 2, lambda i: b.shared_dealloc(m))]),  # noqa: E501
    ("must be a constant", lambda x: b.memdesc_slice(shared(), b.program_id(0), 8)),
    ("multiple of its length", lambda x: b.memdesc_slice(shared(), 4, 8)),
    ("outside shape", lambda x: b.memdesc_slice(shared(), 16, 8)),
    ("cuts the swizzle", lambda x: b.memdesc_slice(shared(), 0, 4, 0)),
    ("cuts the swizzle", lambda x: b.memdesc_slice(shared(), 4, 4, 1)),
    ("out of range", lambda x: b.memdesc_index(shared(), 16)),
    ("integer scalar", lambda x: b.memdesc_index(shared(), row())),
    ("permutation", lambda x: b.memdesc_trans(shared(), [0])),
    ("as many elements", lambda x: b.memdesc_reshape(shared(), [128])),
    ("outside its allocation", lambda x: b.memdesc_reinterpret(shared(), "i8", [256], PLAIN)),
    ("from -2 to 1", lambda x: b.associative_scan(tile(), -3, add)),
    ("one shape", lambda x: b.associative_scan((tile(), tile([8, 1])), 0, add)),
    ("from 0 to 1", lambda x: b.reduce(tile(), -1, add)),
    ("from 0 to 1", lambda x: b.reduce(tile(), 2, add)),
    ("distributed tensor", lambda x: b.reduce((row(), b.program_id(0)), 0, add)),
    ("layouts differ", lambda x: b.reduce((row(), row(WIDE)), 0, add)),
    ("one shape", lambda x: b.reduce((row(), row(n=32)), 0, add)),
    ("each operand's dtype", lambda x: b.reduce(row(), 0, operator.lt)),
    ("only compute on scalars", lambda x: b.reduce(row(), 0, lambda p, q: b.load(x, p))),
    ("1-D", lambda x: b.histogram(tile(), 8, layout=ONE)),
    ("counts integers", lambda x: b.histogram(row().astype("f4"), 8, layout=ONE)),
    ("pass layout", lambda x: b.histogram(row(), 8)),
    ("must be boolean", lambda x: b.histogram(row(), 8, row(), ONE)),
    ("does not broadcast", lambda x: b.histogram(row(n=1), 8, row() > 0, ONE)),
    ("dot multiplies", lambda x: b.dot(tile(), tile([4, 8]))),
    ("cannot accumulate", lambda x: b.dot(tile().astype("f4"), tile(), tile())),
    ("so they are integers", lambda x: b.load(x, row().astype("f4"))),
    ("the offsets' shape", lambda x: b.store(x, 0, row())),
    ("axes 0, 1 and 2", lambda x: b.program_id(3)),
    ("negative", lambda x: row() ** -1),
    ("must not be 0", lambda x: b.fori_loop(0, 4, nothing, step=0)),
    ("integer scalars", lambda x: b.fori_loop(0, row(), nothing)),
    ("starts as", lambda x: b.fori_loop(0, 4, lambda i, r: r + i, row())),
    ("starts in", lambda x: b.fori_loop(0, 4, lambda i, r: b.convert_layout(r, WIDE), row())),
    ("carries 2 values", lambda x: b.fori_loop(0, 4, lambda i, r: r[0], (1, 2))),
    ("that has ended", lambda x: escaped() + 1),
    ("a warp count each", lambda x: b.warp_specialize([(nothing, ())] * 2, [1, 1])),
    ("a register count each", lambda x: b.warp_specialize([(nothing, ())] * 2, [1], [24, 24])),
    ("powers of two", lambda x: b.warp_specialize([(nothing, ())] * 2, [3])),
    ("cannot be nested", lambda x: b.warp_specialize([(b.warp_specialize, ([], []))], [])),
    ("returns nothing", lambda x: b.warp_specialize([(nothing, ()), (b.program_id, [0])], [1])),
    ("only its arguments", lambda x: fork(nothing, (lambda: b.store(x, 0, 1), ()))),
    ("in shared memory", lambda x: b.warp_specialize([(nothing, ()), (nothing, [row()])], [1])),
    ("has AutoLayout", lambda x: b.warp_specialize([(nothing, ()), (nothing, [row(None)])], [1])),
    ("must all agree", lambda x: fork(nothing, (lambda: b.arange(0, 64, ONE), ()))),
    ("cannot hold", lambda x: fork(lambda: b.reduce(row(), 0, add))),
    ("cannot hold", lambda x: fork(lambda: b.reduce(row(n=2), 0, add))),
    ("cannot hold", lambda x: fork(lambda: b.histogram(row(), 8, layout=ONE))),
    ("cannot hold", lambda x: fork(lambda: b.shared_load(b.allocate_shared("i4", [64], PLAIN, row()), WIDE))),  # noqa: E501
    ("not independent", lambda x: [m := shared([64]), fork(lambda: b.shared_load(m, ONE), (fill, [m]))]),  # noqa: E501
    ("not independent", lambda x: fork(lambda: b.load(x, 0), (lambda y: b.store(y, 0, 1), [x]))),
]
TYPE_ERRORS = [
    ("not trivial", lambda x: b.convert_layout(row(), WIDE, assert_trivial=True)),
    ("fori_loop", lambda x: range(b.program_id(0))),
    ("constexpr", lambda x: b.arange(0, b.program_id(0))),
    ("where or a mask", lambda x: 1 if row() > 0 else 2),
    ("not defined for", lambda x: row().astype("f4") & 1),
    ("read with load", lambda x: row() + x),
    ("array arguments", lambda x: b.load(row(), 0)),
    ("with astype", lambda x: b.store(x, 0, 1.5)),
    ("plain elementwise", lambda x: np.add.reduce(row())),
]
# fmt: on
CASES = [(ValueError, *x) for x in VALUE_ERRORS] + [(TypeError, *x) for x in TYPE_ERRORS]


@pytest.mark.parametrize(("error", "message", "body"), CASES, ids=[case[1] for case in CASES])
def test_check(error, message, body):
    @b.kernel
    def kernel(x):
        body(x)

    with pytest.raises(error, match=message) as caught:
        kernel[1](dpt.zeros(64, dtype="i4"))
    file, line = re.match(r"(.*?):(\d+): ", str(caught.value)).groups()
    in_helper = {"not independent": fill.__code__.co_firstlineno + 1}.get(message)
    assert file == __file__
    assert int(line) in (body.__code__.co_firstlineno, in_helper)


@pytest.mark.parametrize(
    ("message", "make"),
    [
        ("powers of two", lambda: b.BlockedLayout([3], [32], [1], [0])),
        ("one entry for each axis", lambda: b.BlockedLayout([1, 1], [32], [1], [0])),
        ("permutation", lambda: b.BlockedLayout([1, 1], [4, 8], [1, 1], [1, 1])),
        ("cannot take axis 2", lambda: b.SliceLayout(2, TWO)),
        ("must be a distributed", lambda: b.SliceLayout(0, b.AutoLayout())),
        ("once each", lambda: b.DistributedLinearLayout([[1]], [[3]], [], [], [4])),
        ("no clusters", lambda: b.DistributedLinearLayout([], [], [], [[1]], [2])),
        ("powers of two", lambda: b.SwizzledSharedLayout(3, 1, 1, [0])),
        ("powers of two", lambda: b.PaddedSharedLayout([(32, 3)])),
        ("distinct", lambda: b.PaddedSharedLayout([(32, 1), (32, 2)])),
    ],
)
def test_a_bad_layout_is_refused_when_it_is_made(message, make):
    with pytest.raises(ValueError, match=message):
        make()
