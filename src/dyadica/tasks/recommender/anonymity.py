"""A recommender that can be handed over: no item or pair in it belongs to one or two people."""

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import sampled, top_n
from dyadica.messages import InputError, say
from dyadica.models.ranking.association import Likeness
from dyadica.models.ranking.graph import diagonal
from dyadica.models.ranking.sharing import LEAST_USERS, people, shared_pairs
from dyadica.tasks.base import needed
from dyadica.tasks.fits import along_axis
from dyadica.tasks.recommender.state import RecommenderState

MOST_RELATED = 100


def _columns(X: Sparse, kept: np.ndarray) -> Sparse:
    return Sparse.from_scipy(X.to_scipy()[:, kept])


def _related(state: RecommenderState, ones: Sparse, kept: np.ndarray) -> Sparse:
    """The best of `related` for each item that is kept, among the pairs that may be shown."""
    whole: Likeness = state.item_likeness
    X = _columns(whole.X.where(whole.X.by_entry(ones.row_lengths > 0)), kept)
    nearest = top_n(None, None, MOST_RELATED, diagonal(len(kept)), plus=(X.T, X))
    cosines = shared_pairs(ones, Sparse.from_ranked(*nearest, len(kept)))
    vectors, commonness = np.ascontiguousarray(state.subjects[kept]), whole.commonness[kept]
    chance = cosines.by_entry(commonness) * commonness[cosines.indices]
    scores = whole.scores(cosines.data, sampled(cosines, vectors, vectors), chance)
    return cosines.with_values(scores).where(scores > 1e-6)


def anonymised(state: RecommenderState) -> RecommenderState:
    ones = people(needed(state.histories).counts)
    kept = np.flatnonzero(ones.T.row_lengths >= LEAST_USERS)
    if len(kept) == 0:
        raise InputError(
            f"No item has {LEAST_USERS} users, so a model without the data would still show who "
            "took what. Save it with its data."
        )
    say("anonymised", items=state.n_items - len(kept), least=LEAST_USERS)
    ones, ranker, rater = _columns(ones, kept), state.ranker, state.rater
    learned = along_axis(ranker.learned, ranker.model.learns, "items", kept)
    learned |= {
        name: shared_pairs(ones, part) for name, part in learned.items() if isinstance(part, Sparse)
    }
    return state.replaced(
        n_items=len(kept),
        n_withheld=state.n_items - len(kept),
        items=state.items[kept],
        popularity=state.popularity[kept],
        subjects=state.subjects[kept],
        related=_related(state, ones, kept),
        ranker=ranker.replaced(learned=learned),
        rater=rater and rater.replaced(H=rater.H[kept], item_biases=rater.item_biases[kept]),
        histories=None,
    )
