"""Probabilistic latent semantic analysis (Hofmann): maximise the likelihood of

    P(word | document) = sum over topics of P(word | topic) P(topic | document)

by EM. Absent entries are zeros. With `beta` below 1 the E step is tempered: shares go by
(P(word | topic) P(topic | document)) ** beta, which holds overfitting back.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Unpack

import numpy as np

from dyadica import schema
from dyadica.engine.blocks import Block
from dyadica.engine.distributed.shards import Shards
from dyadica.engine.matrix import Array, HostMatrix, as_sparse
from dyadica.engine.operations import ratio
from dyadica.messages import InputError, check_number
from dyadica.models.fitting import Fit, FitOptions
from dyadica.models.topics.counts import CountSolver, CountState, Shares
from dyadica.models.topics.held_out import log_likelihood, split_tokens

COOLING = 0.9
STAGE_STEPS = 10
LEAST_BETA = 0.5


@dataclass(frozen=True, kw_only=True)
class PLSASolver(CountSolver):
    name = "pLSA"
    accepts: ClassVar = {"non_negative": True, "rescale": True}

    beta: float | str = 1.0  # or "auto": lower it for as long as held-out tokens gain

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number('beta, unless "auto",', 1 if self.beta == "auto" else self.beta, 0, 1)

    @property
    def learns(self) -> schema.Layout:
        return {**super().learns, "beta": schema.Array()}

    def _operands(self, W: Array, state: CountState) -> tuple[Array, Array, np.ndarray]:
        if self.beta == 1:
            return super()._operands(W, state)
        beta = float(self.beta)
        return W**beta, state.H**beta, state.sizes**-beta

    def local_step(self, block: Block, state: CountState) -> Shares:
        shares = super().local_step(block, state)
        if self.beta == 1:
            return shares
        spare = block.scratch("rows", *block.W.shape)
        likelihood = ratio(block.X, block.W, state.H, spare, scale=1 / state.sizes, score=True)
        return shares._replace(likelihood=likelihood - self._normaliser(block, state))

    def _converged(self, losses: list[float]) -> bool:
        return super()._converged(losses) if self.beta == 1 else self._settled(losses)

    def fit(self, X: HostMatrix | Shards, seed: int = 0, **options: Unpack[FitOptions]) -> Fit:
        beta = self.beta
        if beta == "auto":
            if earlier := options.get("earlier"):
                beta = float(earlier.learned["beta"])
            elif isinstance(X, Shards):
                raise InputError('beta="auto" needs the whole matrix in memory. Give a number.')
            else:
                beta, options["given"] = self._cool(X, seed, options.get("given"))
        fit = super(PLSASolver, replace(self, beta=beta)).fit(X, seed, **options)
        fit.learned["beta"] = np.array(float(beta))
        return fit

    def _cool(self, X: HostMatrix, seed: int, given: Fit | None) -> tuple[float, Fit]:
        """Hofmann's schedule: go on while held-out tokens gain, then cool, until that fails too."""
        seen, unseen = split_tokens(as_sparse(self.prepare(X)[1]), 0.1, seed)
        stage = replace(self, max_iter=STAGE_STEPS, tol=0, beta=1.0)
        best = stage.fit(seen, seed, given=given)
        best_score = log_likelihood(unseen, best.W, best.H)
        beta = 1.0
        for _ in range(self.max_iter // STAGE_STEPS):
            trial = stage.fit(seen, seed, given=best)
            score = log_likelihood(unseen, trial.W, trial.H)
            if score > best_score + self.tol * STAGE_STEPS * abs(best_score):
                best = trial
                best_score = score
                beta = float(stage.beta)
            elif stage.beta == beta and beta * COOLING >= LEAST_BETA:
                stage = replace(stage, beta=beta * COOLING)
            else:
                break
        return beta, best

    def fold_in(self, block: Block, fit: Fit) -> np.ndarray:
        return super(PLSASolver, replace(self, beta=float(fit.learned["beta"]))).fold_in(block, fit)
