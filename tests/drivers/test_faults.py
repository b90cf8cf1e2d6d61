"""Ways in which Intel's driver, and Level Zero's adapters, differ from the CPU device."""

import re

import pytest

from dpx.program import create_program_from_sycl_source


def calls_by_stage(gpu, source):
    """Return the calls that SYCL makes to its adapter between each two `stage()`s of a script."""
    stage = (
        "import ctypes\nstage = lambda: (ctypes.CDLL(None).fflush(None), os.write(1, b'STAGE'))\n"
    )
    shown = gpu.run(stage + re.sub(r"(?m)^ {8}", "", source), SYCL_UR_TRACE=2).stdout
    return [re.findall(r"<--- (ur\w+)", part) for part in shown.split("STAGE")[1:-1]]


def test_a_thread_may_touch_shared_memory_while_another_compiles(discrete, tmp_path):
    discrete.run(
        """
        from concurrent.futures import ThreadPoolExecutor

        def compile_some():
            for n in range(4):
                build(queue, f"kernel void k(global float *x) {{ x[0] = sin(x[{n}]); }}")

        x = dpt.zeros(100_000, usm_type="shared")
        view, faults = np.asarray(x, copy=False), 0
        with ThreadPoolExecutor(1) as pool:
            compiling = pool.submit(compile_some)
            while not compiling.done():
                x[...] = 0
                queue.wait()
                view[0] = faults = faults + 1
            compiling.result()
        assert faults > 4
        """,
        DPX_CACHE_DIR=tmp_path,
    )


def test_system_calls_read_shared_memory_after_a_kernel(discrete, tmp_path):
    discrete.run(f"""
        import pickle

        x = dpt.zeros(100_000, usm_type="shared")
        views = [
            lambda: np.asarray(x[50_000:], copy=False),
            lambda: np.from_dlpack(x, device="cpu"),
            lambda: memoryview(x.usm_data),
        ]
        with open({str(tmp_path / "file")!r}, "wb", buffering=0) as file:
            for view in views:
                x += 1
                assert file.write(view()) >= 200_000
            x += 1
            pickle.dump([x, x.usm_data], file, protocol=5)
            buffers = []
            pickle.dumps(x.usm_data, protocol=5, buffer_callback=buffers.append)
            stale = views[0]()
            x += 1
            assert file.write(buffers[0]) == x.nbytes
            with pytest.raises(OSError, match="Bad address"):  # so the driver does move it
                file.write(stale)
    """)


def test_each_of_two_gpus_builds_its_own_kernels(discrete, tmp_path):
    discrete.run(
        """
        gpus = dpx.get_devices(device_type="gpu")
        assert len(gpus) == 2
        for number, gpu in enumerate(gpus):
            q = dpx.get_device_cached_queue(gpu)
            source = f"kernel void k(global const int *x, global int *y) {{ y[0] = x[{number}]; }}"
            x, y = dpt.arange(4, dtype="i4", device=gpu), dpt.empty(1, dtype="i4", device=gpu)
            x.flags.writable = False
            q.submit(build(q, source).get_sycl_kernel("k"), [x, y], [1])
            with pytest.raises(dpx.program.SyclProgramCompilationError, match="undeclared"):
                build(q, source.replace("y[0]", "z[0]"))
        """,
        CreateMultipleRootDevices=2,
        AUBDumpSubCaptureMode=2,
        DPX_CACHE_DIR=tmp_path,
        DPX_CACHE_MAX_BYTES=0,
    )


