"""The embeddings for a fit or an update: from an encoder, or the user's own."""

from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from dyadica.io.documents.corpus import Corpus
from dyadica.io.documents.vectors import read_vectors
from dyadica.messages import InputError, check_integer, silenced
from dyadica.tasks.documents import reading
from dyadica.tasks.documents.meaning.model import Meaning
from dyadica.tasks.documents.passages.runs import Runs, is_cut
from dyadica.tasks.documents.store import as_strings
from dyadica.text import hashing
from dyadica.text.encoders import distilling
from dyadica.text.encoders.embedder import Embedder, Sample
from dyadica.text.encoders.embeddings import directions, in_steps, rounded
from dyadica.text.encoders.encoding import resumable
from dyadica.text.encoders.source import EncoderSource, check_choice

LEAST_SAMPLE = 100
MOST_DRAWN = 300_000  # texts, among which a lexicon finds its words
REFIT_AT_GROWTH = 1.25  # of the texts, for an update to fit the lexicon again
CHECKED_TEXTS = 20
LEAST_AGREEMENT = 0.8  # between a user's vectors and the encoder that is said to have made them


@dataclass(frozen=True)
class Embedded:
    embeddings: np.ndarray
    distinct: np.ndarray  # the rows that have one and are no copies, in random order
    embedder: Embedder | None
    is_given: bool = False
    # Places in `distinct` whose embeddings are estimates, though the encoder's own are known.
    sampled: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    exact: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.int8))


def given_embeddings(vectors: Any, rows: pl.DataFrame, meaning: Meaning | None) -> np.ndarray:
    """The user's vectors for some documents, for a new model or for one that has been fitted."""
    if is_cut(rows):
        raise InputError("Vectors stand for whole documents, and this model is of passages.")
    matrix = read_vectors(vectors, rows["id"])
    if meaning is not None and matrix.shape[1] != len(meaning.space.centre):
        raise InputError(
            f"The model's vectors have {len(meaning.space.centre):,} numbers, "
            f"and these have {matrix.shape[1]:,}."
        )
    return in_steps(lambda step: rounded(matrix[step].astype(np.float64)), len(matrix))


@dataclass(frozen=True)
class Embedding:
    """What the user asked for. `choice` is as `embed`, or a fitted model's own source."""

    choice: Any
    sample: Sample
    seed: int

    def __post_init__(self) -> None:
        if not isinstance(self.choice, bool | EncoderSource):
            check_choice(self.choice)
        if self.sample not in ("auto", "all"):
            what = 'sample, unless "auto" or "all",'
            check_integer(what, self.sample, LEAST_SAMPLE, 2 * distilling.LARGEST_SAMPLE)
        if self.sample != "auto" and self.choice is False:
            raise InputError("sample applies only with --embed (embed= in Python).")

    def _source(self, corpus: Corpus) -> EncoderSource:
        if isinstance(self.choice, EncoderSource):
            return self.choice
        if self.choice is not True:
            return EncoderSource.chosen(self.choice)
        from dyadica.text.encoders.choosing import default_encoder

        return EncoderSource.chosen(default_encoder(corpus.vocabulary.languages, corpus.terms))

    def _shuffled(self, corpus: Corpus, digests: np.ndarray) -> np.ndarray:
        """The rows that are no copies."""
        from dyadica.text.repeats import first_copies

        is_first = first_copies(digests) | ("copies" in corpus.vocabulary.settings.keep)
        return np.random.default_rng(self.seed).permutation(np.flatnonzero(is_first))

    def _embedded(
        self, corpus: Corpus, embeddings: np.ndarray, embedder: Embedder | None, is_given: bool
    ) -> Embedded:
        digests = corpus.digests
        if is_given or digests is None:
            digests = hashing.of_rows(embeddings)
        order = self._shuffled(corpus, digests)
        placed = np.asarray(embeddings.any(axis=1))
        copies = placed.copy()
        copies[order] = False
        reading.note_copies(corpus, copies)
        reading.note_unplaced(corpus.documents, placed)
        return Embedded(embeddings, order[placed[order]], embedder, is_given)

    def _checked_source(self, corpus: Corpus, embeddings: np.ndarray) -> Embedder:
        """An encoder beside the user's vectors serves queries and new texts."""
        source = self._source(corpus)
        embedder = Embedder(source, "all", len(corpus), None)
        texts = as_strings(corpus.texts)[:: len(corpus) // CHECKED_TEXTS + 1]
        given = embeddings[:: len(corpus) // CHECKED_TEXTS + 1]
        own = source.encoder.encode([text or "." for text in texts])
        if (
            own.shape != given.shape
            or np.median(np.vecdot(own, directions(given))) < LEAST_AGREEMENT
        ):
            raise InputError(
                f"These vectors are not what {source.name} makes of the documents. Name the "
                "encoder that made them, or none."
            )
        return embedder

    def of_corpus(
        self, corpus: Corpus, vectors: Any, verbose: bool, total: int | None = None
    ) -> Embedded:
        """`total` counts the distinct texts, if the corpus is only a sample of them."""
        if vectors is not None:
            embeddings = given_embeddings(vectors, corpus.documents, None)
            embedder = None if self.choice is False else self._checked_source(corpus, embeddings)
            return self._embedded(corpus, embeddings, embedder, is_given=True)
        texts = as_strings(corpus.texts)
        assert corpus.digests is not None
        order = self._shuffled(corpus, corpus.digests)
        with resumable(self._source(corpus), corpus.digests, verbose) as encoding:
            drawn = [texts[row] for row in order[:MOST_DRAWN].tolist()]
            sources = Runs.of(corpus.documents).documents[order[:MOST_DRAWN]]
            embedder, distilled = Embedder.fitted(
                encoding, drawn, total or len(order), corpus.vocabulary, self.sample, sources
            )
            embeddings = embedder.embeddings(texts, corpus.vocabulary, encoding)
        with nullcontext() if total is None else silenced():  # a sample's counts would mislead
            embedded = self._embedded(corpus, embeddings, embedder, is_given=False)
        if distilled is None:
            return embedded
        places = np.full(len(corpus), -1)
        places[embedded.distinct] = np.arange(len(embedded.distinct))
        sampled = places[order[distilled.rows]]
        exact = rounded(distilled.vectors[sampled >= 0])
        return replace(embedded, sampled=sampled[sampled >= 0], exact=exact)

    def after(
        self, meaning: Meaning, corpus: Corpus, further: Corpus, vectors: Any, verbose: bool
    ) -> Embedded:
        """For an update. The corpus ends with the further documents, or is only those."""
        embedder = meaning.embedder
        if vectors is not None:
            new = given_embeddings(vectors, further.documents, meaning)
        elif (
            embedder
            and embedder.lexicon
            and meaning.has("embeddings")
            and _has_outgrown(embedder, corpus)
        ):
            return replace(self, choice=embedder.source).of_corpus(corpus, None, verbose)
        else:
            new = meaning.embed(further.texts, further.vocabulary, verbose)
        embeddings = new if meaning.embeddings is None else np.vstack([meaning.embeddings, new])
        return self._embedded(corpus, embeddings, embedder, meaning.is_given)


def _has_outgrown(embedder: Embedder, corpus: Corpus) -> bool:
    assert corpus.digests is not None
    return len(np.unique(corpus.digests)) > REFIT_AT_GROWTH * embedder.texts
