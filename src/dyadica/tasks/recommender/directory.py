"""Finding users and items by id or title."""

import difflib
import re
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from itertools import repeat
from typing import Any

import msgspec
import numpy as np
import polars as pl

from dyadica.io.tabular.columns import as_ids
from dyadica.io.tabular.ids import places
from dyadica.messages import InputError, UnknownIdError, say
from dyadica.messages.wording.templates import MOST_LISTED
from dyadica.tasks.attributes import fold, folded
from dyadica.tasks.conditions import Later
from dyadica.tasks.recommender.tables import Names, Picked

FEW = 64  # ids that are quicker to find by a dict than by a join, whatever the model's size
KEPT_FILTERS = 16  # a shop sends the same list, such as what is out of stock, with each query
_CODE = re.compile(r"\S*\d\S*")


def _text(one: Any) -> str:
    """A blank makes a pandas column float, and its ids with it."""
    return str(int(one) if isinstance(one, float) and one.is_integer() else one)


@dataclass(frozen=True)
class _Packed:
    """A list as a key. Its bytes are quicker to hash and compare than its members."""

    key: bytes
    names: list[Any] = field(compare=False)


class Directory:
    """`noun` is "user" or "item". Only items have titles, or are found by a near match."""

    def __init__(self, noun: str, table: pl.DataFrame) -> None:
        self.noun = noun
        self.ids = table["id"]
        self.titles = table.get_column("title", default=None)
        self._remembered = lru_cache(KEPT_FILTERS)(self._matching_packed)
        self._suggested = lru_cache(KEPT_FILTERS)(self._close_titles)

    def as_given(self, ids: Any) -> pl.Series:
        """Ids that may be unknown, in the model's own type if they all fit it."""
        if len(ids) == 1 and type(ids[0]) is str and ids[0] and self.ids.dtype == pl.String:
            return pl.Series(ids, dtype=pl.String)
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
    def _by_whole_title(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for place, title in enumerate(self._folded.to_list()):
            if title:
                found.setdefault(title, []).append(place)
        return found

    @cached_property
    def _folded(self) -> pl.Series:
        return fold(self.ids if self.titles is None else self.titles)

    @cached_property
    def _bare(self) -> pl.Series:
        """Without the year, or other closing remarks in brackets."""
        return self._folded.str.replace(r"(\s*\([^()]*\))+\s*$", "")

    def _by_title(self, name: str) -> list[int]:
        """The closest kind of match there is: whole, whole but for a year, or every word."""
        text = folded(name)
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
        """A code that the model lacks is far more often a new product than a slip of the hand."""
        if len(names) > MOST_LISTED:
            say("many_unknown_items", count=len(names), example=str(names[0]))
        elif names:
            first = str(names[0])
            suggestion = "" if _CODE.fullmatch(first) else Later(partial(self.suggestion, first))
            say("unknown_items", count=len(names), items=names, suggestion=suggestion)

    def find_each(self, names: list[Any]) -> np.ndarray:
        """As `find`, with a note in place of an error for the unknown."""
        found = self.places(names).copy()
        for at in np.flatnonzero(found < 0):
            found[at] = self.find(names[at], required=False)
        self._say_unknown([name for name, place in zip(names, found, strict=True) if place < 0])
        return found[found >= 0]

    def _exactly(self, names: list[Any]) -> tuple[np.ndarray, list[Any]]:
        """The places of these ids or whole titles, and the names that are neither."""
        try:
            found = np.fromiter(map(self._by_text.get, names, repeat(-1)), np.int64, len(names))
        except TypeError:  # one of them is no key
            found = np.full(len(names), -1)
        missed = np.flatnonzero(found < 0).tolist()
        if not missed:
            return found, []
        found[missed] = [self._by_text.get(_text(names[at]), -1) for at in missed]
        others = np.flatnonzero(found < 0).tolist()
        titled = [self._by_whole_title.get(folded(str(names[at])), ()) for at in others]
        by_title = np.array([place for each in titled for place in each], np.int64)
        unknown = [names[at] for at, each in zip(others, titled, strict=True) if not each]
        return np.concatenate([found[found >= 0], by_title]), unknown

    def find_exactly(self, names: list[Any]) -> np.ndarray:
        """As `find_each`, but nothing is guessed, and nothing is an error."""
        found, unknown = self._exactly(names)
        self._say_unknown(unknown)
        return found

    def _matching(self, names: list[Any]) -> tuple[np.ndarray, list[Any]]:
        found, unknown = self._exactly(names)
        marked = np.zeros(len(self.ids), bool)
        marked[found] = True
        return marked, unknown

    def _matching_packed(self, packed: _Packed) -> tuple[np.ndarray, list[Any]]:
        return self._matching(packed.names)

    def matching(self, names: list[Any]) -> np.ndarray:
        """Mark the entries with one of these ids or whole titles. A filter must not guess."""
        try:
            packed = _Packed(msgspec.msgpack.encode(names), names)
        except (TypeError, ValueError, OverflowError):
            marked, unknown = self._matching(names)
        else:
            marked, unknown = self._remembered(packed)
        self._say_unknown(unknown)
        return marked.copy()

    def _close_titles(self, name: str) -> str:
        bare = self._bare.to_list()
        close = difflib.get_close_matches(name.lower(), bare, n=3, cutoff=0.7)
        listed = " or ".join(self.label(bare.index(title)) for title in dict.fromkeys(close))
        return f" Did you mean {listed}?" if close else ""

    def suggestion(self, name: Any) -> str:
        return "" if self.noun != "item" or str(name).isdecimal() else self._suggested(str(name))

    @cached_property
    def id_names(self) -> Names:
        return Names(self.ids)

    @cached_property
    def label_names(self) -> Names:
        return Names(self.labels)

    @cached_property
    def _title_names(self) -> Names | None:
        return None if self.titles is None else Names(self.titles)

    def columns(self, at: np.ndarray) -> dict[str, Picked]:
        """The id, and the title if there are titles, of each place."""
        titles = {} if self._title_names is None else {"title": Picked(self._title_names, at)}
        return {self.noun: Picked(self.id_names, at), **titles}
