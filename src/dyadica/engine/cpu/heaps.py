"""Each row's best columns so far, as a heap of keys with its worst at the root.

A key packs a score above its column, so that one comparison orders the scores and gives ties to the
lower column.
"""

import numpy as np
from numpy import ndarray, uint64

from dyadica.engine.cpu.compiler import helper
from dyadica.engine.cpu.sweeps import find

LAST = 2**31 - 2
MAGNITUDE = 2**31 - 1
NOTHING = (int(np.float32(-np.inf).view(np.int32)) ^ MAGNITUDE) << 32 | (LAST + 1)
Excluded = tuple[ndarray, ndarray]
Heaps = tuple[ndarray, ndarray]  # the keys, and the score at each root


def new_heaps(rows: int, n: int) -> Heaps:
    """One more key, above all others, spares a test for a missing child."""
    keys = np.full((rows, n + 1), NOTHING)
    keys[:, n] = np.iinfo(np.int64).max
    return keys, np.full(rows, -np.inf, np.float32)


def write_lists(heaps: Heaps, span: tuple[int, int], columns: ndarray, scores: ndarray) -> None:
    keys = np.sort(heaps[0][:, :-1])[:, ::-1]
    bits = (keys >> 32).astype(np.int32)
    columns[slice(*span)] = LAST - (keys & MAGNITUDE)
    scores[slice(*span)] = (bits ^ (bits >> 31 & MAGNITUDE)).view(np.float32)


@helper
def key_of(score: float, column: int) -> np.int64:
    bits = np.int64(np.float32(score).view(np.int32))
    return (bits ^ (bits >> 31 & MAGNITUDE)) << 32 | (LAST - column)  # negative floats count down


@helper
def offer(heaps: Heaps, i: int, score: float, column: int, exclude: Excluded) -> None:
    keys, bars = heaps
    key = key_of(score, column)
    if key < keys[i, 0] or find(exclude[0], exclude[1], i, column) >= 0:
        return
    at = uint64(0)
    child = uint64(1)
    n = uint64(keys.shape[1] - 1)
    while child < n:
        child += uint64(keys[i, child + uint64(1)] < keys[i, child])
        if key < keys[i, child]:
            break
        keys[i, at] = keys[i, child]
        at = child
        child = child + child + uint64(1)
    keys[i, at] = key
    bits = keys[i, 0] >> 32
    bars[i] = np.int32(bits ^ (bits >> 31 & MAGNITUDE)).view(np.float32)


def blank_lists(rows: int, n: int) -> tuple[ndarray, ndarray]:
    return np.empty((rows, n), np.int32), np.empty((rows, n), np.float32)
