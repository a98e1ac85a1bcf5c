"""Headers, footers, reposts and copies."""

import numpy as np
import polars as pl
import pytest

import dyadica as dy

WORDS = [a + b + c + "x" for a in "bcdfgklm" for b in "aeiou" for c in "lmnprstv"]
NOTICE = "Confidential notice: unintended recipients kindly delete promptly."


def prose(count, length, seed=0):
    random = np.random.default_rng(seed)
    return [" ".join(random.choice(WORDS, length)) + "." for _ in range(count)]


def counts_of(texts, **options):
    return dy.read_corpus(texts, min_df=1, max_df=1.0, stop_words=None, **options).counts.sum(
        axis=1
    )


@pytest.mark.parametrize(
    "dressed",
    [
        "{text}\n" + NOTICE,
        NOTICE + "\n{text}",
        NOTICE + " {text} " + NOTICE,
        "{text} Ticket {place} was opened via http://help.example/{place} by our web form",
        "{text}\n" + " ".join(prose(10, 12, seed=1)),  # four times as long as the text
    ],
)
def test_a_header_or_footer_is_cut_off_exactly(dressed):
    texts = prose(90, 30)
    texts[::3] = [dressed.format(text=text, place=at) for at, text in enumerate(texts[::3])]
    assert set(counts_of(texts)) == {30}
    assert counts_of(texts, keep=["boilerplate"])[::3].min() > 30


def test_a_footer_is_named_and_stays_out_of_new_documents():
    texts = [f"{text} {NOTICE}" for text in prose(30, 12)]
    topics = dy.Topics(2).fit(texts, max_df=1.0)
    assert any("in 30 documents, such as 'confidential notice" in note for note in topics.notes)
    new = topics.apply([texts[0], texts[0].removesuffix(NOTICE)])["weights"].to_list()
    assert new[0] == new[1]
    assert len(topics.vocabulary.boilerplate) == 1  # a hash of each prefix would spell it out


@pytest.mark.parametrize("length", [40, 150, 600])
@pytest.mark.parametrize("others", [0, 20, 300])
@pytest.mark.parametrize("form", ["{story}\n{line}", "{line}\n{story}", "{line} {story} {line}"])
def test_reposts_keep_their_words(length, others, form):
    story = " ".join(prose(length // 10, 10, seed=1))
    reposts = [form.format(story=story, line=line) for line in prose(12, 2, seed=2)]
    assert counts_of(reposts + prose(others, 80))[:12].min() > length


def test_reposts_with_a_comment_keep_their_words():
    story = " ".join(prose(12, 10, seed=1))
    reposts = [f"{comment}\n{story}" for comment in prose(30, 20, seed=2)]
    assert set(counts_of(reposts + prose(100, 90))[:30]) == {140}


@pytest.mark.parametrize("opening", ["I would like to cancel my subscription because", NOTICE])
def test_short_texts_keep_their_openings(opening):
    texts = [f"{opening} {text}" for text in prose(50, 8)] + prose(50, 8, seed=1)
    assert counts_of(texts).tolist() == counts_of(texts, keep=["boilerplate"]).tolist()


@pytest.mark.parametrize("task", [dy.Topics, dy.Clusters])
def test_only_the_same_text_is_a_copy(task, tmp_path):
    texts = ["I can't use my card", "How will I get my card?", "dog bites man", "man bites dog"]
    model = task(2).fit([*texts, " dog bites man\n"])
    assert model.state.terms.documents == 4
    assert any("1 more keep their rows, such as 4 (" in note for note in model.notes)
    model.save(tmp_path / "m.dy")
    updated = dy.load(tmp_path / "m.dy").update(["man bites dog", "Where is my card?"])
    assert updated.state.terms.documents == 5
    assert task(2).fit([*texts, *texts], keep=["copies"]).state.terms.documents == 8


@pytest.mark.parametrize("model", ["gmm", "kmeans", "spectral"])
def test_more_clusters_than_different_counts(model):
    texts = [f"{word} {noun}" for word in ("my", "the", "your") for noun in ("card", "loan")]
    weights = dy.Clusters(4, model=model).fit(texts).mixtures()["weights"].to_list()
    assert np.isfinite(weights).all()


def test_banking_questions_have_eleven_copies(data):
    texts = pl.read_ndjson(data / "short-texts/banking77.jsonl.gz")["text"].to_list()
    notes = dy.Topics(2, max_iter=1).fit(texts).notes
    assert [note.figures["copies"] for note in notes.records if note.kind == "copies"] == [11]
