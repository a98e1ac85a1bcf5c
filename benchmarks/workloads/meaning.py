"""Topics, clusters, search and labels by meaning, beside BERTopic."""

from functools import cache
from statistics import mean

import numpy as np
import polars as pl

import dyadica as dy
from benchmarks import data
from benchmarks.harness import compare, measure, report, settings, workload
from dyadica.text.encoders.source import ENGLISH, EncoderSource

SETS = "banking77", "stackoverflow", "airline"
EXAMPLES = 5


def _texts(name):
    """What a model may see, and the whole table."""
    table = pl.read_ndjson(data.path(f"short-texts/{name}.jsonl.gz"))
    return table.select("id", "text"), table


def _groups(task):
    """A text without a group counts as one more group."""
    return task.apply()[task.group].fill_null(-1).to_numpy()


def _agreement(truth):
    from sklearn.metrics import adjusted_mutual_info_score, normalized_mutual_info_score

    return lambda found: {
        "NMI": normalized_mutual_info_score(truth, found),
        "AMI": adjusted_mutual_info_score(truth, found),
        "k": len(set(found) - {-1}),
    }


@cache
def _peer_encoder():
    """Loaded, and with UMAP compiled for both small and large inputs."""
    from sentence_transformers import SentenceTransformer
    from umap import UMAP

    UMAP(n_components=5, metric="cosine").fit_transform(np.random.default_rng(0).random((5000, 8)))
    return SentenceTransformer(ENGLISH)


def _bertopic(texts, k=None):
    """With k, its best setting: UMAP and k-means. Without, its defaults and no outliers."""
    from bertopic import BERTopic
    from sklearn.cluster import KMeans

    encoder = _peer_encoder()

    def fit(seed):
        if k is not None:
            clusterer = KMeans(k, random_state=seed)
            return BERTopic(embedding_model=encoder, hdbscan_model=clusterer).fit_transform(texts)[
                0
            ]
        model = BERTopic(embedding_model=encoder)
        return model.reduce_outliers(texts, model.fit_transform(texts)[0])

    return fit


@workload("meaning", *SETS)
def at_the_true_k(name):
    """Target: 10x BERTopic with NMI within 0.02; 2.5x with every text encoded."""
    seen, table = _texts(name)
    k = table["label"].n_unique()

    def ours(kind, **options):
        return lambda seed: _groups(kind(k, random_state=seed, **options).fit(seen))

    sides = {
        "every text encoded": ours(dy.Clusters, embed=True, sample="all"),
        "topics --embed": ours(dy.Topics, embed=True),
        "words alone": ours(dy.Clusters),
    }
    if settings.peers:
        sides["BERTopic"] = _bertopic(seen["text"].to_list(), k)
    compare(ours(dy.Clusters, embed=True), sides, _agreement(table["label"]))


@workload("meaning-auto", *SETS)
def without_k(name):
    """Target: a mean AMI 0.05 above that of BERTopic's defaults."""
    seen, table = _texts(name)

    def ours(kind, **options):
        return lambda seed: _groups(kind(random_state=seed, **options).fit(seen))

    sides = {"cluster, words alone": ours(dy.Clusters), "topics, words alone": ours(dy.Topics)}
    if settings.peers:
        sides["BERTopic"] = _bertopic(seen["text"].to_list())
    compare(ours(dy.Clusters, embed=True), sides, _agreement(table["label"]))


@workload("meaning-languages")
def languages():
    """Seven languages, k=7. Target: NMI 0.55 with the subject, under 0.05 with the language."""
    from sklearn.metrics import normalized_mutual_info_score as nmi

    seen, table = _texts("seven-languages")
    for seed in range(settings.seeds):
        task, seconds, _ = measure(dy.Clusters(7, embed=True, random_state=seed).fit, seen)
        subject, language = (nmi(table[name], _groups(task)) for name in ("label", "language"))
        report(f"seed {seed}", f"{seconds:9.1f} s  subject {subject:.3f}  language {language:.3f}")


