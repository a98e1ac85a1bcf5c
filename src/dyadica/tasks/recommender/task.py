"""The recommender's public methods."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
import polars as pl

from dyadica import report as reports
from dyadica.engine.devices import Device
from dyadica.engine.operations import best_of
from dyadica.io.interactions.events import read_events
from dyadica.io.interactions.log import titles_for
from dyadica.io.interactions.matrix import Interactions, read_interactions
from dyadica.io.interactions.options import EventOptions
from dyadica.io.interactions.titles import read_titles
from dyadica.io.interactions.updating import extended
from dyadica.io.tabular.ids import places
from dyadica.io.tabular.pieces import is_streamed
from dyadica.messages import (
    DyadicaError,
    InputError,
    check_choice,
    check_integer,
    check_number,
    say,
)
from dyadica.models.factorisation.als import ALSSolver
from dyadica.models.ranking.base import FitContext, Ranker
from dyadica.models.ranking.lists import REASONS, Lister
from dyadica.models.registry import RANKERS, RATERS
from dyadica.tasks.base import Task, needed
from dyadica.tasks.frames import as_list, ragged
from dyadica.tasks.origin import Origin
from dyadica.tasks.recommender import choices, related
from dyadica.tasks.recommender.anonymity import anonymised
from dyadica.tasks.recommender.learning import learn
from dyadica.tasks.recommender.ratings import predictions
from dyadica.tasks.recommender.recommending import Recommendations, allowed_items
from dyadica.tasks.recommender.state import RecommenderState

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from dyadica.io.interactions.streamed import StreamedInteractions
    from dyadica.report.views.page import Page

Data = TypeVar("Data", Interactions, "StreamedInteractions")


def _with_titles(data: Data, titles: Any, options: Mapping[str, Any]) -> Data:
    if titles is None:
        return data
    table = read_titles(titles, options.get("encoding", "utf-8"))
    found = titles_for(data.item_ids, table["item"], table["title"])
    if found.is_null().all():
        raise InputError(
            "None of the titles is for an item in the data: they have ids such as "
            f"{table['item'].first()!r}, and the data {data.item_ids[0]!r}."
        )
    found = found if data.titles is None else found.fill_null(data.titles)
    if found.has_nulls():
        say("items_without_titles", items=found.null_count())
    return replace(data, titles=found)


def _earlier_tastes(state: RecommenderState, item_ids: pl.Series) -> np.ndarray | None:
    """A start from which tastes keep their numbers."""
    if not state.ranker.model.has_tastes:
        return None
    H = state.tastes
    start = np.tile(H.mean(axis=0) / 10, (len(item_ids), 1))
    start[places(item_ids, state.item_directory.ids).to_numpy()] = H + 1e-3 / len(H)
    return start


class Recommender(Task):
    """Learn from who took, or rated, what.

    Parameters
    ----------
    model
        "auto" chooses on a validation split. Otherwise a ranking model ("popular", "neighbours",
        "als", "svd", "plsa", "nmf") or a rating model ("bias", "pmf", "bpmf", "gplsa", "rbm").
        Given ratings, the other job falls to "pmf" or "neighbours".
    random_state
        The seed. One seed gives one result.
    verbose
        Show a progress bar on a terminal.
    **settings
        Those of the named model, such as `n_components`.
    """

    kind = "recommender"
    report_options = ("users", "refit")
    state_class = RecommenderState
    state: RecommenderState

    def __init__(
        self,
        model: str = "auto",
        *,
        random_state: int | None = 0,
        verbose: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(model, random_state, verbose, settings)
        self._named = choices.build(model, self.settings)

    @classmethod
    def _unfitted_like(cls, state: RecommenderState) -> Self:
        return cls(state.origin.model, random_state=state.origin.seed, **state.origin.settings)

    def _device_of(self, name: str) -> Device:
        """The device is for the named model, and not for the one that does the other job."""
        return self._device if self.model in ("auto", name) else "cpu"

    @property
    def _ranker(self) -> Ranker:
        ranker = self.state.ranker
        return ranker.model if self._device == "cpu" else ranker.on(self._device_of(ranker.name))

    def fit(
        self, source: Any, *, titles: Any = None, memory: int | str | None = None, **options: Any
    ) -> Self:
        """Fit to what `read_interactions(source, **options)` reads.

        `titles` names the items: a file or frame with an item and a title column, or a dict.
        With `memory`, such as "2GB", files are streamed into blocks on disk and fitted from there.
        On a Dask cluster the workers read the files. Either way, "auto" means "als" and "pmf".
        """
        with self._recording(source, options) as origin:
            if is_streamed(source, self._device, memory):
                self.state = self._fit_streamed(origin, source, titles, memory, options)
                return self
            data = _with_titles(read_interactions(source, **options), titles, options)
            choice = choices.settle(
                self._named, data, self.random_state, self.verbose, self._device
            )
            self.state = learn(origin, data, choice, FitContext(self.random_state, self.verbose))
        return self

    def _fit_streamed(
        self,
        origin: Origin,
        source: Any,
        titles: Any,
        memory: int | str | None,
        options: dict[str, Any],
    ) -> RecommenderState:
        from dyadica.io.interactions.streamed import stream_interactions

        if self._named is not None and not self._named.portable:
            raise InputError(f"The model {self.model!r} needs all its data in memory.")
        k = self.settings.get("n_components") or ALSSolver.default_rank
        with stream_interactions(source, k, self._device, memory, **options) as data:
            choice = choices.portable_pair(self._named, data.rated, self._device)
            context = FitContext(self.random_state, self.verbose)
            return learn(origin, _with_titles(data, titles, options), choice, context)

    def update(
        self, source: Any, *, titles: Any = None, date_format: str | None = None, **options: Any
    ) -> Self:
        """Add users, items and events, and refit. The models and taste numbers stay.

        The model then holds what one fit of all the files would. A file, an order or an event with
        a time of day that it has already is passed over, with a note.
        """
        old, log = self.state, self.state.log
        with self._recording(source, options, old.origin) as origin:
            if isinstance(source, Interactions):
                events, date_format = (
                    source.as_log().with_ids_and_titles(),
                    date_format or source.date_format,
                )
            else:  # baskets without ids are numbered on from the last
                numbers = log.user_ids.cast(pl.Int64, strict=False).drop_nulls().to_numpy()
                reading = EventOptions(**self._update_options(source, options))
                events = read_events(source, reading, int(numbers.max(initial=0)) + 1)
            data = _with_titles(extended(old.interactions, events, date_format), titles, options)
            if titles is None and len(data.as_log().events) == len(log.events):
                return self
            rater = None if old.rater is None else old.rater.on(self._device_of(old.rater.name))
            context = FitContext(
                self.random_state, self.verbose, _earlier_tastes(old, data.item_ids)
            )
            self.state = learn(
                origin, data, choices.Choice(self._ranker, rater, old.trials), context
            )
            say("updated_recommender", summary=data.summary())
        return self

    @property
    def interactions(self) -> Interactions:
        """The data that the model was fitted to."""
        return self.state.interactions

    def recommend(
        self, users: Any = None, n: int = 10, *, items: Any = None, **options: Any
    ) -> pl.DataFrame:
        """The best n items for some users, for all of them, or for someone new who has `items`.

        Columns: `user`, `item`, `score`, `because` (the past items that added most to the score)
        and `fallback`, with `title` and `because_titles` if the model has titles. A single unknown
        user is an error. In a batch, an unknown user gets the most popular items with `fallback`
        set, as does anyone who liked nothing.

        Other Parameters
        ----------------
        allow, deny
            Only these items, and never these, by their ids or whole titles.
        repeat
            Also recommend what the user already has.
        damp
            From 0; at 1, scores are divided by popularity, which favours the long tail.
        because
            False skips working out the reasons.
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
        check_integer("n", n)
        check_number("damp", damp, 0, 2)
        if users is not None and items is not None:
            raise InputError("Give users or items, not both.")
        state = self.state
        allowed = allowed_items(state.item_directory, allow, deny)
        reasons = REASONS if because else 0
        lister = Lister(
            self._ranker, state.ranker.learned, state.popularity, n, allowed, reasons, damp
        )
        lists = Recommendations(state, lister, repeat)
        if items is None:
            yield from lists.for_users(None if users is None else as_list(users))
        else:
            yield lists.for_history(as_list(items))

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
        if together:
            return related.taken_together(self.state, [name], n)
        if of == "user":
            return related.similar_users(self.state, name, n)
        return related.also_taken(self.state, [name], n)

    def predict(self, users: Any, items: Any) -> pl.DataFrame:
        """`user`, `item`, `rating` and `fallback` for each pair. One user or item goes with all.

        A single pair with an unknown id is an error. In a batch, such a pair gets the mean plus the
        bias of whichever side is known, with `fallback` set. Under "bpmf", `low` and `high` bound
        the rating with probability 0.9.
        """
        return predictions(self.state, users, items)

    def tastes(self, n: int = 10) -> pl.DataFrame:
        """Each `taste` with its top `items`, and its `share` of the average user."""
        check_integer("n", n)
        state = self.state
        H, items = state.tastes, state.item_directory
        best = best_of(np.where(H > 0, H, -np.inf).T, n)[0]
        table = {"taste": pl.Series(range(H.shape[1]))}
        if state.holds_data:
            table["share"] = pl.Series(state.taste_mixtures.mean(axis=0))
        table["items"] = ragged(items.ids, best)
        if items.titles is not None:
            table["titles"] = ragged(items.titles, best)
        return pl.DataFrame(table)

    def mixtures(self) -> pl.DataFrame:
        """Each `user`, their main `taste` (null without likes) and `weights`."""
        state = self.state
        weights = state.taste_mixtures
        blank = np.flatnonzero(needed(state.histories).counts.row_lengths == 0)
        taste = pl.Series(weights.argmax(axis=1)).scatter(blank, None)
        lists = pl.Series(weights).arr.to_list()
        return pl.DataFrame({"user": state.user_directory.ids, "taste": taste, "weights": lists})

    def trials(self) -> pl.DataFrame:
        """What "auto" tried on a validation split: `job`, `model`, `metric`, `value`, `chosen`."""
        if self.state.trials is None:
            raise DyadicaError("This model was not chosen by a search.")
        return self.state.trials

    def overview(self) -> pl.DataFrame:
        """The `tastes` of a model that has any, and otherwise `info`."""
        return self.tastes() if self.state.ranker.model.has_tastes else self.info()

    def _state_to_save(self, data: bool) -> RecommenderState:
        return self.state if data or not self.holds_data else anonymised(self.state)

    def _summary(self) -> dict[str, object]:
        state, rater = self.state, self.state.rater
        held = "yes: user ids and their events" if state.holds_data else "no, only the items"
        return {
            "recommends by": RANKERS.describe(state.ranker.model),
            "predicts by": "nothing: no ratings" if rater is None else RATERS.describe(rater.model),
            "users": f"{state.n_users:,}",
            "items": f"{state.n_items:,}",
            "pairs" if rater is None else "ratings": f"{state.n_entries:,}",
            "holds your data": held,
        }

    def _page(self, data: bool, **options: Any) -> "Page":
        return reports.recommender.page(self, data, **options)

    def plot(self) -> "Figure":
        """The same as `plot_long_tail`."""
        return self.plot_long_tail()

    def plot_long_tail(self) -> "Figure":
        """The items by popularity."""
        return reports.recommender.plot_long_tail(self.state)

    def plot_evaluation(self) -> "Figure":
        """The model beside popularity, both fitted again without some held-out pairs."""
        return reports.recommender.plot_evaluation(self.state)

    def plot_tastes(self, n: int = 8) -> "Figure":
        """Bars for the top n items of each of the `tastes`, up to 30 of them."""
        return reports.recommender.plot_tastes(self.state, n)
