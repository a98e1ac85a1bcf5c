"""The readings that are proposed for the columns of a table with a row for each event."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from dyadica.io.interactions import kinds
from dyadica.io.interactions.options import ROLES, EventOptions
from dyadica.io.tabular import columns, readings
from dyadica.io.tabular.contents import LEAST_EVIDENCE, Contents, Sample
from dyadica.io.tabular.readings import BY_CONTENT, Objection, Reading, Roles
from dyadica.messages import InputError, say

MOST_CANDIDATES = 60  # columns that are looked at for a role that no name suggests
MOST_KINDS = 20
FLAGS = {"0", "1", "true", "false"}


def _repeats(column: Contents) -> bool:
    return not column.is_time and not column.is_fractional and 0 < column.variety < 0.9


def _rivals(
    sample: Sample, role: str, free: list[str], named: list[Reading[str]]
) -> Iterator[Reading[str]]:
    """Columns that could be meant in place of a doubted one."""
    other_roles = [other for other in ROLES[:-1] if other != role]
    for name in free[:MOST_CANDIDATES] if named else ():
        claimed = columns.is_named_for(name, *other_roles)
        column = sample[name]
        if not claimed and _repeats(column) and column.has_distinct(5):
            yield readings.column_as(sample, role, name, BY_CONTENT, only_contests=True)


def _orders(sample: Sample, user: str, free: list[str], _: object) -> Iterator[Reading[str]]:
    """A code that stays the same for a few rows of one user, and then never comes again."""
    for name in free[:MOST_CANDIDATES]:
        column = sample[name]
        is_code = column.share(r"^\S*\d\S*$") == 1 and not column.share(r"\d[.,:]\d")
        if not (is_code and _repeats(column) and column.filled > 0.99):
            continue
        codes, users = sample.opening(name, user)
        orders = codes.n_unique()
        adjacent = codes.rle().len() == orders
        one_user_each = pl.DataFrame([codes, users]).n_unique() == orders
        if adjacent and one_user_each and orders > max(users.n_unique(), LEAST_EVIDENCE):
            yield readings.column_as(sample, "order", name, BY_CONTENT)
            return  # any other would part the rows in the same places


def _dates(sample: Sample, free: list[str], _: object) -> Iterator[Reading[str]]:
    """Among named columns, a large number may be anything. After user and item, it is a time."""
    names = sample.not_numeric(free) if sample.has_header else free
    for name in names[:MOST_CANDIDATES]:
        if sample[name].is_date or (name not in sample.names[:2] and sample[name].is_time):
            yield readings.column_as(sample, "date", name, BY_CONTENT)
            return


def _may_be_unknown_kinds(sample: Sample, name: str) -> bool:
    """Whether only the name speaks for it. A film's `Action` is a flag, and `event` a concert."""
    column = sample[name]
    if not columns.named_for("event", [name])[0] or column.has_distinct(MOST_KINDS + 1):
        return False
    if column.is_numeric or set(map(kinds.spelling, column.cells.unique())) <= FLAGS:
        return columns.plain(name).endswith("type") and column.has_distinct(2)
    return column.has_distinct(2)


def _as_event(sample: Sample, name: str, rank: int, weights: kinds.Weights) -> Reading[str]:
    cells = sample[name].cells
    kind_of = {cell: kinds.kind_of(cell, weights) for cell in cells.unique()}
    found = set(kind_of.values()) - {None}
    known = sum(kind_of[cell] is not None for cell in cells) / max(len(cells), 1)
    if rank == BY_CONTENT:  # a `status` of "ordered" and "returned" has one row for each sale
        fits = known > 0.9 and bool(found & {"view", "cart"})
    else:
        is_mixed = len(found - {"other"}) > 1 and len(kind_of) <= MOST_KINDS
        is_known = known > 0.5 and (found != {"other"} or "other" not in map(kinds.spelling, cells))
        fits = is_known or is_mixed or _may_be_unknown_kinds(sample, name)
    objection = None if fits else Objection("holds no kinds of event")
    meaning = readings.meaning_of(sample, "event", name)
    return Reading(name, meaning, readings.flag("event", name), objection, rank)


