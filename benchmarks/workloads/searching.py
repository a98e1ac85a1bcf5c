"""Search."""

import tempfile
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

import dyadica as dy
from benchmarks import data
from benchmarks.harness import compare, latency, measure, report, settings, workload
from dyadica.retrieval.comparison import METHODS


@cache
def _topics(k, model="lda", corpus="news"):
    return dy.Topics(k, model=model).fit(data.posts(corpus)[0])


def _queries(labels, seed):
    return np.random.default_rng(seed).permutation(np.flatnonzero(labels != ""))[:2000]


def _precisions(topics, labels, **method):
    """Over three draws of queries. A place that is left empty counts as a miss."""
    hits = np.zeros(2)
    for seed in range(3):
        found = topics.search(like=_queries(labels, seed), n=100, explain=False, **method)
        query, row = found["query"].to_numpy(), found["id"].to_numpy()
        starts = np.flatnonzero(np.diff(query, prepend=-1))
        place = np.arange(len(query)) - np.repeat(starts, np.diff(starts, append=len(query)))
        hits += [(labels[query] == labels[row])[place < n].sum() / n / 6000 for n in (10, 100)]
    return f"precision@10 {hits[0]:.3f}  precision@100 {hits[1]:.3f}"


@workload("search-quality", "news", "reuters")
def quality(corpus):
    """Precision of each method. Target for News by default: 0.80 at 10, and 0.64 at 100."""
    labels = data.posts(corpus)[1]
    report("blend, from 2 topics", _precisions(_topics(2, "lda", corpus), labels))
    for by in METHODS:
        report(f"{by}, 100 NMF topics", _precisions(_topics(100, "nmf", corpus), labels, by=by))


@workload("search-sigma")
def sigma():
    """The width of the affinity, on what chose its default: Reuters and News's training part."""
    texts, labels = data.posts("news")
    for name, (own, truth) in (
        ("News", (texts[:11314], labels[:11314])),
        ("Reuters", data.posts("reuters")),
    ):
        corpus = dy.read_corpus(own)
        for model in "lda", "nmf":
            topics = dy.Topics(100, model=model).fit(corpus)
            for width in 0.01, 0.25, 0.4, 0.5, 1, 2:
                scores = _precisions(topics, truth, by="affinity", sigma=width)
                report(f"{name}, {model}, {width}", scores)


@workload("search-query")
def query():
    """One query from a loaded News model. Target: 2 ms."""
    texts = data.posts()[0][:300]
    with tempfile.TemporaryDirectory() as folder:
        _topics(20).save(path := Path(folder, "news.dy"))
        report("the file", f"{path.stat().st_size / 1e6:9.1f} MB")
        topics = dy.load(path)
        report("the first query", f"{measure(lambda: topics.search(like=0))[1]:9.3f} s")
        for by in METHODS:
            latency(
                f"an id, by {by}", lambda row, by=by: topics.search(like=row, by=by), range(300)
            )
        latency("a whole text", topics.search, texts)
        latency("keywords", topics.search, [" ".join(text.split()[:4]) for text in texts])


@cache
def _passages():
    """`data.passages`, with made-up columns."""
    texts = data.passages()
    size, random = len(texts), np.random.default_rng(0)
    dates = np.datetime64("2020-01-01") + random.integers(1500, size=size)
    topics = dy.Topics(20, model="nmf").fit(pl.DataFrame({"text": texts, "date": dates}))
    kept = {"desk": random.choice(list("abcdefghij"), size), "stars": random.integers(1, 6, size)}
    store = topics.state.store.replaced(columns=pl.DataFrame(kept))
    topics.state = topics.state.replaced(store=store)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        topics.save(path := Path(folder, "passages.dy"))
        return dy.load(path), texts


def _in_turn(sides, queries):
    """Each side's milliseconds for a query, and its median over the first's. One round warms up."""
    times = np.empty((settings.seeds + 1, len(sides), len(queries)))
    for one_round in times:
        for side, own in zip(sides.values(), one_round, strict=True):
            for at, query in enumerate(queries):
                start = time.perf_counter()
                side(query)
                own[at] = 1000 * (time.perf_counter() - start)
    medians, tails = np.percentile(np.median(times[1:], axis=0), [50, 95], axis=1)
    for name, median, tail in zip(sides, medians, tails, strict=True):
        report(name, f"{median:9.2f} ms {median / medians[0]:6.2f}x   95% within {tail:.2f} ms")


def _bm25s(texts, backend):
    """From a query's text to its ten documents."""
    import bm25s

    index = bm25s.BM25(backend=backend)
    index.index(bm25s.tokenize(texts, stopwords="en", show_progress=False), show_progress=False)

    def search(text):
        tokens = bm25s.tokenize(text, stopwords="en", return_ids=False, show_progress=False)
        return index.retrieve([tokens[0] or ["nothing"]], k=10, show_progress=False)

    return search


