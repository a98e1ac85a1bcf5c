"""What an encoder is given to read, and the lexicon that stands in for it."""

import stat

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from stand_in import HashEncoder, planted

import dyadica as dy
from dyadica.engine.matrix import as_sparse
from dyadica.text import hashing
from dyadica.text.encoders import encoding
from dyadica.text.encoders.embedder import Embedder
from dyadica.text.encoders.embeddings import directions, rounded
from dyadica.text.encoders.encoding import Encoding, resumable
from dyadica.text.encoders.prose import Prose
from dyadica.text.encoders.ridge import GrowingRidge
from dyadica.text.encoders.source import EncoderSource


def wordings(texts, **options):
    prose = Prose.of(texts, dy.read_corpus(texts, **options).vocabulary)
    return [prose.wording(row) if prose.has_content[row] else None for row in range(len(texts))]


def test_an_encoder_reads_what_the_rules_leave():
    assert wordings(
        [
            " Why was I NOT refunded? ",
            "@united lost my bag. See http://t.co/abc",
            "fish &amp; <b>chips</b>",
            "Acme lost it",
            "@shop 望远镜坏了",
            "and so",
            "I can't get in",
            "",
        ],
        drop_words=["acme"],
        min_df=1,
        language="en",
    ) == [
        "Why was I NOT refunded?",
        "lost my bag. see",
        "fish & chips",
        "lost it",
        "望远镜坏了",
        None,
        "I can't get in",
        None,
    ]


def test_a_footer_does_not_reach_the_encoder():
    texts = planted(60, 3)[0]
    footer = "\nThis message is confidential and meant for its addressee alone."
    assert wordings([text + footer for text in [*texts, "😀"]]) == [*texts, None]


def test_eight_bits_keep_a_direction():
    vectors = np.random.default_rng(0).normal(size=(50, 384)) * np.logspace(-9, 9, 50)[:, None]
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    assert np.vecdot(directions(rounded(vectors)), unit).min() > 0.9999
    assert not directions(rounded(np.zeros((1, 4)))).any()


def test_a_growing_regression_is_ridge():
    from sklearn.linear_model import Ridge

    random = np.random.default_rng(0)
    X = sparse.random_array((60, 90), density=0.1, rng=random, dtype=np.float32).tocsr()
    Y = random.normal(size=(60, 6)).astype(np.float32)

    def reference(rows):
        return Ridge(0.7, fit_intercept=False).fit(X[:rows].toarray(), Y[:rows])

    ridge = GrowingRidge(90, 6, 0.7)
    ridge.add(as_sparse(X[:25]), Y[:25])
    ridge.add(as_sparse(X[25:40]), Y[25:40])
    predictions = ridge.add(as_sparse(X[40:]), Y[40:], (30, 40))
    for rows, found in zip((30, 40), predictions, strict=True):
        assert_allclose(found, reference(rows).predict(X[40:].toarray()), atol=1e-5)
    assert_allclose(ridge.coefficients(), reference(60).coef_.T, atol=1e-5)


@pytest.fixture(scope="module")
def distilled():
    texts = list(dict.fromkeys(planted(9000, 6)[0]))
    texts[:2] = "aaxb 4111222233334444 zyzzyva", "aaxc 4111222233334444 aaxd"
    model = HashEncoder()
    run = Encoding(EncoderSource.chosen(model), False)
    vocabulary = dy.read_corpus(texts).vocabulary
    return (
        texts,
        model,
        run,
        vocabulary,
        Embedder.fitted(run, texts, len(texts), vocabulary, "auto")[0],
    )


def test_a_sample_speaks_for_the_rest(distilled):
    texts, model, run, vocabulary, embedder = distilled
    estimates = directions(embedder.embeddings(texts, vocabulary, run))
    assert len(model.seen) < len(texts) / 3
    truth = directions(rounded(HashEncoder().encode(texts[-500:])))
    assert np.vecdot(estimates[-500:], truth).mean() > 0.98


def test_a_text_of_unknown_words_goes_to_the_encoder(distilled):
    texts, _, run, vocabulary, embedder = distilled
    asked = [texts[-1], "una tarjeta perdida", "the", texts[-2]]
    together = embedder.embeddings(asked, vocabulary, run)
    assert_array_equal(together[1], rounded(HashEncoder().encode(asked[1:2]))[0])
    assert not together[2].any()
    for row, text in enumerate(asked):
        assert_array_equal(embedder.embeddings([text], vocabulary, run)[0], together[row])


def test_a_lexicon_holds_no_rare_word_or_number(distilled):
    known = distilled[-1].lexicon.hashes
    hashes = Prose.of(["aaxb zyzzyva 4111222233334444"], distilled[3]).hashes
    assert hashing.among(hashes, known).tolist() == [True, False, False]


@pytest.mark.parametrize(("sample", "size"), [("all", 9000), ("auto", 500), (600, 500)])
def test_every_text_is_encoded_if_that_is_asked_or_cheap(distilled, sample, size):
    texts, _, run, vocabulary, _ = distilled
    assert Embedder.fitted(run, texts[:size], size, vocabulary, sample)[0].lexicon is None


def test_a_poor_fit_is_given_up():
    class WholeTexts(HashEncoder):
        def encode(self, texts):
            return super().encode([text.replace(" ", "_") for text in texts])

    texts = list(dict.fromkeys(planted(4000, 6)[0]))
    run = Encoding(EncoderSource.chosen(WholeTexts()), False)
    vocabulary = dy.read_corpus(texts).vocabulary
    assert Embedder.fitted(run, texts, len(texts), vocabulary, "auto")[0].lexicon is None


def test_an_interrupted_encoding_resumes(tmp_path, monkeypatch):
    class Interrupted(HashEncoder):
        limit = 1500

        def encode(self, texts):
            if len(self.seen) > self.limit:
                raise KeyboardInterrupt
            return super().encode(texts)

    monkeypatch.setattr(encoding, "_folder", lambda: tmp_path / "kept")
    texts = list(dict.fromkeys(planted(4000, 6)[0]))
    model = Interrupted()
    source = EncoderSource.chosen(model)
    digests = hashing.of_strings(texts)
    with pytest.raises(KeyboardInterrupt), resumable(source, digests, False) as run:
        run.embeddings(texts)
    (kept,) = (tmp_path / "kept").iterdir()
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600

    model.limit = np.inf
    with resumable(source, digests, False) as run:
        resumed = run.embeddings(texts)
    assert len(model.seen) == len(texts) + 1  # and the probe
    assert_array_equal(resumed, Encoding(source, False).embeddings(texts))
    assert not kept.exists()
