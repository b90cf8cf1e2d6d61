"""The halo example, between real ranks on this machine."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "mpi_halo" / "halo.py"
# This launcher of MPICH's only forks, and the ranks talk through shared memory: no network.
MPIEXEC = Path(sysconfig.get_path("scripts"), "mpiexec.gforker")
LOCAL = {"MPIR_CVAR_CH4_NETMOD": "ucx", "UCX_TLS": "self,posix"}


@pytest.mark.parametrize("ranks", [2, 3])
def test_halo_exchange(ranks, tmp_path):
    done = subprocess.run(
        [MPIEXEC, "-n", str(ranks), sys.executable, "-m", "mpi4py", EXAMPLE, "--steps=20"],
        env={**os.environ, **LOCAL},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    assert f"{ranks} ranks agree with NumPy after 20 steps" in done.stdout
