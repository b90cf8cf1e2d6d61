"""The namespace as a whole: NumPy's names and signatures, the manual's table, and lazy loading."""

import inspect
import runpy
from pathlib import Path

import numpy as np
import pytest

import dpx.tensor as xp

TOOL = runpy.run_path(str(Path(__file__).parents[3] / "tools/numpy_names.py"))
PRESENT = [name for name in TOOL["functions"]() if hasattr(xp, name)]
# These are elementwise functions here, whose operand is positional as a ufunc's is.
POSITIONAL = {"fix": "x", "sinc": "x", "real": "val", "imag": "val"}
# The standard's names for the limits have these positions, and NumPy's are keywords.
SYNONYMS = {"a_min": "min", "a_max": "max"}
# Older releases of NumPy have these, and warn of them.
DEPRECATED = {"newshape", "interpolation", "fix_imports", "corrcoef.bias", "corrcoef.ddof"}


def test_the_manual_has_every_name():
    assert len(PRESENT) >= 360
    explained = " ".join(TOOL["ABSENT"].values()).split()
    assert [name for name in explained if hasattr(xp, name)] == []
    text = TOOL["PAGE"].read_text()
    assert [name for name in PRESENT + explained if f"`{name}`" not in text] == []
    if "of NumPy {}.{},".format(*np.__version__.split(".")) in text:
        assert text == TOOL["page"](), "run tools/numpy_names.py"


def lacking(theirs, ours, name, skip=0):
    """Return the parameters of NumPy's that ours does not take by that name, or in that place."""
    try:
        wanted = list(inspect.signature(theirs).parameters.values())[skip:]
    except ValueError:  # before NumPy 2.4, its C functions have no signatures
        return []
    mine = list(inspect.signature(ours).parameters.values())[skip:]
    keywords = {p.name for p in mine if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    places = [p.name for p in mine if p.kind <= p.POSITIONAL_OR_KEYWORD]
    takes_rest = any(p.kind is p.VAR_POSITIONAL for p in mine)
    missing = []
    for place, p in enumerate(wanted):
        if {p.name, f"{name}.{p.name}"} & DEPRECATED or POSITIONAL.get(name) == p.name:
            continue
        if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) and p.name not in keywords:
            missing.append(p.name)
        elif p.kind <= p.POSITIONAL_OR_KEYWORD and not takes_rest:
            is_named = places[place : place + 1] == [SYNONYMS.get(p.name, p.name)]
            if place >= len(places) or not (is_named or p.kind is p.POSITIONAL_ONLY):
                missing.append(f"{p.name} at {place}")
    return missing


def test_functions_take_numpys_parameters():
    found = {name: lacking(getattr(np, name), getattr(xp, name), name) for name in PRESENT}
    assert {name: missing for name, missing in found.items() if missing} == {}


def test_methods_take_numpys_parameters():
    names = [n for n in TOOL["public"](np.ndarray) if callable(getattr(xp.ndarray, n, None))]
    found = {n: lacking(getattr(np.ndarray, n), getattr(xp.ndarray, n), n, 1) for n in names}
    assert len(found) > 45
    assert {name: missing for name, missing in found.items() if missing} == {}


def test_a_missing_parameter_is_noticed():
    assert lacking(np.roll, lambda a, /, axis, shift: None, "roll") == [
        *("a", "shift at 1", "axis at 2")
    ]


def test_the_long_tail_is_loaded_on_first_use(run_script):
    run_script(
        """
        import sys
        import dpx.tensor as xp

        def loaded():
            lazy = {"dpx.tensor._covariance", "dpx.tensor.special", "numpy.testing"}
            return lazy & set(sys.modules)

        assert xp.zeros(2).sum() == 0 and not loaded()
        from dpx.tensor import cov
        assert loaded() == {"dpx.tensor._covariance"} and not hasattr(xp, "nonsense")
        from dpx.tensor import *
        assert {"interp", "special", "sum"} <= set(globals()) & set(dir(xp))
        """
    )


def test_plain_names():
    x = xp.arange(3, dtype=xp.intp)
    assert isinstance(x, xp.ndarray) and xp.ndarray[int].__origin__ is xp.usm_ndarray
    assert xp.issubdtype(x.dtype, xp.integer) and xp.isscalar(3) and not xp.isscalar(x)
    with xp.errstate(divide="ignore"), xp.printoptions(precision=2):
        assert str(1 / x) == "[inf 1.  0.5]"
    xp.testing.assert_array_equal(x[xp.s_[1:]], [1, 2])
    for ask in (xp.errstate, xp.seterr):
        with pytest.raises(ValueError, match="do not report floating-point faults"):
            ask(divide="raise")


def test_results_are_on_the_operands_queue(any_queue):
    x = xp.arange(4, dtype=xp.float32, device=any_queue)
    results = [xp.insert(x, [1, 2], 0), xp.r_[0:2, x], xp.select([x > 1], [1]), xp.polyder(x)]
    results += [xp.histogram(x)[1], xp.tri(2, like=x), xp.hanning(3, device=any_queue)]
    results += [np.fromstring("1", int, sep=" ", like=x), np.identity(2, int, like=x)]
    results += [xp.block([1, x]), xp.linspace([0, 1], x[:2])]
    assert [y.sycl_queue for y in results] == [any_queue] * len(results)


def test_files(tmp_path, assert_same):
    host = np.arange(6, dtype=np.float32).reshape(2, 3)
    x, path = xp.asarray(host), tmp_path / "x"
    xp.save(path, x.T)
    assert_same(xp.load(tmp_path / "x.npy"), host.T)
    for save in (xp.savez, np.savez_compressed):
        save(path, x, out=x[0])
        with xp.load(tmp_path / "x.npz", usm_type="shared") as archive:
            assert_same([archive["arr_0"], archive["out"]], [host, host[0]])
            assert archive["out"].usm_type == "shared"
    xp.savetxt(path, x)
    assert_same([read(path, dtype="f4") for read in (xp.loadtxt, xp.genfromtxt)], [host] * 2)
    x.tofile(path)
    assert_same(xp.fromfile(path, "f4"), host.ravel())
    x.dump(path)
    assert path.read_bytes() == x.dumps()
    assert_same(xp.load(path, allow_pickle=True), host)
    assert_same(xp.fromstring("1 2", int, sep=" "), np.array([1, 2]))
    copy = xp.frombuffer(bytearray([0, 1]), ">i2")
    with pytest.raises(ValueError, match="read-only"):
        copy[0] = 2  # it would not reach the buffer
    copy.setflags(write=True)
    assert copy.flags.writable and copy.tolist() == [1]
