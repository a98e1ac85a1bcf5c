"""The rules that turn raw text into words, and what they say."""

import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dyadica as dy
from dyadica.text import counting
from dyadica.text.vocabulary import RULES, TextSettings

EVERYTHING = {"stop_words": None, "min_df": 1, "max_df": 1.0}


def words_of(text, **settings):
    tokens = counting.tokens_of([text], TextSettings(**settings))
    return " ".join(tokens.words[word] for word in tokens.stream)


def terms_of(text, **options):
    return set(dy.read_corpus([text], **EVERYTHING | options).terms)


def searchable(corpus, row):
    counts = corpus.words.counts[row : row + 1]
    return {corpus.words.words[column] for column in counts.indices}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("404 in C#, F#4 and C++11 (g++)", "404 in c# f# 4 and c++ 11 g++"),
        ("Log4j: ORA-12154, CVE-2021-44228.", "log4j ora-12154 cve-2021-44228"),
        ("Python 3.11 on 2024-03-01 for 1,000", "python 3.11 on 2024 03 01 for 1 000"),
        ("flight# 12, item#7, well-known a+b", "flight 12 item 7 well known"),
        ("I won't, we’ll; they're John's", "won't we'll they're john"),
        ("l'été qu'elle 'reading' O'Reilly", "été qu elle reading reilly"),
        ("2015年 ４０４ x١٢", "2015 年 404 x١٢"),
        ("internationalisation sixteenlettersss eightfoo", None),
    ],
)
def test_codes_numbers_and_contractions_are_words(text, words):
    assert words_of(text) == (words or text)


@given(st.text("abZé19 .,-\n", max_size=60))
def test_codes_match_a_regular_expression(text):
    rest = r"(?:[^\W_]|(?<=\d)\.(?=\d))*"
    word = rf"[^\W\d]+(?:-\d{rest})+|[^\W_]{rest}"
    expected = [found for found in re.findall(word, text.lower()) if found[1:] or found.isdigit()]
    assert words_of(text, clean=False).split() == expected


def test_topics_keep_codes_and_leave_numbers_out():
    text = "log4j 404 3.5 2nd 1990s 2fa covid-19"
    assert terms_of(text) == {"log4j", "2fa", "covid-19"}
    assert terms_of(text, keep_words=["404"]) == {"log4j", "2fa", "covid-19", "404"}
    assert terms_of(text, keep=["numbers"]) == set(text.split())
    assert terms_of(text, codes=False) == {"log", "nd", "fa", "covid"}
    assert set(dy.Vectorizer().fit([text]).vocabulary_) == {"log", "nd", "fa", "covid"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("fish &amp; chips&nbsp;caf&eacute; &#x63;at &amp;amp; x &amp", "fish chips café cat"),
        ("one<br />two<BR>three<p>four", "one two three four"),
        ("&lt;br&gt;twice &amp;lt;br&amp;gt; won&#39;t", "twice won't"),
        ('<div class="x"><span\nstyle="color: red">text</span></div><img src=a.png>', "text"),
        ("<!DOCTYPE html><style>p {color: red}</style><!-- note -->seen<o:p></o:p>", "seen"),
        ("[quote=ann]said[/quote] [sic]", "said sic"),
        ("\x1b[1;31merror\x1b[0m in \x1b]0;title\x07build_x000D_done", "error in build done"),
        ("List<String> by <IBM> or <Bank of Japan>", "list string by ibm or bank of japan"),
        ("cost < price and loss > gain, AT&T &copyright;", "cost price and loss gain at copyright"),
    ],
)
def test_markup_goes_and_other_brackets_stay(text, words):
    assert words_of(text) == words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("subscrip-\ntion pass- \r\n  word GOVERN-\nMENT", "subscription password government"),
        ("прави-\nтельство co\xad\noperate", "правительство cooperate"),
        ("well-\nknown Anglo-\nSaxon pre-\nand post", "well known anglo saxon pre and post"),
        ("state-of-the-\nart day-\nto-day", "state of the art day to day"),
        ("cold-rolled or cold-\nrolled", "cold rolled or cold rolled"),
        ("list -\nitem end-\n\nnext", "list item end next"),
    ],
)
def test_broken_words_are_joined_and_compounds_are_not(text, words):
    assert words_of(text) == words


def test_the_parts_of_a_code_or_of_a_doubtful_join_can_be_searched_for():
    texts = ["ORA-12154 steel", "cold-\nrolled steel", "pass-\nword steel", "password"]
    corpus = dy.read_corpus(texts, min_df=2)
    assert searchable(corpus, 0) == {"ora-12154", "ora", "12154", "steel"}
    assert searchable(corpus, 1) == {"coldrolled", "cold", "rolled", "steel"}
    assert searchable(corpus, 2) == {"password", "steel"}


@pytest.mark.parametrize(
    "junk",
    [
        "jo@ex.io",
        "<first.last+tag@mail.example.co.uk>,",
        "josé@correo.españa.es",
        "иван@почта.рф",
        "张三@例子.中国",
        "http://t.co/ab",
        "(www.example.org/page)",
        "pic.twitter.com/xyz",
        "https://ru.wikipedia.org/wiki/Москва",
        "@united",
        ".@Jet_Blue2:",
        "550e8400-e29b-41d4-a716-446655440000",
        "M" + "AX>'" * 15,
        "aGVsbG8gd29ybGQ/Zm9vYmFy+MTIzNDU2Nzg5MGFiY2RlZjAx==",
        "acgt" * 12,
    ],
)
def test_what_is_not_prose_leaves_no_term(junk):
    assert terms_of(f"before {junk} after") == {"before", "after"}
    assert len(terms_of(f"before {junk} after", keep=RULES)) > 2


