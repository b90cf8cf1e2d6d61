"""Platforms, devices, contexts, and finding them."""

import os
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dpx
from dpx.runtime import loader

CPU_ONLY = pytest.mark.skipif(not dpx.has_cpu_devices(), reason="no CPU device is selected")


@pytest.mark.parametrize("backend", [True, False])
@pytest.mark.parametrize("kind", [True, False])
def test_each_device_is_selected_again_by_its_filter_string(backend, kind):
    assert dpx.get_devices()
    for device in dpx.get_devices():
        again = dpx.SyclDevice(device.get_filter_string(backend, kind))
        assert again == device
        assert hash(again) == hash(device)


def test_filter_strings_ignore_case_and_spaces_and_take_alternatives(queue):
    device = queue.sycl_device
    assert (
        dpx.SyclDevice(f" {device.backend.name.title()}:{device.device_type.name.upper()} ")
        == device
    )
    assert dpx.SyclDevice(f"hip:accelerator:7, {device.filter_string}") == device


@pytest.mark.parametrize(
    "text",
    ["nonsense", "", "cpu:opencl", "opencl::0", "cpu:-1", "cpu:0:0", "cpu,", "cpu:99", "cpu\0"],
)
def test_a_filter_string_that_selects_nothing_is_shown_in_the_error(text):
    for make in dpx.SyclDevice, dpx.SyclQueue, dpx.SyclContext, dpx.SyclPlatform:
        with pytest.raises(dpx.SyclDeviceCreationError, match=re.escape(repr(text))):
            make(text)


WORDS = st.sampled_from(["opencl", "cuda", "CPU", "gpu", "0", "1", "٠", "9" * 5000, ":", ",", " "])


@settings(max_examples=400, derandomize=True, database=None, deadline=None)
@given(st.lists(WORDS | st.text(max_size=3), max_size=7).map("".join))
def test_any_text_selects_a_device_or_is_refused(text):
    try:
        device = dpx.SyclDevice(text)
    except dpx.SyclDeviceCreationError as error:
        assert repr(text) in str(error)
    else:
        assert device in dpx.get_devices()


def test_every_property_in_the_stub_exists_with_its_type(queue):
    stub = (Path(dpx.__file__).parent / "runtime" / "_core.pyi").read_text()
    body = stub[stub.index("class SyclDevice") : stub.index("class SyclContext")]
    declared = dict(re.findall(r"^    (\w+): (?:enums\.)?([a-z_]+)", body, re.MULTILINE))
    rows = {name for name, value in vars(dpx.SyclDevice).items() if isinstance(value, property)}
    assert rows == set(declared) - {"filter_string", "backend", "device_type"}
    assert {name: type(getattr(queue.sycl_device, name)).__name__ for name in declared} == declared


def test_listing_agrees_with_the_platforms(queue):
    device = queue.sycl_device
    assert [d for p in dpx.get_platforms() for d in p.get_devices()] == dpx.get_devices()
    assert device == dpx.select_default_device() == dpx.get_devices()[device.get_device_id()]
    assert device in dpx.get_devices(device.backend, device.device_type.name)
    assert dpx.get_num_devices(device_type="custom") == 0
    assert dpx.SyclPlatform() == device.sycl_platform
    assert device.sycl_platform.default_context == queue.sycl_context
    assert device.parent_device is None
    with pytest.raises(ValueError, match="'metal'.*opencl"):
        dpx.get_devices("metal")


def test_selection_by_aspects(queue):
    kind = queue.sycl_device.device_type.name
    assert dpx.select_device_with_aspects([kind], "custom") == queue.sycl_device
    with pytest.raises(dpx.SyclDeviceCreationError, match="without"):
        dpx.select_device_with_aspects(kind, [kind])
    with pytest.raises(AttributeError, match="'fp128'.*fp64"):
        dpx.select_device_with_aspects("fp128")


def test_lsplatform_names_every_device(capsys):
    dpx.lsplatform(2)
    printed = capsys.readouterr().out
    assert all(device.filter_string in printed for device in dpx.get_devices())


def test_a_device_is_not_its_own_peer(queue):
    assert not queue.sycl_device.can_access_peer(queue.sycl_device)
    with pytest.raises(ValueError, match="two different devices"):
        queue.sycl_device.enable_peer_access(queue.sycl_device)


def test_contexts(queue):
    context = dpx.SyclContext([queue.sycl_device, queue.sycl_device])
    assert context.get_devices() == [queue.sycl_device]
    assert context != queue.sycl_context
    assert {dpx.SyclContext(context), dpx.SyclContext(context._get_capsule())} == {context}
    assert dpx.SyclQueue(context, queue.sycl_device).sycl_context == context
    with pytest.raises(ValueError, match="at least one"):
        dpx.SyclContext([])


@pytest.mark.parametrize(
    "make", [dpx.SyclPlatform, dpx.SyclDevice, dpx.SyclContext, dpx.SyclQueue, dpx.SyclEvent]
)
def test_a_wrong_argument_is_named(make):
    with pytest.raises(TypeError, match="float"):
        make(1.5)


