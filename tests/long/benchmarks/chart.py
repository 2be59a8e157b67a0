"""The chart of throughput and latency."""

from statistics import median

import matplotlib
from matplotlib.figure import Figure

from tests.long.benchmarks.report import number, say

_COLOURS = {"Cashout": "#0b7a53", "Textbook": "#c2570c", "DBOS": "#5b4bc4", "Ceiling": "#8a8f98"}


def draw(path, peaks, p50, p99):
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    left, right = figure.subplots(ncols=2, width_ratios=(2, 3))
    _draw_peaks(left, peaks)
    _draw_latency(right, p50, p99)
    for axes in (left, right):
        axes.spines[["top", "right"]].set_visible(False)
    path.parent.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "cashout"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
    say(f"The chart is in {path}")


def _draw_peaks(axes, peaks):
    names = sorted(peaks, key=lambda name: median(peaks[name]))
    medians = [median(peaks[name]) for name in names]
    bars = axes.barh(names, medians, color=[_COLOURS[name] for name in names])
    axes.bar_label(bars, [number(each) for each in medians], padding=4)
    axes.set(title="Peak commits a second", xlim=(0, 1.25 * medians[-1]), xticks=[])
    axes.spines["bottom"].set_visible(False)


def _draw_latency(axes, p50, p99):
    for name in dict.fromkeys(name for name, _ in p50):
        rates = [rate for each, rate in p50 if each == name]
        for figures, style, label in ((p50, "o-", "median"), (p99, "o:", "p99")):
            times = [median(figures[name, rate]) for rate in rates]
            axes.plot(rates, times, style, color=_COLOURS[name], ms=4, label=f"{name}, {label}")
    axes.set(title="Time to the answer", xlabel="Taps a second", ylabel="ms")
    axes.set(xscale="log", yscale="log")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:,.0f}")
        axis.set_minor_formatter("")
    axes.grid(which="both", color="#eeeeee")
    axes.legend(frameon=False, fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))
