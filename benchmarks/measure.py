"""Takes the measurements: hands a case to each contender's worker, and lets them take turns."""

import copy
import json
import pickle
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cases import DEFAULT, PEERS, Case
from benchmarks.environments import DPNP, HOMES, REUSING, output, start
from benchmarks.operations import Task, each, forms

Times = dict[str, list[float]]  # each contender's samples, in seconds
PATIENCE = 1.0  # seconds of samples, after which a slow contender stops at two turns


class Contest(ExitStack):
    """The workers, each started when it is first needed, and ended when the `with` block is."""

    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.workers: dict[str, subprocess.Popen] = {}
        self.versions: dict[str, str] = {}

    def ask(self, name: str, *request: Any) -> Any:
        """Have a worker call one of its methods."""
        if name not in self.workers:
            library, variables = name.removesuffix(DEFAULT), REUSING if name in PEERS else {}
            home = HOMES.get(library)
            process = start("worker", library, home=home, env=variables, stdin=subprocess.PIPE)
            self.workers[name] = self.enter_context(process)
            if version := self.ask(name, "version"):
                self.versions[library] = version
        worker = self.workers[name]
        print(json.dumps(request), file=worker.stdin, flush=True)
        if not (answer := worker.stdout.readline()):
            del self.workers[name]
            raise RuntimeError(f"the {name} worker ended with status {worker.wait()}")
        return json.loads(answer)

    def run(self, case: Case, names: list[str], rounds: int) -> dict[str, Any]:
        """Return the times and the extra memory of the contenders that have the operation."""
        path, inputs = self.folder / "task.pickle", case.inputs()
        scratch = copy.deepcopy(inputs) if case.operation == "jacobi" else inputs  # it is in place
        expected = each(np.asarray, forms(np)[case.operation](*scratch))
        with path.open("wb") as file:
            pickle.dump(Task(case.operation, inputs, expected, case.tolerance), file, protocol=5)
        del inputs, scratch, expected
        memory = {name: self.ask(name, "prepare", str(path)) for name in names}
        path.unlink()
        times: Times = {name: [] for name in names if memory[name] is not None}
        for _ in range(rounds):
            for name, samples in times.items():
                if len(samples) < 2 or sum(samples) < PATIENCE:
                    samples.append(self.ask(name, "sample") / case.calls)
        for name in times:
            self.ask(name, "finish")
        return {"times": times, "memory": {name: memory[name] for name in times}}


def startup(rounds: int) -> dict[str, Times]:
    """Return the times of the first steps in new processes."""
    rows: dict[str, Times] = {}
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = (
                json.loads(output("first_call", "dpx.tensor", env={"DPX_CACHE_DIR": cache}))
                for _ in range(2)
            )
        theirs = json.loads(output("first_call", "dpnp", home=DPNP))
        for name, steps, first in (("dpx", warm, cold), ("dpnp", theirs, theirs)):
            for step, seconds in (*steps.items(), ("cold-call", first["call"])):
                rows.setdefault(step, {}).setdefault(name, []).append(seconds)
    return rows
