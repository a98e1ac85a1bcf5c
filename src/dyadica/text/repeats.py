"""Copies of a document."""

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.threads import parallel_map, spans_by_work
from dyadica.text import hashing
from dyadica.text.tokens import Documents, are_strings


def digests_of(documents: Documents) -> np.ndarray:
    """A hash of each text. Copies are equal to the letter, but for any spaces at their ends."""
    if are_strings(documents):
        return hashing.of_strings(list(map(str.strip, documents)))  # type: ignore[arg-type]
    return hashing.of_strings(["\0".join(map(str, tokens)) for tokens in documents])


def first_copies(digests: np.ndarray) -> np.ndarray:
    """Mark the documents that are no copy of an earlier one."""
    first = np.zeros(len(digests), np.bool_)
    first[np.unique(digests, return_index=True)[1]] = True
    return first


def row_digests(X: Sparse) -> np.ndarray:
    """A hash of each row of counts, for documents whose text is not at hand."""
    digests = np.zeros(X.shape[0], np.uint64)

    def digest(span: tuple[int, int]) -> None:
        rows = X[slice(*span)]
        mixed = (rows.indices.astype(np.uint64) << np.uint64(32)) | rows.data.view(np.uint32)
        for _ in range(2):
            mixed *= hashing.MIX
            mixed ^= mixed >> np.uint64(32)
        filled = np.flatnonzero(rows.row_lengths)
        digests[span[0] + filled] = np.add.reduceat(mixed, rows.indptr[filled])

    parallel_map(digest, spans_by_work(X.indptr, 32))
    return digests


def distinct_rows(X: Sparse, digests: np.ndarray | None = None) -> np.ndarray:
    """The rows that have entries and are no copies, by their texts' digests or else by counts."""
    first = first_copies(row_digests(X) if digests is None else digests)
    return np.flatnonzero(first & (X.row_lengths > 0))
