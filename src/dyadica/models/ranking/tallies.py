"""Statistics that add up across blocks of users, at a size that the events do not decide."""

from dataclasses import dataclass
from typing import Self

import numpy as np

MOST_VALUES = 1 << 16
FINEST_STEP = 2.0**-20


@dataclass(frozen=True)
class Histogram:
    """Distinct values in order, and how often each occurs.

    A sum with too many is thinned: the greatest value in each cell of a grid stands for that cell.
    Each grid's cells are pairs of the last one's, so the order of the terms does not matter.
    """

    values: np.ndarray
    counts: np.ndarray
    step: float = 0.0  # of the grid

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray | None = None) -> Self:
        distinct, places = np.unique(values, return_inverse=True)
        return cls(distinct, np.bincount(places, weights, len(distinct)))

    def _on_grid(self, step: float) -> "Histogram":
        ends = np.flatnonzero(np.diff(np.floor(self.values / step), append=np.inf))
        return Histogram(self.values[ends], np.diff(self.counts.cumsum()[ends], prepend=0), step)

    def __add__(self, other: "Histogram") -> "Histogram":
        total = self.of(np.append(self.values, other.values), np.append(self.counts, other.counts))
        thinned = total._on_grid(step) if (step := max(self.step, other.step)) else total
        while len(thinned.values) > MOST_VALUES:
            thinned = thinned._on_grid(max(2 * thinned.step, FINEST_STEP))
        return thinned

    @property
    def median(self) -> float:
        so_far = self.counts.cumsum()
        middle = np.searchsorted(so_far, [(so_far[-1] + 1) // 2, so_far[-1] // 2 + 1])
        return float(self.values[middle].mean())


@dataclass(frozen=True)
class Greatest:
    """Adding keeps the greater at each place. -inf stands for none, also past the end."""

    values: np.ndarray

    @classmethod
    def of(cls, places: np.ndarray, values: np.ndarray, size: int) -> Self:
        greatest = np.full(size, -np.inf)
        np.maximum.at(greatest, places, values)
        return cls(greatest)

    def __add__(self, other: "Greatest") -> "Greatest":
        shorter, longer = sorted((self.values, other.values), key=len)
        head, tail = np.split(longer, [len(shorter)])
        return Greatest(np.append(np.maximum(head, shorter), tail))
