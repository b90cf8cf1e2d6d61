"""Where a wrong answer would be silent: byte order, subclasses, other array types, and cost."""

import numpy as np
import pytest

import dpx
import dpx.tensor as xp


def test_a_number_to_look_up_is_not_rounded_to_the_arrays_dtype():
    x = xp.asarray([0.1], xp.float16)
    assert not xp.isin(x, 0.1) and not xp.isin(0.1, x)
    assert xp.searchsorted(x, 0.1) == 1
    assert not xp.isin(xp.asarray([2**63], xp.uint64), 2**63 + 1)


def test_memory_is_not_read_in_the_wrong_byte_order():
    x = xp.asarray([0, 1], xp.uint8)
    for read in (x.view, x.view("i2").getfield, lambda dtype: xp.usm_ndarray(1, dtype, buffer=x)):
        with pytest.raises(TypeError, match="byte order"):
            read(">i2")
    assert x.view("<i2").byteswap() == 1


def test_a_mask_is_not_dropped():
    masked, x = np.ma.array([1, 2], mask=[True, False]), xp.zeros(2, int)
    for use in (xp.from_numpy, xp.asarray, xp.sum, xp.cov, x.fill, lambda m: xp.add(x, m)):
        with pytest.raises(TypeError, match="would lose its mask"):
            use(masked)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_matrix_does_not_lose_its_meaning():
    x, matrix = xp.eye(2, dtype=int), np.matrix([[1, 2], [3, 4]])
    for use in (
        lambda: x * matrix,
        lambda: matrix * x,
        lambda: x + matrix,
        lambda: x.__imul__(matrix),
    ):
        with pytest.raises(TypeError, match="numpy.matrix"):
            use()
    assert (x * matrix.A).tolist() == [[1, 0], [0, 4]]


def test_operators_ask_an_operands_own_ufuncs():
    class Other:
        def __array_ufunc__(self, ufunc, method, *inputs, **options):
            return ufunc, int(inputs[1] is self), list(options)

    class OptsOut:
        __array_ufunc__ = None

        def __radd__(self, other):
            return "reflected"

    x = xp.arange(3)
    assert x + Other() == (np.add, 1, []) and Other() ** x == (np.power, 0, [])
    assert x ** Other() == (np.power, 1, []) and x @ Other() == (np.matmul, 1, [])
    assert (x < Other()) == (np.less, 1, []) and divmod(x, Other()) == (np.divmod, 1, [])
    assert x + OptsOut() == "reflected"
    x <<= Other()
    assert x == (np.left_shift, 1, ["out"])


@pytest.mark.parametrize("optimize", [False, True, "greedy"])
def test_einsum_finds_an_order_that_fits_in_memory(optimize):
    """From left to right, the first product would take 4 TB."""
    x = xp.eye(1000, dtype=xp.float32)
    assert xp.array_equal(xp.einsum("ij,kl,jk->il", x, 2 * x, 3 * x, optimize=optimize), 6 * x)


def test_host_data_is_not_changed_by_way_of_a_copy():
    host, mask = np.ones((2, 2)), xp.ones((2, 2), bool)
    for change in (lambda: np.putmask(host, mask, 0), lambda: xp.fill_diagonal(host, 0)):
        with pytest.raises(TypeError, match="must be a dpx array"):
            change()


def test_a_jit_function_reads_its_file_each_time(tmp_path):
    path = str(tmp_path / "x.npy")
    add = dpx.jit(lambda x: x + xp.load(path))
    for value in (1, 2, 3):
        np.save(path, [value])
        assert add(xp.zeros(1, int)) == value


def test_a_jit_function_calls_its_callbacks_each_time():
    scale = [1]

    def total(line):
        return line.sum() * scale[0]

    totals = dpx.jit(lambda x: (np.apply_along_axis(total, 0, x), xp.apply_along_axis(total, 0, x)))
    for value in (1, 2, 3):
        scale[0] = value
        assert [y.item() for y in totals(xp.ones((2, 1), int))] == [2 * value] * 2


def test_a_long_convolution_does_not_store_its_terms():
    host = np.random.default_rng(0).integers(-3, 4, 3000).astype(np.float32)
    x = xp.asarray(host)
    assert xp.array_equal(xp.convolve(x, x[:999], "same"), np.convolve(host, host[:999], "same"))
    assert dpx.jit(lambda x: xp.convolve(x, x)).lower(x).temporary_bytes < 10 * x.nbytes
