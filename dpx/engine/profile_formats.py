"""A profile's records, as a table and as a trace for Perfetto."""

import json
import os
from collections import Counter, defaultdict
from typing import Any, NamedTuple

_MOST_ROWS = 30
_LONGEST_NAME = 48


class Record(NamedTuple):
    """One piece of work. `start` is in seconds from the profile's, and `place` is where it ran."""

    kind: str
    name: str
    line: str
    place: str
    start: float
    seconds: float
    nbytes: int


def _time(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} us"


def _rate(nbytes: int, seconds: float) -> str:
    return f"{nbytes / seconds / 1e9:.2f}" if nbytes and seconds else ""


def table(records: list[Record], elapsed: float) -> str:
    """Return a row for each piece of work on each line, the costliest first."""
    groups: defaultdict[tuple[str, str, str], list[Record]] = defaultdict(list)
    kinds: Counter[str] = Counter()
    for record in records:
        groups[record.kind, record.name, record.line].append(record)
        kinds[record.kind] += record.seconds  # type: ignore[assignment]
    totals = ", ".join(f"{kind} {_time(seconds)}" for kind, seconds in kinds.most_common())
    lines = [f"{_time(elapsed)} in all: {totals or 'no work was recorded'}"]
    costs = [(sum(x.seconds for x in group), key) for key, group in groups.items()]
    costs.sort(reverse=True)
    rows = [("Time", "Share", "Count", "GB/s", "Kind", "Name", "Line")] if costs else []
    for seconds, key in costs[:_MOST_ROWS]:
        (kind, name, line), group = key, groups[key]
        rate = _rate(sum(x.nbytes for x in group), seconds)
        name = name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 3]}..."
        line = line.removeprefix(os.getcwd() + os.sep)
        rows.append(
            (_time(seconds), f"{seconds / elapsed:.0%}", str(len(group)), rate, kind, name, line)
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, ">>>><<<", widths, strict=True)
        lines.append("  ".join(f"{text:{side}{width}}" for text, side, width in cells).rstrip())
    if rest := costs[_MOST_ROWS:]:
        lines.append(f"and {len(rest)} more rows, of {_time(sum(x for x, _ in rest))} together")
    return "\n".join(lines)


def write_trace(records: list[Record], path: str | os.PathLike[str]) -> None:
    """Write records, which are in the order of their starts, with a track for each place.

    Slices on one track must nest, so a place has a further track for those that only overlap.
    """
    events: list[dict[str, Any]] = [
        {"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "dpx"}}
    ]
    tracks: defaultdict[str, list[tuple[int, list[int]]]] = defaultdict(list)  # with open ends
    for record in records:
        start, duration = max(round(record.start * 1e9), 0), round(record.seconds * 1e9)
        for track, ends in tracks[record.place]:  # noqa: B007
            while ends and ends[-1] <= start:
                ends.pop()
            if not ends or start + duration <= ends[-1]:
                break
        else:
            track, ends = 2 + sum(map(len, tracks.values())), []
            tracks[record.place].append((track, ends))
            named = {"name": "thread_name", "args": {"name": record.place}}
            events.append({"ph": "M", "pid": 1, "tid": track, **named})
        ends.append(start + duration)
        details: dict[str, Any] = {"line": record.line}
        if rate := _rate(record.nbytes, record.seconds):
            details |= {"bytes": record.nbytes, "GB/s": float(rate)}
        where = {"ph": "X", "pid": 1, "tid": track, "ts": start / 1e3, "dur": duration / 1e3}
        events.append({**where, "cat": record.kind, "name": record.name, "args": details})
    with open(path, "w") as file:
        file.write(json.dumps({"traceEvents": events}))
