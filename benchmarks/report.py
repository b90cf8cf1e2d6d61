"""Turns measurements into Markdown, and puts it between the marks in docs/performance.md."""

import itertools
import re
import statistics
from collections.abc import Iterable, Sequence
from typing import Any

from benchmarks import cases
from benchmarks.cases import Case, Goal

Results = dict[str, Any]

NAMES = {
    **{"numpy": "NumPy", "numba": "Numba", "jax": "JAX", "pyopencl": "PyOpenCL"},
    **{"floor": "the floor", "bare": "a bare submit", "fastest": "the fastest peer"},
}


def named(name: str) -> str:
    """Return a contender's name as it is printed."""
    return NAMES.get(name, name)


def duration(seconds: float) -> str:
    """Return a time to three figures."""
    scale, unit = (
        (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 9.995e-4 else (1e6, "us")
    )
    return f"{seconds * scale:.3g} {unit}"


def ratio(value: float) -> str:
    """Return a ratio to as many figures as mean anything."""
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}x"


def medians(times: dict[str, list[float]]) -> dict[str, float]:
    """Return each contender's median time."""
    return {name: statistics.median(samples) for name, samples in times.items()}


def fastest(times: dict[str, float]) -> str | None:
    """Return the fastest of the peers."""
    peers = [name for name in times if name in (*cases.PEERS, "dpctl")]
    return min(peers, key=times.__getitem__, default=None)


def verdict(goal: Goal, times: dict[str, float]) -> str:
    """Return a target, whether it holds, and the figure that decides it."""
    if goal.seconds is not None:
        wanted, holds, got = duration(goal.seconds), times["dpx"] <= goal.seconds, ""
    else:
        other = fastest(times) if goal.against == "fastest" else goal.against
        wanted = f"{goal.speed:g}x {named(goal.against)}"
        if other not in times:
            return f"{wanted}: not measured"
        speed = times[other] / times["dpx"]
        holds, got = speed >= goal.speed, f" ({ratio(speed)})"
        if other in ("floor", "bare"):
            wanted, got = f"within {1 / goal.speed:g}x {named(other)}", f" ({ratio(1 / speed)})"
    return f"{wanted}: {'holds' if holds else '**missed**'}{got}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table, or nothing if there are no rows."""
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) if len(lines) > 2 else ""


def _summary(rows: list[tuple[str, dict[str, list[float]], Sequence[Goal]]]) -> str:
    """Return dpx's time and its ratios; columns that would be empty are left out."""
    lines = [["Case", "dpx", "Fastest peer", "Speed-up", "Time over floor", "Target"]]
    for title, samples, goals in rows:
        times = medians(samples)
        ours, peer = times["dpx"], fastest(times)
        lines.append(
            [
                title,
                duration(ours),
                f"{named(peer)}, {duration(times[peer])}" if peer else "",
                ratio(times[peer] / ours) if peer else "",
                ratio(ours / times["floor"]) if "floor" in times else "",
                "; ".join(verdict(goal, times) for goal in goals),
            ]
        )
    columns = [column for column in zip(*lines, strict=True) if any(column[1:])]
    header, *body = list(zip(*columns, strict=True)) or [()]
    return table(header, body)


def _measured(results: Results, listed: Iterable[Case]) -> list[tuple[Case, Any]]:
    return [(case, results[case.name]) for case in listed if case.name in results]


def _cases(results: Results, listed: list[Case]) -> str:
    return _summary([(c.title, row["times"], c.goals) for c, row in _measured(results, listed)])


def _programs(results: Results) -> str:
    rows = [medians(row["times"]) for _, row in _measured(results, cases.PROGRAMS)]
    text = _cases(results, cases.PROGRAMS)
    if len(rows) < len(cases.PROGRAMS) or not all(map(fastest, rows)):
        return text
    rows = [{**times, "fastest": times[fastest(times)]} for times in rows]
    means = (
        f"{ratio(statistics.geometric_mean(t[name] / t['dpx'] for t in rows))} over {named(name)}"
        for name in (*cases.PEERS, "fastest")
        if all(name in times for times in rows)
    )
    return f"{text}\nThe geometric mean of the speed-ups is {', '.join(means)} of each row.\n"


def _by_contender(results: Results, key: str, names: Sequence[str], cell: Any) -> str:
    rows = _measured(results, cases.OPERATIONS + cases.PROGRAMS + cases.VARIANTS)
    return table(
        ["Case", *map(named, names)],
        (
            [c.title, *(cell(row[key][n]) if n in row[key] else "" for n in names)]
            for c, row in rows
        ),
    )


def _with_spread(samples: list[float]) -> str:
    low, middle, high = statistics.quantiles(samples, method="inclusive")
    return f"{duration(middle)} ±{(high - low) / 2 / middle:.0%}"


def _sweep(results: Results) -> str:
    columns, notes = {}, []
    for title, rows in results.get("sweep", {}).items():
        times = [medians(row["times"]) for row in rows]
        columns[title] = [f"{duration(t['dpx'])} ({ratio(t['numpy'] / t['dpx'])})" for t in times]
        ahead = len(list(itertools.takewhile(lambda t: t["dpx"] < t["numpy"], times[::-1])))
        lead = f"is ahead from {cases.SIZES[-ahead]:,} elements on" if ahead else "ends behind"
        memory = rows[-1]["memory"]["dpx"] / max(rows[-2]["memory"]["dpx"], 1)
        growth = f"{ratio(times[-1]['dpx'] / times[-2]['dpx'])} the time and {ratio(memory)}"
        notes.append(f"- {title}: dpx {lead}. The last tenfold step costs {growth} the memory.\n")
    if not columns:
        return ""
    lines = zip((f"{size:,}" for size in cases.SIZES), *columns.values(), strict=True)
    return "".join([table(["Elements", *columns], lines), "\n", *notes])


def sections(results: Results) -> dict[str, str]:
    """Return the Markdown of each part that was measured."""
    fixed = [
        (cases.STARTUP[step][0], times, cases.STARTUP[step][1])
        for step, times in results.get("startup", {}).items()
    ]
    fixed += (
        (cases.CASTERS[step][0], times, cases.CASTERS[step][1])
        for step, times in results.get("casters", {}).items()
    )
    versions = ", ".join(f"{named(name)} {v}" for name, v in results["versions"].items())
    everyone = ("dpx", *cases.PEERS)
    parts = {
        "machine": f"Measured on {results['machine']}, with {versions}.\n" if versions else "",
        "operations": _cases(results, cases.OPERATIONS),
        "fixed": _summary(fixed),
        "programs": _programs(results),
        "variants": _cases(results, cases.VARIANTS),
        "sweep": _sweep(results),
        "pipeline": results.get("pipeline", ""),
        "gpu": results.get("gpu", ""),
        "times": _by_contender(results, "times", (*everyone, "floor", "bare"), _with_spread),
        "memory": _by_contender(results, "memory", everyone, lambda size: f"{size / 1e6:.0f}"),
    }
    return {name: text for name, text in parts.items() if text}


def fill(page: str, parts: dict[str, str]) -> str:
    """Return a page with each part between its `<!-- name -->` and `<!-- /name -->`."""
    for name, text in parts.items():
        if (marks := re.search(rf"<!-- {name} -->\n(.*)<!-- /{name} -->", page, re.S)) is None:
            raise ValueError(f"the page has no <!-- {name} --> ... <!-- /{name} --> to fill")
        page = f"{page[: marks.start(1)]}\n{text.strip()}\n\n{page[marks.end(1) :]}"
    return page
