"""On a Dask cluster: against threads, and against Spark MLlib."""

import os
import signal
import tempfile
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import numpy as np
import polars as pl
from scipy import sparse

import dyadica as dy
from benchmarks import data, scores
from benchmarks.harness import (
    at_each_iteration,
    compare,
    iteration_seconds,
    report,
    workload,
)
from dyadica.engine.devices import Cluster

MODELS = {"plsa": dy.PLSA, "lda": dy.LDA, "nmf": dy.NMF, "als": dy.ImplicitALS}


def _local_client():
    from dyadica.engine.distributed.clients import connect

    dy.set_threads(2)
    return connect(Cluster("local"))


@workload("dask", *MODELS)
def two_workers(name):
    """An iteration on 100M non-zeros at k=64: two one-thread workers against two threads."""
    dy.set_threads(2)
    X, model = data.large_counts(100_000_000), MODELS[name](64, max_iter=8, tol=0, random_state=0)
    here, there = (
        iteration_seconds(lambda client=client: model.set_params(client=client).fit(X))
        for client in (None, "local")
    )
    report("threads, workers", f"{here:.2f} s, {there:.2f} s: {here / there:.0%} of the speed")


def _share_no_memory():
    from dyadica.engine.distributed import parcels

    parcels.LEAST_SHARED_BYTES = np.inf


def _socket_bytes():
    """What this process has sent and received so far, from the first call on."""
    from tornado.iostream import IOStream

    def counting(method, side):
        def counted(*arguments):
            IOStream.moved[side] += (count := method(*arguments)) or 0
            return count

        return counted

    if not hasattr(IOStream, "moved"):
        IOStream.moved = np.zeros(2)
        IOStream.write_to_fd = counting(IOStream.write_to_fd, 0)
        IOStream.read_from_fd = counting(IOStream.read_from_fd, 1)
    return IOStream.moved.copy()


@workload("dask-traffic")
def traffic():
    """Bytes an iteration with 2, 4 and 8 workers, at 100,000 columns and k=64.

    They are counted at the sockets, with shared memory off as it is between machines. The driver's
    include its scheduler's; a worker's include replicas.
    """
    from dyadica.engine.distributed import parcels

    X, client, least = data.large_counts(1_000_000), _local_client(), parcels.LEAST_SHARED_BYTES

    def moved():
        return np.array([_socket_bytes(), *client.run(_socket_bytes).values()])

    try:
        for workers in 2, 4, 8:
            client.cluster.scale(workers)
            client.wait_for_workers(workers)
            client.run(_share_no_memory)
            _share_no_memory()
            for name in "plsa", "als":
                with at_each_iteration(moved) as counts:
                    MODELS[name](64, max_iter=9, tol=0, client=client).fit(X)
                driver, *others = (counts[-1] - counts[0]) / (len(counts) - 1) / 2**20
                report(
                    f"{name}, {workers} workers",
                    "driver {:.1f} MB out, {:.1f} MB in; busiest worker {:.0f} MB in all".format(
                        *driver, np.sum(others, axis=1).max()
                    ),
                )
    finally:
        parcels.LEAST_SHARED_BYTES = least
        client.close()
        client.cluster.close()


@workload("dask-loss")
def lost_worker():
    """LDA on 10M non-zeros at k=20, with one of two workers killed at iteration 30."""
    X, client, topics = data.large_counts(10_000_000), _local_client(), {}

    def fit(seed, lose_at=None):
        client.wait_for_workers(2)
        workers, model = set(client.run(os.getpid).values()), dy.LDA(20, random_state=seed)

        def kill():
            if len(iterations) == lose_at:
                os.kill(min(workers), signal.SIGKILL)

        with at_each_iteration(kill) as iterations:
            model.set_params(client=client).fit(X)
        topics.setdefault(seed, []).append(model.components_)
        return model, len(workers - set(client.run(os.getpid).values()))

    def quality(result):
        return {"workers lost": result[1], "iterations": result[0].n_iter_}

    compare(fit, {"a worker killed": partial(fit, lose_at=30)}, quality, label="whole")
    report("the same bits", str(all(np.array_equal(own[0], own[-1]) for own in topics.values())))


