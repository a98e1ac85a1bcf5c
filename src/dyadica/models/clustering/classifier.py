"""Multinomial logistic regression, which lets any point join clusters that a graph has found."""

import numpy as np

from dyadica.engine import dense
from dyadica.engine.operations import product
from dyadica.engine.threads import serial_blas
from dyadica.models.clustering.confidence import softmax
from dyadica.models.clustering.points import unit_rows
from dyadica.models.similarity import one_per_row

PENALTY = 0.03  # beside the sum of the rows' losses
STEPS = 20
START_SHARPNESS = 12.0


def with_ones(points: np.ndarray) -> np.ndarray:
    """The last column carries each class's offset."""
    return np.column_stack([points, np.full(len(points), 0.3, np.float32)])


def unit_centres(points: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    """Columns x k, of length 1. A row whose label is -1 is in no class."""
    return unit_rows(product(one_per_row(labels + 1, k + 1).T, points)[1:]).T


def fit_classifier(
    points: np.ndarray, labels: np.ndarray, k: int, steps: int = STEPS
) -> np.ndarray:
    """The B for which softmax(with_ones(points) B) predicts the labels, for points of length 1."""
    from scipy.optimize import minimize

    X = with_ones(points)

    def of_rows(B: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
        own = np.arange(len(y)), y
        errors = softmax(x @ B)
        loss = -np.log(errors[own]).sum(dtype=np.float64)
        errors[own] -= 1
        return float(loss), (x.T @ errors).astype(np.float64)

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        B = flat.reshape(-1, k).astype(np.float32)
        loss, gradient = dense.by_rows(lambda x, y: of_rows(B, x, y), X, labels, least_rows=1024)
        return loss + PENALTY / 2 * (flat @ flat), gradient.ravel() + PENALTY * flat

    # From the nearest centre, which is close already.
    start = np.vstack([START_SHARPNESS * unit_centres(points, labels, k), np.zeros(k)])
    with serial_blas():
        found = minimize(
            objective, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": steps}
        )
    return found.x.reshape(-1, k).astype(np.float32)