def _event_column(sample: Sample, found: Roles, options: EventOptions) -> str | None:
    """The column that tells views from purchases. Rows that are mostly rated are ratings."""
    rating = found["rating"]
    if rating and (options.rating_col or sample[rating].filled >= 0.5):
        return None
    free = [name for name in sample.names if name not in found.values()]
    tiers = columns.named_for("event", free)
    ranks = {name: rank for rank, names in enumerate(tiers) for name in names}
    nameless = sample.not_numeric(free if sample.has_header else free[2:])[:MOST_CANDIDATES]
    ranks = dict.fromkeys(nameless, BY_CONTENT) | ranks
    proposals = [_as_event(sample, name, rank, options.weights) for name, rank in ranks.items()]
    return readings.settle_column(sample, "event", proposals)


def _visitor_column(sample: Sample) -> str | None:
    """Google Analytics names users only after a login. Its visitors' ids look like fractions."""
    visitors = [name for name in sample.names if columns.plain(name) == "userpseudoid"]
    if not visitors:
        return None
    users = (name for name in sample.named_for("user") if name not in visitors)
    return None if any(sample[name].filled > 0.9 for name in users) else visitors[0]


def _explains_blank_items(sample: Sample, options: EventOptions) -> bool:
    """Whether the table has kinds of event, of which many have no item."""
    items = sample.named_for("item")
    if not items or not 0 < sample[items[0]].filled < 0.5:
        return False
    named = (_as_event(sample, name, 0, options.weights) for name in sample.named_for("event"))
    return any(reading.objection is None for reading in named)


def by_name(sample: Sample, options: EventOptions) -> Roles:
    """The roles that the user gave, or that a name suggests and the cells bear out."""
    found = readings.given_roles(sample, options.roles)
    if "user" not in found and (visitors := _visitor_column(sample)):
        found["user"] = visitors
    for role in ROLES[:-1]:
        if role in found:
            continue
        if role == "event":
            found[role] = _event_column(sample, found, options)
            continue
        proposals = None
        if role == "item" and not _explains_blank_items(sample, options):
            proposals = partial(_rivals, sample, role)
        elif role == "order" and found["user"] and sample.has_header:
            proposals = partial(_orders, sample, found["user"])
        elif role == "date":
            proposals = partial(_dates, sample)
        found[role] = readings.choose_column(sample, role, found.values(), proposals)
    return {role: found.get(role) for role in ROLES}


def _in_places(sample: Sample, roles: list[str], names: list[str], rank: int) -> Reading[Roles]:
    found: Roles = dict(zip(roles, names, strict=False))
    objections = [readings.objection_to(role, sample[str(name)]) for role, name in found.items()]
    if rank and "item" in found and sample[str(found["item"])].is_rating_scale:
        objections.insert(0, Objection("holds ratings"))
    return Reading(
        found,
        " and ".join(f"{name!r} is the {role}" for role, name in found.items()),
        " ".join(readings.flag(role, str(name)) for role, name in found.items()),
        next(filter(None, objections), None),
        rank,
    )


def _only_counts(column: Contents) -> bool:
    return column.numbers_rows or (column.is_time and column.never_falls)


def by_position(sample: Sample, found: Roles, missing: list[str]) -> Roles:
    """Without telling names, the user and the item come first, after any count of the rows."""
    free = [name for name in sample.names if name not in found.values() and name != "index"]
    starts = [0] if len(free) == len(missing) or not sample.has_header else []
    if len(free) > len(missing) and _only_counts(sample[free[0]]):
        starts += [1] if len(free) == len(missing) + 1 or not sample.has_header else []
    proposals = [
        _in_places(sample, missing, free[start:], start)
        for start in starts
        if len(free) - start >= len(missing)
    ]
    if len(proposals) == 2 and proposals[1].objection is None:
        proposals = proposals[1:]
    chosen = readings.settle(proposals, sample)
    if chosen is None:
        raise readings.missing_column(sample, missing, free)
    if chosen.rank and found["date"] is None and sample[free[0]].is_time:
        found = found | {"date": free[0]}
    return found | chosen.choice


def _nameless_rating(sample: Sample, found: Roles) -> str | None:
    """A column of numbers after the user and the item, which must be clearly ratings."""
    after = sample.names[max(sample.names.index(str(found[role])) for role in ("user", "item")) :]
    numeric = [name for name in after if name not in found.values() and sample[name].is_numeric]
    if not numeric or (len(numeric) == 1 and sample[numeric[0]].is_rating_scale):
        return next(iter(numeric), None)
    name = numeric[0]
    raise readings.refusal(
        f"Column {name} has no name, and may hold ratings, counts or something else. Say "
        f"which: --rating-col {name}, --count-col {name} or --rating-col none.",
        sample.first_rows(),
        [
            Reading(None, "its numbers are ratings", readings.flag("rating", name)),
            Reading(None, "they say how many or how often", readings.flag("count", name)),
            Reading(None, "each row counts once", readings.flag("rating", columns.NONE)),
        ],
    )


