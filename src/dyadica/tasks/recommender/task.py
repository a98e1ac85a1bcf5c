"""The recommender's public methods."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from dyadica import report as reports
from dyadica.engine.devices import Device
from dyadica.engine.operations import best_of
from dyadica.io.files import PathLike, replacing
from dyadica.io.interactions.events import read_events
from dyadica.io.interactions.matrix import Interactions, read_interactions
from dyadica.io.interactions.options import EventOptions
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
from dyadica.models.ranking import association
from dyadica.models.ranking.base import FitContext
from dyadica.models.ranking.blend.ranker import Blend
from dyadica.models.ranking.blend.room import Room
from dyadica.models.ranking.lists import REASONS, Lister, damping
from dyadica.models.ranking.timeline import Activity
from dyadica.models.registry import RANKERS, RATERS
from dyadica.store import spool
from dyadica.tasks.base import Task, needed
from dyadica.tasks.frames import as_list, ragged
from dyadica.tasks.origin import Origin
from dyadica.tasks.recommender import choices, related
from dyadica.tasks.recommender.anonymity import anonymised
from dyadica.tasks.recommender.clock import Clock
from dyadica.tasks.recommender.exporting import exported
from dyadica.tasks.recommender.items.describing import Descriptions, described
from dyadica.tasks.recommender.items.filters import allowed_items
from dyadica.tasks.recommender.items.meanings import Meanings
from dyadica.tasks.recommender.learning import is_outgrown, learn, say_habits
from dyadica.tasks.recommender.ratings import predictions
from dyadica.tasks.recommender.recommending import Recommendations, variety_of
from dyadica.tasks.recommender.state import RecommenderState
from dyadica.tasks.recommender.timelines import has_times, on_timelines, timeline_of
from dyadica.text.encoders import source as encoders

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from dyadica.io.interactions.streamed import StreamedInteractions
    from dyadica.report.views.page import Page


def _encoding(options: Mapping[str, Any]) -> str:
    return options.get("encoding", "utf-8")


def _joined(batches: Iterator[pl.DataFrame]) -> pl.DataFrame:
    frames = list(batches)
    return frames[0] if len(frames) == 1 else pl.concat(frames, rechunk=False)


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
        "auto" learns a "blend" of signals, unless one alone validates better. Otherwise a ranking
        model ("blend", "popular", "neighbours", "als", "svd", "plsa", "nmf") or a rating model
        ("bias", "pmf", "bpmf", "gplsa", "rbm"). Given ratings, the other job falls to "pmf" or
        "neighbours".
    embed
        Also compare items by the meaning of their titles and descriptions. True takes the default
        encoder for their language, which is downloaded once. Or give a name on the hub, a folder,
        or an object with an `encode` method.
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
        embed: Any = False,
        random_state: int | None = 0,
        verbose: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(model, random_state, verbose, settings)
        self._named = choices.build(model, self.settings)
        if not isinstance(embed, bool | Meanings | None):
            encoders.check_choice(embed)
        self.embed = None if embed is False else embed

    @classmethod
    def _unfitted_like(cls, state: RecommenderState) -> Self:
        origin = state.origin
        embed = state.meanings and Meanings.blank(state.meanings.source)
        return cls(origin.model, embed=embed, random_state=origin.seed, **origin.settings)

    def __getstate__(self) -> dict[str, object]:
        """A worker gets the model without the user's own encoder, which may not even pickle."""
        meanings = self.state.meanings if self.is_fitted else None
        if meanings is None or not meanings.source.is_object:
            return vars(self)
        return vars(self) | {"embed": Meanings.blank(meanings.source)}

    def _use_encoder(self, choice: Any) -> None:
        """Get the model's own encoder from here."""
        state = self.state
        if state.meanings is None:
            raise InputError(
                "This model uses no encoder. To add one, train it again with --embed or --encoder "
                "(embed= in Python)."
            )
        source = encoders.EncoderSource.chosen(choice, state.meanings.source)
        self.state = state.replaced(meanings=state.meanings.replaced(source=source))
        self.embed = Meanings.blank(source)

    def _device_of(self, name: str) -> Device:
        """The device is for the named model, and not for the one that does the other job."""
        return self._device if self.model in ("auto", name) and name != "blend" else "cpu"

    def fit(
        self,
        source: Any,
        *,
        items: Any = None,
        titles: Any = None,
        never: Any = None,
        memory: int | str | None = None,
        **options: Any,
    ) -> Self:
        """Fit to what `read_interactions(source, **options)` reads.

        Parameters
        ----------
        items
            A catalogue: a file or frame with a row for each item, and any titles, categories, tags,
            descriptions and prices. Its items can be recommended before they have sold.
        titles
            Only the items' names: a file or frame with an item and a title column, or a dict.
        never
            Ids or whole titles that no list may have, unless `allow` names them. Postage and other
            charges are added to these, unless "none" is among them.
        memory
            Such as "2GB": files are streamed into blocks on disk and fitted from there. On a Dask
            cluster the workers read the files. Either way, "auto" predicts ratings by "pmf".
        """
        describe = partial(
            described,
            titles=titles,
            items=items,
            never=never,
            encoding=_encoding(options),
            embed=self.embed,
            verbose=self.verbose,
        )
        with self._recording(source, options) as origin:
            if not is_streamed(source, self._device, memory):
                whole = describe(read_interactions(source, **options))
                self.state = self._searched(origin, *whole, self._context_in_memory(*whole))
                return self
            from dyadica.io.interactions.streamed import stream_interactions

            if self._named is not None and not self._named.portable:
                raise InputError(f"The model {self.model!r} needs all its data in memory.")
            k = self.settings.get("n_components") or (
                association.RANK if choices.blends(self._named) else ALSSolver.default_rank
            )
            with stream_interactions(source, k, self._device, memory, **options) as data:
                self.state = self._streamed(origin, *describe(data))
        return self

    def _context(self, timeline: Activity | None, descriptions: Descriptions) -> FitContext:
        return FitContext(
            self.random_state,
            self.verbose,
            timeline=timeline,
            features=descriptions.features,
            plain_features=descriptions.plain_features,
            untried=descriptions.offer.untried,
        )

    def _context_in_memory(self, data: Interactions, descriptions: Descriptions) -> FitContext:
        needs_timeline = has_times(data) or self.model in ("auto", "blend")
        return self._context(timeline_of(data) if needs_timeline else None, descriptions)

    def _searched(
        self,
        origin: Origin,
        data: "Interactions | StreamedInteractions",
        descriptions: Descriptions,
        context: FitContext,
        clock: Clock | None = None,
    ) -> RecommenderState:
        choice = choices.settle(self._named, data, context, self._device)
        state = learn(origin, data, descriptions, choice, context, clock=clock)
        say_habits(state, context.timeline)
        return state

    def _streamed(
        self, origin: Origin, data: "StreamedInteractions", descriptions: Descriptions
    ) -> RecommenderState:
        clock = Clock.of(data)

        def fitted(timeline: Activity | None) -> RecommenderState:
            context = self._context(timeline, descriptions)
            context.room = Room(data.budget, spool.stacked_rows)
            return self._searched(origin, data, descriptions, context, clock)

        if clock.order is None and not choices.blends(self._named):
            return fitted(None)
        return on_timelines(data, clock, fitted)

    def _extended(self, source: Any, options: dict[str, Any]) -> Interactions:
        earlier, date_format = self.state.interactions, options.pop("date_format", None)
        if source is None:
            return earlier
        if isinstance(source, Interactions):
            events = source.as_log().with_ids_and_titles()
            return extended(earlier, events, date_format or source.date_format)
        # Baskets without ids are numbered on from the last.
        numbers = earlier.user_ids.cast(pl.Int64, strict=False).drop_nulls().to_numpy()
        reading = EventOptions(**self._update_options(source, options))
        events = read_events(source, reading, int(numbers.max(initial=0)) + 1)
        return extended(earlier, events, date_format)

    def update(
        self,
        source: Any = None,
        *,
        items: Any = None,
        titles: Any = None,
        never: Any = None,
        refit: bool = False,
        **options: Any,
    ) -> Self:
        """Add users, items and events, or a newer catalogue as `items`.

        The model then holds the data that one fit of all the files would. A file, an order or an
        event with a time of day that it has already is passed over, with a note.

        A blend keeps its weights, and does only the work that the new events call for. Other models
        are fitted again with their settings, and tastes keep their numbers. With `refit`, all is
        learned afresh, and "auto" chooses again. Only new or changed texts need the encoder.
        """
        old = self.state
        is_plain = items is None and titles is None and never is None and not refit
        if source is None and is_plain:
            raise InputError(
                "There is nothing to add. Give new events, or a catalogue with --items."
            )
        with self._recording(source, options, old.origin) as origin:
            data = self._extended(source, options)
            if is_plain and len(data.as_log().events) == len(old.log.events):
                return self
            data, descriptions = described(
                data, titles, items, never, _encoding(options), old, verbose=self.verbose
            )
            context = self._context_in_memory(data, descriptions)
            if refit or is_outgrown(old, context):
                self.state = self._searched(origin, data, descriptions, context)
            else:
                context.start = _earlier_tastes(old, data.item_ids)
                ranker = old.ranker.on(self._device_of(old.ranker.name))
                rater = None if old.rater is None else old.rater.on(self._device_of(old.rater.name))
                choice = choices.Choice(ranker, rater, old.trials)
                self.state = learn(origin, data, descriptions, choice, context, old)
            say("updated_recommender", summary=data.summary())
        return self

    @property
    def interactions(self) -> Interactions:
        """The data that the model was fitted to."""
        return self.state.interactions

    def _allowed(self, allow: Any, deny: Any, where: Any) -> np.ndarray | None:
        state = self.state
        marks = allowed_items(state.item_directory, state.catalogue, allow, deny, where)
        listable = None if state.offer is None or allow is not None else state.offer.listable
        if marks is None or listable is None:
            return listable if marks is None else marks
        return marks & listable

    def recommend(
        self, users: Any = None, n: int = 10, *, items: Any = None, **options: Any
    ) -> pl.DataFrame:
        """The best n items for some users, or for all of them; for a cart of `items`; or for both.

        Columns: `user`, `item`, `score`, `because` (the past items that added most to the score),
        `fallback` and `reason` (such as "bought before" or "selling fast"), with `title` and
        `because_titles` if the model has titles. A single unknown user is an error. In a batch, an
        unknown user gets the bestsellers with `fallback` set, as does anyone who liked nothing.

        Other Parameters
        ----------------
        allow, deny
            Only these items, and never these, by their ids or whole titles.
        where
            Only items with these values in the catalogue: {"category": "tea", "price": "<=5"}.
        at_most, per
            At most so many items with one value in that column of the catalogue.
        vary
            False lets near-identical titles fill more than half of a list.
        repeat
            Also recommend what the user already has.
        damp
            From 0; at 1, scores are divided by popularity, which favours the long tail.
        because
            False skips working out the reasons.
        fallback
            True is for a page, whose visitor is never an error. An unknown user, an empty cart or a
            cart of unknown items gets the bestsellers, and so does a call with neither user nor
            cart. Items are then found by their ids or whole titles only.
        """
        return _joined(self.recommend_batches(users, n, items=items, **options))

    def recommend_batches(
        self,
        users: Any = None,
        n: int = 10,
        *,
        items: Any = None,
        allow: Any = None,
        deny: Any = None,
        where: Mapping[str, Any] | None = None,
        at_most: int | None = None,
        per: str | None = None,
        vary: bool = True,
        repeat: bool = False,
        damp: float = 0.0,
        because: bool = True,
        fallback: bool = False,
    ) -> Iterator[pl.DataFrame]:
        """`recommend` as a series of frames, so that all users fit in bounded memory."""
        check_integer("n", n)
        check_number("damp", damp, 0, 2)
        state = self.state
        scorer = state.ranker.scorer(bool(repeat), self._device_of(state.ranker.name))
        lister = Lister(
            scorer.scaled(damping(state.popularity, damp)) if damp else scorer,
            state.bestsellers,
            n,
            self._allowed(allow, deny, where),
            REASONS if because else 0,
            variety_of(state, at_most, per, vary),
        )
        lists = Recommendations(state, lister, repeat, fallback)
        cart = None if items is None else as_list(items)
        if users is None and (fallback or cart is not None):
            yield lists.for_cart(cart or [])
        else:
            yield from lists.for_users(None if users is None else as_list(users), cart)
        lister.variety.say_varied(n)

    def related(self, name: Any = None, n: int = 10, **options: Any) -> pl.DataFrame:
        """What those who took an item, or a list of them, also took: `item`, `score`.

        Without a name, it gives every item's list, after a column `of`.

        Other Parameters
        ----------------
        together
            What shares a basket with it more often than chance, by strength of evidence: `item`,
            `score`, `baskets`, `support`, `confidence`, `lift`. For a list, those are of the item
            and the member that `with` names. Without an order column, a history is one basket.
        of
            "user" lists similar users.
        allow, deny, where, at_most, per, vary
            As for `recommend`.
        retired
            Also list items that have stopped selling.
        fallback
            As for `recommend`: without any known item, the bestsellers and a column `fallback`.
        """
        return _joined(self.related_batches(name, n, **options))

    def related_batches(
        self,
        name: Any = None,
        n: int = 10,
        *,
        together: bool = False,
        of: str = "item",
        allow: Any = None,
        deny: Any = None,
        where: Mapping[str, Any] | None = None,
        at_most: int | None = None,
        per: str | None = None,
        vary: bool = True,
        retired: bool = False,
        fallback: bool = False,
    ) -> Iterator[pl.DataFrame]:
        """`related` as a series of frames, so that all items fit in bounded memory."""
        check_integer("n", n)
        check_choice("of", of, ("item",) if together else ("item", "user"))
        state, names = self.state, None if name is None else as_list(name)
        if of == "user":
            if names is None or len(names) != 1 or any(x is not None for x in (allow, deny, where)):
                raise InputError("Similar users are listed for one user, and without filters.")
            yield related.similar_users(state, names[0], n)
            return
        allowed = self._allowed(allow, deny, where)
        variety = variety_of(state, at_most, per, vary)
        if not retired and (gone := state.retired) is not None:
            say("retired_left_out", items=np.count_nonzero(gone))
            allowed = ~gone if allowed is None else allowed & ~gone
        if names is None and not fallback:
            yield from related.for_all_items(state, n, together, allowed, variety)
        else:
            listing = related.taken_together if together else related.also_taken
            yield listing(state, names or [], n, allowed, variety, fallback)
        variety.say_varied(n)

    def export(
        self, path: PathLike | None = None, *, repeat: bool = False, users: bool = True
    ) -> pl.DataFrame:
        """The model as one table that gives `recommend`'s scores, written as Parquet to any `path`.

        A model with factors has `kind` ("item" or "user"), `id` and `vector`, and a score is the
        product of two vectors. Any other has rows of three kinds, each with a `weight`: "base" for
        an `item`; "history" for a `user`, `memory` and `source`; and "neighbour" for a `memory`,
        `source` and `item`. A score is the base, plus history times neighbour over the sources.

        `repeat` gives the scores of `recommend(repeat=True)`. `users=False` leaves out the users.
        """
        table = exported(self.state, repeat, users)
        if path is not None:
            with replacing(path) as draft:
                table.write_parquet(draft)
        return table

    def predict(self, users: Any, items: Any, *, fallback: bool = False) -> pl.DataFrame:
        """`user`, `item`, `rating` and `fallback` for each pair. One user or item goes with all.

        A single pair with an unknown id is an error, unless `fallback`. In a batch, such a pair
        gets the mean plus the bias of whichever side is known, with the column `fallback` set.
        Under "bpmf", `low` and `high` bound the rating with probability 0.9.
        """
        return predictions(self.state, users, items, fallback)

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
            **self._details(),
            "holds your data": held,
        }

    def _details(self) -> dict[str, str]:
        state, ranker, details = self.state, self.state.ranker, {}
        if isinstance(ranker.model, Blend):
            shares = ranker.model.shares(ranker.learned).items()
            details["signals"] = ", ".join(f"{name} {share:.0%}" for name, share in shares)
        if state.catalogue is not None:
            details["catalogue"] = ", ".join(state.catalogue.table.columns)
        if state.meanings is not None:
            details["encoder"] = state.meanings.source.description
        return details

    def _page(self, data: bool, **options: Any) -> "Page":
        return reports.recommender.page(self, data, **options)

    def plot(self) -> "Figure":
        """The same as `plot_long_tail`."""
        return self.plot_long_tail()

    def plot_long_tail(self) -> "Figure":
        """The items by popularity."""
        return reports.recommender.plot_long_tail(self.state)

    def plot_evaluation(self) -> "Figure":
        """The model beside bestsellers, on events that it was not fitted to."""
        return reports.recommender.plot_evaluation(self.state)

    def plot_tastes(self, n: int = 8) -> "Figure":
        """Bars for the top n items of each of the `tastes`, up to 30 of them."""
        return reports.recommender.plot_tastes(self.state, n)
