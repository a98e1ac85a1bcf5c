"""Interactions that are never whole in one place, as groups that each hold a range of users.

The files are read twice, piece by piece. The first pass agrees on the items, and on where the
ranges part. The second deals each piece's rows out to the groups. Users so keep the order that they
have in memory, and need no table of their own.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.engine.placement import Groups, mapped, regrouped, workers_for
from dyadica.engine.spread import Shards, bundled
from dyadica.io import delimited, events, files, pieces, tables
from dyadica.io.events import EventOptions
from dyadica.io.ids import numbered, places, uncoded
from dyadica.io.interactions import (
    Interactions,
    check_some,
    merged,
    summary_of,
    titles_for,
)
from dyadica.io.pieces import Piece
from dyadica.messages import DyadicaError, counted, note, silenced, warn
from dyadica.models.ranking.preferences import Scale

BYTES_FOR_EVENT, BYTES_FOR_ENTRY = 320, 20  # of memory, to merge one and to fit one
SAMPLES_A_GROUP, ITEM_ARRAYS = 50, 5  # the latter are items x k, in ALS's step for the items


class _Reader(NamedTuple):
    """Reads every piece as the first was read."""

    options: EventOptions
    found: dict[str, str | None]
    blank: pl.DataFrame  # with the first piece's columns

    def __call__(self, piece: Piece) -> tuple[pl.DataFrame, int]:
        """The piece's events, and how many of its rows are none."""
        with piece.reading():
            own = {piece.path: piece.table(self.options.table_options)}
            tables.check_shared(own, [self.found[role] for role in ("user", "item", "rating")])
            table = tables.concatenate({piece.path.parent: self.blank} | own)
            filled = events.complete(events.in_roles(table, self.found, keep_type=False))
        return filled, len(table) - len(filled)


def _reader(first: Piece, options: EventOptions) -> _Reader:
    found, text = None, ""
    if files.suffix_of(first.path) in pieces.DELIMITED:
        text = delimited.prepare(first.text(options.encoding))
    if not (text and events.list_separator(text, options)):
        table = tables.concatenate({first.path: first.table(options.table_options)})
        found = events.roles_in(table, options)
    if found is None:
        raise DyadicaError(pieces.NO_TABLE)
    # Dates only settle which of two ratings is the later.
    found["date"] = found["rating"] and found["date"]
    return _Reader(options, found, table.clear())


class _Survey(NamedTuple):
    items: pl.DataFrame
    users: pl.Series  # of evenly spaced rows
    events: int
    blanks: int


def _latest_titles(items: pl.DataFrame) -> pl.DataFrame:
    if "title" not in items:
        return items.select("item").unique()
    return items.group_by("item").agg(pl.col("title").drop_nulls().last())


def _survey(read: _Reader, spacing: int, piece: Piece) -> _Survey:
    own, blanks = read(piece)
    users = pl.Series(own["user"].gather_every(spacing).to_list(), dtype=pl.String)  # a true copy
    return _Survey(uncoded(_latest_titles(own)), users, len(own), blanks)


def _deal(read: _Reader, items: pl.Series, bounds: pl.Series, piece: Piece) -> dict[int, Any]:
    own = read(piece)[0].drop("title", strict=False)
    (users, rows), (own_items, columns) = numbered(own["user"]), numbered(own["item"])
    ranks = numbered(pl.concat([bounds, users]))[1]
    group = np.searchsorted(ranks[: len(bounds)], ranks[len(bounds) :])
    item = places(items, own_items).to_numpy().astype(np.int32)
    own = uncoded(own.with_columns(item=item[columns], group=group[rows]))
    parts = own.partition_by("group", include_key=False, as_dict=True)
    return {number: part for (number,), part in parts.items()}


def _join(items: int, date_format: str | None, parts: list[pl.DataFrame]) -> Interactions:
    with silenced():
        data = merged(pl.concat(parts, how="diagonal_relaxed", rechunk=True), date_format)

    def widened(X: Sparse) -> Sparse:
        return replace(X, indices=data.item_ids.to_numpy()[X.indices], shape=(X.shape[0], items))

    baskets = data.baskets and widened(data.baskets)
    return replace(data, values=widened(data.values), baskets=baskets, times=None)


def _sizes(group: Interactions) -> tuple[int, int]:
    return len(group.user_ids), len(group)


def _sampled_scale(spacing: int, group: Interactions) -> Scale:
    return Scale.of(group.values.data, spacing)


def _scaled(function: Callable[[Interactions], Any], scale: Scale | None, group: Any) -> Any:
    return function(replace(group, scale=scale))


