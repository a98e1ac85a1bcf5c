"""Comparisons, trends and sheets: whether their statistics hold, and how long they take."""

import logging
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import xlsxwriter

import dyadica as dy
from benchmarks import data
from benchmarks.harness import compare, measure, report, workload
from dyadica.engine.matrix import Sparse
from dyadica.io.documents.corpus import Corpus
from dyadica.io.formats.workbooks import Sheet, write_workbook
from dyadica.messages import log
from dyadica.models.inference import slopes
from dyadica.models.inference.sample import Sample
from dyadica.models.inference.shares import GroupShares
from dyadica.tasks.documents.analysis.coding import Coding

AIRLINE = "short-texts/airline.jsonl.gz"
MODELS = {
    "lda": lambda: dy.Topics(20),
    "nmf": lambda: dy.Topics(20, model="nmf"),
    "clusters": lambda: dy.Clusters(20),
}


def _fitted(model, rows=None):
    log.setLevel(logging.ERROR)
    tweets = pl.read_ndjson(data.path(AIRLINE))
    tweets = tweets if rows is None else tweets.sample(rows, seed=0)
    return MODELS[model]().fit(tweets, keep_col="airline"), tweets


def _independent(weights):
    return Sample(weights, np.zeros(len(weights), np.int64), np.arange(len(weights)))


def _covers(estimate, truth):
    return (estimate.low <= truth + 1e-7) & (truth <= estimate.high + 1e-7)


@workload("analysis-coverage", *MODELS)
def coverage(model):
    """Groups drawn from each complaint's tweets, whose shares are known. Target: 93% to 97%."""
    task, tweets = _fitted(model)
    coding, random = Coding.of_fit(task), np.random.default_rng(0)
    rows = np.flatnonzero(coding.main >= 0)
    weights, main = coding.sample(rows).weights, coding.main[rows]
    labels = np.unique(tweets["label"].to_numpy()[rows], return_inverse=True)[1]
    pools = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    truth = np.array([weights[pool].mean(axis=0) for pool in pools])
    differences = truth - (truth.sum(axis=0) - truth) / (len(pools) - 1)
    rare = truth <= np.quantile(truth, 0.25)
    stars = random.integers(1, 4, len(rows)) + labels % 3.0
    means = np.bincount(main, stars) / np.bincount(main)
    gradients = np.polyfit(stars, weights, 1)[0]
    for size in 4, 10, 30, 100, 1000:
        found = []
        for _ in range(200):
            drawn = np.concatenate([random.choice(pool, size) for pool in pools])
            groups = np.repeat(np.arange(len(pools)), size)
            shares = GroupShares(_independent(weights[drawn]), groups, len(pools))
            held = _covers(shares.shares(), truth)
            apart = _covers(shares.shares().minus(shares.others()), differences)
            drawn = random.choice(len(rows), len(drawn))
            sample = _independent(weights[drawn])
            mean = slopes.topic_means(sample, main[drawn], stars[drawn])
            slope = slopes.slopes(sample, stars[drawn])
            numeric = (
                _covers(each, known)[~np.isnan(each.low)].mean()
                for each, known in ((mean, means), (slope, gradients))
            )
            found.append([held.mean(), held[rare].mean(), apart.mean(), *numeric])
        names = "shares", "the rarest quarter", "differences", "means", "slopes"
        figures = zip(names, np.mean(found, axis=0), strict=True)
        report(f"10 groups of {size}", "  ".join(f"{name} {hits:.1%}" for name, hits in figures))


def _quiet(label, runs, has_finding):
    report(
        label, f"no finding in {1 - np.mean([has_finding() for _ in range(runs)]):.1%} of {runs}"
    )


def _with_shuffled_dates(task, random):
    store = task.state.store
    table = store.table.with_columns(
        store.table["date"].gather(random.permutation(len(store.table)))
    )
    return type(task).from_state(task.state.replaced(store=store.replaced(table=table)))


@workload("analysis-shuffled", *MODELS)
def shuffled(model):
    """Shuffled groups, numbers and dates of 3,000 tweets. Target: no finding in 95% of runs."""
    task, tweets = _fitted(model, 3000)
    random, size = np.random.default_rng(0), len(tweets)
    columns = {
        "6 airlines": tweets["airline"].to_numpy(),
        "2 groups": np.arange(size) % 2,
        "40 uneven groups": np.array([f"g{int(40 * at**3)}" for at in np.arange(size) / size]),
        "a skewed number": random.lognormal(0, 2, size),
    }
    for label, values in columns.items():
        _quiet(
            label, 1000, lambda v=values: task.compare(random.permutation(v))["finding"].count() > 0
        )
    airlines = columns["6 airlines"]

    def has_words():
        return task.compare_words(random.permutation(airlines))["words"].list.len().sum() > 0

    def moves():
        found = _with_shuffled_dates(task, random).movements()
        return found["trend"].count() > 0 or found["clear_peak"].any()

    _quiet("words", 100, has_words)
    _quiet("trends and peaks", 1000, moves)


