"""The best rows for one query, exactly, without working out most rows' scores.

A score is a sum of sparse terms a B and of dense terms H w. The sparse ones are added up in full.
Each H has a sketch in eight bits, with a bound on its error. One pass over the sketches leaves the
few rows that may be among the best, and only those are scored from H itself. The pass skips any
panel of rows whose sparse sums are so low that no dense term could make up for it.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np

from dyadica.engine.matrix import TINY, Sparse, aligned
from dyadica.engine.operations import Ranked, best_of
from dyadica.engine.threads import parallel_map, spans_by_size

PANEL = 64  # as in the kernel
FEW_A_PANEL = 4  # rows, which are quicker to score than the whole panel is to scan
LEAST_SKETCHED = 1 << 15  # values; fewer are quicker to score in full
CHUNK_VALUES = 1 << 18
SCANS_BEFORE_INDEX = 3  # any of the indexes takes longer to build than so many scans without it
SPAN_BYTES = 1 << 24  # of sketches, enough to be worth a thread
LEAST_SEEDED = 1 << 21  # bytes of sketches, which take longer to scan than a bar takes to find
LEAST_POSITIVE = float(np.finfo(np.float32).tiny)
ROUNDING = 1e-4  # of |w| |h|: more than float32 loses in a product


def _panels(rows: int) -> int:
    return -(-rows // PANEL)


class Sketch(NamedTuple):
    """Each row of H lies within its error of its codes times its scale."""

    codes: np.ndarray  # int8; a row holds one column of one panel
    scales: np.ndarray  # panels x PANEL
    errors: np.ndarray
    longest: float  # of H's rows

    @classmethod
    def of(cls, H: np.ndarray) -> "Sketch":
        panels, k = _panels(len(H)), H.shape[1]
        codes = aligned((panels * k, PANEL), np.int8)
        scales, errors = aligned((panels, PANEL)), aligned((panels, PANEL))

        def pack(span: tuple[int, int]) -> float:
            first, last = span
            given = H[first * PANEL : last * PANEL]
            rows = np.zeros(((last - first) * PANEL, k), np.float32)
            rows[: len(given)] = given
            # With the rows of a panel side by side, each step below runs along whole vectors.
            rows = np.ascontiguousarray(rows.reshape(-1, PANEL, k).transpose(0, 2, 1))
            steps = scales[first:last]
            steps[:] = 1 if H.dtype == np.int8 else np.maximum(abs(rows).max(axis=1) / 127, TINY)
            rounded = np.rint(rows / steps[:, None])
            codes[first * k : last * k] = rounded.reshape(-1, PANEL)
            lengths = np.sqrt(np.einsum("pkr,pkr->pr", rows, rows))
            rows -= rounded * steps[:, None]
            errors[first:last] = np.sqrt(np.einsum("pkr,pkr->pr", rows, rows)) + ROUNDING * lengths
            return float(lengths.max())

        longest = max(parallel_map(pack, spans_by_size(panels, CHUNK_VALUES // (k * PANEL))))
        return cls(codes, scales, errors, longest)


class DenseRows:
    """A matrix H of any width, in float32, float16 or int8, for single queries to meet.

    It is `unscaled` times `scale`, which is worked out in full only when that pays.
    """

    def __init__(self, unscaled: np.ndarray, scale: float = 1) -> None:
        self.shape = unscaled.shape
        self._unscaled = unscaled
        self._scale = scale
        self._sketch: Sketch | None = None
        self._scans = count()

    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        return rows if self._scale == 1 else rows * self._scale

    @cached_property
    def values(self) -> np.ndarray:
        return self._scaled(self._unscaled)

    def sketch(self) -> Sketch | None:
        """It is made after a few scans, so that a command that asks once does not wait for it."""
        is_wanted = self._sketch is None and self._unscaled.size >= LEAST_SKETCHED
        if is_wanted and next(self._scans) >= SCANS_BEFORE_INDEX:
            self._sketch = Sketch.of(self._scaled(self._unscaled))
        return self._sketch

    def products(self, w: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """H[rows] w. Unlike BLAS, it rounds a row alike wherever it stands, so that copies tie."""
        out = np.empty(len(rows), np.float32)
        step = max(1, CHUNK_VALUES // len(w))
        for first in range(0, len(rows), step):
            chosen = self._scaled(self._unscaled.take(rows[first : first + step], axis=0))
            np.einsum("ij,j->i", np.asarray(chosen, np.float32), w, out=out[first : first + step])
        return out


class QueryScores:
    """One query's score for each of `size` rows: the sum of each H w, and of each a B.

    Each a has one row. Without a dense term that adds anything, only positive scores count.
    """

    def __init__(
        self,
        size: int,
        dense: Sequence[tuple[np.ndarray, DenseRows]],
        sparse: Sequence[tuple[Sparse, Sparse]],
    ) -> None:
        if any(H.shape != (size, len(w)) for w, H in dense) or any(
            (*a.shape, size) != (1, *B.shape) for a, B in sparse
        ):
            raise ValueError(f"The terms of {size} scores do not fit each other.")
        self.size = size
        self._dense = [(np.array(w, np.float32), H) for w, H in dense if w.any()]
        self._has_sums = bool(sparse)
        self._sums = np.zeros(_panels(size) * PANEL, np.float32)
        for a, B in sparse:
            from dyadica.engine.cpu.scanning import add_rows

            add_rows(a.indices, a.data, (B.indptr, B.indices, B.data), self._sums)

    def at(self, rows: np.ndarray) -> np.ndarray:
        """The scores of some rows."""
        scores = self._sums.take(rows)
        for w, H in self._dense:
            scores += H.products(w, rows)
        return scores

    def _shortlist(self, n: int, allowed: np.ndarray) -> np.ndarray:
        """Allowed rows in order, among which are the n best and all that tie with those."""
        if self.size == 0 or not (self._dense or self._has_sums):
            return np.zeros(0, np.int32)
        rows_a_panel = np.count_nonzero(allowed) * PANEL / self.size if self._dense else PANEL
        if rows_a_panel < 1:  # so that H itself is less to read
            return np.flatnonzero(allowed)
        terms = []
        reach = 0.0
        for w, H in self._dense:
            if (sketch := H.sketch()) is not None:
                length = np.sqrt(w.dot(w))
                terms.append((w, length, sketch.codes, sketch.scales, sketch.errors))
                reach += length * sketch.longest * (1 + ROUNDING)
        if len(terms) < len(self._dense):
            return np.flatnonzero(allowed)
        from dyadica.engine.cpu.scanning import shortlist

        sums = self._sums.reshape(-1, PANEL)
        bits = np.zeros(len(sums), "<u8")
        packed = np.packbits(allowed, bitorder="little")
        bits.view(np.uint8)[: len(packed)] = packed

        columns = sum(len(w) for w, _ in self._dense)
        least = -np.inf if terms else LEAST_POSITIVE
        if self._has_sums and columns * self.size >= LEAST_SEEDED:
            # The rows of highest sums set a bar from the start, which most panels then miss.
            seeds = shortlist((0, len(sums)), sums, (), LEAST_POSITIVE, 0, bits, 3 * n)
            if len(seeds) >= n:
                least = np.sort(self.at(seeds))[-n]
        if rows_a_panel < FEW_A_PANEL and least <= reach:  # no panel would be skipped
            return np.flatnonzero(allowed)

        def scan(span: tuple[int, int]) -> np.ndarray:
            return shortlist(span, sums, tuple(terms), least, reach, bits, n)

        spans = spans_by_size(len(sums), SPAN_BYTES // (PANEL * max(1, columns)))
        return scan(spans[0]) if len(spans) == 1 else np.concatenate(parallel_map(scan, spans))

    def best(self, n: int, allowed: np.ndarray) -> Ranked:
        """Up to n of the marked rows and their scores, best first, with ties to the lower row."""
        if allowed.shape != (self.size,):
            raise ValueError(f"A mask of {allowed.shape} does not fit {self.size} scores.")
        rows = self._shortlist(max(1, min(n, self.size)), allowed)
        scores = self.at(rows)
        if len(rows) > 8 * n:
            order = best_of(scores[None], n)[0][0]
        else:
            order = np.argsort(-scores, kind="stable")[:n]
        return rows[order], scores[order]
