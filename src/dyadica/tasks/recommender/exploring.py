"""Related items, similar users, and tastes."""

from typing import Any

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import TINY, best_of, product
from dyadica.messages import (
    DyadicaError,
    check_choice,
    check_integer,
)
from dyadica.models.ranking import association
from dyadica.models.ranking.base import strengths
from dyadica.tasks.base import ragged
from dyadica.tasks.recommender.state import FittedRecommender


def _no_rows(rows: int, columns: int) -> Sparse:
    return Sparse(np.zeros(rows + 1), np.zeros(0), np.zeros(0), (rows, columns))


class Exploring(FittedRecommender):
    def related(
        self, name: Any, n: int = 10, *, together: bool = False, of: str = "item"
    ) -> pl.DataFrame:
        """What those who took an item also took: `item`, `score`. Or, `of` "user", similar users.

        With `together`, what shares a basket with it more often than chance, by strength of
        evidence: `item`, `score`, `baskets`, `support`, `confidence`, `lift`. Without an order
        column, each user's history is one basket.
        """
        check_integer("n", n)
        check_choice("of", of, ("item",) if together else ("item", "user"))
        catalogue, extra = self._items if of == "item" else self._users, {}
        place = catalogue.find(name)
        if together:
            baskets = self._parts.get("user.baskets") or self._counts
            rules = association.rules_from(baskets, place)
            scores, extra = association.strength(rules, place), rules._asdict()
        else:
            scores = self._cached(("likeness", of), lambda: self._likeness(of)).to(place)
        best = best_of(scores[None], n)[0][0]
        best = best[best >= 0]
        return pl.DataFrame(
            catalogue.columns(best)
            | {"score": scores[best].astype(np.float64)}
            | {key: values[best] for key, values in extra.items()}
        )

    def _likeness(self, of: str) -> association.Likeness:
        vectors = self._part("subjects")
        X = strengths(self._counts) if self.holds_data else _no_rows(1, len(vectors))
        if of == "item":
            return association.Likeness(X, vectors)
        return association.Likeness(X.T, association.unit_rows(product(X, vectors)))

    def _taste_factors(self) -> np.ndarray:
        if self._chosen("ranker").name not in ("plsa", "nmf"):
            raise DyadicaError('Only the models "plsa" and "nmf" have tastes that can be read.')
        return self._part("ranker.H")

    def tastes(self, n: int = 10) -> pl.DataFrame:
        """Each `taste` with its top `items`, and its `share` of the average user."""
        check_integer("n", n)
        H = self._taste_factors()
        best = best_of(np.where(H > 0, H, -np.inf).T, n)[0]
        table = {"taste": pl.Series(range(H.shape[1]))}
        if self.holds_data:
            table["share"] = pl.Series(self._mixtures().mean(axis=0))
        table["items"] = ragged(self._items.ids, best)
        return pl.DataFrame(
            table
            | ({} if self._items.titles is None else {"titles": ragged(self._items.titles, best)})
        )

    def _mixtures(self) -> np.ndarray:
        W = self._part("user.W").astype(np.float64) + TINY
        return W / W.sum(axis=1, keepdims=True)

    def mixtures(self) -> pl.DataFrame:
        """Each `user`, their main `taste` (null without likes) and `weights`."""
        self._taste_factors()
        weights, blank = self._mixtures(), pl.Series(self._counts.row_lengths == 0)
        taste = pl.Series(weights.argmax(axis=1)).set(blank, None)
        return pl.DataFrame(
            {"user": self._users.ids, "taste": taste, "weights": pl.Series(weights).arr.to_list()}
        )
