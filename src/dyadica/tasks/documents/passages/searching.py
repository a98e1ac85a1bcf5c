"""Search and labels by document, in a model whose rows may be passages."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import Ranked
from dyadica.messages import silenced
from dyadica.models import similarity
from dyadica.models.similarity import EVERY_ROW, Allowed
from dyadica.retrieval.blend import Blend
from dyadica.retrieval.comparison import Comparison
from dyadica.retrieval.indexes import TopicIndex
from dyadica.schema import deferred
from dyadica.tasks.base import needed
from dyadica.tasks.documents.passages.runs import Runs
from dyadica.tasks.documents.state import DocumentState
from dyadica.tasks.documents.store import Texts
from dyadica.text.encoders.embeddings import directions, in_steps, rounded

if TYPE_CHECKING:
    from dyadica.tasks.documents.search import Hits

WIDENING = 8


def _firsts(documents: np.ndarray) -> np.ndarray:
    """Mark the first place of each document in each list. -1 is none."""
    order = np.argsort(documents, axis=1, kind="stable")
    is_new = np.diff(np.take_along_axis(documents, order, axis=1), axis=1, prepend=-1) > 0
    firsts = np.empty_like(is_new)
    np.put_along_axis(firsts, order, is_new, axis=1)
    return firsts


def best_passages(runs: Runs, search: Callable[[int], Ranked], n: int) -> Ranked:
    """For each query, the best row of each of the n best documents.

    `search(m)` gives each query's m best rows. It is asked for more until they span n documents.
    """
    if runs.sizes is None:
        return search(n)
    wanted = n = min(n, runs.count)
    while True:
        wanted *= WIDENING
        found, scores = search(wanted)
        firsts = _firsts(np.where(found >= 0, runs.documents[found], -1))
        is_settled = (firsts.sum(axis=1) >= n) | (found[:, -1] < 0)
        if is_settled.all() or wanted >= len(runs.documents):
            break
    places = np.argsort(~firsts, axis=1, kind="stable")[:, :n]
    found = np.take_along_axis(np.where(firsts, found, -1), places, axis=1)
    return found, np.take_along_axis(scores, places, axis=1)


def by_document(state: DocumentState, search: Callable[[int], "Hits"], n: int) -> "Hits":
    """The same for a search that gives `Hits`. Only its first round makes notes."""
    rounds: list[Hits] = []

    def ranked(wanted: int) -> Ranked:
        with silenced() if rounds else nullcontext():
            rounds.append(search(wanted))
        return rounds[-1].found, rounds[-1].scores

    found, scores = best_passages(needed(state.store).runs, ranked, n)
    return rounds[-1]._replace(found=found, scores=scores)


def whole_documents(state: DocumentState, documents: np.ndarray) -> tuple[Sparse, np.ndarray]:
    """Their counts of terms, and their weights."""
    store = needed(state.store)
    if store.runs.sizes is None:
        one = slice(documents[0], documents[0] + 1) if len(documents) == 1 else documents
        return store.counts[one], state.weights[one]
    rows = store.runs.rows_of(documents).indices
    runs = Runs(len(documents), store.runs.sizes[documents])
    counts = store.counts[rows]
    return runs.summed_counts(counts), runs.means(state.weights[rows], counts)


def embeddings_of(state: DocumentState, documents: np.ndarray) -> np.ndarray:
    """Each one's is the mean of its passages'."""
    embeddings, runs = needed(needed(state.meaning).embeddings), needed(state.store).runs
    if runs.sizes is None:
        return embeddings[documents]

    def means(step: slice) -> np.ndarray:
        rows = runs.rows_of(documents[step])
        return rounded(np.add.reduceat(directions(embeddings[rows.indices]), rows.indptr[:-1]))

    return in_steps(means, len(documents))


def like(
    state: DocumentState,
    documents: np.ndarray,
    n: int,
    comparison: Comparison,
    allowed: Allowed = EVERY_ROW,
) -> Ranked:
    """The rows most like each of these whole documents, one for each other document."""
    runs = needed(state.store).runs
    if runs.sizes is None:
        return state.collection.like(documents, n, comparison, allowed)
    index = state.collection.index(comparison)
    counts, weights = whole_documents(state, documents)
    asked = Texts(counts, embeddings=deferred(lambda: embeddings_of(state, documents)))
    queries = index.points(weights) if isinstance(index, TopicIndex) else index.place(asked)
    own = runs.rows_of(documents)

    def search(wanted: int) -> Ranked:
        return similarity.most_alike(
            queries, index.documents, wanted, own, comparison.similarity, allowed
        )

    return best_passages(runs, search, min(n, max(1, runs.count - 1)))


def documents_like(
    state: DocumentState, documents: np.ndarray, n: int, comparison: Comparison
) -> Ranked:
    """The same, as the numbers of the documents that are found."""
    found, scores = like(state, documents, n, comparison)
    return np.where(found >= 0, needed(state.store).runs.documents[found], -1), scores


def graph(state: DocumentState, n: int, comparison: Comparison) -> Sparse:
    """Documents x documents."""
    runs = needed(state.store).runs
    if runs.sizes is None:
        return state.collection.graph(n, comparison)
    found, scores = documents_like(state, np.arange(runs.count), n, comparison)
    return Sparse.from_ranked(np.where(scores > 0, found, -1), scores, runs.count)


def document_blend(state: DocumentState) -> Blend:
    """A row for each whole document, over which labels spread."""
    store = needed(state.store)
    if store.runs.sizes is None:
        return state.collection.blend
    words = state.terms.tf_idf(state.document_counts)
    return Blend(words, state.collection.themes.themes.place(words))
