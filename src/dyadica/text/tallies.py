"""How often each word is used, and in how many documents: sums that can be added over pieces."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np
from numpy import ndarray, uint32, uint64

from dyadica.engine.cpu.compiler import kernel
from dyadica.text import hashing
from dyadica.text.characters.kinds import IN_HASHTAG
from dyadica.text.findings import Findings
from dyadica.text.terms import Candidates

# The columns of a tally. The first two decide on terms, and leave hashtags out: so a hashtag counts
# as a word only where that word is a term without it. The last is for the fit's weights.
USES, DOCUMENTS, FITTED = range(3)


def numbers_of(names: Sequence[str] | ndarray) -> tuple[ndarray, ndarray]:
    """For each name, the place of the first that is equal to it; and those first places."""
    places: dict[str, int] = {}
    firsts = np.fromiter(map(places.setdefault, names, count()), np.int64, len(names))
    return firsts, np.fromiter(places.values(), np.int64, len(places))


@kernel
def _add_up(
    tokens: tuple[ndarray, ndarray, ndarray, ndarray],
    key_of: ndarray,
    deciding: ndarray,
    fitted: ndarray,
    last_seen: ndarray,
    sums: ndarray,
) -> None:
    """Rows are the words' numbers plus 1, so that stop words need no branch."""
    stream, flags, starts, ends = tokens
    for document in range(len(starts)):
        places = range(uint64(starts[document]), uint64(ends[document]))
        left_out = 0  # of a document that has nothing but hashtags, they are the text
        for at in places:
            if stream[at] >= 0 and not flags[at] & IN_HASHTAG:
                left_out = IN_HASHTAG
                break
        for at in places:
            row = uint32(stream[at] + 1)
            key = uint32(key_of[row])
            decides = deciding[document] & (flags[at] & left_out == 0)
            sums[row, USES] += decides
            sums[row, DOCUMENTS] += decides & (last_seen[key, 0] != document)
            sums[row, FITTED] += fitted[document] & (last_seen[key, 1] != document)
            last_seen[key, 0] = max(last_seen[key, 0], document * decides - (not decides))
            last_seen[key, 1] = document


