"""Parts of pictures, materials in a hyperspectral cube, and factors of a table of numbers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from dyadica import report as reports
from dyadica.engine.matrix import MAX_RANK
from dyadica.engine.operations import best_of
from dyadica.io import files
from dyadica.io.arrays import Samples, read_samples
from dyadica.messages import InputError, check_choice, check_integer, counted, listing, say
from dyadica.models.factorisation.anchors import safe_divide
from dyadica.models.fitting import Solver
from dyadica.models.registry import PARTS
from dyadica.schema import Array, Column, Declaration, Learned, Size, Sizes, Table, private, public
from dyadica.tasks.base import Task, TaskState, needed
from dyadica.tasks.fits import ModelFit
from dyadica.tasks.frames import ragged
from dyadica.tasks.origin import Origin, settings_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from dyadica.report.views.page import Page

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")
GROUPS = {
    "factor": Column("places", below="k"),  # its column of H
    "share": Column("amounts"),
    "row": Column("cells", optional=True),
    "column": Column("places", below="columns", optional=True),
}


def check_picture_name(path: files.PathLike) -> None:
    if Path(path).suffix.lower() not in PICTURE_SUFFIXES:
        raise InputError(
            f"Cannot tell what to write to {path}. End its name in .png, .jpg, .svg or .pdf."
        )


def _described(samples: Samples) -> str:
    rows, columns = samples.matrix.shape
    if samples.layout == "table":
        return f"{counted(rows, 'row')} of {counted(columns, 'number')}"
    size = f"{samples.shape[1]}x{samples.shape[0]}"
    if samples.layout == "cube":
        return f"a cube of {size} pixels and {counted(columns, 'band')}"
    return f"{counted(rows, 'colour picture' if samples.shape[2:] else 'picture')} of {size}"


def _check_cells(samples: Samples, solver: Solver) -> None:
    """Name a table's first blank or negative cell as the user knows it."""
    if samples.columns is None:
        return
    faults = {
        "is blank. Fill it, or use NMF with --set absent=unknown (absent= in Python)": (
            np.isnan(samples.matrix) & (not solver.accepts.get("absent_is_unknown"))
        ),
        "is negative, and only the model pca takes negative values": (
            (samples.matrix < 0) & solver.accepts.get("non_negative", False)
        ),
    }
    for fault, wrong in faults.items():
        if wrong.any():
            row, column = np.argwhere(wrong)[0]
            raise InputError(f"Row {row + 1} of column {samples.columns[column]!r} {fault}.")


def _portions(weights: np.ndarray, components: np.ndarray, actual: bool) -> np.ndarray:
    """Rows that sum to 1. Parts count by their light, unless they are actual rows.

    Those have their true brightness, so half a pixel of dark water is still half.
    """
    amounts = weights * (np.float64(1) if actual else components.sum(axis=1, dtype=np.float64))
    return safe_divide(amounts, amounts.sum(axis=1, keepdims=True))


class PartsFit(ModelFit):
    def solver(self, k: int | None = None) -> Solver:
        return PARTS.build(self.name, self.settings, n_components=k)

    def declared_by_model(self) -> Mapping[str, Declaration]:
        # H is in the data's own unit, which may need float64.
        return {"H": Array("columns k"), "learned": Learned(self.solver().learns)}


class PartsState(TaskState):
    k: int = public(Size("k"))
    n_rows: int = public(Size("rows"))
    n_columns: int = public(Size("columns"))
    layout: str = public()
    shape: list[int] = public()  # of one picture, or of the scene
    description: str = public()
    fit: PartsFit = public()
    groups: pl.DataFrame = public(Table("k", GROUPS))
    names: pl.DataFrame | None = public(Table("columns", {"name": Column("text")}))
    ids: pl.DataFrame | None = private(Table("rows", {"id": Column("ids")}))
    weights: np.ndarray | None = private(Array("rows k"))

    def is_consistent(self, sizes: Sizes) -> bool:
        spanned = {"images": self.n_columns, "cube": self.n_rows, "table": 1}[self.layout]
        return min(self.shape, default=1) > 0 and math.prod(self.shape) == spanned

    @property
    def holds_data(self) -> bool:
        return self.has("weights")

    def loss_curves(self) -> dict[str, np.ndarray]:
        return {"Convergence": self.fit.losses}

    @property
    def signed(self) -> bool:
        return self.fit.solver().signed

    @property
    def are_rows(self) -> bool:
        """Whether the parts are actual rows of the data."""
        return "row" in self.groups

    @property
    def order(self) -> np.ndarray:
        """The columns of H, from the largest part down."""
        return self.groups["factor"].to_numpy()

    @property
    def column_names(self) -> pl.Series:
        """Or else their numbers."""
        return pl.Series(np.arange(self.n_columns)) if self.names is None else self.names["name"]


