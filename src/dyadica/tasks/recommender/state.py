"""What a fitted recommender holds, and how its queries reach it."""

from typing import Any

import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.io.interactions.matrix import Interactions
from dyadica.io.tabular.columns import as_ids
from dyadica.models.ranking.preferences import as_counts
from dyadica.tasks.base import Task
from dyadica.tasks.recommender import choices
from dyadica.tasks.recommender.catalogue import Catalogue


class FittedRecommender(Task):
    kind = "recommender"

    _user_data = ("user.",)

    model: str
    settings: dict[str, Any]

    def _chosen(self, job: str) -> Any:
        record = self.facts[job]
        if record is None:
            return None
        placed = "device" in self.settings and self.model in ("auto", record["name"])
        device = {"device": self.settings["device"]} if placed else {}
        return self._cached(job, lambda: choices.build(record["name"], record["settings"] | device))

    @property
    def interactions(self) -> Interactions:
        """The data that the model was fitted to."""
        times = self._parts["user.times"]["date"] if "user.times" in self._parts else None
        baskets = self._parts.get("user.baskets")
        rated = self.facts["rater"] is not None
        return Interactions(
            self._users.ids,
            self._items.ids,
            self._part("user.values"),
            rated,
            times,
            baskets,
            self._items.titles,
            self.facts["date_format"],
        )

    @property
    def _users(self) -> Catalogue:
        return self._cached("users", lambda: Catalogue("user", self._part("user.ids")))

    @property
    def _items(self) -> Catalogue:
        return self._cached("items", lambda: Catalogue("item", self._part("items")))

    @property
    def _counts(self) -> Sparse:
        values = self._part("user.values")
        return self._cached(
            "counts",
            lambda: as_counts(values, self._parts["user.likes"] if self.facts["rater"] else None),
        )


def as_given(ids: Any, dtype: pl.DataType) -> pl.Series:
    """Ids that may be unknown, in the model's own type if they all fit it."""
    series = as_ids(pl.Series(ids, strict=False), keep_type=True)
    typed = series.cast(dtype, strict=False)
    return typed if typed.cast(pl.String).equals(series.cast(pl.String)) else series
