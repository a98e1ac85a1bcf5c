"""Latent Dirichlet allocation (Blei, Ng and Jordan), by collapsed variational inference.

Each document's mixture is Dirichlet(alpha), each topic is Dirichlet(eta), and each token draws a
topic and then a word. Absent entries are zeros. The loss is the negative log-likelihood of the
tokens. The fit has two phases:

1. EM with pseudo-counts, alpha falling from a large value. It is cheap, and keeps topics of
   similar size while they form.
2. CVB0, in which a token's own share is left out, with alpha (one value a topic) and eta (one a
   word) learned by Minka's fixed point. It undoes EM's overfitting, which is severe at large k.
   The loss is now that of each token given the others, and so steps up at the switch.

Where topics are faint, eta grows large and takes the shape of the word frequencies, so that they
fit no noise.
"""

from dataclasses import dataclass

import numpy as np

from dyadica.engine import dense
from dyadica.engine.matrix import Array
from dyadica.messages import check_number
from dyadica.models.factorisation.nmf import OVERSHOOT
from dyadica.models.topics.counts import CountSolver, CountState, Shares, tables_of
from dyadica.models.topics.topic_starts import NMF_ITERATIONS

# Steps for few documents and for many. Topics take longer to form among many.
DOCUMENTS = 2_000, 16_000
START_STEPS = 24, NMF_ITERATIONS
SMOOTHED_STEPS = 22, 60
LEARNING_STEPS = 9, 17
GIVEN_STEPS = 10, 15  # smoothed and learning, from a given start
SHARED_TABLES = 2.0  # added to each word's, as a rare word says little about its own eta
ETA_HASTE = 10  # the fixed point creeps upwards, so a rise is taken this many more times
MOST_HASTE = 1.7
STILL_RISING = 1.2
LEARN_EVERY = 2
FIRST_ETA = 0.01
LEAST_PRIOR = 1e-4
MOST_PRIOR = 100.0


def digamma_gaps(lengths: Array, prior: float) -> float:
    """The sum of digamma(n + prior) - digamma(prior), to within 2%."""
    xp = dense.namespace(lengths)
    later = xp.log((xp.clip(lengths, 1, None) + (prior - 0.5)) / (prior + 0.5))
    return float(xp.sum(xp.clip(lengths, None, 1) * (1 / prior + later), dtype=xp.float64))


def _steps(documents: int, few_and_many: tuple[int, int]) -> int:
    return round(np.interp(np.log(documents), np.log(DOCUMENTS), few_and_many))


@dataclass(frozen=True, kw_only=True)
class LDASolver(CountSolver):
    name = "LDA"

    max_iter: int = 200
    tol: float = 2e-4
    doc_topic_prior: float | None = None  # None: learn it
    topic_word_prior: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in "doc_topic_prior", "topic_word_prior":
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), 1e-9, 1e9)

    def _start_steps(self, documents: int) -> int:
        return min(_steps(documents, START_STEPS), self.max_iter // 2 + 1)

    def plan(self, state: CountState, step: int) -> None:
        own = (_steps(state.shape[0], each) for each in (SMOOTHED_STEPS, LEARNING_STEPS))
        smoothed, learning = own if state.fresh else GIVEN_STEPS
        smoothed = min(smoothed, self.max_iter * 2 // 3)
        state.steady_from = max(state.steady_from, smoothed + learning)
        if (step < smoothed and state.fresh) or not state.column_prior:
            # Pseudo-counts near a document's length would wash its topics out altogether.
            first = np.clip(state.tokens / (2 * state.shape[0] * self.k), LEAST_PRIOR, 1)
            last = self.doc_topic_prior or min(0.1, first / 3)
            done = min(1, step / max(smoothed - 1, 1)) if state.fresh else 1
            state.row_prior = np.full(self.k, first ** (1 - done) * last**done)
            state.column_prior = self.topic_word_prior or FIRST_ETA
        if self.doc_topic_prior and step >= smoothed:
            state.row_prior = np.full(self.k, self.doc_topic_prior)
        state.overshoot = OVERSHOOT if step > 1 else 0
        state.leave_out = step >= smoothed
        # An update sees too few documents to learn the priors from.
        due = (step - smoothed) % LEARN_EVERY == 1 and state.memory is None
        state.learning = state.leave_out and due

    def _exposure(self, lengths: Array, state: CountState) -> float:
        return digamma_gaps(lengths, state.row_prior.sum())

    def learn(self, shares: Shares, state: CountState) -> None:
        if self.doc_topic_prior is None and shares.exposure:
            state.row_prior = np.clip(shares.tables / shares.exposure, LEAST_PRIOR, MOST_PRIOR)
        if self.topic_word_prior is None:
            _learn_eta(state)


def _learn_eta(state: CountState) -> None:
    xp = dense.namespace(state.H)
    words = len(state.H)
    eta = dense.full((words, 1), state.column_prior, state.H)
    if state.word_priors is not None:
        eta += state.word_priors
    before = dense.total(eta)
    exposure = digamma_gaps(np.maximum(state.sizes - before, 0), before)
    if not exposure:
        return
    ones = dense.full((len(state.sizes), 1), 1, state.H)
    tables = xp.concat(dense.by_rows(lambda h, a: [tables_of(h, a) @ ones], state.H, eta))
    after = dense.total(tables) / exposure
    if after > before:
        after *= min((after / before) ** ETA_HASTE, MOST_HASTE)
        if after > STILL_RISING * before and after < MOST_PRIOR * words:
            state.steady_from = max(state.steady_from, state.iteration)  # the fit must go on
    tables += SHARED_TABLES
    learned = tables * (min(after, MOST_PRIOR * words) / dense.total(tables))
    learned = xp.clip(learned, LEAST_PRIOR, None)
    state.column_prior = float(xp.min(learned))
    state.word_priors = learned - state.column_prior
    state.H += learned - eta
    state.sizes += dense.total(learned) - before
