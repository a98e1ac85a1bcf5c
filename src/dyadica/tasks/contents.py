"""What a model file of each kind must hold, so that an edited one fails where it is read.

A size is a fact of that name, or else whatever the first part that has it says. The shapes of
arrays are checked when the file is opened, and all else when a part is first read.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from dyadica.engine.matrix import MAX_INDEX, Sparse, extremes
from dyadica.engine.operations import FLOOR
from dyadica.store.model_file import ModelFile, Parts
from dyadica.text.vocabulary import TextSettings

Sizes = dict[str, int]
Rule = Callable[[Any], Any]


def _fits(shape: tuple[int, ...], axes: str, sizes: Sizes) -> bool:
    return shape == tuple(
        int(axis) if axis.isdecimal() else sizes.setdefault(axis, size)
        for axis, size in zip(axes.split(), shape, strict=True)
    )


class Array(NamedTuple):
    axes: str = ""
    dtypes: str = "float32 float64"
    least: float = -math.inf
    most: float = math.inf

    def holds(self, part: np.ndarray, _: Sizes) -> bool:
        low, high = extremes(part.reshape(-1))
        return part.dtype.name in self.dtypes.split() and self.least <= low <= high <= self.most


class Matrix(NamedTuple):
    axes: str
    least: float = -math.inf

    def holds(self, part: Sparse, sizes: Sizes) -> bool:
        """A third axis is the number of entries."""
        shape = (*part.shape, part.nnz)[: len(self.axes.split())]
        return _fits(shape, self.axes, sizes) and part.data.min(initial=math.inf) >= self.least


class Table(NamedTuple):
    """A column whose name ends in "?" may be absent."""

    rows: str
    columns: Mapping[str, Callable[..., Any]]

    def holds(self, part: pl.DataFrame, sizes: Sizes) -> bool:
        return _fits((part.height,), self.rows, sizes) and all(
            rule(part[name.rstrip("?")], sizes)
            for name, rule in self.columns.items()
            if name.rstrip("?") in part or not name.endswith("?")
        )


Layout = dict[str, Array | Matrix | Table]  # a part whose name ends in "?" may be absent


def _cells(column: pl.Series, _: Sizes) -> bool:
    return not column.dtype.is_nested()


def _ids(column: pl.Series, sizes: Sizes) -> bool:
    return _cells(column, sizes) and column.drop_nulls().n_unique() == len(column)


def _texts(column: pl.Series, _: Sizes) -> bool:
    return column.dtype == pl.String and not column.has_nulls()


def _keys(column: pl.Series, sizes: Sizes) -> bool:
    return _texts(column, sizes) and _ids(column, sizes)


def _names(column: pl.Series, sizes: Sizes) -> bool:
    return _texts(column.drop_nulls(), sizes)


def _flags(column: pl.Series, _: Sizes) -> bool:
    return column.dtype == pl.Boolean and not column.has_nulls()


def _amounts(column: pl.Series, _: Sizes) -> bool | None:
    return column.dtype.is_numeric() and (column.is_finite() & (column >= 0)).all(
        ignore_nulls=False
    )


def _below(size: str) -> Callable[[pl.Series, Sizes], bool]:
    return lambda column, sizes: (
        column.dtype.is_integer() and column.is_between(0, sizes[size] - 1).all()
    )


def _order(column: pl.Series, sizes: Sizes) -> bool:
    return _ids(column, sizes) and _below("k")(column, sizes)


def _factors(axes: str, least: float = -math.inf) -> Array:
    """Beyond these bounds, products would overflow."""
    return Array(axes, "float32", max(least, -1e18), 1e18)


def _under(prefix: str, **axes: str) -> Layout:
    return {f"{prefix}.{name}": Array(own) for name, own in axes.items()}


def _counting(prefix: str, k: str) -> Layout:
    """Kernels take these as float32. A topic whose rate is at the floor is switched off."""
    least = {"row_prior": (k, 0), "column_prior": ("", 0), "rates": (k, math.nextafter(FLOOR, 1))}
    return {
        f"{prefix}.{name}": Array(axes, least=low, most=1e30) for name, (axes, low) in least.items()
    }


def _documents(least: float) -> Layout:
    described: dict[str, Any] = dict.fromkeys(("title?", "date?", "label?", "excerpt"), _cells)
    terms = {"term": _texts, "key": _keys, "documents": _amounts, "filler": _flags}
    return {
        "terms": Table("terms", terms),
        "stop_words": Table("stop_words", {"word": _texts}),
        "boilerplate": Array("passages", "uint64"),
        "H": _factors("terms k", least),
        "losses": Array("iterations"),
        "groups": Table("k", {"share": _amounts, "name": _names}),
        "documents?": Table("documents", {"id": _ids} | described),
        "counts?": Matrix("documents terms", 0),
        "weights?": _factors("documents k", least),
    }


def _topics(facts: dict[str, Any]) -> Layout:
    if facts["model"] == "lsa":
        own = _under("learned", variances="k", variance_shares="k", energy="", means="terms")
        own["learned.singular_values"] = Array("k", least=0, most=1e9)  # of rows of length 1
        return _documents(-math.inf) | own | {"learned.rows": Array("", "int64", 1)}
    if facts["model"] == "nmf":
        squares = facts["settings"].get("beta_loss", 2) in ("frobenius", 2)
        return _documents(0) | _under("learned", row_summary="k k" if squares else "k")
    counting = _counting("learned", "k") if facts["model"] in ("lda", "plsa", "poisson") else {}
    return (
        _documents(0) | counting | (_under("learned", beta="") if facts["model"] == "plsa" else {})
    )


def _clusters(facts: dict[str, Any]) -> Layout:
    covariance = facts["settings"].get("covariance_type")
    spread = {"spherical": "k", "tied_diag": "terms"}.get(covariance, "k terms")
    learned = {
        "gmm": _under("learned", shares="k", floor=""),
        "spectral": _under("learned", themes="k theme_rank", theme_share="k"),
    }
    return (
        _documents(0)
        | learned.get(facts["model"], {})
        | _under("tempering", lead="", directions="theme_rank k", shape="4")
        | _under("tempering", probes="theme_rank probes", overlaps="probes k")
        | {
            "groups": Table("k", {"share": _amounts, "size": _amounts, "name": _names}),
            "learned.variances": Array(spread, least=0),
            "themes.vectors": _factors("terms theme_rank"),
            "themes.mean": _factors("theme_rank"),
        }
    )


def _communities(_: dict[str, Any]) -> Layout:
    return {
        "nodes": Table("nodes", {"node": _ids, "community": _below("k"), "degree": _amounts}),
        "weights": _factors("nodes k", 0),
        "edges?": Matrix("nodes nodes", 0),
    }


def _parts(facts: dict[str, Any]) -> Layout:
    groups = {"factor": _order, "share": _amounts, "row?": _cells, "column?": _below("columns")}
    signed = facts["model"] == "pca"
    settings, learned = facts["settings"], {}
    if signed:
        learned = _under("learned", means="columns", offset="columns", variances="k")
    elif settings.get("absent") == "unknown":
        learned = _under("learned", strength="", centre="")
    return learned | {
        "learned.columns?": Array("k", "int64", 0),
        "learned.link?": Array("k k"),
        "H": Array("columns k"),  # in the data's own unit, which may need float64
        "losses": Array("iterations"),
        "groups": Table("k", groups),
        "names?": Table("columns", {"name": _texts}),
        "ids?": Table("rows", {"id": _ids}),
        "weights?": Array("rows k"),
    }


RANKERS: dict[str, Layout] = {
    "neighbours": {"ranker.S": Matrix("items items")},
    "svd": {"ranker.inward": _factors("items")},
    "als": {"ranker.squares": Array("rank"), "ranker.penalty": Array(least=0, most=3e38)},
    "plsa": _counting("ranker", "rank") | {"ranker.beta": Array()},
    "nmf": {"ranker.gram": Array("rank rank")},
}
FACTORISED = _under("rater.learned", penalty="width", spread="width", doubt="width", noise="")
RATERS: dict[str, Layout] = {
    "bias": FACTORISED,
    "pmf": FACTORISED,
    "bpmf": _under("rater.learned", noise="", mean="m", precision="m m", square="s s"),
    "rbm": _under("rater.learned", levels="levels", frequencies="levels", hidden_biases="hidden"),
}


def _widths_agree(rater: str, sizes: Sizes) -> bool:
    """Each rating model packs a user's and an item's numbers into rows in its own way."""
    item, user = sizes["width"], sizes.get("user_width")
    if rater == "rbm":
        levels, hidden = sizes["levels"], sizes["hidden"]
        return item == levels * hidden and user in (None, levels + hidden)
    if rater == "gplsa":
        return item % 2 == 0 and user in (None, item // 2 + 2)
    return user in (None, item) and (rater != "bpmf" or (item - 1) % sizes["s"] == 0)


def _recommender(facts: dict[str, Any]) -> Layout:
    layout: Layout = {
        "items": Table("items", {"id": _ids, "title?": _cells}),
        "popularity": _factors("items", 0),
        "subjects": Array("items subjects", "float32", -1.001, 1.001),
        "ranker.H": _factors("items rank"),
        "ranker.losses?": Array("ranker_iterations"),
        "trials?": Table("trials", dict.fromkeys(("job", "model", "value", "chosen"), _cells)),
        "user.ids?": Table("users", {"id": _ids}),
        "user.values?": Matrix("users items entries", -math.inf if facts["rater"] else 1e-10),
        "user.times?": Table("entries", {"date": _cells}),
        "user.baskets?": Matrix("baskets items", 0),
        "user.W?": _factors("users rank"),
    }
    if facts["rater"] is not None:
        layout |= {
            "item_biases": Array("items"),
            "rater.H": _factors("items width"),
            "rater.losses": Array("iterations"),
            "rater.learned.scale": Array("2"),
            "user.likes?": Array("entries", "bool"),
            "user.biases?": Array("users"),
            "user.rater?": _factors("users user_width"),
        } | RATERS.get(facts["rater"]["name"], {})
    return layout | RANKERS.get(facts["ranker"]["name"], {})


def _is(*kinds: type) -> Rule:
    return lambda value: type(value) in kinds


def _each(rule: Rule) -> Rule:
    return lambda values: type(values) is list and all(map(rule, values))


def _is_size(value: Any) -> bool:
    return type(value) is int and 1 <= value <= MAX_INDEX


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _are_settings(settings: dict[str, Any]) -> bool:
    """A file has no say in where it is run."""
    return not settings.keys() & {"device", "client"}


def _is_job(job: dict[str, Any]) -> bool:
    return job["name"] != "auto" and _are_settings(job["settings"])


def _are_text_settings(text: dict[str, Any]) -> bool:
    switches = text["stem"], text["phrases"], text["clean"]
    return vars(TextSettings(**text)).keys() == text.keys() and all(s in (0, 1) for s in switches)


def _sizes(names: str) -> dict[str, Rule]:
    return dict.fromkeys(names.split(), _is_size)


COMMON_FACTS = {"seed": _is(int), "dyadica": _is(str), "settings": _are_settings}
TEXT_FACTS = {"text": _are_text_settings, "languages": _each(_is(str)), "stop_reason": _is(str)}
TEXT_FACTS |= _sizes("k terms documents distinct")
FACTS: dict[str, dict[str, Rule]] = {
    "topics": TEXT_FACTS,
    "clusters": TEXT_FACTS | _sizes("theme_rank"),
    "communities": _sizes("k nodes edges") | {"modularity": _is_number},
    "parts": _sizes("k rows columns")
    | {"data": _is(str), "stop_reason": _is(str), "shape": _each(_is_size)},
    "recommender": _sizes("users items")
    | {"ranker": _is_job, "entries": _is(int), "date_format": _is(str, type(None))},
}
LAYOUTS = {
    "topics": _topics,
    "clusters": _clusters,
    "communities": _communities,
    "parts": _parts,
    "recommender": _recommender,
}
COMMON_PARTS: Layout = {
    "notes?": Table("notes", {"note": _texts}),
    "candidates?": Table("candidates", {"k": _amounts, "chosen": _flags}),
}


MAY_BE_NONE = {"passages", "iterations", "ranker_iterations", "entries"}


def _agree(kind: str, facts: dict[str, Any], sizes: Sizes) -> bool:
    if kind == "recommender" and (rater := facts["rater"]) is not None:
        scaled = list(map(_is_number, facts["scale"])) == [True] * 3
        return _is_job(rater) and scaled and _widths_agree(rater["name"], sizes)
    if kind == "parts":
        spanned = {"images": sizes["columns"], "cube": sizes["rows"], "table": 1}
        return facts["model"] != "auto" and math.prod(facts["shape"]) == spanned[facts["layout"]]
    if "text" in facts and facts["text"]["stem"] and not facts["languages"]:
        return False
    return kind != "clusters" or sizes["probes"] % sizes["k"] == 0


def checked_parts(file: ModelFile) -> Parts:
    """Call it within `file.checking()`, as the rules may raise anything for an unsound file."""
    facts, names = file.settings, file.names()
    file.require(all(rule(facts[name]) for name, rule in (COMMON_FACTS | FACTS[file.kind]).items()))
    file.require(all(name.endswith("_col") for name in {**facts.get("column_options", {})}))
    layout = COMMON_PARTS | LAYOUTS[file.kind](facts)
    file.require(all(name in names or name.endswith("?") for name in layout))
    rules = {name.rstrip("?"): rule for name, rule in layout.items()}
    sizes = {name: value for name, value in facts.items() if type(value) is int and name != "seed"}
    for name, rule in rules.items():
        if isinstance(rule, Array) and name in names:
            file.require(_fits(file.shape(name), rule.axes, sizes))
    file.require(all(sizes[name] for name in sizes.keys() - MAY_BE_NONE))
    file.require(_agree(file.kind, facts, sizes))
    return Parts(file, lambda name, part: name not in rules or rules[name].holds(part, sizes))
