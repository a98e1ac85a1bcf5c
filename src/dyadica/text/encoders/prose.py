"""Texts as an encoder is to read them, after a vocabulary's rules of cleaning."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dyadica.text import boilerplate
from dyadica.text.characters import markup
from dyadica.text.characters.kinds import ASIDE, HAN, OPENS, character_kinds
from dyadica.text.terms import prose_of
from dyadica.text.tokens import Tokens, as_written, tokens_of
from dyadica.text.vocabulary import Vocabulary

LEAST_STOP_WORDS = 3  # which say something by themselves, as in "I can't get in"


def _among(words: list[str], wanted: set[str]) -> np.ndarray:
    return np.fromiter(map(wanted.__contains__, words), np.bool_, len(words))


def _totals(tokens: Tokens, marks: np.ndarray) -> np.ndarray:
    """How many of each document's tokens are marked."""
    running = np.append(0, np.cumsum(marks, dtype=np.int32))
    return running[tokens.ends] - running[tokens.starts]


def _rejoined(words: Sequence[str], opens: Sequence[bool]) -> str:
    """Scripts without spaces come as overlapping pairs of characters."""
    parts: list[str] = []
    for word, is_opening in zip(words, opens, strict=True):
        first = ord(word[0])
        is_unspaced = first > 127 and character_kinds(first)[first] >= HAN
        if parts and is_unspaced and parts[-1].endswith(word[0]):
            parts.append(word[1:])
        else:
            parts.append(f"{'.' * is_opening} {word}" if parts else word)
    return "".join(parts)


@dataclass(frozen=True)
class Prose:
    """Stop words stay, since "not" and "why" carry meaning."""

    texts: Sequence[str]
    vocabulary: Vocabulary
    words: list[str]
    hashes: np.ndarray  # of each word
    stream: np.ndarray  # the words that the rules leave, text after text
    opens: np.ndarray  # whether each starts a sentence
    offsets: np.ndarray  # where each text starts, and the last one ends
    is_cut: np.ndarray  # texts that lost a link, a mention, boilerplate or an unwanted word
    has_content: np.ndarray  # texts with more than a stop word or two

    @classmethod
    def of(cls, texts: Sequence[str], vocabulary: Vocabulary) -> "Prose":
        settings = vocabulary.settings
        tokens = tokens_of(texts, settings)
        prose = prose_of(tokens, settings)
        body = boilerplate.strip(prose, vocabulary.boilerplate, settings.edition)
        stop_words = set(vocabulary.stop_words)
        unwanted = {as_written(word, settings) for word in settings.drop_words} & stop_words

        lengths = prose.ends - prose.starts
        places = np.arange(len(prose.stream))
        kept = (places >= body.starts.repeat(lengths)) & (places < body.ends.repeat(lengths))
        kept &= ~_among(tokens.words, unwanted)[prose.stream]
        left = _totals(prose, kept)
        is_cut = (left < lengths) | (_totals(tokens, tokens.flags & ASIDE > 0) > 0)
        content = _totals(prose, kept & ~_among(tokens.words, stop_words)[prose.stream])
        return cls(
            texts,
            vocabulary,
            tokens.words,
            tokens.hashes,
            prose.stream[kept],
            prose.flags[kept] & OPENS > 0,
            np.append(0, np.cumsum(left)),
            is_cut,
            (content > 0) | (left >= LEAST_STOP_WORDS),
        )

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def wording(self, row: int) -> str:
        """The text as it was written; or if the rules cut something, the words that they left."""
        if self.is_cut[row]:
            span = slice(*self.offsets[row : row + 2])
            words = [self.words[word] for word in self.stream[span].tolist()]
            return _rejoined(words, self.opens[span].tolist())
        text = self.texts[row].encode(errors="replace").decode().strip()
        if "markup" in self.vocabulary.settings.rules and ("<" in text or "&" in text):
            return " ".join(markup.without_markup(text, []).split())
        return text
