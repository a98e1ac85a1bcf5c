"""Kernels that split characters into words, and number them."""

import numpy as np
from numpy import intp, ndarray, uint32, uint64

from dyadica.engine.cpu.compiler import helper, kernel
from dyadica.engine.cpu.intrinsics import trailing_zeros
from dyadica.text.characters.kinds import (
    APOSTROPHE,
    DIGIT,
    DOT,
    FULL_STOP,
    HAN,
    HASH,
    HYPHEN,
    HYPHENATED,
    JOINED,
    LETTER,
    MARK,
    NEWLINE,
    NUMBER,
    OPENS,
    OVERLONG,
    PLUS,
    PUNCTUATION,
    SPACE,
    packed,
    spelt,
)
from dyadica.text.hashing import MIX

# Sets of kinds, as bits: those that part two words of a phrase, and those that end a sentence.
PARTING = ~(1 << SPACE | 1 << NEWLINE | 1 << HYPHEN)
ENDING = 1 << NEWLINE | 1 << FULL_STOP
CLOSING = ENDING | 1 << SPACE | 1 << PUNCTUATION  # no word of letters goes on past these

LONGEST_WORD = 45
LOW_BITS = uint64(0x7F7F7F7F7F7F7F7F)
NOT, WILL, HAVE, ARE = map(packed, ("n't", "'ll", "'ve", "'re"))
ORDINALS = tuple(map(packed, ("st", "nd", "rd", "th")))
PLURAL, SMALL_A, SMALL_Z = map(ord, "saz")


@helper
def _mixed(code: uint64, character: uint64) -> uint64:
    code = (code ^ character) * MIX
    return code ^ code >> uint64(29)


@helper
def _ascii_end(eights: ndarray, at: int) -> tuple[int, uint64]:
    """Read letters from a to z, eight at a time, which spares a branch for each: (end, hash)."""
    code = MIX
    while True:
        eight = eights[uint64(at)]
        others = ~(eight + LOW_BITS) & ~LOW_BITS  # the high bit of each byte that is 0
        if others:
            length = int(intp(trailing_zeros(others) >> uint64(3)))
            return at + length, _mixed(code, eight & (others ^ others - uint64(1)))
        code = _mixed(code, eight)
        at += 8


@helper
def _word_end(
    text: ndarray, kinds: ndarray, at: int, kind: int, most: int, code: uint64
) -> tuple[int, int, uint64]:
    """Read up to `most` letters of one kind, with their marks: (end, letters, hash)."""
    letters = 0
    while True:
        character = text[uint64(at)]
        if kinds[character] == kind and letters < most:
            letters += 1
        elif kinds[character] != MARK:
            return at, letters, code
        code = _mixed(code, character)
        at += 1


@helper
def _code_end(text: ndarray, kinds: ndarray, start: int, plain_end: int) -> tuple[int, int]:
    """Read on from a run of letters or of digits, through any code that it starts: (end, flags)."""
    at = plain_end
    numeric = kinds[text[start]] == DIGIT
    flags = letters = 0
    while True:
        kind = kinds[text[at]]
        if kind < MARK:
            decimal = text[at] == DOT and kinds[text[at - 1]] == DIGIT
            numbered = kind == HYPHEN and not numeric and (at == plain_end or flags == HYPHENATED)
            if not ((decimal or numbered) and kinds[text[at + 1]] == DIGIT):
                break
            flags |= HYPHENATED if numbered else 0
        elif kind > LETTER:
            break
        letters += kind == LETTER
        at += 1
    if numeric:
        ordinal = letters == 2 and spelt(text, at - 2, 2) in ORDINALS
        plural = letters == 1 and text[at - 1] == PLURAL
        return at, NUMBER if letters == 0 or ordinal or plural else 0
    if at == start + 1 and text[at] == HASH and kinds[text[at + 1]] != LETTER:
        return at + 1, flags
    doubled = text[at] == PLUS and text[at + 1] == PLUS and text[at + 2] != PLUS
    if at == plain_end and doubled and kinds[text[at + 2]] != LETTER:
        return at + 2, flags
    return at, flags


@helper
def contraction_end(text: ndarray, kinds: ndarray, apostrophe: int) -> int:
    if spelt(text, apostrophe - 1, 3) == NOT:
        end = apostrophe + 2
    elif spelt(text, apostrophe, 3) in (WILL, HAVE, ARE):
        end = apostrophe + 3
    else:
        return apostrophe
    return apostrophe if MARK <= kinds[text[end]] <= LETTER else end


@helper
def _slot_of(code: uint64, table: ndarray, hashes: ndarray) -> uint64:
    """Where a hash is in an open table of numbers from 1, or where it belongs."""
    mask = uint64(len(table) - 1)
    slot = code & mask
    while table[slot] and hashes[uint32(table[slot] - 1)] != code:
        slot = (slot + uint64(1)) & mask
    return slot


