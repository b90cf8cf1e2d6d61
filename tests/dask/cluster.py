"""Runs a job on two Dask worker processes, on loopback, and kills one of them halfway."""

# ruff: noqa: E402
import os
import signal
import sys
from pathlib import Path


def stay_on_loopback(event, arguments):
    """The workers import this file too, so it binds them as well."""
    if event in ("socket.bind", "socket.connect") and isinstance(arguments[1], tuple):
        assert arguments[1][0] in ("127.0.0.1", "::1"), f"{event} to {arguments[1]}"


sys.addaudithook(stay_on_loopback)

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from distributed.protocol import serialize

import dpx.dask
import dpx.tensor as dpt


@dpx.jit
def polynomial(x):
    return x * x + 3 * x


def two_devices():
    """Two halves of the default device; itself twice, if it cannot be split."""
    if not hasattr(dpx, "halves"):
        dpx.halves = [whole := dpx.SyclDevice()] * 2
        if whole.is_cpu and whole.partition_max_sub_devices > 1:
            dpx.halves = whole.create_sub_devices(partition=[1, 1])
    return dpx.halves


def place_of(x=None):
    return two_devices().index((dpt.empty(1) if x is None else x).sycl_device)


def kill_once(block, block_id=None):
    if block_id == (2, 0) and not Path("killed").exists():
        Path("killed").write_text(str(os.getpid()))
        os.kill(os.getpid(), signal.SIGKILL)  # with this worker's finished chunks, and its queue
    return block


def main(client):
    host = np.arange(64 * 8, dtype="i4").reshape(64, 8)
    x = dpt.asarray(host, usm_type="shared")
    np.testing.assert_array_equal(client.submit(polynomial, x).result(), host * host + 3 * host)

    with pytest.raises(ValueError, match="devices is empty"):
        dpx.dask.setup_workers(client, [])
    dpx.dask.setup_workers(client)
    assert set(client.run(dpx.SyclDevice).values()) == {dpx.SyclDevice()}
    dpx.dask.setup_workers(client, two_devices)
    places, expected = client.run(place_of), sorted(map(two_devices().index, two_devices()))
    assert sorted(places.values()) == expected

    assert serialize(x)[0]["serializer"] == "dask"
    one, other = places
    for view in np.s_[:], np.s_[::-3, 1:], np.s_[:0], np.s_[1, 2]:
        sent = client.submit(dpt.copy, client.scatter(x[view], workers=[one]), workers=[one])
        assert client.submit(place_of, sent, workers=[other]).result() == places[other]
        np.testing.assert_array_equal(back := sent.result(), host[view], strict=True)
        assert (type(back), back.usm_type) == (dpt.usm_ndarray, "shared")

    pids = set(client.run(os.getpid).values())
    assert len(pids - {os.getpid()}) == 2
    y = da.from_array(x, chunks=(16, 8)).map_blocks(polynomial).persist()
    total = (y.map_blocks(kill_once, meta=y._meta) + y[::-1]).sum(axis=0).compute()
    assert type(total) is dpt.usm_ndarray
    np.testing.assert_array_equal(total, 2 * (host * host + 3 * host).sum(axis=0))
    assert int(Path("killed").read_text()) in pids

    client.wait_for_workers(2, timeout=200)
    assert len(set(client.run(os.getpid).values()) - pids) == 1
    asked = [client.submit(place_of, workers=[w], pure=False) for w in client.nthreads()]
    assert sorted(client.gather(asked)) == expected


if __name__ == "__main__":
    loopback = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": loopback}
    with LocalCluster(n_workers=2, threads_per_worker=1, local_directory=".", **options) as cluster:
        with Client(cluster) as client:
            main(client)