def test_spirv_is_built_once_for_each_of_two_gpus(discrete, tmp_path):
    done = discrete.run(
        """
        module = build(queue, "kernel void put(global int *x) { x[0] = 1; }").to_spirv()
        os.environ["DPX_DEBUG"] = "1"
        for number, gpu in enumerate(dpx.get_devices()):
            os.environ["DPX_CACHE_DIR"] += f"/{number}"
            for _ in range(2):
                program = dpx.program.create_program_from_spirv(dpx.SyclQueue(gpu), module)
                kernel = program.get_sycl_kernel("put")
                del program
                kernel(1, dpt.empty(1, dtype="i4", device=gpu))
                assert kernel.sycl_device == gpu
        """,
        CreateMultipleRootDevices=2,
        AUBDumpSubCaptureMode=2,
        DPX_CACHE_DIR=tmp_path,
    )
    assert re.findall(r"dpx: (\w+) put", done.stderr) == ["compiled", "loaded"] * 2


def test_sycl_kernels_that_another_device_exported_are_taken(discrete, queue, tmp_path):
    if not queue.sycl_device.can_compile("sycl"):
        pytest.skip("NVIDIA's driver does not take SPIR-V")
    source = """
        #include <sycl/sycl.hpp>
        using namespace sycl::ext::oneapi;
        extern "C" SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((experimental::nd_range_kernel<1>))
        void wave(float *x) {
            size_t i = this_work_item::get_nd_item<1>().get_global_linear_id();
            x[i] = sycl::sin(x[i]);
        }
    """
    (tmp_path / "wave.spv").write_bytes(create_program_from_sycl_source(queue, source).to_spirv())
    script = """
        program = dpx.program.create_program_from_spirv(queue, open(os.environ["SPV"], "rb").read())
        program.get_sycl_kernel("wave")(4, dpt.empty(4, dtype="f4"))
    """
    discrete.run(script, SPV=tmp_path / "wave.spv")


def test_a_const_parameter_takes_a_read_only_array(discrete):
    discrete.run("""
        source = '''
            kernel void k(global const int *restrict a, constant int *b, global int *const c) {
                c[0] = a[0] + b[0];
            }
            kernel void other(global int *a) { a[0] = 1; }
        '''
        kernel, other = map(build(queue, source).get_sycl_kernel, ["k", "other"])
        fixed, free = dpt.empty(4, dtype="i4"), dpt.empty(4, dtype="i4")
        fixed.flags.writable = False
        queue.submit(kernel, [fixed, fixed, free], [1])
        for refused in (kernel, [fixed, fixed, fixed]), (other, [fixed]):
            with pytest.raises(ValueError, match="read-only"):
                queue.submit(*refused, [1])
    """)


def test_a_failure_after_the_front_end_comes_with_the_drivers_log(discrete):
    discrete.run("""
        body = "kernel void k(global float *x) { x[0] = missing(x[1]); }"
        defined = "float missing(float x) { return x; }"
        for source, said in [
            (f"float missing(float); {body}", "(?i)unresolved.*missing"),
            (f"{defined} __attribute__((intel_reqd_sub_group_size(4))) {body}", "sub group size"),
        ]:
            with pytest.raises(dpx.program.SyclProgramCompilationError, match=said) as caught:
                build(queue, source)
            assert caught.value.log.strip() in str(caught.value)
    """)


def test_emulated_fp64_is_compiled(discrete):
    discrete.run(
        """
        x = dpt.ones(256)
        assert x.dtype == np.float64
        np.cumsum(np.sin(x) / x.astype("f2"))
        np.add.at(x, dpt.zeros(3, dtype="u1"), 1.5)
        for options in "", "-cl-std=CL3.0":
            build(queue, "kernel void k(global double *x) { x[0] = exp(x[1]); }", options)
        queue.wait()
        """,
        OverrideDefaultFP64Settings=1,
        IGC_EnableDPEmulation=1,
    )


