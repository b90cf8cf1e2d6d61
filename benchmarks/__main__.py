"""Measure dpx beside its peers, print the tables and draw the chart."""

import argparse
import fnmatch
import functools
import json
import sys
import time

import dpx
from benchmarks import cases, casters, measure, report
from benchmarks.environments import NVIDIA, PEERS, REUSING, output
from benchmarks.operations import ROOT

RESULTS = ROOT / "build" / "benchmarks.json"
CHART = ROOT / "docs" / "performance.svg"


def _both_ways(peers):
    return [name for peer in peers for name in (peer, peer + cases.DEFAULT)]


def _sweep(contest, rounds):
    names = ["dpx", *_both_ways(["numpy"])]
    return {
        title: [contest.run(make(size), names, rounds) for size in cases.SIZES]
        for title, make in cases.SWEEPS.items()
    }


def _casters():
    times = casters.measure(*casters.build())
    return {case: {name: [best] for name, best in row.items()} for case, row in times.items()}


def _jobs(contest, peers, rounds):
    """Return what measures each row, by name."""
    names = ["dpx", *_both_ways(peers)]
    jobs = {
        case.name: functools.partial(contest.run, case, [*names, *case.references], rounds)
        for listed in cases.TABLES.values()
        for case in listed
    }
    jobs["sweep"] = lambda: _sweep(contest, rounds)
    jobs["startup"] = lambda: measure.startup(min(rounds, 5))
    jobs["casters"] = _casters
    jobs |= {name: functools.partial(output, name, env=REUSING) for name in cases.MODULES}
    if dpx.get_devices(backend="cuda"):
        jobs["gpu"] = lambda: output("gpu", home=NVIDIA)
    return jobs


def _options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", help="rows, tables or patterns, as in 'matmul*'; by default all")
    add("--list", action="store_true", help="list the rows and tables")
    add("--peers", nargs="*", choices=cases.PEERS, default=cases.PEERS, help="only these peers")
    add("--rounds", type=int, default=5, help="turns for each contender (default: 5)")
    add(
        "--keep", action="store_true", help="keep the last run's other rows; without rows, run none"
    )
    add("--docs", action="store_true", help="write the whole tables into the manual")
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("--rounds must be at least 2, to give a spread")
    return parser, options


def main():
    parser, options = _options()
    device = dpx.select_cpu_device()
    results = {"versions": {}}
    if options.keep and RESULTS.exists():
        results = json.loads(RESULTS.read_text())
    results["machine"] = f"{device.name.strip()}, {device.max_compute_units} cores"
    failures = []
    with measure.Contest() as contest:
        jobs = _jobs(contest, options.peers, options.rounds)
        if options.list:
            return print(*jobs, *cases.TABLES, sep="\n")
        patterns = []
        for word in options.rows or ([] if options.keep else ["*"]):
            patterns += [case.name for case in cases.TABLES.get(word, [])] or [word]
        for pattern in patterns:
            if not fnmatch.filter(jobs, pattern):
                parser.error(f"no row is called {pattern!r}; the rows are {', '.join(jobs)}")
        chosen = [name for name in jobs if any(fnmatch.fnmatch(name, p) for p in patterns)]
        for number, name in enumerate(chosen, 1):
            print(f"[{number}/{len(chosen)}] {name}", end="", file=sys.stderr, flush=True)
            start = time.perf_counter()
            try:
                results[name] = jobs[name]()
            except RuntimeError as error:  # the process has printed its traceback
                failures.append(f"{name}: {error}")
                results.pop(name, None)
            print(f", {time.perf_counter() - start:.0f} s", file=sys.stderr)
        results["versions"] |= contest.versions

    parts = report.sections(results)
    print(*(f"\n## {name}\n\n{text}" for name, text in parts.items()), sep="")
    RESULTS.parent.mkdir(exist_ok=True)
    RESULTS.write_text(json.dumps(results))
    parts = report.whole(results)
    if options.docs:
        report.fill(parts)
    if {"operations", "programs", "sweep"} <= set(parts):
        chart = CHART if options.docs else RESULTS.with_suffix(".svg")
        output("chart", RESULTS, chart, home=PEERS)
        print(f"The chart is {chart.relative_to(ROOT)}.")
    if failures:
        sys.exit("These rows failed:\n" + "\n".join(failures))


if __name__ == "__main__":
    main()