@contextmanager
def _in_spark(table, prepare=lambda frame: frame):
    """The table as a cached frame in Spark, on two local threads. This is not timed."""
    from pyspark.sql import SparkSession

    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "spark.driver.memory": "10g",
            "spark.driver.host": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.shuffle.partitions": "2",
            "spark.local.dir": folder,
        }
        with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as spark:
            spark.sparkContext.setLogLevel("ERROR")
            table.write_parquet(f"{folder}/data.parquet")
            frame = prepare(spark.read.parquet(f"{folder}/data.parquet")).repartition(2).cache()
            frame.count()
            yield frame


def _sides(model, X, spark):
    def ours(seed, client):
        return type(model)(**model.get_params() | {"random_state": seed, "client": client}).fit(X)

    return partial(ours, client="local"), {
        "two threads": partial(ours, client=None),
        "Spark": spark,
    }


@workload("spark-als")
def spark_als():
    """Implicit ALS on 10M non-zeros at k=32: ten iterations, alpha 10."""
    from pyspark.ml.recommendation import ALS

    X, test = scores.held_out_entries(data.large_counts(12_500_000))
    cells, (part, validation) = X.tocoo(), scores.held_out_entries(X)
    ours = dy.ImplicitALS(32, alpha=10, max_iter=10, random_state=0)

    def validated(penalty):
        fitted = ours.set_params(regularization=penalty).fit(part)
        return scores.als_recall(part, validation, fitted, 3000)["recall"]

    ours.set_params(regularization=max((100, 300, 1000), key=validated))
    popular = SimpleNamespace(
        row_factors_=np.ones((X.shape[0], 1)), components_=np.asarray(X.sum(axis=0))
    )
    report("popularity", f"recall {scores.als_recall(X, test, popular)['recall']:.4f}")

    def spark(seed):  # it multiplies the penalty by each row's number of entries
        blocks = {"numUserBlocks": 2, "numItemBlocks": 2}
        model = ALS(rank=32, regParam=1.0, implicitPrefs=True, alpha=10, seed=seed, **blocks)
        return model.fit(frame)

    def quality(model):
        if hasattr(model, "userFactors"):
            W, H = (np.zeros((size, 32), np.float32) for size in X.shape)
            for factors, found in (W, model.userFactors), (H, model.itemFactors):
                ids, rows = zip(*found.collect(), strict=True)
                factors[list(ids)] = rows
            model = SimpleNamespace(row_factors_=W, components_=H.T)
        return scores.als_recall(X, test, model)

    with _in_spark(pl.DataFrame({"user": cells.row, "item": cells.col, "rating": 1.0})) as frame:
        compare(*_sides(ours, X, spark), quality, label="two Dask workers")


@workload("spark-lda", "faint", "clear")
def spark_lda(topics):
    """LDA on 10M non-zeros at k=20, against five passes of Spark's online optimiser."""
    from pyspark.ml.clustering import LDA
    from pyspark.ml.linalg import Vectors

    whole = data.large_counts(
        10_000_000, **{"topics": 20, "contrast": 3} if topics == "clear" else {}
    )
    rows, *halves = scores.completion_split(whole)
    X = sparse.csr_array(whole[rows])
    columns, counts = (np.split(part, X.indptr[1:-1]) for part in (X.indices, X.data))
    width, words = X.shape[1], X.sum(axis=0)[None] + 0.5
    report("word frequencies alone", f"perplexity {scores.perplexity(*halves, words):.0f}")

    def as_vectors(frame):
        vectors = frame.rdd.map(lambda row: (Vectors.sparse(width, row.columns, row.counts),))
        return vectors.toDF(["features"])

    def quality(model):
        ours = hasattr(model, "components_")
        topics = model.components_ if ours else model.topicsMatrix().toArray().T
        return {"perplexity": scores.perplexity(*halves, topics)}

    def spark(seed):
        return LDA(k=20, maxIter=100, seed=seed).fit(frame)

    with _in_spark(pl.DataFrame({"columns": columns, "counts": counts}), as_vectors) as frame:
        compare(*_sides(dy.LDA(20), X, spark), quality, label="two Dask workers")
