"""A recommender, as frames for its page and its plots."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from dyadica.engine.operations import TINY, best_of
from dyadica.engine.threads import parallel_map
from dyadica.messages import DyadicaError, check_integer, counted
from dyadica.models.ranking import association
from dyadica.models.ranking.base import strengths
from dyadica.models.ranking.latent import PLSA
from dyadica.report import scores
from dyadica.report.making import MOST_PANELS, MOST_POINTS, sampled
from dyadica.report.views.page import Page, clipped
from dyadica.tasks.base import ragged

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAIN_PLOT = "long_tail"
# What goes with an item that one person took is that person's history. So a page lists only the
# pairs that several people share.
LEAST_SHARING = 3
MOST_ITEMS, LEAST_ITEMS, MOST_VISITS = 2000, 50, 150_000_000
LISTED, MOST_USERS, TASTES, MOST_TASTES, HEAD, LONGEST_TITLE = 8, 200, 12, 100, 0.2, 120


def _tail(task: Any) -> pl.DataFrame:
    """`rank`, `share` and the share `so_far`, at enough ranks to draw the curve."""
    shares = np.sort(task._part("popularity"))[::-1]
    size = max(int((shares > 0).sum()), 1)
    spaced = np.append(np.geomspace(1, size, MOST_POINTS // 2), np.linspace(1, size, MOST_POINTS))
    ranks = np.unique(spaced.round().astype(np.int64))
    so_far = np.cumsum(shares, dtype=np.float64)[ranks - 1].astype(np.float32)
    return pl.DataFrame({"rank": ranks, "share": shares[ranks - 1], "so_far": so_far})


def _browsed(task: Any, holders: np.ndarray, least: int) -> np.ndarray:
    """The most popular items: as many as can be worked out in a few seconds."""
    order = np.argsort(-task._part("popularity"), kind="stable")
    order = order[holders[order] >= least][:MOST_ITEMS]
    if not task.holds_data:
        return order
    X = task._counts
    visits = np.bincount(X.indices, X.by_entry(X.row_lengths), X.shape[1])
    return order[: max(LEAST_ITEMS, np.searchsorted(np.cumsum(visits[order]), MOST_VISITS))]


def _companions(task: Any, items: np.ndarray, least: int) -> list[dict[str, Any]]:
    """Each item's `related`, and `related(together=True)`, without pairs that too few share."""
    likeness = task._likeness("item")
    counts = task._counts if task.holds_data else None
    baskets = task._parts.get("user.baskets")
    others = np.isin(np.arange(task.facts["items"]), items, invert=True)

    def best(values: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        candidates = np.flatnonzero(~hidden & (values > -np.inf))
        return candidates[
            best_of(values[None, candidates], LISTED)[0][0] if len(candidates) else []
        ]

    def of(item: int) -> dict[str, Any]:
        alike = likeness.to(item)
        if counts is None:
            also = best(alike, others)
            return {"also": also, "scores": alike[also].astype(float).round(3)}
        rules = association.rules_from(counts, item)
        rare = rules.baskets < least if least > 1 else np.zeros(len(alike), bool)
        rules = rules if baskets is None else association.rules_from(baskets, item)
        also, together = best(alike, rare), best(association.strength(rules, item), rare)
        return {
            "also": also,
            "scores": alike[also].astype(float).round(3),
            "together": together,
            "baskets": rules.baskets[together],
            "lift": rules.lift[together].round(1),
        }

    return parallel_map(of, items.tolist())


def _tastes(task: Any, n: int, shown: np.ndarray, refit: bool) -> pl.DataFrame | None:
    """`share`, `items` and `weights`: the model's own tastes, or else those of a small pLSA fit."""
    if task.facts["ranker"]["name"] in ("plsa", "nmf"):
        H = task._part("ranker.H")[:, :MOST_TASTES]
        shares = task._mixtures().mean(axis=0)[:MOST_TASTES] if task.holds_data else None
    elif refit and task.holds_data and shown.sum() >= 8 and task.facts["users"] >= 8:
        X = scores.some_users(task._counts, task.random_state)
        ranker = PLSA(n_components=int(min(TASTES, shown.sum() ** 0.5, X.shape[0] ** 0.5)))
        learned = ranker.fit(X, task.random_state, {})
        W = ranker.embed(strengths(X), learned)[X.row_lengths > 0]
        shares = (W / (W.sum(axis=1, keepdims=True) + TINY)).mean(axis=0)
        H, shares = learned["H"][:, np.argsort(-shares)], -np.sort(-shares)
    else:
        return None
    best, weights = best_of(np.where((H > 0) & shown[:, None], H, -np.inf).T, n)
    table = {
        "items": ragged(pl.Series(range(len(H))), best),
        "weights": pl.Series([row[row > 0].tolist() for row in weights], dtype=pl.List(pl.Float32)),
    }
    return pl.DataFrame(table | ({} if shares is None else {"share": shares}))


def _users(task: Any) -> list[dict[str, Any]]:
    """Some users, with what they like most and what they are recommended."""
    rows = np.sort(sampled(task.facts["users"], MOST_USERS, task.random_state))
    ids, liked = task._users.ids.gather(rows), task._counts[rows]
    lists = task.recommend(ids.to_list(), LISTED).partition_by("user", as_dict=True)
    values, users = task._part("user.values")[rows], []
    for at, user in enumerate(ids):
        own, offered = values[at : at + 1], lists.get((user,))
        history = own.indices[np.argsort(-own.data, kind="stable")]
        history = history[np.isin(history, liked[at : at + 1].indices)]
        offers = [] if offered is None else offered["item", "because"].rows()
        users.append(
            {
                "id": str(user)[:LONGEST_TITLE],
                "count": own.nnz,
                "history": history[:LISTED],
                "offers": task._items.places([item for item, _ in offers]),
                "because": [task._items.places(reasons[:1]) for _, reasons in offers],
            }
        )
    return users


def page(task: Any, data: bool = True, users: bool = False, refit: bool = True) -> Page:
    if users and not data:
        raise DyadicaError("A page without the data cannot show users. Ask for one or the other.")
    facts, shares = task.facts, task._part("popularity")
    least, people = 1 if users else LEAST_SHARING, _users(task) if users else []
    if task.holds_data:
        holders = task._counts.T.row_lengths
    else:  # only an estimate is to be had
        holders = (shares * facts["entries"]).round().astype(np.int64)
    browsed = _browsed(task, holders, least)
    companions = _companions(task, browsed, least)
    tastes = _tastes(task, LISTED, holders >= least, refit)
    mentions = [
        browsed,
        *(own.get(key, []) for own in companions for key in ("also", "together")),
        *([] if tastes is None else tastes["items"].to_list()),
        *(own for user in people for own in (user["history"], user["offers"], *user["because"])),
    ]
    named = np.unique(np.concatenate(mentions).astype(np.int64))
    ranks = np.argsort(np.argsort(-shares, kind="stable")) + 1
    items = pl.DataFrame(
        {
            "place": named,
            "id": task._items.ids.gather(named),
            "title": task._items.labels().gather(named),
            "rank": ranks[named],
            "share": shares[named],
        }
        | ({"users": holders[named]} if task.holds_data else {})
    ).with_columns(clipped(pl.col("id", "title"), LONGEST_TITLE))
    frames = {
        "items": items,
        "browsed": browsed,
        "companions": companions,
        "tail": _tail(task),
        "tastes": tastes,
        "users": people,
    }
    head = max(1, round(HEAD * facts["items"]))
    text = {
        "counts": {name: facts[name] for name in ("users", "items", "entries")},
        "rated": facts["rater"] is not None,
        "has_data": task.holds_data,
        "has_baskets": "user.baskets" in task._parts,
        "own_tastes": facts["ranker"]["name"] in ("plsa", "nmf"),
        "least": least,
        "head": (head, float(shares[ranks <= head].sum())),
        "scores": scores.beside_baselines(task) if refit and task.holds_data else None,
        "trials": task._parts.get("trials"),
    }
    title = f"Recommendations from {counted(facts['users'], 'user')} and "
    return Page("recommender", title + counted(facts["items"], "item"), frames, text)


def summary(task: Any) -> pl.DataFrame:
    if task.facts["ranker"]["name"] in ("plsa", "nmf"):
        tastes = task.tastes(5)
        return tastes.drop("items") if "titles" in tastes else tastes
    return task.trials() if "trials" in task._parts else task.info()


def plot_long_tail(task: Any) -> "Figure":
    from dyadica.report.views import plots

    return plots.long_tail(_tail(task))


def plot_evaluation(task: Any) -> "Figure":
    from dyadica.report.views import plots

    if (table := scores.beside_baselines(task)) is None:
        raise DyadicaError(f"An evaluation needs {scores.LEAST_USERS} users with two items each.")
    return plots.evaluation(table)


def plot_tastes(task: Any, n: int) -> "Figure":
    from dyadica.report.views import plots

    check_integer("n", n)
    tastes = _tastes(task, n, np.ones(len(task._taste_factors()), bool), refit=False)
    assert tastes is not None
    labels = task._items.labels()
    table = {
        "title": [f"Taste {number}" for number in range(len(tastes))],
        "labels": [labels.gather(items).to_list() for items in tastes["items"]],
        "values": tastes["weights"],
    }
    return plots.bars(pl.DataFrame(table).head(MOST_PANELS), width=4.2)
