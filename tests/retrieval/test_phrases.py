"""Exact phrases, as people type them."""

import re

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dyadica as dy
from dyadica.retrieval.comparison import METHODS
from dyadica.retrieval.quotes import quoted_in

TEXTS = {
    "silent": "The speaker gave NO\nsound at all, so it went back",
    "loud": "Great sound from the speaker, no complaints",
    "more": "There is no more sound from the speaker",
    "piano": "A piano sound, and casino sounds",
    "c": "Take vitamin C daily, and vitamin pills",
    "d": "Take vitamin D daily",
    "hamlet": "To be, or not to be",
    "plus": "I can't learn C++ or version 3.5 of it, so I can learn version 2, or 3",
    "markup": "Fish &amp; <b>chips</b> from the govern-\nment, after COVID-19",
    "french": "Un cafe\u0301 très fort, l\u2019été",
    "zh": "我喜欢机器学习和小猫咪",
    "zh2": "学习机器的原理",
    "ja": "東京タワーマンションに住む",
    "hi": "यह किताब अच्छी है",
    "inch": 'A 27" monitor with a speaker',
    "blank": None,
}


@pytest.fixture(scope="module")
def table(sample):
    articles = pl.read_csv(sample / "articles.csv").select("id", "text")
    return pl.concat([articles, pl.DataFrame({"id": list(TEXTS), "text": list(TEXTS.values())})])


@pytest.fixture(scope="module", params=[dy.Topics, dy.Clusters])
def model(request, table, tmp_path_factory):
    request.param(6).fit(table).save(path := tmp_path_factory.mktemp("phrases") / "m.dy")
    return dy.load(path)


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        *((f"{a}no sound{b} fix", ["no sound"]) for a, b in ['""', "“”", "„“", "””", "«»", "»«"]),
        *((f"fix {a}no sound{b}", ["no sound"]) for a, b in ['“"', "''", "\u2018\u2019", "「」"]),
        ("« no sound »", ["no sound"]),
        ('fix "no sound', ["no sound"]),
        ('"no sound" tv "remote control" "no sound"', ["no sound", "remote control"]),
        ('"no sound""remote"', ["no sound", "remote"]),
        ('"27" monitor" stand', ['27" monitor']),
        ('"error 404" on a 27" screen', ["error 404"]),
        ('"error 404" "not found"', ["error 404", "not found"]),
        ('27" monitor "dead pixel"', ["dead pixel"]),
        ('搜索"机器学习"方法', ["机器学习"]),
        ("'it won't start' car", ["it won't start"]),
        ('how do I fix "no sound" on my new television?', ["no sound"]),
        *((text, []) for text in ['27" or 32" monitor', "27” monitor", '27 " monitor', '""', '"?"']),
        *((text, []) for text in ["rock 'n' roll", "the '90s kids' shows", 'no sound"', "5'10\""]),
        ('They said "no refund" and hung up on me. Never again!', []),
        ('The agent told me "no refund."', []),
        ('word ' * 13 + '"no sound"', []),
    ],
)  # fmt: skip
def test_quotation_marks_as_typed(text, phrases):
    assert list(quoted_in(text).phrases) == phrases


@given(st.text("\"'“”«»「a 7.猫\n", max_size=14))
def test_any_marks_give_phrases_that_are_in_the_text(text):
    assert all(phrase and phrase in text for phrase in quoted_in(text).phrases)


@pytest.mark.parametrize(
    ("phrase", "ids"),
    [
        ("no sound", ["silent"]),
        ("sound no", []),
        ("vitamin c", ["c"]),
        ("to be or not to be", ["hamlet"]),
        ("learn c++", ["plus"]),
        ("learn c", []),
        ("version 3.5", ["plus"]),
        ("version 3", []),
        ("I can\u2019t learn", ["plus"]),
        ("fish & chips from the government", ["markup"]),
        ("covid 19", ["markup"]),
        ("CAFÉ très", ["french"]),
        ("l'été", ["french"]),
        ("机器学习", ["zh"]),
        ("猫", ["zh"]),
        ("東京タワー", ["ja"]),
        ("किताब अच्छी", ["hi"]),
        ("किताब अच्छ", []),
        ('27" monitor', ["inch"]),
    ],
)
def test_only_documents_with_the_phrase(model, phrase, ids):
    assert model.search(f'"{phrase}"')["id"].to_list() == ids
    assert model.search(phrase=phrase)["id"].to_list() == ids


