"""Kinds of character, and the flags of tokens."""

import unicodedata
from functools import cache

import numpy as np
from numpy import ndarray

from dyadica.engine.cpu.compiler import helper

# Kinds of character. Words are made of those from DIGIT on, and from HAN on they have no spaces.
SPACE, NEWLINE, HYPHEN, PUNCTUATION, FULL_STOP, SYMBOL, MARK = range(7)
DIGIT, LETTER, KATAKANA, HAN, HIRAGANA, THAI_LIKE = range(7, 13)
SCRIPTS = {
    KATAKANA: [(0x30A0, 0x3100)],
    HAN: [(0x3005, 0x3008), (0x3400, 0xA000), (0xF900, 0xFB00)],
    HIRAGANA: [(0x3040, 0x30A0)],
    THAI_LIKE: [(0xE00, 0x10A0), (0x1780, 0x1800)],  # Thai, Lao, Tibetan, Burmese, Khmer
}

# A token's flags.
JOINED = 1  # only spaces or a hyphen part it from the token before
OPENS = 2  # it starts a line or a sentence
IN_HASHTAG = 4
ASIDE = 8  # it is part of a link, an address, a mention or encoded data
NUMBER = 16
OVERLONG = 32
HYPHENATED = 64  # a code such as ORA-12154; the highest flag

# A text has a line break before it and several after, so that kernels may look past a word's ends.
PADDING = 4
AT, HASH, PLUS, COLON, SLASH, DOT, COMMA, UNDERSCORE, PERCENT, APOSTROPHE = map(ord, "@#+:/.,_%'")
QUOTE, LESS, GREATER = map(ord, '"<>')


def character_kinds(highest: int) -> ndarray:
    """The kind of each character up to this one, at least. Most texts need few."""
    return _kinds(max(128, 1 << highest.bit_length()))


@cache
def _kinds(count: int) -> ndarray:
    by_category = {"L": LETTER, "M": MARK, "Z": SPACE}
    categories = list(map(unicodedata.category, map(chr, range(min(count, 0x20000)))))
    kind_of = {name: by_category.get(name[0], PUNCTUATION) for name in set(categories)}
    kind_of["Nd"] = DIGIT
    kinds = np.full(count, PUNCTUATION, np.uint8)
    kinds[: len(categories)] = list(map(kind_of.__getitem__, categories))
    kinds[0x20000:0x40000] = HAN
    for characters, kind in (
        ("\t\v", SPACE),
        ("\n\r\f", NEWLINE),
        ("-", HYPHEN),
        (".!?:。।؟", FULL_STOP),
        ("#$%&+<=>@\\^`|~", SYMBOL),
        ("\u200c", MARK),  # the non-joiner stands inside Persian words
    ):
        kinds[[code for code in map(ord, characters) if code < count]] = kind
    for kind, ranges in SCRIPTS.items():
        for first, last in ranges:
            kinds[first:last][kinds[first:last] == LETTER] = kind
    return kinds


def packed(letters: str) -> int:
    return int.from_bytes(letters.encode())


@helper
def spelt(text: ndarray, at: int, length: int) -> int:
    """A few characters as one number, to compare with a `packed` one."""
    letters = 0
    for place in range(at, at + length):
        letters = letters << 8 | min(text[place], 255)
    return letters
