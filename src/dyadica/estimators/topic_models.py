"""Estimators for documents x words counts. An absent entry means zero."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from dyadica.engine.matrix import as_sparse, checked
from dyadica.estimators.base import ClientLike, Seed, Updatable
from dyadica.models.fitting import Fit
from dyadica.models.topics.counts import CountSolver
from dyadica.models.topics.held_out import completion_score, split_tokens
from dyadica.models.topics.lda import LDASolver
from dyadica.models.topics.plsa import PLSASolver
from dyadica.models.topics.poisson import PoissonSolver


class TopicEstimator(Updatable[CountSolver]):
    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-probability of half of each document's tokens, given the other half."""
        H = self._fitted().H
        counts = checked(self._validate(X, reset=False), non_negative=True)[0]
        return completion_score(*split_tokens(as_sparse(counts), 0.5, seed=0), H)

    def perplexity(self, X: Any) -> float:
        """Perplexity by document completion: exp(-score). Lower is better."""
        return float(np.exp(-self.score(X)))


class DistributionEstimator(TopicEstimator):
    """A model whose `components_` are probabilities. Its solver holds them as counts."""

    def _keep(self, fit: Fit) -> Self:
        self.topic_sizes_ = fit.H.sum(axis=0, dtype=np.float64)
        return super()._keep(replace(fit, H=(fit.H / self.topic_sizes_).astype(np.float32)))

    def _fitted(self) -> Fit:
        fit = super()._fitted()
        return replace(fit, H=fit.H * self.topic_sizes_)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The word probabilities, or expected counts, that row factors stand for."""
        return super().inverse_transform(X / self.topic_sizes_)


@dataclass(repr=False, eq=False)
class LDA(TopicEstimator):
    """Latent Dirichlet allocation by collapsed variational inference. Absent entries are zeros.

    `transform` gives mixtures that sum to 1. As in scikit-learn, `components_` holds each topic's
    expected word counts plus the prior: divide each row by its sum for probabilities.

    Parameters
    ----------
    n_components
        The number of topics; by default 10, or fewer if X is smaller.
    doc_topic_prior, topic_word_prior
        The Dirichlet priors. By default they are learned, the first with a value for each topic
        and the second with one for each word.

    Attributes
    ----------
    doc_topic_prior_
        (k,) array
    topic_word_prior_
        The least of the words' values. Common words get more.
    """

    n_components: int | None = None
    _: KW_ONLY
    doc_topic_prior: float | None = None
    topic_word_prior: float | None = None
    max_iter: int = LDASolver.max_iter
    tol: float = LDASolver.tol
    n_init: int = 1
    device: str = "cpu"
    client: ClientLike = None
    random_state: Seed = None
    verbose: bool = False

    _make_solver = LDASolver
    _learned_names: ClassVar = {
        "doc_topic_prior_": "row_prior",
        "topic_word_prior_": "column_prior",
    }


@dataclass(repr=False, eq=False)
class PLSA(DistributionEstimator):
    """Probabilistic latent semantic analysis by EM. Absent entries are zeros.

    Rows of `components_` are P(word | topic), and `transform` gives P(topic | document).

    Parameters
    ----------
    beta
        1 for plain EM, less for tempered EM, or "auto" to lower it for as long as held-out tokens
        gain. The value used is `beta_`.
    """

    n_components: int | None = None
    _: KW_ONLY
    beta: float | str = 1.0
    max_iter: int = PLSASolver.max_iter
    tol: float = PLSASolver.tol
    n_init: int = 1
    device: str = "cpu"
    client: ClientLike = None
    random_state: Seed = None
    verbose: bool = False

    _make_solver = PLSASolver
    _learned_names: ClassVar = {"beta_": "beta"}


@dataclass(repr=False, eq=False)
class PoissonFactors(DistributionEstimator):
    """Counts as Poisson(weights @ components_), with the number of topics inferred.

    Absent entries are zeros. Rows of `components_` sum to 1, and `transform` gives the weights:
    each topic's expected number of tokens in the document.

    Parameters
    ----------
    n_components
        The most topics allowed; by default 64, or fewer if X is smaller. The number that was needed
        is `n_components_`.
    prune
        Whether unneeded topics are switched off. If not, all are kept.

    Attributes
    ----------
    dispersion_, probability_
        (k,) arrays, each topic's negative-binomial r and p.
    """

    n_components: int | None = None
    _: KW_ONLY
    topic_word_prior: float = PoissonSolver.topic_word_prior
    prune: bool = True
    max_iter: int = PoissonSolver.max_iter
    tol: float = PoissonSolver.tol
    n_init: int = 1
    device: str = "cpu"
    client: ClientLike = None
    random_state: Seed = None
    verbose: bool = False

    _make_solver = PoissonSolver
    _learned_names: ClassVar = {"dispersion_": "row_prior", "probability_": "rates"}
