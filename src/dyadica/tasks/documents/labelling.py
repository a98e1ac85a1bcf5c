"""A label for every document, from those of a few."""

import numpy as np
import polars as pl

from dyadica.messages import InputError, check_number, say
from dyadica.models.similarity import Points
from dyadica.models.topics.fitness import HIGHEST_BAR, MARGIN_FOR_MEANS, Yardstick
from dyadica.retrieval.labelling import likeness_to_examples, spread_labels
from dyadica.tasks.documents.meaning.labelling import spread_by_meaning
from dyadica.tasks.documents.meaning.space import Views, shared_words
from dyadica.tasks.documents.passages import searching
from dyadica.tasks.documents.state import DocumentState

LEAST_TO_JUDGE = 6  # examples with others of their label, to tell how far members may stray


def _weights(
    state: DocumentState, rows: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, Points]:
    """Each document's weights on the labels, and its place among the others."""
    if (meaning := state.meaning) is None:
        documents = searching.document_blend(state)
        return spread_labels(documents, rows, labels), documents.points
    embeddings = searching.embeddings_of(state, np.arange(state.n_documents))
    views = Views(embeddings, state.terms.tf_idf(state.document_counts))
    words = None
    if meaning.space.themes is not None:
        words = shared_words(state.corpus.texts, views.tf_idf, state.vocabulary)
    points = meaning.space.points(views)
    return spread_by_meaning(points, words, rows, labels, state.origin.seed), Points(None, points)


def _fits(
    state: DocumentState, points: Points, rows: np.ndarray, labels: np.ndarray, least: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """How like some label's examples each document is, and a mask of those that are like none."""
    scores, examples = likeness_to_examples(points, rows, labels)
    can_judge = len(examples) >= LEAST_TO_JUDGE
    yardstick = Yardstick.of(examples if can_judge else scores, least, MARGIN_FOR_MEANS)
    fits = yardstick.fits(scores)
    if least is not None:
        return fits, fits < least
    strangers = state.placed_documents.misfits & (fits < HIGHEST_BAR)
    return fits, strangers | (can_judge & (fits < yardstick.least))


def labelled(
    state: DocumentState, rows: np.ndarray, labels: pl.Series, least_fit: float | None
) -> pl.DataFrame:
    """`rows` are the documents that have these labels."""
    if least_fit is not None:
        check_number("least_fit", least_fit, 0, 1)
    names = labels.unique().sort()
    if len(names) < 2:
        raise InputError(
            "Labelling needs examples of at least two labels. To find more of one kind, use search."
        )
    numbers = labels.rank("dense").to_numpy().astype(np.int64) - 1
    weights, points = _weights(state, rows, numbers)
    given = np.isin(np.arange(len(weights)), rows)
    placed = given | points.filled
    if not placed.all():
        say("unlabelled_documents", documents=(~placed).sum())
    fits, misfits = _fits(state, points, rows, numbers, least_fit)
    if (misfits := misfits & placed & ~given).any():
        say("like_no_label", documents=misfits.sum())
    placed &= ~misfits
    best = pl.Series(weights.argmax(axis=1)).scatter(np.flatnonzero(~placed), None)
    return pl.DataFrame(
        {
            "id": state.document_table["id"],
            "label": names.gather(best),
            "confidence": weights.max(axis=1).astype(np.float64) * placed,
            "given": given,
            "fit": fits.astype(np.float64),
        }
    )
