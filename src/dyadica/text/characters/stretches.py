"""Stretches of text that are not prose: links, addresses, mentions, hashtags and encoded data."""

import numpy as np
from numpy import intp, ndarray, uint32, uint64

from dyadica.engine.cpu.compiler import helper, kernel
from dyadica.engine.cpu.intrinsics import trailing_zeros
from dyadica.text.characters.kinds import (
    AT,
    COLON,
    COMMA,
    DIGIT,
    DOT,
    FULL_STOP,
    GREATER,
    HASH,
    HYPHEN,
    LESS,
    LETTER,
    MARK,
    NEWLINE,
    PERCENT,
    PLUS,
    QUOTE,
    SLASH,
    SYMBOL,
    UNDERSCORE,
    packed,
    spelt,
)

# Kinds of stretch.
LINK, MENTION, HASHTAG, ENCODED = range(4)

ZERO, NINE, AMPERSAND, BLANK = map(ord, "09& ")
SHORTEST_ENCODED = 16
LONGEST_IDENTIFIER = 40  # a UUID or a SHA-1 can still be searched for
WWW, COM, ORG, DOUBLE_SLASH = map(packed, ("www.", "com/", "org/", "://"))


@helper
def _run_around(text: ndarray, kinds: ndarray, at: int) -> tuple[int, int]:
    """The characters between the nearest spaces."""
    start = end = at
    while kinds[text[uint64(start - 1)]] > NEWLINE:
        start -= 1
    while kinds[text[uint64(end)]] > NEWLINE:
        end += 1
    return start, end


@helper
def _name_edge(text: ndarray, kinds: ndarray, at: int, step: int, dotted: bool) -> int:
    """The first place from `at` on, in either direction, that is no part of a name or a host."""
    unspaced = kinds[text[at]] > LETTER
    while True:
        character = text[at]
        kind = kinds[character]
        inside = MARK <= kind <= LETTER or (unspaced and kind > LETTER) or character == UNDERSCORE
        linking = kind == HYPHEN or character in (DOT, PLUS, PERCENT)
        if not (inside or (dotted and linking)):
            return at
        at += step


@helper
def _link_end(text: ndarray, kinds: ndarray, at: int) -> int:
    """Prose may follow without a space: after a quote, or in a script that has none."""
    while kinds[text[at]] > NEWLINE and text[at] not in (QUOTE, LESS, GREATER):
        foreign = text[at] > 127 and not MARK <= kinds[text[at]] <= LETTER
        if foreign and not (text[at - 1] == SLASH or text[at - 1] > 127):
            break
        if foreign and kinds[text[at]] < MARK:
            break
        at += 1
    return at


@helper
def _stretch_at(text: ndarray, kinds: ndarray, at: int, last_end: int) -> tuple[int, int, int]:
    """The (kind, start, end) of the stretch that this character is the sign of, or an end of 0."""
    character = text[at]
    before = kinds[text[at - 1]]
    after = kinds[text[at + 1]]
    if character == AT and after >= DIGIT:
        start = _name_edge(text, kinds, at - 1, -1, True) + 1
        end = _name_edge(text, kinds, at + 1, 1, True)
        for dot in range(at + 2, end - 1 if start < at else 0):
            if text[dot] == DOT and kinds[text[dot + 1]] >= LETTER:
                return LINK, max(start, last_end), end
    named = after >= LETTER or text[at + 1] == UNDERSCORE
    if character in (AT, HASH) and named and (before < MARK or at == last_end):
        end = _name_edge(text, kinds, at + 1, 1, False)
        return (MENTION if character == AT else HASHTAG), at, end
    if before == LETTER and character in (COLON, DOT):
        www = at >= 3 and spelt(text, at - 3, 4) == WWW and after >= DIGIT
        if www or spelt(text, at, 3) == DOUBLE_SLASH or spelt(text, at + 1, 4) in (COM, ORG):
            start = at - 3 if www else _name_edge(text, kinds, at - 1, -1, character == DOT) + 1
            return LINK, max(start, last_end), _link_end(text, kinds, at)
    return LINK, at, 0


