"""Parts of pictures, cubes and tables, as frames and small pictures for their page."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from dyadica.engine.operations import best_of
from dyadica.io.tabular.ids import places
from dyadica.messages import counted
from dyadica.report.sampling import spaced
from dyadica.report.views.page import Page, clipped
from dyadica.tasks.base import needed
from dyadica.tasks.frames import ragged
from dyadica.tasks.parts import Parts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PARTS, PICTURE_BYTES, EXAMPLE_BYTES, EXAMPLES, BARS = 300, 1_200_000, 700_000, 5, 15


def _montage(task: Parts, groups: pl.DataFrame) -> dict[str, object]:
    from dyadica.report.views.pictures import data_uri, to_peak

    state = task.state
    shape, signed, count = state.shape, state.signed, len(groups)
    components, ink = task.components, not state.are_rows
    palette = "RdBu_r" if signed else "gray_r" if ink else "gray"
    pictures = [
        data_uri(to_peak(part, signed).reshape(shape), palette, PICTURE_BYTES / count)
        for part in components[:count]
    ]
    frames: dict[str, object] = {
        "pictures": pictures,
        "palette": palette if len(shape) == 2 else None,
    }
    if "examples" in groups and not signed:
        weights, ids = needed(state.weights), needed(state.ids)["id"]
        budget = EXAMPLE_BYTES / count / EXAMPLES
        frames["rebuilt"] = [
            [
                data_uri(to_peak(picture, False).reshape(shape), "gray", budget)
                for picture in weights[places(ids, examples).to_numpy()] @ components
            ]
            for examples in groups["examples"]
        ]
    return frames


def _spectra(task: Parts, count: int, data: bool) -> dict[str, object]:
    from dyadica.report.views.pictures import data_uri, to_peak

    state = task.state
    bands = spaced(state.n_columns)
    spectra = task.components[:count].astype(np.float64)
    spectra /= np.abs(spectra).max(axis=1, keepdims=True).clip(1e-30)
    frames: dict[str, object] = {"bands": bands, "spectra": spectra[:, bands].round(3)}
    if not (data and task.holds_data):
        return frames
    palette, maps = "RdBu_r" if state.signed else "viridis", np.moveaxis(task.maps(), 2, 0)
    pictures = [
        data_uri(to_peak(shares, True) if state.signed else shares, palette, PICTURE_BYTES / count)
        for shares in maps[:count]
    ]
    return frames | {"pictures": pictures, "palette": palette}


def _loadings(task: Parts, count: int) -> pl.DataFrame:
    components = task.components[:count]
    best = best_of(np.where(components != 0, np.abs(components), -np.inf), BARS)[0]
    values = [part[top[top >= 0]].tolist() for part, top in zip(components, best, strict=True)]
    names = pl.select(clipped(pl.lit(task.state.column_names), 200)).to_series()
    return pl.DataFrame(
        {"names": ragged(names, best), "values": pl.Series(values, dtype=pl.List(pl.Float32))}
    )


def page(task: Parts, data: bool = True) -> Page:
    state = task.state
    groups = task.parts(EXAMPLES).head(MOST_PARTS).drop("columns", strict=False)
    groups = groups if data else groups.drop("examples", "row", strict=False)
    frames: dict[str, object] = {"pictures": None, "palette": None, "signed": state.signed}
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
    if isinstance(palette := frames["palette"], str):
        from dyadica.report.views.pictures import data_uri

        text["scale"] = data_uri(np.linspace(0, 1, 64)[None], palette)
    return Page("parts", f"{counted(task.k, 'part')} in {state.description}", frames, text)


def figure(task: Parts) -> "Figure":
    from dyadica.report.views import parts as views

    state = task.state
    if state.layout == "images":
        return views.montage(task.components, state.shape, whole=state.are_rows)
    if state.layout == "cube":
        return views.spectra_and_maps(task.components, task.maps() if state.holds_data else None)
    return views.loadings(task.components, state.column_names.cast(pl.String).to_list())


def plot_parts(task: Parts) -> "Figure":
    from dyadica.report.views.plots import for_notebooks

    return for_notebooks(task.figure())
