"""What a fitted recommender holds."""

from collections.abc import Mapping
from functools import cached_property
from types import NoneType
from typing import Literal

import numpy as np
import polars as pl

from dyadica import schema
from dyadica.engine.devices import Device
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import TINY, product
from dyadica.io.interactions.log import EVENTS, EventLog
from dyadica.io.interactions.matrix import Interactions, times_of
from dyadica.messages import InputError, say, silenced
from dyadica.models.fitting import Fit
from dyadica.models.ranking.association import Likeness, unit_rows
from dyadica.models.ranking.base import Learned, Ranker, strengths
from dyadica.models.ranking.preferences import as_counts
from dyadica.models.ranking.scorers import NeighbourScorer, Scorer
from dyadica.models.ranking.sharing import LEAST_USERS
from dyadica.models.ranking.timeline import Timeline
from dyadica.models.ratings.base import RatingSolver
from dyadica.models.registry import RANKERS, RATERS
from dyadica.schema import (
    Array,
    Column,
    Component,
    Matrix,
    Size,
    Table,
    deferred,
    factors,
    private,
    public,
)
from dyadica.tasks.base import TaskState, needed
from dyadica.tasks.origin import Settings, names_a_place
from dyadica.tasks.recommender.directory import Directory
from dyadica.tasks.recommender.items.catalogue import Catalogue
from dyadica.tasks.recommender.items.meanings import Meanings
from dyadica.tasks.recommender.items.offer import Offer
from dyadica.tasks.recommender.timelines import timeline_of

ITEMS = Table("items", {"id": Column("ids"), "title": Column("cells", blanks=True, optional=True)})
TRIALS = Table(
    "trials", dict.fromkeys(("job", "model", "metric", "value", "chosen"), Column("cells"))
)


class RankerFit(Component):
    name: str = public()
    settings: Settings = public()
    learned: Learned = public(schema.Learned())

    def on(self, device: Device) -> Ranker:
        return RANKERS.build(self.name, self.settings | {"device": device})

    @cached_property
    def model(self) -> Ranker:
        return self.on("cpu")

    def declared_by_model(self) -> Mapping[str, schema.Declaration]:
        return {"learned": schema.Learned(self.model.learns, "items")}

    def is_consistent(self, sizes: schema.Sizes) -> bool:
        return self.model.sizes_agree(sizes) and not names_a_place(self.settings)

    def scorer(self, repeat: bool, device: Device = "cpu") -> Scorer:
        if device != "cpu":
            return self.on(device).scorer(self.learned, repeat)
        return self._scorers[repeat]

    @cached_property
    def _scorers(self) -> tuple[Scorer, Scorer]:
        return self.model.scorer(self.learned, False), self.model.scorer(self.learned, True)


class RaterFit(Component):
    name: str = public()
    settings: Settings = public()
    scale: tuple[float, float, float] = public()  # the lowest, mean and highest rating
    H: np.ndarray = public(factors("items item_width"))
    learned: dict[str, np.ndarray] = public(schema.Learned())
    losses: np.ndarray = public(Array("iterations"))
    item_biases: np.ndarray = public(Array("items"))
    W: np.ndarray | None = private(factors("users user_width"))
    user_biases: np.ndarray | None = private(Array("users"))

    def on(self, device: Device) -> RatingSolver:
        return RATERS.build(self.name, self.settings | {"device": device})

    @cached_property
    def model(self) -> RatingSolver:
        return self.on("cpu")

    def for_solver(self) -> Fit:
        return Fit(self.H, needed(self.W), self.learned)

    def declared_by_model(self) -> Mapping[str, schema.Declaration]:
        return {"learned": schema.Learned(self.model.learns, "items")}

    def is_consistent(self, sizes: schema.Sizes) -> bool:
        packed = not self.has("W") or self.model.widths_agree(
            sizes["item_width"], sizes["user_width"], sizes
        )
        return packed and not names_a_place(self.settings)


