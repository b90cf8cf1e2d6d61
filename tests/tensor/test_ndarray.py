"""The array type: its constructor, operators, conversions, flags and printing."""

import copy
import operator
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dpx
import dpx.tensor as xp
from dpx.memory import MemoryUSMDevice

A, B = np.int32([7, -7, 12]), np.int32([2, 3, 1])


def test_the_constructor_lays_an_array_over_memory():
    memory = MemoryUSMDevice(40)
    memory.copy_from_host(np.arange(10, dtype=np.int32).tobytes())
    x = xp.usm_ndarray((2, 2), "i4", strides=(-4, 1), buffer=memory, offset=5)
    assert x.tolist() == [[5, 6], [1, 2]]
    assert xp.usm_ndarray(3, "i4", buffer=x).tolist() == [0, 1, 2]
    assert (x.itemsize, x.nbytes, x.usm_data.nbytes, len(x)) == (4, 16, 40, 2)
    for strides, offset in [((-4, 1), 3), ((4, 1), 5), ((2**62, 1), 0)]:
        with pytest.raises(ValueError):
            xp.usm_ndarray((2, 2), "i4", strides, memory, offset)


def test_the_constructor_makes_memory(any_queue):
    options = {"buffer": "shared", "buffer_ctor_kwargs": {"queue": any_queue}}
    x = xp.usm_ndarray((2, 3), "i4", order="F", **options)
    assert (x.strides, x.usm_type, x.sycl_queue) == ((1, 2), "shared", any_queue)
    assert x.sycl_device == x.device.sycl_device == any_queue.sycl_device
    backwards = xp.usm_ndarray(3, "i4", strides=(-2,), offset=4)
    backwards[...] = A
    assert_array_equal(backwards, A)
    assert weakref.ref(x)() is x


@pytest.mark.parametrize("name", "add sub mul floordiv mod pow and or xor lshift rshift".split())
def test_operators_forward_reflected_and_in_place(name):
    function, in_place = getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")
    a, b, expected = xp.asarray(A), xp.asarray(B), function(A, B)
    for result in (function(a, b), function(A, b), function(a, B)):
        assert_array_equal(xp.asnumpy(result), expected, strict=True)
        assert isinstance(result, xp.usm_ndarray)
    assert_array_equal(function(5, b), function(5, B))
    assert in_place(a, b) is a
    assert_array_equal(a, expected)


def test_the_other_operators():
    def results(a, b):
        unary = [-a, +a, abs(a), ~a, *divmod(a, b), a @ b, A @ b, a.astype("f4") / 2]
        return [*unary, a < 7, a <= 7, 7 < a, a >= 7, a == 7, a != 7]

    for ours, theirs in zip(results(xp.asarray(A), xp.asarray(B)), results(A, B), strict=True):
        assert_array_equal(xp.asnumpy(ours), theirs, strict=True)
    m = alias = xp.asarray([[1, 1], [0, 1]], xp.int32)
    m @= m
    assert alias.tolist() == [[1, 2], [0, 1]]


def test_foreign_types_get_their_turn():
    class Unit:
        def __radd__(self, other):
            return "unit"

    x = xp.asarray(A)
    assert x + Unit() == "unit"
    assert (x == "text") is False
    with pytest.raises(TypeError, match="unsupported operand"):
        x - None
    with pytest.raises(TypeError):
        hash(x)
    with pytest.raises(TypeError, match="cannot cast"):
        x += 0.5
    assert_array_equal(x, A)


def test_conversions_to_python():
    x = xp.asarray(A)
    assert (int(x[1]), float(x[1]), complex(x[1]), bool(x[1])) == (-7, -7.0, -7 + 0j, True)
    assert list(range(20))[x[2]] == x.item(2) == x.item((2,)) == x[2:].item() == 12
    assert [int(element) for element in x] == x.tolist() == A.tolist()
    assert x.tobytes() == A.tobytes() and f"{x[0]:03d}" == "007"
    assert 12 in x and 5 not in x
    for call, error in [(bool, ValueError), (int, TypeError), (operator.index, TypeError)]:
        with pytest.raises(error):
            call(x)
    for call in (len, iter, operator.index):
        with pytest.raises(TypeError):
            call(xp.asarray(1.5))


@pytest.mark.parametrize(
    "needs_data",
    [bool, int, float, np.asarray, xp.asnumpy, lambda x: x.item(), lambda x: x.tolist()],
)
def test_a_traced_array_gives_its_data(needs_data):
    x = xp.asarray(A).reshape(-1)
    assert repr(dpx.jit(lambda x: needs_data(x[0] + 1))(x)) == repr(needs_data(x[0] + 1))


def test_methods_take_numpys_positional_arguments():
    host = np.int32([[3, 0, 2], [1, 5, 4]])
    x = xp.asarray(host)
    for name in "sum prod min max argmin argmax any all cumsum cumprod argsort".split():
        assert_array_equal(getattr(x, name)(1), getattr(host, name)(1))
    assert_array_equal(x.clip(1, 3), host.clip(1, 3))
    assert_array_equal(x.take([2, 0], 1), host.take([2, 0], 1))
    assert x.sort(0) is None
    assert_array_equal(x, np.sort(host, 0))


def test_copies_are_independent():
    x = xp.asarray(A)
    for duplicate in (copy.copy(x), copy.deepcopy(x)):
        duplicate.fill(0)
    assert_array_equal(x, A)


def test_read_only_arrays_and_their_views_refuse_writes():
    x = xp.asarray(A)
    x.flags.writable = False
    view = x[1:]
    for write in (
        lambda: xp.add(view, 1, out=view),
        lambda: operator.iadd(view, 1),
        lambda: view.fill(0),
        lambda: xp.copyto(view.view(xp.uint32), 0),
        lambda: setattr(view.flags, "writeable", True),
    ):
        with pytest.raises(ValueError, match="read-only"):
            write()
    assert_array_equal(x, A)
    x.flags["W"] = True
    x[0] = 1
    assert x.item(0) == 1


@pytest.mark.parametrize("shape", [(), (0,), (2, 3), (5000,), (7, 1, 300), (6, 200)])
def test_str_is_numpys(shape):
    host = (np.arange(np.prod(shape, dtype=int), dtype=np.float32) / 4).reshape(shape)
    assert str(xp.asarray(host).T) == str(host.T)
    with np.printoptions(precision=1, threshold=4, edgeitems=1):
        assert str(xp.asarray(host)) == str(host)


def test_repr_shows_what_the_elements_do_not():
    assert repr(xp.asarray([[1], [2]])) == "usm_ndarray([[1],\n             [2]])"
    assert repr(xp.asarray(1.5, xp.float32)) == "usm_ndarray(1.5, dtype=float32)"
    assert repr(xp.empty((0, 2), xp.bool)) == "usm_ndarray([], shape=(0, 2), dtype=bool)"
    too_large_to_copy = xp.broadcast_to(xp.asarray(1), (2**50,))
    assert repr(too_large_to_copy) == f"usm_ndarray([1, 1, 1, ..., 1, 1, 1], shape=({2**50},))"


def test_the_namespace_and_its_inspection():
    x = xp.asarray(A)
    assert x.__array_namespace__() is x.__array_namespace__(api_version="2023.12") is xp
    with pytest.raises(ValueError, match="api_version"):
        x.__array_namespace__(api_version="1999.12")
    info = xp.__array_namespace_info__()
    assert x.device == info.default_device() and x.device in info.devices()
    assert info.default_dtypes()["real floating"] == xp.asarray(1.0).dtype
    assert list(info.dtypes(kind="unsigned integer")) == ["uint8", "uint16", "uint32", "uint64"]
