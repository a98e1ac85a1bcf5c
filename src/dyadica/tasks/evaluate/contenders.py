"""Whatever gives lists to be scored: a model, a baseline or a file."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from dyadica.evaluation import baselines as simple_lists
from dyadica.evaluation.lists import ListTest
from dyadica.evaluation.splits import Split
from dyadica.io.tabular.ids import places
from dyadica.messages import InputError, check_choice, say, silenced
from dyadica.models.registry import RANKERS
from dyadica.tasks.evaluate.list_files import read_lists
from dyadica.tasks.loading import load
from dyadica.tasks.origin import without_device
from dyadica.tasks.recommender.task import Recommender


class Contender(Protocol):
    @property
    def name(self) -> str: ...

    def lists(self, test: ListTest) -> tuple[pl.DataFrame, str | None]:
        """`user` and `item`, with each user's best first; and the model that was fitted, if any."""


def _descriptions(task: Recommender) -> dict[str, Any]:
    """A fitted model's own catalogue and titles, which say nothing of any sale."""
    if not task.is_fitted:
        return {}
    state = task.state
    found: dict[str, Any] = {}
    if state.catalogue is not None:
        found["items"] = state.catalogue.table.drop_nulls("item")
    if "title" in state.items and state.items["title"].count():
        found["titles"] = state.items.drop_nulls()
    if state.offer is not None:
        found["never"] = ["none", *state.items["id"].filter(state.offer.barred)]
    return found


def _reads_features(task: Recommender) -> bool:
    return task.model == "auto" or (
        task.model in RANKERS.models and RANKERS.build(task.model, {}).reads_events
    )


def _embedding(task: Recommender, embed: Any) -> Any:
    """An encoder that the user names takes the place of the model's own."""
    if not _reads_features(task):
        return None
    if not isinstance(embed, bool | None):
        return embed
    own = task.state.meanings if task.is_fitted else task.embed
    return embed if own is None else own


@dataclass
class Model:
    name: str
    template: Recommender  # only its settings are used: its state may have seen the test
    fitting: Mapping[str, Any]
    embed: Any

    def lists(self, test: ListTest) -> tuple[pl.DataFrame, str]:
        like = self.template
        task = Recommender(
            like.model,
            embed=self.embed,
            random_state=like.random_state,
            verbose=like.verbose,
            **like.settings,
        )
        with silenced() if like.model == "popular" else nullcontext():
            task.fit(test.split.train, **_descriptions(like) | dict(self.fitting))
        self.embed = task.state.meanings  # so that the next fold encodes nothing again
        users = test.user_ids.to_list()
        if len(users) == 1:  # alone, an unknown user would be an error
            users *= 2
        with silenced():
            lists = task.recommend(users, test.n, repeat=test.split.repeat, because=False)
        return lists, RANKERS.describe(task.state.ranker.model)


@dataclass(frozen=True)
class Baseline:
    name: str
    make: Callable[[ListTest], pl.DataFrame]

    def lists(self, test: ListTest) -> tuple[pl.DataFrame, None]:
        return self.make(test), None


@dataclass(frozen=True)
class GivenLists:
    name: str
    table: pl.DataFrame

    def check(self, test: ListTest) -> None:
        """Refuse lists whose ids are not the data's, and note what holds the scores down."""
        for role, ids in ("user", test.split.train.user_ids), ("item", test.split.train.item_ids):
            known = pl.concat(
                part.cast(pl.String) for part in (ids, test.split.test[role])
            ).unique()
            if (places(known, self.table[role]) < 0).all():
                raise InputError(
                    f"No {role} in {self.name} is in the data: it has ids such as "
                    f"{self.table[role][0]!r}, and the data {ids[0]!r}."
                )
        tested = self.table.filter(places(test.user_ids, self.table["user"]) >= 0)
        if missing := len(test.user_ids) - tested["user"].n_unique():
            say("users_without_lists", name=self.name, users=missing, tested=len(test.user_ids))
        if repeats := test.is_excluded(tested).sum():
            say("listed_repeats", name=self.name, pairs=repeats)

    def lists(self, test: ListTest) -> tuple[pl.DataFrame, None]:
        return self.table, None


def _name_and_template(model: Any, seed: int) -> tuple[str, Recommender]:
    if isinstance(model, Recommender):
        settings = [f"{name}={value}" for name, value in without_device(model.settings).items()]
        return model.model + (f" ({', '.join(settings)})" if settings else ""), model
    names = ["auto", *RANKERS.models]
    is_path = isinstance(model, str | os.PathLike) and model not in names
    if is_path and (Path(model).suffix or Path(model).is_file()):
        return str(model), load(model, Recommender)
    check_choice("model", model, names)
    return model, Recommender(model, random_state=seed)


def models(chosen: Any, seed: int, fitting: Mapping[str, Any], embed: Any) -> list[Model]:
    """The popular items, and then the chosen models."""
    several = isinstance(chosen, Iterable) and not isinstance(chosen, str)
    distinct = dict.fromkeys(["popular", *(chosen if several else [chosen])])
    named = [_name_and_template(model, seed) for model in distinct]
    is_asked = embed is not None and embed is not False
    if is_asked and not any(_reads_features(task) for _, task in named):
        raise InputError('An encoder changes only the lists of the models "auto" and "blend".')
    return [Model(name, task, fitting, _embedding(task, embed)) for name, task in named]


def baselines(split: Split) -> list[Baseline]:
    recent = [] if split.period is None else [Baseline("recent", simple_lists.recent)]
    return recent + ([Baseline("again", simple_lists.again)] if split.repeat else [])


def _is_table(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) or hasattr(source, "columns")


def given_lists(sources: Any, options: Mapping[str, Any]) -> list[GivenLists]:
    """From one source, or from several in a list or in a dict by name."""
    if sources is None:
        return []
    if isinstance(sources, dict) and all(map(_is_table, sources.values())):
        named = [(str(name), source) for name, source in sources.items()]
    else:
        several = isinstance(sources, list | tuple) and all(map(_is_table, sources))
        named = [
            (str(source) if isinstance(source, str | os.PathLike) else "lists", source)
            for source in (sources if several else [sources])
        ]
    return [GivenLists(name, read_lists(source, name, options)) for name, source in named]


def by_distinct_names(contenders: Iterable[Contender]) -> dict[str, Contender]:
    """A name that is taken gets a number."""
    named: dict[str, Contender] = {}
    for contender in contenders:
        name, number = contender.name, 1
        while name in named:
            number += 1
            name = f"{contender.name} #{number}"
        named[name] = contender
    return named
