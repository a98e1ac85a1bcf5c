"""Principal components: the truncated SVD of X minus its column means. Absent entries are zeros.

X is never centred as a whole, so a sparse one stays sparse. With m the means, the scatter matrix
is X'X - rows m m'. That difference loses digits where a mean dwarfs its column's spread, so such
columns are shifted first, in the input's own precision. They are nearly full in any case.

A small side allows an exact answer, from the scatter matrix of the columns or of the rows.
Otherwise it is subspace iteration with Chebyshev polynomials (Zhou and Saad).
"""

import math
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from dyadica import schema
from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.matrix import Array, HostMatrix, Matrix, Sparse, checked
from dyadica.engine.operations import product
from dyadica.engine.threads import serial_blas
from dyadica.messages import InputError, check_choice, say
from dyadica.models.factorisation.svd import column_totals, squared_norm
from dyadica.models.fitting import Default, Fit, Solver, State

EXACT = ("full", "covariance_eigh")
ITERATIVE = ("randomized", "arpack")
DWARFS = 4.0  # a mean of this many standard deviations costs four bits
SAMPLE_ROWS = 64
MOST_DEGREE = 5
MOST_EXACT = 2048
LEAST_PARTLY_SOLVED = 300  # columns, from which a few eigenvectors cost much less than all
DENSE_ROUNDS = 3  # a dense pass is dear, and what is unsettled by then is all but tied
WIDEST_SPECTRUM = 2.0**13  # in float32, a variance this far below the first is off by 0.1% or more


@dataclass
class PCAState(State):
    rows: int
    means: np.ndarray  # of the shifted data
    scatter: float  # the sum of squares about the means
    # The part of it along each column of H, in falling order.
    squares: np.ndarray = field(default_factory=lambda: np.zeros(0))
    image: Array = None  # the scatter matrix times H


def _large_means(X: HostMatrix) -> np.ndarray:
    """A value near the mean for each column whose mean dwarfs its spread, and zero for others."""
    if isinstance(X, Sparse):
        X = X.to_scipy()
    rows = np.linspace(0, X.shape[0] - 1, min(X.shape[0], SAMPLE_ROWS)).astype(np.intp)
    sample = X[rows] if isinstance(X, np.ndarray) else X[rows].toarray()
    with np.errstate(all="ignore"):
        means = sample.mean(axis=0, dtype=np.float64)
        large = np.abs(means) > DWARFS * np.abs(sample - means).mean(axis=0)
    # A value of the data's own is exact in its precision, and leaves a constant column at zero.
    return np.where(large & np.isfinite(means), sample[0], 0).astype(np.float64)


def _shifted(X: HostMatrix, offset: np.ndarray) -> HostMatrix:
    if not offset.any():
        return X
    if isinstance(X, np.ndarray):
        return X - offset.astype(np.float32 if X.dtype == np.float32 else np.float64)
    from scipy.sparse import csr_array

    return X - csr_array(np.ones((X.shape[0], 1))) @ csr_array(offset[None])


def _scatter_times(block: Block, Q: Array, centre: np.ndarray) -> Array:
    """X'(X Q - 1 m'Q). The bracket's columns sum to zero, so X' needs no centring."""
    P = product(block.X, Q, block.scratch("projected", len(block.rows), Q.shape[1]))
    centre = dense.asarray_like(centre, P)

    def chunk(p: Array) -> None:
        p -= centre

    dense.by_rows(chunk, P)
    return product(block.X.T, P)


