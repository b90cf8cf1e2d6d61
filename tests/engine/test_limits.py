"""Past each stated limit a call is refused, and up to it the call works."""

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt


def test_rank():
    host = np.arange(8).reshape((2, 2, 2) + (1,) * 61)
    x = dpt.asarray(host)
    np.testing.assert_array_equal(dpt.asnumpy((x + x).sum(axis=1)), (host + host).sum(axis=1))
    for one_more in (
        lambda: x[None],
        lambda: dpt.stack([x, x]),
        lambda: dpt.ones((1,) * 65),
        lambda: dpt.reshape(x, (*x.shape, 1)),
        lambda: dpx.jit(lambda a: a[None])(x),
    ):
        with pytest.raises(ValueError, match="at most 64 axes"):
            one_more()


@pytest.mark.parametrize(
    "make",
    [
        lambda x: dpt.empty((2**40, 2**40)),
        lambda x: dpt.empty((0, 2**62, 2**62)),
        lambda x: dpt.zeros(2**70),
        lambda x: dpt.arange(2**63 - 1),
        lambda x: dpt.eye(2**40),
        lambda x: dpt.usm_ndarray(3, "u1", strides=[2**62]),
        lambda x: dpt.broadcast_to(x[0], (2**32, 2**32)),
        lambda x: dpt.broadcast_to(x[0], (2**31, 1)) + dpt.broadcast_to(x[0], (2**31,)),
        lambda x: dpt.empty((2**40, 0)) @ dpt.empty((0, 2**40)),
        lambda x: dpt.tile(x, 2**62),
        lambda x: dpt.pad(x, 2**62),
        lambda x: dpt.repeat(x, 2**62),
        lambda x: dpt.repeat(x, dpt.full(4, 2**62)),  # the counts add up to 0 in 64 bits
    ],
)
def test_a_size_that_overflows(make):
    with pytest.raises(ValueError, match="too big"):
        make(dpt.ones(4, dtype="i8"))


@pytest.mark.parametrize("offset", [3, -1, 2**61, 2**64])  # 2**61 elements wrap to 0 bytes
def test_an_offset_outside_the_memory(offset):
    x = dpt.ones(4, dtype="i8")
    with pytest.raises(ValueError, match="does not fit"):
        dpt.usm_ndarray(2, x.dtype, buffer=x, offset=offset)
    with pytest.raises(ValueError, match="does not fit"):
        x._view((2,), (1,), offset)


def test_more_arrays_than_a_kernel_takes_are_shared_among_kernels():
    arrays = [dpt.asarray(np.int32([n])) for n in range(300)]
    assert int(dpx.jit(sum)(arrays)[0]) == sum(range(300))


def test_one_operation_with_more_operands_than_a_kernel_takes():
    total = dpt.elementwise("total", "i" * 300 + "->i", lambda *terms: sum(terms[1:], terms[0]))
    with pytest.raises(ValueError, match="at most 256 arguments"):
        total(*(dpt.empty(4, dtype="i4") for _ in range(300)))


def test_arguments_that_nest_without_end(run_script):
    run_script(
        """
        import pytest
        import dpx, dpx.tensor as dpt
        x, first = dpt.ones(4), dpx.jit(lambda a, rest: a)
        def nested(wrap, depth):
            value = 0
            for _ in range(depth):
                value = wrap(value)
            return value
        own_list, own_dict = [], {}
        own_list.append(own_list)
        own_dict[0] = own_dict
        deep = nested(lambda v: [v], 100_000)
        for bad in own_list, deep, nested(lambda v: slice(v), 1000):
            with pytest.raises(ValueError, match="100 deep, or one of them contains itself"):
                dpt.sum(x, axis=bad)
        for bad in own_list, own_dict, deep, nested(lambda v: [v, v], 60):
            assert first(x, bad) is x and dpx.jit(lambda a: bad)(x) is bad
        for bad in own_list, deep:
            traced = dpx.jit(lambda bad: x + bad), dpx.jit(lambda bad: dpt.asarray(bad))
            for call in *traced, dpt.asarray, x.__add__, lambda bad: dpt.add([1.0], bad), x.reshape:
                with pytest.raises((ValueError, TypeError)):
                    call(bad)
        with pytest.raises(ValueError, match="over a million items"):
            dpt.sum(x, axis=nested(lambda v: [v, v], 60))
        """
    )


def test_a_result_beyond_any_memory_is_a_memory_error():
    with pytest.raises(MemoryError, match="cannot allocate 400,000,000,000,000 bytes"):
        dpt.ones((10**7, 10**7), dtype="f4")
