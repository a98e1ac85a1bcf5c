"""Pictures of factors: a montage, spectra with their maps, and a table's loadings.

Figures are made without pyplot, so they need no display and leave no global state.
"""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

MOST_MAPS, MOST_PANELS, BARS, LONGEST_LABEL = 24, 24, 10, 28


def _grid(count: int, most_across: int) -> tuple[int, int]:
    down = math.ceil(count / most_across)
    return down, math.ceil(count / down)


def _to_peak(factors: np.ndarray) -> np.ndarray:
    peaks = np.abs(factors).max(axis=1, keepdims=True)
    return factors / np.where(peaks > 0, peaks, 1)


def montage(factors: np.ndarray, shape: Sequence[int], *, whole: bool = False) -> Figure:
    """Factors x pixels as numbered tiles, each at its own full contrast.

    Parts are ink on white, and signed factors red (above zero) and blue. With `whole`, the
    factors are pictures themselves, and look it.
    """
    signed, (height, width) = bool((factors < 0).any()), shape[:2]
    tiles = _to_peak(factors).reshape(-1, *shape)
    tiles = (tiles + 1) / 2 if signed else tiles
    if len(shape) == 2:
        tiles = colormaps["RdBu_r" if signed else "gray" if whole else "gray_r"](tiles)[..., :3]
    down, across = _grid(len(tiles), math.ceil(math.sqrt(len(tiles) * height / width)))
    # One image for all the tiles: an Axes for each would take seconds to draw.
    gap = max(1, round(0.2 * max(height, width)))
    sheet = np.full((down * (height + gap) + gap, across * (width + gap) + gap, 3), 0.92)
    inches = min(16, max(8, 0.7 * max(down, across))) / max(sheet.shape[:2])
    figure = Figure((sheet.shape[1] * inches, sheet.shape[0] * inches))
    axes = figure.add_axes((0, 0, 1, 1))
    for number, tile in enumerate(tiles):
        row, column = divmod(number, across)
        top, left = gap + row * (height + gap), gap + column * (width + gap)
        sheet[top : top + height, left : left + width] = tile
        axes.text(left - 0.5, top - 0.5, str(number), fontsize=8, va="bottom", color="0.25")
    axes.imshow(sheet, interpolation="nearest")
    axes.set_axis_off()
    return figure


def spectra_and_maps(spectra: np.ndarray, maps: np.ndarray | None) -> Figure:
    """Each of the factors x bands, over its map from height x width x factors, if given."""
    signed, spectra = bool((spectra < 0).any()), _to_peak(spectra[:MOST_MAPS])
    (down, across), tall = _grid(len(spectra), 6), 1 if maps is None else 2
    figure = Figure((2.8 * across + 0.8, (2 if maps is None else 4.6) * down), layout="constrained")
    grid = figure.add_gridspec(down * tall, across, height_ratios=[1, 1.7][:tall] * down)
    for number, spectrum in enumerate(spectra):
        row, column = divmod(number, across)
        axes = figure.add_subplot(grid[row * tall, column])
        axes.plot(spectrum, color=f"C{number % 10}")
        axes.set(title=f"part {number}", xlabel="band", ylim=(-1.05 * signed, 1.05))
        axes.spines[["top", "right"]].set_visible(False)
        if maps is not None:
            top = np.abs(maps[..., number]).max() if signed else 1
            axes = figure.add_subplot(grid[row * tall + 1, column], xticks=[], yticks=[])
            colours = "RdBu_r" if signed else "viridis"
            image = axes.imshow(maps[..., number], colours, vmin=-top * signed, vmax=top)
            if signed or column == across - 1 or number == len(spectra) - 1:
                figure.colorbar(image, shrink=0.8, label="coordinate" if signed else "abundance")
    return figure


def loadings(factors: np.ndarray, names: Sequence[str]) -> Figure:
    """The strongest columns of each of the factors x columns, as bars."""
    factors = _to_peak(factors[:MOST_PANELS])
    (down, across), bars = _grid(len(factors), 4), min(BARS, factors.shape[1])
    figure = Figure((3.4 * across, (0.8 + 0.22 * bars) * down), layout="constrained")
    for number, factor in enumerate(factors):
        axes = figure.add_subplot(down, across, number + 1, title=f"part {number}")
        top = np.argsort(-np.abs(factor), kind="stable")[:bars][::-1]
        axes.barh(range(bars), factor[top], color=np.where(factor[top] < 0, "C3", "C0"))
        labels = ["".join(filter(str.isprintable, names[at]))[:LONGEST_LABEL] for at in top]
        axes.set_yticks(range(bars), labels, parse_math=False)  # a name with $ signs stays text
        axes.spines[["top", "right"]].set_visible(False)
    return figure
