"""The few operations that touch the data. X is rows x columns, W rows x k, H columns x k.

Each checks shapes, since kernels check nothing, and hands sparse input to the kernels of the
device that holds it. Dense input goes through BLAS, the same way on every device.
"""

from functools import partial
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from dyadica.engine import lockstep
from dyadica.engine.dense import asarray_like, by_rows, empty, full, multiply, namespace
from dyadica.engine.devices import Cluster, Device, import_extra, send, using
from dyadica.engine.matrix import TINY, Array, Matrix, Sparse, Transposed, as_sparse, device_of
from dyadica.engine.threads import spans_by_size

if TYPE_CHECKING:
    from dyadica.engine.blocks import Block

FLOOR = 1e-12
FEW_ROWS = 8
ROWS_A_TASK = 20_000
PerFactor: TypeAlias = float | np.ndarray  # one number for all k factors, or one for each
Ranked = tuple[np.ndarray, np.ndarray]
Terms = tuple[Sparse, Sparse]


def _conform(X: Matrix, W: Array, H: Array, *like_w: Array) -> None:
    if X.shape != (len(W), len(H)) or any(A.shape != (len(W), H.shape[1]) for A in (W, *like_w)):
        raise ValueError(f"Factors of {W.shape} and {H.shape} do not fit a matrix of {X.shape}.")


def _terms(like: Array, *vectors: PerFactor) -> Array:
    """Numbers or k-vectors as the rows of one small array."""
    terms = np.empty((len(vectors), like.shape[1]))
    for row, vector in zip(terms, vectors, strict=True):
        row[:] = vector
    return asarray_like(terms, like)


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


def nearest(X: Matrix, H: Array, offsets: PerFactor = 0.0) -> tuple[Array, Array]:
    """The place and the value of the first largest element in each row of X H + offsets."""
    if X.shape[1] != len(H):
        raise ValueError(f"Factors of {H.shape} do not fit a matrix of {X.shape}.")
    return device_of(H).nearest(X, H, _terms(H, offsets))


def leaders(X: np.ndarray, H: np.ndarray, offsets: np.ndarray, n: int) -> Ranked:
    """Up to n of the largest elements in each row of X H + offsets, for dense X on the host.

    The first is the largest. A later one may be passed over for the next, which is much quicker.
    """
    if (X.shape[1], len(offsets)) != H.shape:
        raise ValueError(f"Factors of {H.shape} do not fit a matrix of {X.shape}.")
    if X.dtype == np.float32:
        return device_of(X).leaders(X, H, offsets, n)
    parts = by_rows(lambda x: [best_of(x @ H + offsets, n)], X)
    return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])


def member_totals(X: Matrix, labels: Array, mass: Array, k: int) -> Array:
    """Columns x k: the sum of mass times row, over the rows with each of `nearest`'s labels."""
    if not labels.shape == mass.shape == X.shape[:1]:
        raise ValueError(f"{labels.shape} labels of {mass.shape} do not fit a matrix of {X.shape}.")
    device_of(mass).member_totals(X, labels, mass, out := empty((X.shape[1], k), mass))
    return out


