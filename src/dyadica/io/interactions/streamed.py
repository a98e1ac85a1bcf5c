"""Interactions that are never whole in one place, as groups that each hold a range of users.

The files are read twice, piece by piece. The first pass agrees on how cells read, on the items,
and on where the ranges part. The second deals each piece's rows out to the groups. Users so
keep the order that they have in memory, and need no table of their own.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from dyadica.engine.devices import Device
from dyadica.engine.distributed.placement import Groups, map_on, regrouped, workers_for
from dyadica.engine.distributed.shards import Shards, split_evenly
from dyadica.engine.matrix import Sparse
from dyadica.io.interactions import events, kinds, layouts, resent
from dyadica.io.interactions.log import EventLog, is_telling, latest_titles, titles_for
from dyadica.io.interactions.matrix import Interactions, check_some, merge, say_size
from dyadica.io.interactions.options import EventOptions
from dyadica.io.interactions.updating import MoreItems, with_items
from dyadica.io.tabular import columns, delimited, pieces, tables, witnesses
from dyadica.io.tabular.ids import numbered, places, uncoded
from dyadica.io.tabular.pieces import Piece
from dyadica.messages import InputError, counted, say, silenced
from dyadica.models.ranking.preferences import Scale

Result = TypeVar("Result")
BYTES_FOR_EVENT, BYTES_FOR_ENTRY = 320, 20  # of memory, to merge one and to fit one
SAMPLES_A_GROUP, ITEM_ARRAYS = 50, 5  # the latter are items x k, in ALS's step for the items


WITNESSES_OF = {
    **dict.fromkeys(("user", "item", "event", "order", "title"), witnesses.of_ids),
    **dict.fromkeys(("rating", "count"), witnesses.of_numbers),
    "date": witnesses.of_dates,
}


@dataclass(frozen=True)
class _Reader:
    """Reads every piece as it would be read within the whole table."""

    options: EventOptions
    found: dict[str, str | None]
    names: pl.DataFrame  # the columns of the whole table, without rows
    beside: pl.DataFrame  # the opening of its unused numbers
    batches: dict[Path, int]
    witnesses: dict[str, pl.Series] = field(default_factory=dict)

    def table(self, piece: Piece) -> pl.DataFrame:
        table = piece.table(self.options.table_options)
        if piece.shows_columns:
            needed = [self.found[role] for role in ("user", "item", "rating")]
            tables.check_shared({piece.path: table}, needed)
        return pieces.widened(table, self.names)

    def events(self, piece: Piece) -> pl.DataFrame:
        with piece.reading():
            table = self.table(piece)
            rows = events.in_roles(table, self.found, False, self.witnesses, self.beside)
            rows = rows.with_columns(batch=self.batches[piece.path])
            rows = events.complete(rows, self.options.unrated)
            return kinds.weighed(rows, self.options.weights) if "event" in rows else rows

    def ids(self, role: str, written: pl.Series) -> pl.Series:
        read = partial(columns.as_ids, keep_type=False)
        return witnesses.read_with(read, written, self.witnesses.get(role))


def _reader(parts: list[Piece], options: EventOptions, device: Device) -> _Reader:
    if parts[0].shape is not None:
        text = delimited.prepare(parts[0].text(options.encoding))
        if layouts.list_separator(text, options):
            raise InputError(pieces.NO_TABLE)
    sample = pieces.sample_of(parts, options.table_options, device)
    if layouts.layout_of(sample, options).kind != "table":
        raise InputError(pieces.NO_TABLE)
    found = events.roles_in(sample, options)
    if not found["event"]:
        events.check_no_weights(options)
    if found["order"] and sample[str(found["user"])].is_void:
        say("orders_are_users")
        found = found | {"user": found["order"], "order": None}
    batches = {path: batch for batch, path in enumerate(dict.fromkeys(p.path for p in parts))}
    beside = events.numbers_beside(sample, found)
    return _Reader(options, found, sample.head(1).clear(), beside, batches)


class _Survey(NamedTuple):
    """Of cells as they are written, since how they read is not settled yet."""

    items: pl.DataFrame
    users: pl.Series  # of evenly spaced rows
    witnesses: dict[str, pl.Series]
    events: int
    blanks: int
    kinds: Counter[str]
    fingerprint: resent.Fingerprint


def _latest_titles(items: pl.DataFrame) -> pl.DataFrame:
    if "title" not in items:
        return items.select("item").unique()
    items = items.with_columns(pl.col("title").str.strip_chars().replace("", None))
    if "telling" not in items:
        items = items.with_columns(telling=is_telling(items))
    return items.select("item").unique().join(latest_titles(items), "item", how="left")


def _written(column: pl.Series, role: str) -> pl.Series:
    """Text with null for a blank."""
    if column.dtype != pl.String and role != "date" and role not in ("rating", "count"):
        return columns.as_ids(column, keep_type=False)
    text = column.cast(pl.String)
    if role not in ("rating", "count"):
        return text.str.strip_chars().replace("", None)
    values = text.unique()
    return text.set(text.is_in(values.filter(columns.is_blank(values)).implode()), None)


def _survey(read: _Reader, spacing: int, piece: Piece) -> _Survey:
    with piece.reading():
        table = read.table(piece)
        named = {role: table[name] for role, name in read.found.items() if name is not None}
        cells = pl.DataFrame({role: _written(column, role) for role, column in named.items()})
        filled = events.complete(cells)
        blanks = len(cells) - len(filled)
        tally: Counter[str] = Counter()
        if "event" in filled:
            tally = kinds.tally(filled)
            filled = kinds.without_weightless(filled, read.options.weights)
    users = filled["user"].drop_nulls().gather_every(spacing)
    return _Survey(
        _latest_titles(filled),
        pl.Series(users.to_list(), dtype=pl.String),  # a copy, which lets go of the piece
        {role: WITNESSES_OF[role](cells[role]) for role in named},
        len(filled),
        blanks,
        tally,
        resent.fingerprint(filled) if len(read.batches) > 1 else (0, 0),
    )


class _Agreement(NamedTuple):
    read: _Reader
    parts: list[Piece]  # without those of a file that repeats another
    items: pl.Series
    titles: pl.Series | None
    bounds: pl.Series  # the users that end a group
    events: int


def _agree(read: _Reader, parts: list[Piece], device: Device, budget: int) -> _Agreement:
    has_times = read.found["date"] or read.found["order"]  # which a timeline is made of as well
    group_size = max(1, budget // (BYTES_FOR_EVENT * (2 if has_times else 1)))
    spacing = max(1, group_size // SAMPLES_A_GROUP)
    items, users, total, blanks = [], [], 0, 0
    seen: dict[str, list[pl.Series]] = defaultdict(list)
    tally: Counter[str] = Counter()
    fingerprints = dict.fromkeys(read.batches.values(), (0, 0))
    surveys = map_on(device, partial(_survey, read, spacing), parts)
    for piece, survey in zip(parts, surveys, strict=True):
        items.append(survey.items)
        for role, cells in survey.witnesses.items():
            seen[role].append(cells)
        if sum(map(len, items)) > 3 * len(items[0]):  # or they would grow with the rows
            items = [_latest_titles(pl.concat(items))]
            seen |= {role: [WITNESSES_OF[role](pl.concat(seen[role]))] for role in seen}
        users.append(survey.users)
        tally += survey.kinds
        total, blanks = total + survey.events, blanks + survey.blanks
        rows, hashes = fingerprints[batch := read.batches[piece.path]]
        fingerprints[batch] = rows + survey.fingerprint[0], hashes + survey.fingerprint[1]
    kinds.say_kinds(tally, read.options.weights)
    if not any(map(len, users)):
        raise InputError(events.NO_EVENTS)
    if blanks:
        say("rows_incomplete", rows=blanks, role="user, item or value")
    settled = {role: WITNESSES_OF[role](pl.concat(cells)) for role, cells in seen.items()}
    for role in settled.keys() & {"user", "item", "order", "title"}:
        settled[role] = witnesses.of_all_ids(settled[role])
    read = replace(read, witnesses=settled)

    written = pl.concat(items)
    catalogue = _latest_titles(
        written.with_columns(
            read.ids(role, written[role]) for role in ("item", "title") if role in written
        )
    )
    item_ids, titles = numbered(catalogue["item"])[0].alias("item"), None
    if "title" in catalogue:
        titles = titles_for(item_ids, catalogue["item"], catalogue["title"])
    count = max(-(-total // group_size), workers_for(device))
    sampled, ranks = numbered(read.ids("user", pl.concat(users)))
    ends = np.unique(np.sort(ranks)[np.arange(1, count) * len(ranks) // count])
    repeats = resent.repeated_batches(fingerprints)
    parts = [piece for piece in parts if read.batches[piece.path] not in repeats]
    return _Agreement(read, parts, item_ids, titles, sampled.gather(ends), total)


def _deal(
    read: _Reader, items: pl.Series, bounds: pl.Series, piece: Piece
) -> dict[int, pl.DataFrame]:
    rows = read.events(piece).drop("title", "event", strict=False)
    item_ids, item_places = numbered(rows["item"])
    known = rows["user"].is_not_null().to_numpy()
    user_ids, user_places = numbered(rows["user"].drop_nulls())
    ranks = numbered(pl.concat([bounds, user_ids]))[1]
    group = np.empty(len(rows), np.int32)
    group[known] = np.searchsorted(ranks[: len(bounds)], ranks[len(bounds) :])[user_places]
    if not known.all():  # a guest's order may join any group, so long as it stays whole
        group[~known] = rows["order"].filter(~known).cast(pl.String).hash() % (len(bounds) + 1)
    item = places(items, item_ids).to_numpy().astype(np.int32)[item_places]
    rows = uncoded(rows.with_columns(item=item, group=group))
    numbers = rows["group"].unique(maintain_order=True)  # `as_dict` would run a query for each
    return dict(zip(numbers, rows.partition_by("group", maintain_order=True), strict=True))


class Group(NamedTuple):
    """The interactions of a range of users, whose log numbers them from 0."""

    number: int
    data: Interactions


def _join(read: _Reader, items: int, date_format: str | None, parts: list[pl.DataFrame]) -> Group:
    rows = pl.concat(parts, how="diagonal_relaxed", rechunk=True)
    log = replace(
        EventLog.of(rows.drop("group").with_columns(item=0), date_format),
        item_ids=pl.int_range(items, eager=True),
        date_witnesses=read.witnesses.get("date"),
    )
    log = replace(log, events=log.events.with_columns(rows["item"]))
    if len(read.batches) > 1:
        log = replace(
            log, events=resent.without_repeated_events(log.events, log.moments_if_readable)
        )
    with silenced():
        data = replace(merge(log), times=None)
    if read.options.unrated is not None and data.unrated is None:  # as other groups may have some
        data = replace(data, unrated=data.values.where(np.zeros(len(data), bool)))
    return Group(rows["group"][0], data)


def _sizes(group: Group) -> tuple[int, int, int, int]:
    data = group.data
    return group.number, len(data.user_ids), len(data), len(data.log.events) if data.log else 0


def _sampled_scale(spacing: int, group: Group) -> Scale:
    return Scale.of(group.data.values.data, spacing)


def _on_group(
    function: Callable[[Interactions], Result],
    scale: Scale | None,
    more: MoreItems | None,
    group: Group,
) -> Result:
    data = replace(group.data, scale=scale)
    return function(data if more is None else with_items(data, more))


def _with_first_user(
    function: Callable[[int, Interactions], Result],
    scale: Scale | None,
    more: MoreItems | None,
    first_users: Mapping[int, int],
    group: Group,
) -> Result:
    return _on_group(partial(function, first_users[group.number]), scale, more, group)


def _loaded(function: Callable[[Group], Result], load: Callable[[], Group]) -> Result:
    return function(load())


def _stacked(part_of: Callable[[Group], Sparse], loaders: Sequence[Callable[[], Group]]) -> Sparse:
    return Sparse.stacked([part_of(load()) for load in loaders])


@dataclass(frozen=True)
class StreamedInteractions:
    """It stands in for `Interactions` in a fit, with `Shards` for its matrices."""

    item_ids: pl.Series
    titles: pl.Series | None
    rated: bool
    date_format: str | None
    rating_scale: Scale | None
    device: Device  # where the groups lie
    budget: int  # the bytes that a fit may take
    _groups: Groups
    _users: dict[int, int]  # how many each group has
    _entries: int
    _blocks: int
    _more: MoreItems | None = None  # of a catalogue, which each group gets when it is opened

    def with_items(self, more: MoreItems) -> "StreamedInteractions":
        numbered = MoreItems(pl.int_range(len(more.ids), eager=True), None, more.moves)
        return replace(self, item_ids=more.ids, titles=more.titles, _more=numbered)

    def _on_group(self, function: Callable[[Interactions], Result]) -> Callable[[Group], Result]:
        return partial(_on_group, function, self.rating_scale, self._more)

    def map(self, function: Callable[[Interactions], Result]) -> Iterator[Result]:
        """Call a function on each group, where that lies."""
        return self._groups.map(self._on_group(function))

    def map_with_places(self, function: Callable[[int, Interactions], Result]) -> Iterator[Result]:
        """The same, with the place of the group's first user among all of them."""
        firsts = dict(zip(self._users, accumulate(self._users.values(), initial=0), strict=False))
        return self._groups.map(
            partial(_with_first_user, function, self.rating_scale, self._more, firsts)
        )

    def as_rows(self, row_of: Callable[[Interactions], np.ndarray]) -> Shards:
        """A block of one row for each group."""
        loaders = [partial(_loaded, self._on_group(row_of), load) for load in self._groups.loaders]
        return Shards(loaders, [1] * len(loaders), 0)

    def _shards(self, name: str) -> Shards:
        part_of = self._on_group(attrgetter(name))
        loaders = split_evenly(self._groups.loaders, self._blocks)
        return Shards(
            [partial(_stacked, part_of, run) for run in loaders],
            [sum(users) for users in split_evenly(list(self._users.values()), self._blocks)],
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
        return self._entries


def first_events(source: Any, options: EventOptions, budget: int) -> tuple[pl.DataFrame, int, int]:
    """The events of the first piece, and how many events and items there are in all."""
    parts = pieces.pieces_of(source, options.table_options, "cpu", budget)
    agreed = _agree(_reader(parts, options, "cpu"), parts, "cpu", budget)
    return agreed.read.events(parts[0]), agreed.events, len(agreed.items)


@contextmanager
def stream_interactions(
    source: Any, k: int, device: Device, memory: int | str | None, **options: Any
) -> Iterator[StreamedInteractions]:
    """Read for a fit of k factors. The groups last as long as the context."""
    budget, date_format = pieces.memory_budget(memory), options.pop("date_format", None)
    chosen = EventOptions(**options)
    parts = pieces.pieces_of(source, chosen.table_options, device, budget)
    agreed = _agree(_reader(parts, chosen, device), parts, device, budget)
    read, items = agreed.read, agreed.items
    rated = read.found["rating"] is not None
    if memory is not None:
        what = f"{counted(k, 'factor')} of {counted(len(items), 'item')}"
        budget = pieces.budget_left(budget, ITEM_ARRAYS * 4 * k * len(items), what)
    deal = partial(_deal, read, items, agreed.bounds)
    join = partial(_join, read, len(items), date_format)
    with regrouped(device, deal, join, agreed.parts) as groups:
        numbers, users, entries, logged = zip(*groups.map(_sizes), strict=True)
        check_some(sum(entries))
        if resent_rows := agreed.events - sum(logged):
            say("events_resent", rows=resent_rows)
        say("read_in_pieces", pieces=len(parts), rows=sum(logged))
        say_size(rated, sum(entries), sum(users), len(items))
        scale = None
        if rated:
            samples = groups.map(partial(_sampled_scale, Scale.spacing(sum(entries))))
            scale = Scale.joined(sample for sample in samples if sample.size)
        needed, workers = BYTES_FOR_ENTRY * sum(entries) + 12 * k * sum(users), workers_for(device)
        yield StreamedInteractions(
            items,
            agreed.titles,
            rated,
            date_format,
            scale,
            device,
            budget,
            groups,
            dict(zip(numbers, users, strict=True)),
            sum(entries),
            -(-needed // (budget * workers)) * workers,
        )