@workload("analysis-emerging")
def emerging():
    """Target: nothing new in 95% of runs on shuffled dates; and subjects that were held back."""
    random = np.random.default_rng(0)
    tweets = _fitted("clusters", 3000)[0]
    _quiet("3,000 tweets", 40, lambda: len(_with_shuffled_dates(tweets, random).emerging()) > 0)
    news = pl.read_ndjson(data.path("reuters/articles.jsonl.gz"), infer_schema_length=None)
    news = news.filter(pl.col("text") != "").sample(5000, seed=0)
    task = dy.Topics(10, model="nmf").fit(news)
    _quiet("5,000 articles", 40, lambda: len(_with_shuffled_dates(task, random).emerging()) > 0)
    for subject in "cocoa", "coffee", "gold", "sugar", "ship":
        is_held = pl.col("topics").list.contains(subject)
        dates = pl.when(is_held).then(pl.lit("1987-10-19")).otherwise(pl.col("date").shuffle(0))
        found = dy.Topics(10, model="nmf").fit(news.with_columns(date=dates)).emerging()
        held = news.filter(is_held)["id"].implode()
        ranks = [rank for rank, ids in enumerate(found["ids"], 1) if ids.is_in(held).mean() > 0.5]
        report(f"{len(held[0])} on {subject}", f"ranks {ranks} of {len(found)} groups")


@workload("analysis-survey")
def survey():
    """Being asked to worry should raise the topic of jobs, welfare and crime, as with stm."""
    log.setLevel(logging.ERROR)
    path = data.path("short-texts/survey.jsonl.gz")
    for seed in range(5):
        topics = dy.Topics(3, random_state=seed).fit(path)
        table = topics.compare("treatment", path, hold="pid_rep").filter(group=1)
        row = table.join(topics.words(8), "topic").sort("difference").row(-1, named=True)
        interval = f"{row['difference_low']:+.1%} to {row['difference_high']:+.1%}"
        words = ", ".join(row["words"])
        report(f"seed {seed}", f"{row['difference']:+.1%} ({interval}), p {row['p']:.0e}: {words}")


@workload("analysis-million", "topics", "clusters")
def million(kind):
    """A million documents, each a quarter of a post's words. Target: a tenth of the fit's time."""
    log.setLevel(logging.ERROR)
    posts, random, size = dy.read_corpus(data.posts()[0]), np.random.default_rng(0), 1_000_000
    X, copies = posts.matrix, -(-size // len(posts))
    counts = Sparse.stacked([X.where(random.random(X.nnz) < 0.25) for _ in range(copies)])[:size]
    moments = np.datetime64("2020-01-01", "ms") + 1000 * random.integers(10**8, size=size)
    table = pl.DataFrame(
        {
            "id": np.char.add("d", np.arange(size).astype(str)),
            "date": pl.Series(moments).dt.to_string("%F %T"),
            "region": random.integers(12, size=size),
            "stars": random.integers(1, 6, size=size).astype(str),
        }
    ).with_columns(region=pl.format("region {}", "region"), excerpt=pl.lit(""))
    documents, columns = table.select("id", "date", "excerpt"), table.select("region", "stars")
    corpus = Corpus(documents, posts.vocabulary, counts, columns=columns)
    task, fit, _ = measure((dy.Topics if kind == "topics" else dy.Clusters)(20).fit, corpus)
    report("fit, from ready counts", f"{fit:9.3f} s")
    source = table.select("id", "region").sample(fraction=1, shuffle=True, seed=0)
    queries = {
        "compare": lambda: task.compare("region"),
        "joined by id": lambda: task.compare("region", source),
        "a number": lambda: task.compare("stars"),
        "a column held": lambda: task.compare("region", hold="stars"),
        "words": lambda: task.compare_words("region"),
        "trends": task.trends,
        "movements": task.movements,
    }
    for label, query in queries.items():
        _, seconds, memory = measure(query)
        report(label, f"{seconds:9.3f} s {seconds / fit:6.1%} of the fit {memory:7.0f} MB")


@workload("analysis-sheet")
def sheet():
    """Coded tweets as a workbook. Target: XlsxWriter's own speed, in flat memory."""
    task, tweets = _fitted("lda")
    for size in 10_000, 100_000:
        rows = tweets.sample(size, with_replacement=True, seed=0).with_columns(id=pl.row_index())
        coded = task.coded(rows)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "coded.xlsx")

            def ours(seed, coded=coded, path=path):
                write_workbook(path, {"Documents": Sheet([coded], {})})

            def plain(seed, coded=coded, path=path):
                with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
                    page = book.add_worksheet()
                    for place, row in enumerate(coded.iter_rows(), 1):
                        page.write_row(place, 0, row)

            compare(ours, {"XlsxWriter's write_row": plain}, label=f"{size:,} x {coded.width}")
            _, seconds, memory = measure(task.write_coded, path, rows)
            report("with reading and coding", f"{seconds:9.3f} s {memory:16.0f} MB")
