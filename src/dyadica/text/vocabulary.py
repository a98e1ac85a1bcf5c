"""How text is turned into counts, and what was learned in doing so."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import compress
from numbers import Integral
from typing import Literal, Self

import numpy as np

from dyadica.messages import InputError, check_choice, check_integer, check_number
from dyadica.schema import Array, Component, Sizes, Strings, public
from dyadica.text import hashing

CLEANING = (
    "markup",
    "hyphens",
    "links",
    "mentions",
    "hashtags",
    "encoded",
    "boilerplate",
    "copies",
)
RULES = (*CLEANING, "numbers", "filler")
MOST_LANGUAGES = 64


@dataclass(frozen=True, kw_only=True)
class TextSettings:
    """`read_corpus` and `Vectorizer` document these."""

    language: str = "auto"
    stop_words: str | tuple[str, ...] | None = "auto"
    drop_words: tuple[str, ...] = ()
    keep_words: tuple[str, ...] = ()
    min_df: int | float | str = "auto"
    max_df: int | float | str = "auto"
    max_features: int | None = 100_000
    stem: bool = False
    phrases: bool = False
    clean: bool = True
    codes: bool = True
    keep: tuple[str, ...] = ()
    # A model counts by the rules of its fit for ever, so a change to one needs a new edition.
    edition: Literal[1, 2] = 2

    def __post_init__(self) -> None:
        for name in "stop_words", "drop_words", "keep_words", "keep":
            words = getattr(self, name)
            if name == "stop_words" and (words is None or isinstance(words, str)):
                continue
            if isinstance(words, str) or not isinstance(words, Iterable):
                raise InputError(f"{name} must be a list of words; got {words!r}.")
            object.__setattr__(self, name, tuple(sorted(map(str, words))))
        for name in "min_df", "max_df":
            limit = getattr(self, name)
            if isinstance(limit, Integral):
                check_integer(name, limit, 0)
            elif limit != "auto":
                check_number(f"{name}, as a share of the documents,", limit, 0, 1)
        if self.max_features is not None:
            check_integer("max_features", self.max_features)
        for rule in self.keep:
            check_choice("keep", rule, RULES)

    @property
    def rules(self) -> frozenset[str]:
        """Those in force."""
        return _rules(self.clean, self.keep, self.edition)

    @property
    def lists_function_words(self) -> bool:
        return isinstance(self.stop_words, str)

    @property
    def reads_contractions(self) -> bool:
        """Whether "won't" is one word. Otherwise it would leave "won" behind."""
        return self.edition > 1 and (self.clean or self.lists_function_words)


@cache
def _rules(clean: bool, keep: tuple[str, ...], edition: int) -> frozenset[str]:
    if edition == 1:
        return frozenset(("odd_runs", "boilerplate", "copies") if clean else ())
    return frozenset(RULES if clean else ("numbers", "filler")) - set(keep)


def _no_hashes() -> np.ndarray:
    return np.zeros(0, np.uint64)


class Vocabulary(Component):
    """All that is needed to count a new document in the same way."""

    settings: TextSettings = public()
    languages: list[str] = public()
    # Words that say little. All are left out, but `function_words` only in their own languages.
    stop_words: list[str] = public(Strings("stop_words"))
    terms: list[str] = public(Strings("terms"), default_factory=list)  # the columns' names
    # What a word must come to, to count in each column.
    keys: list[str] = public(Strings("terms", distinct=True), default_factory=list)
    boilerplate: np.ndarray = public(Array("passages", "uint64"), default_factory=_no_hashes)
    function_words: list[str] = public(Strings("function_words"), default_factory=list)
    # A bit for each of `languages`: those that list each function word, and those that it tells.
    listed_in: np.ndarray = public(Array("function_words", "uint64"), default_factory=_no_hashes)
    tells: np.ndarray = public(Array("function_words", "uint64"), default_factory=_no_hashes)

    def is_consistent(self, sizes: Sizes) -> bool:
        return int(self.settings.stem) <= len(self.languages) <= MOST_LANGUAGES

    def of_terms(self, kept: np.ndarray) -> Self:
        """With only the marked terms."""
        return self.replaced(
            terms=list(compress(self.terms, kept)), keys=list(compress(self.keys, kept))
        )

    @cached_property
    def columns(self) -> dict[str, int]:
        return {key: column for column, key in enumerate(self.keys)}

    @cached_property
    def stop_rows(self) -> dict[str, int]:
        """Each function word's place among them. Other stop words come just after the last."""
        rows = dict.fromkeys(self.stop_words, len(self.function_words))
        return rows | {word: row for row, word in enumerate(self.function_words)}

    @cached_property
    def phrase_hashes(self) -> np.ndarray:
        """Those of the keys that are pairs, in order."""
        return np.sort(hashing.of_phrases(self.keys))
