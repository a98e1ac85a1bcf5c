"""Topic models beside tomotopy, scikit-learn and gensim, scored by code of the benchmark's own."""

import numpy as np
from sklearn import decomposition
from sklearn.metrics import normalized_mutual_info_score

import dyadica as dy
from benchmarks import data
from benchmarks.harness import compare, measure, report, settings, workload
from benchmarks.peers import Tomotopy
from benchmarks.scores import completion_split, perplexity
from benchmarks.workloads.factorisations import memory_allowed


def npmi(corpus, topics):
    present, pairs, scores = (
        (data.counts(corpus) > 0).astype(float).tocsc(),
        np.triu_indices(10, 1),
        [],
    )
    for words in np.argsort(-topics, axis=1)[:, :10]:
        together = (present[:, words].T @ present[:, words]).toarray() / present.shape[0]
        joint, apart = together[pairs] + 1e-12, np.outer(*[together.diagonal()] * 2)[pairs]
        scores.append(np.mean(np.log(joint / apart) / -np.log(joint)))
    return {"npmi": np.mean(scores), "median npmi": np.median(scores)}


def _tomotopy(X, k):
    peer = Tomotopy(X, k)
    return lambda seed: (peer.fit(seed).components_, peer.main_topics)


def _gensim(X, k):
    from gensim import matutils, models

    documents = list(matutils.Sparse2Corpus(X, documents_columns=False))
    # It learns online, and News's files are in order of their labels.
    shuffled = [documents[at] for at in np.random.default_rng(0).permutation(len(documents))]

    def run(seed):
        words = {column: str(column) for column in range(X.shape[1])}
        model = models.LdaModel(shuffled, k, words, passes=10, random_state=seed)
        return model.get_topics(), lambda: model.inference(documents)[0].argmax(axis=1)

    return run


def _lda(corpus, k, others):
    rows, *halves = completion_split(data.counts(corpus))
    X, labels = data.counts(corpus)[rows], data.posts(corpus)[1][rows]

    def estimator(make, **more):
        def run(seed):
            model = make(k, random_state=seed, **more).fit(X)
            return model.components_, lambda: model.transform(X).argmax(axis=1)

        return run

    def quality(result):
        topics, main = result[0].astype(float), result[1]()
        nmi = normalized_mutual_info_score(labels[labels != ""], main[labels != ""])
        return {"perplexity": perplexity(*halves, topics), **npmi(corpus, topics), "nmi": nmi}

    if others:
        peers = {
            "scikit-learn": estimator(
                decomposition.LatentDirichletAllocation, n_jobs=settings.threads
            ),
            "gensim": _gensim(X, k),
        }
    else:
        peers = {"tomotopy": _tomotopy(X, k)}
    compare(estimator(dy.LDA), peers, quality)
    report("memory allowed", f"{memory_allowed(X, k):.0f} MB")


@workload("lda", 20, 100)
def lda(k):
    """LDA on News with defaults, beside tomotopy's 500 sweeps."""
    _lda("news", k, others=False)


@workload("other-lda", 20, 100)
def other_lda(k):
    """The same beside scikit-learn's defaults and ten passes of gensim."""
    _lda("news", k, others=True)


@workload("reuters-lda")
def reuters_lda():
    """LDA on Reuters at k=20, beside tomotopy."""
    _lda("reuters", 20, others=False)


@workload("articles-lda", 20, 40)
def articles_lda(k):
    """LDA on 2,000 articles, beside tomotopy. Target: 20x at no lower NPMI."""
    _lda("articles", k, others=False)


@workload("iteration", 20, 64)
def iteration_cost(k):
    """Milliseconds an iteration on News, from the difference between fits of 60 and of 160."""
    X = data.counts()
    for name, model in (
        ("KL NMF", dy.NMF(k, beta_loss=1)),
        ("PLSA", dy.PLSA(k)),
        ("PoissonFactors", dy.PoissonFactors(k, prune=False)),
    ):
        model.set_params(tol=0, random_state=0, max_iter=30).fit(X)
        short, long = (measure(model.set_params(max_iter=count).fit, X)[1] for count in (60, 160))
        report(name, f"{10 * (long - short):9.2f} ms")


@workload("auto-k")
def number_of_topics():
    """The k found in planted corpora, and what "auto" picks and costs on News."""
    from dyadica.engine.matrix import checked
    from dyadica.models.topics.topic_count import choose_k

    for k in 5, 12, 30:
        corpora = [data.planted_topics(k, seed=seed) for seed in range(settings.seeds)]
        chosen = [choose_k(checked(X)[0], 0)[0].k for X in corpora]
        inferred = [dy.PoissonFactors(random_state=0).fit(X).n_components_ for X in corpora]
        report(f"{k} planted", f"auto {chosen}, PoissonFactors {inferred}")
    news = dy.read_corpus(data.path("newsgroups"))
    fixed, auto = (
        lambda seed, k=k: dy.Topics(k, random_state=seed).fit(news) for k in (20, "auto")
    )
    compare(fixed, {"auto": auto}, lambda topics: {"k": topics.k}, label="k=20")
