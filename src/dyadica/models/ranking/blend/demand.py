"""Recent and rising demand: what multiplies an item's score, whoever it is for."""

from dataclasses import dataclass

import numpy as np

from dyadica.models.ranking.timeline import Timeline
from dyadica.models.ranking.trends import faded_sales, missed_sales, purchases

SALES_HALF_LIVES = 0.15, 0.7, 4.0  # periods
NEW_CUSTOMERS_HALF_LIVES = 0.3, 2.0
LEAST_SALES = 0.05
MISSED_SALES = 5.0  # so many are no longer chance
# The powers that a regression starts from. They favour what sells better now than it used to.
TIMED_POWERS = 0.05, 0.5, -0.35, 0.0, 0.0, 0.0
POWERS = -0.05, 0.0
TERMS = len(TIMED_POWERS) + len(POWERS)
UNKNOWN_PROSPECTS, LEAST_PROSPECTS = 0.5, 0.02
WIDEST_RANGE = 14.0  # of the gains' logarithms


def prospects(timeline: Timeline, period: float) -> float:
    """How an item that has not sold yet is likely to sell, beside one that has.

    It is judged by those that had not a period ago, so a catalogue of dead stock gets little.
    """
    if not timeline.has_order:
        return UNKNOWN_PROSPECTS
    visits = timeline.visits
    is_late = visits.by_entry(timeline.times > timeline.now - period)
    late, early = (
        np.bincount(visits.indices, marks, timeline.n_items) for marks in (is_late, ~is_late)
    )
    usual = late[early > 0].mean() + 1e-9 if early.any() else 1.0
    untried = np.append(late[early == 0], usual)
    return float(np.clip(untried.mean() / usual, LEAST_PROSPECTS, 1))


@dataclass(frozen=True)
class Demand:
    logarithms: np.ndarray  # items x terms

    @classmethod
    def of(cls, timeline: Timeline, period: float) -> "Demand":
        sales = purchases(timeline)
        items = sales.n_items
        customers = np.bincount(sales.pairs.amounts.indices, minlength=items)
        timed = [np.ones(items)] * len(TIMED_POWERS)
        if sales.has_order:
            is_first = np.zeros(sales.visits.nnz, bool)
            is_first[sales.pairs.first_entries] = True
            first_sales = sales.where(is_first)
            timed = [faded_sales(sales, period, life) for life in SALES_HALF_LIVES]
            timed += [faded_sales(first_sales, period, life) for life in NEW_CUSTOMERS_HALF_LIVES]
            timed.append(1 + missed_sales(sales, period) / MISSED_SALES)
        visits_a_customer = (np.bincount(sales.visits.indices, minlength=items) + 1) / (
            customers + 1
        )
        terms = [*(each + LEAST_SALES for each in timed), customers + 0.5, visits_a_customer]
        logarithms = np.log(np.column_stack(terms))
        return cls((logarithms - logarithms.mean(axis=0)).astype(np.float32))

    def gains(self, powers: np.ndarray) -> np.ndarray:
        exponents = self.logarithms @ powers.astype(np.float32)
        return np.exp((exponents - exponents.max()).clip(-WIDEST_RANGE))
