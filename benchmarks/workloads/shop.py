"""A shop's recommender with its defaults: what customers take next, and what that costs."""

import copy
import subprocess
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl
from scipy import sparse

import dyadica as dy
from benchmarks import data, peers
from benchmarks import next_purchases as simple
from benchmarks.harness import compare, latency, measure, report, settings, time_command, workload
from benchmarks.next_purchases import Trial, last_days, last_event, random_share
from benchmarks.scores import als_recall, held_out_entries, list_quality, recall

VALIDATION_USERS = 4000
NEW_ITEM_DAYS = 56
LIMIT = "600MB"
# A process of its own, since a child starts with the peak memory of its parent.
MEASURED_COMMAND = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def _fit(events, shop=None, seed=0, embed=False):
    """With the catalogue of that shop, if one is named."""
    catalogue = {} if shop is None else {"items": data.path(f"{shop}/items.csv")}
    return dy.Recommender(embed=embed, random_state=seed).fit(events, **catalogue)


def _lists(task, trial, **options):
    table = task.recommend(
        list(trial.wanted), trial.n, repeat=trial.repeat, because=False, **options
    )
    return dict(table.group_by("user").agg("item").rows())


def _lists_with_carts(task, trial):
    carts, lists = dict(trial.added.select("user", "item").rows()), {}
    for user in trial.wanted:
        cart = [carts[user]] if carts[user] in trial.known_items else None
        lists[user] = task.recommend([user], trial.n, items=cart, because=False)["item"].to_list()
    return lists


def _lenskit_sides(with_ease):
    if not settings.peers or find_spec("lenskit") is None:
        report("LensKit", "left out")
        return {}
    neighbours = partial(
        peers.lenskit_lists, "knn:ItemKNNScorer", feedback="implicit", save_nbrs=500
    )
    sides = {
        "LensKit item k-NN": (neighbours, {"max_nbrs": (5, 20, 100)}),
        "LensKit ALS": (partial(peers.lenskit_lists, "als:ImplicitMFScorer"), {"weight": (5, 40)}),
    }
    ease = partial(peers.lenskit_lists, "knn.ease:EASEScorer"), {"regularization": (100, 500)}
    return sides | ({"LensKit EASE": ease} if with_ease else {})


def _beside_tuned(ours, sides, trial, validation):
    """Each side is a function and a grid of its settings, of which the validation chooses one."""
    tuned = {}
    for name, (side, grid) in sides.items() if settings.peers else ():
        points = [dict(zip(grid, point, strict=True)) for point in product(*grid.values())]
        ndcgs = [validation.quality(side(validation, **point))["ndcg"] for point in points]
        best = points[np.argmax(ndcgs)]
        report(name, f"validated: {best}")
        tuned[name] = lambda _, side=side, best=best: side(trial, **best)
    report("test", f"{len(trial.wanted):,} users, lists of {trial.n}")
    compare(ours, tuned, trial.quality)


@workload("next-fortnight", "new", "all")
def next_fortnight(kind):
    """NDCG@10 on the retail data's last 14 days: of new items, or of all with repeats."""
    trial = last_days(data.shop_events("retail"), repeat=kind == "all")
    fading = {"half_life": (15, 45, 135), "sales_half_life": (3, 10), "power": (0.25, 0.5, 0.75, 1)}
    if trial.repeat:
        sides = {"own faded purchases": (simple.own_purchases, fading)}
    else:
        sides = {"faded EASE": (simple.faded_ease, {"penalty": (300, 1000, 3000)} | fading)}
    sides["recent bestsellers"] = simple.bestsellers, {"days": (7, 14, 28)}
    _beside_tuned(
        lambda seed: _lists(_fit(trial.train, "retail", seed), trial),
        sides | _lenskit_sides(with_ease=True),
        trial,
        last_days(trial.train, repeat=trial.repeat),
    )


def _next_item(ours, trial):
    grid = {"reach": (0.6, 0.85), "fading": (0.5, 0.7, 0.85), "power": (0, 0.15, 0.3)}
    sides = {
        "nearby items": (simple.nearby_items, grid),
        "recent bestsellers": (simple.bestsellers, {"days": (1, 3, 1000)}),
    }
    validation = last_event(trial.history, most_users=VALIDATION_USERS)
    _beside_tuned(ours, sides | _lenskit_sides(with_ease=False), trial, validation)


