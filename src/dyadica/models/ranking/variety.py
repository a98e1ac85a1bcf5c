"""Lists in which no kind of item takes too many places."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from dyadica.engine.matrix import MAX_INDEX, Sparse
from dyadica.engine.sums import fill_quotas
from dyadica.engine.threads import spans_by_size
from dyadica.messages import say

LEAST_ALIKE = 3  # so many near-identical items are always let through
REACH = 20  # times the list's length: how far down something different is looked for
MOST_CELLS = 1 << 22
Lists = tuple[np.ndarray, ...]  # rows of items that may end in -1, and then any figures of theirs
# A model's labels beside its words, which take longer to join than a list does to make.
_joined: WeakKeyDictionary[Sparse, WeakKeyDictionary[Sparse, Sparse]] = WeakKeyDictionary()


def most_alike(n: int) -> int:
    return max(LEAST_ALIKE, n - n // 2)


@dataclass(frozen=True)
class Variety:
    """A firm limit for each of the `labels`, and a soft one of half a list for each of the `words`.

    Both are matrices with a row for each item. The soft limit gives way if nothing else is near.
    """

    labels: Sparse | None = None
    at_most: int = MAX_INDEX
    words: Sparse | None = None
    changed: list[int] = field(default_factory=list)  # lists, by the soft limit, in each batch

    @cached_property
    def _marks(self) -> Sparse:
        first, *second = (X for X in (self.labels, self.words) if X is not None)
        if not second:
            return first
        joined = _joined.setdefault(first, WeakKeyDictionary())
        if second[0] not in joined:
            joined[second[0]] = first.beside(second[0])
        return joined[second[0]]

    def _kept(self, lists: np.ndarray, n: int, own: Sparse | None, is_final: bool) -> np.ndarray:
        """Marks up to n of each list. What users have had before breaks no soft limit."""
        kept = np.zeros(lists.shape, bool)
        nobody = np.zeros(lists.shape, bool)
        firm_labels = 0 if self.labels is None else self.labels.shape[1]
        limits = np.full(self._marks.shape[1], most_alike(n), np.int32)
        limits[:firm_labels] = self.at_most
        if self.words is not None:
            near = lists
            if lists.shape[1] > REACH * n:
                near = np.where(np.arange(lists.shape[1]) < REACH * n, lists, -1)
            exempt = (
                nobody
                if own is None or self.labels is not None
                else own.holds(np.arange(len(lists))[:, None], lists)
            )
            fill_quotas(near, self._marks, limits, exempt, n, kept)
        if is_final or self.words is None:
            self._fill(lists, n, kept)
        return kept

    def _fill(self, lists: np.ndarray, n: int, kept: np.ndarray) -> np.ndarray:
        """Marks more of each list, up to n, within the firm limit alone."""
        labels = self.labels or Sparse.blank((self._marks.shape[0], 0))
        limits = np.full(labels.shape[1], self.at_most, np.int32)
        fill_quotas(lists, labels, limits, np.zeros(lists.shape, bool), n, kept)
        return kept

    def _are_varied(self, lists: np.ndarray, n: int, kept: np.ndarray) -> np.ndarray:
        """Marks the lists of which the firm limit alone would keep other items."""
        if self.labels is None:
            return np.count_nonzero(kept[:, n:], axis=1) > 0
        return (kept != self._fill(lists, n, np.zeros_like(kept))).any(axis=1)

    def lists(
        self, best: Callable[[np.ndarray | None, int], Lists], n: int, own: Sparse | None = None
    ) -> Lists:
        """`best` gives so many items for some rows, or for all. It is asked for more as needed."""
        if self.labels is None and (self.words is None or n <= LEAST_ALIKE):
            return best(None, n)
        width = self._marks.shape[0]
        n = min(n, width)

        def varied(rows: np.ndarray | None, depth: int) -> Lists:
            items, *figures = best(rows, depth)
            had = own if own is None or rows is None else own[rows]
            is_final = depth >= min(REACH * n, width)
            kept = self._kept(items, n, had, is_final)
            if np.count_nonzero(kept[:, :n]) == n * len(kept):  # the best break no limit
                return tuple(np.ascontiguousarray(part[:, :n]) for part in (items, *figures))
            first = np.arange(len(kept))[:, None], np.argsort(~kept, axis=1, kind="stable")[:, :n]
            is_kept, top, *rest = (part[first] for part in (kept, items, *figures))
            top[~is_kept] = -1
            is_short = ~is_kept[:, -1] & (depth < width) & ((items[:, -1] >= 0) | (not is_final))
            short = np.flatnonzero(is_short)
            deeper = min(width, 5 * depth if depth > 2 * n else 4 * n)
            for span in spans_by_size(len(short), MOST_CELLS // deeper) if len(short) else ():
                at = short[slice(*span)]
                longer = varied(at if rows is None else rows[at], deeper)
                for whole, part in zip((top, *rest), longer, strict=True):
                    whole[at] = part
            if self.words is not None:  # the short ones have been counted
                self.changed.append(int((self._are_varied(items, n, kept) & ~is_short).sum()))
            return top, *rest

        return varied(None, min(width, n + n // 2))

    def say_varied(self, n: int) -> None:
        if any(self.changed):
            say("varied", lists=sum(self.changed), most=most_alike(n))
