"""Every example but oneMKL's builds as its README says, and gives NumPy's results."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt

MODULES = {
    "array_mod": "array_mod",
    "pybind11_casters": "casters_mod",
    "nanobind_casters": "nanobind_scale",
    "numerics": "numerics",
    "cython_fill": "cython_fill",
    "c_roll": "c_roll",
}
INTEGERS = np.r_[np.random.default_rng(0).integers(-(2**63), 2**63, 999), -(2**63), 2**63 - 1, 0]


@pytest.fixture(scope="session")
def example(workshop):
    return lambda name: workshop.load(workshop.example(name), MODULES[name])


@pytest.mark.parametrize("mod", [1, 347, 2**63 - 1])
def test_array_mod(example, any_queue, mod):
    offloaded = example("array_mod").offloaded_array_mod
    for values in (INTEGERS, INTEGERS[::-3], INTEGERS[:0], INTEGERS.astype(">i8")):
        result = offloaded(any_queue, values, mod)
        assert (type(result), result.dtype) == (np.ndarray, np.int64)
        np.testing.assert_array_equal(result, values % mod)


def test_array_mod_stages_what_the_device_cannot_read_in_place(example):
    values = np.zeros(INTEGERS.nbytes + 1, np.uint8)[1:].view(np.int64)
    values[:] = INTEGERS
    result = example("array_mod").offloaded_array_mod(dpx.SyclQueue(), values, 347)
    np.testing.assert_array_equal(result, INTEGERS % 347)


def test_array_mod_checks_its_arguments(example):
    module, queue = example("array_mod"), dpx.SyclQueue()
    assert module.get_max_compute_units(queue) == queue.sycl_device.max_compute_units
    with pytest.raises(TypeError, match=r"expected a dpx\.SyclQueue, got dpx\.SyclDevice"):
        module.get_max_compute_units(queue.sycl_device)
    with pytest.raises(TypeError, match="got NoneType"):
        module.offloaded_array_mod(None, INTEGERS, 3)
    with pytest.raises(TypeError):
        module.offloaded_array_mod(queue, np.array([1.5]), 3)
    for values, mod in [(np.ones((2, 2), int), 3), (np.array(1), 3), (INTEGERS, 0), (INTEGERS, -1)]:
        with pytest.raises(ValueError, match=r"dimension|positive"):
            module.offloaded_array_mod(queue, values, mod)


def test_the_demo(workshop):
    folder = workshop.example("array_mod")
    run_demo = f"import runpy; runpy.run_path({str(folder / 'source/demo.py')!r})"
    shown = workshop.python(run_demo, folder).stdout
    units = dpx.SyclDevice().max_compute_units
    assert f"{units} from C++, {units} from Python" in shown
    assert len(re.findall(r"\d ms\n", shown)) == 3
    sabotage = "import array_mod; array_mod.offloaded_array_mod = lambda q, x, mod: x; "
    failed = workshop.python(sabotage + run_demo, folder, check=False)
    assert failed.returncode == 1
    assert "extension differs" in failed.stderr


def test_the_readmes_extension_builds_with_the_manuals_command(workshop, host_route):
    def fenced(page, language):
        text = (Path(__file__).parents[2] / page).read_text()
        return re.search(f"```{language}\n(.*?)```", text, re.DOTALL)[1]

    def build(folder):
        (folder / "example.cpp").write_text(fenced("README.md", "cpp"))
        workshop.run("sh", "-c", fenced("docs/cpp.md", "sh"), cwd=folder)

    scale = workshop.load(workshop.once("readme", build), "example").scale
    for x in (dpt.arange(4, dtype="float32"), np.arange(4, dtype="float32")):
        scale(x, 0.5)
        with pytest.raises(ValueError, match="contiguous"):
            scale(x[::2], 2)
        assert x.tolist() == [0, 0.5, 1, 1.5]


def test_pybind11_casters(example, host_route):
    array_mod = example("pybind11_casters").array_mod
    for key in (np.s_[:], np.s_[5:], np.s_[::-3], np.s_[:0]):
        for x in (INTEGERS, dpt.asarray(INTEGERS)):
            np.testing.assert_array_equal(dpt.asnumpy(array_mod(x[key], 347)), INTEGERS[key] % 347)


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_nanobind_casters(example, any_queue, host_route, dtype):
    host = np.arange(12, dtype=dtype).reshape(3, 4)
    x = dpt.asarray(host, sycl_queue=any_queue)
    assert type(example("nanobind_casters").scale(x[1:], 3)) is dpx.SyclEvent
    example("nanobind_casters").scale(host[1:], 3)
    assert (
        dpt.asnumpy(x).ravel().tolist() == host.ravel().tolist() == [0, 1, 2, 3, *range(12, 36, 3)]
    )


def test_cython_fill(example, any_queue, host_route):
    fill = example("cython_fill").fill
    host = np.zeros(8, np.float32)
    for x in (dpt.asarray(host, sycl_queue=any_queue), host):
        assert type(fill(x[5:], 1.5)) is dpx.SyclEvent
        assert np.asarray(x).tolist() == [0] * 5 + [1.5] * 3
    with pytest.raises(TypeError, match="float32, got one of int64"):
        fill(INTEGERS, 1)
    with pytest.raises(ValueError, match="contiguous"):
        fill(host[::2], 1)


@pytest.mark.parametrize("dtype", ["int8", "int64", "complex64"])
def test_c_roll(example, any_queue, host_route, dtype):
    module = example("c_roll")
    host = np.arange(100).astype(dtype)
    for shift in (0, 7, -130):
        for x in (host, dpt.asarray(host, sycl_queue=any_queue)):
            result = module.roll(x[5:], shift)
            np.testing.assert_array_equal(dpt.asnumpy(result), np.roll(host[5:], shift))
    assert module.roll(host[:0], 1).shape == (0,)
    with pytest.raises(TypeError, match="not for str"):
        module.synchronize("queue")


def test_c_orders_its_work_against_dpxs(example, any_queue):
    module = example("c_roll")
    host = np.arange(10**6)
    result = module.roll(dpt.asarray(host, sycl_queue=any_queue) % 347, 1) * 2
    module.synchronize(result)
    np.testing.assert_array_equal(dpt.asnumpy(result), np.roll(host % 347, 1) * 2)


@pytest.mark.parametrize("name", MODULES)
def test_an_extension_links_nothing_of_dpx_or_the_toolchain(workshop, name):
    (module,) = workshop.example(name).glob("*.so")
    section = workshop.run("readelf", "--dynamic", module).stdout
    needed = set(re.findall(r"\(NEEDED\).*\[(?:lib)?([^.\]]+)", section))
    system = {"c", "m", "dl", "pthread", "stdc++", "gcc_s", "ld-linux-x86-64"}
    intel = {"svml", "imf", "intlc", "irng"}
    assert needed - system - intel == (set() if name == "c_roll" else {"sycl"})
    (compiler,) = workshop.flags("--compiler")
    toolchain = compiler.removesuffix("/bin/icpx")
    assert toolchain not in section or toolchain == sys.prefix


@pytest.mark.parametrize("order", ["dpx, array_mod", "array_mod, dpx"])
def test_either_import_order(workshop, order):
    code = f"import {order}; print(array_mod.offloaded_array_mod(dpx.SyclQueue(), [-1, 9], 7))"
    assert workshop.python(code, workshop.example("array_mod")).stdout == "[6 2]\n"


def test_an_extensions_function_as_an_operation(workshop):
    folder = workshop.example("nanobind_casters")
    script = str(folder / "source/as_operation.py")
    shown = workshop.python(f"import runpy; runpy.run_path({script!r}, None, '__main__')", folder)
    assert shown.stdout.count("energy") == 3
