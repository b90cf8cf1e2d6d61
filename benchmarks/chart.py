"""Draws the results: `python -m benchmarks.chart RESULTS.json CHART.svg`. It needs Matplotlib."""

import json
import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmarks import cases
from benchmarks.report import fastest, medians, named, ratio

AHEAD, BEHIND, GREY = "#1f6fb2", "#c8553d", "#555555"


def speed_ups(axes, results):
    rows = [case for case in cases.OPERATIONS + cases.PROGRAMS if case.name in results]
    for place, case in enumerate(rows):
        times = medians(results[case.name]["times"])
        if (peer := fastest(times)) is None:
            continue
        speed = times[peer] / times["dpx"]
        axes.barh(place, speed - 1, left=1, height=0.7, color=AHEAD if speed >= 1 else BEHIND)
        axes.text(max(speed, 1) * 1.08, place, f"{ratio(speed)} {named(peer)}", va="center")
    axes.set_yticks(range(len(rows)), [case.title.replace("`", "") for case in rows])
    axes.set(xscale="log", title="dpx's speed over the fastest peer, all reusing memory")
    axes.set_xlim(right=axes.get_xlim()[1] * 4)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.axvline(1, color=GREY, linewidth=0.8)
    axes.invert_yaxis()


def sweep(axes, results):
    for colour, (title, rows) in enumerate(results.get("sweep", {}).items()):
        for name, style in (("dpx", "-"), ("numpy", ":")):
            times = [medians(row["times"])[name] for row in rows]
            label = title.replace("`", "") if name == "dpx" else None
            axes.loglog(cases.SIZES, times, style, color=f"C{colour}", label=label)
    axes.set(xlabel="elements", ylabel="seconds", title="dpx (solid) and NumPy (dotted)")
    if "sweep" in results:
        axes.legend(frameon=False)
    axes.minorticks_off()


def main():
    results = json.loads(Path(sys.argv[1]).read_text())
    matplotlib.rcParams.update({"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "dpx"})
    figure = Figure(figsize=(11, 4.6), layout="constrained")
    for draw, axes in zip(
        (speed_ups, sweep), figure.subplots(1, 2, width_ratios=(4, 3)), strict=True
    ):
        draw(axes, results)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel(results["machine"], color=GREY, fontsize=8)
    figure.savefig(sys.argv[2], metadata={"Date": None})


if __name__ == "__main__":
    main()
