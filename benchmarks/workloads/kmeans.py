"""Dense k-means beside Faiss."""

from functools import cache, partial

import numpy as np

import dyadica as dy
from benchmarks import data
from benchmarks.harness import compare, settings, workload
from benchmarks.scores import inertia


@cache
def _points(columns):
    """384 columns are embeddings of 20,000 titles; others are documents along singular vectors."""
    if columns == 384:
        from dyadica.text.encoders.source import ENGLISH, EncoderSource

        return EncoderSource.chosen(ENGLISH).encoder.encode(data.short_texts("stackoverflow")[0])
    if columns == 100:  # ten times the rows, of which Faiss trains on a sample
        matrix = data.large_counts(20_000_000)
    else:
        matrix = data.tf_idf("reuters", sublinear=True)
    X = dy.TruncatedSVD(columns, random_state=0).fit_transform(matrix)
    return np.ascontiguousarray(X / np.linalg.norm(X, axis=1, keepdims=True).clip(1e-9), np.float32)


def beside_faiss(columns, k):
    """Centres and every row's label, defaults with defaults. Target: 2x at no higher inertia."""
    import faiss

    faiss.omp_set_num_threads(settings.threads)
    X = _points(columns)

    def peer(seed, **options):
        silent = {"min_points_per_centroid": 1}
        model = faiss.Kmeans(columns, k, seed=seed, **silent, **options)
        model.train(X)
        model.assign(X)
        return model.centroids

    peers = {"Faiss": peer}
    if k == 20:  # where its default of 256 rows a cluster leaves out most of them
        peers["Faiss, on all rows"] = partial(peer, max_points_per_centroid=len(X))
    compare(
        lambda seed: dy.KMeans(k, random_state=seed).fit(X).cluster_centers_,
        peers,
        lambda centres: {"inertia": sum(inertia(part, centres) for part in np.array_split(X, 50))},
    )


for _columns in 30, 384, 768, 100:
    workload(f"faiss-{_columns}", 20, 200, 2000)(beside_faiss, _columns)