@workload("search-passages")
def passages():
    """One query of 200,000 passages. Targets: 1.4 ms; by words, bm25s's; filters within 1.3x."""
    topics, texts = _passages()
    whole = [text.replace('"', "") for text in texts[::1000]]
    keywords = [" ".join(text.split()[:4]) for text in whole]
    peers = {}
    if settings.peers:
        peers = {f"bm25s, {backend}": _bm25s(texts, backend) for backend in ("numpy", "numba")}
    for name, queries in ("keywords", keywords), ("a whole passage", whole):
        print(f" {name}")
        filters = {
            "default": {},
            "where: a tenth": {"where": {"desk": "c"}},
            "where: a comparison": {"where": {"stars": "<=2"}},
            "since and until": {"since": "2021-03-01", "until": "2021"},
            "all of those": {"where": {"desk": "c", "stars": "<=2"}, "since": "2021-03-01"},
        }
        _in_turn({name: partial(topics.search, **own) for name, own in filters.items()}, queries)
        ours = {
            "words, without reasons": partial(topics.search, by="words", explain=False),
            "words": partial(topics.search, by="words"),
        }
        _in_turn(ours | peers, queries)
    latency("an id", lambda row: topics.search(like=row), range(0, len(texts), 1000))
    latency(
        "a new phrase of two words",
        topics.search,
        [f'"{" ".join(text.split()[:2])}"' for text in whole],
    )


@workload("search-judged")
def judged():
    """nDCG@10 on Cranfield's judged queries. Target: 0.39; with stems 0.41; --embed 0.44."""
    documents = pl.read_ndjson(data.path("cranfield/documents.jsonl.gz"))
    queries = pl.read_ndjson(data.path("cranfield/queries.jsonl"))
    judgements = pl.read_csv(data.path("cranfield/relevant.csv"), infer_schema=False)
    gains = 1 / np.log2(np.arange(2, 12))
    for stem, embed in (False, False), (True, False), (False, True):
        topics = dy.Topics(10, embed=embed).fit(documents, stem=stem)
        for by in "blend", "meaning" if embed else "words":
            scores = []
            for name, text in queries["id", "text"].iter_rows():
                relevant = set(judgements.filter(query=str(name))["doc"])
                hits = [str(row) in relevant for row in topics.search(text, by=by)["id"]]
                scores.append(gains[: len(hits)] @ hits / gains[: len(relevant)].sum())
            report(
                by + ", with stems" * stem + ", --embed" * embed, f"nDCG@10 {np.mean(scores):.4f}"
            )


@workload("search-all")
def every_post():
    """The top 10 by words for every News post. Target: 3x NearestNeighbors, same results."""
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.neighbors import NearestNeighbors

    topics, rows = _topics(20), np.arange(len(data.posts()[0]))
    counts = topics.corpus.counts
    first = _first_copies(counts)
    X = TfidfTransformer(sublinear_tf=True).fit(counts[first]).transform(counts)

    def ours(_, explain=True):
        topics.state = topics.state.replaced()  # so that building the index is timed too
        return topics.search(like=rows, by="words", explain=explain)

    def peer(_):
        return NearestNeighbors(n_neighbors=10, metric="cosine", n_jobs=-1).fit(X).kneighbors()

    def cosines(result):
        """Ties may fall either way, so results are the same if their true cosines add up alike."""
        if isinstance(result, tuple):
            query, row = np.repeat(rows, 10), result[1].ravel()
        else:
            query, row = result["query"].to_numpy(), result["id"].to_numpy()
        return {"total cosine": X[query].multiply(X[row]).sum(dtype=np.float64)}

    compare(ours, {"scikit-learn": peer, "without the words": lambda _: ours(_, False)}, cosines)


def _first_copies(counts):
    """The first of each set of equal rows, which is what dyadica's idf counts."""
    first = np.unique(counts @ np.random.default_rng(0).random(counts.shape[1]), return_index=True)
    return first[1][first[0] > 0]


@workload("search-label")
def label():
    """Labelling News from 1, 3 and 10 examples of each group, beside logistic regression."""
    from sklearn.linear_model import LogisticRegression

    topics, labels, X = _topics(20), data.posts()[1], data.tf_idf(sublinear=True)
    for each in 1, 3, 10:

        def examples(seed, each=each):
            order = np.random.default_rng(seed).permutation(len(labels))
            return np.concatenate([order[labels[order] == own][:each] for own in np.unique(labels)])

        def ours(seed):
            rows = examples(seed)
            return topics.label(dict(zip(rows.tolist(), labels[rows].tolist(), strict=True)))[
                "label"
            ].to_numpy()

        def peer(seed):
            return (
                LogisticRegression(C=100).fit(X[examples(seed)], labels[examples(seed)]).predict(X)
            )

        compare(
            ours,
            {"scikit-learn": peer},
            lambda found: {"accuracy": (found == labels).mean()},
            label=f"dyadica, {each} each",
        )
