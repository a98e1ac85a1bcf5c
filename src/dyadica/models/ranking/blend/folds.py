"""Earlier versions of a timeline, each with what some of its users took next."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.messages import say
from dyadica.models.ranking.blend.room import Room
from dyadica.models.ranking.timeline import Activity, Timeline

LEAST_USERS = 100  # with fewer, weights cannot be told apart
LEAST_RETURNING = 0.1  # of all users, if they are under LEAST_USERS
LEAST_FOLDS, MOST_FOLDS = 2, 3
FOLD_USERS, ENOUGH_USERS = 4000, 6000
MOST_ENTRIES = 2_000_000
BYTES_FOR_ENTRY, BYTES_FOR_RETURNS = 160, 170  # of a sample with its folds; and more for `Next`
ITEMS_HELD_OUT = 0.2


class HeldOut(NamedTuple):
    earlier: Timeline
    users: np.ndarray
    later: Sparse  # what each of them bought next


def held_out_by_row(X: Sparse, share: float, random: np.random.Generator) -> np.ndarray:
    """Mark about this share of each row's entries: at least one, and never all."""
    rows, lengths = X.by_entry(np.arange(X.shape[0])), X.row_lengths
    places = np.empty(X.nnz, np.int64)
    places[np.argsort(rows + random.random(X.nnz))] = np.arange(X.nnz) - X.indptr[rows]
    return places < X.by_entry(np.minimum(np.maximum(np.round(share * lengths), 1), lengths - 1))


def _users_with(timeline: Timeline, items: int) -> int:
    return int(np.count_nonzero(timeline.pairs.amounts.row_lengths >= items))


def _returning_users(timeline: Timeline, time: float) -> int:
    """Those with a visit after that time, and one before."""
    is_late = timeline.times > time
    return len(np.intersect1d(timeline.users[is_late], timeline.users[~is_late]))


def can_learn(timeline: Activity) -> bool:
    return timeline.sum(_users_with, 2) >= LEAST_USERS


def can_learn_in_time(timeline: Activity) -> bool:
    returning = timeline.sum(_returning_users, timeline.now - timeline.period)
    return returning >= min(LEAST_USERS, LEAST_RETURNING * timeline.sum(_users_with, 1))


def _drawn(timeline: Timeline, share: float, seed: int) -> Timeline:
    draws = np.random.default_rng([seed, timeline.visits.nnz]).random(timeline.n_users)
    return timeline.of_users(np.flatnonzero(draws < share))


def _sample(activity: Activity, seed: int, room: Room) -> Timeline:
    """Of the users, unless they are few and have long histories."""
    entries = activity.census.entries
    size = BYTES_FOR_ENTRY + BYTES_FOR_RETURNS * activity.has_returns
    most = room.most(MOST_ENTRIES, size)
    if entries <= most:
        return activity.whole()
    sample = activity.changed(_drawn, most / entries, seed).whole()
    if room.budget is None and not can_learn(sample):
        return activity.whole()
    if most < MOST_ENTRIES:
        say("sample_within_memory", share=most / entries)
    return sample


def _held_out(
    earlier: Timeline, later: Timeline, most: int, random: np.random.Generator
) -> HeldOut:
    has_both = (earlier.pairs.amounts.row_lengths > 0) & (later.owned.row_lengths > 0)
    users = np.sort(random.permutation(np.flatnonzero(has_both))[:most])
    return HeldOut(earlier, users, later.owned[users])


def _by_periods(
    timeline: Timeline, period: float, random: np.random.Generator
) -> Iterator[HeldOut]:
    ages = timeline.visits.by_entry((timeline.now - timeline.times) / period + 1e-9)
    users = 0
    for back in range(1, MOST_FOLDS + 1):
        if back > LEAST_FOLDS and users >= ENOUGH_USERS:
            return
        later = timeline.where((ages >= back - 1) & (ages < back))
        yield (fold := _held_out(timeline.where(ages >= back), later, FOLD_USERS, random))
        users += len(fold.users)


def _by_chance(timeline: Timeline, random: np.random.Generator) -> Iterator[HeldOut]:
    pairs = timeline.pairs
    eligible = np.flatnonzero(pairs.amounts.row_lengths > 1)
    for _ in range(min(MOST_FOLDS, -(-ENOUGH_USERS // len(eligible)))):
        is_tested = np.zeros(timeline.n_users, bool)
        is_tested[random.permutation(eligible)[: 2 * FOLD_USERS]] = True
        hidden = held_out_by_row(pairs.amounts, ITEMS_HELD_OUT, random)
        hidden = (hidden & pairs.amounts.by_entry(is_tested))[pairs.of_entry]
        yield _held_out(timeline.where(~hidden), timeline.where(hidden), 2 * FOLD_USERS, random)


def held_out(activity: Activity, period: float, seed: int, room: Room) -> list[HeldOut]:
    """The latest periods; or, if too few users come back in one, random parts of histories."""
    random, timeline = np.random.default_rng(seed), _sample(activity, seed, room)
    if not can_learn(timeline):
        return []
    if not can_learn_in_time(timeline):
        say("learning_by_chance")
        return [fold for fold in _by_chance(timeline, random) if len(fold.users)]
    folds = [fold for fold in _by_periods(timeline, period, random) if len(fold.users)]
    if timeline.has_calendar:
        say("learning_in_time", folds=len(folds), length=timeline.in_words(period))
    else:
        say("learning_by_position", visits=round(period))
    return folds
