"""Text that repeats: copies of a document, and headers and footers that many documents share."""

import hashlib
from collections.abc import Iterator

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.threads import parallel_map, spans_by_work
from dyadica.text.tokens import MIX, Tokens

SHORTEST, LONGEST = 6, 2000  # words in a header or footer
LEAST_DOCUMENTS, LEAST_SHARE = 8, 0.005


def first_copies(offsets: np.ndarray, items: np.ndarray) -> np.ndarray:
    """The rows of a ragged array of integers that hold some, and not the same as an earlier row."""

    def hashes(span: tuple[int, int]) -> np.ndarray:
        cuts = offsets[span[0] : span[1] + 1]
        mixed = items[cuts[0] : cuts[-1]].astype(np.uint64) + np.uint64(1)
        for _ in range(2):
            mixed *= MIX
            mixed ^= mixed >> np.uint64(32)
        return np.add.reduceat(mixed, cuts[:-1][np.diff(cuts) > 0] - cuts[0])

    found = np.concatenate(parallel_map(hashes, spans_by_work(offsets, 32)))
    return np.sort(np.flatnonzero(np.diff(offsets))[np.unique(found, return_index=True)[1]])


def distinct_rows(X: Sparse) -> np.ndarray:
    """The rows that have entries and equal no earlier row."""
    return first_copies(X.indptr, X.indices.astype(np.int64) << 32 | X.data.view(np.uint32))


def _word_hashes(tokens: Tokens, numbers: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Hashes that are the same on every machine, since model files keep them."""
    for number in np.unique(numbers[known[numbers] == 0]).tolist():
        digest = hashlib.blake2b(tokens.words[number].encode(errors="replace"), digest_size=8)
        known[number] = int.from_bytes(digest.digest(), "little")
    return known[numbers]


def _walk(
    tokens: Tokens, documents: np.ndarray, from_end: bool, passages: np.ndarray | int
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Step inwards a word at a time, for as long as a document's edge is a shared passage.

    `passages` holds their hashes, or how many documents must share one. Yields the depth, the
    documents that reach it, and their hashes.
    """
    hashes = np.full(len(documents), 1 + from_end, np.uint64)
    known = np.zeros(len(tokens.words), np.uint64)
    for depth in range(1, LONGEST):
        longer = tokens.ends[documents] - tokens.starts[documents] >= depth
        documents, hashes = documents[longer], hashes[longer]
        at = tokens.ends[documents] - depth if from_end else tokens.starts[documents] + depth - 1
        hashes = hashes * MIX + _word_hashes(tokens, tokens.stream[at], known)
        if isinstance(passages, int):
            _, group, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
            shared = sizes[group] >= passages
        else:
            shared = np.isin(hashes, passages)
        documents, hashes = documents[shared], hashes[shared]
        if len(documents) == 0:
            return
        yield depth, documents, hashes


def find_boilerplate(tokens: Tokens, distinct: np.ndarray) -> np.ndarray:
    """Hashes of the openings and endings, at every length, that many distinct documents share."""
    least = max(LEAST_DOCUMENTS, int(LEAST_SHARE * len(distinct)))
    steps = [
        step for from_end in (False, True) for step in _walk(tokens, distinct, from_end, least)
    ]
    if all(depth < SHORTEST for depth, _, _ in steps):
        return np.zeros(0, np.uint64)
    return np.unique(np.concatenate([np.unique(hashes) for _, _, hashes in steps]))


def strip_boilerplate(tokens: Tokens, passages: np.ndarray) -> int:
    """Cut those passages off, unless nothing would remain. Returns how many documents changed."""
    cuts = np.zeros((2, len(tokens.starts)), np.int64)
    for from_end in (False, True) if len(passages) else ():
        for depth, documents, _ in _walk(tokens, np.arange(cuts.shape[1]), from_end, passages):
            cuts[int(from_end), documents] = depth if depth >= SHORTEST else 0
    cuts[:, cuts.sum(axis=0) >= tokens.ends - tokens.starts] = 0
    tokens.starts, tokens.ends = tokens.starts + cuts[0], tokens.ends - cuts[1]
    return int(cuts.any(axis=0).sum())
