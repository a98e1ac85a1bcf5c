"""A recommender, as frames for its page and its plots."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from dyadica.engine.operations import TINY, best_of
from dyadica.evaluation.validation import sample_users
from dyadica.messages import DyadicaError, InputError, check_integer, counted, silenced
from dyadica.models.ranking.base import FitContext, strengths
from dyadica.models.ranking.latent import PLSA
from dyadica.models.ranking.sharing import LEAST_USERS
from dyadica.report import items, scores
from dyadica.report.sampling import MOST_PANELS, MOST_POINTS, sampled
from dyadica.report.views.page import LONGEST_TEXT, Page
from dyadica.tasks.base import needed
from dyadica.tasks.frames import ragged
from dyadica.tasks.recommender.state import RecommenderState
from dyadica.tasks.recommender.task import Recommender

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_USERS, TASTES, MOST_TASTES, HEAD = 200, 12, 100, 0.2
BASKET_NOTES = {"read_as_baskets", "read_as_grid_of_baskets"}


def _tail(state: RecommenderState) -> pl.DataFrame:
    """`rank`, `share` and the share `so_far`, at enough ranks to draw the curve."""
    shares = np.sort(state.popularity)[::-1]
    size = max(int((shares > 0).sum()), 1)
    spaced = np.append(np.geomspace(1, size, MOST_POINTS // 2), np.linspace(1, size, MOST_POINTS))
    ranks = np.unique(spaced.round().astype(np.int64))
    so_far = np.cumsum(shares, dtype=np.float64)[ranks - 1].astype(np.float32)
    return pl.DataFrame({"rank": ranks, "share": shares[ranks - 1], "so_far": so_far})


def _tastes(state: RecommenderState, n: int, shown: np.ndarray, refit: bool) -> pl.DataFrame | None:
    """`share`, `items` and `weights`: the model's own tastes, or else those of a small pLSA fit."""
    if state.ranker.model.has_tastes:
        H = state.tastes[:, :MOST_TASTES]
        shares = state.taste_mixtures.mean(axis=0)[:MOST_TASTES] if state.holds_data else None
    elif refit and state.histories is not None and shown.sum() >= 8 and state.n_users >= 8:
        X = sample_users(state.histories.counts, np.random.default_rng(state.origin.seed))
        ranker = PLSA(n_components=int(min(TASTES, shown.sum() ** 0.5, X.shape[0] ** 0.5)))
        learned = ranker.fit(X, FitContext(state.origin.seed))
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


@dataclass(frozen=True)
class _User:
    id: str
    count: int
    history: np.ndarray
    offers: np.ndarray
    because: list[np.ndarray]


def _users(task: Recommender) -> list[_User]:
    """Some users, with what they like most and what they are recommended."""
    state = task.state
    histories, directory = needed(state.histories), state.item_directory
    rows = np.sort(sampled(state.n_users, MOST_USERS, state.origin.seed))
    ids, liked = state.user_directory.ids.gather(rows), histories.counts[rows]
    lists = task.recommend(ids.to_list(), items.LISTED).partition_by("user", as_dict=True)
    values, users = histories.values[rows], []
    for at, user in enumerate(ids):
        taken, offered = values[at : at + 1], lists.get((user,))
        history = taken.indices[np.argsort(-taken.data, kind="stable")]
        history = history[np.isin(history, liked[at : at + 1].indices)]
        offers = [] if offered is None else offered["item", "because"].rows()
        offered_items = directory.places([item for item, _ in offers])
        because = [directory.places(reasons[:1]) for _, reasons in offers]
        users.append(
            _User(
                str(user)[:LONGEST_TEXT], taken.nnz, history[: items.LISTED], offered_items, because
            )
        )
    return users


def page(task: Recommender, data: bool = True, users: bool = False, refit: bool = True) -> Page:
    if users and not data:
        raise InputError("A page without the data cannot show users. Ask for one or the other.")
    state = task.state
    histories, least = state.histories, 1 if users else LEAST_USERS
    with silenced():
        shown_users = _users(task) if users else []
    theirs = [own for user in shown_users for own in (user.history, user.offers, *user.because)]
    table = items.directory(state, least, data, np.concatenate([[], *theirs]).astype(np.int64))
    shared = np.isin(np.arange(state.n_items), table.drop_nulls("rank")["place"])
    is_baskets = any(note.kind in BASKET_NOTES for note in task.notes.records)
    person = "basket" if is_baskets else "user"
    has_orders = histories is not None and histories.shopping_baskets is histories.baskets
    frames = {
        "person": person,
        "basket": "order" if has_orders else person,
        "rated": state.rater is not None,
        "least": least,
        "total": state.n_items,
        "items": table,
        "lists": items.lists(state, table, least),
        "baskets": None if histories is None else histories.shopping_baskets.shape[0],
        "tail": _tail(state),
        "tastes": _tastes(state, items.LISTED, shared, refit),
        "users": [vars(user) for user in shown_users],
    }
    head = max(1, round(HEAD * state.n_items))
    text = {
        "n_users": state.n_users,
        "n_entries": state.n_entries,
        "has_data": state.holds_data,
        "has_pairs": state.holds_data or state.has("related"),
        "own_tastes": state.ranker.model.has_tastes,
        "head": (head, float(np.sort(state.popularity)[-head:].sum())),
        "retired": 0 if state.retired is None else int(state.retired.sum()),
        "trial": scores.beside_baselines(state, refit),
        "trials": state.trials,
    }
    title = f"Recommendations from {counted(state.n_users, person)} and "
    return Page("recommender", title + counted(state.n_items, "item"), frames, text)


def plot_long_tail(state: RecommenderState) -> "Figure":
    from dyadica.report.views import plots

    return plots.long_tail(_tail(state))


def plot_evaluation(state: RecommenderState) -> "Figure":
    from dyadica.report.views import plots

    if (trial := scores.beside_baselines(state)) is None:
        needed(state.histories)
        raise DyadicaError(f"An evaluation needs {scores.LEAST_USERS} users with two items each.")
    return plots.evaluation(trial.table)


def plot_tastes(state: RecommenderState, n: int) -> "Figure":
    from dyadica.report.views import plots

    check_integer("n", n)
    tastes = _tastes(state, n, np.ones(len(state.tastes), bool), refit=False)
    assert tastes is not None
    labels = state.item_directory.labels
    table = {
        "title": [f"Taste {number}" for number in range(len(tastes))],
        "labels": [labels.gather(items).to_list() for items in tastes["items"]],
        "values": tastes["weights"],
    }
    return plots.bars(pl.DataFrame(table).head(MOST_PANELS), width=4.2)
