"""The one-pass scan of NVIDIA's GPUs is right even if no work-group will wait for another."""

import pytest

SCRIPT = """
    import dataclasses, hashlib, sys
    import numpy as np
    import dpx, dpx.tensor as dpt
    from dpx.compiler.target import TARGETS

    # Small tiles reach the third level of the board with few elements.
    cuda = TARGETS["cuda"]
    tuned = cuda.tuning._replace(scan_once_runs=(1, 1), scan_once_patience=int(sys.argv[1]))
    TARGETS["cuda"] = dataclasses.replace(cuda, tuned=tuned)
    random, size = np.random.default_rng(0), 256 * 1100 + 7
    integers, floats = random.integers(-(2**62), 2**62, size), random.random(size, "f4")
    scan = dpx.jit(lambda x: dpt.cumulative_sum(x, include_initial=True))
    assert "scan_once_add" in [kernel.name for kernel in scan.lower(integers).kernels]
    np.testing.assert_array_equal(scan(dpt.asarray(integers)), np.r_[0, integers.cumsum()])
    sums = dpt.asnumpy(scan(dpt.asarray(floats)))
    np.testing.assert_allclose(sums, np.r_[0, floats.cumsum(dtype="f8")], rtol=1e-6)
    print(hashlib.sha256(sums).hexdigest())
"""


def test_giving_up_at_once_changes_no_bit(queue, run_script):
    if 32 not in queue.sycl_device.sub_group_sizes:
        pytest.skip("the device has no sub-groups of 32")
    digests = {
        run_script(SCRIPT, patience, env={"DPX_TARGET": "cuda"}, timeout=500).stdout
        for patience in (2**20, 0, -1)  # -1 does not look at all, so every tile is redone
    }
    assert len(digests) == 1
