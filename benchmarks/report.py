"""Turns measurements into Markdown, and puts it between the marks in the manual."""

import itertools
import re
import statistics
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from benchmarks import cases
from benchmarks.cases import DEFAULT
from benchmarks.operations import ROOT

Results = dict[str, Any]
Times = dict[str, float]

PAGES = [ROOT / "docs" / "performance.md", ROOT / "docs" / "timings.md", ROOT / "README.md"]
NAMES = {
    **{"numpy": "NumPy", "numba": "Numba", "jax": "JAX", "pyopencl": "PyOpenCL"},
    **{"floor": "the floor", "bare": "a bare submit", "fastest": "the fastest peer of each"},
    "cupy": "CuPy",
}


def named(name: str) -> str:
    """Return a contender's name as it is printed."""
    return NAMES.get(library := name.removesuffix(DEFAULT), library)


def duration(seconds: float) -> str:
    """Return a time to three figures."""
    scale, unit = (
        (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 9.995e-4 else (1e6, "us")
    )
    return f"{seconds * scale:.3g} {unit}"


def ratio(value: float) -> str:
    """Return a ratio to as many figures as mean anything."""
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}x"


def medians(times: dict[str, list[float]]) -> Times:
    """Return each contender's median time."""
    return {name: statistics.median(samples) for name, samples in times.items()}


def fastest(times: Times, default: bool = False) -> str | None:
    """Return the fastest of the peers with either allocator, or only with the default one."""
    peers = [name for name in times if name.removesuffix(DEFAULT) in (*cases.PEERS, "dpctl")]
    peers = [name for name in peers if name.endswith(DEFAULT) or not default]
    return min(peers, key=times.__getitem__, default=None)


def speed_up(times: Times, over: str = "fastest", default: bool = False) -> float | None:
    """Return the time of a peer, or of the fastest, over dpx's; `default` is as in `fastest`."""
    among = {
        name: t for name, t in times.items() if over in ("fastest", name.removesuffix(DEFAULT))
    }
    return times[peer] / times["dpx"] if (peer := fastest(among, default)) else None


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table, or nothing if there are no rows."""
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) if len(lines) > 2 else ""


def _summary(rows: Iterable[tuple[str, Times]]) -> str:
    """Return dpx's time and its ratios; columns that would be empty are left out."""
    lines = [["Case", "dpx", "Fastest peer", "Speed-up", "Default allocator", "Time over floor"]]
    for title, times in rows:
        ours, peer, plain = times["dpx"], fastest(times), fastest(times, default=True)
        floor = times.get("floor") or times.get("bare")
        lines.append(
            [
                title,
                duration(ours),
                f"{named(peer)}, {duration(times[peer])}" if peer else "",
                ratio(times[peer] / ours) if peer else "",
                f"{ratio(times[plain] / ours)} {named(plain)}" if plain else "",
                ratio(ours / floor) if floor else "",
            ]
        )
    columns = [column for column in zip(*lines, strict=True) if any(column[1:])]
    header, *body = list(zip(*columns, strict=True)) or [()]
    return table(header, body)


def _measured(results: Results, listed: Iterable[cases.Case]) -> list[tuple[str, Any]]:
    return [(case.title, results[case.name]) for case in listed if case.name in results]


def _times(results: Results, listed: Iterable[cases.Case]) -> list[tuple[str, Times]]:
    return [(title, medians(row["times"])) for title, row in _measured(results, listed)]


def _mean(rows: list[tuple[str, Times]], over: str = "fastest") -> str:
    """Return the geometric mean of the speed-ups, both ways, if every row has the peer."""
    both = [[speed_up(times, over, default) for _, times in rows] for default in (False, True)]
    if not (rows and all(both[0] + both[1])):
        return ""
    return "{} ({})".format(*(ratio(statistics.geometric_mean(ups)) for ups in both))


def _programs(results: Results) -> str:
    rows = _times(results, cases.PROGRAMS)
    means = [
        f"{mean} over {named(name)}"
        for name in (*cases.PEERS, "fastest")
        if (mean := _mean(rows, name))
    ]
    note = f"\nGeometric means, with the default allocator's in brackets: {', '.join(means)}.\n"
    return _summary(rows) + note * bool(means)