@workload("next-item")
def next_item():
    """NDCG@10 on each Beauty user's last event, with the catalogue."""
    trial = last_event(data.shop_events("beauty"))
    _next_item(lambda seed: _lists(_fit(trial.train, "beauty", seed), trial), trial)


@workload("next-item-strict")
def next_item_strict():
    """The same as BSARec has it: no catalogue, and the last event but one is not fitted."""
    trial = last_event(data.shop_events("beauty"), strict=True)
    _next_item(lambda seed: _lists_with_carts(_fit(trial.train, seed=seed), trial), trial)


@workload("new-items")
def new_items():
    """Recall@10 among the retail items first sold in the last days, known by their titles."""
    for days in NEW_ITEM_DAYS, 28, 14:
        _new_items(data.shop_events("retail"), {"ours": False}, days)


@workload("new-items-embed")
def new_items_embed():
    """The same with and without an encoder, in each of the last four periods of 56 days."""
    events = data.shop_events("retail")
    for _ in range(4):
        _new_items(events, {"ours": True, "without an encoder": False})
        events = last_days(events, NEW_ITEM_DAYS).train


def _new_items(events, embeds, days=NEW_ITEM_DAYS):
    period = last_days(events, days)
    trial = Trial(period.train, period.test.join(period.train, on="item", how="anti"))
    new = sorted(set(trial.test["item"]))
    titles = pl.read_csv(data.path("retail/items.csv"), infer_schema=False).select("item", "title")
    chance = trial.n / len(new)
    most = np.mean([min(1, trial.n / len(items)) for items in trial.wanted.values()])
    report(f"{days} days", f"{len(new)} items, {len(trial.wanted):,} users")
    report(
        "a random choice", f"recall {chance:.4f}; perfect lists have {most / chance:.1f} times that"
    )

    def ours(seed, embed):
        task = dy.Recommender(embed=embed, random_state=seed).fit(trial.train, items=titles)
        return _lists(task, trial, allow=new)

    def quality(lists):
        recall = list_quality(lists, trial.wanted, trial.n)["recall"]
        first = sum(lists[user][0] in items for user, items in trial.wanted.items())
        by_chance = sum(map(len, trial.wanted.values())) / len(new)
        return {"recall": recall, "times chance": recall / chance, "at rank 1": first / by_chance}

    sides = {name: partial(ours, embed=embed) for name, embed in embeds.items()}
    compare(sides.pop("ours"), sides, quality)


@workload("shop-embed", "new", "all")
def embed(kind):
    """`next-fortnight` with an encoder for the titles, beside the same without; and an update."""
    trial = last_days(data.shop_events("retail"), repeat=kind == "all")
    compare(
        lambda seed: _lists(_fit(trial.train, "retail", seed, embed=True), trial),
        {"without an encoder": lambda seed: _lists(_fit(trial.train, "retail", seed), trial)},
        trial.quality,
    )
    task = _fit(trial.train, "retail", embed=True)
    launch = pl.DataFrame({"item": ["launch"], "title": ["PORCELAIN COCOA BEAKER"]})
    compare(lambda _: copy.copy(task).update(items=launch), label="update with one new title")


def _seconds_and_megabytes(*arguments):
    command = sys.executable, "-m", "dyadica", *arguments, "--threads", settings.threads
    measured = [sys.executable, "-c", MEASURED_COMMAND, *map(str, command)]
    return tuple(
        map(float, subprocess.run(measured, check=True, capture_output=True).stdout.split())
    )


