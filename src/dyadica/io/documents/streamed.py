"""A corpus that is never whole in one place: its vocabulary, and loaders for its blocks.

The files are read twice, piece by piece. The first pass agrees on the vocabulary. The second is
made by the loaders, wherever the blocks are to live, and again if a block is lost.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from dyadica.engine.devices import Device
from dyadica.engine.distributed.placement import map_on
from dyadica.engine.distributed.shards import Shards, split_evenly
from dyadica.engine.matrix import Sparse
from dyadica.engine.weighting import column_counts
from dyadica.io.documents import corpus
from dyadica.io.documents.corpus import Corpus, DocumentOptions
from dyadica.io.tabular import pieces, tables
from dyadica.io.tabular.pieces import Piece
from dyadica.messages import InputError, counted, say, silenced
from dyadica.text import counting
from dyadica.text.vocabulary import TextSettings, Vocabulary

BYTES_FOR_ENTRY = 32  # of memory, to count and fit one
SAMPLED_DOCUMENTS = 10_000


def documents_of(piece: Piece, options: DocumentOptions) -> pl.DataFrame:
    """`text`, and `id` if the table has one."""
    with piece.reading():
        table = piece.table(options.table_options)
        return corpus.documents_in({piece.path: table}, options, from_frame=False)


def document_pieces(
    source: Any, options: DocumentOptions, device: Device, budget: int
) -> tuple[list[Piece], DocumentOptions]:
    """The pieces, and the options with every choice made, so that all are read alike."""
    parts = pieces.pieces_of(source, options.table_options, device, budget)
    table = tables.concatenate({parts[0].path: parts[0].table(options.table_options)})
    texts, found = corpus.roles_in(table, options)
    unused: Any = dict.fromkeys(("title_col", "date_col", "label_col"), "none")
    return parts, replace(options, text_col=texts, id_col=found["id"] or "none", **unused)


class _Survey(NamedTuple):
    words: pl.DataFrame
    hashes: np.ndarray  # of each document's text
    sample: list[Any]


def _survey(options: DocumentOptions, base: Vocabulary, sampled: int, piece: Piece) -> _Survey:
    texts = documents_of(piece, options)["text"]
    distinct, everything = (
        texts.unique(maintain_order=True),
        replace(base.settings, min_df=1, max_df=1.0, max_features=None),
    )
    with silenced():
        own, X, _ = counting.learn(distinct.to_list(), everything, base)
    words = {
        "key": own.keys,
        "term": own.terms,
        "documents": column_counts(X),
        "uses": np.bincount(X.indices, X.data, X.shape[1]),
    }
    sample = distinct.gather_every(-(-len(distinct) // sampled)).to_list()
    return _Survey(pl.DataFrame(words), texts.hash().to_numpy(), sample)


@dataclass(frozen=True)
class _Loader:
    parts: list[tuple[Piece, np.ndarray]]  # each with the rows that are no copies
    options: DocumentOptions
    vocabulary: Vocabulary
    weigh: Callable[[Sparse], Sparse] | None

    def __call__(self) -> Sparse:
        texts = (
            documents_of(piece, self.options)["text"].filter(kept) for piece, kept in self.parts
        )
        X = Sparse.stacked([counting.count(own.to_list(), self.vocabulary)[0] for own in texts])
        return X if self.weigh is None else self.weigh(X)


@dataclass(frozen=True)
class Streamed:
    sample: Corpus  # documents from all through the files
    frequency: np.ndarray
    documents: int
    distinct: int
    _parts: list[tuple[Piece, np.ndarray]]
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


def stream_corpus(
    source: Any, options: dict[str, Any], device: Device, memory: int | str | None
) -> Streamed:
    """The language, the phrases and any shared footer are taken from the first piece."""
    budget = pieces.memory_budget(memory)
    finding, rest = corpus.split_options(options)
    settings, (parts, finding) = (
        TextSettings(**rest),
        document_pieces(source, finding, device, budget),
    )
    base = counting.learn(
        documents_of(parts[0], finding)["text"].to_list(),
        replace(settings, min_df="auto", max_df="auto"),
    )[0]
    words: list[pl.DataFrame] = []
    hashes, sample = [], []
    for survey in map_on(
        device, partial(_survey, finding, base, -(-SAMPLED_DOCUMENTS // len(parts))), parts
    ):
        merged = pl.concat([*words, survey.words]).group_by("key")
        words = [merged.agg(pl.first("term"), pl.sum("documents", "uses"))]
        hashes.append(survey.hashes)
        sample += survey.sample
    kept = np.zeros(sum(map(len, hashes)), np.bool_)
    kept[np.unique(np.concatenate(hashes), return_index=True)[1]] = True
    table, distinct = words[0].sort("term"), int(kept.sum())
    favoured = table["key"].is_in(counting.keys_of(settings.keep_words, base)).to_numpy()
    table = table[
        counting.choose(
            settings, table["documents"].to_numpy(), table["uses"].to_numpy(), distinct, favoured
        )
    ]
    if table.is_empty():
        raise InputError("No words remain within min_df and max_df.")
    vocabulary = replace(
        base, settings=settings, terms=table["term"].to_list(), keys=table["key"].to_list()
    )
    say(
        "streamed_documents",
        documents=len(kept),
        distinct=distinct,
        terms=len(table),
        pieces=len(parts),
    )
    masks = np.split(kept, np.cumsum([len(own) for own in hashes])[:-1])
    examples = Corpus(
        pl.DataFrame({"id": range(len(sample))}), vocabulary, counting.count(sample, vocabulary)[0]
    )
    filled = [(piece, mask) for piece, mask in zip(parts, masks, strict=True) if mask.any()]
    return Streamed(
        examples, table["documents"].to_numpy(), len(kept), distinct, filled, finding, budget
    )
