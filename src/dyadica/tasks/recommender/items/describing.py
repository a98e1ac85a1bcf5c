"""Giving a fit its titles and its catalogue, whose unsold items join those of the data."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.engine.weighting import tally
from dyadica.io.interactions.catalogue import read_catalogue
from dyadica.io.interactions.log import titles_for
from dyadica.io.interactions.matrix import Interactions
from dyadica.io.interactions.titles import read_titles
from dyadica.io.interactions.updating import more_items, with_items
from dyadica.io.tabular.ids import places
from dyadica.messages import InputError, say
from dyadica.tasks.recommender.clock import summed
from dyadica.tasks.recommender.directory import Directory
from dyadica.tasks.recommender.items.catalogue import Catalogue
from dyadica.tasks.recommender.items.features import item_features, title_words
from dyadica.tasks.recommender.items.meanings import Meanings
from dyadica.tasks.recommender.items.offer import Offer, barred, withdrawn
from dyadica.tasks.recommender.state import RecommenderState

if TYPE_CHECKING:
    from dyadica.io.interactions.streamed import StreamedInteractions

Data = TypeVar("Data", Interactions, "StreamedInteractions")


class Descriptions(NamedTuple):
    """What is written of the items."""

    catalogue: Catalogue | None
    features: Sparse | None
    title_words: Sparse | None
    offer: Offer
    meanings: Meanings | None
    plain_features: Sparse | None  # without the meanings

    def for_state(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if name != "plain_features"}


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
    if (more := more_items(data.item_ids, data.titles, table["item"])) is not None:
        say("unsold_items", items=len(more.ids) - len(data.item_ids))
        data = with_items(data, more) if isinstance(data, Interactions) else data.with_items(more)
    return _retitled(data, table) if "title" in table else data


def _events_by_item(data: Interactions) -> np.ndarray:
    taken = data.values.indices if data.log is None else data.log.events["item"].to_numpy()
    return tally(taken, len(data.item_ids))


def _offer(
    data: Data, table: pl.DataFrame | None, never: Any, earlier: RecommenderState | None
) -> Offer:
    """`table` is a catalogue that has just been read."""
    ids = data.item_ids
    before, is_new = Offer.blank(len(ids)), np.ones(len(ids), bool)
    if earlier is not None:
        rows = places(earlier.item_directory.ids, ids).to_numpy()
        before, is_new = (earlier.offer or Offer.blank(earlier.n_items)).taking(rows), rows < 0
        if table is not None and earlier.catalogue is not None:
            was_listed = np.append(earlier.catalogue.listed, False)[rows]
            gone = withdrawn(before.withdrawn, was_listed, places(table["item"], ids) >= 0)
            before = before.replaced(withdrawn=gone)
    items = Directory("item", pl.DataFrame({"id": ids, "title": data.titles}))
    suspects = is_new & (not data.rated)  # no one rates postage, and a film may be "The Fee"
    untried = summed(data, _events_by_item) == 0
    return Offer(barred(items, before.barred, suspects, never), before.withdrawn, untried)


def described(
    data: Data,
    titles: Any,
    items: Any,
    never: Any,
    encoding: str,
    earlier: RecommenderState | None = None,
    embed: Any = None,
    verbose: bool = False,
) -> tuple[Data, Descriptions]:
    """`titles`, `items`, `never` and `embed` may be None. What an `earlier` model has stays."""
    catalogue, table = None if earlier is None else earlier.catalogue, None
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
    embed = embed if earlier is None else earlier.meanings
    meanings = None
    if embed is not None:
        from dyadica.tasks.recommender.items.embedding import meanings_of  # it loads Numba

        meanings = meanings_of(data.titles, catalogue, embed, verbose)
    features = item_features(data.titles, catalogue)
    return data, Descriptions(
        catalogue,
        features if meanings is None else meanings.added_to(features),
        words if words and words.nnz else None,
        _offer(data, table, never, earlier),
        meanings,
        features,
    )
