"""How text is turned into counts, and what was learned in doing so."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import numpy as np

from dyadica.messages import InputError, check_integer, check_number
from dyadica.schema import Array, Component, Sizes, Strings, public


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

    def __post_init__(self) -> None:
        for name in "stop_words", "drop_words", "keep_words":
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


class Vocabulary(Component):
    """All that is needed to count a new document in the same way."""

    settings: TextSettings = public()
    languages: list[str] = public()
    stop_words: list[str] = public(Strings("stop_words"))
    terms: list[str] = public(Strings("terms"), default_factory=list)  # the columns' names
    # What a word must come to, to count in each column.
    keys: list[str] = public(Strings("terms", distinct=True), default_factory=list)
    boilerplate: np.ndarray = public(
        Array("passages", "uint64"), default_factory=lambda: np.zeros(0, np.uint64)
    )

    def is_consistent(self, sizes: Sizes) -> bool:
        return bool(self.languages) or not self.settings.stem

    @cached_property
    def columns(self) -> dict[str, int]:
        return {key: column for column, key in enumerate(self.keys)}
