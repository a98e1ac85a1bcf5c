"""Parts of pictures, cubes and tables, as frames and small pictures for their page."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from dyadica.engine.operations import best_of
from dyadica.io.tabular.ids import places
from dyadica.messages import counted
from dyadica.report.making import MOST_POINTS
from dyadica.report.views.page import Page, clipped
from dyadica.tasks.base import ragged

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAIN_PLOT = "parts"
MOST_PARTS, PICTURE_BYTES, EXAMPLE_BYTES, EXAMPLES, BARS = 300, 1_200_000, 700_000, 5, 15


def _montage(task: Any, groups: pl.DataFrame) -> dict[str, Any]:
    from dyadica.report.views.pictures import data_uri, to_peak

    shape, signed, count = task.facts["shape"], task._signed, len(groups)
    components, ink = task.components, "row" not in task._part("groups")
    palette = "RdBu_r" if signed else "gray_r" if ink else "gray"
    pictures = [
        data_uri(to_peak(part, signed).reshape(shape), palette, PICTURE_BYTES / count)
        for part in components[:count]
    ]
    frames: dict[str, Any] = {"pictures": pictures, "palette": palette if len(shape) == 2 else None}
    if "examples" in groups and not signed:
        weights, ids = task._part("weights"), task._part("ids")["id"]
        room = EXAMPLE_BYTES / count / EXAMPLES
        frames["rebuilt"] = [
            [
                data_uri(to_peak(picture, False).reshape(shape), "gray", room)
                for picture in weights[places(ids, own).to_numpy()] @ components
            ]
            for own in groups["examples"]
        ]
    return frames


def _spectra(task: Any, count: int, data: bool) -> dict[str, Any]:
    from dyadica.report.views.pictures import data_uri, to_peak

    bands = np.unique(np.linspace(0, task.facts["columns"] - 1, MOST_POINTS).round().astype(int))
    spectra = task.components[:count].astype(np.float64)
    spectra /= np.abs(spectra).max(axis=1, keepdims=True).clip(1e-30)
    frames = {"bands": bands, "spectra": spectra[:, bands].round(3)}
    if not (data and task.holds_data):
        return frames
    palette, maps = "RdBu_r" if task._signed else "viridis", np.moveaxis(task.maps(), 2, 0)
    pictures = [
        data_uri(to_peak(own, True) if task._signed else own, palette, PICTURE_BYTES / count)
        for own in maps[:count]
    ]
    return frames | {"pictures": pictures, "palette": palette}


def _loadings(task: Any, count: int) -> pl.DataFrame:
    components = task.components[:count]
    best = best_of(np.where(components != 0, np.abs(components), -np.inf), BARS)[0]
    values = [part[own[own >= 0]].tolist() for part, own in zip(components, best, strict=True)]
    names = pl.select(clipped(pl.lit(task._names), 80)).to_series()
    return pl.DataFrame(
        {"names": ragged(names, best), "values": pl.Series(values, dtype=pl.List(pl.Float32))}
    )


def page(task: Any, data: bool = True) -> Page:
    groups = task.parts(EXAMPLES).head(MOST_PARTS).drop("columns", strict=False)
    groups = groups if data else groups.drop("examples", "row", strict=False)
    frames: dict[str, Any] = {"pictures": None, "palette": None, "signed": task._signed}
    if task.layout == "images":
        frames |= _montage(task, groups)
    elif task.layout == "cube":
        frames |= _spectra(task, len(groups), data)
    else:
        frames["loadings"] = _loadings(task, len(groups))
    # Ids go as text: JavaScript would round a long integer.
    frames["groups"] = groups.with_columns(
        clipped(pl.col("^(row|column)$")), pl.col("^examples$").list.eval(clipped(pl.element()))
    )
    text = {"layout": task.layout, "k": task.k, "scale": None}
    if frames["palette"]:
        from dyadica.report.views.pictures import data_uri

        text["scale"] = data_uri(np.linspace(0, 1, 64)[None], frames["palette"])
    return Page("parts", f"{counted(task.k, 'part')} in {task.facts['data']}", frames, text)


def summary(task: Any) -> pl.DataFrame:
    return task.parts()


def plot_parts(task: Any) -> "Figure":
    from dyadica.report.views.plots import for_notebooks

    return for_notebooks(task.figure())
