"""LDA, pLSA and Poisson factors against references and planted topics."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

import dyadica as dy
from dyadica.engine.matrix import checked
from dyadica.models.topics import topic_quality
from dyadica.models.topics.counts import expected_tables
from dyadica.models.topics.held_out import completion_score, split_tokens
from dyadica.models.topics.lda import digamma_gaps
from dyadica.models.topics.topic_count import choose_k


def planted(k, alpha=0.1, documents=1200, words=600, length=70, seed=0):
    random = np.random.default_rng(seed)
    topics, mixtures = (
        random.dirichlet(np.full(words, 0.04), k),
        random.dirichlet(np.broadcast_to(alpha, k), documents),
    )
    return sparse.csr_array(random.poisson(length * mixtures @ topics)), topics, mixtures


@pytest.mark.parametrize("model", [dy.LDA, dy.PLSA, dy.PoissonFactors])
@pytest.mark.parametrize("length", [8, 70])
def test_planted_topics_are_recovered(model, length):
    X, topics, _ = planted(6, length=length, documents=3000)
    fitted = model(6, random_state=0).fit(X)
    assert topic_quality.agreement(fitted.components_.T, topics.T) > 0.97
    assert fitted.perplexity(X) < 0.6 * model(1).fit(X).perplexity(X)


def test_lda_learns_an_asymmetric_prior():
    alpha = np.array([0.05, 0.1, 0.2, 0.6])
    fitted = dy.LDA(4, random_state=0).fit(planted(4, alpha, documents=3000)[0])
    assert_allclose(np.sort(fitted.doc_topic_prior_), alpha, rtol=0.3)
    assert fitted.topic_word_prior_ == pytest.approx(0.04, rel=0.5)  # it starts at 0.01


def test_lda_does_not_fit_noise():
    random = np.random.default_rng(0)
    rates = 1 / (np.arange(800) + 10)
    rates /= rates.sum()
    X = sparse.csr_array(random.poisson(60 * rates, (1500, 800)))
    seen, unseen = split_tokens(checked(X[:500])[0], 0.5, 0)
    topics = dy.LDA(10, random_state=0).fit(X[500:]).components_.T
    truth = completion_score(seen, unseen, rates[:, None])
    assert completion_score(seen, unseen, topics) > truth - 0.02


def test_lda_keeps_given_priors_and_its_counts_add_up():
    X = planted(4)[0]
    fitted = dy.LDA(4, doc_topic_prior=0.3, topic_word_prior=0.2, random_state=0).fit(X)
    assert_array_equal(fitted.doc_topic_prior_, 0.3)
    assert_allclose(fitted.components_.sum(axis=0), X.sum(axis=0) + 4 * 0.2, rtol=1e-4)
    assert_allclose(fitted.transform(X).sum(axis=1), 1, rtol=1e-5)


def test_the_statistics_of_the_priors_match_the_digamma_function():
    lengths = np.arange(1.0, 200)
    for prior in 0.01, 1, 30:
        assert digamma_gaps(lengths, prior) == pytest.approx(
            (special.digamma(lengths + prior) - special.digamma(prior)).sum(), rel=0.02
        )
    means = np.array([0.05, 0.5, 3, 40])
    drawn = np.random.default_rng(0).poisson(means, (200_000, 4))
    exact = (0.3 * (special.digamma(drawn + 0.3) - special.digamma(0.3))).mean(axis=0)
    assert_allclose(expected_tables((means + 0.3)[None].astype(np.float32), 0.3), exact, rtol=0.06)


@pytest.mark.parametrize("beta", [1, 0.8])
def test_plsa_is_em(beta):
    X = planted(3, documents=30, words=40)[0].toarray() + 1.0
    random = np.random.default_rng(0)
    W, H = random.dirichlet(np.ones(3), 30), random.dirichlet(np.ones(40), 3)
    fitted = dy.PLSA(3, beta=beta, max_iter=8, tol=0).fit(X, W=W, H=H)

    def shares():
        joint = (W[:, :, None] * H) ** beta
        return X[:, None] * joint / joint.sum(axis=1, keepdims=True)

    for _ in range(8):
        W = shares().sum(axis=2) / X.sum(axis=1, keepdims=True)
        loss = -(X * np.log(W @ H)).sum()
        H = shares().sum(axis=0)
        H /= H.sum(axis=1, keepdims=True)
    assert_allclose(fitted.components_, H, rtol=1e-3)
    assert fitted.loss_history_[-1] == pytest.approx(loss, rel=1e-5)


def test_plsa_is_monotone_and_gives_distributions():
    X = planted(4)[0]
    fitted = dy.PLSA(6, random_state=0).fit(X)
    assert (np.diff(fitted.loss_history_) < 1e-6 * fitted.loss_history_[0]).all()
    assert_allclose(fitted.components_.sum(axis=1), 1, rtol=1e-5)
    assert_allclose(fitted.inverse_transform(fitted.transform(X)).sum(axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize("model", [dy.PLSA(1), dy.PLSA(3, beta=0)], ids=repr)
def test_plsa_with_one_topic_or_no_temperature_is_popularity(model):
    X = planted(4)[0]
    for topic in model.fit(X).components_:
        assert_allclose(topic, X.sum(axis=0) / X.sum(), atol=1e-7)


def test_tempering_holds_overfitting_back():
    X = planted(5, documents=500, length=25)[0]
    plain, tempered = (dy.PLSA(25, beta=beta, random_state=0).fit(X[:400]) for beta in (1, "auto"))
    assert tempered.beta_ < 1
    assert tempered.perplexity(X[400:]) < plain.perplexity(X[400:])


@pytest.mark.parametrize("k", [5, 12, 30])
@pytest.mark.slow
def test_the_number_of_topics_is_found(k):
    X = planted(k, documents=2000, words=1000)[0]
    fitted = dy.PoissonFactors(random_state=0).fit(X)
    for found in fitted.n_components_, choose_k(checked(X)[0], 0)[0].k:
        assert abs(found - k) <= max(1, 0.15 * k)
    assert_allclose(fitted.components_.sum(axis=1), 1, rtol=1e-5)
    assert fitted.transform(X).sum() == pytest.approx(X.sum(), rel=0.02)


@pytest.mark.parametrize("model", [dy.LDA, dy.PLSA, dy.PoissonFactors])
def test_partial_fit_takes_new_words_and_keeps_topic_numbers(model):
    X, topics, mixtures = planted(4)
    fitted = model(4, random_state=0).partial_fit(X[:600, :500])
    before = fitted.components_
    later = X[600:][mixtures[600:, 0] < 0.01]  # one topic is absent, and must survive
    after = fitted.partial_fit(later).components_
    cosines = topic_quality.unit_columns(before.T).T @ topic_quality.unit_columns(after[:, :500].T)
    assert np.diag(cosines).min() > 0.98
    own = (topics[1, :500] @ topic_quality.unit_columns(before.T)).argmax()
    assert np.corrcoef(after[own, 500:], topics[1, 500:])[0, 1] > 0.95


def test_document_completion_matches_a_plain_reference():
    X, topics, _ = planted(3, documents=20, words=50)
    seen, unseen = split_tokens(checked(X)[0], 0.5, 0)
    A, B = seen.to_scipy().toarray(), unseen.to_scipy().toarray()
    assert_array_equal(A + B, X.toarray())
    P, W = 0.999 * topics + 0.001 / 50, np.ones((20, 3))
    for _ in range(50):
        W = W * (A / (W @ P) @ P.T) + 0.1
    expected = (B * np.log(W / W.sum(axis=1, keepdims=True) @ P)).sum() / B.sum()
    assert completion_score(seen, unseen, topics.T) == pytest.approx(expected, rel=1e-5)


def test_coherence_by_hand_and_for_absent_words():
    X = checked(
        sparse.csr_array([[1, 2, 0, 0, 1], [1, 0, 1, 0, 1], [0, 0, 1, 0, 1], [3, 1, 0, 0, 1]])
    )[0]
    scores = topic_quality.coherence(X, np.array([[0, 1], [1, 2], [0, 3], [4, 4], [0, -1]]))
    assert_allclose(scores, [np.log(0.5 / (0.75 * 0.5)) / np.log(2), -1, -1, 1, 0])