def of_baskets(others: Sample, given: Roles, reading: EventOptions) -> Roles:
    """The user, kind, order and date among the columns that stand beside a row's items."""
    usable = {role: name for role, name in given.items() if name in (None, *others.names)}
    options: Any = {f"{role}_col": name or columns.NONE for role, name in usable.items()}
    options |= dict.fromkeys(("item_col", "rating_col", "count_col", "title_col"), columns.NONE)
    found = by_name(others, EventOptions(event_weights=reading.event_weights, **options))
    free = [name for name in others.names if name not in found.values()]
    if found["user"] or found["order"] or "user" in given or not free:
        return found
    is_listed = reading.layout == "lists"
    # A count of the items, or a shop's name, stands for no one.
    return found | {"user": free[0] if is_listed or others[free[0]].variety > 0.2 else None}


def _one_value(sample: Sample, found: Roles, options: EventOptions) -> Roles:
    """A rating column or a count column, whichever describes the rows."""
    if found["event"] and found["rating"]:
        if options.rating_col:
            raise InputError("Rows are ratings or kinds of event. Say none for one of the two.")
        found = found | {"rating": None}
    if options.count_col is None and columns.plain(found["count"]) == "weight":
        return found | {"count": None}  # it may as well be kilograms
    if not (found["rating"] and found["count"]):
        return found
    prefers_counts = options.count_col or sample[found["rating"]].filled < 0.5
    return found | {"rating" if prefers_counts and not options.rating_col else "count": None}


def _item_title(sample: Sample, found: Roles) -> str | None:
    """A column that names the items. A review's headline or a customer's "Mr" does not."""
    name = readings.choose_column(sample, "item title", found.values())
    if name is None or sample.dtype(name) != pl.String:
        return None
    if columns.plain(name) not in ("title", "description"):
        return name
    items, titles = sample.opening(str(found["item"]), name)
    pairs = pl.DataFrame({"item": items, "title": titles}).drop_nulls()
    repeated = pairs.group_by("item").agg(pl.len(), pl.n_unique("title")).filter(pl.col("len") > 1)
    return name if (repeated["title"] == 1).sum() > 0.7 * len(repeated) else None


def completed(sample: Sample, found: Roles, options: EventOptions) -> Roles:
    """The column for each role, starting from those that names gave."""
    missing = [role for role in ("user", "item") if found[role] is None]
    if found["order"] is not None and "user" in missing:
        missing.remove("user")
    if missing:
        found = by_position(sample, found, missing)
    told = options.rating_col is not None or options.count_col is not None or found["event"]
    if not sample.has_header and not told and found["user"]:
        found = found | {"rating": _nameless_rating(sample, found)}
    found = _one_value(sample, found, options)
    if options.title_col is None:
        found = found | {"title": _item_title(sample, found)}
    columns.say_roles(found, sample.names)
    if found["rating"] and options.unrated is None:
        note_stray_rating(columns.parse_numbers(*sample.opening(found["rating"])).to_numpy())
    if found["user"] is None:  # each order stands for a customer
        return found | {"user": found["order"], "order": None}
    return found


def note_stray_rating(ratings: np.ndarray) -> None:
    """Point out one value that lies apart from the scale, as a mark for "not rated" would."""
    values, counts = np.unique(ratings[np.isfinite(ratings)], return_counts=True)
    if len(values) < 3 or counts.sum() < LEAST_EVIDENCE:
        return
    for place, rest in (0, values[1:]), (-1, values[:-1]):
        value = values[place]
        gap = np.abs(rest - value).min()
        is_usual_mark = place == 0 and value in (0, -1) and rest[0] > 0
        # Where the scale is in use from end to end, its lowest value is never the commonest.
        swamps = counts[0] > counts.sum() / 2 and counts[0] > 10 * counts[1]
        apart = gap >= max(2 * np.diff(rest).max(), 1)
        if (is_usual_mark and (apart or swamps)) or (len(rest) > 2 and gap > np.ptp(rest)):
            share = counts[place] / counts.sum()
            say("stray_rating", value=value, share=share, low=rest[0], high=rest[-1])