class Histories(Component):
    """The event log, and the model's merged view of it, which is what queries read."""

    rated: bool = private()
    ids: pl.DataFrame = private(Table("users", {"id": Column("ids")}))
    events: pl.DataFrame = private(EVENTS)
    values: Sparse = private(Matrix("users items entries"))
    likes: np.ndarray | None = private(Array("entries", "bool"))  # which ratings are endorsements
    baskets: Sparse | None = private(Matrix("baskets items", least=0))
    buyers: np.ndarray | None = private(Array("baskets", "int32", least=-1, below="users"))
    W: np.ndarray = private(factors("users k"))
    unrated: Sparse | None = private(Matrix("users items", least=0))  # seen, and not rated
    bought: Sparse | None = private(Matrix("users items", least=0))  # if there are other events too
    profiles: Sparse | None = private(Matrix("users sources"))  # if the ranker reads events

    def declared_by_model(self) -> Mapping[str, schema.Declaration]:
        return {} if self.rated else {"values": Matrix("users items entries", least=1e-10)}

    @cached_property
    def counts(self) -> Sparse:
        """What rankers learn from."""
        return as_counts(self.values, self.likes)

    @property
    def purchases(self) -> Sparse:
        """Where nothing was bought, as in a log of views, all that was taken counts."""
        return self.bought if self.bought is not None and self.bought.nnz else self.counts

    @property
    def shopping_baskets(self) -> Sparse:
        """The orders, or else each user's purchases as one."""
        return self.baskets if self.baskets is not None and self.baskets.nnz else self.purchases

    def seen(self, rows: np.ndarray | slice) -> Sparse:
        """The items that these users have bought, or have seen with or without a rating."""
        if not self.rated:
            return self.purchases[rows]
        if self.unrated is None:
            return self.values[rows]
        rated = self.values[rows]
        marks = rated.with_values(np.ones(rated.nnz, np.float32)).to_scipy()
        return Sparse.from_scipy(marks + self.unrated[rows].to_scipy())


class ItemTrends(Component):
    """What the dates say of each item."""

    shares: np.ndarray = public(factors("items", 0))  # of recent sales
    rising: np.ndarray = public(Array("items", "bool"))
    retired: np.ndarray = public(Array("items", "bool"))


