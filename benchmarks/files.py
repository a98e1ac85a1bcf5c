"""A user's files of every kind, in three sizes."""

import re
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import data

SIZES = "tiny", "real", "large"


def _edges(size):
    if size == "real":
        return pl.read_csv(data.path("graphs/email-eu-core-edges.csv"))
    random, (nodes, edges) = (
        np.random.default_rng(0),
        (30, 100) if size == "tiny" else (200_000, 10**7 // 2),
    )
    source, target = random.integers(nodes, size=(2, edges))
    inside = random.random(edges) < 0.7  # ten groups, by the last digit
    return pl.DataFrame(
        {"source": source, "target": np.where(inside, target - target % 10 + source % 10, target)}
    )


def _pictures(size):
    if size == "real":
        return np.load(data.path("faces/cbcl.npz"))["images"]
    random, rows = np.random.default_rng(0), 40 if size == "tiny" else 25_000
    parts = random.exponential(size=(rows, 12)) @ random.exponential(size=(12, 400))
    return (parts + random.random((rows, 400))).reshape(rows, 20, 20).astype(np.float32)


def _letter(column):
    return (pl.col(column) % 5).replace_strict(dict(enumerate("abcde")))


def _write_shop(ratings, texts):
    """The rated pairs as a year of purchases, with the last day apart, and a catalogue."""
    days = np.arange(len(ratings)) * 365 // len(ratings)
    events = ratings.drop("rating").with_columns(date=np.datetime64("2020-01-01") + days)
    events.filter(days < days[-1]).write_csv("events.csv")
    events.filter(days == days[-1]).write_csv("today.csv")
    items = events.select(pl.col("item").unique().sort())
    titles = [" ".join(texts[item % len(texts)].split()[:6]) for item in items["item"]]
    items.with_columns(title=pl.Series(titles), kind=_letter("item")).write_csv("items.csv")


@contextmanager
def among_files(size):
    """Work in a folder of documents.jsonl, ratings.csv and the like. Yields two words of a text."""
    texts, ratings, edges, pictures = (
        data.texts(size),
        data.ratings(size),
        _edges(size),
        _pictures(size),
    )
    days = np.datetime64("2020-01-01") + np.arange(len(texts)) * 1000 // len(texts)
    documents = pl.DataFrame({"id": range(len(texts)), "text": texts, "date": days})
    documents = documents.with_columns(desk=_letter("id"))
    ratings = pl.DataFrame(ratings, ["user", "item", "rating"]).cast({"user": int, "item": int})
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        documents.write_ndjson("documents.jsonl")
        documents.head(100).with_columns(pl.col("id") + len(texts)).write_ndjson("more.jsonl")
        pl.DataFrame({"id": range(12), "label": list("abc") * 4}).write_csv("labels.csv")
        ratings.write_csv("ratings.csv")
        ratings.head(1000).write_csv("pairs.csv")
        edges.write_csv("edges.csv")
        np.save("pictures.npy", pictures)
        titles = pl.col("text").str.extract_all(r"\S+").list.head(12).list.join(" ")
        documents.with_columns(titles).write_ndjson("titles.jsonl")
        _write_shop(ratings, texts)
        words = re.search(r"\b[a-z]{4,} [a-z]{4,}\b", texts[0])[0]
        Path("one.txt").write_text(words)
        yield words
