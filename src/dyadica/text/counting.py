"""Documents as counts of terms, and of every word."""

from dataclasses import replace
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy import ndarray, uint32, uint64

from dyadica.engine.cpu.compiler import kernel
from dyadica.engine.cpu.intrinsics import trailing_zeros
from dyadica.engine.matrix import Sparse
from dyadica.engine.threads import parallel_map, spans_by_size
from dyadica.text import learning, phrases
from dyadica.text.learning import Batch
from dyadica.text.parts import parts_of
from dyadica.text.terms import Candidates, candidates_of, keys_of
from dyadica.text.tokens import Documents, Tokens, tokens_of
from dyadica.text.vocabulary import TextSettings, Vocabulary
from dyadica.text.words import WordCounts, in_columns

__all__ = [
    "Batch",
    "Counted",
    "count",
    "count_columns",
    "count_tokens",
    "extend",
    "keys_of",
    "learn",
    "recount",
    "tokens_of",
    "word_counts",
]

SPAN_TOKENS = 500_000
GROUP_COLUMNS = 64 * 64
Stream = tuple[ndarray, ndarray, ndarray]  # word numbers, and each document's start and end


@kernel
def _count_rows(
    streams: tuple[Stream, Stream],
    columns: ndarray,
    scratch: tuple[ndarray, ndarray, ndarray],
    rows: tuple[ndarray, ndarray, ndarray],
) -> None:
    """Fill the arrays of a CSR matrix. `columns` is indexed by a word's number plus 1.

    `marks` has a bit for each column in the row, and `groups` one for each word of `marks` that has
    any. Reading the bits gives the columns in order, with no sort. The last two groups are never
    read, so their columns count what has no place in the matrix.
    """
    counts, marks, groups = scratch
    indptr, indices, data = rows
    one = uint64(1)
    entries = uint64(0)
    for document in range(len(indptr) - 1):
        for stream, starts, ends in streams:
            for at in range(uint64(starts[document]), uint64(ends[document])):
                column = uint64(columns[uint32(stream[at] + 1)])
                counts[column] += 1
                marks[column >> uint64(6)] |= one << (column & uint64(63))
                groups[column >> uint64(12)] |= one << (column >> uint64(6) & uint64(63))
        for group in range(len(groups) - 2):
            marked = groups[group]
            groups[group] = 0
            while marked:
                mark = uint64(64 * group) + trailing_zeros(marked)
                bits = marks[mark]
                column = uint64(64) * mark + trailing_zeros(bits)
                marks[mark] = bits = bits & bits - one
                marked &= marked - uint64(bits == 0)
                indices[entries] = column
                data[entries] = counts[column]
                counts[column] = 0
                entries += one
        indptr[document + 1] = entries


