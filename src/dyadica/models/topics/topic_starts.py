"""Starting topics for the models of counts."""

import numpy as np

from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.matrix import Array, Sparse
from dyadica.engine.operations import TINY, product
from dyadica.engine.weighting import column_counts, idf, row_sums, weighted
from dyadica.models.factorisation import starts
from dyadica.models.factorisation.nmf import FrobeniusSolver

MOST_NMF_TOPICS = 50
NMF_ITERATIONS = 45
SAMPLED_DOCUMENTS = 3  # a topic, on average
SAMPLE_STREAM = 3


def _column_counts(block: Block) -> np.ndarray:
    return column_counts(block.X)


def _tf_idf(block: Block, weights: np.ndarray) -> Sparse:
    return weighted(block.X, weights, damp=True)


def _from_nmf(data: Blocks, k: int, seed: int, steps: int) -> Array:
    documents = data.derive(_tf_idf, idf(data.sum(_column_counts), data.shape[0]))
    solver = FrobeniusSolver(n_components=k)
    state = solver.start(documents, seed, None)
    for state.iteration in range(steps):
        solver.iterate(documents, state)
    return dense.scale_columns(state.H, 1 / (dense.column_sums(state.H) + TINY))


def _sampled_words(block: Block, k: int, seed: int, tokens: float) -> Array:
    lengths = row_sums(block.X)[:, None]
    draws = dense.uniform(block.rows, k, (seed, SAMPLE_STREAM), block.X)
    draws[...] = (draws < lengths * (SAMPLED_DOCUMENTS / tokens)) / (10 * lengths + 1000)
    return product(block.X.T, draws)


def topic_start(data: Blocks, k: int, seed: int, steps: int) -> Array:
    """Word weights for k topics, over a random floor.

    A few topics start from NMF of tf-idf, in which every document weighs the same: that finds the
    corpus's main themes. Many start from documents drawn at random, which is quicker and ends in
    more coherent topics.
    """
    if k <= min(MOST_NMF_TOPICS, *data.shape):
        H = _from_nmf(data, k, seed, steps)
    else:
        H = data.sum(_sampled_words, k, seed, data.sum(starts.data_total) + TINY)
    floor = dense.uniform(range(len(H)), k, (seed, starts.COLUMN_STREAM), H)
    floor += 0.1
    H += dense.scale_columns(floor, 2 / len(H))
    return H
