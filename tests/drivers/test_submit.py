"""Every kernel family, and the calls on queues and memory, reach the driver and are accepted."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.timeout(1800)
def test_every_case_is_built_and_submitted(gpu_of, model, backend, record_property):
    # dpx's own kernels, even if oneMKL is installed: check_onemkl_launches.py has that library's.
    done = gpu_of(model, backend).start(HERE / "submit.py", DPX_LIBRARY="numpy")
    kernels = json.loads(done.stdout.splitlines()[-1])
    assert len(kernels) > 60 and any(name.startswith("random nests") for name, _ in kernels)
    spills = [f"{name} {nbytes} B" for name, nbytes in kernels if nbytes]
    if backend == "level_zero":
        record_property("spills", f"{model}: {'; '.join(spills) or f'none of {len(kernels)}'}")


def test_the_devices_and_their_targets(gpu_of, model):
    gpu_of(model).run(f"""
        from dpx.program.targets import target_for

        gpus = dpx.get_devices(device_type="gpu")
        assert [gpu.filter_string for gpu in gpus] == ["level_zero:gpu:0", "opencl:gpu:0"]
        assert queue.sycl_device == gpus[0] and dpx.has_cpu_devices()
        assert gpus[0].sycl_platform.name.endswith("V2") == {model in ("bmg", "lnl")}
        for gpu in gpus:
            target = target_for(gpu)
            assert target.fp64 == {model not in ("tgllp", "dg2")}
            assert target.sub_group_size == 16 and not target.host_atomics
            assert "Intel" in gpu.vendor and gpu.max_compute_units > 0
            gpu.print_device_info()
    """)


def test_the_calls_on_queues_memory_and_programs(discrete):
    discrete.run("""
        import pickle
        from dpx import memory

        source = '''kernel void k(global int *out, global int *unused, local int *tile, long n) {
            tile[get_local_id(0)] = n;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[get_global_id(0)] = tile[0];
        }'''
        own = dpx.SyclContext([queue.sycl_device])
        queues = [queue, dpx.SyclQueue(), dpx.SyclQueue(own, queue.sycl_device)]
        if queue.backend.name == "opencl":  # Level Zero would ask for the clock, and there is none
            queues.append(dpx.SyclQueue(property="enable_profiling"))
        for q in queues:
            kernel = build(q, source).get_sycl_kernel("k")
            assert kernel.num_args == 4 and kernel.work_group_size >= 64
            for kind in memory.MemoryUSMDevice, memory.MemoryUSMShared, memory.MemoryUSMHost:
                block = kind(1 << 20, alignment=4096, queue=q)
                assert block._pointer % 4096 == 0
                assert block.get_usm_type(own) in (block.get_usm_type(), "unknown")
                block.memset(1)
                block.copy_from_host(bytes(1 << 20))
                q.prefetch(block)
                q.mem_advise(block, 0, 0)
                arguments = [block, None, dpx.LocalAccessor("i4", (64,)), 0]
                event = q.submit_async(kernel, arguments, [128], [64])
                q.submit(kernel, arguments, [2, 4, 16], [1, 4, 16], [q.submit_barrier([event])])
                assert len(block.tobytes()) == 1 << 20
            q.wait()
            with pytest.raises(dpx.SyclKernelInvalidRangeError):
                q.submit(kernel, arguments, [1 << 16], [1 << 16])
        assert pickle.loads(pickle.dumps(queue)) == queue
        with pytest.raises(MemoryError, match="in one piece"):
            dpt.empty(queue.sycl_device.max_mem_alloc_size + 1, dtype="u1")
        with pytest.raises(ValueError, match="fp64"):
            dpt.ones(4, dtype="float64")
        del block, arguments
        memory.release_pool()
        assert memory.pool_info().cached_bytes == 0
    """)


def test_check_fails_where_nothing_is_computed(gpu_of):
    done = gpu_of("dg2").start("-m", "dpx", "check", "--only", "map unaligned", check=False)
    assert done.returncode == 1
    assert "level_zero:gpu:0" in done.stdout
    assert "map unaligned: wrong values" in done.stdout


@pytest.fixture(scope="session")
def array_mod(tmp_path_factory):
    folder = tmp_path_factory.mktemp("array_mod")
    for name in "array_mod.cpp", "setup.py":
        shutil.copy(HERE.parents[1] / "examples/array_mod" / name, folder)
    subprocess.run([sys.executable, "setup.py", "build_ext", "--inplace"], cwd=folder, check=True)
    return folder


def test_the_example_extension_is_built_and_submitted(gpu_of, model, array_mod):
    done = gpu_of(model, "level_zero").run(
        """
        from array_mod import get_max_compute_units, offloaded_array_mod

        assert get_max_compute_units(queue) == queue.sycl_device.max_compute_units
        assert offloaded_array_mod(queue, np.arange(10**6), 347).shape == (10**6,)
        """,
        PYTHONPATH=array_mod,
        SYCL_UR_TRACE=2,
    )
    (launch,) = (x for x in done.stdout.splitlines() if "<--- urEnqueueKernelLaunch" in x)
    assert "UR_RESULT_SUCCESS" in launch
