"""A model's catalogue, and the likeness of items by what it says."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import dyadica as dy
from dyadica.io.interactions.catalogue import read_catalogue
from dyadica.io.tabular.ids import places
from dyadica.store import components, model_file
from dyadica.tasks.recommender.items.catalogue import Catalogue
from dyadica.tasks.recommender.items.features import item_features, title_words


def catalogue_of(**columns):
    size = len(next(iter(columns.values())))
    table = read_catalogue(pl.DataFrame({"item": range(size), **columns}))
    return Catalogue.of(table, table["item"])


def cosines(features):
    return (features.to_scipy() @ features.to_scipy().T).toarray()


def test_rows_follow_the_model_s_items():
    table = read_catalogue({"item": [1, 2, 3], "kind": ["a", "b|a", "c"]})
    catalogue = Catalogue.of(table, pl.Series(["2", "9", "1"]))
    assert catalogue.table.rows() == [("2", "b|a"), (None, None), ("1", "a")]
    assert catalogue.listed.tolist() == [True, False, True]
    assert catalogue.labels("Kind").to_scipy().toarray().tolist() == [[1, 1], [0, 0], [1, 0]]
    assert catalogue.taking(np.array([2, -1])).table["kind"].to_list() == ["a", None]
    with pytest.raises(dy.InputError, match=r"no column 'knd'\. Its columns are 'item', 'kind'"):
        catalogue.labels("knd")


def test_a_newer_catalogue_replaces_only_its_own_cells():
    old = catalogue_of(kind=["a|b", "c"], size=["S", "M"], sale=[None, "yes"])
    newer = read_catalogue({"item": [1, 7], "Kind": [["d"], ["e", "f"]], "stock": [3, 4]})
    assert old.updated(newer, pl.Series([7, 0, 1, 8])).table.to_dict(as_series=False) == {
        "item": ["7", "0", "1", None],
        "Kind": [["e", "f"], ["a", "b"], ["d"], None],
        "stock": ["4", None, "3", None],
        "size": [None, "S", "M", None],
        "sale": [None, None, "yes", None],
    }


def test_it_is_saved_without_the_data_and_checked_on_loading(tmp_path):
    def reopened(catalogue):
        flat = components.Flattened(data=False).add(catalogue)
        model_file.write(tmp_path / "c.dy", "catalogue", flat.values, flat.tensors)
        file = model_file.ModelFile(tmp_path / "c.dy")
        return components.load(Catalogue, file, file.contents()).table

    catalogue = catalogue_of(**{"tags": [["a"], None], "*": [1.5, 2], "blank": [None, None]})
    assert reopened(catalogue).equals(catalogue.table)
    with pytest.raises(dy.DyadicaError, match="damaged"):
        reopened(Catalogue(catalogue.table.with_columns(tags=1)))


@pytest.mark.parametrize(
    "titles",
    [
        ["Red Mugs", "blue MUG", "Wool Scarf", "silk scarf"],
        ["красная кружка", "синяя кружка", "тёплый шарф", "лёгкий шарф"],
        ["红色茶杯", "大茶杯", "羊毛围巾", "丝绸围巾"],
    ],
)
def test_titles_alone_tell_what_is_alike(titles):
    found = cosines(item_features(pl.Series(titles), None))
    np.testing.assert_allclose(found, np.kron(np.eye(2), np.ones((2, 2))), atol=1e-6)


def test_ids_links_dates_and_constants_add_nothing():
    kind = ["tea", "tea", "mug", "mug"]
    noisy = catalogue_of(
        kind=kind,
        barcode=["x1", "x2", "x3", "x4"],
        picture=["https://x.test/a.jpg", "https://x.test/b.jpg"] * 2,
        added=["2024-01-05", "2024-02-07"] * 2,
        stock=[3, 4, 3, 4],
        currency=["GBP"] * 4,
    )
    plain = item_features(None, catalogue_of(kind=kind))
    np.testing.assert_array_equal(cosines(item_features(None, noisy)), cosines(plain))
    assert item_features(None, catalogue_of(price=[1, 1, 9, 9])) is None
    assert item_features(None, None) is None


def test_a_long_description_does_not_drown_the_title():
    words = [f"<b>{a}{b}x</b>" for a in "bcdfg" for b in "aeiou"]
    texts = [" ".join(words[:12] * 5), " ".join(words[12:] * 5)] * 2
    found = cosines(
        item_features(None, catalogue_of(title=["mug", "mug", "bag", "bag"], body=texts))
    )
    assert found[0, 1] > found[0, 2] > found[0, 3] == 0


def test_a_description_may_come_as_a_list():
    catalogue = catalogue_of(description=[["red mug"], ["blue mug"], ["scarf"]])
    assert cosines(item_features(None, catalogue))[0].tolist() == pytest.approx([1, 1, 0])


def test_a_close_price_and_a_shared_branch_count():
    paths = ["Home > Mugs", "Home > Pans", "Home > Rugs", "Toys > Kites"]
    found = cosines(
        item_features(None, catalogue_of(category=paths, price=["£4", "£90", "£4.50", "£4"]))
    )
    assert found[0, 2] > found[0, 1] > found[0, 3] == 0


CELLS = st.none() | st.sampled_from(
    ["", "a|b", "red mug", "the", "12", "-3", "茶杯", "<p>", "x, y"]
)


@given(st.lists(st.tuples(CELLS, CELLS, CELLS, CELLS), min_size=1, max_size=8))
def test_rows_are_sorted_and_of_length_one_or_empty(rows):
    names = "title", "tags", "description", "price"
    catalogue = catalogue_of(**dict(zip(names, zip(*rows, strict=True), strict=True)))
    features = item_features(None, catalogue)
    assert title_words(pl.Series([row[0] for row in rows], dtype=pl.String)).shape[0] == len(rows)
    if features is not None:
        assert features.to_scipy().has_canonical_format and (features.data > 0).all()
        np.testing.assert_allclose(cosines(features).diagonal(), features.row_lengths > 0, 1e-5)


def test_title_words_are_those_that_mark_a_family():
    titles = [
        "Acme Bag of the 1999",
        "ACME BAGS bag",
        "Acme Mug of the 1999",
        "Acme mugs",
        "Rug",
        None,
    ]
    words = title_words(pl.Series(titles)).to_scipy().toarray()
    assert words.T.tolist() == [[1, 1, 0, 0, 0, 0], [0, 0, 1, 1, 0, 0]]


def _taken(events, items, users):
    cells = events["user"].to_numpy(), places(items, events["item"]).to_numpy()
    return sparse.csr_array((np.ones(len(events)), cells), (users, len(items))).sign()


def test_customers_go_on_to_buy_new_items_with_titles_like_their_own(data):
    table = read_catalogue(data / "retail/items.csv")
    events = pl.read_csv(data / "retail/events.csv.gz", infer_schema=False).with_columns(
        pl.col("user").rank("dense"), pl.col("date").str.to_datetime()
    )
    is_later = events["date"] > events["date"].max() - timedelta(days=56)
    before, after = (
        _taken(events.filter(part), table["item"], events["user"].max() + 1)
        for part in (~is_later, is_later)
    )
    new = np.flatnonzero(before.sum(axis=0) == 0)
    users = np.flatnonzero(before.sum(axis=1) * after[:, new].sum(axis=1))
    scores = before[users] @ cosines(item_features(table["title"], None))[:, new]
    bought = after[users][:, new].toarray()
    hits = np.take_along_axis(bought, np.argsort(-scores)[:, :10], axis=1)
    assert (hits.sum(axis=1) / bought.sum(axis=1)).mean() > 3 * 10 / len(new)
