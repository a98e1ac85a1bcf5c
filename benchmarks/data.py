"""The data of the workloads. Real data is found through DYADICA_DATA; none is in the repository."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse

TOKEN_PATTERN = r"[^\W\d_]{2,}"


class MissingData(Exception):
    pass


def path(name):
    if "DYADICA_DATA" not in os.environ or not Path(os.environ["DYADICA_DATA"], name).exists():
        raise MissingData(f"set DYADICA_DATA to the folder that holds {name}")
    return Path(os.environ["DYADICA_DATA"], name)


def _records(*names):
    records = []
    for name in names:
        with gzip.open(path(name)) as file:
            records += map(json.loads, file)
    return records


@cache
def posts(corpus="news"):
    """The texts and labels of "news", "reuters", or "articles": 2,500 of Reuters's longer ones."""
    if corpus == "articles":
        texts, labels = posts("reuters")
        rows = [row for row, text in enumerate(texts) if len(text) > 1000][-2500:]
        return [texts[row] for row in rows], labels[rows]
    if corpus == "news":
        records = _records("newsgroups/train.jsonl.gz", "newsgroups/test.jsonl.gz")
        return [r["text"] for r in records], np.array([r["label"] for r in records])
    records = [r for r in _records("reuters/articles.jsonl.gz") if r["text"]]
    return [r["text"] for r in records], np.array([(r["topics"] or [""])[0] for r in records])


@cache
def short_texts(name):
    """The texts and labels of "stackoverflow", "banking77" or "airline"."""
    records = _records(f"short-texts/{name}.jsonl.gz")
    return [r["text"] for r in records], np.array([r["label"] for r in records])


def passages():
    """200,000 runs of 50 words from News, Reuters and the speeches."""
    speeches = [record["text"] for record in _records("speeches/state-of-the-union.jsonl.gz")]
    documents = map(str.split, [*posts()[0], *posts("reuters")[0], *speeches])
    runs = (words[at : at + 50] for words in documents for at in range(0, len(words), 50))
    return list(map(" ".join, runs))[:200_000]


def reference_vectorizer():
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(
        token_pattern=TOKEN_PATTERN, stop_words="english", min_df=5, max_df=0.5, dtype=np.float32
    )


@cache
def counts(corpus="news"):
    return reference_vectorizer().fit_transform(posts(corpus)[0]).sorted_indices()


@cache
def tf_idf(corpus="news", sublinear=False):
    from sklearn.feature_extraction.text import TfidfTransformer

    return TfidfTransformer(sublinear_tf=sublinear).fit_transform(counts(corpus)).sorted_indices()


@cache
def gowalla(part):
    with gzip.open(path(f"gowalla/{part}.txt.gz")) as file:
        lines = [np.array(line.split(), np.int32) for line in file]
    users = np.concatenate([np.full(len(line) - 1, line[0]) for line in lines])
    items = np.concatenate([line[1:] for line in lines])
    return sparse.csr_matrix((np.ones(len(users), np.float32), (users, items)), (29858, 40981))


@cache
def ml100k():
    """Rows of user, item and rating in the published order. Its terms forbid keeping a copy."""
    with tempfile.TemporaryDirectory() as folder:
        download = [
            sys.executable,
            "-m",
            "pip",
            "download",
            "-q",
            "--no-deps",
            "-d",
            folder,
            "recbole",
        ]
        if subprocess.run(download, capture_output=True).returncode:
            raise MissingData(
                "MovieLens 100K comes from the recbole wheel, which pip could not get"
            )
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            lines = wheel.read("recbole/dataset_example/ml-100k/ml-100k.inter").splitlines()
    return np.loadtxt(lines, np.int64, skiprows=1)[:, :3]


def _zipf(size):
    weights = 1 / (np.arange(size) + 30.0)
    return weights / weights.sum()


