"""Ranking by a factorisation's reconstruction: ALS, pLSA and NMF."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dyadica.engine import dense
from dyadica.engine.blocks import Block
from dyadica.engine.devices import Device
from dyadica.engine.distributed.shards import blockwise
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import TINY, nnls, product, sampled
from dyadica.models.factorisation.als import ALSSolver
from dyadica.models.factorisation.nmf import FrobeniusSolver
from dyadica.models.fitting import Fit, Solver
from dyadica.models.ranking.base import FitContext, Learned, Ranker, strengths
from dyadica.models.topics.plsa import PLSASolver
from dyadica.schema import Array, Layout, factors

EXPLAINING_STEPS = 5
FITTED = {"H": factors("items k"), "losses": Array("ranker_iterations")}


@dataclass(frozen=True, kw_only=True)
class Latent(Ranker):
    portable = True

    n_components: int | None = None
    device: Device = "cpu"

    def __post_init__(self) -> None:
        self._solver(self.n_components)  # which checks the settings

    @property
    def runs_on(self) -> Device:
        return self.device

    @abstractmethod
    def _solver(self, k: int | None) -> Solver: ...

    def _fit(self, counts: Sparse, context: FitContext, default: int) -> Fit:
        # A default rank near the matrix's own would only learn each history by heart.
        k = self.n_components or max(min(default, min(counts.shape) // 6), min(2, *counts.shape))
        given = None if context.start is None else Fit(context.start)
        solver = self._solver(k if given is None else None)
        return solver.fit(
            blockwise(strengths, counts), context.seed, given=given, verbose=context.verbose
        )


@dataclass(frozen=True, kw_only=True)
class ALS(Latent):
    learns: ClassVar[Layout] = {
        **FITTED,
        "squares": Array("k"),
        "penalty": Array(least=0, most=3e38),
    }

    alpha: float = ALSSolver.alpha
    regularization: float | None = ALSSolver.regularization
    max_iter: int = ALSSolver.max_iter

    def _solver(self, k: int | None) -> ALSSolver:
        return ALSSolver(
            n_components=k,
            alpha=self.alpha,
            regularization=self.regularization,
            max_iter=self.max_iter,
            device=self.device,
        )

    def fit(self, counts: Sparse, context: FitContext) -> Learned:
        fit = self._fit(counts, context, default=64)
        return {"H": fit.H, "losses": np.array(fit.losses), **fit.learned}

    def embed(self, histories: Sparse, learned: Learned) -> np.ndarray:
        block = Block(histories, range(histories.shape[0]))
        return self._solver(learned["H"].shape[1]).fold_in(
            block,
            Fit(learned["H"], learned={name: learned[name] for name in ("squares", "penalty")}),
        )

    def factor_terms(
        self, histories: Sparse, W: np.ndarray, h: np.ndarray, learned: Learned
    ) -> np.ndarray:
        # w = inverse(A) sum(c h_j), so item j adds c h_j' inverse(A) h (Hu, Koren and Volinsky).
        block = Block(histories, range(len(h)), dense.full(h.shape, 0, h))
        self._solver(None).solve(block, learned["H"], learned, EXPLAINING_STEPS, instead=h)
        return sampled(histories, block.W, learned["H"]) * (
            1 + np.float32(self.alpha) * histories.data
        )


@dataclass(frozen=True, kw_only=True)
class PLSA(Latent):
    """H holds P(item | taste), and w is P(taste | user)."""

    learns: ClassVar[Layout] = {**FITTED, **PLSASolver().learns}
    has_tastes = True

    max_iter: int = 40

    def _solver(self, k: int | None) -> PLSASolver:
        return PLSASolver(n_components=k, max_iter=self.max_iter, device=self.device)

    def fit(self, counts: Sparse, context: FitContext) -> Learned:
        fit = self._fit(counts, context, default=32)
        dense.scale_columns(fit.H, 1 / dense.column_sums(fit.H))
        return {"H": fit.H, "losses": np.array(fit.losses), **fit.learned}

    def embed(self, histories: Sparse, learned: Learned) -> np.ndarray:
        rest = {name: learned[name] for name in ("beta", "row_prior", "rates")}
        return self._solver(None).fold_in(
            Block(histories, range(histories.shape[0])), Fit(learned["H"], learned=rest)
        )

    def factor_terms(
        self, histories: Sparse, W: np.ndarray, h: np.ndarray, learned: Learned
    ) -> np.ndarray:
        # w is the mean over the history of P(taste | user, item j).
        shares = sampled(histories, W * h, learned["H"]) / (
            sampled(histories, W, learned["H"]) + TINY
        )
        lengths = product(histories, np.ones((histories.shape[1], 1), np.float32))[:, 0]
        return shares * histories.data / histories.by_entry(lengths)


@dataclass(frozen=True, kw_only=True)
class NMF(Latent):
    """Columns of H sum to 1, so that w says how much of a history each taste accounts for."""

    learns: ClassVar[Layout] = {**FITTED, "gram": Array("k k")}
    has_tastes = True

    max_iter: int = 100

    def _solver(self, k: int | None) -> FrobeniusSolver:
        return FrobeniusSolver(n_components=k, max_iter=self.max_iter, tol=5e-5, device=self.device)

    def fit(self, counts: Sparse, context: FitContext) -> Learned:
        fit = self._fit(counts, context, default=32)
        H = dense.scale_columns(fit.H, 1 / (dense.column_sums(fit.H) + TINY))
        return {"H": H, "losses": np.array(fit.losses), "gram": dense.gram(H)}

    def embed(self, histories: Sparse, learned: Learned) -> np.ndarray:
        B = product(histories, learned["H"])
        W = dense.full(B.shape, 0, B)
        nnls(learned["gram"], B, W, passes=1000, tolerance=1e-5)
        return W

    def factor_terms(
        self, histories: Sparse, W: np.ndarray, h: np.ndarray, learned: Learned
    ) -> np.ndarray:
        # Among the tastes that a user has, w = inverse(G) sum(x h_j). Rows of one user share G.
        first = np.append(True, (W[1:] != W[:-1]).any(axis=1))
        has, G = W[first] > 0, learned["gram"]
        systems = (
            G * (has[:, :, None] & has[:, None, :])
            + np.eye(len(G)) * (~has + 1e-9 * G.max() + TINY)[:, None]
        )
        inverses, q = np.linalg.inv(systems), h * (W > 0)
        for user, rows in enumerate(np.split(q, np.flatnonzero(first)[1:])):
            rows[:] = rows @ inverses[user]
        return sampled(histories, q, learned["H"]) * histories.data