def test_prose_beside_an_address_stays():
    assert terms_of("请联系zhang@example.com谢谢") == {"请联", "联系", "谢谢"}
    assert terms_of("meet@noon tickets @5 c++/c#/f#") >= {"meet", "noon", "tickets", "c#"}


def test_what_leaves_no_term_can_still_be_searched_for():
    corpus = dy.read_corpus(["@United lost the bag 404 http://t.co/ab #fail"])
    assert corpus.terms == ["bag", "lost"]
    assert searchable(corpus, 0) >= {"united", "the", "404", "ab", "fail"}


def test_a_hashtag_counts_only_as_a_word_that_is_used_anyway():
    corpus = dy.read_corpus(["lost my #luggage #neveragain", "luggage came", "#sunset #beach"])
    assert corpus.terms == ["beach", "lost", "luggage", "sunset"]
    assert corpus.counts.toarray()[0].tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("rule", "text", "said"),
    [
        ("markup", "one &amp; two &amp; <br>", "in 3 places, such as '&amp;', '<br>'"),
        ("hyphens", "pass-\nword", "1 word broken at a line's end, such as 'pass-word'"),
        ("links", "see jo@ex.io", "in 1 place, such as 'jo@ex.io'"),
        ("mentions", "@ann @ann hello", "2 mentions, such as '@ann'"),
        ("hashtags", "nice #day", "in 1 place, such as '#day'"),
        ("encoded", "see a1b2c3d4e5f6a7b8", "1 string of encoded data, such as 'a1b2c3d4e5f6a7b8'"),
        ("numbers", "error 404", "1 number, such as '404'"),
    ],
)
def test_a_rule_says_what_it_did_and_can_be_turned_off(rule, text, said):
    on = dy.read_corpus([text], **EVERYTHING)
    off = dy.read_corpus([text], **EVERYTHING, keep=[rule])
    (note,) = (note for note in on.notes.records if note.kind == rule)
    assert said in str(note) and f"--keep {rule}" in str(note)
    assert "such as" not in note.for_others()
    assert off.terms != on.terms
    assert rule not in {note.kind for note in off.notes.records}


def test_limits_stems_and_phrases_say_what_they_did():
    texts = [
        f"the interest rate {word}"
        for word in ["cats", "cats", "cat", "dog", "dog", "emu", "owl", "owl"]
    ]
    texts = [f"{text} {place}. Always" for place, text in enumerate(texts)]
    options = {"stem": True, "phrases": True, "min_df": 2, "max_df": 7, "max_features": 3}
    corpus = dy.read_corpus([*texts, "common " * 30], drop_words=["common"], **options)
    found = {note.kind: note.figures for note in corpus.notes.records}
    assert found["stop_words"] == {"count": 46, "examples": ["common", "the", "always"]}
    assert found["stems"] == {"count": 1, "examples": ["cat"]}
    assert found["rare_words"] == {"count": 1, "examples": ["emu"]}
    assert found["common_words"] == {"count": 1, "examples": ["interest rate"]}
    notes = dy.read_corpus(texts, phrases=True, max_features=2).notes
    assert "Joined 1 pair of words as phrases, such as 'interest rate' (--phrases)." in notes
    assert any("4 words over the limit" in note for note in notes)


def test_the_flags_reach_the_rules(cli, saved):
    path = saved("text\n@ann saw 404 again\nlog4j broke again for @bob\n")
    flags = "--keep", "mentions,numbers", "--keep-words", "again", "--keep-words", "for"
    cli("topics", path, "-k", 1, "-o", "m.dy", *flags)
    assert dy.load("m.dy").terms == ["404", "again", "ann", "bob", "broke", "for", "log4j", "saw"]
    cli("topics", path, "-k", 1, "-o", "m.dy", "--no-codes")
    assert dy.load("m.dy").terms == ["broke", "log", "saw"]
    assert "hashtags" in cli("topics", path, "--keep", "tags", fails=True).err


@given(st.lists(st.text("ab1 .@#:/<>&;-\n'+w机é\u2028\x1b[", max_size=80), min_size=1, max_size=5))
def test_a_documents_words_depend_on_it_alone(texts):
    tokens = counting.tokens_of(texts, TextSettings())
    counts = counting.word_counts(tokens).counts.to_scipy()
    assert counts.has_canonical_format
    for row, text in enumerate(texts):
        found = zip(tokens.words, counts[[row]].toarray()[0], strict=True)
        assert {word: n for word, n in found if n} == Counter(words_of(text).split())


def test_counts_are_right_across_many_columns():
    random = np.random.default_rng(0)
    documents = [[f"w{n:05}" for n in random.integers(20_000, size=3000)] for _ in range(8)]
    corpus = dy.read_corpus(documents, **EVERYTHING)
    assert len(corpus.terms) > 3 * counting.GROUP_COLUMNS
    for row, document in zip(corpus.counts.toarray(), documents, strict=True):
        assert {corpus.terms[at]: row[at] for at in np.flatnonzero(row)} == Counter(document)
