"""Documents to a stream of word numbers.

A word is a run of two or more letters, with their marks, in lower case and Unicode's NFKC form.
Scripts that put no spaces between words give overlapping pairs of characters instead.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy import ndarray, uint64

from dyadica.engine.cpu.compiler import helper, kernel
from dyadica.engine.threads import parallel_map

# Kinds of character. Kinds from HAN on are written without spaces.
SPACE, HYPHEN, PUNCTUATION, ODD, MARK, LETTER, KATAKANA, HAN, HIRAGANA, THAI_LIKE = range(10)
SCRIPTS = {
    KATAKANA: [(0x30A0, 0x3100)],
    HAN: [(0x3005, 0x3008), (0x3400, 0xA000), (0xF900, 0xFB00)],
    HIRAGANA: [(0x3040, 0x30A0)],
    THAI_LIKE: [(0xE00, 0x10A0), (0x1780, 0x1800)],  # Thai, Lao, Tibetan, Burmese, Khmer
}
SPAN_CHARACTERS = 1 << 21
JUNK_LENGTH, JUNK_ODD, LONGEST_WORD = 16, 3, 45
MIX = uint64(0x9E3779B97F4A7C15)


@dataclass
class Tokens:
    """Document i is the words numbered stream[starts[i]:ends[i]]."""

    words: list[str]
    stream: ndarray
    starts: ndarray
    ends: ndarray
    joined: ndarray  # whether only spaces or a hyphen part a token from the one before it


@cache
def _kinds(beyond_ascii: bool) -> ndarray:
    by_category = {"L": LETTER, "M": MARK, "Z": SPACE}
    listed = map(unicodedata.category, map(chr, range(0x20000 if beyond_ascii else 128)))
    kinds = np.array([by_category.get(category[0], PUNCTUATION) for category in listed], np.uint8)
    for characters, kind in (
        ("\t\n\r\v\f", SPACE),
        ("-", HYPHEN),
        ("0123456789#$%&+<=>@\\^`|~", ODD),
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


def normalise(text: str) -> str:
    if text.isascii():
        return text.lower()
    # Soft hyphens go, and Turkish İ must not keep its dot as a mark.
    return unicodedata.normalize("NFKC", text).lower().replace("\xad", "").replace("i\u0307", "i")


@helper
def _word_end(
    text: ndarray, kinds: ndarray, at: int, end: int, most: int
) -> tuple[int, int, uint64]:
    """Read up to `most` letters of one kind, with their marks: (end, letters, hash)."""
    kind, letters, code = kinds[text[at]], 0, MIX
    while at < end:
        character = text[uint64(at)]
        if kinds[character] == kind and letters < most:
            letters += 1
        elif kinds[character] != MARK:
            break
        code = (code ^ character) * MIX
        code ^= code >> uint64(29)
        at += 1
    return at, letters, code


@kernel
def _scan(
    text: ndarray,
    bounds: ndarray,
    kinds: ndarray,
    clean: bool,
    table: ndarray,
    found: ndarray,
    stream: ndarray,
    joined: ndarray,
    ends: ndarray,
) -> int:
    """Fill `found` with each distinct word's (hash, start, end). Return how many, or -1 if full."""
    words = tokens = 0
    mask = uint64(len(table) - 1)
    for document in range(len(ends)):
        at, end = bounds[document], bounds[document + 1]
        run_start, run_tokens, odd, plain, follows, paired = at, tokens, 0, True, False, -1
        while at < end:
            character = text[uint64(at)]
            kind = kinds[character]
            plain &= character < 128
            if kind == SPACE:
                # Between two spaces: an address, a link or encoded data is no part of the prose.
                if clean and plain and odd >= JUNK_ODD and at - run_start >= JUNK_LENGTH:
                    tokens, follows = run_tokens, False
                run_start, run_tokens, odd, plain = at + 1, tokens, 0, True
            elif kind < LETTER:
                link = character == 64 or (character == 58 and text[at + 1] == 47)  # @ and :/
                odd += JUNK_ODD if link else kind == ODD
                follows &= kind == HYPHEN
            if kind < LETTER:
                at += 1
                continue
            start = at
            at, letters, code = _word_end(text, kinds, at, end, 2 if kind >= HAN else end)
            stop = at
            if kind >= HAN and letters == 2:
                at = paired = _word_end(text, kinds, start, end, 1)[0]
            elif start == paired or (kind != HAN and stop - start < 2):
                follows = False
                continue
            if clean and letters > LONGEST_WORD:
                continue
            slot = code & mask
            while table[slot] and found[table[slot] - 1, 0] != code:
                slot = (slot + uint64(1)) & mask
            if not table[slot]:
                if words == len(found):
                    return -1
                found[words, 0], found[words, 1], found[words, 2] = code, start, stop
                table[slot] = words = words + 1
            stream[tokens], joined[tokens] = table[slot] - 1, follows and kind < HAN
            tokens, follows = tokens + 1, kind < HAN
        ends[document] = tokens
    return words