@dataclass(frozen=True)
class WordTally:
    """A row for each spelling. A document is counted under just one spelling of each key."""

    words: ndarray
    keys: ndarray
    sums: ndarray
    findings: Findings = field(default_factory=Findings)
    witnesses: dict[int, ndarray] = field(default_factory=dict)  # by piece: see `witnesses_of`

    @classmethod
    def of(cls, candidates: Candidates, deciding: ndarray, fitted: ndarray) -> "WordTally":
        """The masks mark the documents that decide on terms, and those that will be fitted."""
        tokens = candidates.tokens
        size = len(tokens.words)
        stemmed = candidates.keys is not tokens.words
        key_of = numbers_of(candidates.keys)[0] if stemmed else np.arange(size)
        sums = np.zeros((size + 1, 3), np.int64)
        _add_up(
            (tokens.stream, tokens.flags, tokens.starts, tokens.ends),
            np.append(0, key_of + 1).astype(np.int32),
            deciding,
            fitted,
            np.full((size + 1, 2), -1, np.int32),
            sums,
        )
        words = np.fromiter(tokens.words, object, size)
        keys = np.fromiter(candidates.keys, object, size) if stemmed else words
        return cls(words, keys, sums[1:], tokens.findings)

    def of_rows(self, rows: ndarray) -> "WordTally":
        words = self.words[rows]
        return WordTally(
            words, words if self.keys is self.words else self.keys[rows], self.sums[rows]
        )

    @classmethod
    def total(
        cls, parts: Sequence["WordTally"], least: float, favoured: Collection[str]
    ) -> "WordTally":
        """Their sum, with a row for each key, without those in fewer than `least` documents."""
        findings = Findings()
        for part in parts:
            findings.include(part.findings)
        tally = parts[0] if len(parts) == 1 else cls._stacked(parts)._by_word()
        if tally.keys is not tally.words:
            tally = tally._by_key(findings)

        documents = tally.sums[:, DOCUMENTS]
        kept = documents >= max(least, 1)
        if favoured:
            wanted = np.fromiter(map(favoured.__contains__, tally.keys), np.bool_, len(kept))
            kept |= wanted & tally.sums.any(axis=1)
        rare = np.where(kept, 0, documents)
        findings.add_words("rare_words", tally.words, rare)
        tally = tally.of_rows(np.flatnonzero(kept))
        witnesses = {piece: keys for part in parts for piece, keys in part.witnesses.items()}
        return cls(tally.words, tally.keys, tally.sums, findings, witnesses)

    @classmethod
    def _stacked(cls, parts: Sequence["WordTally"]) -> "WordTally":
        words = np.concatenate([part.words for part in parts])
        stemmed = any(part.keys is not part.words for part in parts)
        keys = np.concatenate([part.keys for part in parts]) if stemmed else words
        return cls(words, keys, np.concatenate([part.sums for part in parts]))

    def _merged(self, groups: ndarray, shown: ndarray) -> "WordTally":
        """The `shown` rows, each with the sums of all the rows in its group."""
        sums = [np.bincount(groups, column)[groups[shown]] for column in self.sums.T]
        tally = self.of_rows(shown)
        return WordTally(tally.words, tally.keys, np.column_stack(sums).astype(np.int64))

    def _by_word(self) -> "WordTally":
        return self._merged(*numbers_of(self.words))

    def _by_key(self, findings: Findings) -> "WordTally":
        """Each key under its commonest spelling, or of those the first in the alphabet."""
        groups, firsts = numbers_of(self.keys)
        uses = self.sums[:, USES]
        most = np.zeros(len(groups), np.int64)
        np.maximum.at(most, groups, uses)
        best = np.arange(len(groups))
        shared = np.bincount(groups)[groups] > 1
        commonest = np.flatnonzero(shared & (uses == most[groups])).tolist()
        for row in sorted(commonest, key=self.words.__getitem__, reverse=True):
            best[groups[row]] = row
        merged = np.where(best[groups] == np.arange(len(groups)), 0, uses)
        findings.add_words("stems", self.words, merged)
        return self._merged(groups, best[firsts])

    def split(self, count: int) -> list["WordTally"]:
        """So that a key lies in the same part, whichever tally it is from."""
        used = self.of_rows(np.flatnonzero(self.sums.any(axis=1)))
        part_of = hashing.of_strings(used.keys) % np.uint64(count)
        first, *others = map(used.of_rows, hashing.grouped(part_of, count))
        return [
            WordTally(first.words, first.keys, first.sums, self.findings, self.witnesses),
            *others,
        ]


def witnesses_of(candidates: Candidates, tally: WordTally) -> ndarray:
    """For each document, the hash of its key that is likeliest to become a term, or 0 for none.

    Once the terms are known, this tells for nearly every document that it is not empty.
    """
    tokens = candidates.tokens
    documents = tally.sums[:, DOCUMENTS]
    # Words in most documents may be too common.
    order = np.argsort(np.where(documents > len(tokens.starts) / 2, 0, documents))
    ranks = np.zeros(len(order) + 1, np.int32)  # a stop word, at -1, comes last
    ranks[order] = np.arange(1, len(order) + 1)
    bounds = np.column_stack([tokens.starts, tokens.ends]).ravel()
    best = np.maximum.reduceat(np.append(ranks[tokens.stream], np.int32(0)), bounds)[::2]
    filled = (best > 0) & (tokens.ends > tokens.starts)
    witnesses = np.zeros(len(best), np.uint64)
    witnesses[filled] = hashing.of_strings(tally.keys[order[best[filled] - 1]])
    return witnesses
