"""Run NPBench's NumPy programs unchanged under dpx.jit, check them, and time them beside peers."""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import dpx
from benchmarks.environments import JAX_CUDA, NVIDIA, PEERS, REUSING
from benchmarks.npbench import report, suite
from benchmarks.operations import ROOT
from benchmarks.report import fill


class Runner:
    """Starts a process for each port, and keeps what the peers' find."""

    def __init__(self, options: argparse.Namespace, device: dpx.SyclDevice, store: Path) -> None:
        self.options, self.device, self.store = options, device, store
        self.homes = {"numba": PEERS, "cupy": NVIDIA, "jax": PEERS if device.is_cpu else JAX_CUDA}

    def row(self, name: str) -> report.Row:
        """Return the findings of every port of a program."""
        options, program = self.options, suite.Program(self.options.checkout, name)
        folder = self.store / options.size / name
        path = folder / f"peers-{self.device.filter_string.replace(':', '-')}.json"
        saved = json.loads(path.read_text()) if path.exists() else {}
        row, peers = {}, options.peers
        if "numpy" in peers or not suite.is_saved(folder / "expected"):
            peers = ["numpy", *(peer for peer in peers if peer != "numpy")]  # it says what is right
        for peer in peers:
            ports = program.ports(peer)
            if options.reuse == "times" and suite.is_saved(folder / "expected"):
                row |= {port: saved[port] for port in ports if port in saved}
                continue
            if options.reuse == "ports" and (fastest := report.best(saved, peer)):
                slowest = 3 * saved[fastest]["seconds"]  # another run may order those differently
                ports = [x for x in ports if saved.get(x, {}).get("seconds", math.inf) < slowest]
            row |= {port: self.run(name, port, folder) for port in ports}
            if not suite.is_saved(folder / "expected"):
                return {"dpx": {"error": f"NumPy failed: {row['numpy']['error']}"}}
            path.write_text(json.dumps(saved | row, indent=1))
        return row | {"dpx": {} if options.peers_only else self.run(name, "dpx", folder)}

    def run(self, name: str, port: str, folder: Path) -> dict[str, Any]:
        """Return what a port's process finds, with an "error" if it does not finish."""
        options, home = self.options, self.homes.get(port.split("_")[0])
        python = (options.python or home.python) if home else sys.executable
        command = [python, "-m", "benchmarks.npbench.worker", options.checkout, name, port]
        command += [options.size, self.device.filter_string, folder]
        with tempfile.TemporaryDirectory() as cache:
            # NVIDIA's driver has a cache of its own, which must be as empty as dpx's.
            ours = {"DPX_CACHE_DIR": cache, "CUDA_CACHE_PATH": f"{cache}/cuda"}
            theirs = REUSING | {"NUMBA_CACHE_DIR": str(self.store / "numba")}
            variables = os.environ | (ours if port == "dpx" else theirs)
            try:
                done = subprocess.run(
                    command, cwd=ROOT, env=variables, capture_output=True, timeout=options.limit
                )
                lines, error = done.stdout, _failure(done)
                if options.verbose and port == "dpx":
                    sys.stderr.buffer.write(done.stderr)
            except subprocess.TimeoutExpired as late:
                lines, error = late.stdout or b"", f"not done in {options.limit:g} s"
        found = {"error": error} if error else {}
        for line in lines.splitlines():
            found |= json.loads(line)
        return found


def _failure(done: subprocess.CompletedProcess) -> str | None:
    if not done.returncode:
        return None
    lines = done.stderr.decode(errors="replace").splitlines()
    named = [line for line in lines if line.split(":")[0].endswith(("Error", "Exception"))]
    return named[-1] if named else f"ended with status {done.returncode}"


def _options() -> tuple[argparse.Namespace, dpx.SyclDevice]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.npbench", description=__doc__)
    add, listed = parser.add_argument, lambda text: [name for name in text.split(",") if name]
    add("checkout", type=lambda text: Path(text).resolve(), help="of github.com/spcl/npbench")
    add("--only", type=listed, metavar="A,B", help="these programs; by default all")
    add("--size", choices=["S", "M", "L"], default="M", help="NPBench's preset (default: M)")
    add("--peers", type=listed, metavar="A,B", help="numpy,numba on a CPU; cupy,jax on NVIDIA's")
    add("--device", default="cpu", help="a filter string (default: cpu)")
    add("--limit", type=float, default=300, help="seconds for each process (default: 300)")
    add("--python", help="an interpreter that has the peers; by default they are installed")
    add("--store", type=Path, help="a folder that keeps inputs, peers' code and peers' times")
    add(
        "--reuse",
        choices=["ports", "times"],
        help="from the store: which of each peer's ports are fast, or their times as well",
    )
    add("--peers-only", action="store_true", help="fill the store, and do not run dpx")
    add("--json", type=Path, metavar="FILE", help="write every finding there")
    add("--docs", action="store_true", help="write the tables into the manual")
    add("-v", "--verbose", action="store_true", help="show `explain`, and dpx's tracebacks")
    options = parser.parse_args()
    if not (names := suite.names(options.checkout)):
        parser.error(f"{options.checkout} has no bench_info/*.json, so it is not NPBench")
    if unknown := set(options.only or ()) - set(names):
        parser.error(f"no program is called {unknown.pop()!r}; there are {', '.join(names)}")
    if unknown := set(options.peers or ()) - {"numpy", "numba", "cupy", "jax"}:
        parser.error(f"the peers are numpy, numba, cupy and jax, not {unknown.pop()!r}")
    if (options.reuse or options.peers_only) and not options.store:
        parser.error("--reuse and --peers-only need --store")
    device = dpx.SyclDevice(options.device)
    if options.docs and not device.is_cpu:
        parser.error("the manual's tables are those of the CPU device")
    if options.peers is None:
        is_nvidia = device.backend == dpx.backend_type.cuda
        options.peers = ["cupy", "jax"] if is_nvidia else ["numpy", "numba"]
    options.only = options.only or names
    return options, device


def main() -> None:
    (options, device), rows = _options(), {}
    for name in options.only:
        with tempfile.TemporaryDirectory() as scratch:
            store = (options.store or Path(scratch)).resolve()
            rows[name] = row = Runner(options, device, store).row(name)
        print(*report.cells(name, row, options.peers), sep="\t", file=sys.stderr)
        if options.verbose:
            print(row["dpx"].get("explain", ""), file=sys.stderr)
        if options.json:
            options.json.write_text(json.dumps(rows, indent=1))
    if options.peers_only:
        return
    tables = report.programs(rows, options.peers), report.summary(rows, options.peers)
    print(*tables, sep="\n")
    if options.docs:
        fill({"npbench programs": tables[0], "npbench": tables[1]})
    if failed := [name for name, row in rows.items() if not report.best(row, "dpx")]:
        sys.exit(f"These programs failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
