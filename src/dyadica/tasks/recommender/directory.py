"""Finding users and items by id or title."""

import difflib
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from dyadica.io.tabular.columns import as_ids
from dyadica.io.tabular.ids import places
from dyadica.messages import InputError, UnknownIdError, say

FEW = 64  # ids that are quicker to find by a dict than by a join


def _text(one: Any) -> str:
    """A blank makes a pandas column float, and its ids with it."""
    return str(int(one) if isinstance(one, float) and one.is_integer() else one)


def fold(names: pl.Series) -> pl.Series:
    """As names are compared: without case, or space around them."""
    text = names.cast(pl.String).fill_null("")
    return text.str.normalize("NFKC").str.to_lowercase().str.strip_chars()


class Directory:
    """`noun` is "user" or "item". Only items have titles, or are found by a near match."""

    def __init__(self, noun: str, table: pl.DataFrame) -> None:
        self.noun = noun
        self.ids = table["id"]
        self.titles = table.get_column("title", default=None)

    def as_given(self, ids: Any) -> pl.Series:
        """Ids that may be unknown, in the model's own type if they all fit it."""
        series = as_ids(pl.Series(ids, strict=False), keep_type=True)
        typed = series.cast(self.ids.dtype, strict=False)
        return typed if typed.cast(pl.String).equals(series.cast(pl.String)) else series

    @cached_property
    def _by_text(self) -> dict[str, int]:
        return dict(zip(self.ids.cast(pl.String).to_list(), range(len(self.ids)), strict=True))

    def places(self, wanted: Any) -> np.ndarray:
        """Where each id stands, or -1."""
        if len(wanted) <= FEW:
            return np.array([self._by_text.get(_text(one), -1) for one in wanted], np.int64)
        return (
            places(self.ids, as_ids(pl.Series(wanted, strict=False), keep_type=True))
            .fill_null(-1)
            .to_numpy()
        )

    @cached_property
    def _folded(self) -> pl.Series:
        return fold(self.ids if self.titles is None else self.titles)

    @cached_property
    def _bare(self) -> pl.Series:
        """Without the year, or other closing remarks in brackets."""
        return self._folded.str.replace(r"(\s*\([^()]*\))+\s*$", "")

    def _by_title(self, name: str) -> list[int]:
        """The closest kind of match there is: whole, whole but for a year, or every word."""
        text = fold(pl.Series([name]))[0]
        words = pl.Series([text]).str.extract_all(r"\w+")[0]
        bare = self._bare.str.replace(r"^(.*), (the|a|an)$", "$2 $1")
        tests = [self._folded == text, (self._bare == text) | (bare == text)]
        if self.titles is not None and len(words) and not text.isdecimal():
            each = (pl.lit(self._folded).str.contains(rf"\b{word}\b") for word in words)
            tests.append(pl.select(pl.all_horizontal(each)).to_series())
        return next((test.arg_true().to_list() for test in tests if text and test.any()), [])

    @cached_property
    def labels(self) -> pl.Series:
        """Titles, with the id standing in for a missing one."""
        ids = self.ids.cast(pl.String)
        return ids if self.titles is None else self.titles.fill_null(ids)

    def label(self, place: int) -> str:
        title = None if self.titles is None else self.titles[place]
        return repr(self.ids[place]) if title is None else f"{title!r} (id {self.ids[place]})"

    def find(self, name: Any, required: bool = True) -> int:
        """One entry by its id or else its title. If not `required`, an unknown one gives -1."""
        if (place := self._by_text.get(_text(name), -1)) >= 0:
            return place
        matches = self._by_title(str(name)) if self.noun == "item" else []
        if len(matches) == 1:
            return matches[0]
        if matches:
            choices = "; ".join(map(self.label, matches[:8])) + (
                "; ..." if len(matches) > 8 else ""
            )
            raise InputError(f"{name!r} could be any of these: {choices}. Give the id.")
        if required:
            raise UnknownIdError(f"The model has no {self.noun} {name!r}.{self.suggestion(name)}")
        return -1

    def _say_unknown(self, names: list[Any]) -> None:
        if names:
            say(
                "unknown_items", count=len(names), items=names, suggestion=self.suggestion(names[0])
            )

    def find_each(self, names: list[Any]) -> np.ndarray:
        """As `find`, with a note in place of an error for the unknown."""
        found = self.places(names).copy()
        for at in np.flatnonzero(found < 0):
            found[at] = self.find(names[at], required=False)
        self._say_unknown([name for name, place in zip(names, found, strict=True) if place < 0])
        return found[found >= 0]

    def matching(self, names: list[Any]) -> np.ndarray:
        """Mark the entries with one of these ids or whole titles. A filter must not guess."""
        found, marked = self.places(names), np.zeros(len(self.ids), bool)
        marked[found[found >= 0]] = True
        others = [names[at] for at in np.flatnonzero(found < 0)]
        if others:
            titles = fold(pl.Series(list(map(str, others)))).replace("", None)
            marked |= self._folded.is_in(titles.drop_nulls().implode()).to_numpy()
            known = titles.is_in(self._folded.implode())
            self._say_unknown([name for name, has in zip(others, known, strict=True) if not has])
        return marked

    def suggestion(self, name: Any) -> str:
        if self.noun != "item" or str(name).isdecimal():
            return ""
        bare = self._bare.to_list()
        close = difflib.get_close_matches(str(name).lower(), bare, n=3, cutoff=0.7)
        listed = " or ".join(self.label(bare.index(title)) for title in dict.fromkeys(close))
        return f" Did you mean {listed}?" if close else ""

    def columns(self, at: np.ndarray) -> dict[str, pl.Series]:
        """The id, and the title if there are titles, of each place."""
        rows = pl.Series(at)
        titles = {} if self.titles is None else {"title": self.titles.gather(rows)}
        return {self.noun: self.ids.gather(rows), **titles}