def test_no_wait_holds_the_lock_of_a_level_zero_queue(gpu_of, model):
    """The adapters hold it through urQueueFinish, and not through urEventWait."""
    stages = calls_by_stage(
        gpu_of(model, "level_zero"),
        """
        from concurrent.futures import ThreadPoolExecutor

        for q in queue, dpx.SyclQueue():
            x = dpt.ones(1 << 20, sycl_queue=q)
            for wait in q.wait, lambda: dpt.asnumpy(x):
                for call in lambda f: f(), lambda f: ThreadPoolExecutor(1).submit(f).result():
                    stage()
                    x += 1
                    call(wait)
        stage()
        """,
    )
    assert len(stages) == 8
    assert not any("urQueueFinish" in calls for calls in stages)
    assert sum("urEventWait" in calls for calls in stages) >= 6  # none for an empty, in-order queue


def test_an_empty_queue_is_waited_for_now_and_then(current_driver, gpu_of):
    """Only then does the second adapter drop its record of each launch."""
    waits = calls_by_stage(
        gpu_of("bmg", "level_zero"),
        """
        x = dpt.ones(4)
        for _ in range(1 << 14):
            x += 1
        for _ in range(2):
            stage()
            queue.wait()
        stage()
        """,
    )
    assert [calls.count("urQueueFinish") for calls in waits] == [1, 0]


def test_a_barrier_holds_back_each_list_of_an_out_of_order_queue(gpu_of, model):
    (calls,) = calls_by_stage(
        gpu_of(model, "level_zero"),
        """
        event, second = queue.submit_barrier(), dpx.SyclQueue()
        stage()
        second.submit_barrier([event])
        stage()
        """,
    )
    assert calls.count("urEnqueueEventsWait") == 4


def test_atomics_on_host_usm_go_through_device_memory(discrete):
    on_host, on_device = calls_by_stage(
        discrete,
        """
        index = dpt.zeros(9, dtype="u1")
        arrays = [dpt.zeros(256, dtype="i4", usm_type=kind) for kind in ("host", "device")]
        ones = dpt.ones(9, dtype="i4")
        for x in arrays:
            stage()
            np.add.at(x, index, ones)
        stage()
        """,
    )
    work = [call for call in on_host if call.startswith(("urEnqueueUSMM", "urEnqueueKernel"))]
    assert [call[9:15] for call in work[-3:]] == ["USMMem", "Kernel", "USMMem"]
    assert on_host.count("urEnqueueUSMMemcpy") == on_device.count("urEnqueueUSMMemcpy") + 2


@pytest.fixture(params=["Debian 12's", "conda-forge's 1.9.9"])
def old_loader(request, distribution_driver, gpu_of, capture):
    gpu = gpu_of("tgllp")
    folder = capture.loader("1.9.9") if "conda" in request.param else capture.distribution_loader()
    return gpu, f"{folder}:{gpu.variables['LD_LIBRARY_PATH']}"


def test_with_an_unfit_loader_the_gpu_is_reached_through_opencl(old_loader):
    gpu, path = old_loader
    script = """
        assert [x.filter_string for x in dpx.get_devices()] == ["opencl:gpu:0", "opencl:cpu:0"]
        assert "ONEAPI_DEVICE_SELECTOR" not in os.environ
        dpt.asnumpy(dpt.ones(4) + 1)
        with pytest.raises(dpx.SyclDeviceCreationError, match="older than the 1.17.25"):
            dpx.SyclQueue("level_zero")
    """
    gpu.run(script, LD_LIBRARY_PATH=path)
    doctor = gpu.start("-m", "dpx", "doctor", check=False, LD_LIBRARY_PATH=path).stdout
    assert re.search("Level Zero is switched off.*libze_loader.so.1.*conda-forge", doctor)
    assert "opencl:cpu:0: ran" in doctor
    for selector, listed in ("*:cpu", "opencl:cpu:0"), ("level_zero:*;opencl:gpu", "opencl:gpu:0"):
        done = gpu.start(
            "-m", "dpx", "devices", LD_LIBRARY_PATH=path, ONEAPI_DEVICE_SELECTOR=selector
        )
        assert [line.split()[0] for line in done.stdout.splitlines()] == [listed]
