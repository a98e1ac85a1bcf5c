"""Fitting and updating a recommender."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from dyadica.engine.devices import with_client
from dyadica.io.interactions import matrix as reading
from dyadica.io.interactions.events import EventOptions, read_events
from dyadica.io.interactions.log import EventLog, titles_for
from dyadica.io.interactions.matrix import Interactions
from dyadica.io.interactions.titles import read_titles
from dyadica.io.tabular.ids import places
from dyadica.io.tabular.pieces import is_streamed
from dyadica.messages import (
    DyadicaError,
    counted,
    note,
    warn,
)
from dyadica.models.factorisation.als import ALSSolver
from dyadica.models.ranking.base import Ranker
from dyadica.models.ratings.base import RatingSolver
from dyadica.tasks.base import keeps_notes
from dyadica.tasks.recommender import choices
from dyadica.tasks.recommender.exploring import Exploring
from dyadica.tasks.recommender.learning import learn
from dyadica.tasks.recommender.predicting import Predicting
from dyadica.tasks.recommender.recommending import Recommending


class Recommender(Recommending, Predicting, Exploring):
    """Learn from who took, or rated, what.

    Parameters
    ----------
    model : "auto" chooses on a validation split. Otherwise a ranking model ("popular",
        "neighbours", "als", "svd", "plsa", "nmf") or a rating model ("bias", "pmf", "bpmf",
        "gplsa", "rbm"). Given ratings, the other job falls to "pmf" or "neighbours".
    random_state : the seed. One seed gives one result.
    verbose : show a progress bar on a terminal.
    **settings : those of the named model, such as `n_components`.
    """

    def __init__(
        self,
        model: str = "auto",
        *,
        random_state: int | None = 0,
        verbose: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(random_state, verbose)
        self.model, self.settings = model, with_client(settings)
        choices.build(model, self.settings)

    @classmethod
    def _from_facts(cls, facts: dict[str, Any]) -> Self:
        for job in filter(None, (facts["ranker"], facts["rater"])):
            choices.build(job["name"], job["settings"])
        return cls(facts["model"], random_state=facts["seed"], **facts["settings"])

    @keeps_notes
    def fit(
        self, source: Any, *, titles: Any = None, memory: int | str | None = None, **options: Any
    ) -> Self:
        """Fit to what `read_interactions(source, **options)` reads.

        `titles` names the items: a file or frame with an item and a title column, or a dict.
        With `memory`, such as "2GB", files are streamed into blocks on disk and fitted from there.
        On a Dask cluster the workers read the files. Either way, "auto" means "als" and "pmf".
        """
        named, device = choices.build(self.model, self.settings), self.settings.get("device", "cpu")
        if is_streamed(source, device, memory):
            from dyadica.io.interactions.streamed import stream_interactions

            choices.check_portable(named)
            k = getattr(named, "n_components", None) or ALSSolver.default_rank
            with stream_interactions(source, k, device, memory, **options) as streamed:
                pair = choices.portable_pair(named, streamed.rated, device)
                return self._learn(_with_titles(streamed, titles, options), *pair, None)
        data = _with_titles(reading.read_interactions(source, **options), titles, options)
        ratings = data.values if data.rated else None
        chosen = choices.settle(named, data.taken, ratings, self.random_state, self.verbose, device)
        return self._learn(data, *chosen)

    def _learn(
        self,
        data: Any,
        ranker: Ranker,
        rater: RatingSolver | None,
        trials: pl.DataFrame | None,
        start: np.ndarray | None = None,
    ) -> Self:
        shared = {"verbose": self.verbose} | ({} if start is None else {"start": start})
        parts, scale = learn(data, ranker, rater, self.random_state, shared)
        users, items = data.values.shape
        facts = {
            "model": self.model,
            "settings": {k: v for k, v in self.settings.items() if k != "device"},
            "ranker": choices.recorded(ranker),
            "rater": choices.recorded(rater),
            "date_format": data.date_format,
            "users": users,
            "items": items,
            "entries": len(data),
        }
        self._become(facts | ({"scale": scale} if scale else {}), parts | {"trials": trials})
        return self

    @keeps_notes
    def update(
        self, source: Any, *, titles: Any = None, date_format: str | None = None, **options: Any
    ) -> Self:
        """Add users, items and events, and refit. The models and taste numbers stay."""
        old = self.interactions
        numbers = old.user_ids.cast(pl.Int64, strict=False).drop_nulls().to_numpy()
        if isinstance(source, Interactions):
            events = source.unmerged()
        else:
            events = read_events(source, EventOptions(**options), int(numbers.max(initial=0)) + 1)
        data = _with_titles(
            reading.extended(EventLog.of(old.unmerged(), old.date_format), events, date_format),
            titles,
            options,
        )
        ranker, start = self._chosen("ranker"), None
        if ranker.name in ("plsa", "nmf"):
            H = self._part("ranker.H")
            start = np.tile(H.mean(axis=0) / 10, (len(data.item_ids), 1))
            start[places(data.item_ids, old.item_ids).to_numpy()] = H + 1e-3 / len(H)
        trials = self._parts.get("trials")
        self._learn(
            data,
            ranker,
            self._chosen("rater"),
            trials,
            start,
        )
        note(f"The model now has {data.summary()}.")
        return self

    def trials(self) -> pl.DataFrame:
        """What "auto" tried on a validation split: `job`, `model`, `metric`, `value`, `chosen`."""
        if self.facts and "trials" not in self._parts:
            raise DyadicaError("This model was not chosen by a search.")
        return self._part("trials")

    def _summary(self) -> dict[str, Any]:
        facts, rater = self.facts, self._chosen("rater")
        return {
            "recommends by": choices.described(self._chosen("ranker")),
            "predicts by": "nothing: no ratings" if rater is None else choices.described(rater),
            "users": f"{facts['users']:,}",
            "items": f"{facts['items']:,}",
            "pairs" if rater is None else "ratings": f"{facts['entries']:,}",
            "holds your data": "yes: user ids and their histories"
            if self.holds_data
            else "no, only the items",
        }


def _with_titles(data: Any, titles: Any, options: dict[str, Any]) -> Any:
    if titles is None:
        return data
    table = read_titles(titles, options.get("encoding", "utf-8"))
    found = titles_for(data.item_ids, table["item"], table["title"])
    if found.is_null().all():
        raise DyadicaError(
            "None of the titles is for an item in the data: they have ids such as "
            f"{table['item'].first()!r}, and the data {data.item_ids[0]!r}."
        )
    found = found if data.titles is None else found.fill_null(data.titles)
    if found.has_nulls():
        warn(f"No title for {counted(found.null_count(), 'item')}.")
    return replace(data, titles=found)
