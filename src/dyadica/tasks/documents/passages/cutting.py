"""Whether to cut documents into passages, and the table of those."""

from typing import Literal, NamedTuple, Self

import numpy as np
import polars as pl

from dyadica.io.documents.corpus import Corpus
from dyadica.io.documents.kept import OWN
from dyadica.messages import InputError, check_integer
from dyadica.tasks.documents.passages.runs import Runs

Passages = bool | int | Literal["auto"]

PASSAGE_WORDS = 150
LEAST_WORDS = 10
LONG_WORDS = 1000
# A few long posts among many short ones do not make a corpus long.
LONG_DOCUMENTS_SHARE = 0.1
LONG_TEXT_SHARE = 0.5
LEAST_BYTES_A_WORD, MOST_BYTES_A_WORD = 4, 40
PAGE_BREAK = "\f"


class Lengths(NamedTuple):
    """Of some documents. They add up over pieces."""

    documents: int
    long_documents: int
    size: int  # in bytes
    long_size: int

    @classmethod
    def of(cls, texts: pl.Series, exact: bool = True) -> Self:
        """Unless `exact`, any text counts as long that is large enough to be."""
        from dyadica.text.passages import count_words

        if texts.dtype != pl.String:  # lists of tokens may be counts, which have no order
            return cls(len(texts), 0, 0, 0)
        sizes = texts.str.len_bytes().fill_null(0).to_numpy().astype(np.int64)
        long = np.flatnonzero(sizes >= LEAST_BYTES_A_WORD * LONG_WORDS)
        if exact:
            heads = texts.gather(long).str.head(MOST_BYTES_A_WORD * LONG_WORDS)
            long = long[[count_words(text) >= LONG_WORDS for text in heads]]
        return cls(len(texts), len(long), int(sizes.sum()), int(sizes[long].sum()))

    @property
    def are_long(self) -> bool:
        many = self.long_documents >= max(1, LONG_DOCUMENTS_SHARE * self.documents)
        return many and self.long_size >= LONG_TEXT_SHARE * self.size


def _are_long(texts: pl.Series) -> bool:
    """Sizes alone settle it for most corpora, with no word counted."""
    return Lengths.of(texts, exact=False).are_long and Lengths.of(texts).are_long


def asked_words(passages: Passages) -> int | None:
    """The length of a passage, unless the user turned them off."""
    if passages is False:
        return None
    if passages is True or passages == "auto":
        return PASSAGE_WORDS
    check_integer('passages, unless "auto" or False,', passages, LEAST_WORDS, 10**9)
    return int(passages)


def chosen_words(passages: Passages, texts: pl.Series | None) -> int | None:
    """The length of a passage for these documents, or None if they stay whole."""
    words = asked_words(passages)
    if passages == "auto":
        return words if texts is not None and _are_long(texts) else None
    if words is not None:
        check_written(texts)
    return words


def check_written(texts: pl.Series | None) -> None:
    if texts is None or texts.dtype != pl.String:
        raise InputError("Only text can be cut into passages, not counts or lists of tokens.")


def cut(table: pl.DataFrame, words: int | None) -> pl.DataFrame:
    """A row for each passage of each `text`, with its document's other columns and its place.

    `passage` and `page` count from 1, and `start` and `end` are characters, as in a slice. Only a
    text with form feeds, such as a PDF's, has pages. A list of tokens is one passage.
    """
    from dyadica.text.passages import passage_starts

    if words is None:
        return table
    if "text" not in table or table.schema["text"] != pl.String:
        return _uncut(table)
    texts = table["text"].fill_null("").to_list()
    starts = passage_starts(texts, words)
    runs = Runs(len(texts), np.fromiter(map(len, starts), np.int64, len(starts)))
    passages = [
        text[start:end]
        for text, own in zip(texts, starts, strict=True)
        for start, end in zip(own, [*own[1:], None], strict=True)
    ]
    text = pl.Series("text", passages, pl.String)
    start = pl.Series("start", [start for own in starts for start in own], pl.Int64)
    breaks = text.str.count_matches(PAGE_BREAK, literal=True).to_numpy().astype(np.int64)
    before = np.cumsum(breaks) - breaks
    pages = pl.Series(before - runs.by_row(before[runs.offsets[:-1]]) + 1)
    return table.drop("text")[runs.documents].with_columns(
        text,
        passage=np.arange(len(text)) - runs.by_row(runs.offsets[:-1]) + 1,
        page=pages.set(pl.Series(runs.by_row(runs.sums(breaks) == 0)), None),
        start=start,
        end=start + text.str.len_chars(),
    )


def _uncut(table: pl.DataFrame) -> pl.DataFrame:
    nowhere = dict.fromkeys(("page", "start", "end"), pl.lit(None, pl.Int64))
    return table.with_columns(passage=pl.lit(1, pl.Int64), **nowhere)


def as_read(corpus: Corpus) -> pl.DataFrame:
    """The table that a corpus with texts was counted from."""
    table = corpus.documents.drop("excerpt").with_columns(text=corpus.texts)
    return table if corpus.columns is None else table.with_columns(corpus.columns.to_struct(OWN))
