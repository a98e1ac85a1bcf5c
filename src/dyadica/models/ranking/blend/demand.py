"""Recent and rising demand: what multiplies an item's score, whoever it is for."""

from dataclasses import dataclass

import numpy as np

from dyadica.models.ranking.blend.signals import Evidence
from dyadica.models.ranking.timeline import PERIOD_SHARE, Activity, Timeline
from dyadica.models.ranking.trends import (
    customers_of,
    faded_sales,
    sales_between,
    silence,
    trends_of,
)

SALES_HALF_LIVES = 0.15, 0.7, 4.0  # periods
NEW_CUSTOMERS_HALF_LIVES = 0.3, 2.0
LATELY = 2.0
LEAST_SALES = 0.05
MISSED_SALES = 5.0  # so many are no longer chance
# The powers that a regression starts from. They favour what sells better now than it used to.
TIMED_POWERS = 0.05, 0.5, -0.35, 0.0, 0.0, 0.0, 0.0
POWERS = -0.05, 0.0
TERMS = len(TIMED_POWERS) + len(POWERS)
RETIRED_GAIN, LEAST_GAIN = 0.01, 1e-9
WIDEST_RANGE = 14.0  # of the gains' logarithms


def prospects(timeline: Activity, period: float, untried: int) -> float:
    """How one of so many items that have not sold yet is likely to sell, beside one that has.

    They share what went to items that were new in the latest period, or without an order of events
    to those with one sale (Good and Turing). So a catalogue of dead stock gets little.
    """
    sales = sales_between(timeline)
    if timeline.has_order:
        late = sales_between(timeline, timeline.now - period)
        is_new = (late == sales) & (sales > 0)
        usual = late.sum() / np.count_nonzero(sales)
        return min(1.0, float(late[is_new].sum() / usual + 1) / (untried + is_new.sum() + 1))
    usual = sales.sum() / max(np.count_nonzero(sales), 1)
    return min(1.0, float(np.count_nonzero(sales == 1) / max(usual, 1) + 1) / (untried + 1))


def _first_sales(sales: Timeline) -> Timeline:
    is_first = np.zeros(sales.visits.nnz, bool)
    is_first[sales.pairs.first_entries] = True
    return sales.where(is_first)


@dataclass(frozen=True)
class Demand:
    logarithms: np.ndarray  # items x terms

    @classmethod
    def of(cls, timeline: Activity, period: float) -> "Demand":
        sales = timeline.sales
        customers = customers_of(sales)
        timed = [np.ones(sales.n_items)] * len(TIMED_POWERS)
        if sales.has_order:
            lately, *timed = faded_sales(sales, period, LATELY, *SALES_HALF_LIVES)
            timed.extend(
                faded_sales(sales.changed(_first_sales), period, *NEW_CUSTOMERS_HALF_LIVES)
            )
            # An item that is sold out falls silent; so does a rare one that is gone for good.
            silent = silence(sales)
            missed = lately / lately.sum() * silent * sales.census.entries
            timed += [1 + missed / MISSED_SALES, 1 + silent / PERIOD_SHARE]
        visits_a_customer = (sales_between(sales) + 1) / (customers + 1)
        terms = [*(each + LEAST_SALES for each in timed), customers + 0.5, visits_a_customer]
        logarithms = np.log(np.column_stack(terms))
        return cls((logarithms - logarithms.mean(axis=0)).astype(np.float32))

    def gains(self, powers: np.ndarray) -> np.ndarray:
        exponents = self.logarithms @ powers.astype(np.float32)
        return np.exp((exponents - exponents.max()).clip(-WIDEST_RANGE))


def gains_of(
    powers: np.ndarray, evidence: Evidence, calendar: Activity, is_launch: np.ndarray
) -> np.ndarray:
    """For each row of powers. An untried item gets a share of its stand-ins' gain."""
    now = Demand.of(evidence.timeline, evidence.period)
    gains = np.array([now.gains(row) for row in powers])
    if (trends := trends_of(calendar)) is not None:
        gains[:, trends.retired] *= RETIRED_GAIN
    gains[:, evidence.customers == 0] = LEAST_GAIN
    if evidence.untried is not None:
        expected = (evidence.stand_ins.to_scipy() @ gains.T).T
        # A launch is not judged by whatever else lies unsold.
        for group in evidence.untried & is_launch, evidence.untried & ~is_launch:
            if group.any():
                share = prospects(evidence.timeline, evidence.period, int(group.sum()))
                gains[:, group] += share * expected[:, group]
    return gains
