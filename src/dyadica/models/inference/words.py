"""The words that one group's documents use more than the other groups', within each topic."""

from typing import NamedTuple

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.models.inference import significance
from dyadica.models.inference.sample import Sample, indicator

LEAST_DOCUMENTS = 3  # of the topic, for a word to be tested
HINT_LEVEL = 0.01


class WordContrasts(NamedTuple):
    """An entry for each word with an uncorrected p-value under `HINT_LEVEL`."""

    topics: np.ndarray
    groups: np.ndarray
    terms: np.ndarray
    strengths: np.ndarray  # in standard deviations
    p: np.ndarray  # corrected for all topics, groups and words


def _within_topic(
    counts: Sparse, groups: np.ndarray, n_groups: int, strata: np.ndarray, copies: np.ndarray
) -> tuple[int, list[np.ndarray]]:
    """The number of tests, and the entries. A word's weight in a document is 1 if it is there."""
    present = counts.with_values(np.ones(counts.nnz, np.float32)).to_scipy()
    terms = np.flatnonzero(np.bincount(counts.indices) >= LEAST_DOCUMENTS)
    present = present[:, terms]
    strata = np.unique(strata, return_inverse=True)[1]
    sizes = np.bincount(strata)
    by_group = indicator(groups, n_groups).tocsr()
    by_stratum = indicator(strata, len(sizes)).tocsr()
    members = (by_group @ by_stratum.T).toarray()
    f = members / sizes
    uses = by_stratum @ present
    rate = uses.data / np.repeat(sizes, np.diff(uses.indptr))
    squares, cubes = uses.copy(), uses.copy()
    squares.data *= 1 - rate
    cubes.data *= (1 - rate) * (1 - 2 * rate)
    second, third = significance.shuffle_factors(sizes)
    excess = (by_group @ present).toarray() - f @ uses
    variance = (members * (1 - f) * second) @ squares
    cumulant = (members * (1 - f) * (1 - 2 * f) * third) @ cubes
    from_copies = (indicator(groups, n_groups, copies - 1).tocsr() @ present).toarray()
    tested = variance > significance.LEAST_VARIANCE
    at = np.nonzero(tested & (excess > 1))
    p = significance.two_sided(excess[at], variance[at], cumulant[at], from_copies[at], 1) / 2
    strengths = excess[at] / np.sqrt(variance[at] + from_copies[at])
    return int(tested.sum()), [part[p < HINT_LEVEL] for part in (at[0], terms[at[1]], strengths, p)]


def word_contrasts(
    sample: Sample,
    counts: Sparse,
    rows: np.ndarray,
    main: np.ndarray,
    groups: np.ndarray,
    n_groups: int,
) -> WordContrasts:
    """`rows` are the sample's among the counts, and `main` gives each its topic."""
    copies = sample.copy_totals(groups, np.ones(len(groups)))
    tests, found = 0, []
    for topic in np.flatnonzero(np.bincount(main)):
        own = np.flatnonzero(main == topic)
        count, entries = _within_topic(
            counts[rows[own]], groups[own], n_groups, sample.strata[own], copies[own]
        )
        tests += count
        found.append([np.full(len(entries[0]), topic), *entries])
    topics, groups, terms, strengths, p = map(np.concatenate, zip(*found, strict=True))
    return WordContrasts(topics, groups, terms, strengths, significance.holm(p, tests))
