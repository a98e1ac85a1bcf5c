"""The few operations that touch the data. X is rows x columns, W rows x k, H columns x k.

Each checks shapes, since kernels check nothing, and hands sparse input to the kernels of the
device that holds it. Dense input goes through BLAS, the same way on every device.
"""

from typing import Any

import numpy as np

from dyadica.engine.dense import beside, by_rows, empty, multiply, namespace
from dyadica.engine.devices import send
from dyadica.engine.matrix import Array, Matrix, Sparse, as_sparse, device_of
from dyadica.engine.threads import serial_blas

TINY = 1e-30
FLOOR = 1e-12
FEW_ROWS = 8


def _conform(X: Matrix, W: Array, H: Array, *like_w: Array) -> None:
    if X.shape != (len(W), len(H)) or any(A.shape != (len(W), H.shape[1]) for A in (W, *like_w)):
        raise ValueError(f"Factors of {W.shape} and {H.shape} do not fit a matrix of {X.shape}.")


def _terms(like: Array, *vectors: Any) -> Array:
    """Numbers or k-vectors as the rows of one small array."""
    terms = np.empty((len(vectors), like.shape[1]))
    for row, vector in zip(terms, vectors, strict=True):
        row[:] = vector
    return beside(terms, like)


def product(X: Matrix, H: Array, out: Array | None = None) -> Array:
    """X H."""
    out = empty((X.shape[0], H.shape[1]), H) if out is None else out
    _conform(X, out, H)
    if not isinstance(X, Sparse):
        return multiply(X, H, out)
    device_of(H).product(X, H, out)
    return out


def sampled(X: Matrix, W: Array, H: Array) -> Array:
    """W H' at the stored entries of X, in their order. A dense X stores every entry."""
    _conform(X, W, H)
    if not isinstance(X, Sparse):
        return multiply(W, H.T).reshape(-1)
    return device_of(H).sampled(X, W, H)


def ratio(
    X: Matrix,
    W: Array,
    H: Array,
    out: Array,
    *,
    scale: Any = 1.0,
    leave_out: tuple[Any, Any] | None = None,
    score: bool = False,
) -> float:
    """Share each entry of X among the factors, in proportion to W * scale * H, and sum by row.

    With V = W * scale, out = V * ((X / V H') H). With `score`, returns sum(X * log(V H')).

    With `leave_out`, W and H are counts plus priors, and the pair holds those priors. One token's
    share of each entry is taken out of both counts before the entry is shared (Asuncion et al.).
    """
    _conform(X, W, H, out)
    scales = _terms(W, scale)
    if leave_out is not None:
        floors = _terms(W, leave_out[0] * scale, leave_out[1])
        return device_of(H).ratio(as_sparse(X), W, H, scales, floors, out, score)
    if isinstance(X, Sparse):
        return device_of(H).ratio(X, W, H, scales, None, out, score)
    xp = namespace(W)

    def chunk(x: Array, w: Array, result: Array) -> float:
        w = w * scales
        fitted = w @ H.T + TINY
        result[...] = w * ((x / fitted) @ H)
        return float(xp.sum(x * xp.log(fitted), dtype=xp.float64)) if score else 0.0

    return by_rows(chunk, X, W, out, least_rows=64)


def advance(
    A: Array, shares: Array, *, prior: Any = 0.0, gain: Any = 1.0, overshoot: float = 0.0
) -> np.ndarray:
    """Finish a multiplicative step: A = (shares + prior) * gain, in place. Returns column sums.

    With `overshoot`, an entry that grows by a factor g (at most 2) grows by 1 + overshoot (g - 1)
    more. No entry falls below prior * gain, nor below FLOOR: denormal numbers are slow.
    """
    if A.shape != shares.shape:
        raise ValueError(f"Shapes {A.shape} and {shares.shape} differ.")
    terms = _terms(A, prior, gain, np.maximum(prior * gain, FLOOR), overshoot)
    return device_of(A).advance(A, shares, terms)


def nnls(
    G: np.ndarray, B: Array, W: Array, *, passes: int, tolerance: float = 0, relaxation: float = 1
) -> None:
    """Lower w'Gw / 2 - b'w over w >= 0 for each row of W and B, in place, by coordinate descent.

    A row stops after `passes`, or once a pass moves it by less than `tolerance` of its length.
    A `relaxation` between 1 and 2 lengthens each step, and still never raises the objective.
    """
    if B.shape != W.shape or G.shape != (W.shape[1],) * 2:
        raise ValueError(f"Shapes {G.shape}, {B.shape} and {W.shape} do not fit each other.")
    curvature = np.diag(G)
    steps = np.divide(relaxation, curvature, out=np.zeros(len(G)), where=curvature > TINY)
    device_of(W).nnls(G, steps, B, W, passes, float(tolerance))


def ridge(
    X: Matrix,
    H: Array,
    W: Array,
    *,
    diagonal: Any,
    weight: tuple[float, float],
    target: tuple[float, float],
    steps: int,
    pull: Any = 0.0,
    spread: Any = 0.0,
) -> float:
    """Lower w'Aw - 2 b'w for each row of W, in place, and return the sum of the values reached.

    Over a row's stored entries x, with their rows h of H, A = diag(diagonal) + sum(weight h h')
    and b = pull + sum(target h). `weight` and `target` are pairs (c, d) that stand for c + d x.
    It takes `steps` of conjugate gradients; `spread`, a typical h * h, makes them go further.
    """
    _conform(X, W, H)
    terms, entry = _terms(W, diagonal, pull, spread), np.array([*weight, *target], np.float32)
    return device_of(W).ridge(as_sparse(X), H, terms, entry, steps, W)


def best_of(scores: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """The n best columns of each row of scores, as `top_n` gives them. -inf excludes a column."""
    columns = np.empty((len(scores), n), np.int32)
    for row, out in zip(scores, columns, strict=True):
        bar = np.partition(row, -n)[-n]
        candidates = np.flatnonzero(row >= bar)
        out[:] = candidates[np.argsort(-row[candidates], kind="stable")[:n]]
    best = np.take_along_axis(scores, columns, axis=1)
    return np.where(best > -np.inf, columns, -1), best


def top_n(
    W: Array, H: Array, n: int, exclude: Sparse | None = None, device: str = "cpu"
) -> tuple[np.ndarray, np.ndarray]:
    """The n highest scores in each row of W H', outside the stored entries of `exclude`.

    Returns columns and scores, best first, with ties to the lower column. Where a row has fewer
    than n to offer, its columns end in -1.
    """
    if exclude is None:
        exclude = Sparse(np.zeros(len(W) + 1), np.zeros(0), np.zeros(0), (len(W), len(H)))
    _conform(exclude, W, H)
    n = min(n, len(H))
    W, H, exclude = (send(part, device) for part in (W, H, exclude))
    if len(W) <= FEW_ROWS and isinstance(W, np.ndarray):  # not worth loading a kernel
        with serial_blas():
            scores = W @ H.T
        scores[np.repeat(np.arange(len(W)), exclude.row_lengths), exclude.indices] = -np.inf
        return best_of(scores, n)
    columns, scores = device_of(W).top_n(W, H, n, exclude)
    order = np.lexsort((columns, -scores))
    return np.take_along_axis(columns, order, axis=1), np.take_along_axis(scores, order, axis=1)
