"""The products that are made of matmul or multiply, against NumPy."""

import numpy as np
import pytest

import dpx.tensor as dpt


def values(shape, dtype):
    real, imag = np.random.default_rng(0).integers(-4, 5, (2, *shape))
    return np.asarray(real + 1j * imag if np.dtype(dtype).kind == "c" else real, dtype)


@pytest.mark.parametrize(
    ("name", "shapes", "dtype", "options"),
    [
        ("tensordot", [(2, 3, 4), (3, 4, 5)], "f4", {}),
        ("tensordot", [(2, 3), (4,)], "f4", {"axes": 0}),
        ("tensordot", [(), ()], "f4", {"axes": 0}),
        ("tensordot", [(3, 4, 5), (4, 2, 3)], "f4", {"axes": ([1, -3], [0, 2])}),
        ("tensordot", [(20, 30, 7), (30, 9, 5)], "f4", {"axes": (1, 0)}),
        ("tensordot", [(2, 0), (0, 3)], "i2", {"axes": 1}),
        ("vecdot", [(4, 1, 5), (3, 5)], "c8", {}),
        ("vecdot", [(500, 3), (500, 1)], "c8", {"axis": -2}),
        ("vecdot", [(5, 3), (5,)], "i1", {"axis": 0}),
        ("dot", [(2, 3, 4), (5, 4, 6)], "f4", {}),
        ("dot", [(2, 4), (4,)], "f4", {}),
        ("dot", [(), (2, 2)], "f4", {}),
        ("inner", [(2, 3, 4), (5, 4)], "f4", {}),
        ("inner", [(3,), ()], "f4", {}),
        ("vdot", [(2, 3), (3, 2)], "c8", {}),
        ("outer", [(2, 3), (4,)], "i2", {}),
        ("kron", [(2, 3), (2, 1, 4)], "i2", {}),
        ("kron", [(), ()], "i2", {}),
        ("trace", [(4, 5)], "i2", {"offset": 1}),
        ("trace", [(3, 2, 4)], "i2", {"axis1": 2, "axis2": 0, "dtype": "f4"}),
    ],
)
def test_values(name, shapes, dtype, options):
    arrays = [values(shape, dtype) for shape in shapes]
    expected = getattr(np, name)(*arrays, **options)
    for namespace in (dpt, np):
        result = getattr(namespace, name)(*map(dpt.asarray, arrays), **options)
        assert isinstance(result, dpt.usm_ndarray)
        np.testing.assert_array_equal(dpt.asnumpy(result), expected, strict=True)


@pytest.mark.parametrize(
    ("name", "shapes", "options", "words"),
    [
        ("tensordot", [(2, 3), (3, 2)], {}, "extents differ"),
        ("tensordot", [(2,), (2,)], {}, "2 axes"),
        ("tensordot", [(2,), (2,)], {"axes": -1}, "-1 axes"),
        ("tensordot", [(2, 2), (2, 2)], {"axes": ([0, 0], [0, 1])}, "repeated"),
        ("tensordot", [(2,), (2,)], {"axes": (0, 0, 0)}, "pair"),
        ("vecdot", [(3,), (1,)], {}, "equal extents"),
        ("vecdot", [(3,), (3,)], {"axis": 1}, "out of bounds"),
        ("vecdot", [(), (3,)], {}, "with axes"),
        ("dot", [(2, 3), (2, 3)], {}, "extents differ"),
        ("vdot", [(2,), (3,)], {}, "one size"),
    ],
)
def test_shapes_that_do_not_fit(name, shapes, options, words):
    with pytest.raises(ValueError, match=words):
        getattr(dpt, name)(*(dpt.empty(shape, "float32") for shape in shapes), **options)
