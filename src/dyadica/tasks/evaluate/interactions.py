"""Evaluating recommendations and predicted ratings, always beside the baseline."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import polars as pl

from dyadica.evaluation import selection
from dyadica.evaluation.splits import Split, Splitter, by_test_data
from dyadica.io.interactions.matrix import read_interactions
from dyadica.messages import InputError, check_choice, check_integer
from dyadica.models.ranking.base import FitContext
from dyadica.models.registry import RANKERS, RATERS
from dyadica.tasks.frames import as_list


def _with_baseline(baseline: str, models: Any, offered: Collection[str]) -> list[str]:
    for model in as_list(models):
        check_choice("model", model, ["auto", *offered])
    return list(dict.fromkeys([baseline, *as_list(models)]))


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


def _splits(
    source: Any,
    test: Any,
    settings: tuple[str | None, float | None, int | None],
    seed: int,
    options: Mapping[str, Any],
) -> Iterable[Split]:
    if test is None:
        return Splitter.checked(*settings).splits(read_interactions(source, **options), seed)
    if settings != (None, None, None):
        raise InputError("With test data nothing is split, so give no split, share or folds.")
    return [by_test_data(read_interactions(source, **options), read_interactions(test, **options))]


def recommend(
    source: Any,
    models: Any = "auto",
    *,
    n: int = 20,
    test: Any = None,
    split: str | None = None,
    test_share: float | None = None,
    folds: int | None = None,
    random_state: int = 0,
    **options: Any,
) -> pl.DataFrame:
    """Compare ranking models with popularity, on lists of n items that the user did not yet have.

    `split` is "user" (a share of each user's items; the default), "time" (the last share of all
    events) or "folds", unless `test` gives the test data. `test_share` is 0.2 by default. `folds`
    is 5 by default, and implies that split. Of ratings, only liked ones count as relevant.

    Returns
    -------
    recall, precision, ndcg, map
        Means over the test users.
    coverage
        The share of items that is recommended to anyone.
    tail_recall
        Recall of the test items that are among the 80% least popular.
    unknown_users, unknown_pairs
        Test users, and test pairs' items, that the fit never saw. Those users get the popular
        items, and those pairs count as misses.
    """
    check_integer("n", n)
    names = _with_baseline("popular", models, RANKERS.models)
    results: list[dict[str, object]] = []
    for part in _splits(source, test, (split, test_share, folds), random_state, options):
        trial = part.ranking_test(n)
        sizes = {
            "users": len(trial.users),
            "unknown_users": int((trial.users < 0).sum()),
            "unknown_pairs": int((trial.relevant.indices >= trial.train.shape[1]).sum()),
        }
        for name in names:
            if name == "auto":
                ranker = selection.choose_ranker(trial.train, random_state)[0]
            else:
                ranker = RANKERS.build(name, {})
            scores = trial.scores(ranker, FitContext(random_state))
            results.append({"model": name, **scores, **sizes, "fitted": RANKERS.describe(ranker)})
    return _averaged(results)


def predict(
    source: Any,
    models: Any = "auto",
    *,
    test: Any = None,
    split: str | None = None,
    test_share: float | None = None,
    folds: int | None = None,
    random_state: int = 0,
    **options: Any,
) -> pl.DataFrame:
    """Compare rating models with the bias baseline, by `rmse` and `mae`.

    It splits as `recommend` does.
    `unknown_pairs` counts test ratings whose user or item the fit never saw. They get the baseline,
    and count towards the errors.
    """
    names = _with_baseline("bias", models, RATERS.models)
    results: list[dict[str, object]] = []
    for part in _splits(source, test, (split, test_share, folds), random_state, options):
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
