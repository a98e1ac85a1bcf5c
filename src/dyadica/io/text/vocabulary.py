"""How text is turned into counts, and what was learned in doing so."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from dyadica.messages import DyadicaError, check_integer, check_number


@dataclass(frozen=True, kw_only=True)
class TextSettings:
    """`read_corpus` and `Vectorizer` document these."""

    language: str = "auto"
    stop_words: Any = "auto"
    drop_words: Any = ()
    keep_words: Any = ()
    min_df: Any = "auto"
    max_df: Any = "auto"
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
                raise DyadicaError(f"{name} must be a list of words; got {words!r}.")
            object.__setattr__(self, name, tuple(sorted(map(str, words))))
        for name in "min_df", "max_df":
            limit = getattr(self, name)
            if isinstance(limit, Integral):
                check_integer(name, limit, 0)
            elif limit != "auto":
                check_number(f"{name}, as a share of the documents,", limit, 0, 1)
        if self.max_features is not None:
            check_integer("max_features", self.max_features)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """All that is needed to count a new document in the same way."""

    settings: TextSettings
    languages: list[str]
    stop_words: list[str]
    terms: list[str] = field(default_factory=list)  # a column's name
    keys: list[str] = field(default_factory=list)  # what a word must come to, to count there
    boilerplate: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))

    @cached_property
    def columns(self) -> dict[str, int]:
        return {key: column for column, key in enumerate(self.keys)}
