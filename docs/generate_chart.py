"""Draw docs/speed.svg from the survey's table in docs/benchmarks.md."""

import re
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

FOLDER = Path(__file__).parent
SERIES = [
    ("Real, k=10", "tab:blue", "o"),
    ("Real, k=100", "tab:blue", "s"),
    ("Large, k=10", "tab:orange", "o"),
    ("Large, k=100", "tab:orange", "s"),
]


def ratios():
    """For each row of the table under "Fitting", its name and a ratio or None for each series."""
    section = (FOLDER / "benchmarks.md").read_text("utf-8").split("### Fitting")[1].split("###")[0]
    for row in re.findall(r"^\|(.*)\|$", section, re.M)[2:]:
        name, peer, *cells = map(str.strip, row.replace("`", "").split("|"))
        found = (re.search(r"([\d.]+)x", cell) for cell in cells)
        yield f"{name} / {peer}", [match and float(match[1]) for match in found]


def draw():
    names, rows = zip(*ratios(), strict=True)
    figure = Figure(figsize=(8, 1.2 + 0.3 * len(names)), layout="constrained")
    axes = figure.subplots()
    for values, (label, colour, marker) in zip(zip(*rows, strict=True), SERIES, strict=True):
        face = colour if marker == "o" else "none"
        axes.plot(values, names, marker, color=colour, markerfacecolor=face, label=label)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="Times faster than the peer", ylim=(len(names) - 0.5, -0.5))
    axes.set_xticks(ticks := [0.5, 1, 2, 5, 10, 20, 50, 100], map(str, ticks))
    axes.grid(color="0.9")
    figure.legend(loc="outside upper right", ncols=4, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "dyadica"}):
        figure.savefig(FOLDER / "speed.svg", metadata={"Date": None, "Creator": None})
    return figure


if __name__ == "__main__":
    draw()
