"""Kinds of event, such as views, adds to the cart and purchases, and what each weighs."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from dyadica.messages import InputError, check_number, listing, say

SPELLINGS = {  # without case or punctuation
    "view": "view views viewed pv pageview pageviews pageviewed viewitem itemview itemviewed "
    "viewproduct productview productviewed viewcontent viewdetail detail details detailview "
    "productdetail detailpageview click clicks clicked itemclick productclick productclicked "
    "selectitem selectcontent visit browse viewcart cartviewed begincheckout checkoutstarted "
    "initiatecheckout addshippinginfo addpaymentinfo",
    "wishlist": "wishlist wish wishlisted addtowishlist addedtowishlist productaddedtowishlist "
    "fav favorite favourite favorited favourited addtofavorites addtofavourites collect bookmark "
    "like liked",
    "cart": "cart carts add addcart addtocart addedtocart cartadd atc basket addtobasket addtobag "
    "productadded productaddedtocart",
    "removal": "removal remove removed removecart removefromcart removedfromcart cartremove "
    "removefrombasket removefrombag productremoved productremovedfromcart",
    "purchase": "purchase purchases purchased buy bought transaction order orders ordered sale "
    "sold ordercompleted checkoutcompleted purchasecomplete placedorder orderedproduct conversion",
    "refund": "refund refunds refunded return returns returned orderrefunded",
    # They say nothing of what the user thinks of an item.
    "other": "other impression impressions viewitemlist productlistviewed viewpromotion "
    "selectpromotion sessionstart firstvisit userengagement scroll search viewsearchresults "
    "login logout signup removefromwishlist",
}
KIND_OF = {name: kind for kind, names in SPELLINGS.items() for name in names.split()}
DEFAULT_WEIGHTS = {"view": 0.1, "wishlist": 0.3, "cart": 0.5, "purchase": 1.0, "other": 0.0}
CANCELS = {"removal": "cart", "refund": "purchase"}
# The log's columns that mark the events of a kind and those that cancel them, and their value
# where a source has no kinds.
MARKS = {"purchase": True, "cart": False}
MOST_WEIGHT = 1e6

Weights = Mapping[str, float | str]  # for each name a weight, or the kind that it stands for


def spelling(name: object) -> str:
    text = str(name).strip().casefold()
    if re.fullmatch(r"-?\d+(\.0)?", text):
        return text.removesuffix(".0")
    return re.sub(r"[\W_]", "", text)


def _weight_or_kind(name: object, value: object) -> float | str:
    if isinstance(value, str):
        if spelling(value) in KIND_OF:
            return KIND_OF[spelling(value)]
        try:
            value = float(value)
        except ValueError:
            raise InputError(
                f"event_weights gives {name!r} {value!r}, which is neither a number nor one of "
                f"{listing(SPELLINGS, quoted=False)}."
            ) from None
    least = -MOST_WEIGHT if KIND_OF.get(spelling(name)) in CANCELS else 0
    check_number(f"The weight of {name!r}", value, least, MOST_WEIGHT)
    return abs(float(str(value)))


def parse_weights(given: object) -> Weights:
    """From a dict, or from text such as "view=0.1,4=purchase"."""
    if isinstance(given, str) and "=" in given:
        parts = [part.rpartition("=") for part in given.split(",") if part.strip()]
        given = {name: value for name, _, value in parts}
    if not isinstance(given, Mapping | None) or not all(map(spelling, given or ())):
        raise InputError(
            "event_weights names kinds of event and their weights, as in view=0.1,cart=0.5 "
            "(a dict in Python)."
        )
    return {spelling(name): _weight_or_kind(name, value) for name, value in (given or {}).items()}


def _kind(name: str, weights: Weights) -> str | None:
    """A name that has only a weight shows interest, as a view does."""
    given = weights.get(name)
    if isinstance(given, str):
        return given
    return KIND_OF.get(name, None if given is None else "view")


def kind_of(written: str, weights: Weights) -> str | None:
    return _kind(spelling(written), weights)


def _weight_of_kind(kind: str, weights: Weights) -> float:
    if isinstance(given := weights.get(kind), float):
        return given
    if kind not in CANCELS:
        return DEFAULT_WEIGHTS[kind]
    # It weighs what it cancels, under whichever name that was given a weight.
    for name, given in weights.items():
        if isinstance(given, float) and KIND_OF.get(name) == CANCELS[kind]:
            return given
    return DEFAULT_WEIGHTS[CANCELS[kind]]


class Meaning(NamedTuple):
    kind: str
    weight: float  # negative for a kind that cancels


def meanings(names: list[str], weights: Weights) -> dict[str, Meaning]:
    """Of kinds as they are written. An unknown one may be the purchase, so it is not passed by."""
    if unknown := sorted(name for name in names if kind_of(name, weights) is None):
        example = f"{spelling(unknown[0])}="
        raise InputError(
            f"Cannot tell what these kinds of event mean: {listing(unknown, 12)}. Say so with "
            f"--event-weights (event_weights= in Python): {example}purchase names a kind "
            f"({listing(list(SPELLINGS)[:-1], quoted=False)}), {example}0.2 weighs it as "
            f"interest, and {example}0 leaves it out. If every row is a purchase: --event-col none."
        )
    found = {}
    for name in names:
        kind = str(kind_of(name, weights))
        given = weights.get(spelling(name))
        weight = given if isinstance(given, float) else _weight_of_kind(kind, weights)
        found[name] = Meaning(kind, -weight if kind in CANCELS else weight)
    return found


def with_defaults(events: pl.DataFrame) -> pl.DataFrame:
    """A file without kinds holds purchases. An event needs no quantity, as a view has none."""
    event = pl.col("event").cast(pl.String)
    has_kinds = event.is_not_null().any().over("batch")
    has_counts = pl.col("count").is_not_null().any().over("batch")
    once = pl.lit(1).cast(events["count"].dtype)
    if events["count"].has_nulls():
        counts = pl.when(has_kinds | ~has_counts).then(pl.col("count").fill_null(once))
        events = events.with_columns(count=counts.otherwise("count"))
    if events["event"].has_nulls():
        return events.with_columns(
            event=pl.when(has_kinds).then(event).otherwise(pl.lit("purchase"))
        )
    return events.with_columns(event)


def tally(events: pl.DataFrame) -> Counter[str]:
    return Counter(dict(events["event"].value_counts().iter_rows()))


def _by_row(
    events: pl.DataFrame, values: Mapping[str, object], dtype: type[pl.DataType]
) -> pl.Series:
    return events["event"].replace_strict(values, default=None, return_dtype=dtype)


def without_weightless(events: pl.DataFrame, weights: Weights) -> pl.DataFrame:
    found = meanings(events["event"].unique().to_list(), weights)
    weightless = [name for name, meaning in found.items() if meaning.weight == 0]
    return events.filter(~pl.col("event").is_in(weightless)) if weightless else events


def weighed(events: pl.DataFrame, weights: Weights) -> pl.DataFrame:
    """With `count` as the weighted amount, and the columns of `MARKS`."""
    events = without_weightless(events, weights)
    found = meanings(events["event"].unique().to_list(), weights)
    weight = _by_row(events, {name: each.weight for name, each in found.items()}, pl.Float64)
    marks = {
        mark: _by_row(
            events,
            {name: CANCELS.get(kind, kind) == mark for name, (kind, _) in found.items()},
            pl.Boolean,
        )
        for mark in MARKS
    }
    count = pl.col("count")
    quantity = (
        pl.when(~marks["purchase"] & (count == 0))
        .then(1)
        .when((weight < 0) | ~pl.any_horizontal(*marks.values()))
        .then(count.abs())  # exports write a refund's quantity with either sign
        .otherwise(count)
    )
    return events.with_columns(count=quantity * weight, **marks)


def say_kinds(rows: Counter[str], weights: Weights) -> None:
    found = meanings(list(rows), weights)
    kept, weightless = [], []
    for name in sorted(rows, key=lambda name: (-rows[name], name)):
        kind, weight = found[name]
        read_as = f" ({kind})" if spelling(name) != kind and kind != "other" else ""
        if weight:
            kept.append(f"{name}{read_as} {rows[name]:,} x {weight:g}")
        else:
            weightless.append(name)
    if kept:
        say("event_kinds", kinds=kept)
    if weightless:
        say("events_weightless", rows=sum(rows[name] for name in weightless), kinds=weightless)
