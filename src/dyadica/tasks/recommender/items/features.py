"""How alike items are by what is written of them, which is all that is known before they sell."""

import re
from functools import reduce

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.engine.weighting import column_counts, row_sums, weighted
from dyadica.io.tabular import columns
from dyadica.io.tabular.contents import Sample, as_text
from dyadica.tasks.attributes import Attribute, marks_of
from dyadica.tasks.recommender.items.catalogue import Catalogue
from dyadica.text.vocabulary import TextSettings
from dyadica.text.words import in_columns

# The greatest length of each kind of feature in an item's vector, however many columns hold it.
WEIGHTS = {"title": 1.0, "labels": 0.8, "text": 0.6, "price": 0.3}
LONGEST_TEXT = 2000  # characters; a description says first what the thing is
_PRICE = re.compile(r"pri[cz]e|preis|prix|precio|prezzo|preço|prijs|msrp")
_GROUP = re.compile(r"categor|group|class|type|brand|department|aisle|genre|family|vendor")
_LINK = r"(?i)^(https?:|www\.|//)\S*$|^\S+\.(jpe?g|png|gif|webp|html?)$"


def _word_counts(texts: pl.Series) -> Sparse:
    """Texts x stems, without markup, links, bare numbers or function words."""
    # These load Numba, which a query that only filters must not.
    from dyadica.text import counting, languages, terms

    settings = TextSettings()
    tokens = counting.tokens_of(as_text(texts).fill_null("").to_list(), settings)
    spoken = languages.detect(tokens)
    candidates = terms.candidates_of(tokens, languages.with_stop_words(settings, spoken))
    stems = pl.Series(languages.stemmer([*spoken, "en"])(candidates.keys), dtype=pl.String)
    numbers = stems.rank("dense").cast(pl.Int64).to_numpy() - 1
    return counting.count_columns(candidates.tokens, numbers, stems.n_unique())[0]


def _shared(X: Sparse, most: float) -> Sparse:
    """Only the columns that at least two rows have, and at most so many."""
    rows = column_counts(X)
    kept = (rows >= 2) & (rows <= most)
    return in_columns(X, np.where(kept, np.cumsum(kept) - 1, -1), int(kept.sum()))


def title_words(titles: pl.Series) -> Sparse:
    """Items x words, with a 1 for each word that marks a title as one of a family."""
    words = _shared(_word_counts(titles), titles.count() / 2)
    return words.with_values(np.ones(words.nnz))


def _price_bands(prices: np.ndarray) -> Sparse:
    """Each band spans a doubling. They overlap, so that close prices always share one."""
    priced = np.flatnonzero(np.isfinite(prices) & (prices > 0))
    steps = np.floor(2 * np.log2(prices[priced])).astype(np.int64)
    steps -= steps.min(initial=0)
    bands = np.column_stack([steps, steps + 1]).ravel()
    return Sparse.from_pairs(priced.repeat(2), bands, 1, (len(prices), steps.max(initial=0) + 2))


def _kind(attribute: Attribute) -> str | None:
    """A column's contents; None for the id, the title, or one that says nothing of the item."""
    if attribute.name in ("item", "title"):
        return None
    name = columns.plain(attribute.name)
    contents = Sample.of(attribute.cells.to_frame())[attribute.name]
    if not contents.filled or contents.is_date or contents.share(_LINK) > 0.5:
        return None
    if _PRICE.search(name) and attribute.numbers is not None:
        return "price"
    if contents.is_numeric and not _GROUP.search(name):  # stock, weight, a barcode
        return None
    if contents.share(" > ") > 0.3:  # through a tree of categories
        return "path"
    is_list = (attribute.lists.list.len() > 1).any()
    is_named = columns.is_named_for(attribute.name, "text", "title")
    is_varied = contents.variety > 0.5 and contents.words >= 2 and contents.share(r"\s") > 0.5
    return "text" if not is_list and (is_named or is_varied or contents.words >= 8) else "labels"


def text_columns(catalogue: Catalogue | None) -> list[pl.Series]:
    """Those that describe an item in words, other than its title."""
    attributes = () if catalogue is None else catalogue.attributes.values()
    return [attribute.cells for attribute in attributes if _kind(attribute) == "text"]


def _counts(attribute: Attribute) -> tuple[str, Sparse] | None:
    """A column's kind of feature, and its features."""
    match _kind(attribute):
        case "price" if attribute.numbers is not None:
            return "price", _price_bands(attribute.numbers)
        case "path":
            return "labels", marks_of(attribute.lists.list.join(">").str.split(">"))[1]
        case "text":
            return "text", _word_counts(as_text(attribute.cells).str.head(LONGEST_TEXT))
        case "labels":
            return "labels", attribute.labels
    return None


def _no_longer_than(X: Sparse, length: float) -> Sparse:
    """Scaled so that this length becomes 1, with longer rows cut to that."""
    lengths = np.sqrt(row_sums(X.with_values(X.data**2)))
    return X.with_values(X.data / X.by_entry(np.maximum(lengths, length)))


def _tf_idf(counts: Sparse, items: int) -> Sparse:
    """Rows of length 1, or less if all they hold is common, as "in stock" is."""
    counts = _shared(counts, items - 1)
    rarity = np.log(items / column_counts(counts)).astype(np.float32)
    values = weighted(counts, rarity, damp=True, unit_rows=False)
    return _no_longer_than(values, np.log(max(items, 2)) / 2)


def item_features(titles: pl.Series | None, catalogue: Catalogue | None) -> Sparse | None:
    """Items x features, whose rows' products say how alike two items are; None if nothing does.

    Rows have length 1, or are empty for an item that shares nothing but its price with any other.
    """
    blocks: dict[str, list[Sparse]] = {kind: [] for kind in WEIGHTS}
    if catalogue is not None:
        titles = catalogue.table.get_column("title", default=None) if titles is None else titles
        for attribute in catalogue.attributes.values():
            if (found := _counts(attribute)) is not None:
                blocks[found[0]].append(_tf_idf(found[1], int(catalogue.listed.sum())))
    if titles is not None and titles.count():
        blocks["title"].append(_tf_idf(_word_counts(titles), titles.count()))
    parts = {
        kind: _no_longer_than(reduce(Sparse.beside, found), 1)
        for kind, found in blocks.items()
        if found
    }
    is_described = sum(part.row_lengths for kind, part in parts.items() if kind != "price")
    if not np.any(is_described):
        return None
    scaled = (part.with_values(part.data * WEIGHTS[kind]) for kind, part in parts.items())
    features = reduce(Sparse.beside, scaled)
    return weighted(features.where(features.by_entry(is_described)), None, damp=False)
