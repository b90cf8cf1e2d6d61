"""NumPy's own functions on dpx arrays: they run on the device, or say that they cannot."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dpx
import dpx.tensor as xp

HOST = np.random.default_rng(0).uniform(1, 2, (3, 4)).astype(np.float32)

CALLS = {
    "ufunc": lambda x: np.sin(x),
    "ufunc with a NumPy operand": lambda x: np.power(HOST[0], x),
    "ufunc with keywords": lambda x: np.add(x, 1, out=np.zeros_like(x), where=x > 1.5),
    "two results": lambda x: np.modf(x)[0],
    "reduce": lambda x: np.add.reduce(x),
    "reduce with keywords": lambda x: np.maximum.reduce(x, axis=None, keepdims=True),
    "accumulate": lambda x: np.multiply.accumulate(x, 1),
    "outer": lambda x: np.subtract.outer(x[0], HOST[1]),
    "matmul": lambda x: np.matmul(x, x.T),
    "where": lambda x: np.where(x > 1.5, x, 0),
    "sum": lambda x: np.sum(x, 0, None, None, True),
    "by keyword": lambda x: np.amax(a=x, axis=1),
    "ddof": lambda x: np.std(x, axis=0, ddof=1),
    "clip": lambda x: np.clip(x, a_min=1.2, a_max=1.7),
    "cumsum": lambda x: np.cumsum(x),
    "concatenate": lambda x: np.concatenate((x, HOST), 1),
    "the rows of an array": lambda x: np.stack(x, 1),
    "reshape": lambda x: np.reshape(x, (2, -1), order="F"),
    "moveaxis": lambda x: np.moveaxis(x, source=0, destination=1),
    "tile": lambda x: np.tile(x, reps=2),
    "pad": lambda x: np.pad(x, 1, constant_values=3),
    "sort": lambda x: np.sort(x, axis=0, kind="stable"),
    "full_like": lambda x: np.full_like(x, 2, shape=(5,)),
    "meshgrid": lambda x: np.meshgrid(x[0], x[1], indexing="ij")[0],
    "norm": lambda x: np.linalg.norm(x, axis=1),
    "like": lambda x: np.ones((2, 2), np.float32, like=x),
    "asarray like": lambda x: np.asarray([1, 2], dtype=np.float32, like=x),
    "arange like": lambda x: np.arange(1, 7, 2, like=x),
    "eye like": lambda x: np.eye(2, M=3, dtype=np.float32, like=x),
    "queries": lambda x: x * np.size(x, 1) * np.ndim(x) + np.shape(x)[0] + np.iscomplexobj(x),
}


@pytest.mark.parametrize("jit", [False, True], ids=["eager", "jit"])
@pytest.mark.parametrize("name", CALLS)
def test_numpy_code_runs_on_the_device(name, jit):
    call = CALLS[name]
    result = (dpx.jit(call) if jit else call)(xp.asarray(HOST))
    assert isinstance(result, xp.usm_ndarray)
    assert_allclose(xp.asnumpy(result), call(HOST), rtol=1e-5, strict=True)


def test_like_keeps_the_queue(any_queue):
    assert np.zeros(2, like=xp.empty(1, device=any_queue)).sycl_queue == any_queue


def test_out_may_be_a_numpy_array():
    x, total = xp.asarray(HOST), np.ones_like(HOST)
    alias = total
    total += x
    assert total is alias
    assert_array_equal(total, HOST + 1)
    assert np.max(x, axis=0, out=total[0]).base is total
    np.copyto(total[1], x[0])
    assert_array_equal(total[:2], [HOST.max(0), HOST[0]])


def test_saving_and_asking_about_memory(tmp_path):
    x = xp.asarray(HOST)
    np.save(tmp_path / "x.npy", x.T)
    assert_array_equal(np.load(tmp_path / "x.npy"), HOST.T)
    assert np.shares_memory(x, x[1:]) and not np.shares_memory(x, HOST)
    assert np.may_share_memory(x[::2], x[1::2]) and not np.shares_memory(x[::2], x[1::2])


def test_out_for_two_results():
    x = xp.asarray(HOST)
    outs = xp.empty_like(x), xp.empty_like(x)
    assert all(a is b for a, b in zip(np.modf(x, out=outs), outs, strict=True))
    assert_array_equal(outs[0] + outs[1], HOST)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (np.isnat, "ufunc isnat"),
        (lambda x: np.busday_count(x, x), "numpy.busday_count"),
    ],
)
def test_what_is_not_supported_is_named(call, named):
    with pytest.raises(TypeError, match=named):
        call(xp.asarray(HOST))


def test_other_array_types_get_their_turn():
    class Wrapper:
        def __array_ufunc__(self, *args, **kwargs):
            return "ufunc"

        def __array_function__(self, *args):
            return "function"

    x = xp.asarray(HOST)
    assert np.add(x, Wrapper()) == "ufunc"
    assert np.concatenate([x, Wrapper()]) == "function"