@workload("shop-train", "retail", "beauty")
def train(shop):
    """`dyadica train` on the retail export, or Beauty with its catalogue; and on ten times that."""
    if shop == "retail":
        source, ids, more = data.path("retail/export.csv.gz"), ["CustomerID", "InvoiceNo"], []
    else:
        source, ids = data.path("beauty/events.csv.gz"), ["user"]
        more = ["--items", data.path("beauty/items.csv")]
    with tempfile.TemporaryDirectory() as folder:
        larger = Path(folder, "larger.csv")
        data.with_more_customers(pl.read_csv(source, infer_schema=False), 10, ids).write_csv(larger)
        run = partial(_seconds_and_megabytes, "train", *more, "-o", Path(folder, "shop.dy"))
        run(source)  # compiles
        runs = [run(source) for _ in range(settings.seeds)]
        seconds, memory = map(median, zip(*runs, strict=True))
        report("as it is", f"{seconds:9.1f} s {memory:7.0f} MB")
        longer, memory = run(larger)
        report("ten times the events", f"{longer:9.1f} s {memory:7.0f} MB  {longer / seconds:.1f}x")


def _beyond_memory_trial(shop):
    """The events to fit, the options of `train`, and a function that scores a fitted model."""
    if shop == "gowalla":
        cells, test = data.gowalla("train").tocoo(), data.gowalla("test")

        def quality(task):
            lists = task.recommend(n=20, because=False)["item"].cast(pl.Int64).to_numpy()
            return recall(lists.reshape(-1, 20), test)

        return pl.DataFrame({"user": cells.row, "item": cells.col}), [], quality
    trial = (last_days if shop == "retail" else last_event)(data.shop_events(shop))
    options = ["--items", data.path(f"{shop}/items.csv")]
    return trial.train, options, lambda task: trial.quality(_lists(task, trial))["ndcg"]


@workload("shop-beyond-memory", "gowalla", "retail", "beauty")
def beyond_memory(shop):
    """`train` from disk and on Dask beside the same in memory, and retail ten times from disk.

    The scores are those of `gowalla`, `next-fortnight-new` and `next-item`.
    """
    events, options, quality = _beyond_memory_trial(shop)
    places = {"in memory": [], "from disk": ["--memory", LIMIT], "Dask": ["--scheduler", "local"]}
    with tempfile.TemporaryDirectory() as folder:
        source, model = Path(folder, "events.csv"), Path(folder, "shop.dy")
        run = partial(_seconds_and_megabytes, "train", source, *options, "-o", model)
        events.write_csv(source)
        scores = {}
        for name, place in places.items():
            runs = [
                (*run(*place, "--seed", seed), quality(dy.load(model)))
                for seed in range(settings.seeds)
            ]
            seconds, memory, found = zip(*runs, strict=True)
            scores[name] = np.mean(found)
            change = scores[name] / scores["in memory"] - 1
            text = f"{median(seconds):9.1f} s {max(memory):7.0f} MB"
            report(name, f"{text}  {scores[name]:.4f} ({change:+.1%})")
        if shop != "retail":
            return
        ids = ["user", "order"]
        data.with_more_customers(events.cast(dict.fromkeys(ids, pl.String)), 10, ids).write_csv(
            source
        )
        report("from disk, ten times", "{:9.1f} s {:7.0f} MB".format(*run(*places["from disk"])))


@workload("gowalla-train")
def gowalla_train():
    """`dyadica train` on Gowalla's file, with its defaults."""
    with tempfile.TemporaryDirectory() as folder:
        time_command(
            "train", "train", data.path("gowalla/train.txt.gz"), "-o", Path(folder, "m.dy")
        )


@workload("als-penalty", "gowalla", "planted")
def als_penalty(name):
    """Recall@20 with the penalty that `Recommender("als")` chooses, beside the usual one."""
    if name == "gowalla":
        X, test, k = data.gowalla("train"), data.gowalla("test"), 64
    else:  # as in `spark-als`
        (X, test), k = held_out_entries(data.large_counts(12_500_000)), 32

    def quality(model):
        if isinstance(model, dy.Recommender):
            model = dy.ImplicitALS(k, regularization=model.state.ranker.model.regularization).fit(X)
        return als_recall(X, test, model) | {"penalty": model.regularization or np.nan}

    usual = {"the usual penalty": lambda seed: dy.ImplicitALS(k, random_state=seed).fit(X)}
    compare(
        lambda seed: dy.Recommender("als", n_components=k, random_state=seed).fit(X), usual, quality
    )


