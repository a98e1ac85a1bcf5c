"""scikit-learn's random starts. They are here for its users: the solvers' own ones end lower."""

from dataclasses import dataclass

import numpy as np

from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.operations import member_totals
from dyadica.messages import InputError
from dyadica.models.clustering import points
from dyadica.models.clustering.kmeans import KMeansSolver, KMeansState
from dyadica.models.clustering.mixture import MixtureSolver, MixtureState
from dyadica.models.fitting import Fit


def _totals(block: Block, rows: np.ndarray, groups: np.ndarray, k: int) -> np.ndarray:
    own = (rows >= block.rows.start) & (rows < block.rows.stop)
    places = rows[own] - block.rows.start
    labels, is_member = np.zeros(len(block.rows), np.int32), np.zeros(len(block.rows))
    labels[places], is_member[places] = groups[own], 1
    mass = dense.asarray_like(is_member, block.X)
    placed = dense.namespace(mass).asarray(labels, device=mass.device)
    return dense.to_host(member_totals(block.X, placed, mass, k))


def _means(data: Blocks, rows: np.ndarray, k: int, unit: float) -> Fit:
    """Of k groups, among which the rows are dealt in turn."""
    groups = np.arange(len(rows)) % k
    return Fit(data.sum(_totals, rows, groups, k) / np.bincount(groups) * unit)


def _chances(sample_weight: object, size: int, k: int) -> np.ndarray | None:
    """None for equal ones, and for weights that the solver is going to refuse."""
    weights = np.asarray(1.0 if sample_weight is None else sample_weight, np.float64)
    if weights.shape != (size,) or not (np.isfinite(weights).all() and weights.min() >= 0):
        return None
    if np.count_nonzero(weights) < k:
        raise InputError(f'init="random" needs {k} rows whose sample_weight is not 0.')
    return weights / weights.sum()


@dataclass(frozen=True, kw_only=True)
class KMeansFromRows(KMeansSolver):
    """It starts from k rows, drawn by their weights."""

    def start(self, data: Blocks, seed: int, given: Fit | None) -> KMeansState:
        points.check_count(self.k, size := data.shape[0])
        chances = _chances(self.sample_weight, size, self.k)
        rows = np.random.default_rng(seed).choice(size, self.k, replace=False, p=chances)
        return super().start(data, seed, given or _means(data, rows, self.k, self.unit))


@dataclass(frozen=True, kw_only=True)
class MixtureFromRows(MixtureSolver):
    """Its first means are k random rows, or those of a random division of `every_row`."""

    every_row: bool = False

    def start(self, data: Blocks, seed: int, given: Fit | None) -> MixtureState:
        points.check_count(self.k, size := data.shape[0])
        rows = np.random.default_rng(seed).choice(size, size if self.every_row else self.k, False)
        return super().start(data, seed, given or _means(data, rows, self.k, self.unit))
