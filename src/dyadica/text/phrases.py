"""Pairs of words that belong together, such as "interest rate"."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray

from dyadica.text import hashing
from dyadica.text.characters.kinds import JOINED
from dyadica.text.characters.scanner import numbered
from dyadica.text.terms import Candidates
from dyadica.text.tokens import Tokens

LEAST_NPMI = 0.5
LEAST_COUNT = 3


def _pair_places(tokens: Tokens, counted: ndarray) -> ndarray:
    """Where a counted token has another as its neighbour."""
    return np.flatnonzero((tokens.flags[1:] & JOINED != 0) & counted[1:] & counted[:-1])


@dataclass(frozen=True)
class PairTally:
    """How often two keys, as hashes, are neighbours. A key alone has 0 on its right."""

    left: ndarray
    right: ndarray
    uses: ndarray
    tokens: int

    @classmethod
    def of(cls, candidates: Candidates, documents: ndarray) -> "PairTally":
        """Of the marked documents."""
        tokens = candidates.tokens
        steps = np.zeros(len(tokens.stream) + 1, np.int8)
        filled = documents & (tokens.ends > tokens.starts)
        steps[tokens.starts[filled]] += 1
        steps[tokens.ends[filled]] -= 1
        inside = np.cumsum(steps[:-1], dtype=np.int8) > 0
        counted = inside & (tokens.stream >= 0)
        places = _pair_places(tokens, counted)
        hashes = hashing.of_strings(candidates.keys)
        alone = np.bincount(tokens.stream[counted], minlength=len(hashes))
        pairs = hashes[tokens.stream[places]], hashes[tokens.stream[places + 1]]
        singles = cls(hashes, np.zeros_like(hashes), alone, int(inside.sum()))
        return cls.total([singles, cls(*pairs, np.ones(len(places), np.int64), 0)], 1)

    @classmethod
    def total(cls, parts: Sequence["PairTally"], least: float) -> "PairTally":
        """Their sum, without what occurs fewer than `least` times."""
        left = np.concatenate([part.left for part in parts])
        right = np.concatenate([part.right for part in parts])
        numbers, firsts = numbered(hashing.of_pairs(left, right))
        uses = np.bincount(numbers, np.concatenate([part.uses for part in parts]))
        kept = firsts[uses >= least]
        return cls(left[kept], right[kept], uses[uses >= least], sum(part.tokens for part in parts))

    def split(self, count: int) -> list["PairTally"]:
        """So that a pair lies in the same part, whichever tally it is from."""
        part_of = hashing.of_pairs(self.left, self.right) % np.uint64(count)
        return [
            PairTally(self.left[rows], self.right[rows], self.uses[rows], self.tokens * (part == 0))
            for part, rows in enumerate(hashing.grouped(part_of, count))
        ]

    def phrases(self) -> ndarray:
        """The hashes of pairs whose normalised pointwise mutual information is high, in order."""
        single = self.right == 0
        order = np.argsort(self.left[single])
        keys = self.left[single][order]
        alone = self.uses[single][order]
        pairs = ~single & (self.left != self.right)
        left = self.left[pairs]
        right = self.right[pairs]
        together = self.uses[pairs]
        by_chance = alone[np.searchsorted(keys, left)] * alone[np.searchsorted(keys, right)]
        information = np.log(together * self.tokens / by_chance)
        strong = information >= LEAST_NPMI * np.log(self.tokens / together)
        return np.sort(hashing.of_pairs(left[strong], right[strong]))


def joined(candidates: Candidates, phrases: ndarray) -> Candidates:
    """With a new word, and then a gap, in place of each pair whose hash is among `phrases`."""
    if len(phrases) == 0:
        return candidates
    tokens = candidates.tokens
    places = _pair_places(tokens, tokens.stream >= 0)
    left = tokens.stream[places]
    right = tokens.stream[places + 1]
    pair_at, firsts = numbered((left.astype(np.int64) << 32 | right).view(np.uint64))
    left = left[firsts]
    right = right[firsts]
    hashes = hashing.of_strings(candidates.keys)
    chosen = hashing.among(hashing.of_pairs(hashes[left], hashes[right]), phrases)

    places = places[chosen[pair_at]]
    numbers = (len(tokens.words) + np.cumsum(chosen) - 1)[pair_at[chosen[pair_at]]]
    # Of overlapping phrases, take every other one from the left.
    run_starts = np.where(np.diff(places, prepend=-2) > 1, places, 0)
    taken = (places - np.maximum.accumulate(run_starts)) % 2 == 0
    stream = tokens.stream.copy()
    stream[places[taken]] = numbers[taken]
    stream[places[taken] + 1] = -1

    pairs = list(zip(left[chosen].tolist(), right[chosen].tolist(), strict=True))

    def extended(names: list[str]) -> list[str]:
        return names + [f"{names[first]} {names[second]}" for first, second in pairs]

    words = extended(tokens.words)
    return Candidates(replace(tokens, words=words, stream=stream), extended(candidates.keys))
