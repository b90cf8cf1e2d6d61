"""Exchanging SYCL objects and memory with the real dpctl."""

import shutil

import pytest

from dpx.runtime import loader

BOTH_WAYS = """
    import gc
    import numpy as np
    import dpctl.memory, dpx.memory

    ours = dpx.get_device_cached_queue()
    given = dpctl.SyclQueue(ours._get_capsule())
    assert given.is_in_order and dpx.SyclQueue(given) == ours
    assert dpx.SyclContext(dpctl.SyclContext(ours.sycl_context._get_capsule())) == ours.sycl_context

    theirs = dpctl.SyclQueue()
    taken = dpx.SyclQueue(theirs)
    assert dpctl.SyclQueue(taken._get_capsule()) == theirs
    assert dpx.SyclDevice(theirs.sycl_device) == ours.sycl_device
    assert dpx.get_device_cached_queue(theirs.sycl_device) is ours
    assert dpx.SyclQueue(theirs.sycl_context, theirs.sycl_device).sycl_context == ours.sycl_context
    taken.submit_barrier([theirs.submit_barrier()]).wait()
    dpctl.SyclEvent(taken.submit_barrier()._get_capsule()).wait()

    for kind in "Shared", "Host", "Device":
        memory = getattr(dpctl.memory, "MemoryUSM" + kind)(4, queue=theirs)
        shared = dpx.memory.as_usm_memory(memory)
        assert (shared._pointer, shared.get_usm_type()) == (memory._pointer, kind.lower())
        assert shared.sycl_queue == taken
        del memory
        gc.collect()
        shared.copy_from_host(b"abcd")
        assert shared.reference_obj.tobytes() == b"abcd"

        memory = getattr(dpx.memory, "MemoryUSM" + kind)(4)
        ours.memset_async(memory, 7)
        shared = dpctl.memory.as_usm_memory(memory)
        assert (shared._pointer, shared.tobytes()) == (memory._pointer, bytes([7] * 4))

    array = dpt.asarray(np.arange(10, dtype="i4"), sycl_queue=theirs)
    assert dpx.memory.as_usm_memory(array[5:]).copy_to_host().view("i4").tolist() == [5, 6, 7, 8, 9]
    taken.memcpy(array[8:], np.int32([0, 0]), 8)
    assert dpt.asnumpy(array).tolist() == [0, 1, 2, 3, 4, 5, 6, 7, 0, 0]
"""


@pytest.mark.parametrize("imports", ["dpx, dpctl", "dpctl, dpx"])
def test_objects_and_memory_pass_both_ways_without_a_copy(run_script, their_tensor, imports):
    run_script(f"    import {imports}, {their_tensor} as dpt\n{BOTH_WAYS}")


def test_dpx_has_dpctls_names_and_values(run_script):
    run_script(
        """
        import dpx.memory, dpctl.memory
        pairs = [(getattr(dpx, name)(), getattr(dpctl, name)()) for name in (
            "SyclPlatform", "SyclDevice", "SyclContext", "SyclQueue", "SyclEvent", "SyclTimer")]
        pairs.append((dpx.memory.MemoryUSMShared(8), dpctl.memory.MemoryUSMShared(8)))
        for ours, theirs in pairs:
            for name in [name for name in dir(type(theirs)) if not name.startswith("_")]:
                assert hasattr(type(ours), name), name
        ours, theirs = pairs[1]
        for name in dir(dpctl.SyclDevice):
            if not name.startswith(("_", "max_work_item_sizes")):
                value = getattr(theirs, name)
                if isinstance(value, int | str | list):
                    assert getattr(ours, name) == value, (name, getattr(ours, name), value)
        assert ours.max_work_item_sizes3d == theirs.max_work_item_sizes3d
        missing = set(dpctl.__all__) & set(dir(dpctl)) - set(dir(dpx))
        assert missing <= {"utils"}, missing
        """
    )


def test_nothing_is_exchanged_when_a_second_libsycl_is_loaded(run_script, tmp_path):
    second = shutil.copy(loader.loaded_library("libsycl"), tmp_path / "libsycl.so.99")
    script = """
        import ctypes, sys
        import dpx, dpctl.memory, pytest
        ours, theirs = dpx.SyclQueue(), dpctl.SyclQueue()
        ctypes.CDLL(sys.argv[1])
        for exchange in (
            lambda: dpx.SyclQueue(theirs),
            lambda: dpx.SyclQueue(theirs._get_capsule()),
            lambda: dpx.SyclDevice(theirs.sycl_device),
            lambda: dpx.memory.as_usm_memory(dpctl.memory.MemoryUSMShared(4)),
            ours._get_capsule,
        ):
            with pytest.raises(dpx.SyclError, match=r"libsycl.so.\\d+ and .*libsycl.so.99"):
                exchange()
        ours.wait()
    """
    run_script(script, second)


def test_the_older_accessors_answer_as_dpctls_do(run_script, their_tensor):
    run_script(
        f"""
        import dpx.memory, dpx.tensor, dpctl.memory, {their_tensor}
        dpctl.tensor = {their_tensor}

        def answers(library):
            queue = library.SyclQueue()
            kinds = [getattr(library.memory, "MemoryUSM" + k) for k in ("Device", "Shared", "Host")]
            return (
                queue.get_sycl_context() == queue.sycl_context,
                queue.get_sycl_device() == queue.sycl_device,
                queue.sycl_context.device_count,
                library.tensor.Device.create_device(queue).sycl_queue == queue,
                [kind(8, queue=queue).get_usm_type_enum() for kind in kinds],
            )

        assert answers(dpx) == answers(dpctl), (answers(dpx), answers(dpctl))
        """
    )
