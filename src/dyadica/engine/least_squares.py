"""Non-negative least squares beyond `operations.nnls`: exact, sparse, and with unknown entries.

These run on the CPU, on NumPy arrays. Each checks shapes, since kernels check nothing.
"""

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import TINY, nnls

# Eigenvalues of a Gram matrix with a unit diagonal.
LEAST_EIGENVALUE = 1e-9
INVERTIBLE = 1e-5
SCOUTING_PASSES = 6


def _active_sets(G: np.ndarray, B: np.ndarray, W: np.ndarray, most: int) -> None:
    from dyadica.engine.cpu.active_sets import solve_rows

    if B.shape != W.shape or G.shape != (W.shape[1],) * 2 or most < 1:
        raise ValueError(f"Shapes {G.shape}, {B.shape} and {W.shape} do not fit each other.")
    live = np.diag(G) > TINY
    scales = live / np.sqrt(np.where(live, np.diag(G), 1), dtype=np.float64)
    G = G * np.outer(scales, scales)
    np.fill_diagonal(G, 1)
    # Dependent factors have many solutions. The faintest ridge picks one.
    least = np.linalg.eigvalsh(G)[0]
    if (shift := LEAST_EIGENVALUE - 2 * least) > 0:
        G = (G + shift * np.eye(len(G))) / (1 + shift)
        scales = scales / np.sqrt(1 + shift)
    forms = np.array([G, np.linalg.inv(G)] if least > INVERTIBLE and most >= len(G) else [G])
    solve_rows(forms, scales, B, W, min(most, len(G)))


def exact_nnls(G: np.ndarray, B: np.ndarray, W: np.ndarray | None = None) -> np.ndarray:
    """The w >= 0 that minimises w'Gw / 2 - b'w, for each row b of B. A given W is the start.

    Block principal pivoting (Kim and Park), and Lawson and Hanson's method where that stalls. A few
    passes of coordinate descent come first: they find most supports for less than one solve.
    """
    W = np.zeros_like(B) if W is None else W
    if W.dtype == B.dtype == np.float32:
        nnls(G, B, W, passes=SCOUTING_PASSES)
    _active_sets(G, B, W, len(G))
    return W


def pursuit(G: np.ndarray, B: np.ndarray, most: int) -> np.ndarray:
    """The same with at most `most` positive values a row, by orthogonal matching pursuit."""
    W = np.zeros_like(B)
    _active_sets(G, B, W, most)
    return W


def observed_nnls(
    X: Sparse, H: np.ndarray, W: np.ndarray, penalty: tuple[float, float], passes: int
) -> None:
    """Lower sum((x - w'h)^2) / 2 + l1 sum(w) + l2 |w|^2 / 2 over each row's stored entries x.

    Coordinate descent over w >= 0, in place. A row that has settled stops before `passes`.
    """
    from dyadica.engine.cpu.observed import descend

    if X.shape != (len(W), len(H)) or W.shape[1] != H.shape[1]:
        raise ValueError(f"Factors of {W.shape} and {H.shape} do not fit a matrix of {X.shape}.")
    descend(X, H, np.array([*penalty, 1e-11], np.float32), passes, W)