@workload("shop-lists", "retail", "beauty", "gowalla")
def lists_for_everyone(shop):
    """Lists of 10 for all users with reasons, beside implicit's top 10 at 64 factors."""
    if shop == "gowalla":
        X, task = data.gowalla("train"), _fit(data.path("gowalla/train.txt.gz"))
    else:
        task = _fit(data.shop_events(shop), shop)
        cells = data.shop_events(shop).select(pl.col("user", "item").rank("dense") - 1).unique()
        X = sparse.csr_matrix((np.ones(len(cells), np.float32), cells.to_numpy().T))
    sides = {}
    if settings.peers:
        theirs = peers.ALS(X, 64, 50, 60).fit(0)
        sides["implicit"] = lambda _: theirs.recommend_to_all(10)
    compare(lambda _: task.recommend(n=10), sides)


@workload("shop-update")
def update():
    """Adding the retail data's last day, beside a fit; and 14 nightly updates, beside a fit."""
    events, day = data.shop_events("retail"), pl.col("date").dt.date()
    history, last_day = (events.filter(side) for side in (day < day.max(), day == day.max()))
    _fit(history, "retail")  # compiles
    for times in 1, 10:
        longer = data.with_more_customers(history, times, ["user", "order"])
        task, seconds, memory = measure(_fit, longer, "retail")
        report(f"fit, {len(longer):,} events", f"{seconds:9.3f} s {memory:16.0f} MB")
        compare(
            lambda _, task=task: copy.copy(task).update(last_day),
            label=f"update, {len(last_day):,} events",
        )

    known = last_days(events).train
    fresh, nightly = _fit(known, "retail"), _updated_nightly(known)
    for kind in "new", "all":
        trial = last_days(events, repeat=kind == "all")
        ndcgs = [trial.quality(_lists(task, trial))["ndcg"] for task in (nightly, fresh)]
        report(f"next fortnight, {kind}", "ndcg {:.4f} updated, {:.4f} fitted".format(*ndcgs))


def _updated_nightly(events, nights=14):
    days = events.with_columns(day=pl.col("date").dt.date()).partition_by("day", include_key=False)
    task = _fit(pl.concat(days[:-nights]), "retail")
    for day in days[-nights:]:
        task.update(day)
    return task


@workload("shop-query")
def query():
    """One user's list with reasons from a saved model, at 10,000 and at 200,000 items."""
    for items in 10_000, 200_000:
        events = data.synthetic_shop(items)
        users = events["user"].unique().sort().sample(300, seed=0).to_list()
        with tempfile.TemporaryDirectory() as folder:
            _fit(events).save(Path(folder, "shop.dy"))
            latency(f"{items:,} items", dy.load(Path(folder, "shop.dy")).recommend, users)


def _on_random_splits(label, events, relevant=True):
    qualities = []
    for seed in range(settings.seeds):
        trial = random_share(events, seed, relevant)
        qualities.append(trial.quality(_lists(_fit(trial.train, seed=seed), trial)))
    for metric in "recall", "ndcg":
        values = [quality[metric] for quality in qualities]
        each = " ".join(f"{value:.4f}" for value in values)
        report(label, f"{metric:6} {np.mean(values):.4f}  ({each})")


@workload("random-split-movielens")
def random_split_movielens():
    """Recall@20 and NDCG of the ratings from 4 up, in a random fifth of each user's films."""
    ratings = pl.read_csv(data.path("movielens-small/ratings.csv"))
    ratings = ratings.rename({"userId": "user", "movieId": "item"})
    _on_random_splits("with timestamps", ratings, pl.col("rating") >= 4)
    _on_random_splits("without", ratings.drop("timestamp"), pl.col("rating") >= 4)


@workload("random-split-groceries")
def random_split_groceries():
    """Recall@20 and NDCG on a random fifth of each basket."""
    baskets = enumerate(data.grocery_baskets())
    pairs = [(user, item) for user, basket in baskets for item in basket]
    _on_random_splits("baskets", pl.DataFrame(pairs, ["user", "item"], orient="row"))
