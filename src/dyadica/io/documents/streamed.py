"""A corpus that is never whole in one place: its vocabulary, and loaders for its blocks.

`text.learning` settles the vocabulary as it does in memory, and the files are read piece by piece
for each of its steps. The loaders read them once more, wherever the blocks are to live, and again
if a block is lost.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
import polars as pl

from dyadica.engine.devices import Device
from dyadica.engine.distributed.placement import map_on, regrouped
from dyadica.engine.distributed.shards import Shards, split_evenly
from dyadica.engine.matrix import Sparse
from dyadica.engine.weighting import column_counts
from dyadica.io.documents import corpus
from dyadica.io.documents.corpus import Corpus, DocumentOptions
from dyadica.io.documents.pieces import document_pieces, documents_of
from dyadica.io.tabular import pieces
from dyadica.io.tabular.pieces import Piece
from dyadica.messages import counted, say
from dyadica.text import counting, hashing, learning
from dyadica.text.learning import Batch, Result, Settled, Tally
from dyadica.text.vocabulary import TextSettings, Vocabulary

BYTES_FOR_ENTRY = 32  # of memory, to count and fit one
SAMPLED_DOCUMENTS = 10_000
PIECES_IN_A_GROUP = 4  # a group's share of all the tallies must fit in memory
MOST_GROUPS = 256

Part = tuple[Piece, np.ndarray]  # a piece, and a mask of its rows


@dataclass
class _Files:
    """The pieces as `text.learning` asks for them."""

    pieces: list[Piece]
    options: DocumentOptions
    settings: TextSettings
    device: Device
    distinct: list[np.ndarray] = field(default_factory=list)

    def _items(self) -> list[tuple[int, Piece, np.ndarray | None]]:
        return list(zip_longest(range(len(self.pieces)), self.pieces, self.distinct))

    def map(self, function: Callable[[Batch], Result]) -> Iterator[Result]:
        on_batch = partial(_on_batch, function, self.options, self.settings)
        return map_on(self.device, on_batch, self._items())

    def mark_distinct(self, masks: list[np.ndarray]) -> None:
        self.distinct = masks

    def add_up(
        self, tally_of: Callable[[Batch], Tally], total: Callable[[Sequence[Tally]], Tally]
    ) -> Tally:
        """Each group of keys is added up and pruned by itself, so that rare ones never meet."""
        count = min(-(-len(self.pieces) // PIECES_IN_A_GROUP), MOST_GROUPS)
        deal = partial(_on_batch, partial(_dealt, tally_of, count), self.options, self.settings)
        with regrouped(self.device, deal, total, self._items()) as groups:
            return total(list(groups.map(_itself)))


def _on_batch(
    function: Callable[[Batch], Result],
    options: DocumentOptions,
    settings: TextSettings,
    item: tuple[int, Piece, np.ndarray | None],
) -> Result:
    number, piece, distinct = item
    return function(
        Batch(documents_of(piece, options)["text"].to_list(), settings, number, distinct)
    )


def _dealt(tally_of: Callable[[Batch], Tally], count: int, batch: Batch) -> dict[int, Tally]:
    return dict(enumerate(tally_of(batch).split(count)))


def _itself(tally: Tally) -> Tally:
    return tally


def _counts_of(options: DocumentOptions, vocabulary: Vocabulary, part: Part) -> Sparse:
    piece, rows = part
    texts = documents_of(piece, options)["text"].filter(rows)
    return counting.count(texts.to_list(), vocabulary)[0]


@dataclass(frozen=True)
class _Loader:
    parts: list[Part]
    options: DocumentOptions
    vocabulary: Vocabulary
    weigh: Callable[[Sparse], Sparse] | None

    def __call__(self) -> Sparse:
        X = Sparse.stacked([_counts_of(self.options, self.vocabulary, part) for part in self.parts])
        return X if self.weigh is None else self.weigh(X)


@dataclass(frozen=True)
class Streamed:
    sample: Corpus  # documents from all through the files
    frequency: np.ndarray
    digests: np.ndarray  # of every document
    distinct: int  # the rows of the fit
    _parts: list[Part]
    _options: DocumentOptions
    _budget: int

    def shards(self, k: int, weigh: Callable[[Sparse], Sparse] | None, least_blocks: int) -> Shards:
        """Blocks of as many pieces as there is budget for."""
        terms = len(self.frequency)
        what = f"{counted(k, 'topic')} of {counted(terms, 'term')}"
        # The topics, and the sums that update them.
        budget = pieces.budget_left(self._budget, 5 * 4 * terms * (k + 10), what)
        needed = BYTES_FOR_ENTRY * int(self.frequency.sum()) + 16 * (k + 10) * self.distinct
        groups = split_evenly(self._parts, -(-needed // (budget * least_blocks)) * least_blocks)
        loaders = [_Loader(group, self._options, self.sample.vocabulary, weigh) for group in groups]
        lengths = [sum(int(kept.sum()) for _, kept in group) for group in groups]
        return Shards(loaders, lengths, terms, keep_rows=False)


def _census(
    options: DocumentOptions,
    vocabulary: Vocabulary,
    item: tuple[Piece, np.ndarray, np.ndarray],
) -> tuple[np.ndarray, np.ndarray, Sparse]:
    """Which checked rows have terms, how many have each term, and the sampled rows' counts."""
    piece, checked, sampled = item
    X = _counts_of(options, vocabulary, (piece, checked))
    filled = X.row_lengths > 0
    return filled, column_counts(X), X[np.flatnonzero(filled & sampled[checked])]


