"""What the solvers that give each row one cluster share."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from dyadica import schema
from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.matrix import HostMatrix, Matrix
from dyadica.models.clustering.points import origin_near
from dyadica.models.fitting import Fit, Solver, StateT, StatisticsT
from dyadica.models.precision import MOST_CANCELLATION, most_cancellation


@dataclass(frozen=True, kw_only=True)
class ClusterSolver(Solver[StateT, StatisticsT]):
    """H holds the centres, and the fit's W is a column of labels."""

    @property
    def learns(self) -> schema.Layout:
        # For new dense rows and for sparse ones. A model file of format 1 has none.
        return {"cancellation": schema.Array("2", least=0, optional=True)}

    @abstractmethod
    def labels(self, block: Block, fit: Fit) -> np.ndarray:
        """Each row's cluster."""

    @abstractmethod
    def _cancellation(self, fit: Fit, origin: np.ndarray | None) -> float:
        """How many times a cluster's variance its centre's square is, measured from the origin."""

    def predict(self, X: HostMatrix, fit: Fit) -> np.ndarray:
        return self._apply(type(self).labels, X, fit)

    def _fit_needs_float64(self, fit: Fit, data: Blocks) -> bool:
        origin = None if dense.is_sparse(data.X) else self._data_mean(fit)
        return self._cancellation(fit, origin) > most_cancellation(data)

    def _data_mean(self, fit: Fit) -> np.ndarray:
        """From which a fit measures dense rows."""
        labels = fit.row_factors[:, 0]
        if len(labels) == 0:  # they stayed with their blocks
            return fit.H.mean(axis=1)
        return fit.H @ (np.bincount(labels, minlength=fit.H.shape[1]) / len(labels))

    def _record_precision(self, fit: Fit) -> None:
        for_sparse = self._cancellation(fit, None)
        origin = origin_near(fit.H.T, np.empty(0))
        for_dense = for_sparse if origin is None else self._cancellation(fit, origin)
        fit.learned["cancellation"] = np.minimum([for_dense, for_sparse], schema.LARGEST_FACTOR)

    def _rows_need_float64(self, fit: Fit, X: Matrix) -> bool:
        for_dense, for_sparse = fit.learned.get("cancellation", (0, 0))
        return (for_sparse if dense.is_sparse(X) else for_dense) > MOST_CANCELLATION