@kernel
def scan(
    text: ndarray,
    eights: ndarray,
    bounds: ndarray,
    kinds: ndarray,
    stretches: ndarray,
    switches: tuple[bool, bool, bool],
    words: tuple[ndarray, ndarray, ndarray],
    tokens: tuple[ndarray, ndarray, ndarray],
) -> int:
    """Number the words of each document. Return how many are distinct, or -1 if too many.

    `stretches` has the (flag, start, end) of text whose tokens get a flag, and a last row past the
    end. `words` receives a hash table, each word's hash, and its (start, end).
    """
    codes, contractions, skips_overlong = switches
    table, hashes, places = words
    stream, flags, ends = tokens
    least_kind = DIGIT if codes else LETTER
    distinct = count = stretch = 0
    for document in range(len(ends)):
        at = bounds[document]
        end = bounds[document + 1]
        gap = 1 << FULL_STOP  # the kinds of character since the last token
        paired = -1
        while at < end:
            kind = kinds[text[uint64(at)]]
            if kind < least_kind:
                gap |= 1 << kind
                at += 1
                continue
            start = at
            stop, code = _ascii_end(eights, at)
            letters = stop - start
            flag = JOINED * (gap & PARTING == 0) | OPENS * (gap & ENDING != 0)
            following = text[uint64(stop)]
            next_gap = 1 << kinds[following]
            at = stop + 1
            if (next_gap & CLOSING == 0) | (following == APOSTROPHE) | (letters < 2):
                most = 2 if kind >= HAN else end
                stop, more, code = _word_end(text, kinds, stop, kind, most, code)
                at = stop
                if codes and kind <= LETTER:
                    stop, code_flags = _code_end(text, kinds, start, stop)
                    flag |= code_flags
                if contractions and kind == LETTER and text[stop] == APOSTROPHE:
                    stop = contraction_end(text, kinds, stop)
                for place in range(at, stop):
                    code = _mixed(code, text[place])
                letters += more + stop - at
                at = stop
                next_gap = 0 if kind < HAN else 1 << PUNCTUATION
                flag &= ~JOINED if kind >= HAN else flag
                if kind >= HAN and letters == 2:
                    at = paired = _word_end(text, kinds, start, kind, 1, code)[0]
                elif start == paired or (stop - start < 2 and kind != HAN and kind != DIGIT):
                    gap |= 1 << PUNCTUATION
                    continue
            if letters > LONGEST_WORD:
                if skips_overlong:
                    at = stop
                    continue
                flag |= OVERLONG

            slot = _slot_of(code, table, hashes)
            if not table[slot]:
                if distinct == len(hashes):
                    return -1
                hashes[distinct] = code
                places[distinct, 0] = start
                places[distinct, 1] = stop
                table[slot] = distinct = distinct + 1
            while stretches[uint64(stretch), 2] <= start:
                stretch += 1
            if stretches[uint64(stretch), 1] < stop:
                flag |= stretches[uint64(stretch), 0]
            stream[uint64(count)] = table[slot] - 1
            flags[uint64(count)] = flag
            count += 1
            gap = next_gap
        ends[document] = count
    return distinct


@kernel
def _number(codes: ndarray, table: ndarray, hashes: ndarray, numbers: ndarray) -> int:
    distinct = 0
    for at in range(len(codes)):
        code = _mixed(codes[at], uint32(0))
        slot = _slot_of(code, table, hashes)
        if not table[slot]:
            hashes[distinct] = code
            table[slot] = distinct = distinct + 1
        numbers[at] = table[slot] - 1
    return distinct


def numbered(codes: ndarray) -> tuple[ndarray, ndarray]:
    """Each 64-bit code's number in order of appearance, and each number's first place."""
    numbers = np.empty(len(codes), np.int32)
    table = np.zeros(2 << len(codes).bit_length(), np.int32)
    _number(codes, table, np.empty(len(codes), np.uint64), numbers)
    return numbers, np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))


@kernel
def spell(text: ndarray, places: ndarray, lines: ndarray) -> None:
    """Copy the words at these (start, end) places, with a line break after each."""
    count = uint64(0)
    for word in range(len(places)):
        for at in range(uint64(places[word, 0]), uint64(places[word, 1] + 1)):
            lines[count] = text[at] if at < places[word, 1] else 10
            count += uint64(1)


@kernel
def renumber(stream: ndarray, numbers: ndarray, out: ndarray) -> None:
    for at in range(len(stream)):
        out[at] = numbers[uint32(stream[at])]


@kernel
def _lower(text: ndarray, letters: ndarray) -> None:
    for at in range(uint64(len(text))):
        small = uint32(text[at] | uint32(32))
        is_letter = (small >= uint32(SMALL_A)) & (small <= uint32(SMALL_Z))
        text[at] = small if is_letter else text[at]
        letters[at] = small if is_letter else uint32(0)


def lower_ascii(text: ndarray) -> ndarray:
    """Lower A to Z in place. Returns the eight bytes from each place on, 0 for all but those."""
    letters = np.zeros(len(text) + 7, np.uint8)
    _lower(text, letters)
    return np.ndarray(len(text), "<u8", letters, strides=(1,))
