"""`python -m dpx tune`: its table, its checks, and how it tells a gain from noise."""

import dataclasses
import json

import numpy as np
import pytest

from dpx.cli import _tune, main
from dpx.cli._tune.bench import Bench
from dpx.cli._tune.families import Knob, knobs, workloads
from dpx.cli._tune.search import Search
from dpx.compiler.kernels import map as map_kernels
from dpx.compiler.target import TARGETS
from dpx.program import targets, tuned

SIZE = 1 << 18


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Where tables go. Kernels stay in their usual cache."""
    usual = tuned.cache.cache_root() / "kernels"
    usual.mkdir(mode=0o700, parents=True, exist_ok=True)
    (tmp_path / "kernels").symlink_to(usual)
    monkeypatch.setenv("DPX_CACHE_DIR", str(tmp_path))
    return tmp_path / "tuning"


@pytest.fixture
def target(queue):
    return targets.untuned_target(queue.sycl_device)


def test_a_table_comes_back_as_it_was_stored(folder, queue, target):
    tiles = TARGETS["cuda"].tuning.matmul_gpu_tiles
    changes = {"matmul_gpu_tiles": tiles, "compute_units": 3, "local_atomics64": True}
    assert tuned.load_table(queue.sycl_device, target) == {}
    tuned.store_table(queue.sycl_device, target, changes)
    loaded = tuned.load_table(queue.sycl_device, target)
    assert repr(loaded) == repr(changes)
    result = tuned.changed(target, loaded)
    assert (result.compute_units, result.tuning.matmul_gpu_tiles) == (3, tiles)


def test_a_damaged_or_foreign_table_is_ignored(folder, queue, target, capsys):
    device = queue.sycl_device
    path = tuned.store_table(device, target, {"cpu_task": 8192})
    text = path.read_text()
    other = tuned.store_table(device, dataclasses.replace(target, fp16=None), {"cpu_task": 8192})
    damaged = ["", "[]", "null", "[" * 10**4, text[:-9], text.replace("8192", "8193"), "\udcff"]
    for bad in [*damaged, other.read_text()]:
        path.write_bytes(bad.encode(errors="surrogateescape"))
        assert tuned.load_table(device, target) == {}
    for changes in {"unknown": 1}, {"cpu_task": "many"}, {"fp64": False}, {"map_cpu_patch": 1}:
        tuned.store_table(device, target, changes)
        assert tuned.load_table(device, target) == {}
    assert main(["doctor"]) == 0 and f"{path}: damaged" in capsys.readouterr().out


def test_another_driver_has_another_table(queue, target):
    class Upgraded:
        driver_version = "another"

        def __getattr__(self, name):
            return getattr(queue.sycl_device, name)

    assert tuned.table_path(Upgraded(), target) != tuned.table_path(queue.sycl_device, target)


@pytest.mark.parametrize("name", ["cpu", "intel-gpu", "cuda"])
def test_every_knob_is_a_setting_of_some_family(name):
    target = TARGETS[name]
    tried = knobs(target, 512)
    assert tried.keys() - {"all"} == workloads(SIZE, target).keys()
    for knob in (knob for family in tried.values() for knob in family):
        now = tuned.setting(target, knob.name)
        now = now if knob.item is None else now[knob.item]
        assert [tuned._like(now, json.loads(json.dumps(x))) for x in knob.values] == knob.values


class Simulated:
    """A Bench of two cases whose times are `seconds(case, cpu_task)`, with noise."""

    def __init__(self, seconds, noise, seed):
        self.cases, self.seconds, self.noise = ["a", "b"], seconds, noise
        self.random = np.random.default_rng(seed)

    def plan(self, name, target):
        return target.tuning.cpu_task

    def build(self, name, target):
        (future := _tune.bench.Future()).set_result(None)
        return future

    def check(self, name, target):
        pass

    def times(self, name, targets, rounds):
        exact = np.array([[self.seconds(name, x.tuning.cpu_task)] for x in targets])
        return exact * self.random.lognormal(0, self.noise, (len(targets), rounds))


@pytest.mark.parametrize(
    ("seconds", "noise", "winner"),
    [
        (lambda case, value: 1, 0.3, None),
        (lambda case, value: 0.98 if value == 1 else 1, 0.001, None),
        (lambda case, value: {"a": 0.5, "b": 1.1}[case] if value == 1 else 1, 0.01, None),
        (lambda case, value: {1: 0.9, 2: 0.7}.get(value, 1) if case == "a" else 1, 0.01, 2),
    ],
    ids=["noise", "too little", "at another family's cost", "a gain"],
)
def test_only_a_clear_gain_wins(seconds, noise, winner):
    for seed in range(50):
        search = Search(Simulated(seconds, noise, seed), TARGETS["cpu"], pytest.fail)
        search.improve(Knob("cpu_task", [1, 2, 3]), ["a"])
        assert search.changes.get("cpu_task") == winner


@pytest.mark.parametrize(("a", "b", "winner"), [(0.5, 1.1, 1), (0.5, 1.3, None), (0.9, 1.15, None)])
def test_a_gpu_trades_a_small_loss_for_a_greater_gain(a, b, winner):
    bench = Simulated(lambda case, value: {"a": a, "b": b}[case] if value == 1 else 1, 0.01, 0)
    search = Search(bench, TARGETS["intel-gpu"], pytest.fail)
    search.improve(Knob("cpu_task", [1, 2]), ["a"])
    assert search.changes.get("cpu_task") == winner


def test_a_faster_candidate_with_a_wrong_result_is_left_out(queue, target, monkeypatch):
    def hasty(step, target, expand=map_kernels.Map.expand):
        (launch,) = expand(step, target)
        return [dataclasses.replace(launch, groups=(1,)) if target.tuning.streams == 1 else launch]

    monkeypatch.setattr(map_kernels.Map, "expand", hasty)
    bench, warnings = Bench(queue, workloads(SIZE, target)["elementwise"][:1], SIZE), []
    bench.prepare()
    bench.check("x + x", target)
    search = Search(bench, target, warnings.append)
    assert search.improve(Knob("streams", [1]), ["x + x"]) is None
    assert warnings == ["streams = 1 is left out: the result of 'x + x' is wrong"]


def test_the_command_mends_a_bad_default_for_later_processes(folder, run_script):
    """Work-groups of one item on a CPU, and next to none on a GPU, are several times slower."""
    prelude = """
        import sys
        import dpx.compiler.target as module
        from dpx.cli import _tune, main
        from dpx.program.targets import target_for
        import dpx

        usual = module.default_tuning
        module.default_tuning = lambda *x: usual(*x)._replace(cpu_group_size=1, gpu_resident=1)
        is_cpu = target_for(dpx.SyclDevice()).shape == "cpu"
        name = "cpu_group_size" if is_cpu else "gpu_resident"
        family = "elementwise" if is_cpu else "reductions"
    """
    tuning = """
        cases = _tune.workloads
        _tune.workloads = lambda *x: {family: cases(*x)[family][:1]}
        _tune.knobs = lambda *x: {family: [_tune.families.Knob(name, [256])]}
        _tune._SIZES[:] = [1 << 20]
        sys.exit(main(["tune"]))
    """
    later = """
        print(getattr(target_for(dpx.SyclDevice()).tuning, name))
        print(int(dpx.tensor.arange(10**4, dtype="int32").sum()))
        main(["tune", "--forget"])
    """
    done = run_script(prelude + tuning)
    (table,) = folder.iterdir()
    assert "[ 1/1]" in done.stderr and "The other 0 cases" in done.stdout
    lines = run_script(prelude + later).stdout.splitlines()
    assert lines == ["256", "49995000", f"Removed {table}"] and not table.exists()
