"""Evaluating recommendations and predicted ratings, always beside the baseline."""

from collections import defaultdict
from contextlib import nullcontext
from typing import Any

import polars as pl

from dyadica.evaluation import selection
from dyadica.evaluation.lists import ListTest, Scored, standard_errors
from dyadica.messages import check_choice, check_integer, say, silenced
from dyadica.models.registry import RATERS
from dyadica.tasks.evaluate import contenders
from dyadica.tasks.evaluate.splitting import SplitPlan
from dyadica.tasks.frames import as_list


def _averaged(results: list[dict[str, object]]) -> pl.DataFrame:
    """Means over the folds, and totals of the counts."""
    each = pl.selectors.float().mean(), pl.selectors.integer().sum()
    columns = list(results[0])
    return (
        pl.DataFrame(results)
        .group_by("model", maintain_order=True)
        .agg(pl.first("fitted"), *each)
        .select(columns)
    )


def recommend(
    source: Any,
    models: Any = "auto",
    *,
    n: int = 20,
    test: Any = None,
    split: str | None = None,
    test_share: float | None = None,
    test_days: float | None = None,
    folds: int | None = None,
    repeat: bool = False,
    lists: Any = None,
    items: Any = None,
    titles: Any = None,
    embed: Any = False,
    random_state: int = 0,
    **options: Any,
) -> pl.DataFrame:
    """Score lists of n items against what users went on to take, beside simple baselines.

    The baselines are "popular"; "recent" bestsellers, where the test follows the training data in
    time; and with `repeat`, "again": the user's own purchases. Of ratings, only liked ones count.

    Parameters
    ----------
    models
        Names of ranking models, `Recommender` objects, or paths of model files. Each is fitted
        afresh to the training part, with its own settings.
    test
        The test data, in place of a split.
    split
        "time" (the latest events; the default if there are dates), "last" (each user's last event),
        "user" (a random share of each user's items; the default otherwise) or "folds".
    test_share, test_days, folds
        The share that is held out, by default 0.2; or the last days, which implies "time"; or the
        number of folds, by default 5, which implies "folds".
    repeat
        What a user already had may be listed, and counts as a hit.
    lists
        Lists made elsewhere: a path or frame with a user, an item and perhaps a rank or a score.
        Or several of those, in a list or in a dict by name.
    items, titles
        As for `Recommender.fit`.
    embed
        As for `Recommender`. A fitted model brings its own embeddings, and needs no encoder.

    Returns
    -------
    recall, precision, ndcg, map
        Means over the `users` who were scored.
    recall_se, ndcg_se
        Their standard errors over users.
    coverage
        The share of the training items that is recommended to anyone.
    tail_recall
        Recall of the test items that are among the 80% least popular.
    unknown_users, unknown_pairs
        Test users, and test pairs' items, that the training part lacks. A split by time leaves
        those users out; otherwise they get the most popular items. Those pairs are misses, unless
        `items` or `lists` brings the item into a list.
    """
    check_integer("n", n)
    plan = SplitPlan(test, split, test_share, test_days, folds, repeat, prefers_time=True)
    fitting = {"items": items, "titles": titles, "encoding": options.get("encoding")}
    fitting = {name: value for name, value in fitting.items() if value is not None}
    popular, *others = contenders.models(models, random_state, fitting, embed)
    given = contenders.given_lists(lists, options)
    results: list[dict[str, object]] = []
    scored: dict[str, list[Scored]] = defaultdict(list)
    for fold, part in enumerate(plan.splits(source, random_state, options)):
        with silenced() if fold else nullcontext():
            trial = ListTest(part, n)
            trial.say_size()
            if given and test is None:
                say("lists_and_split")
            for each in given:
                each.check(trial)
            entered: list[contenders.Contender] = [
                popular,
                *contenders.baselines(part),
                *others,
                *given,
            ]
            for name, contender in contenders.by_distinct_names(entered).items():
                listed, fitted = contender.lists(trial)
                scored[name].append(trial.score(listed))
                means = scored[name][-1].means
                results.append({"model": name, **means, **trial.sizes, "fitted": fitted})
    errors = pl.DataFrame(list(map(standard_errors, scored.values()))).cast(pl.Float64)
    return _averaged(results).hstack(errors)


def predict(
    source: Any,
    models: Any = "auto",
    *,
    test: Any = None,
    split: str | None = None,
    test_share: float | None = None,
    test_days: float | None = None,
    folds: int | None = None,
    random_state: int = 0,
    **options: Any,
) -> pl.DataFrame:
    """Compare rating models with the bias baseline, by `rmse` and `mae`.

    It splits as `recommend` does, but by default by "user", with or without dates.
    `unknown_pairs` counts test ratings whose user or item the fit never saw. They get the baseline,
    and count towards the errors.
    """
    names = list(dict.fromkeys(["bias", *as_list(models)]))
    for name in names:
        check_choice("model", name, ["auto", *RATERS.models])
    plan = SplitPlan(test, split, test_share, test_days, folds)
    results: list[dict[str, object]] = []
    for part in plan.splits(source, random_state, options):
        trial = part.rating_test()
        sizes = {"ratings": len(trial.ratings), "unknown_pairs": int((~trial.known).sum())}
        for name in names:
            if name == "auto":
                rater = selection.choose_rater(trial.train, random_state)[0]
            else:
                rater = RATERS.build(name, {})
            errors = trial.errors(rater, random_state)
            results.append({"model": name, **errors, **sizes, "fitted": RATERS.describe(rater)})
    return _averaged(results)