def _headlines(results: Results) -> str:
    programs = _times(results, cases.PROGRAMS)
    if not ({"mod", "chain"} <= set(results) and _mean(programs, "numpy")):
        return ""
    mod, chain = ([("", medians(results[name]["times"]))] for name in ("mod", "chain"))
    rows = {
        "int64 `x % 347`, 10^7 elements": mod,
        "the `wave` above, float64, 10^7 elements": chain,
        f"{len(programs)} whole programs under `dpx.jit`, geometric mean": programs,
    }
    header = ["Speed-up over", "NumPy", "the fastest peer"]
    return table(header, ([title, _mean(x, "numpy"), _mean(x)] for title, x in rows.items()))


def _by_contender(results: Results, key: str, names: list[str], cell: Callable[[Any], str]) -> str:
    rows = _measured(results, itertools.chain(*cases.TABLES.values()))
    return table(
        ["Case", *map(named, names)],
        (
            [title, *(cell(row[key][n]) if n in row[key] else "" for n in names)]
            for title, row in rows
        ),
    )


def _with_spread(samples: list[float]) -> str:
    low, middle, high = statistics.quantiles(samples, method="inclusive")
    return f"{duration(middle)} ±{(high - low) / 2 / middle:.0%}"


def _sweep(results: Results) -> str:
    columns, notes = {}, []
    for title, rows in results.get("sweep", {}).items():
        times = [medians(row["times"]) for row in rows]
        columns[title] = [f"{duration(t['dpx'])}, {_mean([('', t)])}" for t in times]
        ahead = len(list(itertools.takewhile(lambda t: speed_up(t) > 1, times[::-1])))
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
    versions = ", ".join(f"{named(name)} {v}" for name, v in results["versions"].items())
    reusing, plain = ["dpx", *cases.PEERS], [peer + DEFAULT for peer in cases.PEERS]
    parts = {
        "machine": f"Measured on {results['machine']}, with {versions}.\n" if versions else "",
        "times": _by_contender(results, "times", [*reusing, "floor", "bare"], _with_spread),
        "default times": _by_contender(results, "times", plain, _with_spread),
        "memory": _by_contender(results, "memory", ["dpx", *plain], lambda n: f"{n / 1e6:.0f}"),
        "operations": _summary(_times(results, cases.OPERATIONS)),
        "programs": _programs(results),
        "variants": _summary(_times(results, cases.VARIANTS)),
        "sweep": _sweep(results),
        **{
            name: _summary((titles[step], medians(x)) for step, x in results.get(name, {}).items())
            for name, titles in (("startup", cases.STARTUP), ("casters", cases.CASTERS))
        },
        **{name: results.get(name, "") for name in (*cases.MODULES, "gpu")},
        "headlines": _headlines(results),
    }
    return {name: text for name, text in parts.items() if text}


def whole(results: Results) -> dict[str, str]:
    """Return the parts that lack no row."""
    parts = sections(results)
    for name, listed in cases.TABLES.items():
        if len(_measured(results, listed)) < len(listed):
            summaries = ("machine", "headlines") if name != "variants" else ()
            for part in (name, "times", "default times", "memory", *summaries):
                parts.pop(part, None)
    return parts


def fill(parts: dict[str, str], pages: Sequence[Path] = PAGES) -> None:
    """Put each part between its `<!-- name -->` and `<!-- /name -->`, on the page with those."""
    for name, text in parts.items():
        marks = re.compile(rf"(<!-- {name} -->\n).*(<!-- /{name} -->)", re.S)
        page = next((page for page in pages if marks.search(page.read_text())), None)
        if page is None:
            raise ValueError(f"no page has a <!-- {name} --> ... <!-- /{name} --> to fill")
        before, opening, closing, after = marks.split(page.read_text())
        page.write_text(f"{before}{opening}\n{text.strip()}\n\n{closing}{after}")
