"""How near predicted ratings are to those that were held out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.models.ratings.base import RatingSolver
from dyadica.models.ratings.pmf import BiasSolver, baseline_ratings


@dataclass(frozen=True)
class RatingTest:
    """The one scorer of rating models. A row or column that the fit never saw is -1."""

    train: Sparse
    rows: np.ndarray
    columns: np.ndarray
    ratings: np.ndarray

    @cached_property
    def known(self) -> np.ndarray:
        return (self.rows >= 0) & (self.columns >= 0)

    @cached_property
    def _baseline(self) -> np.ndarray:
        if self.known.all():
            return np.zeros(len(self.rows))
        return baseline_ratings(*BiasSolver().biases_of(self.train), self.rows, self.columns)

    def errors(self, solver: RatingSolver, seed: int) -> dict[str, float]:
        """Fit it, and measure the ratings that `predict` would give."""
        fit, known, predicted = solver.fit(self.train, seed), self.known, self._baseline.copy()
        predicted[known] = solver.predict(fit, fit.W, self.rows[known], self.columns[known])
        errors = predicted.clip(self.train.data.min(), self.train.data.max()) - self.ratings
        return {"rmse": float(np.sqrt(np.mean(errors**2))), "mae": float(np.abs(errors).mean())}
