"""How soon a report is written and usable, and how large it is."""

import os
import shutil
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl

import dyadica as dy
from benchmarks import data
from benchmarks.harness import compare, report, settings, time_command, workload
from dyadica.engine.matrix import Sparse
from dyadica.io.documents.corpus import Corpus

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
# Milliseconds from the start of navigation until any chart in sight is drawn and a click works.
USABLE = """async () => {
    const isDrawn = () => document.querySelector("[data-drawn]")
        || document.readyState === "complete"
        && document.querySelector(".chart").getBoundingClientRect().top > innerHeight;
    while (!isDrawn()) await new Promise(requestAnimationFrame);
    document.querySelectorAll(".choice, .part")[1].click();
    await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    return performance.now();
}"""


def _time_to_use(path):
    from playwright.sync_api import sync_playwright

    if not shutil.which("chromium"):
        raise data.MissingData("the time to open a page needs chromium")
    times, root = [], hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        for _ in range(settings.seeds):  # a new browser each time, so that nothing is cached
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=OFFLINE, chromium_sandbox=not root
            )
            page = browser.new_page(viewport={"width": 1360, "height": 850})
            page.goto(path.as_uri(), wait_until="commit")
            times.append(page.evaluate(USABLE) / 1000)
            scope = " ".join(page.inner_text("#scope").split())
            browser.close()
    report("usable after opening", f"{median(times):9.3f} s")
    report("the page says", scope)


def _measure(task, peers=lambda folder: {}):
    with tempfile.TemporaryDirectory() as name:
        model, page = Path(name, "model.dy"), Path(name, "report.html")
        task.save(model)
        compare(
            lambda seed: dy.load(model).report(page) or page,
            peers(Path(name)),
            lambda path: {"megabytes": path.stat().st_size / 1e6},
        )
        time_command("the command", "report", model, "-o", page)
        _time_to_use(page)


def _pyldavis(topics, folder):
    try:
        import pyLDAvis
    except ImportError:
        report("pyLDAvis", "not installed")
        return {}
    counts = topics.corpus.counts
    weights = np.array(topics.mixtures()["weights"].to_list())
    words = topics.components.astype(np.float64)
    words /= words.sum(axis=1, keepdims=True)

    def write(seed):
        sizes = counts.sum(axis=1), topics.terms, counts.sum(axis=0)
        prepared = pyLDAvis.prepare(words, weights, *sizes, n_jobs=settings.threads)
        pyLDAvis.save_html(prepared, str(folder / "peer.html"))
        return folder / "peer.html"

    write(0)  # as ours is, warm
    return {"pyLDAvis": write}


@workload("report-news")
def news():
    """The report of 20 topics in News. Targets: written in 2 s, under 5 MB, usable in 1 s."""
    topics = dy.Topics(20).fit(data.posts()[0])
    _measure(topics, lambda folder: _pyldavis(topics, folder) if settings.peers else {})


@workload("report-million")
def million():
    """A million dated documents, each a quarter of a post's words. Target: under 10 MB."""
    posts, random, size = dy.read_corpus(data.posts()[0]), np.random.default_rng(0), 1_000_000
    X, copies = posts.matrix, -(-size // len(posts))
    counts = Sparse.stacked([X.where(random.random(X.nnz) < 0.25) for _ in range(copies)])[:size]
    documents = pl.DataFrame(
        {
            "id": np.arange(size),
            "date": np.datetime64("2020-01-01") + random.integers(1500, size=size),
            "excerpt": posts.documents["excerpt"].gather(np.arange(size) % len(posts)),
        }
    )
    corpus = Corpus(documents, posts.vocabulary, counts)
    _measure(dy.Topics(20, model="plsa", max_iter=10).fit(corpus))


@workload("report-movielens")
def movielens():
    """The report of the recommender that "auto" chooses for MovieLens, with its evaluation."""
    folder = data.path("movielens-small")
    _measure(dy.Recommender().fit(folder / "ratings.csv", items=folder / "movies.csv"))


@workload("report-reuters")
def reuters():
    """With trends and a comparison. Targets: written in 2 s, under 5 MB, usable in 1 s."""
    _measure(dy.Topics(20).fit(data.path("reuters") / "articles.jsonl.gz"))
