"""Text to counts."""

import re
import unicodedata
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

import dyadica as dy
from dyadica.text import tokens

EVERYTHING = {"stop_words": None, "min_df": 1, "max_df": 1.0}


def bags(texts, **settings):
    vectorizer = dy.Vectorizer(**EVERYTHING | settings)
    X, terms = vectorizer.fit_transform(texts).toarray(), vectorizer.get_feature_names_out()
    assert_array_equal(vectorizer.transform(texts).toarray(), X)
    return [{term: count for term, count in zip(terms, row, strict=True) if count} for row in X]


@pytest.fixture(scope="module")
def articles(sample):
    return (sample / "articles.csv").read_text().splitlines()


@given(st.lists(st.text("abZéßЖω 1_-.'\n\t\0", max_size=60), min_size=1, max_size=6))
def test_words_match_a_regular_expression(texts):
    texts = [*texts, "some words"]
    assert bags(texts) == [Counter(re.findall(r"[^\W\d_]{2,}", text.lower())) for text in texts]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, CountVectorizer()),
        ({"weighting": "binary"}, CountVectorizer(binary=True)),
        ({"weighting": "tfidf"}, TfidfVectorizer()),
        ({"weighting": "tfidf", "sublinear_tf": True}, TfidfVectorizer(sublinear_tf=True)),
    ],
)
def test_weights_and_pruning_match_scikit_learn(articles, ours, theirs, monkeypatch):
    monkeypatch.setattr(tokens, "SPAN_CHARACTERS", 500)  # many spans, whose words must be merged
    shared = {"stop_words": ["the", "and"], "min_df": 2, "max_df": 0.2}
    expected = theirs.set_params(token_pattern="[a-z]{2,}", **shared).fit_transform(articles)
    vectorizer = dy.Vectorizer(**shared, **ours)
    assert_allclose(vectorizer.fit_transform(articles).toarray(), expected.toarray(), rtol=1e-5)
    assert vectorizer.vocabulary_ == theirs.vocabulary_


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (unicodedata.normalize("NFD", "Café Tiếng"), ["café", "tiếng"]),
        ("ﬁne ＷＩＤＥ co\xadoperate İstanbul", ["fine", "wide", "cooperate", "istanbul"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("한국어 مَرْحَبًا", ["한국어", "مَرْحَبًا"]),
        ("机器学习，猫", ["机器", "器学", "学习", "猫"]),
        ("東京タワーabc", ["東京", "タワー", "abc"]),
        ("น้ำดี", ["น้ํา", "าดี"]),
        ("ok🙂fine \ud800 done", ["ok", "fine", "done"]),
    ],
)
def test_words_stay_whole_in_any_script(text, words):
    assert bags([text]) == [Counter(words)]


def test_many_distinct_words_outgrow_the_first_table():
    words = [
        "".join(letters) for letters in np.random.default_rng(0).choice(list("abcdefgh"), (3000, 5))
    ]
    assert bags([" ".join(words)]) == [Counter(words)]


@pytest.mark.parametrize(
    ("texts", "gone", "kept"),
    [
        (
            ["Der Hund und die Katze sind nicht in dem Haus", "Ich habe das Brot mit der Butter"],
            "und",
            "hund",
        ),
        (
            ["Le chat est dans la maison avec les enfants", "Nous avons du pain pour vous"],
            "dans",
            "chat",
        ),
        (["Он был в лесу и не видел, что она уже там", "Мы с вами на реке"], "что", "лесу"),
        (
            ["The war and the computer don't die", "AI research is in the UK"],
            "don",
            "war die computer ai uk",
        ),
        (
            ["The cat is on the mat with us"] * 9 + ["El gato de la casa no es para los perros"],
            "los",
            "gato",
        ),
    ],
)
def test_the_language_is_told_from_the_text(texts, gone, kept):
    terms = dy.Vectorizer().fit(texts).vocabulary_
    assert gone not in terms
    assert set(kept.split()) <= set(terms)


def test_own_lists_and_a_named_language():
    settings = {
        "stop_words": "auto",
        "language": "german",
        "drop_words": ["Hund"],
        "keep_words": ["der"],
    }
    assert bags(["der hund und the katze"], **settings) == [{"der": 1, "the": 1, "katze": 1}]
    with pytest.raises(dy.DyadicaError, match="no stop words for 'elvish'"):
        dy.Vectorizer(language="elvish").fit(["a text"])


def test_stems_are_shown_as_their_commonest_word():
    vectorizer = dy.Vectorizer(stem=True).fit(["studies studies studying", "running"])
    assert list(vectorizer.vocabulary_) == ["running", "studies"]
    assert_array_equal(vectorizer.transform(["studied runs run"]).toarray(), [[2, 1]])


def test_phrases_join_only_neighbours_that_belong_together():
    random = np.random.default_rng(0)
    filler = [" ".join(random.choice(["alpha", "beta", "gamma", "delta"], 12)) for _ in range(10)]
    found = bags(
        [f"{words} interest rate" for words in filler] + ["interest. Rate", "interest-rate"],
        phrases=True,
    )
    assert found[-2:] == [{"interest": 1, "rate": 1}, {"interest rate": 1}]
    assert "alpha beta" not in set().union(*found)


def test_ready_made_tokens_are_taken_as_they_are():
    assert bags([["New York", "C++", "x"], ["x", "x"], []]) == [
        {"New York": 1, "C++": 1, "x": 1},
        {"x": 2},
        {},
    ]


def test_cleaning_leaves_out_links_addresses_and_encoded_data():
    text = "see https://example.org/page or mail someone@example.org M8$@AX>'AX>'AX>1D9L+(BHJ state-of-the-art,cheap/fast"
    assert set(bags([text], clean=True)[0]) == {
        "see",
        "or",
        "mail",
        "state",
        "of",
        "the",
        "art",
        "cheap",
        "fast",
    }


def test_a_footer_under_some_documents_is_left_out(articles):
    footer = " This message is confidential and meant only for its recipient"
    texts = [text + footer * (place % 3 == 0) for place, text in enumerate(articles)]
    assert bags(texts, clean=True) == bags(articles, clean=True)


def test_default_limits_suit_the_size_of_the_corpus():
    assert list(dy.Vectorizer().fit(["red fox", "red hen"]).vocabulary_) == ["fox", "hen", "red"]
    texts = [["common", f"once{i}", f"twice{i // 2}", f"often{i % 7}"] for i in range(6000)]
    assert {term[:5] for term in dy.Vectorizer().fit(texts[:40]).vocabulary_} == {"twice", "often"}
    assert {term[:5] for term in dy.Vectorizer().fit(texts).vocabulary_} == {"often"}


def test_partial_fit_appends_terms():
    vectorizer = dy.Vectorizer().fit(["red fox"]).partial_fit(["blue fox"])
    assert list(vectorizer.vocabulary_) == ["fox", "red", "blue"]
    assert_allclose(vectorizer.idf_, np.log(3 / np.array([3, 2, 2])) + 1, rtol=1e-6)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ("one text", "list of documents"),
        ([], "no documents"),
        (["a", 3], "number 0|number 1"),
        (["the of", ""], "No words remain"),
    ],
)
def test_bad_input_is_named(texts, message):
    with pytest.raises(dy.DyadicaError, match=message):
        dy.Vectorizer().fit(texts)
