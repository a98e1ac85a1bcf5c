"""A corpus that is never whole in one place: its vocabulary, and loaders for its blocks.

`text.learning` settles the vocabulary as it does in memory, and the files are read piece by piece
for each of its steps. The loaders read them once more, wherever the blocks are to live, and again
if a block is lost.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest

import numpy as np
import polars as pl

from dyadica.engine.devices import Device
from dyadica.engine.distributed.placement import map_on, regrouped
from dyadica.engine.distributed.shards import Shards, split_evenly
from dyadica.engine.matrix import Sparse
from dyadica.engine.weighting import column_counts
from dyadica.io.documents.corpus import DocumentOptions
from dyadica.io.documents.pieces import documents_of
from dyadica.io.tabular import pieces
from dyadica.io.tabular.pieces import Piece
from dyadica.messages import counted
from dyadica.text import counting, hashing, learning
from dyadica.text.learning import Batch, Result, Settled, Tally
from dyadica.text.vocabulary import TextSettings, Vocabulary

BYTES_FOR_ENTRY = 32  # of memory, to count and fit one
SAMPLED_DOCUMENTS = 10_000
PIECES_IN_A_GROUP = 4  # a group's share of all the tallies must fit in memory
MOST_GROUPS = 256

Part = tuple[Piece, np.ndarray]  # a piece, and a mask of its rows


@dataclass(frozen=True)
class Reader:
    """A piece's documents, and the rows that they give: themselves, or what `cut` makes of them."""

    options: DocumentOptions
    cut: Callable[[pl.DataFrame], pl.DataFrame] | None = None

    def documents(self, piece: Piece) -> pl.DataFrame:
        """`id` is the place in the piece."""
        return documents_of(piece, self.options).select("text").with_row_index("id")

    def rows(self, documents: pl.DataFrame) -> pl.DataFrame:
        return documents if self.cut is None else self.cut(documents)

    def texts(self, piece: Piece) -> pl.Series:
        return self.rows(self.documents(piece))["text"]


