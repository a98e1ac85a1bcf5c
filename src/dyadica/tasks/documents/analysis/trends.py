"""Topics over time: their shares by period, and which of them rise, fall or peak."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from dyadica.models.inference import slopes
from dyadica.models.inference.sample import Sample, power_sums, ratio
from dyadica.models.inference.shares import Estimate, GroupShares
from dyadica.models.inference.significance import LEVEL, holm
from dyadica.tasks.documents.analysis.coding import Coding, findings, interval_columns
from dyadica.tasks.documents.analysis.periods import dates_of, period_starts

if TYPE_CHECKING:
    from dyadica.tasks.documents.task import DocumentTask

LEAST_FOR_PEAK = 10  # documents, unless most periods have fewer or the peak is clear


class Dated:
    """The documents that have a date and a group, and what holds for any length of period."""

    def __init__(self, task: "DocumentTask", date_format: str | None) -> None:
        self.coding = Coding.of_fit(task)
        dates = dates_of(task.state.document_table, date_format)
        self.rows = self.coding.rows_among(dates.is_not_null().to_numpy())
        self.dates = dates.gather(self.rows)

    @cached_property
    def sample(self) -> Sample:
        return self.coding.sample(self.rows)

    @cached_property
    def drifts(self) -> dict[str, pl.Series | np.ndarray]:
        """Each group's `trend`, and its shares of the `earlier` and the `later` half."""
        ranks = slopes.midranks(self.dates.to_physical().to_numpy())
        direction, p = slopes.rank_test(self.sample, ranks)
        p = np.minimum(2 * holm(p), 1)
        sums = power_sums(self.sample.weights, (ranks > 0.5).astype(np.int64), 2, 1)
        earlier, later = ratio(sums[1], sums[0], np.nan)
        # A topic that peaks at one end and again in the middle can drift against its halves.
        direction = np.where(direction * (later - earlier) > 0, direction, 0)
        return {
            "trend": findings(direction, p, "rising", "falling"),
            "earlier": pl.Series(earlier, nan_to_null=True),
            "later": pl.Series(later, nan_to_null=True),
            "p": p,
        }


class OverTime:
    def __init__(self, dated: Dated, period: str) -> None:
        self._dated = dated
        starts, self.period = period_starts(dated.dates, period)
        days = starts.to_physical().to_numpy()
        used = np.bincount(days - days.min()) > 0
        self._periods = pl.Series(np.flatnonzero(used) + days.min()).cast(pl.Date)
        self._places = (np.cumsum(used) - 1)[days - days.min()]
        self._model = GroupShares(dated.sample, self._places, len(self._periods))

    @cached_property
    def _shares(self) -> Estimate:
        return self._model.shares()

    def shares(self) -> pl.DataFrame:
        coding, periods = self._dated.coding, self._periods
        members = coding.members(self._dated.rows, self._places, len(periods))
        k = len(coding.numbers)
        intervals = interval_columns("share", self._shares)
        table = {
            "period": periods.gather(np.repeat(np.arange(len(periods)), k)),
            coding.task.group: np.tile(coding.numbers, len(periods)),
            "share": intervals.pop("share"),
            "documents": np.repeat(members.sum(axis=1), k),
            **intervals,
            "members": members.reshape(-1),
        }
        return pl.DataFrame(table)

    def movements(self) -> pl.DataFrame:
        """Drifts and peaks are two families of tests, and each gets half of the level."""
        coding, shares = self._dated.coding, self._shares
        is_above = shares.value > self._model.others().value
        stands_out = is_above & (2 * self._model.corrected_p_values() < LEVEL)
        # The highest share of all would mostly be that of a period with a few documents.
        sizes = np.bincount(self._places)
        is_sizeable = sizes[:, None] >= min(LEAST_FOR_PEAK, np.median(sizes))
        merit = shares.low + is_sizeable + 2 * stands_out
        peaks = merit.argmax(axis=0), np.arange(len(coding.numbers))
        table = {
            coding.task.group: coding.numbers,
            **self._dated.drifts,
            "peak": self._periods.gather(peaks[0]),
            "peak_share": shares.value[peaks],
            "peak_documents": sizes[peaks[0]],
            "clear_peak": stands_out[peaks],
        }
        order = pl.col("trend").replace_strict({"rising": 0, "falling": 1}, default=2)
        change = (pl.col("later") - pl.col("earlier")).abs() * pl.col("trend").is_not_null()
        return pl.DataFrame(table).sort(order, -change.fill_null(0), maintain_order=True)
