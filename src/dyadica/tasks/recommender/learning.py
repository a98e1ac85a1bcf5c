"""A recommender's parts, learned from interactions that are in memory or lie in groups."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from dyadica.io.interactions.matrix import Interactions
from dyadica.models.fitting import Fit
from dyadica.models.ranking import association
from dyadica.models.ranking.base import Ranker, item_totals, shares_of, strengths
from dyadica.models.ratings.base import RatingSolver
from dyadica.models.ratings.pmf import BiasSolver
from dyadica.store import spool


def _each(data: Any, function: Callable[[Interactions], Any]) -> Iterable[Any]:
    return [function(data)] if isinstance(data, Interactions) else data.map(function)


def _totals(group: Interactions) -> np.ndarray:
    return np.stack([item_totals(X) for X in (group.taken, strengths(group.taken))])


def _rows(solver: RatingSolver, fit: Any, group: Interactions) -> np.ndarray:
    """A fit on groups brings no row factors back, so they are worked out again."""
    return fit.W if len(fit.W) else replace(solver, device="cpu").transform(group.values, fit)


@dataclass(frozen=True)
class _UserParts:
    ranker: Ranker
    learned: dict[str, Any]
    rater: tuple[RatingSolver, Fit] | None
    biases: Fit | None

    def __call__(self, group: Interactions) -> dict[str, Any]:
        parts = {
            "user.ids": group.user_ids.to_frame("id"),
            "user.values": group.values,
            "user.likes": group.likes,
            "user.times": None if group.times is None else group.times.to_frame("date"),
            "user.baskets": group.baskets,
            "user.W": self.ranker.embed(strengths(group.taken), self.learned),
        }
        if self.rater is not None and self.biases is not None:
            own = replace(self.biases, W=_rows(BiasSolver(), self.biases, group))
            parts |= {"user.rater": _rows(*self.rater, group), "user.biases": BiasSolver.of(own)[1]}
        return parts


def learn(
    data: Any, ranker: Ranker, rater: RatingSolver | None, seed: int, shared: dict[str, Any]
) -> tuple[dict[str, Any], list[float] | None]:
    """The parts, and the lowest, mean and highest rating. `shared` goes to the ranker."""
    in_memory = isinstance(data, Interactions)
    device = "cpu" if in_memory else getattr(ranker, "device", "cpu")
    learned = ranker.fit(data.taken, seed, shared)
    bought, strong = reduce(np.add, _each(data, _totals))
    titles = {} if data.titles is None else {"title": data.titles}
    parts = {f"ranker.{name}": part for name, part in learned.items()} | {
        "items": pl.DataFrame({"id": data.item_ids} | titles),
        "popularity": shares_of(bought),
        "subjects": association.subjects(data.taken, strong, seed, device),
    }
    users, scale = _UserParts(ranker, learned, None, None), None
    if rater is not None:
        fit = rater.fit(data.values, seed, verbose=shared["verbose"])
        biases = BiasSolver(device=device).fit(data.values)
        mean, _, parts["item_biases"] = BiasSolver.of(biases)
        parts |= {f"rater.learned.{name}": value for name, value in fit.learned.items()}
        parts |= {"rater.H": fit.H, "rater.losses": np.array(fit.losses)}
        users = replace(users, rater=(rater, fit), biases=biases)
        scale = [data.rating_scale.low, mean, data.rating_scale.high]
    return parts | (users(data) if in_memory else spool.stacked(data.map(users))), scale
