"""Fitting and updating topics or clusters by meaning."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from dyadica.engine import dense
from dyadica.engine.devices import check_memory
from dyadica.engine.matrix import TINY, Sparse
from dyadica.engine.operations import member_totals, product
from dyadica.engine.weighting import column_counts
from dyadica.io.documents.corpus import Corpus
from dyadica.messages import InputError, say
from dyadica.models.clustering.classifier import fit_classifier
from dyadica.models.fitting import Fit
from dyadica.models.topics.topic_quality import unit_columns
from dyadica.retrieval.themes import Themes
from dyadica.tasks.documents import reading
from dyadica.tasks.documents.meaning.embedding import Embedded
from dyadica.tasks.documents.meaning.grouping import Grouping
from dyadica.tasks.documents.meaning.model import Meaning
from dyadica.tasks.documents.meaning.space import MeaningSpace, Views, neighbour_ties, shared_words
from dyadica.tasks.documents.state import DocumentState, TermStatistics
from dyadica.tasks.documents.steering import check_seed_count
from dyadica.tasks.numbering import main_groups

# Beyond this many texts, a random part finds the groups, and the classifier places the rest.
MOST_IN_GRAPH = 100_000
ROWS_A_GROUP = 200


class MeaningFit(NamedTuple):
    meaning: Meaning
    terms: TermStatistics
    weights: np.ndarray
    fit: Fit  # H holds the mean tf-idf of each group
    candidates: pl.DataFrame | None
    themes: Themes


def _totals(
    tf_idf: Sparse, weights: np.ndarray, rows: np.ndarray, exclusive: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Of these rows: each group's tf-idf, and its weight."""
    marks = np.zeros(len(weights), np.float32)
    marks[rows] = 1
    if exclusive:
        labels, k = weights.argmax(axis=1).astype(np.int32), weights.shape[1]
        return member_totals(tf_idf, labels, marks, k), np.bincount(labels, marks, k)
    counted = tf_idf.with_values(tf_idf.data * tf_idf.by_entry(marks))
    return product(counted.T, weights), dense.gram(marks[:, None], weights)[0]


def fit_by_meaning(
    corpus: Corpus,
    embedded: Embedded,
    grouping: Grouping,
    k: int | Literal["auto"],
    exclusive: bool,
    earlier: np.ndarray | None = None,
    seeds: Sequence[Sequence[int]] = (),
) -> MeaningFit:
    """`earlier` are the rows' groups before an update, and `seeds` the columns of seed words."""
    rows = embedded.distinct
    if len(rows) == 0:
        raise InputError("No document has an embedding: the vectors are all zeros.")
    ordered = np.sort(rows)
    counts = corpus.matrix[ordered]
    if k != "auto":
        reading.check_fits(k, len(rows), counts)
        check_memory(8 * sum(corpus.matrix.shape) * k, f"Finding {k:,} groups by meaning")
        check_seed_count(len(seeds), k)
    terms = TermStatistics.of(column_counts(counts), len(rows))
    every = Views(embedded.embeddings, terms.tf_idf(corpus.matrix))

    graph_rows = rows[: max(MOST_IN_GRAPH, 0 if k == "auto" else ROWS_A_GROUP * k)]
    views = every.of_rows(graph_rows)
    themes = Themes.of(views.tf_idf, grouping.seed)
    # Words would lead back to the languages, and a user's vectors may not be of the text at all.
    uses_words = len(corpus.vocabulary.languages) < 2 and not embedded.is_given
    space = MeaningSpace.of(views, themes if uses_words else None)
    points = space.points(views)
    words = None
    if uses_words:
        texts = None if corpus.texts is None else corpus.texts.gather(graph_rows)
        words = shared_words(texts, views.tf_idf, corpus.vocabulary)
    best_known = points.copy()
    if len(inside := np.flatnonzero(embedded.sampled < len(graph_rows))):
        exact = embedded.sampled[inside]
        best_known[exact] = space.points(Views(embedded.exact[inside], views.tf_idf[exact]))
    ties = neighbour_ties(best_known, words, grouping.seed, None if k == "auto" else k)

    uses = None
    if seeds:
        marks = np.zeros((terms.count, len(seeds)), np.float32)
        for topic, columns in enumerate(seeds):
            marks[list(columns), topic] = 1
        uses = product(views.tf_idf, marks)
    grouped = grouping.groups(
        best_known, ties, k, None if earlier is None else earlier[graph_rows], uses
    )
    classifier = fit_classifier(points, grouped.labels, grouped.k)
    members = np.eye(grouped.k, dtype=np.float32)[grouped.labels]
    centres = unit_columns(dense.gram(space.meanings(views.embeddings), members))
    meaning = Meaning(
        embedded.embedder,
        embedded.is_given,
        space,
        classifier,
        np.ascontiguousarray(centres, np.float32),
        np.zeros(grouped.k),
        embedded.embeddings,
    )
    weights = meaning.mixtures(every)
    totals, masses = _totals(every.tf_idf, weights, rows, exclusive)
    labels = main_groups(weights)[ordered]
    if exclusive and (filled := len(np.unique(labels))) < grouped.k:
        say("empty_clusters", filled=filled, k=grouped.k)
    seeded = [word for words in seeds for word in words]
    terms = terms.replaced(filler=reading.filler_in(counts, labels, corpus.vocabulary, seeded))
    fit = Fit(dense.scale_columns(totals, 1 / (masses + TINY)), losses=grouped.losses)
    fit.stop_reason = "converged"
    return MeaningFit(
        meaning.replaced(masses=masses), terms, weights, fit, grouped.candidates, themes
    )


def folded_in(
    old: DocumentState, further: Corpus, embedded: Embedded, terms: TermStatistics
) -> tuple[Fit, np.ndarray, Meaning]:
    """For topics without their documents: they stay where they are, and learn the new words."""
    assert old.meaning is not None
    meaning = old.meaning.replaced(
        space=old.meaning.space.widened(terms.count), embeddings=embedded.embeddings
    )
    views = Views(embedded.embeddings, terms.tf_idf(further.matrix))
    weights = meaning.mixtures(views)
    totals, masses = _totals(views.tf_idf, weights, embedded.distinct, exclusive=False)
    totals[: old.terms.count] += old.fit.H * meaning.masses.astype(np.float32)
    masses += meaning.masses
    H = dense.scale_columns(totals, 1 / (masses + TINY))
    fit = Fit(H, losses=old.fit.losses.tolist(), stop_reason=old.fit.stop_reason)
    return fit, weights, meaning.replaced(masses=masses)