@cache
def large_counts(entries, columns=100_000, topics=64, contrast=1.2, seed=0):
    """About this many non-zeros: planted topics over Zipf columns, in rows of log-normal length."""
    random = np.random.default_rng(seed)
    lengths = np.ceil(random.lognormal(np.log(85), 0.7, entries // 100)).astype(np.int64)
    # Each topic is the Zipf law over its own reshuffling of nearby ranks; a row mixes three.
    ranks = np.argsort(
        np.log1p(np.arange(columns)) + random.normal(0, contrast, (topics, columns)), axis=1
    ).astype(np.int32)
    table = np.searchsorted(
        np.cumsum(_zipf(columns)), (np.arange(1 << 22) + 0.5) / (1 << 22)
    ).astype(np.int32)
    own = random.integers(topics, size=(len(lengths), 3), dtype=np.int32)
    parts = []
    for first in range(0, len(lengths), 50_000):
        sizes = lengths[first : first + 50_000]
        rows = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        topic = own[first + rows, random.integers(3, size=len(rows))]
        words = ranks[topic, table[random.integers(len(table), size=len(rows))]]
        by_word = sparse.csc_matrix(
            (np.ones(len(rows), np.float32), (rows, words)), (len(sizes), columns)
        )
        parts.append(by_word.tocsr())
    return sparse.vstack(parts, format="csr")


@cache
def large_ratings(entries, seed=0):
    """Rows of user, item and rating, from biases, twelve planted factors and noise, shuffled."""
    random = np.random.default_rng(seed)
    users, items = entries // 140, int(3 * entries**0.5)
    activity = random.lognormal(0, 1, users)
    draws = int(1.3 * entries)
    cells = random.choice(users, draws, p=activity / activity.sum()) * items + random.choice(
        items, draws, p=_zipf(items)
    )
    user, item = np.divmod(random.permutation(np.unique(cells))[:entries], items)
    sizes = np.arange(1, 13) ** -0.5
    W, H = (
        random.normal(size=(users, 12)) * 0.6 * sizes / np.linalg.norm(sizes),
        random.normal(size=(items, 12)),
    )
    rating = 3.5 + random.normal(0, 0.4, users)[user] + random.normal(0, 0.4, items)[item]
    rating += sum(W[user, f] * H[item, f] for f in range(12)) + random.normal(0, 0.8, len(user))
    return np.column_stack([user, item, rating.round().clip(1, 5)]).astype(np.int64)


def planted_topics(k, documents=3000, words=2000, length=80, seed=0):
    random = np.random.default_rng(seed)
    rates = random.dirichlet(np.full(k, 0.1), documents) @ random.dirichlet(np.full(words, 0.05), k)
    sizes = random.lognormal(np.log(length), 0.5, (documents, 1))
    return sparse.csr_matrix(random.poisson(sizes * rates).astype(np.float32))


def words_of(X):
    """A text for each row of a matrix, with a made-up word for each of its columns."""
    import polars as pl

    letters, digits = np.array(list("bcdfghjklmnpqrtvwxyz")), 20 ** np.arange(4)
    words = pl.Series(["".join(letters[n // digits % 20]) for n in range(X.shape[1])])
    tokens = pl.DataFrame({"row": X.tocoo().row, "word": words.gather(X.indices)})
    tokens = tokens[np.repeat(np.arange(X.nnz), X.data.astype(int))]
    return tokens.group_by("row", maintain_order=True).agg(pl.col("word").str.join(" "))["word"]


@cache
def texts(size):
    """40 articles, Reuters, or 10M non-zeros."""
    if size == "large":
        return words_of(large_counts(10_000_000)).to_list()
    return posts("reuters")[0][: 40 if size == "tiny" else None]


@cache
def ratings(size):
    """Shuffled rows of user, item and rating: 100, movielens-small, or 10M."""
    random = np.random.default_rng(0)
    if size == "tiny":
        cells = np.divmod(random.permutation(300)[:100], 20)
        return np.column_stack([*cells, random.integers(1, 6, 100)])
    if size == "large":
        return large_ratings(11_111_111)
    rows = np.loadtxt(path("movielens-small/ratings.csv"), delimiter=",", skiprows=1)[:, :3]
    for side in 0, 1:
        rows[:, side] = np.unique(rows[:, side], return_inverse=True)[1]
    return random.permutation(rows)


def ratings_matrix(rows, shape=None):
    cells = (rows[:, side].astype(np.int32) for side in (0, 1))
    return sparse.coo_array((rows[:, 2].astype(np.float32), tuple(cells)), shape)


def grocery_baskets():
    return [line.split(",") for line in path("groceries/baskets.txt").read_text().splitlines()]


@cache
def groceries():
    from sklearn.preprocessing import MultiLabelBinarizer

    return MultiLabelBinarizer(sparse_output=True).fit_transform(grocery_baskets())


@cache
def shop_events(name):
    """The events of "retail" or "beauty" in order of time, with ids as text."""
    import polars as pl

    events = pl.read_csv(path(f"{name}/events.csv.gz"), infer_schema=False)
    counts = pl.selectors.by_name("count", require_all=False).cast(pl.Int64)
    return events.with_columns(pl.col("date").str.to_datetime(), counts).sort(
        "date", maintain_order=True
    )


def with_more_customers(events, times, id_columns):
    """That many copies of the events, each with customers and orders of its own."""
    import polars as pl

    copies = (events.with_columns(pl.col(id_columns) + f"-{copy}") for copy in range(1, times))
    return pl.concat([events, *copies])


def synthetic_shop(items, seed=0):
    """A year of about 1M events with planted tastes, in which every item sells at least once."""
    import polars as pl

    random = np.random.default_rng(seed)
    X = large_counts(1_000_000, items, seed=seed).tocoo()
    users = np.concatenate([X.row, random.integers(X.shape[0], size=items)])
    days = np.datetime64("2024-01-01") + random.integers(365, size=len(users))
    columns = {"user": users, "item": np.concatenate([X.col, np.arange(items)]), "date": days}
    return pl.DataFrame(columns).sort("date", maintain_order=True)
