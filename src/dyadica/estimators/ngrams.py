"""Runs of consecutive words as terms, as scikit-learn's `ngram_range` makes them."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from dyadica.messages import InputError
from dyadica.text.characters.scanner import numbered
from dyadica.text.learning import Batch
from dyadica.text.terms import Candidates, candidates_of
from dyadica.text.vocabulary import Vocabulary

LONGEST_RUN = 10


def checked_range(given: Any) -> tuple[int, int]:
    is_pair = isinstance(given, tuple | list) and len(given) == 2
    is_whole = is_pair and all(isinstance(each, Integral) for each in given)
    if not (is_whole and 1 <= given[0] <= given[1] <= LONGEST_RUN):
        raise InputError(
            f"ngram_range is the fewest and most words in a term, from 1 to {LONGEST_RUN}, such as "
            f"(1, 2); got {given!r}."
        )
    return int(given[0]), int(given[1])


def _extended(names: list[str], lefts: list[int], rights: list[int]) -> list[str]:
    return names + [f"{names[a]} {names[b]}" for a, b in zip(lefts, rights, strict=True)]


def with_ngrams(candidates: Candidates, fewest: int, most: int) -> Candidates:
    """Each word gives way to the runs that start at it. A run passes over stop words."""
    tokens = candidates.tokens
    places = np.flatnonzero(tokens.stream >= 0)
    starts, ends = np.searchsorted(places, [tokens.starts, tokens.ends])
    singles = tokens.stream[places]
    at = np.arange(len(singles))
    room = np.append(ends, 0)[np.searchsorted(ends, at, "right")] - at  # words left in the text
    stream = np.full((len(singles), most - fewest + 1), -1, np.int32)
    words, keys, runs = tokens.words, candidates.keys, singles
    for size in range(1, most + 1):
        if size > 1:
            fits = room[at] >= size
            at, runs = at[fits], runs[fits]
            lasts = singles[at + size - 1]
            numbers, firsts = numbered((runs.astype(np.int64) << 32 | lasts).view(np.uint64))
            halves = runs[firsts].tolist(), lasts[firsts].tolist()
            runs = numbers + len(words)
            words, shorter = _extended(words, *halves), words
            keys = words if keys is shorter else _extended(keys, *halves)
        if size >= fewest:
            stream[at, size - fewest] = runs
    each = stream.shape[1]
    layout = {
        "starts": starts * each,
        "ends": ends * each,
        "flags": tokens.flags[places].repeat(each),
    }
    return Candidates(replace(tokens, words=words, stream=stream.ravel(), **layout), keys)


@dataclass
class NgramBatch(Batch):
    sizes: tuple[int, int] = (1, 1)

    def _candidates_for(self, vocabulary: Vocabulary) -> Candidates:
        words = candidates_of(self.tokens, vocabulary)
        return words if self.sizes == (1, 1) else with_ngrams(words, *self.sizes)
