"""A loop's launches reach Level Zero as graphs."""

import re

SCRIPT = """
import ctypes

import dpx
import dpx.tensor as dpt
from dpx.memory import release_pool


@dpx.jit
def smooth(u):
    for _ in range(320):
        u[1:-1] = (u[:-2] + u[2:]) % 17


for queue in dpx.get_device_cached_queue(), dpx.SyclQueue():
    u = dpt.zeros(1 << 20, dtype="int32", sycl_queue=queue)
    smooth(u)
    queue.wait()
    ctypes.CDLL(None).fflush(None)
    print("stage", flush=True)
    del u
    release_pool()  # so the next array is a new allocation, perhaps at the same address
"""


def test_a_step_is_recorded_for_each_allocation_and_replayed(gpu_of, model, tmp_path):
    (script := tmp_path / "smooth.py").write_text(SCRIPT)
    shown = gpu_of(model, "level_zero").start(script, SYCL_UR_TRACE=2).stdout
    *stages, _ = shown.split("stage\n")
    assert len(stages) == 2
    for stage in stages:
        accepted = re.findall(r"<--- (ur\w+).*UR_RESULT_SUCCESS", stage)
        recorded = accepted.count("urCommandBufferFinalizeExp")
        submitted = accepted.count("urEnqueueCommandBufferExp")
        # Where this mode ends no event, a graph seems to run for ever and is not submitted again.
        assert (1 <= recorded <= 3 and submitted == 9) or recorded == submitted == 3