@pytest.mark.parametrize("similarity", ["cosine", "euclidean"])
@pytest.mark.parametrize("by", METHODS)
def test_phrases_hold_for_every_method_and_in_a_batch(model, table, by, similarity):
    queries = ['"to be or not"', '"the central bank" "interest rates" prices', *["comet"] * 9]
    for asked in queries[:2], queries:
        found = model.search(asked, by=by, similarity=similarity)
        assert found.filter(query=queries[0])["id"].to_list() == ["hamlet"]
        assert set(found.filter(query=queries[1])["id"]) == {"a11", "a13", "a20"}
    liked = model.search(like="a11", phrase="central bank", by=by, similarity=similarity)
    assert set(liked["id"]) == {"a13", "a20"}


def test_free_words_rank_the_documents_with_the_phrase(model):
    assert model.search('"central bank" savers', 1)["id"].to_list() == ["a13"]
    assert model.search('"central bank" food', 1)["id"].to_list() == ["a20"]


def test_a_quotation_in_a_document_requires_nothing(model, tmp_path, notes):
    pasted = 'The astronomer said "what a sight" as the comet passed. Her telescope was new.'
    (tmp_path / "q.txt").write_text('"what a sight" comet')
    assert model.search(pasted).equals(model.search(pasted, quotes=False))
    assert "as punctuation" in notes()
    assert len(model.search(file=tmp_path / "q.txt")) == len(model.search(pasted)) == 10
    assert len(model.search(tmp_path / "q.txt")) == 10


def test_a_phrase_that_none_has(model, notes):
    assert model.search('"comet telescope"').is_empty()
    assert "No document has 'comet telescope'" in notes() and "No word" not in notes()
    assert len(model.search('"comet telescope')) == 10
    assert len(model.search('why is it called a "comet telescope" here?')) == 10
    assert "in any order" in notes()


def test_a_phrase_is_not_stemmed(table):
    topics = dy.Topics(2).fit(table, stem=True)
    assert topics.search('"casino sounds"')["id"].to_list() == ["piano"]
    assert topics.search('"casino sound"').is_empty()


def test_ready_made_tokens_and_counts(notes):
    topics = dy.Topics(1).fit([["New", "York"], ["York", "New"], ["old", "York"]], min_df=1)
    assert topics.search(phrase="new york")["id"].to_list() == [0]
    topics.state = topics.state.replaced(store=topics.state.store.replaced(texts=None))
    topics.search('"old york"')
    assert "counts as its words" in notes()
    with pytest.raises(dy.InputError, match="cannot find a phrase"):
        topics.search(phrase="old york")


WORDS = st.lists(st.sampled_from(["no", "a", "red", "fox", "7"]), min_size=1, max_size=8)


@given(st.lists(WORDS, min_size=3, max_size=25), WORDS.map(lambda words: words[:3]))
def test_against_a_regular_expression(documents, phrase):
    texts = [", ".join(words).title() for words in documents] + ["owl"]
    pattern = re.compile(r"\b" + r"\W+".join(phrase) + r"\b", re.I)
    found = dy.Topics(1).fit(texts, clean=False).search(f'"{" ".join(phrase)}"', 30)
    assert sorted(found["id"]) == [at for at, text in enumerate(texts) if pattern.search(text)]
    assert found["score"].is_sorted(descending=True)


def test_results_are_the_same_once_the_words_are_kept(table):
    topics = dy.Topics(3).fit(pl.concat([table["text"]] * 30).to_frame())
    queries = ["the bank", "of the", "the", "in the night", "rovers harbour", "no sound"]
    order = topics._searcher._verbatim.word_order
    order._keeping.acquire()
    before = [topics.search(query, 3) for query in queries]
    order._keeping.release()
    topics._searcher.warm_up()
    assert order.is_kept
    assert all(
        topics.search(query, 3).equals(was) for query, was in zip(queries, before, strict=True)
    )