def _rows_to_fit(files: _Files, settled: Settled) -> tuple[list[np.ndarray], np.ndarray, Sparse]:
    """Masks of the rows that have terms and are no copies, each term's frequency, and a sample.

    Only the sample is counted, and the few documents whose witness did not become a term. Pruning
    a phrase changes the counts of its words, though, so with phrases all are.
    """
    vocabulary = settled.vocabulary
    settings = vocabulary.settings
    keys = np.sort(hashing.of_strings(vocabulary.keys))
    masks = [
        (settled.witnesses[number] != 0) & (distinct | ("copies" in settings.keep))
        for number, distinct in enumerate(files.distinct)
    ]
    step = -(-sum(int(mask.sum()) for mask in masks) // SAMPLED_DOCUMENTS)
    items = {}
    passed = 0
    for number, (piece, mask) in enumerate(zip(files.pieces, masks, strict=True)):
        sampled = mask & ((passed + np.cumsum(mask) - 1) % step == 0)
        doubtful = ~hashing.among(settled.witnesses[number], keys) | settings.phrases
        passed += int(mask.sum())
        if (checked := sampled | (mask & doubtful)).any():
            items[number] = piece, checked, sampled

    frequency = np.zeros(len(keys), np.int64)
    sample = []
    found = map_on(files.device, partial(_census, files.options, vocabulary), list(items.values()))
    for number, (filled, with_term, counts) in zip(items, found, strict=True):
        masks[number][items[number][1]] = filled
        frequency += with_term
        sample.append(counts)
    return masks, frequency if settings.phrases else settled.frequency, Sparse.stacked(sample)


def stream_corpus(
    source: Any, options: dict[str, Any], device: Device, memory: int | str | None
) -> Streamed:
    """The vocabulary, and the rows to fit, are those of the same files read into memory."""
    budget = pieces.memory_budget(memory)
    finding, rest = corpus.split_options(options)
    settings = TextSettings(**rest)
    parts, finding = document_pieces(source, finding, device, budget)
    files = _Files(parts, finding, settings, device)
    settled = learning.settle(files, settings)
    masks, frequency, counts = _rows_to_fit(files, settled)

    documents = sum(map(len, masks))
    distinct = sum(int(mask.sum()) for mask in masks)
    say(
        "streamed_documents",
        documents=documents,
        distinct=distinct,
        terms=len(frequency),
        pieces=len(parts),
    )
    sample = Corpus(pl.DataFrame({"id": range(counts.shape[0])}), settled.vocabulary, counts)
    filled = [(piece, mask) for piece, mask in zip(parts, masks, strict=True) if mask.any()]
    return Streamed(sample, frequency, settled.digests, distinct, filled, finding, budget)
