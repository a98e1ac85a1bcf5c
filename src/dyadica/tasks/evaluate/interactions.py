"""Evaluating recommendations and predicted ratings, always beside the baseline."""

from typing import Any

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.evaluation import selection
from dyadica.evaluation.metrics import ranking_scores
from dyadica.io.interactions.matrix import Interactions
from dyadica.io.tabular.ids import numbered, places
from dyadica.messages import DyadicaError, check_choice, check_integer
from dyadica.models.ranking.base import popularity
from dyadica.models.ranking.preferences import liked
from dyadica.models.ratings.pmf import BiasSolver, baseline_ratings
from dyadica.tasks.base import as_list
from dyadica.tasks.evaluate.splits import settled, splits
from dyadica.tasks.recommender import choices
from dyadica.tasks.recommender.lists import Lister

TAIL_SHARE = 0.8


def _with_baseline(baseline: str, models: Any, offered: dict[str, Any]) -> list[str]:
    for model in as_list(models):
        check_choice("model", model, ["auto", *offered])
    return list(dict.fromkeys([baseline, *as_list(models)]))


def _averaged(results: list[dict[str, Any]]) -> pl.DataFrame:
    """Means over the folds, and totals of the counts."""
    each = pl.selectors.float().mean(), pl.selectors.integer().sum()
    columns = list(results[0])
    return (
        pl.DataFrame(results)
        .group_by("model", maintain_order=True)
        .agg(pl.first("fitted"), *each)
        .select(columns)
    )


def _relevant(train: Interactions, test: pl.DataFrame) -> tuple[np.ndarray, Sparse]:
    """Each test user's training row, or -1, and their test items, unknown ones to the right."""
    if train.rated:  # judged as the training ratings are, by the user's own standard
        every = pl.concat(
            [train.events().select("user", "rating"), test.select("user", "rating")],
            how="vertical_relaxed",
        )
        owners = numbered(every["user"])[1]
        order = np.argsort(owners, kind="stable")
        ratings = Sparse.from_pairs(
            owners[order], 0 * order, every["rating"].to_numpy()[order], (owners.max() + 1, 1)
        )
        test = test.filter(liked(ratings)[np.argsort(order)][len(train) :])
    if test.is_empty():
        raise DyadicaError("The test data holds nothing that a user liked.")
    (users, rows), width = numbered(test["user"]), len(train.item_ids)
    columns = places(train.item_ids, test["item"]).to_numpy()
    columns = np.where(columns >= 0, columns, width + numbered(test["item"])[1])
    order = np.lexsort((columns, rows))
    shape = len(users), max(width, int(columns.max()) + 1)
    return places(train.user_ids, users).to_numpy(), Sparse.from_pairs(
        rows[order], columns[order], 1, shape
    )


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
    pairs) or "folds", unless `test` gives the test data. `test_share` is 0.2 by default. `folds` is
    5 by default, and implies that split. Of ratings, only liked ones count as relevant.

    recall, precision, ndcg, map : means over the test users.
    coverage : the share of items that is recommended to anyone.
    tail_recall : recall of the test items that are among the 80% least popular.
    unknown_users, unknown_pairs : test users, and test pairs' items, that the fit never saw.
        Those users get the popular items, and those pairs count as misses.
    """
    check_integer("n", n)
    names, results = _with_baseline("popular", models, choices.RANKERS), []
    division = settled(test, split, test_share, folds)
    for train, events in splits(source, *division, random_state, options):
        counts = train.taken
        (users, relevant), shares = _relevant(train, events), popularity(counts)
        head = np.argsort(-shares, kind="stable")[: round((1 - TAIL_SHARE) * len(shares))]
        tail = relevant.where(~np.isin(relevant.indices, head))
        for name in names:
            ranker = choices.build(name, {}) or selection.choose_ranker(counts, random_state)[0]
            lister = Lister(ranker, ranker.fit(counts, random_state, {}), shares, n, reasons=0)
            listed, ranked = (
                lister.lists(counts[users], train.values[users]),
                np.full((len(users), min(n, len(shares))), -1),
            )
            ranked[
                listed.rows, np.arange(len(listed.rows)) - np.searchsorted(listed.rows, listed.rows)
            ] = listed.items
            results.append(
                {"model": name, **ranking_scores(ranked, relevant, n)}
                | {
                    "coverage": len(np.unique(listed.items)) / len(shares),
                    "tail_recall": ranking_scores(ranked, tail, n)["recall"],
                    "users": len(users),
                    "unknown_users": int((users < 0).sum()),
                    "unknown_pairs": int((relevant.indices >= len(shares)).sum()),
                    "fitted": choices.described(ranker),
                }
            )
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
    """Compare rating models with the bias baseline, by `rmse` and `mae`. Splits are as above.

    `unknown_pairs` counts test ratings whose user or item the fit never saw. They get the baseline,
    and count towards the errors.
    """
    names, results = _with_baseline("bias", models, choices.RATERS), []
    division = settled(test, split, test_share, folds)
    for train, events in splits(source, *division, random_state, options):
        if not train.rated:
            raise DyadicaError("This data has no ratings. Name their column with --rating-col.")
        rows, columns = (
            places(ids, events[role]).to_numpy()
            for role, ids in (("user", train.user_ids), ("item", train.item_ids))
        )
        known, X = (rows >= 0) & (columns >= 0), train.values
        predicted = baseline_ratings(*BiasSolver().biases_of(X), rows, columns)
        for name in names:
            solver = choices.build(name, {}) or selection.choose_rater(X, random_state)[0]
            fit = solver.fit(X, random_state)
            predicted[known] = solver.predict(fit, fit.W, rows[known], columns[known])
            errors = predicted.clip(X.data.min(), X.data.max()) - events["rating"].to_numpy()
            scores = {
                "rmse": float(np.sqrt(np.mean(errors**2))),
                "mae": float(np.abs(errors).mean()),
            }
            sizes = {"ratings": len(errors), "unknown_pairs": int((~known).sum())}
            results.append({"model": name, **scores, **sizes, "fitted": choices.described(solver)})
    return _averaged(results)
