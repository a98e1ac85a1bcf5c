"""Groups of documents from their embeddings, for topics and clusters alike."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from dyadica.engine import dense
from dyadica.engine.matrix import Sparse
from dyadica.models.clustering import smoothing
from dyadica.models.clustering.classifier import unit_centres
from dyadica.models.clustering.graph_cut import GraphCut
from dyadica.models.clustering.levels import levels_of
from dyadica.models.clustering.points import unit_rows
from dyadica.models.fitting import Fit, Solver
from dyadica.tasks import numbering
from dyadica.tasks.documents.choosing_k import chosen_level

ANCHOR_SHARE = 1.0  # of an average group, with which a seed holds its topic in place


class Grouped(NamedTuple):
    labels: np.ndarray
    k: int
    candidates: pl.DataFrame | None
    losses: list[float]


@dataclass(frozen=True)
class Grouping:
    model: Solver | GraphCut
    seed: int
    verbose: bool

    def _solved(self, points: np.ndarray, k: int, centres: np.ndarray | None = None) -> Fit:
        assert isinstance(self.model, Solver)
        given = None if centres is None else Fit(centres)
        solver = replace(self.model, n_components=k)
        return solver.fit(points, self.seed, given=given, verbose=self.verbose)

    def _steered(self, points: np.ndarray, free: Fit, uses: np.ndarray) -> Fit:
        """Each seed takes the place of the group most like it, and those come first."""
        from scipy.optimize import linear_sum_assignment

        seeds, k = uses.shape[1], free.H.shape[1]
        anchors = unit_rows(dense.gram(uses, points)).astype(np.float32)
        taken = linear_sum_assignment(anchors @ free.H, maximize=True)[1]
        centres = np.hstack([anchors.T, np.delete(free.H, taken, axis=1)])
        copies = max(1, round(ANCHOR_SHARE * len(points) / k))
        fit = self._solved(np.vstack([points, anchors.repeat(copies, axis=0)]), k, centres)
        return replace(fit, W=fit.row_factors[: -seeds * copies])

    def groups(
        self,
        points: np.ndarray,
        ties: Sparse,
        k: int | Literal["auto"],
        earlier: np.ndarray | None = None,
        uses: np.ndarray | None = None,
    ) -> Grouped:
        """`earlier` are the rows' groups before an update, and `uses` their use of each seed."""
        points = smoothing.smoothed(points, ties)
        candidates = None
        if k == "auto":
            k, candidates = chosen_level(levels_of(points, ties, self.seed))
            k = k if uses is None else max(k, uses.shape[1])
        losses = []
        if isinstance(self.model, GraphCut):
            labels = self.model.labels(ties, k, self.seed)
        else:
            centres = None if earlier is None else unit_centres(points, earlier, k)
            fit = self._solved(points, k, centres)
            fit = fit if uses is None else self._steered(points, fit, uses)
            labels, losses = fit.row_factors[:, 0].astype(np.int64), fit.losses
        if earlier is not None:
            labels = np.argsort(numbering.group_order(labels, k, earlier))[labels]
        return Grouped(labels, k, candidates, losses)
