"""A recommender, as frames for its page and its plots."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import TINY, best_of
from dyadica.engine.threads import parallel_map
from dyadica.evaluation.validation import sample_users
from dyadica.messages import DyadicaError, InputError, check_integer, counted
from dyadica.models.ranking import association
from dyadica.models.ranking.base import FitContext, strengths
from dyadica.models.ranking.latent import PLSA
from dyadica.models.ranking.sharing import LEAST_USERS, buyers_with, people
from dyadica.report import scores
from dyadica.report.sampling import MOST_PANELS, MOST_POINTS, sampled
from dyadica.report.views.page import Page, clipped
from dyadica.tasks.base import needed
from dyadica.tasks.frames import ragged
from dyadica.tasks.recommender.state import RecommenderState
from dyadica.tasks.recommender.task import Recommender

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_ITEMS, LEAST_ITEMS, MOST_VISITS = 2000, 50, 150_000_000
LISTED, MOST_USERS, TASTES, MOST_TASTES, HEAD, LONGEST_TITLE = 8, 200, 12, 100, 0.2, 120


def _tail(state: RecommenderState) -> pl.DataFrame:
    """`rank`, `share` and the share `so_far`, at enough ranks to draw the curve."""
    shares = np.sort(state.popularity)[::-1]
    size = max(int((shares > 0).sum()), 1)
    spaced = np.append(np.geomspace(1, size, MOST_POINTS // 2), np.linspace(1, size, MOST_POINTS))
    ranks = np.unique(spaced.round().astype(np.int64))
    so_far = np.cumsum(shares, dtype=np.float64)[ranks - 1].astype(np.float32)
    return pl.DataFrame({"rank": ranks, "share": shares[ranks - 1], "so_far": so_far})


def _browsed(state: RecommenderState, holders: np.ndarray, least: int) -> np.ndarray:
    """The most popular items: as many as can be worked out in a few seconds."""
    order = np.argsort(-state.popularity, kind="stable")
    order = order[holders[order] >= least][:MOST_ITEMS]
    if state.histories is None:
        return order
    X = state.histories.counts
    visits = np.bincount(X.indices, X.by_entry(X.row_lengths), X.shape[1])
    return order[: max(LEAST_ITEMS, np.searchsorted(np.cumsum(visits[order]), MOST_VISITS))]


def _best(scores: np.ndarray, shown: np.ndarray) -> np.ndarray:
    candidates = np.flatnonzero(shown & (scores > -np.inf))
    return candidates[best_of(scores[None, candidates], LISTED)[0][0] if len(candidates) else []]


def _companions(
    state: RecommenderState, ones: Sparse | None, least: int, item: int
) -> dict[str, np.ndarray]:
    """An item's `related`, and `related(together=True)`, without pairs that too few users share."""
    alike, histories = state.alike(item), state.histories
    if histories is None or ones is None:
        # A model of format 1 cannot tell who shared a pair, so it shows none.
        also = _best(alike, np.full(len(alike), state.has("related")))
        return {"also": also, "scores": alike[also].astype(float).round(3)}
    rules = association.rules_from(ones, item)
    sharing = rules.baskets
    also = _best(alike, (sharing >= least) | (least == 1))
    if histories.shopping_baskets is not histories.counts or ones.nnz < histories.counts.nnz:
        rules = association.rules_from(histories.shopping_baskets, item)
    if histories.baskets is not None and histories.buyers is not None:
        sharing = buyers_with(histories.baskets, histories.buyers, item)
    together = _best(association.strength(rules, item), (sharing >= least) | (least == 1))
    return {
        "also": also,
        "scores": alike[also].astype(float).round(3),
        "together": together,
        "baskets": rules.baskets[together],
        "lift": rules.lift[together].round(1),
    }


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
    histories, items = needed(state.histories), state.item_directory
    rows = np.sort(sampled(state.n_users, MOST_USERS, state.origin.seed))
    ids, liked = state.user_directory.ids.gather(rows), histories.counts[rows]
    lists = task.recommend(ids.to_list(), LISTED).partition_by("user", as_dict=True)
    values, users = histories.values[rows], []
    for at, user in enumerate(ids):
        taken, offered = values[at : at + 1], lists.get((user,))
        history = taken.indices[np.argsort(-taken.data, kind="stable")]
        history = history[np.isin(history, liked[at : at + 1].indices)]
        offers = [] if offered is None else offered["item", "because"].rows()
        offered_items = items.places([item for item, _ in offers])
        because = [items.places(reasons[:1]) for _, reasons in offers]
        users.append(
            _User(str(user)[:LONGEST_TITLE], taken.nnz, history[:LISTED], offered_items, because)
        )
    return users


def page(task: Recommender, data: bool = True, users: bool = False, refit: bool = True) -> Page:
    if users and not data:
        raise InputError("A page without the data cannot show users. Ask for one or the other.")
    state = task.state
    histories, shares = state.histories, state.popularity
    least, shown_users = 1 if users else LEAST_USERS, _users(task) if users else []
    ones = None if histories is None else people(histories.counts)
    if ones is not None:
        holders = ones.T.row_lengths
    elif state.has("related"):  # every item passed the rule when the model was saved
        holders = np.full(state.n_items, least)
    else:  # only an estimate is to be had
        holders = (shares * state.n_entries).round().astype(np.int64)
    browsed = _browsed(state, holders, least)
    companions = parallel_map(partial(_companions, state, ones, least), browsed.tolist())
    tastes = _tastes(state, LISTED, holders >= least, refit)
    mentions = [
        browsed,
        *(each[key] for each in companions for key in ("also", "together") if key in each),
        *([] if tastes is None else tastes["items"].to_list()),
        *(places for user in shown_users for places in (user.history, user.offers, *user.because)),
    ]
    named = np.unique(np.concatenate(mentions).astype(np.int64))
    ranks = np.argsort(np.argsort(-shares, kind="stable")) + 1
    items = pl.DataFrame(
        {
            "place": named,
            "id": state.item_directory.ids.gather(named),
            "title": state.item_directory.labels.gather(named),
            "rank": ranks[named],
            "share": shares[named],
        }
        | ({"users": holders[named]} if state.holds_data else {})
    ).with_columns(clipped(pl.col("id", "title"), LONGEST_TITLE))
    frames = {
        "items": items,
        "browsed": browsed,
        "companions": companions,
        "tail": _tail(state),
        "tastes": tastes,
        "users": [vars(user) for user in shown_users],
    }
    head = max(1, round(HEAD * state.n_items))
    text = {
        "counts": {"users": state.n_users, "items": state.n_items, "entries": state.n_entries},
        "rated": state.rater is not None,
        "has_data": state.holds_data,
        "has_pairs": state.holds_data or state.has("related"),
        "has_baskets": histories is not None and histories.has("baskets"),
        "own_tastes": state.ranker.model.has_tastes,
        "least": least,
        "head": (head, float(shares[ranks <= head].sum())),
        "scores": scores.beside_baselines(state) if refit and state.holds_data else None,
        "trials": state.trials,
    }
    title = f"Recommendations from {counted(state.n_users, 'user')} and "
    return Page("recommender", title + counted(state.n_items, "item"), frames, text)


def plot_long_tail(state: RecommenderState) -> "Figure":
    from dyadica.report.views import plots

    return plots.long_tail(_tail(state))


def plot_evaluation(state: RecommenderState) -> "Figure":
    from dyadica.report.views import plots

    if (table := scores.beside_baselines(state)) is None:
        raise DyadicaError(f"An evaluation needs {scores.LEAST_USERS} users with two items each.")
    return plots.evaluation(table)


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
