"""The phrases that could name groups of texts, such as "lost bag"."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from dyadica.text import hashing, terms
from dyadica.text.characters.kinds import JOINED, KATAKANA, character_kinds
from dyadica.text.characters.scanner import numbered
from dyadica.text.tokens import Tokens
from dyadica.text.vocabulary import Vocabulary

LENGTHS = {2: 1.0, 3: 1.15}  # in words, with a lead for the longer if it is about as common
LEAST_SHARE = 0.02  # of a group's texts
LEAST_STRENGTH = 0.3  # of a word that is not among its group's first
RARITY = 0.25  # the power of how few other groups have a phrase
MOST_PHRASES = 8


class Phrase(NamedTuple):
    score: float
    text: str
    keys: frozenset[str]  # of its first and last words


class Sample(NamedTuple):
    tokens: Tokens
    groups: ndarray  # each text's
    sources: ndarray  # each text's document


def _is_unspaced(word: str) -> bool:
    return not word.isascii() and character_kinds(ord(word[0]))[ord(word[0])] >= KATAKANA


def _overlapping(tokens: Tokens) -> ndarray:
    """Mark the pairs of characters that start where the one before them ends."""
    ends = [
        (ord(word[0]), ord(word[-1])) if _is_unspaced(word) else (-1, -2) for word in tokens.words
    ]
    first, last = np.array(ends, np.int32).reshape(-1, 2).T
    return first[tokens.stream] == np.roll(last[tokens.stream], 1)


def _written(words: Sequence[str]) -> str:
    """Scripts without spaces come as overlapping pairs of characters."""
    text = words[0]
    for word in words[1:]:
        shared = (size for size in range(len(word) - 1, 0, -1) if text.endswith(word[:size]))
        text += word[next(shared, 0) :] if _is_unspaced(word) else f" {word}"
    return text


def _strength_table(
    keys: list[str], strengths: Sequence[Mapping[str, float]]
) -> tuple[ndarray, ndarray]:
    """Each word's row in a table of its strength in each group. Row 0 is for all the weak words."""
    strong = dict.fromkeys(key for own in strengths for key in own)
    row_of = {key: row for row, key in enumerate(strong, 1)}
    table = np.zeros((len(row_of) + 1, len(strengths)))
    for group, own in enumerate(strengths):
        table[[row_of[key] for key in own], group] = list(own.values())
    return np.array([row_of.get(key, 0) for key in keys], np.int64), table


def _holders(codes: ndarray, sources: ndarray) -> tuple[ndarray, ndarray]:
    """For each use of a code, how many documents have it; and the first use of each."""
    numbers, firsts = numbered(codes)
    once = numbered(hashing.of_pairs(codes, sources.astype(np.uint64)))[1]
    return np.bincount(numbers[once])[numbers], firsts


def phrases_of(
    sample: Sample, vocabulary: Vocabulary, strengths: Sequence[Mapping[str, float]], least: int
) -> list[list[Phrase]]:
    """Each group's best phrases, among those that `least` of its documents share.

    `strengths` gives, up to 1, how much the keys of a group's top words stand for it. A phrase
    starts and ends with words that count. It scores by their strength, by how many of the group's
    documents have it, and by how few others do.
    """
    candidates = terms.candidates_of(sample.tokens, vocabulary)
    prose = terms.prose_of(sample.tokens, vocabulary.settings)  # which still has the stop words
    body, stream = candidates.tokens, prose.stream
    texts = np.repeat(np.arange(len(prose.ends)), prose.ends - prose.starts)
    at = np.arange(len(stream))
    counted = (body.stream >= 0) & (at >= body.starts[texts]) & (at < body.ends[texts])
    follows = ((prose.flags & JOINED != 0) | _overlapping(prose)) & (at > prose.starts[texts])
    rows, table = _strength_table(candidates.keys, strengths)
    sizes = np.bincount(sample.groups, minlength=len(strengths))

    found: list[list[Phrase]] = [[] for _ in strengths]
    for length, lead in LENGTHS.items():
        starts = np.flatnonzero(counted[: max(0, len(stream) - length + 1)])
        starts = starts[counted[starts + length - 1]]
        for step in range(1, length):
            starts = starts[follows[starts + step]]
        first, last = stream[starts], stream[starts + length - 1]
        starts = starts[(first != last) & (rows[first] + rows[last] > 0)]
        if len(starts) == 0:
            continue
        words = stream[starts[:, None] + np.arange(length)]
        codes = prose.hashes[words[:, 0]]
        for step in range(1, length):
            codes = hashing.of_pairs(codes, prose.hashes[words[:, step]])
        groups, sources = sample.groups[texts[starts]], sample.sources[texts[starts]]
        inside, firsts = _holders(hashing.of_pairs(codes, groups.astype(np.uint64)), sources)
        overall = _holders(codes, sources)[0]
        firsts = firsts[inside[firsts] >= np.maximum(least, LEAST_SHARE * sizes[groups[firsts]])]
        words, groups, inside = words[firsts], groups[firsts], inside[firsts]
        ends = table[rows[words[:, [0, -1]]], groups[:, None]]
        strength = np.maximum(ends, LEAST_STRENGTH).prod(axis=1) * ends.any(axis=1)
        scores = lead * strength * np.sqrt(inside / sizes[groups])
        scores *= (inside / overall[firsts]) ** RARITY
        for group in np.unique(groups):
            own = np.flatnonzero((groups == group) & (scores > 0))
            for best in own[np.argsort(-scores[own], kind="stable")[:MOST_PHRASES]]:
                text = _written([prose.words[word] for word in words[best]])
                keys = frozenset(candidates.keys[word] for word in words[best, [0, -1]])
                found[group].append(Phrase(float(scores[best]), text, keys))
    return [sorted(own, key=lambda phrase: -phrase.score) for own in found]
