"""A file has one vocabulary, and the same rows to fit, however it is cut."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import dyadica as dy
from dyadica.engine.devices import Cluster
from dyadica.engine.matrix import Sparse
from dyadica.tasks.documents.passages.streaming import read_streamed
from dyadica.tasks.documents.reading import rows_to_fit

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """Sorted by language, with a late footer, far-apart copies, and documents with no term."""
    random = np.random.default_rng(0)
    nouns = [a + b + c for a in "bdfgklmp" for b in "aeiou" for c in ("rk", "rks", "nt", "nting")]
    weights = 1 / np.arange(1, len(nouns) + 1) ** 1.3

    def text(function_words):
        words = random.choice(nouns, random.integers(1, 14), p=weights / weights.sum())
        extra = random.choice(["interest rate", "war", "#bark", "#once", "404", "<br>"])
        return " ".join(f"{random.choice(function_words)} {word}" for word in words) + f" {extra}."

    english = [text(["the", "and", "of", "with"]) for _ in range(400)]
    german = [text(["und", "der", "nicht", "das"]) for _ in range(300)]
    footer = "\nGesendet mit Quillmail, jederzeit hier abbestellen"
    late = [each + footer for each in german[100:]]
    empty = ["", "the of", "unheard", "404"]
    texts = [*english, *empty, *german[:100], *late, *english[:3] * 9, "the of"]
    path = tmp_path_factory.mktemp("pieces") / "texts.csv"
    pl.DataFrame({"id": range(len(texts)), "text": texts}).write_csv(path)
    return path


def check_agreement(path, options, device, memory):
    corpus = dy.read_corpus(path, **options)
    streamed, _ = read_streamed(path, options, False, device, memory)
    for name, value in corpus.vocabulary.held().items():
        assert_array_equal(getattr(streamed.vocabulary, name), value, name)
    expected = rows_to_fit(corpus)[1].to_scipy().toarray()
    shards = streamed.shards(2, None, 3)
    blocks = [load() for load in shards.loaders]
    assert shards.lengths == [block.shape[0] for block in blocks]
    assert_array_equal(Sparse.stacked(blocks).to_scipy().toarray(), expected)
    assert_array_equal(streamed.frequency, (expected > 0).sum(axis=0))
    assert (len(streamed.digests), streamed.distinct) == (len(corpus), len(expected))
    return corpus


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    monkeypatch.setattr("dyadica.io.tabular.pieces.BYTES_FOR_TEXT", 200_000)
    monkeypatch.setattr("dyadica.io.documents.streamed.SAMPLED_DOCUMENTS", 5)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"stem": True},
        {"phrases": True},
        {"stem": True, "phrases": True, "max_features": 12},
        {"clean": False, "min_df": 10},
        {"keep": ["copies", "numbers"], "keep_words": ["unheard", "once"]},
        {"min_df": 0.05, "max_df": 0.3},
    ],
    ids=str,
)
def test_on_disk(path, options, notes, monkeypatch):
    monkeypatch.setattr("dyadica.text.learning.SAMPLE_CHARACTERS", 100_000)  # a fifth of them
    corpus = check_agreement(path, options, "cpu", "1GB")
    assert corpus.vocabulary.languages == ["en", "de"]
    assert ("quillmail" in corpus.terms) == ("clean" in options)
    assert ("interest rate" in corpus.terms) == ("phrases" in options)
    assert "in 1 piece" not in notes()


def test_the_notes_give_the_same_figures(path):
    def figures(**how):
        notes = dy.Topics(2, max_iter=1).fit(path, stem=True, **how).notes.records
        return {note.kind: note.figures["count"] for note in notes if "count" in note.figures}

    assert figures(memory="1GB") == figures()
    assert figures()["boilerplate"] == 200


@pytest.mark.slow
def test_on_a_cluster(path, client):
    check_agreement(path, {"stem": True, "phrases": True}, Cluster(client.scheduler.address), None)