class RecommenderState(TaskState):
    n_users: int = public(Size("users"))
    n_items: int = public(Size("items"))
    n_entries: int = public(Size("entries", least=0))
    date_format: str | None = public()
    items: pl.DataFrame = public(ITEMS)
    popularity: np.ndarray = public(factors("items", 0))
    subjects: np.ndarray = public(Array("items subjects", "float32", -1.001, 1.001))
    likeness: Literal["cosine", "above chance"] = public()  # format 1 has the former
    related: Sparse | None = public(Matrix("items items"))  # in place of the histories
    ranker: RankerFit = public()
    rater: RaterFit | None = public()
    trials: pl.DataFrame | None = public(TRIALS)
    histories: Histories | None = private()
    n_withheld: int = public(Size("withheld", least=0), default_factory=int)  # too rare to hand on
    trends: ItemTrends | None = public(default_factory=NoneType)
    catalogue: Catalogue | None = public(default_factory=NoneType)
    offer: Offer | None = public(default_factory=NoneType)
    features: Sparse | None = public(Matrix("items features"), default_factory=NoneType)
    title_words: Sparse | None = public(Matrix("items title_words"), default_factory=NoneType)
    meanings: Meanings | None = public(default_factory=NoneType)

    @property
    def holds_data(self) -> bool:
        return self.histories is not None

    def is_consistent(self, sizes: schema.Sizes) -> bool:
        histories = self.histories
        return histories is None or (
            histories.rated == histories.has("likes") == (self.rater is not None)
            and histories.has("profiles") == self.ranker.model.reads_events
        )

    @cached_property
    def retired(self) -> np.ndarray | None:
        """Marks the items that have stopped selling, if any have."""
        return (
            self.trends.retired if self.trends is not None and self.trends.retired.any() else None
        )

    @cached_property
    def bestsellers(self) -> Scorer:
        """For a visitor of whom nothing is known. With dates, they are the current ones."""
        return NeighbourScorer.of_offsets(
            self.popularity if self.trends is None else self.trends.shares
        )

    @cached_property
    def timeline(self) -> Timeline:
        with silenced():
            return timeline_of(self.interactions)

    def loss_curves(self) -> dict[str, np.ndarray]:
        curves = {}
        if "losses" in self.ranker.model.learns:
            curves["Convergence of the ranking model"] = self.ranker.learned["losses"]
        if self.rater is not None:
            curves["Convergence of the rating model"] = self.rater.losses
        return curves

    @cached_property
    def item_directory(self) -> Directory:
        return Directory("item", self.items)

    def find_item(self, name: object) -> int | None:
        """Where rare items were withheld, one that is missing may be real, and is no error."""
        place = self.item_directory.find(name, required=self.n_withheld == 0)
        if place < 0:
            suggestion = self.item_directory.suggestion(name)
            say("item_withheld", item=repr(name), least=LEAST_USERS, suggestion=suggestion)
        return place if place >= 0 else None

    def find_items(self, names: list[object], fallback: bool = False) -> np.ndarray:
        """Unknown items are passed over, unless all are and there is no `fallback`."""
        if fallback:
            return self.item_directory.find_exactly(names)
        if not names:
            raise InputError("The list of items is empty.")
        found = self.item_directory.find_each(names) if len(names) > 1 else np.zeros(0, np.int64)
        if len(found) == 0 and (first := self.find_item(names[0])) is not None:
            return np.array([first])
        return found

    @cached_property
    def user_directory(self) -> Directory:
        return Directory("user", needed(self.histories).ids)

    @cached_property
    def item_likeness(self) -> Likeness:
        if self.histories is None:
            nobody = Sparse.blank((1, self.n_items))
            return Likeness(nobody, self.subjects)
        return Likeness(strengths(self.histories.counts), self.subjects, self.likeness != "cosine")

    def alike(self, item: int) -> np.ndarray:
        """Each item's score for `related`, or -inf."""
        if self.related is None:
            return self.item_likeness.to(item)
        scores, row = np.full(self.n_items, -np.inf, np.float32), self.related[item : item + 1]
        scores[row.indices] = row.data
        return scores

    @cached_property
    def user_likeness(self) -> Likeness:
        X = strengths(needed(self.histories).counts)
        return Likeness(X.T, unit_rows(product(X, self.subjects)), self.likeness != "cosine")

    def _check_has_tastes(self) -> None:
        if not self.ranker.model.has_tastes:
            able = [f'"{name}"' for name in RANKERS.models if RANKERS.build(name, {}).has_tastes]
            raise InputError(f"Only the models {' and '.join(able)} have tastes that can be read.")

    @property
    def tastes(self) -> np.ndarray:
        """Items x tastes."""
        self._check_has_tastes()
        return self.ranker.learned["H"]

    @property
    def taste_mixtures(self) -> np.ndarray:
        """Users x tastes, in rows that sum to 1."""
        self._check_has_tastes()
        W = needed(self.histories).W.astype(np.float64) + TINY
        return W / W.sum(axis=1, keepdims=True)

    @property
    def log(self) -> EventLog:
        users, items = self.user_directory, self.item_directory
        return EventLog(
            users.ids, items.ids, needed(self.histories).events, items.titles, self.date_format
        )

    @property
    def interactions(self) -> Interactions:
        histories = needed(self.histories)
        return Interactions(
            self.user_directory.ids,
            self.item_directory.ids,
            histories.values,
            self.rater is not None,
            deferred(lambda: times_of(self.log)),
            histories.baskets,
            self.item_directory.titles,
            self.date_format,
            log=deferred(lambda: self.log),
            buyers=histories.buyers,
            unrated=histories.unrated,
            bought=histories.bought,
        )