def test_a_property_refuses_another_class():
    with pytest.raises(TypeError, match="SyclDevice"):
        dpx.SyclDevice.name.fget(dpx.SyclEvent())


@CPU_ONLY
def test_sub_devices(run_script):
    run_script(
        """
        import pickle
        import dpx, pytest
        cpu = dpx.select_cpu_device()
        for bad in 0, -1, [], "L9_cache":
            pytest.raises(ValueError, cpu.create_sub_devices, partition=bad)
        pytest.raises(dpx.SyclSubDeviceCreationError, cpu.create_sub_devices, partition=10**6)
        if cpu.partition_max_sub_devices > 1:
            parts = cpu.create_sub_devices(partition=[1, 1])
            assert [part.max_compute_units for part in parts] == [1, 1]
            assert parts[0] != parts[1] and parts[0].parent_device == cpu
            assert parts[0].get_device_id() == cpu.get_device_id()
            pytest.raises(ValueError, lambda: parts[0].filter_string)
            pytest.raises(TypeError, pickle.dumps, parts[0])
            memory = dpx.memory.MemoryUSMDevice(4, queue=dpx.SyclQueue(parts[0]))
            memory.memset(7)
            assert memory.tobytes() == bytes([7] * 4)
            shared = dpx.SyclContext(parts)
            for part in parts:
                queue = dpx.SyclQueue(shared, part)
                source = "kernel void k(global uchar *out) { out[0] = 9; }"
                kernel = dpx.program.create_program_from_source(queue, source).get_sycl_kernel("k")
                memory = dpx.memory.MemoryUSMDevice(1, queue=queue)
                queue.submit(kernel, [memory], [1])
                assert memory.tobytes() == bytes([9])
            other = dpx.memory.MemoryUSMShared(1, queue=dpx.SyclQueue(shared, parts[0]))
            other.copy_from_device(memory)  # SYCL's own copy between the parts never ends
            assert other.tobytes() == bytes([9])
        """
    )


def test_with_no_device_import_works_and_the_error_says_what_to_install(run_script):
    script = """
        import dpx
        assert dpx.get_devices() == []
        try:
            dpx.SyclQueue()
        except dpx.SyclDeviceCreationError as error:
            print(error)
    """
    message = run_script(script, env={"ONEAPI_DEVICE_SELECTOR": "!*:*"}).stdout
    assert "intel-opencl-rt" in message
    assert "intel-opencl-icd" in message
    assert "ONEAPI_DEVICE_SELECTOR" in message


COUNT_CPUS = """
    import contextlib, ctypes, subprocess, sys
    if sys.argv[1] == "system":
        with contextlib.suppress(OSError):
            ctypes.CDLL("libOpenCL.so.1")
    before = subprocess.check_output(["env"])
    import dpx
    assert subprocess.check_output(["env"]) == before
    print(dpx.get_num_devices("opencl", "cpu"))
"""


@CPU_ONLY
@pytest.mark.skipif(not loader.cpu_runtime(), reason="the CPU device is not Intel's")
@pytest.mark.parametrize("listing", ["nothing", "a broken path", "the runtime"])
@pytest.mark.parametrize("opencl", ["own", "system"])
def test_discovery_finds_the_cpu_once_and_leaves_no_trace(run_script, tmp_path, listing, opencl):
    if listing != "nothing":
        runtime = loader.loaded_library("libintelocl")
        (tmp_path / "cpu.icd").write_text(
            f"{runtime if 'runtime' in listing else '/libintelocl.so'}\n"
        )
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    env = {"OCL_ICD_VENDORS": tmp_path, "OCL_ICD_FILENAMES": None, "TMPDIR": scratch}
    assert run_script(COUNT_CPUS, opencl, env=env).stdout.strip() == "1"
    assert os.listdir(scratch) == []


def test_a_missing_runtime_is_an_import_error_that_says_what_to_do(run_script, tmp_path):
    env = {"DPX_SYCL_ROOT": tmp_path, "LD_LIBRARY_PATH": None}
    result = run_script("import dpx", env=env, check=False)
    assert re.search(r"ImportError: dpx needs libsycl.*pip install 'intel-sycl-rt", result.stderr)


def test_an_unbuilt_source_tree_gives_way_to_the_installed_package(run_script, tmp_path):
    installed = Path(dpx.__file__).parent
    (tmp_path / "dpx").mkdir()
    for name in "__init__.py", "_source_tree.py":
        (tmp_path / "dpx" / name).write_text((installed / name).read_text())
    script = """
        import sys
        sys.path[:] = [sys.argv[1], *sys.path, sys.argv[2]]
        import dpx
        assert dpx.__spec__.origin.startswith(sys.argv[1])
        assert "dpx.tensor" not in sys.modules and "numpy" not in sys.modules
        print(dpx.get_include())
    """
    printed = run_script(script, tmp_path, installed.parent).stdout
    assert printed.strip() == str(installed / "include")
