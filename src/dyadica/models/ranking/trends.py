"""What sells now: the bestsellers, what is rising, and what has stopped."""

from typing import NamedTuple

import numpy as np

from dyadica.models.ranking.timeline import Timeline

BESTSELLER_HALF_LIFE = 0.7  # periods
RISE, RISE_SIGMAS, EARLIER_PERIODS = 1.5, 3.0, 4
RETIRING_CHANCE = 0.001
PRIOR_SHARE = 0.1  # of the median item's customers
LEAST_SILENCE = 2  # periods


class Trends(NamedTuple):
    """For each item."""

    shares: np.ndarray  # of recent sales
    rising: np.ndarray
    retired: np.ndarray


def faded_sales(sales: Timeline, period: float, half_life: float) -> np.ndarray:
    """Each item's visits, in which one counts for half after so many periods."""
    weights = np.exp2((sales.times - sales.now) / (period * half_life))
    return np.bincount(sales.visits.indices, sales.visits.by_entry(weights), sales.n_items)


def _rising(sales: Timeline, period: float) -> np.ndarray:
    """Its share of the latest period is well above that of the few before, and not by chance."""
    ages = (sales.now - sales.times) / period
    latest, earlier = (
        np.bincount(sales.visits[np.flatnonzero(marks)].indices, minlength=sales.n_items)
        for marks in (ages < 1, (ages >= 1) & (ages < 1 + EARLIER_PERIODS))
    )
    expected = (earlier + 1) * latest.sum() / max(earlier.sum(), 1)
    return (latest > RISE * expected) & (latest - expected > RISE_SIGMAS * np.sqrt(expected + 1))


def _first_and_last(sales: Timeline) -> tuple[np.ndarray, np.ndarray]:
    """Each item's first and last sale, as places among the distinct times."""
    times, items = sales.shares_so_far[0], sales.visits.indices
    at = sales.visits.by_entry(np.searchsorted(times, sales.times))
    first, last = np.full(sales.n_items, len(times) - 1), np.zeros(sales.n_items, np.intp)
    np.minimum.at(first, items, at)
    np.maximum.at(last, items, at)
    return first, last


def silence(sales: Timeline) -> np.ndarray:
    """The share of all events that came after each item's last sale."""
    return (1 - sales.shares_so_far[1][_first_and_last(sales)[1]]).clip(0)


def _retired(sales: Timeline, period: float) -> np.ndarray:
    """Had it sold steadily since its first sale, so long a silence would be very unlikely.

    Time is measured by the shop's own traffic, so a quiet season retires nothing.
    """
    (times, shares), (first, last) = sales.shares_so_far, _first_and_last(sales)
    in_a_period = 1 - np.interp(sales.now - period, times, shares)
    on_sale = (shares[last] - shares[first] + in_a_period).clip(1e-9)
    # One customer who came back for it says little of a rate.
    customers = np.bincount(sales.pairs.amounts.indices, minlength=sales.n_items)
    # Where most items sell all the time, even one that sold once is expected to sell again.
    expected = np.maximum(customers - 1, PRIOR_SHARE * np.median(customers[customers > 0]))
    chance = (on_sale / (on_sale + 1 - shares[last])) ** (expected * (customers > 0))
    return (times[last] < sales.now - LEAST_SILENCE * period) & (chance < RETIRING_CHANCE)


def purchases(timeline: Timeline) -> Timeline:
    marks = timeline.bought
    return timeline.where(marks) if marks is not None and marks.any() else timeline


def repeat_share(timeline: Timeline) -> float:
    """Of what returning users bought in the latest period, the part that they had bought before."""
    sales = purchases(timeline)
    is_return = np.diff(sales.users, prepend=-1) == 0
    counted = sales.visits.by_entry(is_return & (sales.times > sales.now - sales.period))
    return float(sales.is_repeat[counted].mean()) if counted.any() else 0.0


def trends_of(timeline: Timeline) -> Trends | None:
    sales = purchases(timeline)
    if not (sales.has_calendar and sales.has_order):
        return None
    recent = faded_sales(sales, sales.period, BESTSELLER_HALF_LIFE)
    shares = (recent / recent.sum()).astype(np.float32)
    # A film that no one has rated for years can still be watched.
    retired = _retired(sales, sales.period) & (not sales.rated)
    return Trends(shares, _rising(sales, sales.period), retired)
