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
HYPHENATED = 64  # a code such as ORA-12154

# A text has a line break before it and several after, so that kernels may look past a word's ends.
PADDING = 4
AT, HASH, PLUS, COLON, SLASH, DOT, COMMA, UNDERSCORE, PERCENT, APOSTROPHE = map(ord, "@#+:/.,_%'")
QUOTE, LESS, GREATER = map(ord, '"<>')


@cache
def character_kinds(beyond_ascii: bool) -> ndarray:
    by_category = {"L": LETTER, "M": MARK, "Z": SPACE}
    categories = list(map(unicodedata.category, map(chr, range(0x20000 if beyond_ascii else 128))))
    kind_of = {name: by_category.get(name[0], PUNCTUATION) for name in set(categories)}
    kind_of["Nd"] = DIGIT
    kinds = np.frombuffer(bytes(map(kind_of.__getitem__, categories)), np.uint8).copy()
    for characters, kind in (
        ("\t\v", SPACE),
        ("\n\r\f", NEWLINE),
        ("-", HYPHEN),
        (".!?:。।؟" if beyond_ascii else ".!?:", FULL_STOP),
        ("#$%&+<=>@\\^`|~", SYMBOL),
    ):
        kinds[[ord(character) for character in characters]] = kind
    if not beyond_ascii:
        return kinds
    for kind, ranges in SCRIPTS.items():
        for first, last in ranges:
            kinds[first:last][kinds[first:last] == LETTER] = kind
    kinds[0x200C] = MARK  # the non-joiner stands inside Persian words
    higher = np.full(0x110000 - 0x20000, PUNCTUATION, np.uint8)
    higher[:0x20000] = HAN
    return np.concatenate([kinds, higher])


def packed(letters: str) -> int:
    return int.from_bytes(letters.encode())


@helper
def spelt(text: ndarray, at: int, length: int) -> int:
    """A few characters as one number, to compare with a `packed` one."""
    letters = 0
    for place in range(at, at + length):
        letters = letters << 8 | min(text[place], 255)
    return letters
