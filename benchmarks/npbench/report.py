"""Turns the programs' findings into Markdown."""

import statistics
from typing import Any

from benchmarks.report import duration, named, ratio, table

Row = dict[str, dict[str, Any]]  # each port's findings


def best(row: Row, library: str) -> str | None:
    """Return a library's fastest port among those that are right."""
    ports = [port for port in row if port.startswith(library)]
    right = [port for port in ports if "seconds" in row[port] and "error" not in row[port]]
    return min(right, key=lambda port: row[port]["seconds"], default=None)


def speed_up(row: Row, peer: str) -> float | None:
    """Return a peer's time over dpx's, if both are right."""
    port = best(row, peer)
    return row[port]["seconds"] / row["dpx"]["seconds"] if port and best(row, "dpx") else None


def way(found: dict[str, Any]) -> str:
    """Return how dpx ran a program, in a few words."""
    first, _, rest = found.get("explain", "").partition("\n")
    words = "replayed" if " is replayed" in first else "live" if first else ""
    words += ", partly on the host" * ("On the host:" in rest)
    if chaotic := found.get("chaotic"):
        words += f"; {' and '.join(chaotic)} cannot be checked, being chaotic"
    return "; ".join(filter(None, [words, found.get("error", "").replace("|", "/")[:160]]))


def cells(name: str, row: Row, peers: list[str]) -> list[str]:
    """Return a program's line of the table."""
    found = row["dpx"]
    times = [duration(found[key]) if key in found else "" for key in ("first", "seconds")]
    ratios = [ratio(value) if (value := speed_up(row, peer)) else "" for peer in peers]
    return [name, *times, *ratios, way(found)]


def programs(rows: dict[str, Row], peers: list[str]) -> str:
    """Return the table of every program."""
    header = ["Program", "First call", "Warm", *(f"Over {named(peer)}" for peer in peers), "Ran"]
    return table(header, (cells(name, row, peers) for name, row in rows.items()))


def summary(rows: dict[str, Row], peers: list[str]) -> str:
    """Return the counts, the means and the extremes."""
    right = {name: row["dpx"] for name, row in rows.items() if best(row, "dpx")}
    on_host = sum("On the host:" in found.get("explain", "") for found in right.values())
    text = f"{len(right)} of {len(rows)} programs are right, {on_host} with a part on the host."
    if not right:
        return f"{text}\n"
    firsts = {name: found["first"] for name, found in right.items()}
    slowest = max(firsts, key=firsts.__getitem__)
    text += (
        f"\nWith an empty cache, the median first call takes "
        f"{duration(statistics.median(firsts.values()))}, and the longest "
        f"{duration(firsts[slowest])} ({slowest}).\n\n"
    )
    lines = []
    for peer in peers:
        if ups := {name: up for name, row in rows.items() if (up := speed_up(row, peer))}:
            ends = (pick(ups, key=ups.__getitem__) for pick in (min, max))
            ahead = f"{sum(up > 1 for up in ups.values())} of {len(ups)}"
            mean = ratio(statistics.geometric_mean(ups.values()))
            lines.append([named(peer), mean, ahead, *(f"{ratio(ups[n])} ({n})" for n in ends)])
    return text + table(["Speed-up over", "Geometric mean", "Ahead on", "Worst", "Best"], lines)
