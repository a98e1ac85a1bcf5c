"""Long texts cut into passages, at paragraphs or else at sentences, in any script.

A text's passages follow each other without a gap, so joined they are the text again. A word is
what lies between spaces, or two characters of a script that has none.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy import ndarray

from dyadica.engine.cpu.compiler import kernel
from dyadica.engine.threads import parallel_map, spans_by_work
from dyadica.text.characters.kinds import (
    DIGIT,
    FULL_STOP,
    HYPHEN,
    KATAKANA,
    NEWLINE,
    PUNCTUATION,
    SPACE,
    character_kinds,
)

# How good a place is to cut at. One that is half a passage from the aim loses `STRAYING`.
BROKEN_WORD, CHARACTER, WORD, LINE, BLANK_LINE, SENTENCE, PARAGRAPH = 0, 3, 6, 9, 11, 14, 17
STRAYING = 4
LONGEST_ABBREVIATION = 3  # "Mrs." ends no sentence
STOPS = ".!?…。！？｡।॥؟۔։።។။།"
OPENING = "「『（《〈【“‘"
OPENS = 255  # a kind of character beside the usual ones
DOT, RETURN, CAPITAL_A, CAPITAL_Z, SMALL_A, SMALL_Z = map(ord, ".\rAZaz")


@cache
def _kinds(bits: int) -> ndarray:
    kinds = character_kinds((1 << bits) - 1).copy()
    kinds[kinds == FULL_STOP] = PUNCTUATION
    for characters, kind in (STOPS, FULL_STOP), (OPENING, OPENS), ("\u2028\u2029", NEWLINE):
        kinds[[code for code in map(ord, characters) if code < len(kinds)]] = kind
    return kinds


@kernel
def _find_words(text: ndarray, kinds: ndarray, starts: ndarray, merits: ndarray) -> int:
    """Where each word starts, and the merit of a cut before it. Returns how many there are."""
    words = lines = letters = unspaced = 0
    start = -1  # of the next word, once a space or an opening mark has shown it
    stopped = broken = capital = False
    for at in range(len(text)):
        code = text[at]
        kind = kinds[code]
        if kind <= NEWLINE:
            lines += kind != SPACE and code != RETURN
            start = at + 1
        elif kind == FULL_STOP:
            stopped = not (code == DOT and capital and letters <= LONGEST_ABBREVIATION)
        elif kind == OPENS:
            start = at if start < 0 and unspaced else start
        elif kind >= DIGIT:
            between = kind >= KATAKANA and unspaced > 0 and (stopped or unspaced >= 2)
            if start >= 0 or between or words == 0:
                if stopped and not SMALL_A <= code <= SMALL_Z:
                    merit = PARAGRAPH if lines else SENTENCE
                elif lines:
                    merit = BROKEN_WORD if broken else BLANK_LINE if lines > 1 else LINE
                else:
                    merit = WORD if start >= 0 else CHARACTER
                starts[words] = start if start >= 0 else at
                merits[words] = merit + (merit == PARAGRAPH and lines > 1) * 2
                words += 1
                letters = unspaced = 0
            if letters == 0 or text[at - 1] == DOT:
                letters = 0
                capital = CAPITAL_A <= code <= CAPITAL_Z
            letters += 1
            unspaced += kind >= KATAKANA
            start = -1
            lines = 0
            stopped = broken = False
        else:
            broken = kind == HYPHEN and start < 0
    return words


@kernel
def _choose_cuts(merits: ndarray, length: int, cuts: ndarray) -> int:
    """The first word of each passage but the first. Returns how many there are."""
    first = count = 0
    while 2 * (len(merits) - first) > 3 * length:
        left = len(merits) - first
        aim = left / max(2, int(left / length + 0.5))
        best = -np.inf
        for word in range(first + int(aim / 2) + 1, first + int(1.5 * aim) + 1):
            merit = merits[word] - STRAYING * abs(word - first - aim) / (aim / 2)
            if merit > best:
                best = merit
                cuts[count] = word
        first = cuts[count]
        count += 1
    return count


def _words_of(text: str) -> tuple[ndarray, ndarray]:
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    kinds = _kinds(int(codes.max(initial=127)).bit_length())
    starts = np.empty(len(codes), np.int32)
    merits = np.empty(len(codes), np.uint8)
    words = _find_words(codes, kinds, starts, merits)
    return starts[:words], merits[:words]


def count_words(text: str) -> int:
    return len(_words_of(text)[0])


def _starts_in(text: str, length: int) -> list[int]:
    if len(text) <= 1.5 * length:
        return [0]
    starts, merits = _words_of(text)
    cuts = np.empty(len(starts), np.int64)
    return [0, *starts[cuts[: _choose_cuts(merits, length, cuts)]].tolist()]


def passage_starts(texts: Sequence[str], length: int) -> list[list[int]]:
    """For each text, the character at which each passage starts.

    Passages have about `length` words, and never over half as many again.
    """
    offsets = np.cumsum([0, *map(len, texts)])

    def of_span(span: tuple[int, int]) -> list[list[int]]:
        return [_starts_in(text, length) for text in texts[span[0] : span[1]]]

    return [each for part in parallel_map(of_span, spans_by_work(offsets, 8)) for each in part]
