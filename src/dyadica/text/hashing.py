"""64-bit hashes of text that are the same on every machine."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np
from xxhash import xxh3_64_intdigest

MIX = np.uint64(0x9E3779B97F4A7C15)


def of_strings(strings: Sequence[str] | np.ndarray) -> np.ndarray:
    encoded = map(str.encode, strings, repeat("utf-8"), repeat("surrogatepass"))
    return np.fromiter(map(xxh3_64_intdigest, encoded), np.uint64, len(strings))


def of_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first * MIX + second


def of_phrases(keys: Sequence[str]) -> np.ndarray:
    """Each way to read a key as two words. Ready-made tokens may hold spaces themselves."""
    halves = [
        (key[:at], key[at + 1 :])
        for key in keys
        if " " in key
        for at, character in enumerate(key)
        if character == " "
    ]
    return of_pairs(*(of_strings([pair[side] for pair in halves]) for side in (0, 1)))


def among(hashes: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """As `np.isin`, for a sorted set."""
    if len(ordered) == 0:
        return np.zeros(len(hashes), np.bool_)
    return ordered.take(np.searchsorted(ordered, hashes), mode="clip") == hashes


def places_of(hashes: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """Each one's place in a sorted set, or -1."""
    if len(ordered) == 0:
        return np.full(len(hashes), -1)
    places = np.searchsorted(ordered, hashes)
    return np.where(ordered.take(places, mode="clip") == hashes, places, -1)


def grouped(groups: np.ndarray, count: int) -> list[np.ndarray]:
    """The places of each group's members."""
    order = np.argsort(groups.astype(np.uint16), kind="stable")
    return np.split(order, np.searchsorted(groups[order], np.arange(1, count)))


def of_rows(array: np.ndarray) -> np.ndarray:
    rows = map(np.ndarray.tobytes, array)
    return np.fromiter(map(xxh3_64_intdigest, rows), np.uint64, len(array))
