"""Long documents, texts that fit no topic, and merging, splitting and dropping."""

import tempfile
from contextlib import chdir

import numpy as np
import polars as pl
from sklearn.metrics import normalized_mutual_info_score

import dyadica as dy
from benchmarks import data
from benchmarks.harness import compare, measure, report, run_command, workload

TASKS = {"topics": dy.Topics, "clusters": dy.Clusters}
CORPORA = (
    "short-texts/banking77",
    "short-texts/stackoverflow",
    "short-texts/airline",
    "short-texts/survey",
    "newsgroups/test",
    "reuters/articles",
    "cranfield/documents",
)


@workload("passages", *TASKS)
def passages(kind):
    """Addresses of 237 years at k=20. Target: NMI with 25-year eras under 0.35."""
    speeches = pl.read_ndjson(data.path("speeches/state-of-the-union.jsonl.gz"))
    texts = speeches.select("id", "text")

    def eras(task):
        table = task.apply(passages=task.state.passage_words is not None)
        table = table.drop_nulls(task.group).join(speeches.select("id", "year"), on="id")
        return {"nmi": normalized_mutual_info_score(table["year"] // 25, table[task.group])}

    def side(passages):
        return lambda seed: TASKS[kind](20, random_state=seed).fit(texts, passages=passages)

    last = compare(side("auto"), {"whole addresses": side(False)}, eras).last
    print(" ", ", ".join(last["dyadica"].words()["name"]))


@workload("misfits", *TASKS)
def misfits(kind):
    """How many held-out texts, and how many from other corpora, get no group."""
    texts = {
        name: pl.read_ndjson(data.path(f"{name}.jsonl.gz"), schema={"text": pl.String})["text"]
        .drop_nulls()
        .shuffle(1)
        .head(6000)
        .to_list()
        for name in CORPORA
    }
    for name, own in texts.items():
        fitted = len(own) * 3 // 4
        task = TASKS[kind](20 if len(own) > 500 else 5).fit(own[:fitted])
        held = task.apply(own[fitted:]).filter(pl.col("fit") > 0)
        others = task.apply([t for other in texts if other != name for t in texts[other][:200]])
        alarms, caught = (table[task.group].is_null().mean() for table in (held, others))
        report(name, f"false alarms {alarms:.1%}, other subjects marked {caught:.0%}")


@workload("curate", *TASKS)
def curate(kind):
    """A million short documents at k=20. Target: merge and drop in a tenth of the fit's time."""
    path = data.path("short-texts/stackoverflow.jsonl.gz")
    titles = pl.read_ndjson(path).sort("label")["text"]
    random = np.random.default_rng(0)
    first = random.integers(len(titles), size=1_000_000)
    second = (first + random.integers(1, 300, len(first))) % len(titles)  # mostly on the same tag
    documents = (titles.gather(first) + ". " + titles.gather(second)).to_frame("text")
    dy.Topics(2).fit(documents.head(100)).split(0)
    task, fit, memory = measure(TASKS[kind](20).fit, documents)
    report("fit", f"{fit:9.3f} s {memory:7.0f} MB")
    changes = {"merge": (0, 1), "drop": (2,), "split": (3,)}
    for name, numbers in changes.items():
        seconds = measure(getattr(TASKS[kind].from_state(task.state), name), *numbers)[1]
        report(name, f"{seconds:9.3f} s {seconds / fit:8.1%} of the fit")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        documents.write_parquet("documents.parquet")
        command = "topics" if kind == "topics" else "cluster"
        fit = run_command(command, "documents.parquet", "-k", 20, "-o", "m.dy")
        report(f"dyadica {command}", f"{fit:9.3f} s")
        for name, numbers in changes.items():
            seconds = run_command(name, "m.dy", *numbers, "-o", f"{name}.dy")
            report(f"dyadica {name}", f"{seconds:9.3f} s {seconds / fit:8.1%} of the fit")
