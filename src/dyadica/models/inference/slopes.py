"""Topics against a number, such as a rating or a time."""

import numpy as np

from dyadica.models.inference import significance
from dyadica.models.inference.sample import Sample, chunks, power_sums, ratio, squares_about
from dyadica.models.inference.shares import Estimate

PRIOR_DOCUMENTS = 3.0  # what the corpus's variance counts for, beside a topic's own


def _centred(sample: Sample, values: np.ndarray) -> np.ndarray:
    means = ratio(np.bincount(sample.strata, values), np.bincount(sample.strata))
    return values - means[sample.strata]


def _weighted_totals(weights: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return np.sum([scores[part] @ weights[part] for part in chunks(weights)], axis=0)


def _student(value: np.ndarray, variance: np.ndarray, freedom: np.ndarray) -> Estimate:
    from scipy.special import stdtrit

    half = stdtrit(freedom, 1 - significance.LEVEL / 2) * np.sqrt(variance)
    return Estimate(value, value - half, value + half)


def midranks(values: np.ndarray) -> np.ndarray:
    """From 0 to 1, with ties at their middle."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - counts / 2) / len(values))[places]


def rank_test(sample: Sample, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each topic, the sign of its drift with the ranks, and an uncorrected p-value.

    Unlike the values themselves, ranks let no outlier make a finding.
    """
    strata, size = sample.strata, sample.n_strata
    scores = _centred(sample, ranks)
    sums = power_sums(sample.weights, strata, size, 3)
    second, third = significance.shuffle_moments(sums)
    together = scores * (sample.copy_totals(strata, scores) - scores)
    copy_sums = power_sums(sample.weights, strata, size, 2, together)
    copies = np.maximum(squares_about(copy_sums, ratio(sums[1], sums[0])), copy_sums[0] * second)
    total = _weighted_totals(sample.weights, scores)
    squares = scores * scores
    return np.sign(total), significance.two_sided(
        total,
        np.bincount(strata, squares) @ second,
        np.bincount(strata, squares * scores) @ third,
        copies.sum(axis=0),
    )


def topic_means(sample: Sample, main: np.ndarray, values: np.ndarray) -> Estimate:
    """The mean value of the documents with each main topic, less what their strata explain."""
    k = sample.weights.shape[1]
    centred = _centred(sample, values)
    sizes = np.bincount(main, minlength=k)
    means = ratio(np.bincount(main, centred, k), sizes, np.nan)
    errors = centred - means[main]
    squares = np.bincount(main, errors * sample.copy_totals(main, errors), k).clip(0)
    repeated = np.bincount(main, sample.copy_totals(main, np.ones(len(main))), k)
    effective = ratio(sizes**2.0, repeated, np.nan)
    freedom = effective - 1 + PRIOR_DOCUMENTS
    variance = (effective * ratio(squares, repeated) + PRIOR_DOCUMENTS * centred.var()) / freedom
    return _student(means + values.mean(), variance / effective, freedom)


def slopes(sample: Sample, values: np.ndarray) -> Estimate:
    """The change in each topic's share for one unit, by least squares within the strata."""
    weights, strata = sample.weights, sample.strata
    scores = _centred(sample, values)
    spread = scores @ scores
    slope = _weighted_totals(weights, scores) / spread
    sums = power_sums(weights, strata, sample.n_strata, 1)
    means = ratio(sums[1], sums[0])
    leverage = scores * sample.copy_totals(strata, scores)
    squares, fourths, plain = np.zeros((3, len(slope)))
    for part in chunks(weights):
        errors = (weights[part] - means[strata[part]] - scores[part, None] * slope) ** 2
        squares += leverage[part] @ errors
        plain += errors.sum(axis=0)
        fourths += leverage[part] ** 2 @ (errors * errors)
    # White's variance rests on the few documents that have a rare topic. Satterthwaite counts them.
    effective = ratio(squares**2, fourths)
    pooled = leverage.sum() * plain / max(len(scores) - sample.n_strata - 1, 1)
    freedom = effective + PRIOR_DOCUMENTS
    variance = (effective * squares.clip(0) + PRIOR_DOCUMENTS * pooled) / freedom
    return _student(slope, np.where(plain > 0, variance / spread**2, np.nan), 2 * freedom)
