"""What sells now: the bestsellers, what is rising, and what has stopped."""

from typing import NamedTuple

import numpy as np

from dyadica.models.ranking.tallies import Greatest
from dyadica.models.ranking.timeline import Activity, Timeline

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


def _faded(sales: Timeline, now: float, half_lives: np.ndarray) -> np.ndarray:
    weights = np.exp2((sales.times - now) / half_lives[:, None])
    visits = sales.visits
    return np.array(
        [np.bincount(visits.indices, visits.by_entry(each), sales.n_items) for each in weights],
        np.float64,
    )


def faded_sales(sales: Activity, period: float, *half_lives: float) -> np.ndarray:
    """A row of each item's visits, in which one counts for half after so many periods."""
    return sales.sum(_faded, sales.now, period * np.array(half_lives))


def _between(sales: Timeline, first: float, last: float) -> np.ndarray:
    marks = sales.visits.by_entry((sales.times > first) & (sales.times <= last))
    return np.bincount(sales.visits.indices[marks], minlength=sales.n_items)


def sales_between(sales: Activity, first: float = -np.inf, last: float = np.inf) -> np.ndarray:
    """Each item's visits after one time, and up to another."""
    return sales.sum(_between, first, last)


def _customers(sales: Timeline) -> np.ndarray:
    return np.bincount(sales.pairs.amounts.indices, minlength=sales.n_items)


def customers_of(sales: Activity) -> np.ndarray:
    return sales.sum(_customers)


def _rising(sales: Activity, period: float) -> np.ndarray:
    """Its share of the latest period is well above that of the few before, and not by chance."""
    start = sales.now - period
    latest = sales_between(sales, start)
    earlier = sales_between(sales, start - EARLIER_PERIODS * period, start)
    expected = (earlier + 1) * latest.sum() / max(earlier.sum(), 1)
    return (latest > RISE * expected) & (latest - expected > RISE_SIGMAS * np.sqrt(expected + 1))


def _extremes(sales: Timeline, sign: int) -> Greatest:
    times = sales.visits.by_entry(sign * sales.times)
    return Greatest.of(sales.visits.indices, times, sales.n_items)


def _place_of_sale(sales: Activity, last: bool) -> np.ndarray:
    """Each item's first or last, among the distinct times. One with none is at the other end."""
    times, sign = sales.shares_so_far[0], 1 if last else -1
    return np.searchsorted(times, sign * sales.sum(_extremes, sign).values).clip(0, len(times) - 1)


def silence(sales: Activity) -> np.ndarray:
    """The share of all events that came after each item's last sale."""
    return (1 - sales.shares_so_far[1][_place_of_sale(sales, last=True)]).clip(0)


def _retired(sales: Activity, period: float) -> np.ndarray:
    """Had it sold steadily since its first sale, so long a silence would be very unlikely.

    Time is measured by the shop's own traffic, so a quiet season retires nothing.
    """
    times, shares = sales.shares_so_far
    first, last = _place_of_sale(sales, last=False), _place_of_sale(sales, last=True)
    in_a_period = 1 - np.interp(sales.now - period, times, shares)
    on_sale = (shares[last] - shares[first] + in_a_period).clip(1e-9)
    # One customer who came back for it says little of a rate.
    customers = customers_of(sales)
    # Where most items sell all the time, even one that sold once is expected to sell again.
    expected = np.maximum(customers - 1, PRIOR_SHARE * np.median(customers[customers > 0]))
    chance = (on_sale / (on_sale + 1 - shares[last])) ** (expected * (customers > 0))
    return (times[last] < sales.now - LEAST_SILENCE * period) & (chance < RETIRING_CHANCE)


def _repeats(sales: Timeline, since: float) -> tuple[int, int]:
    is_return = np.diff(sales.users, prepend=-1) == 0
    counted = sales.visits.by_entry(is_return & (sales.times > since))
    return int(sales.is_repeat[counted].sum()), int(counted.sum())


def repeat_share(activity: Activity) -> float:
    """Of what returning users bought in the latest period, the part that they had bought before."""
    sales = activity.sales
    if not sales.has_returns:
        return 0.0
    repeats, all_bought = sales.sum(_repeats, sales.now - sales.period)
    return repeats / max(all_bought, 1)


def trends_of(activity: Activity) -> Trends | None:
    sales = activity.sales
    if not (sales.has_calendar and sales.has_order):
        return None
    [recent] = faded_sales(sales, sales.period, BESTSELLER_HALF_LIFE)
    shares = (recent / recent.sum()).astype(np.float32)
    # A film that no one has rated for years can still be watched.
    retired = _retired(sales, sales.period) & (not sales.census.rated)
    return Trends(shares, _rising(sales, sales.period), retired)