def _moments(block: Block, offset: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The column sums and Gram matrix of dense X - offset, with no copy larger than a chunk."""
    shift = dense.asarray_like(offset, block.X) if offset.any() else None

    def chunk(x: Array) -> tuple[np.ndarray, np.ndarray]:
        x = x if shift is None else x - shift
        return dense.column_sums(x), dense.to_host(x.T @ x).astype(np.float64)

    rows, columns = block.X.shape
    least = max(min(8 * columns, (rows + 1) // 2), rows * columns**2 >> 25)  # bounds their memory
    return dense.by_rows(chunk, block.X, least_rows=least)


def _falling(G: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalues of a symmetric matrix, and their vectors."""
    size = len(G)
    if size < LEAST_PARTLY_SOLVED or count > size // 6:
        values, vectors = np.linalg.eigh(G)
    else:
        from scipy.linalg import eigh

        with serial_blas():  # that import may load a BLAS
            values, vectors = eigh(G, subset_by_index=(size - count, size - 1), check_finite=False)
    return np.maximum(values[::-1][:count], 0), vectors[:, ::-1][:, :count]


@dataclass(frozen=True, kw_only=True)
class PCASolver(Solver[PCAState, None]):
    """H holds the components, and a row's factors are its coordinates about the mean."""

    name = "PCA"
    accepts: ClassVar = {"keep_float64": True, "rescale": True}
    portable = False

    max_iter: int = 50
    tol: float = Default(1e-6)
    whiten: bool = False
    svd_solver: str = "auto"
    share: float | None = None  # keep only as many components as explain this much
    # `prepare` sets these two.
    route: str | None = None
    offset: np.ndarray | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("svd_solver", self.svd_solver, ("auto", *EXACT, *ITERATIVE))
        check_choice("whiten", self.whiten, (False, True))

    @property
    def learns(self) -> schema.Layout:
        return {
            **dict.fromkeys(("means", "offset"), schema.Array("columns")),
            **dict.fromkeys(("singular_values", "variances", "variance_shares"), schema.Array("k")),
            "noise": schema.Array(),
        }

    def _width(self, X: HostMatrix) -> int:
        """Sparse data has flat spectra, which need more spare vectors; its kernels go by 16."""
        wide = 16 * math.ceil((self.k + max(10, self.k // 4)) / 16)
        return min(self.k + 10 if isinstance(X, np.ndarray) else wide, X.shape[1])

    def _route(self, X: HostMatrix) -> str:
        short, long = sorted(X.shape)
        # In multiply-adds: a scatter matrix and its eigenvectors, against a dozen passes.
        cheaper = long * short**2 / 2 + 12 * short**3 < 24 * long * short * self._width(X)
        wanted = self.svd_solver in EXACT or (self.svd_solver == "auto" and cheaper)
        if not isinstance(X, np.ndarray):
            if self.svd_solver in EXACT and X.shape[1] > MOST_EXACT:
                raise InputError(
                    f"An exact solver takes up to {MOST_EXACT:,} sparse columns; got "
                    f'{X.shape[1]:,}. Use svd_solver="auto", with a small tol.'
                )
            return "whole" if self.svd_solver in EXACT else "iterative"
        return "iterative" if not wanted else "columns" if X.shape[1] == short else "rows"

    def prepare(self, X: HostMatrix) -> tuple[Self, Matrix]:
        if not isinstance(X, np.ndarray) and (self.offset is None or self.offset.any()):
            checked(X, rescale=True)  # before SciPy's arithmetic trusts its indices
            X = X.to_scipy() if isinstance(X, Sparse) else X.tocsr()
        offset = self.offset
        if offset is None:
            offset = _large_means(X) if X.shape[0] else np.zeros(X.shape[1])
        if len(offset) != X.shape[1]:
            raise InputError(f"The model has {len(offset)} columns; got {X.shape[1]}.")
        route = self.route or self._route(X)
        matrix, unit = checked(X if route == "columns" else _shifted(X, offset), **self.accepts)
        brief = isinstance(X, np.ndarray) and isinstance(self.tol, Default)
        most = min(self.max_iter, DENSE_ROUNDS) if brief else self.max_iter
        return replace(self, unit=unit, route=route, offset=offset, max_iter=most), matrix

    def start(self, data: Blocks, seed: int, given: Fit | None) -> PCAState:
        rows, columns = data.shape
        if self.k > min(data.shape):
            raise InputError(
                f"With {rows} rows and {columns} columns, the largest valid k is "
                f"{min(data.shape)}; got {self.k}."
            )
        if self.route == "columns":
            assert self.offset is not None
            sums, G = data.sum(_moments, self.offset / self.unit)
            G -= np.outer(sums, sums / rows)
            squares, V = _falling(G, self.k)
            return PCAState(dense.asarray_like(V, data.X), rows, sums / rows, np.trace(G), squares)
        means = data.sum(column_totals) / rows
        state = PCAState(None, rows, means, data.sum(squared_norm) - rows * means @ means)
        if self.route == "rows":
            G = dense.gram(data.X.T)
            G -= G.mean(axis=0)
            U = _falling(G - G.mean(axis=1, keepdims=True), self.k)[1]
            Q = product(data.X.T, dense.asarray_like(U - U.mean(axis=0), data.X))
        else:
            width = columns if self.route == "whole" else self._width(data.X)
            Q = dense.uniform(range(columns), width, (seed,), data.X)
            Q -= 0.5
            if given is not None:
                Q[:, : self.k] = given.H
            elif width < columns:
                Q = self._times(data, Q, state)
        self._rotate(data, Q, state)
        return state

    def _times(self, data: Blocks, Q: Array, state: PCAState) -> Array:
        return data.sum(_scatter_times, Q, dense.asarray_like(state.means, Q) @ Q)

    def _rotate(self, data: Blocks, Q: Array, state: PCAState) -> None:
        """Take the best components within the span of Q (Rayleigh-Ritz)."""
        image = self._times(data, Q := dense.orthonormalise(Q), state)
        state.squares, rotation = _falling(dense.gram(Q, image), Q.shape[1])
        state.H, state.image = (dense.multiply(A, rotation, out=A) for A in (Q, image))

    def _filtered(self, data: Blocks, state: PCAState) -> Array:
        """T(2 S / bound - 1) H, for the scatter matrix S. T is at most 1 below the bound."""
        rounding = float(np.finfo(state.H.dtype).eps)
        bound = max(state.squares[-1], rounding * state.squares[0])
        # The first component must not outgrow the last by more than the precision can hold.
        degree = math.log(2 / rounding) / math.log(max(4 * state.squares[0] / bound - 2, 2))
        if degree < 2:
            return state.image
        older = None
        Q = state.H
        image = state.image

        def chunk(z: Array, q: Array, before: Array = None) -> None:
            z *= float((2 if before is None else 4) / bound)
            z -= q
            if before is not None:
                z -= q
                z -= before

        for step in range(min(int(degree), MOST_DEGREE)):
            image = self._times(data, Q, state) if step else image
            dense.by_rows(chunk, image, Q, *([older] if step else []))
            older = Q
            Q = image
        return Q

    def iterate(self, data: Blocks, state: PCAState) -> float:
        if self.route == "iterative" and state.squares[0] > 0:
            self._rotate(data, self._filtered(data, state), state)
        # Minus the variance that is explained, so that `tol` is a share of that.
        return -state.squares[: self.k].sum() / max(state.rows - 1, 1) * self.unit**2

    def _converged(self, losses: list[float]) -> bool:
        """Whether the gains to come, if they shrink as the last did, sum to less than `tol`."""
        if self.route != "iterative" or len(losses) < 2:
            return self.route != "iterative" and bool(losses)
        *earlier, gain = -np.diff(losses[-3:])
        if earlier and earlier[0] > gain > 0:
            gain *= gain / (earlier[0] - gain)
        return bool(gain <= self.tol * -losses[-1])

    def finish(self, data: Blocks, state: PCAState) -> Fit:
        k = self.k
        if self.share is not None:
            k = 1 + int(np.searchsorted(state.squares[:k].cumsum(), self.share * state.scatter))
            if k > self.k < min(data.shape):
                say("variance_not_reached", k=self.k, share=self.share)
            k = min(k, self.k)
        V = np.array(state.H[:, :k])
        squares = state.squares[:k]
        V *= np.where(V.max(axis=0) >= -V.min(axis=0), 1, -1)  # as in the SVD
        variance = self.unit**2 / max(state.rows - 1, 1)
        rest = min(data.shape) - k
        residual = max(state.scatter - squares.sum(), 0)
        learned = {
            "means": state.means * self.unit + self.offset,
            "offset": self.offset,
            "singular_values": np.sqrt(squares) * self.unit,
            "variances": squares * variance,
            "variance_shares": squares / (residual + squares.sum() or 1),
            "noise": np.array(residual * variance / rest if rest else 0.0),
        }
        return Fit(V, learned=learned)

    def _fit_needs_float64(self, fit: Fit, data: Blocks) -> bool:
        """Rounding blurs every variance by a share of the first, and so it does their remainder."""
        shares = fit.learned["variance_shares"]
        rank = min(data.shape[0] - 1, data.shape[1])
        least = shares[:rank].min(initial=1)
        if len(shares) < rank:
            least = min(least, 1 - shares.sum())
        return bool(shares[0] > WIDEST_SPECTRUM * least)

    def transform(self, X: HostMatrix, fit: Fit) -> np.ndarray:
        return Solver.transform(replace(self, offset=fit.learned["offset"], route="rows"), X, fit)

    def fold_in(self, block: Block, fit: Fit) -> np.ndarray:
        W = dense.in_unit(product(block.X, dense.asarray_like(fit.H, block.X)), self.unit)
        centre = dense.asarray_like((fit.learned["means"] - self.offset) @ fit.H, W)
        scales = dense.asarray_like(self.scales(fit), W)

        def chunk(w: Array) -> None:
            w -= centre
            if self.whiten:
                w /= scales

        dense.by_rows(chunk, W)
        return W

    def scales(self, fit: Fit) -> np.ndarray:
        """What coordinates are divided by. Whitening does not blow rounding up to variance 1."""
        deviations = np.sqrt(fit.learned["variances"])
        if not (self.whiten and deviations[0] > 0):
            return np.ones(len(deviations))
        return np.maximum(deviations, deviations[0] * math.sqrt(np.finfo(fit.H.dtype).eps))
