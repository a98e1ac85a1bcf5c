"""A model's first queries read a part of its file, and give what the whole model does."""

import numpy as np
import polars as pl
import pytest

import dyadica as dy
from dyadica.models import similarity
from dyadica.store import model_file, parts
from dyadica.store.tensors import TensorFile

QUERIES = (
    {"text": "baa bab"},
    {"text": "the baa 17"},  # 17 is no term
    {"text": '"bab baa" bac'},
    {"text": "baa", "where": {"id": "!=é5"}},
    {"like": ["é5", "e\u0301999", "é5"]},
)


@pytest.fixture(autouse=True)
def _everything_is_large(monkeypatch):
    monkeypatch.setattr(parts, "PIECE_BYTES", 1000)
    monkeypatch.setattr(model_file, "BLOCK", 256)
    monkeypatch.setattr(model_file, "LEAST_IN_BLOCKS", 1000)
    monkeypatch.setattr(similarity, "LEAST_SCANNED", 0)


@pytest.fixture(scope="module")
def topics():
    random = np.random.default_rng(0)
    words = [f"b{a}{b}" for a in "abcdefghijkl" for b in "abcdefghijkl"] + ["the", "17"]
    texts = [" ".join(random.choice(words, 20)) for _ in range(1000)]
    texts[500] += " bab baa"
    frame = pl.DataFrame({"id": [f"é{row}" for row in range(1000)], "text": texts})
    return dy.Topics(3, model="nmf").fit(frame)


def test_the_first_query_is_as_any_later_one(topics, tmp_path):
    topics.save(tmp_path / "a.dy")
    dy.load(tmp_path / "a.dy").save(tmp_path / "b.dy")
    topics.warm_up()
    for query in QUERIES:
        loaded, expected = dy.load(tmp_path / "b.dy"), topics.search(**query)
        assert len(expected) and loaded.search(**query).equals(expected)
        store = loaded.state.store
        assert not {"texts", "table"} & vars(store).keys() and "counts" not in vars(store.postings)
        assert all(loaded.search(**query).equals(expected) for _ in range(10))
        assert "table" in vars(store)
    assert loaded.corpus.texts.equals(topics.corpus.texts)


def test_the_first_query_by_stems_is_as_any_later_one():
    texts = ["tickets expired: a ticket expires", "the comet ticket", "a comet", "comets expiring"]
    first, later = (dy.Topics(1).fit(texts, stem=True, min_df=3, max_df=1.0) for _ in range(2))
    later.warm_up()
    for query in "ticket expire", "comet tickets", "expired":
        assert first.search(query).equals(later.search(query))
    assert "counts" not in vars(first._searcher._verbatim.postings)
    assert first.search("ticket expire")["id"][0] == 0


@pytest.mark.parametrize("tensor", ["store.texts/parquet", "store.postings.counts/indices"])
def test_damage_is_found_in_the_rows_that_are_read(topics, tmp_path, tensor):
    topics.save(path := tmp_path / "a.dy")
    contents = bytearray(path.read_bytes())
    contents[contents.index(TensorFile(path).read(tensor).tobytes()) + 40] ^= 1
    path.write_bytes(contents)
    store = dy.load(path).state.store
    owner, name = (store, "texts") if "texts" in tensor else (store.postings, "counts")
    assert owner.with_rows(name, np.array([100]))[0].shape[0] == 1
    with pytest.raises(dy.DamagedFileError):
        owner.with_rows(name, np.array([0]))