def count_columns(
    tokens: Tokens, columns: ndarray, width: int, further: Stream | None = None
) -> tuple[Sparse, int]:
    """The counts of each column, where `columns` gives each word's, and how many tokens had -1."""
    groups = width // GROUP_COLUMNS + 3
    stopped = (groups - 2) * GROUP_COLUMNS
    unknown = (groups - 1) * GROUP_COLUMNS
    columns = np.append(stopped, np.where(columns < 0, unknown, columns)).astype(np.uint32)
    given = (
        (tokens.stream, tokens.starts, tokens.ends),
        further or (tokens.stream, tokens.starts, tokens.starts),
    )

    def count_span(span: tuple[int, int]) -> tuple[Sparse, int]:
        rows = slice(*span)
        streams = tuple((stream, starts[rows], ends[rows]) for stream, starts, ends in given)
        indptr = np.zeros(span[1] - span[0] + 1, np.int64)
        indices = np.empty(sum((ends - starts).sum() for _, starts, ends in streams), np.int32)
        data = np.empty(len(indices), np.float32)
        counts = np.zeros(groups * GROUP_COLUMNS, np.uint32)
        scratch = counts, np.zeros(64 * groups, np.uint64), np.zeros(groups, np.uint64)
        _count_rows(streams, columns, scratch, (indptr, indices, data))
        used = slice(indptr[-1])
        X = Sparse(indptr, indices[used], data[used], (len(indptr) - 1, width))
        return X, int(counts[unknown])

    documents = len(tokens.starts)
    if documents == 1:
        return count_span((0, 1))
    spans = spans_by_size(documents, documents * SPAN_TOKENS // max(len(tokens.stream), 1))
    matrices, unknowns = zip(*parallel_map(count_span, spans), strict=True)
    return Sparse.stacked(list(matrices)), sum(unknowns)


def word_counts(tokens: Tokens) -> WordCounts:
    size = len(tokens.words)
    return WordCounts(list(tokens.words), count_columns(tokens, np.arange(size), size)[0])


def _searchable_words(tokens: Tokens, vocabulary: Vocabulary) -> WordCounts:
    """Every word, and the parts of those that have any."""
    new, documents, numbers = parts_of(tokens, vocabulary)
    offsets = np.searchsorted(documents, np.arange(len(tokens.starts) + 1))
    words = tokens.words + new
    parts = numbers, offsets[:-1], offsets[1:]
    return WordCounts(words, count_columns(tokens, np.arange(len(words)), len(words), parts)[0])


class Counted(NamedTuple):
    vocabulary: Vocabulary
    counts: Sparse
    words: WordCounts | None  # if they were asked for


def learn(
    documents: Documents | Batch,
    settings: TextSettings,
    earlier: Vocabulary | None = None,
    every_word: bool = False,
) -> Counted:
    """Choose a vocabulary, or extend an earlier one at its end, and count the documents."""
    batch = documents if isinstance(documents, Batch) else Batch(documents, settings)
    vocabulary = learning.settle(learning.OnePiece(batch), settings, earlier).vocabulary
    counts, _ = _count_terms(batch.candidates(vocabulary), vocabulary)
    words = _searchable_words(batch.tokens, vocabulary) if every_word else None
    return Counted(vocabulary, counts, words)


def count(documents: Documents | Batch, vocabulary: Vocabulary) -> tuple[Sparse, int]:
    """Count a fixed vocabulary. Also returns how many tokens were unknown, stop words aside."""
    batch = documents if isinstance(documents, Batch) else Batch(documents, vocabulary.settings)
    return _count_terms(batch.candidates(vocabulary), vocabulary)


@kernel
def _count_unstopped(stream: Stream, lengths: ndarray) -> None:
    words, starts, ends = stream
    for document in range(len(lengths)):
        length = 0
        for at in range(uint64(starts[document]), uint64(ends[document])):
            length += words[at] >= 0
        lengths[document] = length


def lengths_of(candidates: Candidates) -> ndarray:
    """How many words each document has that could be terms."""
    tokens = candidates.tokens
    lengths = np.empty(len(tokens.starts), np.int32)
    _count_unstopped((tokens.stream, tokens.starts, tokens.ends), lengths)
    return lengths


def count_with_lengths(documents: Documents, vocabulary: Vocabulary) -> tuple[Sparse, int, ndarray]:
    candidates = candidates_of(tokens_of(documents, vocabulary.settings), vocabulary)
    return *_count_terms(candidates, vocabulary), lengths_of(candidates)


def count_tokens(tokens: Tokens, vocabulary: Vocabulary) -> tuple[Sparse, int]:
    return _count_terms(candidates_of(tokens, vocabulary), vocabulary)


def _count_terms(candidates: Candidates, vocabulary: Vocabulary) -> tuple[Sparse, int]:
    if vocabulary.settings.phrases:  # the words of a phrase that was pruned count by themselves
        candidates = phrases.joined(candidates, vocabulary.phrase_hashes)
    keys = candidates.keys
    columns = np.fromiter(map(vocabulary.columns.get, keys, repeat(-1)), np.int32, len(keys))
    return count_columns(candidates.tokens, columns, len(vocabulary.keys))


def recount(terms: list[str], X: Sparse, vocabulary: Vocabulary) -> tuple[Sparse, int]:
    """Counts of other terms in a vocabulary's columns, and how many tokens have none."""
    columns = np.array([vocabulary.columns.get(key, -1) for key in keys_of(terms, vocabulary)])
    moved = in_columns(X, columns, len(vocabulary.keys))
    return moved, int(X.data.sum(dtype=float) - moved.data.sum(dtype=float))


def extend(vocabulary: Vocabulary, terms: list[str], X: Sparse) -> tuple[Vocabulary, Sparse]:
    """Add other terms at a vocabulary's end, and move their counts to its columns."""
    shown = dict(zip(keys_of(terms, vocabulary), terms, strict=True))
    new = [key for key in shown if key not in vocabulary.columns]
    wider = replace(
        vocabulary,
        terms=[*vocabulary.terms, *map(shown.__getitem__, new)],
        keys=[*vocabulary.keys, *new],
    )
    return wider, recount(terms, X, wider)[0]
