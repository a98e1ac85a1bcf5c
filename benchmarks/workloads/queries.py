"""One query from the command line, beside the time that its libraries take to import."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import polars as pl

import dyadica as dy
from benchmarks import data
from benchmarks.harness import report, run_command, settings, workload

SAMPLE = Path(dy.__file__).with_name("sample")


def _imports():
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import numpy, polars, typer"], check=True)
    return time.perf_counter() - start


def _ratios(task, queries):
    """Each query is a command and what follows its model. One round warms up."""
    with tempfile.TemporaryDirectory() as folder:
        task.save(model := Path(folder, "model.dy"))
        pl.DataFrame({"text": data.posts()[0][:5]}).write_csv(texts := Path(folder, "texts.csv"))
        report("the file", f"{model.stat().st_size / 1e6:9.1f} MB")
        times = {name: [] for name in queries}
        for _ in range(settings.seeds + 1):
            for name, (command, *rest) in queries.items():
                arguments = [texts] if command == "apply" else rest
                times[name].append((run_command(command, model, *arguments), _imports()))
    imports = median(pair[1] for pairs in times.values() for pair in pairs)
    report("the imports", f"{imports:9.3f} s")
    for name, pairs in times.items():
        seconds = median(pair[0] for pair in pairs[1:])
        report(name, f"{seconds:9.3f} s {seconds / imports:7.2f}x")


@workload("query-documents", "tiny", "news", "clusters", "passages", "embed")
def documents(case):
    """Search, related and apply. Target: twice the time of importing NumPy, Polars and Typer."""
    if case == "tiny":
        task = dy.Topics(6).fit(SAMPLE / "articles.csv")
    elif case == "passages":
        task = dy.Topics(20).fit(data.passages())
    elif case == "embed":
        task = dy.Topics(20, embed=True).fit(data.short_texts("stackoverflow")[0])
    else:
        task = (dy.Clusters if case == "clusters" else dy.Topics)(20).fit(data.posts()[0])
    like = "--like", task.corpus.ids[7]
    queries = {
        "search, by text": ("search", "a comet near Jupiter"),
        "  common words": ("search", "the president of the united states"),
        "  a phrase": ("search", '"united states" tax'),
        "  by id": ("search", *like),
        "  by id, with a filter": ("search", *like, "--where", f"id!={task.corpus.ids[8]}"),
        "related": ("related", task.words(1)["words"][0][0]),
        "apply, to five posts": ("apply",),
    }
    _ratios(task, queries)


@workload("query-recommender", "tiny", "retail", "gowalla")
def recommender(case):
    """Recommend and related, with the same target."""
    events, catalogue = {
        "tiny": lambda: (SAMPLE / "purchases.csv", SAMPLE / "books.csv"),
        "retail": lambda: (data.path("retail/events.csv.gz"), data.path("retail/items.csv")),
        "gowalla": lambda: (data.path("gowalla/train.txt.gz"), None),
    }[case]()
    task = dy.Recommender().fit(events, items=catalogue)
    user, items = task.interactions.user_ids[7], task.interactions.item_ids
    limits = ("--where", "price<=5") if case == "retail" else ("--deny", items[2])
    queries = {
        "recommend, to a user": ("recommend", "--user", user),
        "  a cart, with a filter": ("recommend", "--item", items[0], "--item", items[1], *limits),
        "related": ("related", items[0], "--of", "item"),
        "  together": ("related", items[0], "--together"),
    }
    _ratios(task, queries)
