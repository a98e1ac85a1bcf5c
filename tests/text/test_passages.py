"""Cutting texts into passages."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dyadica.text.passages import count_words, passage_starts

SENTENCES = {
    "english": "Mr. Smith of the U.S. Navy paid 3.5 dollars, e.g. for bread. ",
    "russian": "Правительство обсудило новый закон о налогах и пошлинах. ",
    "hindi": "सरकार ने करों के बारे में नए कानून पर चर्चा की। ",
    "arabic": "هل ناقشت الحكومة قانون الضرائب الجديد هذا الأسبوع؟ ",
    "chinese": "政府本周讨论了新的税法，并听取了意见。",
    "japanese": "「政府は新しい税法について議論しました。」",
    "thai": "รัฐบาลหารือกฎหมายภาษี ",
}


def passages_of(text, length):
    starts = passage_starts([text], length)[0]
    return [text[start:end] for start, end in pairwise([*starts, len(text)])]


@pytest.mark.parametrize("script", SENTENCES)
def test_a_text_is_cut_between_its_sentences(script):
    sentence = SENTENCES[script]
    passages = passages_of(sentence * 100, 50)
    assert len(passages) > 10
    assert {passage.replace(sentence, "") for passage in passages} == {""}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_paragraphs_come_before_sentences_and_wrapped_lines(line_end):
    line = f"The bank met today. It spoke of{line_end}Rates and prices. "
    paragraphs = [line * lines + "The end." + line_end * 2 for lines in (4, 6, 5, 4, 6)]
    assert passages_of("".join(paragraphs), 52) == paragraphs


def test_a_word_that_a_line_breaks_stays_in_one_passage():
    assert all(
        passage.count("govern-") == passage.count("govern-\nment")
        for passage in passages_of("the new govern-\nment said " * 100, 23)
    )


@given(
    st.lists(
        st.sampled_from(["word", "Ab.", " ", " ", "\n", "。", "漢字", "-", "😀", "\f"]),
        max_size=600,
    ),
    st.integers(10, 40),
)
def test_passages_make_up_the_text_and_keep_to_their_length(parts, length):
    text = "".join(parts) * 3
    passages = passages_of(text, length)
    sizes = list(map(count_words, passages))
    assert "".join(passages) == text and sum(sizes) == count_words(text)
    assert max(sizes) <= 1.5 * length
    assert len(sizes) == 1 or min(sizes) >= length / 4
