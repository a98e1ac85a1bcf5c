"""Matplotlib figures. Made without pyplot, they need no screen and need not be closed."""

import io
import textwrap
from collections.abc import Sequence
from typing import TypedDict

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.container import BarContainer
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dyadica.report.views.colours import BLUE, GREY, SHAPES, colour_of, shape_of


class _Literal(TypedDict):
    parse_math: bool
    usetex: bool


LITERAL: _Literal = {"parse_math": False, "usetex": False}  # "$5 to $9" is no formula


class Picture(Figure):
    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def for_notebooks(figure: Figure) -> Figure:
    """The same figure, which a notebook now shows even if pyplot was never imported."""
    figure.__class__ = Picture
    return figure


def _short(text: str, length: int = 30) -> str:
    text = "".join(c if c.isprintable() else " " for c in text[: length + 1])
    return text if len(text) <= length else text[: length - 1] + "…"


def _panels(
    titles: Sequence[str], width: float, height: float, across: int = 5, **shared: object
) -> tuple[Figure, list[Axes]]:
    across = -(-len(titles) // -(-len(titles) // across))  # rows of even length
    down = -(-len(titles) // across)
    figure = for_notebooks(Figure((across * width, down * height), layout="constrained"))
    panels = [figure.add_subplot(down, across, at + 1, **shared) for at in range(len(titles))]
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(_short(title, int(9 * width)), loc="left", fontsize=10, **LITERAL)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
    return figure, panels


def _single(title: str, width: float = 7, height: float = 4) -> tuple[Figure, Axes]:
    figure, (axes,) = _panels([title], width, height)
    return figure, axes


def _bars(
    axes: Axes, labels: Sequence[str], values: Sequence[float], colours: str | list[str] = BLUE
) -> BarContainer:
    drawn = axes.barh(range(len(labels)), values, color=colours)
    axes.set_yticks(range(len(labels)), list(map(_short, labels)), **LITERAL)
    axes.tick_params(axis="y", length=0)
    axes.invert_yaxis()
    return drawn


def bars(table: pl.DataFrame, width: float = 2.6) -> Figure:
    """A panel for each row's `title`, with its lists of `labels` and `values`."""
    height = 0.7 + 0.2 * max(map(len, table["labels"]))
    figure, panels = _panels(table["title"].to_list(), width, height, int(13 / width))
    for axes, row in zip(panels, table.iter_rows(named=True), strict=True):
        _bars(axes, row["labels"], row["values"])
        axes.xaxis.set_major_locator(MaxNLocator(3))
    return figure


def bubble_map(groups: pl.DataFrame) -> Figure:
    """From `number`, `x`, `y`, `radius` and `label`."""
    figure, axes = _single("Neighbours have similar words; area is share", 8, 8)
    for number, x, y, radius, label in groups["number", "x", "y", "radius", "label"].rows():
        axes.add_patch(Circle((x, y), radius, facecolor=BLUE + "30", edgecolor=BLUE))
        words = textwrap.wrap(_short(label), 12) if radius > 0.07 else []
        text = "\n".join([str(number), *words])
        axes.text(x, y, text, ha="center", va="center", fontsize=8, **LITERAL)
    axes.set(xlim=(-1.02, 1.02), ylim=(-1.02, 1.02), aspect=1)
    axes.set_axis_off()
    return figure


def heat_map(weights: np.ndarray, labels: Sequence[str]) -> Figure:
    """Documents across, groups down."""
    figure, axes = _single("Documents' mixtures", 10, 1.5 + 0.22 * min(len(labels), 100))
    reach, signed = np.abs(weights).max(initial=1e-9), bool((weights < 0).any())
    scale = {"cmap": "PuOr" if signed else "Blues", "vmin": -reach * signed, "vmax": reach}
    image = axes.imshow(weights.T, aspect="auto", interpolation="nearest", **scale)
    rows = range(0, len(labels), -(-len(labels) // 100))
    axes.set_yticks(rows, [_short(labels[row]) for row in rows], **LITERAL)
    axes.set(xticks=[], xlabel=f"{len(weights):,} documents, in order of their largest weight")
    figure.colorbar(image, label="weight")
    return figure


def trends(periods: pl.DataFrame, shares: np.ndarray, titles: Sequence[str]) -> Figure:
    """A panel for each row of shares, all on one scale. A `period` that `follows` none is apart."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    figure, panels = _panels(titles, 2.6, 1.7, ylim=(0, 1.08 * shares.max() or 1))
    days, gaps = periods["period"].to_numpy(), np.flatnonzero(~periods["follows"].to_numpy())
    days = np.insert(days, gaps, days[gaps])
    for axes, line in zip(panels, shares, strict=True):
        axes.plot(days, np.insert(line, gaps, np.nan), ".-", color=BLUE)
        axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
        axes.xaxis.set_major_locator(ticks := AutoDateLocator(minticks=2, maxticks=5))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(ticks))
    return figure


def convergence(curves: dict[str, pl.DataFrame]) -> Figure:
    figure, panels = _panels(list(curves), 5, 3.2)
    for axes, curve in zip(panels, curves.values(), strict=True):
        axes.plot(curve["iteration"], curve["loss"], ".-", color=BLUE, markersize=3)
        axes.set(xlabel="iteration", ylabel="loss")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def long_tail(tail: pl.DataFrame) -> Figure:
    """From `rank` and `share`."""
    figure, axes = _single("The long tail")
    axes.fill_between(tail["rank"], tail["share"], color=BLUE, alpha=0.15)
    axes.plot(tail["rank"], tail["share"], color=BLUE)
    axes.set(yscale="log", xlabel="items, most popular first", ylabel="share of all choices")
    return figure


def evaluation(scores: pl.DataFrame) -> Figure:
    """From `metric`, `model`, `value`, `baseline` and `baseline_value`."""
    figure, panels = _panels(scores["metric"].to_list(), 3.6, 1.4, 2)
    for axes, row in zip(panels, scores.iter_rows(named=True), strict=True):
        values = row["value"], row["baseline_value"]
        drawn = _bars(axes, [row["model"], row["baseline"]], values, [BLUE, GREY])
        axes.bar_label(drawn, fmt="%.3f", padding=3, fontsize=9)
        axes.set(xticks=[], xlim=(0, 1.25 * max(values) or 1))
    return figure


def graph(nodes: pl.DataFrame, edges: pl.DataFrame) -> Figure:
    """Nodes have `x`, `y` and `community`; an edge's `source` and `target` are their rows."""
    figure, axes = _single("Communities", 8, 8)
    ends = nodes["x", "y"].to_numpy()[edges["source", "target"].to_numpy()]
    axes.add_collection(LineCollection(list(ends), colors=GREY, linewidths=0.4, zorder=0))
    size = float(np.clip(8000 / len(nodes), 12, 70))
    for (number,), members in nodes.group_by("community", maintain_order=True):
        x, y = members["x"].to_numpy(), members["y"].to_numpy()
        marker = SHAPES[shape_of(number)]
        axes.scatter(
            x, y, size, colour_of(number), marker=marker, edgecolors="white", linewidths=0.5
        )
        box = {"boxstyle": "round", "facecolor": "white", "edgecolor": GREY, "alpha": 0.85}
        axes.text(
            (x.min() + x.max()) / 2,
            (y.min() + y.max()) / 2,
            str(number),
            ha="center",
            va="center",
            bbox=box,
        )
    axes.set_axis_off()
    return figure
