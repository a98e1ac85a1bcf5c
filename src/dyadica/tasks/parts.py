"""Parts of pictures, materials in a hyperspectral cube, and factors of a table of numbers."""

from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from dyadica.engine.devices import with_client
from dyadica.engine.matrix import MAX_RANK
from dyadica.engine.operations import best_of
from dyadica.io import files
from dyadica.io.arrays import Samples, read_samples
from dyadica.messages import DyadicaError, check_integer, counted, listing, note, warn
from dyadica.models.factorisation.anchors import safe_divide
from dyadica.models.fitting import Solver
from dyadica.models.registry import PARTS
from dyadica.tasks.base import (
    Task,
    fit_from,
    keeps_notes,
    parts_of,
    ragged,
    settings_text,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INTERNAL = {"n_components", "unit", "route", "offset", "share", "passes"}
NMF_KIND = {"beta_loss": "frobenius", "absent": "zero"}  # these choose the solver
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")


def check_picture_name(path: files.PathLike) -> None:
    if Path(path).suffix.lower() not in PICTURE_SUFFIXES:
        raise DyadicaError(
            f"Cannot tell what to write to {path}. End its name in .png, .jpg, .svg or .pdf."
        )


def _settings_of(solver: Solver) -> dict[str, Any]:
    return {f.name: getattr(solver, f.name) for f in fields(solver) if f.name not in INTERNAL}


def _solver(model: str, k: int | None, settings: dict[str, Any]) -> Solver:
    return PARTS.build(model, settings, n_components=k)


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
            raise DyadicaError(f"Row {row + 1} of column {samples.columns[column]!r} {fault}.")


def _portions(weights: np.ndarray, components: np.ndarray, actual: bool) -> np.ndarray:
    """Rows that sum to 1. Parts count by their light, unless they are actual rows.

    Those have their true brightness, so half a pixel of dark water is still half.
    """
    amounts = weights * (np.float64(1) if actual else components.sum(axis=1, dtype=np.float64))
    return safe_divide(amounts, amounts.sum(axis=1, keepdims=True))


class Parts(Task):
    """Find what pictures, spectra or rows of numbers are made of.

    Parameters
    ----------
    n_parts : how many; by default 10, or fewer if the data is smaller.
    model : "nmf", "pca", "convex" or "cur". "auto" is "convex" for a cube, and otherwise "nmf".
    random_state : the seed. One seed gives one result.
    verbose : show a progress bar on a terminal.
    **settings : those of the model's estimator, such as `solver`, `absent` or `whiten`.
    """

    kind = "parts"
    _user_data = ("ids", "weights")

    def __init__(
        self,
        n_parts: int | None = None,
        *,
        model: str = "auto",
        random_state: int | None = 0,
        verbose: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(random_state, verbose)
        if n_parts is not None:
            check_integer("The number of parts", n_parts, 1, MAX_RANK)
        settings = with_client(settings)
        if model != "auto":
            _solver(model, n_parts, settings)
        self.n_parts, self.model, self.settings = n_parts, model, settings

    @classmethod
    def _from_facts(cls, facts: dict[str, Any]) -> Self:
        settings = facts["settings"]
        return cls(facts["k"], model=facts["model"], random_state=facts["seed"], **settings)

    @keeps_notes
    def fit(self, source: Any, **options: Any) -> Self:
        """Fit to picture files, a .npy or .npz file, a table, a frame, or an array or matrix.

        Options: `layout` ("images", "cube" or "table"), `array` (its name in a .npz file), `size`
        (width and height for picture files), `colour`, `id_col`, `encoding` and `header`.
        """
        samples, model = read_samples(source, **options), self.model
        X, data = samples.matrix, _described(samples)
        if model == "auto":
            model = "convex" if samples.layout == "cube" else "nmf"
        note(f"Read {data}. The model is {model}.")
        if (self.n_parts or 1) > min(X.shape):
            raise DyadicaError(
                f"With {data}, the largest valid k is {min(X.shape)}; got {self.n_parts}."
            )
        solver = _solver(model, self.n_parts, self.settings)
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
        # Every setting is recorded, so that the file does not depend on later defaults.
        settings = (NMF_KIND if model == "nmf" else {}) | self.settings
        settings |= _settings_of(solver.prepare(X)[0])
        del settings["device"]
        facts = {"model": model, "k": len(order), "settings": settings, "data": data}
        facts |= {"layout": samples.layout, "shape": list(samples.shape)}
        facts |= {"rows": X.shape[0], "columns": X.shape[1], "stop_reason": fit.stop_reason}
        parts = {"groups": groups, "ids": ids.to_frame(), "weights": weights[:, order]}
        if samples.columns is not None:
            parts["names"] = pl.DataFrame({"name": samples.columns})
        self._become(facts, parts_of(fit) | parts)
        return self

    @property
    def k(self) -> int:
        return int(self.facts["k"])

    @property
    def layout(self) -> str:
        """What the model was fitted to: "images", "cube" or "table"."""
        return str(self.facts["layout"])

    @property
    def _signed(self) -> bool:
        return bool(self.facts["model"] == "pca")

    @property
    def _order(self) -> np.ndarray:
        return self._part("groups")["factor"].to_numpy()

    @property
    def _names(self) -> pl.Series:
        """The columns' names, or else their numbers."""
        names = self._parts.get("names")
        return pl.Series(np.arange(self.facts["columns"])) if names is None else names["name"]

    @property
    def components(self) -> np.ndarray:
        """Parts x pixels, bands or columns. `weights @ components` is near the (centred) data."""
        return self._part("H").T[self._order]

    @property
    def weights(self) -> np.ndarray:
        """Rows x parts, for the fitted rows. A cube's pixels run line by line."""
        return self._part("weights").copy()

    def parts(self, n: int = 5) -> pl.DataFrame:
        """Each `part` with its `share` of the average row (for PCA, of the variance).

        `row` and `column` name what a selecting model chose. `columns` lists a table's n
        strongest, and `examples` the n rows or pictures that have most of the part.
        """
        check_integer("n", n)
        table = (
            self._part("groups").drop("factor").insert_column(0, pl.Series("part", range(self.k)))
        )
        if "column" in table:
            table = table.with_columns(column=self._names.gather(table["column"]))

        def strongest(names: pl.Series, scores: np.ndarray) -> pl.Series:
            scores = np.where(scores > 1e-4 * scores.max(axis=1, keepdims=True), scores, -np.inf)
            return ragged(names, best_of(scores, n)[0])

        if self.layout == "table":
            table = table.with_columns(columns=strongest(self._names, np.abs(self.components)))
        if self.holds_data and self.layout != "cube":
            examples = strongest(self._part("ids")["id"], self._part("weights").T)
            table = table.with_columns(examples=examples)
        return table

    def factors(self) -> pl.DataFrame:
        """A row for each `column`, pixel or band, with its value in `part_0`, `part_1`, ..."""
        values = pl.DataFrame(self.components.T, [f"part_{n}" for n in range(self.k)], orient="row")
        return values.insert_column(0, self._names.alias("column"))

    def _shares(self, weights: np.ndarray) -> np.ndarray:
        """How much of each row each part makes up; for PCA, the coordinates as they are."""
        if self._signed:
            return weights.astype(np.float64)
        return _portions(weights, self.components, "row" in self._part("groups"))

    def _mixtures(self, ids: pl.Series, weights: np.ndarray, shape: Any) -> pl.DataFrame:
        shares = self._shares(weights)
        placed, place = shares.any(axis=1), {}
        if self.layout == "cube":
            place = dict(zip("yx", np.divmod(np.arange(len(ids)), shape[1]), strict=True))
        part = pl.Series(np.abs(shares).argmax(axis=1)).scatter(np.flatnonzero(~placed), None)
        if not self._signed:
            shares[~placed] = 1 / self.k
        lists = pl.Series(shares).arr.to_list()
        return pl.DataFrame({"id": ids, **place, "part": part, "weights": lists})

    def mixtures(self) -> pl.DataFrame:
        """`id`, main `part` and `weights` for the fitted rows, and `y` and `x` for a cube's.

        Weights sum to 1, or are PCA's coordinates. A row with nothing of any part has a null one.
        """
        return self._mixtures(self._part("ids")["id"], self._part("weights"), self.facts["shape"])

    def _aligned(self, samples: Samples) -> Samples:
        """New rows with the model's columns, in the model's order."""
        facts, X = self.facts, samples.matrix
        if samples.columns is not None and "names" in self._parts:
            places = {name: place for place, name in enumerate(samples.columns)}
            if absent := [name for name in self._names if name not in places]:
                raise DyadicaError(f"The table lacks the model's columns {listing(absent)}.")
            if extra := len(places) - facts["columns"]:
                warn(f"Passed over {counted(extra, 'column')} that the model does not know.")
            names = self._names.to_list()
            return replace(samples, matrix=X[:, [places[name] for name in names]], columns=names)
        turned = self.layout == "images" and list(samples.shape) != facts["shape"]
        if turned or X.shape[1] != facts["columns"]:
            raise DyadicaError(f"The model is of {facts['data']}; got {_described(samples)}.")
        return samples

    def apply(self, source: Any = None, **options: Any) -> pl.DataFrame:
        """`mixtures` for new rows. Picture files are brought to the model's size and colour."""
        if source is None:
            return self.mixtures()
        facts = self.facts
        known: dict[str, Any] = {"layout": self.layout}
        if self.layout == "images":
            known |= {"size": facts["shape"][1::-1], "colour": len(facts["shape"]) == 3}
        samples = self._aligned(read_samples(source, **known | options))
        fit = fit_from(self._parts)
        solver = _solver(facts["model"], self.k, facts["settings"])
        _check_cells(samples, solver)
        weights = solver.transform(samples.matrix, fit)[:, self._order]
        ids = pl.Series(np.arange(len(weights))) if samples.ids is None else samples.ids
        return self._mixtures(ids, weights, samples.shape)

    def maps(self) -> np.ndarray:
        """A cube's abundances, height x width x parts; for PCA, its coordinates."""
        if self.layout != "cube":
            raise DyadicaError("Only a model of a cube has maps.")
        return self._shares(self._part("weights")).reshape(*self.facts["shape"], self.k)

    def figure(self) -> "Figure":
        """A Matplotlib figure: a montage, spectra with their maps, or a table's top columns."""
        from dyadica.report.views import parts as views

        if self.layout == "images":
            whole = "row" in self._part("groups")
            return views.montage(self.components, self.facts["shape"], whole=whole)
        if self.layout == "cube":
            return views.spectra_and_maps(self.components, self.maps() if self.holds_data else None)
        return views.loadings(self.components, self._names.cast(pl.String).to_list())

    def picture(self, path: files.PathLike) -> None:
        """Write the figure to a .png, .jpg, .svg or .pdf file."""
        check_picture_name(path)
        with files.replacing(path) as draft:
            self.figure().savefig(draft, format=Path(path).suffix.lower()[1:], dpi=110)

    def _summary(self) -> dict[str, Any]:
        facts = self.facts
        held = ["each row's id and weights"] * self.holds_data
        held += ["the ids of the chosen rows, and those rows as parts"] * (
            "row" in self._part("groups")
        )
        return {
            "model": facts["model"],
            "parts": self.k,
            "data": facts["data"],
            "iterations": f"{len(self._part('losses'))} ({facts['stop_reason']})",
            "holds your data": f"yes: {'; '.join(held)}" if held else "no, only the parts",
            "settings": settings_text(facts["settings"]),
        }
