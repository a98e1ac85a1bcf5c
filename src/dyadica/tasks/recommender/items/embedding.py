"""From the items' titles and descriptions to their `Meanings`."""

from typing import Any

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.engine.weighting import weighted
from dyadica.io.tabular.contents import as_text
from dyadica.messages import InputError, say
from dyadica.models.clustering.neighbours import nearest_others
from dyadica.models.clustering.points import unit_rows
from dyadica.models.similarity import Points, by_cosine
from dyadica.tasks.base import needed
from dyadica.tasks.recommender.items.catalogue import Catalogue
from dyadica.tasks.recommender.items.features import LONGEST_TEXT, text_columns
from dyadica.tasks.recommender.items.meanings import Meanings
from dyadica.text import hashing, languages
from dyadica.text.encoders.choosing import default_encoder
from dyadica.text.encoders.embeddings import directions
from dyadica.text.encoders.encoding import resumable
from dyadica.text.encoders.prose import Prose
from dyadica.text.encoders.source import EncoderSource
from dyadica.text.tokens import tokens_of
from dyadica.text.vocabulary import TextSettings

NEAREST = 30
SOFTNESS = 0.5  # a power below 1, so that a text's neighbours count nearly as it does itself


def _texts(columns: list[pl.Series]) -> pl.Series:
    """Each item's cells as one text, or null if they hold no letter."""
    cells = [pl.lit(as_text(column).str.strip_chars()) for column in columns]
    worded = [pl.when(cell.str.contains(r"\p{L}")).then(cell) for cell in cells]
    joined = pl.concat_str(worded, separator=". ", ignore_nulls=True)
    return pl.select(joined).to_series().replace("", None)


def _default_for(texts: pl.Series) -> str:
    sample = texts.gather_every(len(texts) // languages.SAMPLED_DOCUMENTS + 1)
    tokens = tokens_of(sample.to_list(), TextSettings())
    words = [tokens.words[word] for word in tokens.stream.tolist()]
    return default_encoder(languages.detect(tokens), words)


def _encoded(
    texts: pl.Series, digests: np.ndarray, source: EncoderSource, verbose: bool
) -> np.ndarray:
    prose = Prose.of(texts.to_list(), languages.with_stop_words(TextSettings(), []))
    with resumable(source, digests, verbose) as encoding:
        return encoding.embeddings(list(map(prose.wording, range(len(prose)))))


def nearest_texts(embeddings: np.ndarray) -> Sparse:
    """Rows of length 1: a text's weights on itself and its nearest, which fade to 0 at the last."""
    size = len(embeddings)
    vectors = directions(embeddings)
    # Or what all texts of one shop have in common would make any two look alike.
    points = Points(None, unit_rows(vectors - vectors.mean(axis=0)))
    found, cosines = nearest_others(points, NEAREST, by_cosine)
    cosines = np.where(found >= 0, cosines, 0)
    cosines = np.column_stack([np.ones(size, np.float32), cosines])
    above = cosines - cosines[:, -1:].clip(0)
    above[:, 0] = above[:, 0].clip(1e-6)  # even if all its neighbours are the same as it
    found = np.where(above > 0, np.column_stack([np.arange(size), found]), -1)
    ranked = Sparse.from_ranked(found, above.clip(0) ** SOFTNESS, size)
    return weighted(Sparse.from_scipy(ranked.to_scipy().sorted_indices()), None, damp=False)


def meanings_of(
    titles: pl.Series | None, catalogue: Catalogue | None, embed: Any, verbose: bool
) -> Meanings:
    """`embed` is True, a user's choice of encoder, or `Meanings` whose work need not be redone."""
    columns = [] if titles is None else [titles.alias("title")]
    columns += text_columns(catalogue)
    whole = _texts(columns) if columns else pl.Series(dtype=pl.String)
    if not whole.count():
        raise InputError(
            "An encoder reads the items' titles and descriptions, and these items have none. Give "
            "them with --items or --titles (items= or titles= in Python), or leave out --embed."
        )
    written = whole.drop_nulls().str.head(LONGEST_TEXT)
    digests, firsts, rows = np.unique(
        hashing.of_strings(written.to_list()), return_index=True, return_inverse=True
    )
    text_of = np.full(len(whole), -1, np.int32)
    text_of[whole.is_not_null().to_numpy()] = rows
    texts = written.gather(firsts)

    earlier = embed
    if not isinstance(embed, Meanings):
        earlier = Meanings.blank(
            EncoderSource.chosen(_default_for(texts) if embed is True else embed)
        )
    source = earlier.source
    embeddings = np.zeros((len(digests), len(source.probe)), np.int8)
    is_known = np.zeros(len(digests), bool)
    if earlier.digests is not None:
        if np.array_equal(earlier.digests, digests):
            return Meanings(source, digests, earlier.embeddings, earlier.nearest, text_of)
        places = hashing.places_of(digests, earlier.digests)
        is_known = places >= 0
        embeddings[is_known] = needed(earlier.embeddings)[places[is_known]]
    if len(new := np.flatnonzero(~is_known)):
        embeddings[new] = _encoded(texts.gather(new), digests[new], source, verbose)
        names = [column.name for column in columns]
        say("encoded_items", texts=len(new), columns=names, encoder=source.name)
        is_long = whole.drop_nulls().str.len_chars().gather(firsts[new]) > LONGEST_TEXT
        if is_long.any():
            say("item_texts_cut", texts=int(is_long.sum()), characters=LONGEST_TEXT)
    return Meanings(source, digests, embeddings, nearest_texts(embeddings), text_of)
