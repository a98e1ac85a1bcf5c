"""Giving a fit its titles and its catalogue, whose unsold items join those of the data."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.io.interactions.catalogue import read_catalogue
from dyadica.io.interactions.log import titles_for
from dyadica.io.interactions.matrix import Interactions
from dyadica.io.interactions.titles import read_titles
from dyadica.io.interactions.updating import with_items
from dyadica.io.tabular.ids import places
from dyadica.messages import InputError, say
from dyadica.tasks.recommender.catalogue import Catalogue
from dyadica.tasks.recommender.features import item_features, title_words
from dyadica.tasks.recommender.state import RecommenderState

if TYPE_CHECKING:
    from dyadica.io.interactions.streamed import StreamedInteractions

Data = TypeVar("Data", Interactions, "StreamedInteractions")


class Descriptions(NamedTuple):
    """What is written of the items, as the state's fields of these names hold it."""

    catalogue: Catalogue | None
    features: Sparse | None
    title_words: Sparse | None


def _retitled(data: Data, table: pl.DataFrame) -> Data:
    found = titles_for(data.item_ids, table["item"], table["title"])
    found = found if data.titles is None else found.fill_null(data.titles)
    return (
        data.replaced(titles=found)
        if isinstance(data, Interactions)
        else replace(data, titles=found)
    )


def _with_titles(data: Data, source: Any, encoding: str) -> Data:
    table = read_titles(source, encoding)
    if (places(data.item_ids, table["item"]) < 0).all():
        raise InputError(
            "None of the titles is for an item in the data: they have ids such as "
            f"{table['item'].first()!r}, and the data {data.item_ids[0]!r}."
        )
    data = _retitled(data, table)
    if data.titles is not None and data.titles.has_nulls():
        say("items_without_titles", items=data.titles.null_count())
    return data


def _with_catalogue(data: Data, table: pl.DataFrame) -> Data:
    unsold = int((places(data.item_ids, table["item"]) < 0).sum())
    if isinstance(data, Interactions):
        data = with_items(data, table["item"])
        if unsold:
            say("unsold_items", items=unsold)
    elif unsold:
        say("unsold_items_left_out", items=unsold)
    return _retitled(data, table) if "title" in table else data


def described(
    data: Data, titles: Any, items: Any, encoding: str, earlier: RecommenderState | None = None
) -> tuple[Data, Descriptions]:
    """`titles` and `items` are the user's sources, or None. What an `earlier` model has stays."""
    catalogue = None if earlier is None else earlier.catalogue
    if items is not None:
        table = read_catalogue(items, encoding, data.item_ids, must_match=earlier is None)
        data = _with_catalogue(data, table)
        catalogue = (Catalogue.of if catalogue is None else catalogue.updated)(table, data.item_ids)
        if missing := int((~catalogue.listed).sum()):
            say("items_not_in_catalogue", items=missing)
    elif catalogue is not None:
        catalogue = Catalogue.of(catalogue.table.drop_nulls("item"), data.item_ids)
    if titles is not None:
        data = _with_titles(data, titles, encoding)
    words = None if data.titles is None else title_words(data.titles)
    features = item_features(data.titles, catalogue)
    return data, Descriptions(catalogue, features, words if words and words.nnz else None)