@workload("meaning-labels", *SETS)
def labels(name):
    """Accuracy from five examples a class. Target: above logistic regression."""
    from sklearn.linear_model import LogisticRegression

    seen, table = _texts(name)
    truth = table["label"].to_numpy()
    task = dy.Clusters(10, embed=True).fit(seen)
    exact = EncoderSource.chosen(ENGLISH).encoder.encode(seen["text"].to_list())
    scores = {"dyadica": [], "logistic regression": []}
    for seed in range(settings.seeds):
        random = np.random.default_rng(seed)
        classes = (np.flatnonzero(truth == label) for label in np.unique(truth))
        rows = np.concatenate([random.permutation(members)[:EXAMPLES] for members in classes])
        ours = task.label(table[rows].select("id", "label"))["label"].to_numpy()
        peer = LogisticRegression(C=100, max_iter=500).fit(exact[rows], truth[rows]).predict(exact)
        for own, found in zip(scores.values(), (ours, peer), strict=True):
            own.append(np.delete(found == truth, rows).mean())
    for side, own in scores.items():
        report(side, f"accuracy {mean(own):.3f}")


def spliced(size):
    """Distinct short texts: the start of one real text and the end of another of its class."""
    tables = [_texts(name)[1].select("text", "label") for name in SETS]
    table = pl.concat(tables).sort("label").with_columns(words=pl.col("text").str.split(" "))
    random = np.random.default_rng(0)
    labels = table["label"].rank("dense").to_numpy()
    first = random.integers(len(table), size=size)
    starts, ends = (np.searchsorted(labels, labels[first], side) for side in ("left", "right"))
    pairs = pl.DataFrame(
        {"a": table["words"][first], "b": table["words"][random.integers(starts, ends)]}
    )
    a, b = pl.col("a"), pl.col("b")
    text = pl.concat_list(a.list.head(a.list.len() // 2 + 1), b.list.tail(b.list.len() // 2 + 1))
    return pairs.select(text=text.list.join(" ")), labels[first]


@workload("meaning-million")
def million():
    """A million short texts, k=107. Target: 3 GB, in the encoder's time for 100,000."""
    seen, truth = spliced(1_000_000)
    dy.Clusters(5, embed=True).fit(seen.head(300))
    task, seconds, memory = measure(dy.Clusters(107, embed=True).fit, seen)
    found = task.state.placed.main_groups
    report("dyadica", f"{seconds:9.1f} s {memory:7.0f} MB  {_agreement(truth)(found)}")
    encode = EncoderSource.chosen(ENGLISH).encoder.encode
    report(
        "the encoder, 100,000",
        f"{10 * measure(encode, seen['text'][:10_000].to_list())[1]:9.1f} s (from 10,000)",
    )


@workload("meaning-neighbours")
def neighbours():
    """15 neighbours for each of 100,000 embeddings, beside Faiss and USearch."""
    from dyadica.models import similarity
    from dyadica.models.clustering.neighbours import nearest_others
    from dyadica.models.similarity import Points
    from dyadica.tasks.documents.meaning.space import Views

    state = dy.Clusters(5, embed=True).fit(spliced(100_000)[0]).state
    views = Views(state.meaning.embeddings, state.terms.tf_idf(state.store.counts))
    X = state.meaning.space.points(views)[views.placed]
    checked = np.arange(0, len(X), 200)
    cosines = X[checked] @ X.T
    bars = np.sort(cosines, axis=1)[:, -16, None] - 1e-6

    def recall(found):
        return {"recall": (np.take_along_axis(cosines, found[checked], axis=1) >= bars).mean()}

    def by_faiss(seed):
        import faiss

        index = faiss.index_factory(X.shape[1], "HNSW16", faiss.METRIC_INNER_PRODUCT)
        index.add(X)
        return index.search(X, 16)[1][:, 1:]

    def by_usearch(seed):
        from usearch.index import Index

        index = Index(ndim=X.shape[1], metric="ip")
        index.add(np.arange(len(X)), X, threads=settings.threads)
        return index.search(X, 16, threads=settings.threads).keys[:, 1:].astype(int)

    compare(
        lambda seed: nearest_others(Points(None, X), 15, similarity.by_cosine, seed)[0],
        {"Faiss, HNSW": by_faiss, "USearch": by_usearch},
        recall,
    )
