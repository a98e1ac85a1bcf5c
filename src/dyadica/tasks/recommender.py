"""Recommendations, related items and predicted ratings."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import TINY, best_of, product
from dyadica.io import interactions as reading
from dyadica.io.events import EventOptions, read_events, read_titles
from dyadica.io.interactions import Interactions
from dyadica.messages import (
    DyadicaError,
    check_choice,
    check_integer,
    check_number,
    counted,
    note,
    warn,
)
from dyadica.models.fitting import Fit
from dyadica.models.ranking import association
from dyadica.models.ranking.base import Ranker, popularity, strengths
from dyadica.models.ranking.preferences import as_counts, liked
from dyadica.models.ratings.base import RatingSolver
from dyadica.models.ratings.pmf import BiasSolver, baseline_ratings
from dyadica.tasks import recommender_models as models
from dyadica.tasks.base import Task, as_list, keeps_notes, ragged
from dyadica.tasks.catalogue import Catalogue
from dyadica.tasks.lists import REASONS, Listed, Lister

BATCH_RECOMMENDATIONS = 1_000_000


def _no_rows(rows: int, columns: int) -> Sparse:
    return Sparse(np.zeros(rows + 1), np.zeros(0), np.zeros(0), (rows, columns))


class Recommender(Task):
    """Learn from who took, or rated, what.

    Parameters
    ----------
    model : "auto" chooses on a validation split. Otherwise a ranking model ("popular",
        "neighbours", "als", "svd", "plsa", "nmf") or a rating model ("bias", "pmf", "bpmf", "
        ""gplsa",
        "rbm"). Given ratings, the other job falls to "pmf" or "neighbours".
    random_state : the seed. One seed gives one result.
    verbose : show a progress bar on a terminal.
    **settings : those of the named model, such as `n_components`.
    """

    kind = "recommender"
    _user_data = ("user.",)
    _shapes: ClassVar = {
        "items": ("items",),
        "popularity": ("items",),
        "subjects": ("items",),
        "ranker.H": ("items",),
        "ranker.inward": ("items",),
        "ranker.S": ("items", "items"),
        "rater.H": ("items",),
        "item_biases": ("items",),
        "user.ids": ("users",),
        "user.values": ("users", "items"),
        "user.likes": ("entries",),
        "user.times": ("entries",),
        "user.W": ("users",),
        "user.rater": ("users",),
        "user.biases": ("users",),
    }

    def __init__(
        self,
        model: str = "auto",
        *,
        random_state: int | None = 0,
        verbose: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(random_state, verbose)
        self.model, self.settings = model, settings
        models.build(model, settings)

    @classmethod
    def _from_facts(cls, facts: dict[str, Any]) -> Self:
        for job in filter(None, (facts["ranker"], facts["rater"])):
            models.build(job["name"], job["settings"])
        return cls(facts["model"], random_state=facts["seed"], **facts["settings"])

    def _chosen(self, job: str) -> Any:
        record = self.facts[job]
        if record is None:
            return None
        device = (
            {"device": self.settings["device"]}
            if "device" in self.settings and record["name"] == self.model
            else {}
        )
        return self._cached(job, lambda: models.build(record["name"], record["settings"] | device))

    @keeps_notes
    def fit(self, source: Any, *, titles: Any = None, **options: Any) -> Self:
        """Fit to what `read_interactions(source, **options)` reads.

        `titles` names the items: a file or frame with an item and a title column, or a dict.
        """
        data = _with_titles(reading.read_interactions(source, **options), titles, options)
        likes = liked(data.values) if data.rated else None
        named, ratings = (
            models.build(self.model, self.settings),
            data.values if data.rated else None,
        )
        self._learn(
            data,
            likes,
            *models.settle(named, as_counts(data.values, likes), ratings, self.random_state),
        )
        return self

    def _learn(
        self,
        data: Interactions,
        likes: np.ndarray | None,
        ranker: Ranker,
        rater: RatingSolver | None,
        trials: pl.DataFrame | None,
        start: np.ndarray | None = None,
    ) -> None:
        counts, seed = as_counts(data.values, likes), self.random_state
        learned = ranker.fit(
            counts, seed, {"verbose": self.verbose} | ({} if start is None else {"start": start})
        )
        items = pl.DataFrame(
            {"id": data.item_ids} | ({} if data.titles is None else {"title": data.titles})
        )
        parts = {f"ranker.{name}": part for name, part in learned.items()} | {
            "items": items,
            "popularity": popularity(counts),
            "subjects": association.subjects(strengths(counts), seed),
            "trials": trials,
            "user.ids": data.user_ids.to_frame("id"),
            "user.values": data.values,
            "user.likes": likes,
            "user.times": None if data.times is None else data.times.to_frame("date"),
            "user.baskets": data.baskets,
            "user.W": ranker.embed(strengths(counts), learned),
        }
        facts: dict[str, Any] = {
            "model": self.model,
            "settings": {k: v for k, v in self.settings.items() if k != "device"},
        }
        facts |= {
            "ranker": models.recorded(ranker),
            "rater": models.recorded(rater),
            "date_format": data.date_format,
        }
        facts |= dict(
            zip(("users", "items", "entries"), (*data.values.shape, len(data)), strict=True)
        )
        if rater is not None:
            fit = rater.fit(data.values, seed, verbose=self.verbose)
            mean, parts["user.biases"], parts["item_biases"] = BiasSolver().biases_of(data.values)
            parts |= {f"rater.learned.{name}": value for name, value in fit.learned.items()}
            parts |= {"rater.H": fit.H, "user.rater": fit.W}
            facts["scale"] = [float(data.values.data.min()), mean, float(data.values.data.max())]
        self._become(facts, parts)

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

    @keeps_notes
    def update(
        self, source: Any, *, titles: Any = None, date_format: str | None = None, **options: Any
    ) -> Self:
        """Add users, items and events, and refit the chosen models. Tastes keep their numbers."""
        old = self.interactions
        numbers = old.user_ids.cast(pl.Int64, strict=False).drop_nulls().to_numpy()
        if isinstance(source, Interactions):
            events, new = source.events(), source
        else:
            events = read_events(source, EventOptions(**options), int(numbers.max(initial=0)) + 1)
            new = None
        data = _with_titles(reading.extended(old, events, new, date_format), titles, options)
        ranker, start = self._chosen("ranker"), None
        if ranker.name in ("plsa", "nmf"):
            H = self._part("ranker.H")
            start = np.tile(H.mean(axis=0) / 10, (len(data.item_ids), 1))
            start[reading.places(data.item_ids, old.item_ids).to_numpy()] = H + 1e-3 / len(H)
        trials = self._parts.get("trials")
        self._learn(
            data,
            liked(data.values) if data.rated else None,
            ranker,
            self._chosen("rater"),
            trials,
            start,
        )
        note(f"The model now has {data.summary()}.")
        return self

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

    def _find_items(self, names: Any) -> np.ndarray:
        """Several items by id or title. Unknown ones are named, and are an error if all are."""
        names = as_list(names)
        found = self._items.places(names).copy()
        for at in np.flatnonzero(found < 0)[:1000]:
            found[at] = self._items.find(names[at], required=False)
        unknown = [name for name, place in zip(names, found, strict=True) if place < 0]
        if unknown:
            listed = ", ".join(map(repr, unknown[:10])) + (", ..." if len(unknown) > 10 else "")
            warn(
                f"Passed over {counted(len(unknown), 'unknown item')}: "
                f"{listed}.{self._items.suggestion(unknown[0])}"
            )
        return found[found >= 0]

    def _lister(self, n: int, allow: Any, deny: Any, damp: float, because: bool) -> Lister:
        check_integer("n", n)
        check_number("damp", damp, 0, 2)
        allowed = None
        if allow is not None or deny is not None:
            allowed = np.full(self.facts["items"], allow is None)
            allowed[self._find_items(() if allow is None else allow)] = True
            allowed[self._find_items(() if deny is None else deny)] = False
        learned = self._cached("learned", lambda: self._parts.under("ranker."))
        lister = Lister(
            self._chosen("ranker"),
            learned,
            self._part("popularity"),
            n,
            allowed,
            REASONS * bool(because),
        )
        return lister.damped(damp) if damp else lister

    def _frame(self, users: pl.Series, listed: Listed) -> pl.DataFrame:
        items = self._items
        columns = {"user": users.gather(listed.rows), **items.columns(listed.items)}
        columns |= {
            "score": pl.Series(listed.scores.astype(np.float64)),
            "because": ragged(items.ids, listed.reasons),
        }
        if items.titles is not None:
            columns["because_titles"] = ragged(
                self._cached("labels", items.labels),
                listed.reasons,
            )
        return pl.DataFrame(columns | {"fallback": pl.Series(listed.fallback)})

    def recommend(
        self, users: Any = None, n: int = 10, *, items: Any = None, **options: Any
    ) -> pl.DataFrame:
        """The best n items for some users, for all of them, or for someone new who has `items`.

        Columns: `user`, `item`, `score`, `because` (the past items that added most to the score)
        and `fallback`, with `title` and `because_titles` if the model has titles. A single unknown
        user is an error. In a batch, an unknown user gets the most popular items with `fallback`
        set, as does anyone who liked nothing.

        Options
        -------
        allow, deny : only these items, and never these.
        repeat : also recommend what the user already has.
        damp : from 0; at 1, scores are divided by popularity, which favours the long tail.
        because : False skips working out the reasons.
        """
        return pl.concat(self.recommend_batches(users, n, items=items, **options), rechunk=False)

    def recommend_batches(
        self,
        users: Any = None,
        n: int = 10,
        *,
        items: Any = None,
        allow: Any = None,
        deny: Any = None,
        repeat: bool = False,
        damp: float = 0.0,
        because: bool = True,
    ) -> Iterator[pl.DataFrame]:
        """`recommend` as a series of frames, so that all users fit in bounded memory."""
        lister, width = self._lister(n, allow, deny, damp, because), self.facts["items"]
        if items is not None:
            if users is not None:
                raise DyadicaError("Give users or items, not both.")
            if not (items := as_list(items)):
                raise DyadicaError("The list of items is empty.")
            found: Any = self._find_items(items) if len(items) > 1 else []
            held, times = np.unique(
                found if len(found) else [self._items.find(items[0])], return_counts=True
            )
            history = Sparse(np.array([0, len(held)]), held, times, (1, width))
            yield self._frame(
                pl.Series([None], dtype=pl.String),
                lister.lists(history, None if repeat else history),
            )
            return
        ids, rows = self._users.ids, np.arange(self.facts["users"])
        if users is not None:
            users = as_list(users)
            rows = (
                self._users.places(users)
                if len(users) != 1
                else np.array([self._users.find(users[0])])
            )
            ids = ids.gather(rows) if (rows >= 0).all() else _as_given(users, ids.dtype)
            if unknown := int((rows < 0).sum()):
                warn(f"{counted(unknown, 'unknown user')} got the most popular items.")
        step = max(1, BATCH_RECOMMENDATIONS // min(n, width))
        for first in range(0, max(len(rows), 1), step):
            part = rows[first : first + step]
            counts, seen = self._counts[part], self._part("user.values")[part]
            yield self._frame(
                ids.slice(first, step),
                lister.lists(counts, None if repeat else seen, self._part("user.W")[part]),
            )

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

    def predict(self, users: Any, items: Any) -> pl.DataFrame:
        """`user`, `item`, `rating` and `fallback` for each pair. One user or item goes with all.

        A single pair with an unknown id is an error. In a batch, such a pair gets the mean plus the
        bias of whichever side is known, with `fallback` set. Under "bpmf", `low` and `high` bound
        the rating with probability 0.9.
        """
        rater = self._chosen("rater")
        if rater is None:
            raise DyadicaError("This model was fitted without ratings, so it cannot predict them.")
        users, items = (
            ids if isinstance(ids, pl.Series) else as_list(ids) for ids in (users, items)
        )
        if len(users) != len(items) and 1 not in (len(users), len(items)):
            raise DyadicaError(f"There are {len(users)} users for {len(items)} items.")
        if len(users) == len(items) == 1:
            users, items = (
                [self._users.ids[self._users.find(users[0])]],
                [self._items.ids[self._items.find(items[0])]],
            )
        rows, columns = np.broadcast_arrays(self._users.places(users), self._items.places(items))
        known, (low, mean, high) = (rows >= 0) & (columns >= 0), self.facts["scale"]
        ratings = baseline_ratings(
            mean, self._part("user.biases"), self._part("item_biases"), rows, columns
        )
        fit = Fit(
            self._part("rater.H"), self._part("user.rater"), self._parts.under("rater.learned.")
        )
        ratings[known] = rater.predict(fit, fit.W, rows[known], columns[known])
        if not known.all():
            warn(
                f"{counted(int((~known).sum()), 'pair')} with an unknown user or item got the "
                "baseline."
            )
        given = {
            noun: _as_given(ids, own.ids.dtype)
            for noun, ids, own in (("user", users, self._users), ("item", items, self._items))
        }
        result = {
            noun: ids if len(ids) == len(rows) else ids.new_from_index(0, len(rows))
            for noun, ids in given.items()
        }
        if self._items.titles is not None:
            result["title"] = self._items.titles.gather(pl.Series(columns).replace(-1, None))
        result["rating"] = pl.Series(ratings.clip(low, high))
        if hasattr(rater, "half_widths"):
            reach = np.where(known, rater.half_widths(fit, rows, columns, 0.9), high - low)
            result |= {
                "low": pl.Series((ratings - reach).clip(low, high)),
                "high": pl.Series((ratings + reach).clip(low, high)),
            }
        return pl.DataFrame(result | {"fallback": pl.Series(~known)})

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

    def trials(self) -> pl.DataFrame:
        """What "auto" tried on its validation split: `job`, `model`, `metric`, `value`, `chosen`."""
        if self.facts and "trials" not in self._parts:
            raise DyadicaError("This model was not chosen by a search.")
        return self._part("trials")

    def _summary(self) -> dict[str, Any]:
        facts, rater = self.facts, self._chosen("rater")
        return {
            "recommends by": models.described(self._chosen("ranker")),
            "predicts by": "nothing: no ratings" if rater is None else models.described(rater),
            "users": f"{facts['users']:,}",
            "items": f"{facts['items']:,}",
            "pairs" if rater is None else "ratings": f"{facts['entries']:,}",
            "holds your data": "yes: user ids and their histories"
            if self.holds_data
            else "no, only the items",
        }


def _as_given(ids: Any, dtype: pl.DataType) -> pl.Series:
    """Ids that may be unknown, in the model's own type if they all fit it."""
    series = pl.Series(ids, strict=False)
    typed = series.cast(dtype, strict=False)
    return typed if typed.cast(pl.String).equals(series.cast(pl.String)) else series


def _with_titles(data: Interactions, titles: Any, options: dict[str, Any]) -> Interactions:
    if titles is None:
        return data
    table = read_titles(titles, options.get("encoding", "utf-8"))
    found = reading.titles_for(data.item_ids, table["item"], table["title"])
    if found.is_null().all():
        raise DyadicaError(
            "None of the titles is for an item in the data: they have ids such as "
            f"{table['item'].first()!r}, and the data {data.item_ids[0]!r}."
        )
    found = found if data.titles is None else found.fill_null(data.titles)
    if found.has_nulls():
        warn(f"No title for {counted(found.null_count(), 'item')}.")
    return replace(data, titles=found)