@dataclass
class _Files:
    """The pieces as `text.learning` asks for them."""

    pieces: list[Piece]
    reader: Reader
    settings: TextSettings
    device: Device
    distinct: list[np.ndarray] = field(default_factory=list)

    def _items(self) -> list[tuple[int, Piece, np.ndarray | None]]:
        return list(zip_longest(range(len(self.pieces)), self.pieces, self.distinct))

    def map(self, function: Callable[[Batch], Result]) -> Iterator[Result]:
        on_batch = partial(_on_batch, function, self.reader, self.settings)
        return map_on(self.device, on_batch, self._items())

    def mark_distinct(self, masks: list[np.ndarray]) -> None:
        self.distinct = masks

    def add_up(
        self, tally_of: Callable[[Batch], Tally], total: Callable[[Sequence[Tally]], Tally]
    ) -> Tally:
        """Each group of keys is added up and pruned by itself, so that rare ones never meet."""
        count = min(-(-len(self.pieces) // PIECES_IN_A_GROUP), MOST_GROUPS)
        deal = partial(_on_batch, partial(_dealt, tally_of, count), self.reader, self.settings)
        with regrouped(self.device, deal, total, self._items()) as groups:
            return total(list(groups.map(_itself)))


def _on_batch(
    function: Callable[[Batch], Result],
    reader: Reader,
    settings: TextSettings,
    item: tuple[int, Piece, np.ndarray | None],
) -> Result:
    number, piece, distinct = item
    return function(Batch(reader.texts(piece).to_list(), settings, number, distinct))


def _dealt(tally_of: Callable[[Batch], Tally], count: int, batch: Batch) -> dict[int, Tally]:
    return dict(enumerate(tally_of(batch).split(count)))


def _itself(tally: Tally) -> Tally:
    return tally


def _counts_of(reader: Reader, vocabulary: Vocabulary, part: Part) -> Sparse:
    piece, rows = part
    texts = reader.texts(piece).filter(rows)
    return counting.count(texts.to_list(), vocabulary)[0]


@dataclass(frozen=True)
class _Loader:
    parts: list[Part]
    reader: Reader
    vocabulary: Vocabulary
    weigh: Callable[[Sparse], Sparse] | None

    def __call__(self) -> Sparse:
        X = Sparse.stacked([_counts_of(self.reader, self.vocabulary, part) for part in self.parts])
        return X if self.weigh is None else self.weigh(X)


@dataclass(frozen=True)
class Streamed:
    vocabulary: Vocabulary
    sample: pl.DataFrame  # `id` and `text` of documents from all through the files
    documents: int
    frequency: np.ndarray
    digests: np.ndarray  # of every row
    distinct: int  # the rows of the fit
    _parts: list[Part]
    _reader: Reader
    _budget: int

    def shards(self, k: int, weigh: Callable[[Sparse], Sparse] | None, least_blocks: int) -> Shards:
        """Blocks of as many pieces as there is budget for."""
        terms = len(self.frequency)
        what = f"{counted(k, 'topic')} of {counted(terms, 'term')}"
        # The topics, and the sums that update them.
        budget = pieces.budget_left(self._budget, 5 * 4 * terms * (k + 10), what)
        needed = BYTES_FOR_ENTRY * int(self.frequency.sum()) + 16 * (k + 10) * self.distinct
        groups = split_evenly(self._parts, -(-needed // (budget * least_blocks)) * least_blocks)
        loaders = [_Loader(group, self._reader, self.vocabulary, weigh) for group in groups]
        lengths = [sum(int(kept.sum()) for _, kept in group) for group in groups]
        return Shards(loaders, lengths, terms, keep_rows=False)


def _census(
    reader: Reader, vocabulary: Vocabulary, step: int, item: tuple[Piece, np.ndarray, int]
) -> tuple[np.ndarray, np.ndarray, int, pl.DataFrame]:
    """Which checked rows have terms, and how many have each; the number of documents, and some."""
    piece, checked, first = item
    documents = reader.documents(piece)
    X = Sparse.blank((0, len(vocabulary.keys)))
    if checked.any():
        X = counting.count(reader.rows(documents)["text"].filter(checked).to_list(), vocabulary)[0]
    sample = documents.select(pl.col("text").gather(np.arange(first, len(documents), step)))
    return X.row_lengths > 0, column_counts(X), len(documents), sample


def _rows_to_fit(
    files: _Files, settled: Settled, sampled: int
) -> tuple[list[np.ndarray], np.ndarray, int, pl.DataFrame]:
    """Masks of the rows to fit, each term's frequency, the number of documents, and a sample.

    Only the few rows whose witness did not become a term are counted. Pruning a phrase changes the
    counts of its words, though, so with phrases all are.
    """
    vocabulary = settled.vocabulary
    settings = vocabulary.settings
    keys = np.sort(hashing.of_strings(vocabulary.keys))
    masks = [
        (settled.witnesses[number] != 0) & (distinct | ("copies" in settings.keep))
        for number, distinct in enumerate(files.distinct)
    ]
    step = -(-sum(int(mask.sum()) for mask in masks) // sampled)
    items = []
    passed = 0
    for number, (piece, mask) in enumerate(zip(files.pieces, masks, strict=True)):
        doubtful = ~hashing.among(settled.witnesses[number], keys) | settings.phrases
        items.append((piece, mask & doubtful, -passed % step))
        passed += len(mask)

    frequency = np.zeros(len(keys), np.int64)
    documents = 0
    sample = []
    found = map_on(files.device, partial(_census, files.reader, vocabulary, step), items)
    for mask, item, (filled, with_term, count, some) in zip(masks, items, found, strict=True):
        mask[item[1]] = filled
        frequency += with_term
        documents += count
        sample.append(some)
    frequency = frequency if settings.phrases else settled.frequency
    return masks, frequency, documents, pl.concat(sample).with_row_index("id")


def stream_corpus(
    parts: list[Piece],
    reader: Reader,
    settings: TextSettings,
    device: Device,
    budget: int,
    sampled: int = SAMPLED_DOCUMENTS,
    kept_terms: Callable[[Vocabulary], np.ndarray] | None = None,
) -> Streamed:
    """The vocabulary, and the rows to fit, are those of the same files read into memory."""
    files = _Files(parts, reader, settings, device)
    settled = learning.settle(files, settings)
    if kept_terms is not None:
        kept = kept_terms(settled.vocabulary)
        vocabulary = settled.vocabulary.of_terms(kept)
        settled = settled._replace(vocabulary=vocabulary, frequency=settled.frequency[kept])
    masks, frequency, documents, sample = _rows_to_fit(files, settled, sampled)
    distinct = sum(int(mask.sum()) for mask in masks)
    filled = [(piece, mask) for piece, mask in zip(parts, masks, strict=True) if mask.any()]
    return Streamed(
        settled.vocabulary,
        sample,
        documents,
        frequency,
        settled.digests,
        distinct,
        filled,
        reader,
        budget,
    )