def _stacked(part_of: Callable[[Any], Sparse], loaders: Sequence[Callable[[], Any]]) -> Sparse:
    return Sparse.stacked([part_of(load()) for load in loaders])


@dataclass(frozen=True)
class StreamedInteractions:
    """It stands in for `Interactions` in a fit, with `Shards` for its matrices."""

    item_ids: pl.Series
    titles: pl.Series | None
    rated: bool
    date_format: str | None
    rating_scale: Scale | None
    _groups: Groups
    _sizes: np.ndarray  # each group's users and entries
    _blocks: int

    def map(self, function: Callable[[Interactions], Any]) -> Iterator[Any]:
        """Call a function on each group, where that lies."""
        return self._groups.map(partial(_scaled, function, self.rating_scale))

    def _shards(self, name: str) -> Shards:
        part_of = partial(_scaled, attrgetter(name), self.rating_scale)
        loaders = bundled(self._groups.loaders, self._blocks)
        return Shards(
            [partial(_stacked, part_of, own) for own in loaders],
            [int(sum(users)) for users in bundled(self._sizes[:, 0], self._blocks)],
            len(self.item_ids),
            keep_rows=False,
        )

    @property
    def values(self) -> Shards:
        return self._shards("values")

    @property
    def taken(self) -> Shards:
        return self._shards("taken")

    def __len__(self) -> int:
        return int(self._sizes[:, 1].sum())


def _agree(read: _Reader, parts: list[Piece], device: str, room: int) -> _Survey:
    """All the pieces' surveys as one, whose users are those that end a group."""
    spacing = max(1, room // BYTES_FOR_EVENT // SAMPLES_A_GROUP)
    items, users, total, blanks = [], [], 0, 0
    for survey in mapped(device, partial(_survey, read, spacing), parts):
        items.append(survey.items)
        if sum(map(len, items)) > 3 * len(items[0]):
            items = [_latest_titles(pl.concat(items))]
        users.append(survey.users)
        total, blanks = total + survey.events, blanks + survey.blanks
    if not total:
        raise DyadicaError(events.NO_EVENTS)
    count = max(-(-total * BYTES_FOR_EVENT // room), workers_for(device))
    sampled, ranks = numbered(pl.concat(users))
    ends = np.unique(np.sort(ranks)[np.arange(1, count) * len(ranks) // count])
    return _Survey(_latest_titles(pl.concat(items)), sampled.gather(ends), total, blanks)


@contextmanager
def stream_interactions(
    source: Any, k: int, device: str, memory: int | str | None, **options: Any
) -> Iterator[StreamedInteractions]:
    """Read for a fit of k factors. The groups last as long as the context."""
    room, date_format = pieces.room_within(memory), options.pop("date_format", None)
    chosen = EventOptions(**options)
    parts = pieces.pieces_of(source, chosen.table_options, device, room)
    read = _reader(parts[0], chosen)
    agreed, rated = _agree(read, parts, device, room), read.found["rating"] is not None
    items = numbered(agreed.items["item"])[0].alias("item")
    what = f"{counted(k, 'factor')} of {counted(len(items), 'item')}"
    if memory is not None:
        room = pieces.room_beside(room, ITEM_ARRAYS * 4 * k * len(items), what)
    deal, join = partial(_deal, read, items, agreed.users), partial(_join, len(items), date_format)
    with regrouped(device, deal, join, parts) as groups:
        sizes = np.array(list(groups.map(_sizes)))
        users, entries = map(int, sizes.sum(axis=0))
        check_some(entries)
        if agreed.blanks:
            warn(f"Left out {counted(agreed.blanks, 'row')} with no user, item or value.")
        if repeats := agreed.events - entries:
            rule = "the latest rating counts" if rated else "counts add up, and may come to nothing"
            note(f"{counted(repeats, 'row')} repeated or cancelled a pair: {rule}.")
        note(
            f"Read {summary_of((users, len(items)), entries, rated)}, in "
            f"{counted(len(parts), 'piece')}."
        )
        scale, titles = None, agreed.items.get_column("title", default=None)
        if rated:
            scale = Scale.joined(groups.map(partial(_sampled_scale, Scale.spacing(entries))))
        needed, workers = BYTES_FOR_ENTRY * entries + 12 * k * users, workers_for(device)
        yield StreamedInteractions(
            items,
            None if titles is None else titles_for(items, agreed.items["item"], titles),
            rated,
            date_format,
            scale,
            groups,
            sizes,
            -(-needed // (room * workers)) * workers,
        )
