"""Ridge regression on rows that come in batches, with each batch first predicted from those before.

It is solved in the dual: for K = X X' + penalty I = L L', the coefficients are X' K^-1 Y. More rows
only add rows to L and to Z = L^-1 Y, so the whole costs one factorisation. The new rows of L times
the old ones of Z are the predictions.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from dyadica.engine import dense
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import product
from dyadica.engine.threads import serial_blas


class GrowingRidge:
    def __init__(self, columns: int, targets: int, penalty: float) -> None:
        self._penalty = penalty
        self._X = Sparse.blank((0, columns))
        self._L = np.zeros((0, 0), np.float32)
        self._Z = np.zeros((0, targets), np.float32)

    def add(self, X: Sparse, Y: np.ndarray, counts: Sequence[int] = ()) -> list[np.ndarray]:
        """Take in further rows. Returns what the first so many earlier rows predict for them."""
        old = len(self._Z)
        self._X = Sparse.stacked([self._X, X])
        K = (X.to_scipy() @ self._X.to_scipy().T).toarray()
        L = np.zeros((old + len(Y), old + len(Y)), np.float32)
        L[:old, :old] = self._L
        with serial_blas():
            beside = solve_triangular(self._L, K[:, :old].T, lower=True, check_finite=False).T
            rest = K[:, old:] - beside @ beside.T + self._penalty * np.eye(len(Y), dtype=np.float32)
            corner = cholesky(rest, lower=True, check_finite=False)
            Z = solve_triangular(corner, Y - beside @ self._Z, lower=True, check_finite=False)
        predictions = [dense.multiply(beside[:, :count], self._Z[:count]) for count in counts]
        L[old:, :old] = beside
        L[old:, old:] = corner
        self._L = L
        self._Z = np.vstack([self._Z, Z])
        return predictions

    def coefficients(self) -> np.ndarray:
        with serial_blas():
            dual = solve_triangular(self._L, self._Z, trans="T", lower=True, check_finite=False)
        return product(self._X.T, np.ascontiguousarray(dual, np.float32))
