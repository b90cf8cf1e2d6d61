"""Heat spreading over a plate whose rows are split among MPI ranks: `mpiexec -n 2 python halo.py`.

Each rank keeps its rows on a device, between two halo rows that copy its neighbours' edges.
"""

import argparse

import numpy as np
from mpi4py import MPI

import dpx
import dpx.tensor as dpt


def relax(u):
    u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])


def device_for(world):
    """The ranks of one machine take its devices in turn."""
    default = dpx.select_default_device()
    devices = dpx.get_devices(default.backend, default.device_type)
    return devices[world.Split_type(MPI.COMM_TYPE_SHARED).rank % len(devices)]


def exchange_halos(world, u):
    """The rows pass through the host, so any MPI will do. asnumpy waits for the last step."""
    above = world.rank - 1 if world.rank > 0 else MPI.PROC_NULL
    below = world.rank + 1 if world.rank + 1 < world.size else MPI.PROC_NULL
    received = np.empty(u.shape[1], u.dtype)
    for edge, to, halo, source in (1, above, -1, below), (-2, below, 0, above):
        world.Sendrecv(dpt.asnumpy(u[edge]), to, recvbuf=received, source=source)
        if source != MPI.PROC_NULL:
            u[halo] = received


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=65)
    parser.add_argument("--steps", type=int, default=100)
    options, world = parser.parse_args(), MPI.COMM_WORLD
    inner = options.size - 2
    if inner < world.size:
        parser.error(f"--size must be at least {world.size + 2}, for each rank to get a row")

    plate = np.random.default_rng(0).random((options.size, options.size), np.float32)
    first, last = (inner * rank // world.size for rank in (world.rank, world.rank + 1))
    u = dpt.asarray(plate[first : last + 2], device=device_for(world))
    step = dpx.jit(relax)
    for _ in range(options.steps):
        step(u)
        exchange_halos(world, u)

    parts = world.gather(u[1:-1])  # arrays pickle, so mpi4py's lower-case calls take them
    if world.rank == 0:
        for _ in range(options.steps):
            relax(plate)
        result = np.concatenate([dpt.asnumpy(part) for part in parts])
        np.testing.assert_allclose(result, plate[1:-1], rtol=1e-5)
        print(f"{world.size} ranks agree with NumPy after {options.steps} steps")


if __name__ == "__main__":
    main()
