"""A search finds any word that a document has, and prefers the query's own order."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dyadica as dy
from dyadica.retrieval.collection import MOST_INDEXES

REVIEWS = {
    "great": "Great sound. Sound sound sound!",
    "reversed": "The sound is fine, no complaints",
    "apart": "No complaints about it, and a great sound",
    "nearly": "There is no more sound from the left speaker since the update arrived",
    "exact": "After a week of ordinary use the speaker gave no sound at all, so it went back",
    "rare": "The speaker needs a kerberos ticket",
}


@pytest.fixture(scope="module", params=[dy.Topics, dy.Clusters])
def reviews(request, sample, tmp_path_factory):
    articles = pl.read_csv(sample / "articles.csv").select("id", "text")
    table = pl.concat(
        [articles, pl.DataFrame({"id": list(REVIEWS), "text": list(REVIEWS.values())})]
    )
    request.param(6).fit(table).save(path := tmp_path_factory.mktemp("reviews") / "m.dy")
    return dy.load(path)


@pytest.mark.parametrize("by", ["blend", "words"])
def test_the_query_s_words_in_order_come_first(reviews, by):
    found = reviews.search("no sound", 5, by=by)
    assert found["id"][:3].to_list() == ["exact", "nearly", "great"]
    assert found["score"].is_sorted(descending=True) and found["score"].is_between(0, 1).all()
    assert reviews.search("no sound", 1, by=by)["id"].to_list() == ["exact"]


def test_a_word_that_is_no_term_is_found_and_named(reviews, notes):
    assert "kerberos" not in reviews.terms
    assert reviews.search("Kerberos")["id", "words"].rows() == [("rare", ["kerberos"])]
    assert reviews.search("speaker with kerberos", 1)["words"].to_list() == [
        ["kerberos", "speaker"]
    ]
    assert "does not know" not in notes()


def test_one_rare_word_does_not_outweigh_the_rest_of_a_query():
    texts = ["learn how to program with ants and spider webs", "morse code training program"]
    others = ["program files", "code review"] * 6 + ["morse radio", "training data"] * 3
    topics = dy.Topics(2).fit(
        [*texts, *others, *["garden tools", "kitchen chairs"] * 100], keep=["copies"]
    )
    assert "learn" not in topics.terms
    found = topics.search("program to learn morse code", 2, by="words")
    assert found["id"].to_list() == [1, 0]
    assert topics.search("learn program", 1)["id"].to_list() == [0]


def test_stop_words_alone_can_be_searched(reviews):
    assert reviews.search("so it", 1)["id"].to_list() == ["exact"]


def test_stems_join_rare_words_too():
    texts = ["the tickets expired", "a comet", "a comet again"]
    assert dy.Topics(1).fit(texts, stem=True, min_df=2, max_df=1.0).search("ticket")[
        "id"
    ].to_list() == [0]


WORDS = st.lists(st.sampled_from(["no", "not", "red", "fox", "hen"]), min_size=1, max_size=8)


@given(st.lists(WORDS, min_size=3, max_size=25), WORDS.map(lambda words: words[:3]))
def test_every_text_with_the_query_comes_before_any_without(documents, query):
    texts = [" ".join(words) for words in documents] + ["owl"]
    having = {at for at, text in enumerate(texts) if f" {' '.join(query)} " in f" {text} "}
    topics = dy.Topics(1).fit(texts, clean=False)
    for n in 2, 30:
        first = topics.search(" ".join(query), n)["id"].head(len(having)).to_list()
        assert set(first) <= having and len(first) == min(n, len(having))


def test_what_a_model_keeps_does_not_grow_with_its_queries(reviews):
    for step in range(1, 20):
        reviews.search(like="a01", by="affinity", sigma=step / 10)
    assert len(reviews.state.collection._indexes) == MOST_INDEXES
