"""A recommender that can be handed over: no item or pair in it belongs to one or two people."""

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import top_n
from dyadica.messages import InputError, say
from dyadica.models.ranking.association import Likeness
from dyadica.models.ranking.graph import diagonal
from dyadica.models.ranking.sharing import LEAST_USERS, people, shared_pairs
from dyadica.tasks.base import needed
from dyadica.tasks.fits import along_axis
from dyadica.tasks.recommender.items.meanings import Meanings
from dyadica.tasks.recommender.state import ItemTrends, RecommenderState

MOST_RELATED = 100


def _columns(X: Sparse, kept: np.ndarray) -> Sparse:
    return Sparse.from_scipy(X.to_scipy()[:, kept])


def _related(state: RecommenderState, ones: Sparse, kept: np.ndarray) -> Sparse:
    """The best of `related` for each item that is kept, among the pairs that may be shown."""
    whole: Likeness = state.item_likeness
    X = _columns(whole.X.where(whole.X.by_entry(ones.row_lengths > 0)), kept)
    nearest = top_n(None, None, MOST_RELATED, diagonal(len(kept)), plus=(X.T, X))
    cosines = shared_pairs(ones, Sparse.from_ranked(*nearest, len(kept)))
    wide = Sparse(cosines.indptr, kept[cosines.indices], cosines.data, (len(kept), state.n_items))
    scores = whole.of_pairs(kept, wide).data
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
    if "S" in learned:  # it may have several rows for each item
        channels = ranker.learned["S"].shape[0] // state.n_items
        sources = (kept[:, None] * channels + np.arange(channels)).reshape(-1)
        learned = along_axis(learned, ranker.model.learns, "sources", sources)
    learned |= {
        name: shared_pairs(ones, part) for name, part in learned.items() if isinstance(part, Sparse)
    }
    trends = state.trends
    features = state.features and state.features[kept]
    if state.meanings is not None:
        features = state.meanings.without_others(needed(state.features), kept)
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
        trends=trends
        and ItemTrends(trends.shares[kept], trends.rising[kept], trends.retired[kept]),
        catalogue=state.catalogue and state.catalogue.taking(kept),
        offer=state.offer and state.offer.taking(kept),
        features=features,
        title_words=state.title_words and state.title_words[kept],
        meanings=state.meanings and Meanings.blank(state.meanings.source),
    )