def lookup(X: Sparse, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """X at the given cells. Its rows must be sorted."""
    if len(rows) != len(columns) or (len(rows) and not 0 <= rows.min() <= rows.max() < X.shape[0]):
        raise ValueError(f"Those cells are not all in a matrix of {X.shape}.")
    out = np.empty(len(rows), np.float32)
    cells = (np.array(at, np.int32) for at in (rows, columns))
    device_of(out).lookup((X.indptr, X.indices, X.data), *cells, out)
    return out


def ratio(
    X: Matrix,
    W: Array,
    H: Array,
    out: Array,
    *,
    scale: PerFactor = 1.0,
    leave_out: tuple[PerFactor, PerFactor] | None = None,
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
    A: Array,
    shares: Array,
    *,
    prior: PerFactor = 0.0,
    gain: PerFactor = 1.0,
    overshoot: float = 0.0,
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


def residuals(X: Sparse, W: Array, H: Array, entry: lockstep.Entry, out: Array) -> float:
    """out = sum((target - weight w'h) h) by row. Returns the sum of w'h (weight w'h - 2 target)."""
    _conform(X, W, H, out)
    return device_of(W).residuals(X, W, H, np.array(entry, np.float32), out)


def _column_residuals(block: "Block", V: Array, entry: lockstep.Entry) -> tuple[Array, float]:
    out = empty(V.shape, V)
    return out, residuals(block.X.T, V, block.W, entry, out)


def ridge(
    X: Matrix,
    H: Array,
    W: Array,
    *,
    diagonal: PerFactor,
    weight: tuple[float, float],
    target: tuple[float, float],
    steps: int,
    pull: PerFactor | Array = 0.0,
    per_entry: PerFactor = 0.0,
    mean_square: PerFactor = 0.0,
) -> float:
    """Lower w'Aw - 2 b'w for each row of W, in place, and return the sum of the values reached.

    Over a row's stored entries x, with their rows h of H:

        A = diag(diagonal) + sum(weight h h' + diag(per_entry)),   b = pull + sum(target h)

    `weight` and `target` are pairs (c, d) that stand for c + d x, and `pull` may have a row for
    each row. It takes `steps` of conjugate gradients, which go further given `mean_square`, a
    typical h * h. A coordinate whose `diagonal`, `per_entry` and `mean_square` are zero is fixed.
    With noise of the right size added to x and `pull`, the solution is a posterior draw.
    If X is `Transposed`, H is the row factors of its blocks.
    """
    pulls: Array = pull if np.ndim(pull) == 2 else _terms(W, pull)
    terms = _terms(W, diagonal, per_entry, mean_square)
    entry = (*weight, *target)
    if isinstance(X, Transposed):

        def sweep(V: Array, coefficients: lockstep.Entry) -> tuple[Array, float]:
            return X.blocks.sum(_column_residuals, V, coefficients)

        lengths, sums = (asarray_like(values[:, None], W) for values in (X.row_lengths, X.row_sums))
        return lockstep.ridge(sweep, lengths, sums, terms, pulls, entry, steps, W)
    _conform(X, W, H, *([pulls] if len(pulls) > 1 else []))
    if isinstance(W, np.ndarray):
        narrow = np.array(entry, np.float32)
        return device_of(W).ridge(as_sparse(X), H, terms, pulls, narrow, steps, W)

    def in_segments(V: Array, coefficients: lockstep.Entry) -> tuple[Array, float]:
        return (out := empty(W.shape, W)), residuals(X, V, H, coefficients, out)

    lengths = asarray_like(X.row_lengths, W)[:, None]
    sums = product(X, full((len(H), 1), 1, H))
    return lockstep.ridge(in_segments, lengths, sums, terms, pulls, entry, steps, W)


def best_of(scores: np.ndarray, n: int) -> Ranked:
    """The n best columns of each row of scores, as `top_n` gives them. -inf excludes a column."""
    n = min(n, scores.shape[1])
    columns = np.empty((len(scores), n), np.int32)
    for row, out in zip(scores, columns, strict=True):
        bar = np.partition(row, -n)[-n]
        candidates = np.flatnonzero(row >= bar)
        out[:] = candidates[np.argsort(-row[candidates], kind="stable")[:n]]
    best = np.take_along_axis(scores, columns, axis=1)
    return np.where(best > -np.inf, columns, -1), best


def all_scores(W: Array, H: Array, plus: Terms | None) -> np.ndarray:
    """W H' + A B in full, for a few rows. It loads no kernel, so a single query starts quickly."""
    scores = np.zeros(_shape_of_scores(W, H, plus)[::-1], np.float32)

    def chunk(h: np.ndarray, out: np.ndarray) -> None:
        np.matmul(h, W.T, out=out)

    if W is not None:
        by_rows(chunk, H, scores, least_rows=1 << 14)
    if plus is not None:
        for row, out in enumerate(scores.T):
            a = plus[0][row : row + 1]
            reached = plus[1][a.indices]
            out += np.bincount(reached.indices, reached.data * reached.by_entry(a.data), len(out))
    return scores.T


def _shape_of_scores(W: Array, H: Array, plus: Terms | None) -> tuple[int, int]:
    return (len(W), len(H)) if plus is None else (plus[0].shape[0], plus[1].shape[1])


def top_n(
    W: Array,
    H: Array,
    n: int,
    exclude: Sparse | None = None,
    *,
    plus: Terms | None = None,
    allowed: np.ndarray | None = None,
    device: Device = "cpu",
) -> Ranked:
    """The n highest scores in each row of W H' + A B, where `plus` holds sparse A and B.

    Either term may be left out; without W and H, only positive scores count. The stored entries
    of `exclude`, whose rows are sorted, are passed over, and so are columns that are not `allowed`.

    Returns columns and scores, best first, with ties to the lower column. Where a row has fewer
    than n to offer, its columns end in -1.
    """
    shape = _shape_of_scores(W, H, plus)
    exclude = exclude or Sparse.blank(shape)
    allowed = np.ones(shape[1], np.bool_) if allowed is None else allowed
    if W is not None:
        _conform(exclude, W, H)
    if (exclude.shape, allowed.shape) != (shape, shape[1:]) or (
        plus and plus[0].shape[1] != plus[1].shape[0]
    ):
        raise ValueError(f"The terms of a {shape} matrix of scores do not fit each other.")
    n = min(n, shape[1])
    if shape[0] <= FEW_ROWS:
        scores = all_scores(W, H, plus)
        scores[exclude.by_entry(np.arange(shape[0])), exclude.indices] = -np.inf
        scores[:, ~allowed] = -np.inf
        if W is None:
            scores[scores <= 0] = -np.inf
        return best_of(scores, n)
    if plus is not None:
        return device_of(allowed).top_n_sparse(W, H, *plus, n, exclude, allowed)
    if isinstance(device, Cluster):
        parts = [(W[a:b], exclude[a:b]) for a, b in spans_by_size(shape[0], ROWS_A_TASK)]
        found = import_extra("dask").map_on_workers(
            device, partial(_top_n_of_part, H, n, allowed), parts
        )
        columns, scores = map(np.concatenate, zip(*found, strict=True))
        return columns, scores
    with using(device):
        W, H, exclude = (send(part, device) for part in (W, H, exclude))
        return device_of(W).top_n(W, H, n, exclude, allowed)


def _top_n_of_part(H: Array, n: int, allowed: np.ndarray, part: tuple[Array, Sparse]) -> Ranked:
    return top_n(part[0], H, n, part[1], allowed=allowed)
