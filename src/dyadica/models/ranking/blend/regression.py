"""Weighing terms by which of their candidates users went on to take.

A candidate scores (base + terms . weights) * exp(logarithms . powers), and is taken with a chance
in proportion to a power of that. Weights are not negative, so that a term can be a reason.
"""

from typing import NamedTuple

import numpy as np

from dyadica.engine.threads import parallel_map, spans_by_size

ITERATIONS = 50
SPAN_USERS = 500
TOP = 20  # candidates, by whose terms those are put on one scale
# How firmly the start is held on to, in users.
WEIGHT_PRIOR, POWER_PRIOR, UNIT_SUM = 20.0, 2.0, 50.0
SHARPNESS, LEAST_BASE = 2.0, 0.01


class Cases(NamedTuple):
    """Users x candidates, and the first two also x terms. A missing candidate's hit is -1."""

    terms: np.ndarray
    logarithms: np.ndarray
    hits: np.ndarray


class Coefficients(NamedTuple):
    weights: np.ndarray
    base: float
    powers: np.ndarray


def _loss_and_slopes(
    cases: Cases, weights: np.ndarray, base: float, sharpness: float, slopes: np.ndarray
) -> np.ndarray:
    """The negative log likelihood, and then its derivatives in the order of these arguments."""
    terms, logarithms = (part.reshape(-1, part.shape[2]) for part in cases[:2])
    wanted = cases.hits.clip(0)
    wanted /= wanted.sum(axis=1, keepdims=True)
    sums = terms @ weights
    # A hyperbola, which is base + sums for large sums, and stays positive for negative ones.
    radii = np.sqrt(sums * sums + np.float32(base * base))
    scores = (sums + radii + np.float32(base)) / 2
    logs = np.log(scores)
    logits = (np.float32(sharpness) * logs + logarithms @ slopes).reshape(wanted.shape)
    logits -= logits.max(axis=1, keepdims=True)
    chances = np.exp(logits.clip(-60)) * (cases.hits >= 0)
    totals = chances.sum(axis=1, keepdims=True)
    loss = np.log(totals).sum(dtype=np.float64) - (logits * wanted).sum(dtype=np.float64)
    errors = (chances / totals - wanted).reshape(-1)
    by_score = errors * np.float32(sharpness / 2) / scores
    by_base = (by_score * (np.float32(base) / radii + 1)).sum()
    by_weight = (by_score * (1 + sums / radii)) @ terms
    return np.concatenate([[loss], by_weight, [by_base, errors @ logs], errors @ logarithms])


def regress(cases: Cases, start: Coefficients) -> Coefficients:
    """Each case has a hit. With few, the result stays near the start."""
    from scipy.optimize import minimize

    if len(cases.hits) == 0:
        return start
    scales = np.sqrt(np.square(cases.terms[:, :TOP]).mean(axis=(0, 1), dtype=np.float64))
    unit = float(start.weights @ scales)
    if unit == 0:
        return start
    is_used = scales > 1e-9 * scales.max()
    scales, count = scales[is_used], int(is_used.sum())
    terms = np.compress(is_used, cases.terms, axis=2)
    terms /= scales.astype(np.float32)
    cases = cases._replace(terms=terms)
    parts = [
        Cases(*(part[first:last] for part in cases))
        for first, last in spans_by_size(len(terms), SPAN_USERS)
    ]
    shares = start.weights[is_used] * scales / unit
    first = np.concatenate([shares, [0.15, SHARPNESS], SHARPNESS * start.powers])
    firmness = np.repeat([WEIGHT_PRIOR, POWER_PRIOR], [count + 1, len(first) - count - 1])

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights, (base, sharpness), slopes = np.split(point.astype(np.float32), [count, count + 2])
        found = parallel_map(
            lambda part: _loss_and_slopes(part, weights, base, sharpness, slopes), parts
        )
        loss, *gradient = np.sum(found, axis=0)
        excess = point[:count].sum() - 1  # only ratios matter, so this fixes the scale
        pull = 2 * firmness * (point - first)
        pull[:count] += 2 * UNIT_SUM * excess
        return loss + firmness @ (point - first) ** 2 + UNIT_SUM * excess**2, gradient + pull

    # Weights move the loss far more than powers do.
    steps = np.repeat([0.15, 1.0], [count + 1, len(first) - count - 1])

    def rescaled(point: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = objective(point * steps)
        return loss, gradient * steps

    least = np.concatenate(
        [np.zeros(count), [LEAST_BASE, 0.3], np.full(len(start.powers), -np.inf)]
    )
    bounds = [(low, None) for low in least / steps]
    options = {"maxiter": ITERATIONS, "ftol": 1e-6}
    best = minimize(
        rescaled, first / steps, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    found, (base, sharpness), slopes = np.split(best.x * steps, [count, count + 2])
    weights = start.weights.copy()
    weights[is_used] = found * unit / scales
    return Coefficients(weights, float(base / 2 * unit), slopes / sharpness)