class Parts(Task):
    """Find what pictures, spectra or rows of numbers are made of.

    Parameters
    ----------
    n_parts
        How many; by default 10, or fewer if the data is smaller.
    model
        "nmf", "pca", "convex" or "cur". "auto" is "convex" for a cube, and otherwise "nmf".
    random_state
        The seed. One seed gives one result.
    verbose
        Show a progress bar on a terminal.
    **settings
        Those of the model's estimator, such as `solver`, `absent` or `whiten`.
    """

    kind = "parts"
    state_class = PartsState
    state: PartsState

    def __init__(
        self,
        n_parts: int | None = None,
        *,
        model: str = "auto",
        random_state: int | None = 0,
        verbose: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(model, random_state, verbose, settings)
        if n_parts is not None:
            check_integer("The number of parts", n_parts, 1, MAX_RANK)
        check_choice("model", model, ["auto", *PARTS.models])
        if model != "auto":
            PARTS.build(model, self.settings, n_components=n_parts)  # which checks the settings
        self.n_parts = n_parts

    @classmethod
    def _unfitted_like(cls, state: PartsState) -> Self:
        return cls(
            state.k, model=state.fit.name, random_state=state.origin.seed, **state.fit.settings
        )

    def fit(self, source: Any, **options: Any) -> Self:
        """Fit to picture files, a .npy or .npz file, a table, a frame, or an array or matrix.

        Options: `layout` ("images", "cube" or "table"), `array` (its name in a .npz file), `size`
        (width and height for picture files), `colour`, `id_col`, `encoding` and `header`.
        """
        with self._recording(source, options) as origin:
            self.state = self._fitted(origin, read_samples(source, **options))
        return self

    def _fitted(self, origin: Origin, samples: Samples) -> PartsState:
        X, data, model = samples.matrix, _described(samples), self.model
        if model == "auto":
            model = "convex" if samples.layout == "cube" else "nmf"
        say("read_samples", samples=data, model=model)
        if (self.n_parts or 1) > min(X.shape):
            raise InputError(
                f"With {data}, the largest valid k is {min(X.shape)}; got {self.n_parts}."
            )
        solver = PARTS.build(model, self.settings, n_components=self.n_parts)
        _check_cells(samples, solver)
        fit = solver.fit(X, self.random_state, verbose=self.verbose)
        weights = solver.transform(X, fit)
        shares = fit.learned.get("variance_shares")
        if shares is None:
            shares = _portions(weights, fit.H.T, "rows" in fit.learned).sum(axis=0)
            shares /= shares.sum() or 1
        order = np.argsort(-shares, kind="stable")
        ids = pl.Series("id", np.arange(X.shape[0])) if samples.ids is None else samples.ids
        groups = pl.DataFrame({"factor": order, "share": shares[order]})
        if "rows" in fit.learned:
            groups = groups.with_columns(row=ids.gather(fit.learned["rows"][order]))
        if "columns" in fit.learned:
            groups = groups.with_columns(column=fit.learned["columns"][order])
        spelt_out = PARTS.settings_of(solver.prepare(X)[0])
        settings = {**PARTS.defaults.get(model, {}), **origin.settings, **spelt_out}
        return PartsState(
            origin=origin,
            k=len(order),
            n_rows=X.shape[0],
            n_columns=X.shape[1],
            layout=samples.layout,
            shape=list(samples.shape),
            description=data,
            fit=PartsFit.of(model, settings, fit),
            groups=groups,
            names=None if samples.columns is None else pl.DataFrame({"name": samples.columns}),
            ids=ids.to_frame("id"),
            weights=weights[:, order],
        )

    @property
    def k(self) -> int:
        """The number of parts."""
        return self.state.k

    @property
    def layout(self) -> str:
        """What the model was fitted to: "images", "cube" or "table"."""
        return self.state.layout

    @property
    def components(self) -> np.ndarray:
        """Parts x pixels, bands or columns. `weights @ components` is near the (centred) data."""
        return self.state.fit.H.T[self.state.order]

    @property
    def weights(self) -> np.ndarray:
        """Rows x parts, for the fitted rows. A cube's pixels run line by line."""
        return needed(self.state.weights).copy()

    def parts(self, n: int = 5) -> pl.DataFrame:
        """Each `part` with its `share` of the average row (for PCA, of the variance).

        `row` and `column` name what a selecting model chose. `columns` lists a table's n
        strongest, and `examples` the n rows or pictures that have most of the part.
        """
        check_integer("n", n)
        table = self.state.groups.drop("factor").insert_column(0, pl.Series("part", range(self.k)))
        if "column" in table:
            table = table.with_columns(column=self.state.column_names.gather(table["column"]))

        def strongest(names: pl.Series, scores: np.ndarray) -> pl.Series:
            scores = np.where(scores > 1e-4 * scores.max(axis=1, keepdims=True), scores, -np.inf)
            return ragged(names, best_of(scores, n)[0])

        if self.layout == "table":
            table = table.with_columns(
                columns=strongest(self.state.column_names, np.abs(self.components))
            )
        if self.holds_data and self.layout != "cube":
            examples = strongest(needed(self.state.ids)["id"], needed(self.state.weights).T)
            table = table.with_columns(examples=examples)
        return table

    def factors(self) -> pl.DataFrame:
        """A row for each `column`, pixel or band, with its value in `part_0`, `part_1`, ..."""
        values = pl.DataFrame(self.components.T, [f"part_{n}" for n in range(self.k)], orient="row")
        return values.insert_column(0, self.state.column_names.alias("column"))

    def _shares(self, weights: np.ndarray) -> np.ndarray:
        """How much of each row each part makes up; for PCA, the coordinates as they are."""
        if self.state.signed:
            return weights.astype(np.float64)
        return _portions(weights, self.components, self.state.are_rows)

    def _mixtures(self, ids: pl.Series, weights: np.ndarray, shape: Sequence[int]) -> pl.DataFrame:
        shares = self._shares(weights)
        placed, place = shares.any(axis=1), {}
        if self.layout == "cube":
            place = dict(zip("yx", np.divmod(np.arange(len(ids)), shape[1]), strict=True))
        part = pl.Series(np.abs(shares).argmax(axis=1)).scatter(np.flatnonzero(~placed), None)
        if not self.state.signed:
            shares[~placed] = 1 / self.k
        lists = pl.Series(shares).arr.to_list()
        return pl.DataFrame({"id": ids, **place, "part": part, "weights": lists})

    def mixtures(self) -> pl.DataFrame:
        """`id`, main `part` and `weights` for the fitted rows, and `y` and `x` for a cube's.

        Weights sum to 1, or are PCA's coordinates. A row with nothing of any part has a null one.
        """
        return self._mixtures(
            needed(self.state.ids)["id"], needed(self.state.weights), self.state.shape
        )

    def _aligned(self, samples: Samples) -> Samples:
        """New rows with the model's columns, in the model's order."""
        state, X = self.state, samples.matrix
        if samples.columns is not None and state.names is not None:
            places = {name: place for place, name in enumerate(samples.columns)}
            if absent := [name for name in self.state.column_names if name not in places]:
                raise InputError(f"The table lacks the model's columns {listing(absent)}.")
            if extra := len(places) - state.n_columns:
                say("unknown_columns", columns=extra)
            names = self.state.column_names.to_list()
            return replace(samples, matrix=X[:, [places[name] for name in names]], columns=names)
        other_shape = self.layout == "images" and list(samples.shape) != state.shape
        if other_shape or X.shape[1] != state.n_columns:
            raise InputError(f"The model is of {state.description}; got {_described(samples)}.")
        return samples

    def apply(self, source: Any = None, **options: Any) -> pl.DataFrame:
        """`mixtures` for new rows. Picture files are brought to the model's size and colour."""
        if source is None:
            return self.mixtures()
        state = self.state
        known: dict[str, Any] = {"layout": self.layout}
        if self.layout == "images":
            known |= {"size": state.shape[1::-1], "colour": len(state.shape) == 3}
        if state.names is not None:
            known["columns"] = state.column_names.to_list()
        samples = self._aligned(read_samples(source, **known | options))
        fit, solver = state.fit.for_solver(), state.fit.solver(state.k)
        _check_cells(samples, solver)
        weights = solver.transform(samples.matrix, fit)[:, self.state.order]
        ids = pl.Series(np.arange(len(weights))) if samples.ids is None else samples.ids
        return self._mixtures(ids, weights, samples.shape)

    def maps(self) -> np.ndarray:
        """A cube's abundances, height x width x parts; for PCA, its coordinates."""
        if self.layout != "cube":
            raise InputError("Only a model of a cube has maps.")
        return self._shares(needed(self.state.weights)).reshape(*self.state.shape, self.k)

    def figure(self) -> "Figure":
        """A Matplotlib figure: a montage, spectra with their maps, or a table's top columns."""
        return reports.parts.figure(self)

    def picture(self, path: files.PathLike) -> None:
        """Write the figure to a .png, .jpg, .svg or .pdf file."""
        check_picture_name(path)
        with files.replacing(path) as draft:
            self.figure().savefig(draft, format=Path(path).suffix.lower()[1:], dpi=110)

    def overview(self) -> pl.DataFrame:
        """The same as `parts`."""
        return self.parts()

    def _check_can_hide_data(self) -> None:
        if self.state.are_rows:
            raise InputError(
                f"The parts of a {self.state.fit.name} model are rows of the data, so it cannot be "
                "saved or shown without that. Keep the data, or fit the model nmf or pca."
            )

    def _state_to_save(self, data: bool) -> PartsState:
        if not data:
            self._check_can_hide_data()
        return self.state

    def _summary(self) -> dict[str, object]:
        state = self.state
        held = ["each row's id and weights"] * state.holds_data
        held += ["the ids of the chosen rows, and those rows as parts"] * state.are_rows
        return {
            "model": state.fit.name,
            "parts": state.k,
            "data": state.description,
            "iterations": state.fit.iterations_text,
            "holds your data": f"yes: {'; '.join(held)}" if held else "no, only the parts",
            "settings": settings_text(state.fit.settings),
        }

    def _page(self, data: bool, **options: Any) -> "Page":
        if not data:
            self._check_can_hide_data()
        return reports.parts.page(self, data)

    def plot(self) -> "Figure":
        """The same as `plot_parts`."""
        return self.plot_parts()

    def plot_parts(self) -> "Figure":
        """`figure`, in a form that a notebook shows."""
        return reports.parts.plot_parts(self)
