"""The contents of a format 1 file, under the names of today's components.

That format has no whole texts, no counts of the words that are not terms, and no event log.
"""

from collections.abc import Callable, Mapping
from functools import cache

import msgspec
import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.io.interactions.matrix import Interactions
from dyadica.messages import Note
from dyadica.store.checks import require
from dyadica.store.format1_models import SETTINGS
from dyadica.store.model_file import Contents, StoredPart
from dyadica.store.parts import Part

# Old names, and new ones. A name that ends in a dot stands for all that start with it.
_FIT = {"H": "fit.H", "losses": "fit.losses", "learned.": "fit.learned."}
_DOCUMENTS = _FIT | {
    "groups": "groups",
    "candidates": "candidates",
    "boilerplate": "vocabulary.boilerplate",
    "documents": "store.table",
    "counts": "store.counts",
    "weights": "own_weights",
}
PARTS = {
    "topics": _DOCUMENTS,
    "clusters": _DOCUMENTS | {"themes.": "themes.", "tempering.": "tempering."},
    "communities": {name: name for name in ("nodes", "weights", "edges", "candidates")},
    "parts": _FIT | {"groups": "groups", "ids": "ids", "weights": "weights", "names": "names"},
    "recommender": {
        **{name: name for name in ("items", "popularity", "subjects", "trials")},
        "ranker.": "ranker.learned.",
        "rater.": "rater.",
        "item_biases": "rater.item_biases",
        "user.rater": "rater.W",
        "user.biases": "rater.user_biases",
        **{
            f"user.{name}": f"histories.{name}"
            for name in ("ids", "values", "likes", "baskets", "W")
        },
    },
}
_ORIGIN = {"seed": "origin.seed", "dyadica": "origin.version", "settings": "origin.settings"}
_MODEL = _ORIGIN | {"model": "origin.model"}
_TEXT = _MODEL | {
    "k": "k",
    "documents": "n_documents",
    "terms": "terms.count",
    "distinct": "terms.documents",
    "text": "vocabulary.settings",
    "languages": "vocabulary.languages",
    "stop_reason": "fit.stop_reason",
}
VALUES = {
    "topics": _TEXT | {"seed_words": "seed_words"},
    "clusters": _TEXT,
    "communities": _ORIGIN
    | {"k": "k", "nodes": "n_nodes", "edges": "n_edges", "modularity": "modularity"},
    "parts": _MODEL
    | {"k": "k", "rows": "n_rows", "columns": "n_columns", "stop_reason": "fit.stop_reason"}
    | {"data": "description", "layout": "layout", "shape": "shape"},
    "recommender": _MODEL
    | {
        "users": "n_users",
        "items": "n_items",
        "entries": "n_entries",
        "date_format": "date_format",
    },
}


class _Model(msgspec.Struct):
    name: str
    settings: dict[str, object]


def _renamed(parts: Mapping[str, StoredPart], names: Mapping[str, str]) -> dict[str, StoredPart]:
    return {
        new + name.removeprefix(old): part
        for old, new in names.items()
        for name, part in parts.items()
        if name == old or (old.endswith(".") and name.startswith(old))
    }


def _model(job: str, record: object, prefix: str) -> dict[str, object]:
    model = msgspec.convert(record, _Model)
    require(
        model.settings.keys() <= set(SETTINGS[job][model.name]), model.name, "has no such setting"
    )
    return {f"{prefix}.name": model.name, f"{prefix}.settings": model.settings}


def _table(stored: StoredPart) -> pl.DataFrame:
    table = stored.read()
    if not isinstance(table, pl.DataFrame):
        raise ValueError("A table is missing.")
    return table


def _vocabulary(old: Contents) -> dict[str, StoredPart]:
    terms = cache(lambda: _table(old.parts["terms"]))
    readers: dict[str, Callable[[], Part]] = {
        "vocabulary.terms": lambda: terms().select(text="term"),
        "vocabulary.keys": lambda: terms().select(text="key"),
        "vocabulary.stop_words": lambda: _table(old.parts["stop_words"]).select(text="word"),
        # One stop list served every document.
        "vocabulary.function_words": lambda: pl.DataFrame(schema={"text": pl.String}),
        "vocabulary.listed_in": lambda: np.zeros(0, np.uint64),
        "vocabulary.tells": lambda: np.zeros(0, np.uint64),
        "terms.frequency": lambda: terms()["documents"].to_numpy(),
        "terms.filler": lambda: terms()["filler"].to_numpy(),
    }
    return {name: StoredPart(read) for name, read in readers.items()}


def _events(old: Contents) -> pl.DataFrame:
    """The nearest to a log that there is: an event for each pair, and a guest for each basket."""
    users, items = (_table(old.parts[name])["id"] for name in ("user.ids", "items"))
    values = old.parts["user.values"].read()
    baskets = old.parts["user.baskets"].read() if "user.baskets" in old.parts else None
    if not (isinstance(values, Sparse) and isinstance(baskets, Sparse | None)):
        raise ValueError("A matrix is missing.")
    times = _table(old.parts["user.times"])["date"] if "user.times" in old.parts else None
    data = Interactions(users, items, values, old.values["rater"] is not None, times, baskets)
    return data.as_log().events


def migrated(kind: str, old: Contents) -> Contents:
    """Call it within `file.checking()`."""
    parts = _renamed(old.parts, PARTS[kind])
    values = {new: old.values[name] for name, new in VALUES[kind].items()}
    values["origin.column_options"] = old.values.get("column_options", {})
    if "notes" in old.parts:
        notes = [Note("text", {"text": text}) for text in _table(old.parts["notes"])["note"]]
        values["origin.notes"] = msgspec.to_builtins(notes)
    if kind in SETTINGS:
        record = {"name": old.values["model"], "settings": old.values["settings"]}
        values |= _model(kind, record, "fit")
    if "terms" in old.parts:
        parts |= _vocabulary(old)
        values["own_k"] = old.values["k"]
        text = msgspec.convert(old.values["text"], dict[str, object])
        values["vocabulary.settings"] = text | {"codes": False, "keep": [], "edition": 1}
    if kind == "clusters" and old.values["model"] != "gmm":
        parts["member_variances"] = parts.pop("fit.learned.variances")
    values["origin.batches"] = {}
    if kind == "communities":
        values["origin.model"] = "spectral"
    if kind == "recommender":
        values |= _model("ranker", old.values["ranker"], "ranker") | {
            "likeness": "cosine",
            "n_withheld": 0,
        }
        if old.values["rater"] is not None:
            values |= _model("rater", old.values["rater"], "rater")
            values["rater.scale"] = old.values["scale"]
        if "user.ids" in old.parts:
            values["histories.rated"] = old.values["rater"] is not None
            parts["histories.events"] = StoredPart(lambda: _events(old))
    return Contents(values, parts)