class _Span(NamedTuple):
    hashes: ndarray
    spelling: str  # the distinct words, run together
    cuts: ndarray
    stream: ndarray
    joined: ndarray
    ends: ndarray


def _scan_span(texts: Sequence[str], clean: bool) -> _Span:
    texts = [normalise(text) for text in texts]
    whole = "\n".join([*texts, ""])
    text = np.frombuffer(whole.encode("utf-32-le", "surrogatepass"), np.uint32)
    bounds = np.cumsum([0, *(len(text) + 1 for text in texts)])
    stream, joined = np.empty(len(text), np.int32), np.empty(len(text), np.bool_)
    kinds, ends = _kinds(not whole.isascii()), np.empty(len(texts), np.int64)
    capacity, words = 1 << max(8, len(text).bit_length() - 6), -1
    while words < 0:
        table, found = np.zeros(4 * capacity, np.int32), np.empty((capacity, 3), np.uint64)
        words, capacity = (
            _scan(text, bounds, kinds, clean, table, found, stream, joined, ends),
            4 * capacity,
        )
    starts, stops = found[:words, 1:].T.astype(np.int64)
    cuts = np.concatenate([[0], np.cumsum(stops - starts)])
    letters = text[np.arange(cuts[-1]) + np.repeat(starts - cuts[:-1], stops - starts)]
    used = slice(ends[-1])
    spelling = letters.tobytes().decode("utf-32-le")
    return _Span(
        found[:words, 0].copy(), spelling, cuts, stream[used].copy(), joined[used].copy(), ends
    )


def tokenise(texts: Sequence[str], clean: bool) -> Tokens:
    """Split texts into words. `clean` skips links, e-mail addresses and encoded data.

    Words are told apart by a 64-bit hash: among ten million, the odds of a clash are 3 in a
    million.
    """
    reach = np.cumsum([len(text) + 1 for text in texts])
    cuts = np.searchsorted(reach, np.arange(SPAN_CHARACTERS, reach[-1], SPAN_CHARACTERS))
    limits = list(pairwise(sorted({0, *cuts.tolist(), len(texts)})))
    spans = parallel_map(lambda span: _scan_span(texts[span[0] : span[1]], clean), limits)

    hashes = np.concatenate([span.hashes for span in spans])
    numbers: ndarray = np.unique(hashes, return_inverse=True)[1]
    witness = np.empty(numbers.max(initial=-1) + 1, np.int64)
    witness[numbers] = np.arange(len(hashes))
    # Number the words in the order of their witnesses, so that each span spells a run of them.
    numbers = np.argsort(np.argsort(witness)).astype(np.int32)[numbers]
    witness.sort()

    words: list[str] = []
    stream = np.empty(sum(len(span.stream) for span in spans), np.int32)
    ends, first_word, first_token = [], 0, 0
    for span in spans:
        last_word, last_token = first_word + len(span.hashes), first_token + len(span.stream)
        own = witness[slice(*np.searchsorted(witness, [first_word, last_word]))] - first_word
        places = zip(span.cuts[own].tolist(), span.cuts[own + 1].tolist(), strict=True)
        words += [span.spelling[start:stop] for start, stop in places]
        stream[first_token:last_token] = numbers[first_word:last_word].take(span.stream)
        ends.append(span.ends + first_token)
        first_word, first_token = last_word, last_token
    offsets = np.concatenate([[0], *ends])
    return Tokens(
        words, stream, offsets[:-1], offsets[1:], np.concatenate([s.joined for s in spans])
    )


def from_lists(documents: Sequence[Sequence[str]]) -> Tokens:
    """Take ready-made tokens as they are."""
    numbers: dict[str, int] = {}
    stream = np.array(
        [numbers.setdefault(word, len(numbers)) for document in documents for word in document],
        np.int32,
    )
    offsets = np.cumsum([0, *map(len, documents)])
    joined = np.ones(len(stream) + 1, np.bool_)
    joined[offsets] = False
    return Tokens([str(word) for word in numbers], stream, offsets[:-1], offsets[1:], joined[:-1])
