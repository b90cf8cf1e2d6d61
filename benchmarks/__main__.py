"""Measure dpx beside its peers, print the tables and draw the chart."""

import argparse
import fnmatch
import functools
import json
import sys
import time

import dpx
from benchmarks import cases, casters, measure, report
from benchmarks.environments import NVIDIA, PEERS, output
from benchmarks.operations import ROOT

RESULTS = ROOT / "build" / "benchmarks.json"
PAGE = ROOT / "docs" / "performance.md"


def _sweep(contest, rounds):
    return {
        title: [contest.run(make(size), ["dpx", "numpy"], rounds) for size in cases.SIZES]
        for title, make in cases.SWEEPS.items()
    }


def _casters():
    times = casters.measure(*casters.build())
    return {case: {name: [best] for name, best in row.items()} for case, row in times.items()}


def _jobs(contest, peers, rounds):
    """Return what measures each row, by name."""
    jobs = {
        case.name: functools.partial(contest.run, case, ["dpx", *peers, *case.references], rounds)
        for case in cases.OPERATIONS + cases.PROGRAMS + cases.VARIANTS
    }
    jobs["sweep"] = lambda: _sweep(contest, rounds)
    jobs["startup"] = lambda: measure.startup(min(rounds, 5))
    jobs["casters"] = _casters
    jobs["pipeline"] = lambda: output("pipeline")
    if dpx.get_devices(backend="cuda"):
        jobs["gpu"] = lambda: output("gpu", home=NVIDIA)
    return jobs


def _options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", help="names or patterns, as in 'matmul*'; by default all")
    add("--list", action="store_true", help="list the rows")
    add("--peers", nargs="*", choices=cases.PEERS, default=cases.PEERS, help="only these peers")
    add("--rounds", type=int, default=5, help="turns for each contender (default: 5)")
    add(
        "--keep", action="store_true", help="keep the last run's other rows; without rows, run none"
    )
    add("--docs", action="store_true", help="write the tables and the chart into docs/")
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
            return print(*jobs, sep="\n")
        patterns = options.rows or ([] if options.keep else ["*"])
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
    if options.docs or not options.rows:
        chart = (PAGE if options.docs else RESULTS).with_suffix(".svg")
        output("chart", RESULTS, chart, home=PEERS)
        print(f"The chart is {chart.relative_to(ROOT)}.")
    if options.docs:
        PAGE.write_text(report.fill(PAGE.read_text(), parts))
    if failures:
        sys.exit("These rows failed:\n" + "\n".join(failures))


if __name__ == "__main__":
    main()
