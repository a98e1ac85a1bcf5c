"""The documents that have a phrase: the same words in a row, whatever the case and punctuation.

Tokens will not do, since they drop single letters, and "vitamin C" is not "vitamin D". So the
postings only narrow the field, and the texts that are left are compared letter by letter.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy import ndarray, uint64

from dyadica.engine.cpu.compiler import helper, kernel
from dyadica.engine.threads import parallel_map, spans_by_size
from dyadica.io.tabular.contents import as_text
from dyadica.retrieval.postings import LazyTexts, Postings
from dyadica.text.characters.kinds import (
    APOSTROPHE,
    DIGIT,
    DOT,
    HAN,
    HASH,
    KATAKANA,
    LETTER,
    MARK,
    PLUS,
    character_kinds,
)
from dyadica.text.characters.scanner import contraction_end
from dyadica.text.tokens import characters_of, spans_of, tokens_of
from dyadica.text.vocabulary import TextSettings

BLANK = ord(" ")
DOCUMENTS_AT_ONCE = 20_000


@helper
def _signs_in_word(text: ndarray, kinds: ndarray, at: int) -> int:
    """How many signs after a letter or digit belong to its word, as in 3.5, C++, C# and won't."""
    sign = text[at]
    before = kinds[text[at - 1]]
    after = kinds[text[at + 1]]
    if sign == DOT:
        return int(before == DIGIT and after == DIGIT)
    if sign == APOSTROPHE:
        return int(contraction_end(text, kinds, at) > at)
    if sign == HASH:
        return int(before == LETTER and kinds[text[at - 2]] < MARK and after != LETTER)
    if sign == PLUS and before == LETTER and text[at + 1] == PLUS:
        return 2 * (text[at + 2] != PLUS and kinds[text[at + 2]] != LETTER)
    return 0


@helper
def _spell_plainly(text: ndarray, kinds: ndarray, start: int, end: int, out: ndarray) -> int:
    """With one blank round each word. In a script without spaces, each letter is a word."""
    out[0] = BLANK
    count = 1
    signs = 0
    was_unspaced = False
    for at in range(start, end):
        character = text[uint64(at)]
        kind = kinds[character]
        in_word = out[uint64(count - 1)] != BLANK
        if kind < MARK and in_word and signs == 0 and character != BLANK:
            signs = _signs_in_word(text, kinds, at)
        is_kept = kind > MARK or (kind == MARK and in_word) or signs > 0
        if in_word and (not is_kept or kind >= KATAKANA or (was_unspaced and kind > MARK)):
            out[uint64(count)] = BLANK
            count += 1
        out[uint64(count)] = character
        count += is_kept
        signs -= signs > 0
        was_unspaced = kind >= KATAKANA or (was_unspaced and kind == MARK)
    return count  # each text ends in a line break, and so in a blank


@kernel
def _spell(text: ndarray, bounds: ndarray, kinds: ndarray, out: ndarray) -> int:
    return _spell_plainly(text, kinds, bounds[0], bounds[1], out)


@kernel
def _mark(
    text: ndarray, bounds: ndarray, kinds: ndarray, phrase: ndarray, plain: ndarray, found: ndarray
) -> None:
    for document in range(len(found)):
        size = _spell_plainly(text, kinds, bounds[document], bounds[document + 1], plain)
        found[document] = False
        for at in range(size - len(phrase) + 1):
            if (plain[uint64(at)] == BLANK) & (plain[uint64(at + 1)] == phrase[1]):
                same = 2
                while same < len(phrase) and plain[at + same] == phrase[same]:
                    same += 1
                if same == len(phrase):
                    found[document] = True
                    break


def _room_for(bounds: ndarray) -> ndarray:
    return np.empty(2 * int(np.diff(bounds).max()) + 2, np.uint32)


@dataclass(frozen=True)
class PhraseIndex:
    texts: LazyTexts
    postings: Postings | None  # by word as written
    settings: TextSettings

    @cached_property
    def _are_strings(self) -> bool:
        return self.texts.of_rows(np.zeros(1, np.int64)).dtype == pl.String

    def _plainly(self, phrase: str) -> ndarray:
        text, bounds, kinds = characters_of([phrase], self.settings)
        return (out := _room_for(bounds))[: _spell(text, bounds, kinds, out)]

    def _candidates(self, phrase: str, plain: ndarray) -> ndarray:
        """All that have the phrase, and others that have its words."""
        words = []
        if self.postings is not None and self._are_strings:
            kinds = character_kinds(int(plain.max()))
            spelt = tokens_of([str(plain.data, "utf-32-le")], self.settings).words
            words = [word for word in spelt if kinds[ord(word[0])] < KATAKANA]
            if kinds[plain].max() >= HAN:  # whose tokens are pairs of letters
                pairs = tokens_of([phrase], self.settings).words
                words += [w for w in pairs if len(w) > 1 and kinds[ord(w[0])] >= HAN]
        if self.postings is None or not words:
            return np.arange(self.texts.size)
        rows = self.postings.rows(words)
        return rows[:0] if rows.min() < 0 else self.postings.documents(rows)

    def _marks(self, plain: ndarray, documents: ndarray) -> ndarray:
        texts = [text or "" for text in as_text(self.texts.of_rows(documents)).to_list()]
        found = np.empty(len(texts), np.bool_)

        def mark(span: tuple[int, int]) -> None:
            text, bounds, kinds = characters_of(texts[slice(*span)], self.settings)
            _mark(text, bounds, kinds, plain, _room_for(bounds), found[slice(*span)])

        parallel_map(mark, spans_of(texts))
        return found

    def documents(self, phrase: str) -> ndarray:
        """Those that have it, in order. None has a phrase without a letter or a digit."""
        plain = self._plainly(phrase)
        if len(plain) < 2 or len(candidates := self._candidates(phrase, plain)) == 0:
            return np.zeros(0, np.int64)
        spans = spans_by_size(len(candidates), DOCUMENTS_AT_ONCE)
        marks = [self._marks(plain, candidates[first:last]) for first, last in spans]
        return candidates[np.concatenate(marks)]