@helper
def _is_encoded(text: ndarray, kinds: ndarray, start: int, end: int) -> bool:
    """Whether ASCII is thick with symbols, and with changes between letters and digits."""
    oddities = 0
    for at in range(start, end):
        if text[at] > 127:
            return False
        kind = kinds[text[at]]
        before = kinds[text[at - 1]]
        oddities += kind == SYMBOL and text[at] != text[at - 1]
        oddities += kind >= DIGIT and before >= DIGIT and kind != before
    return oddities >= 4 and 6 * oddities >= end - start


@kernel
def _mark_signs(text: ndarray, signs: ndarray) -> None:
    """Where a stretch may lie. Written without branches, to read many characters at a time."""
    for at in range(uint64(len(signs))):
        character = text[at]
        after = text[at + uint64(1)]
        digit = (character >= uint32(ZERO)) & (character <= uint32(NINE))
        symbol = (character >= uint32(HASH)) & (character <= uint32(AMPERSAND))  # $ and % too
        symbol |= (character == uint32(AT)) | (character == uint32(COLON))
        before_letter = (digit | (character == uint32(DOT))) & (after > uint32(AT))
        after_letter = (
            (character > uint32(AT)) & (after >= uint32(LESS)) & (after <= uint32(GREATER))
        )
        signs[at] = before_letter | after_letter | symbol & (after > uint32(BLANK))


@helper
def _next_sign(signs: ndarray, at: int) -> int:
    """From this place on, or -1. Each of `signs` holds the marks of eight places."""
    eight = at >> 3
    marks = signs[eight] >> uint64(8 * (at & 7)) << uint64(8 * (at & 7))
    while not marks:
        eight += 1
        if eight == len(signs):
            return -1
        marks = signs[uint64(eight)]
    return 8 * eight + int(intp(trailing_zeros(marks) >> uint64(3)))


@kernel
def _find_stretches(
    text: ndarray, kinds: ndarray, signs: ndarray, encoded: bool, stretches: ndarray
) -> int:
    found = last_end = end = 0
    while True:
        sign = _next_sign(signs, end)
        if sign < 0:
            return found
        if kinds[text[sign]] <= NEWLINE:  # a space beyond ASCII passes for a letter among the signs
            end = sign + 1
            continue
        start, end = _run_around(text, kinds, sign)
        at = start
        first = found
        covered = 0
        while at < end:
            if kinds[text[uint64(at)]] not in (SYMBOL, FULL_STOP):
                at += 1
                continue
            stretch, left, right = _stretch_at(text, kinds, at, last_end)
            if right:
                stretches[found, 0] = stretch
                stretches[found, 1] = left
                stretches[found, 2] = last_end = right
                covered += right - left
                found += 1
            at = max(at + 1, right)
        unexplained = end - start >= SHORTEST_ENCODED and 3 * covered < 2 * (end - start)
        if encoded and unexplained and _is_encoded(text, kinds, start, end):
            stretches[first, 0] = ENCODED
            stretches[first, 1] = start
            stretches[first, 2] = end
            found = first + 1
            for place in range(start, end if end - start > LONGEST_IDENTIFIER else 0):
                text[place] = COMMA


def find_stretches(text: ndarray, kinds: ndarray, encoded: bool) -> ndarray:
    """The (kind, start, end) of all that is not prose, in order.

    Encoded data that is too long to be searched for is also overwritten.
    """
    signs = np.zeros(len(text) // 8 + 1, "<u8")
    _mark_signs(text, signs.view(np.bool_)[: len(text) - 1])
    stretches = np.empty((len(text) // 2, 3), np.int32)
    return stretches[: _find_stretches(text, kinds, signs, encoded, stretches)]


@kernel
def erase_odd_runs(text: ndarray, kinds: ndarray) -> None:
    """The first edition's one rule for links, addresses and encoded data."""
    start = oddities = 0
    plain = True
    in_word = False
    for at in range(len(text)):
        character = text[at]
        kind = kinds[character]
        continues = in_word and kind in (LETTER, MARK)
        in_word = continues or kind == LETTER
        plain &= continues or character < 128
        if kind <= NEWLINE:
            if plain and oddities >= 3 and at - start >= SHORTEST_ENCODED:
                for place in range(start, at):
                    text[place] = COMMA
            start = at + 1
            oddities = 0
            plain = True
        elif character == AT or (character == COLON and text[at + 1] == SLASH):
            oddities += 3
        else:
            oddities += kind in (SYMBOL, DIGIT)
