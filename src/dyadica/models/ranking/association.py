"""Items that go together, whichever model recommends: "also bought" and "bought together"."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from dyadica.engine.devices import Device
from dyadica.engine.distributed.shards import blockwise
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import TINY, product, sampled, top_n
from dyadica.engine.sums import row_times, term_count
from dyadica.engine.threads import serial_blas
from dyadica.engine.weighting import row_sums
from dyadica.models.ranking.base import strengths
from dyadica.models.ranking.graph import inverse_power, item_spectrum, normalised
from dyadica.models.ranking.shortlists import (
    SPARE,
    Entries,
    Gram,
    best_among,
    contenders,
    entries_of,
)
from dyadica.models.similarity import one_per_row

RANK, SUBJECT_WEIGHT, ROW_EXPONENT = 32, 0.02, 0.25
AT_CHANCE = 0.01  # what is left of a cosine that chance explains: enough to list it last
MOST_BY_SUBJECT = 1.01 * SUBJECT_WEIGHT  # above any score of two columns that share no row
LEAST_BASKETS = 2  # one is no evidence, whatever its lift
LEAST_SCORE = 1e-6
PRIOR_BASKETS = 10  # keeps a member of a cart that has hardly sold from speaking for all of it


def unit_rows(A: np.ndarray) -> np.ndarray:
    return (A / (np.linalg.norm(A, axis=1, keepdims=True) + TINY)).astype(np.float32)


def _balanced(totals: np.ndarray, counts: Sparse) -> Sparse:
    return normalised(strengths(counts), 0.5, 0.5, totals)


def subjects(counts: Sparse, totals: np.ndarray, seed: int, device: Device) -> np.ndarray:
    """A unit vector for each item, whose direction says what kind of people take it.

    `totals` holds each item's sum of strengths.
    """
    X = blockwise(partial(_balanced, totals), counts)
    fit = item_spectrum(X, max(3, min(RANK, min(X.shape) // 5)), seed, device)
    # A direction counts by how far it stands above the last. The first is only popularity.
    squares = fit.learned["singular_values"] ** 2
    weights = np.minimum(squares, squares[:2].min()) - 0.99 * squares[-1]
    return unit_rows(fit.H * weights * (totals > 0)[:, None])


def extended_subjects(earlier: np.ndarray, places: np.ndarray, counts: Sparse) -> np.ndarray:
    """The earlier ones at their new places. An item that has none takes its customers' own."""
    vectors = np.zeros((counts.shape[1], earlier.shape[1]), np.float32)
    vectors[places] = earlier
    is_new = np.count_nonzero(vectors, axis=1) == 0
    taken = counts.where(is_new[counts.indices])
    customers = np.flatnonzero(taken.row_lengths)
    if len(customers):
        tastes = unit_rows(product(strengths(counts[customers]), vectors))
        vectors[is_new] = unit_rows(product(strengths(taken[customers]).T, tastes)[is_new])
    return vectors


class Likeness:
    """How alike the columns of a matrix are.

    It is their cosine, with rows that hold much counting for less. What chance alone would give is
    taken off, so an item that is in every basket is near to nothing. A rare column's few rows prove
    little, so the cosine is scaled by how far the two agree in subject, and subject alone ranks the
    columns that share no row.
    """

    def __init__(self, X: Sparse, vectors: np.ndarray, above_chance: bool = True) -> None:
        weights = inverse_power(row_sums(X), ROW_EXPONENT) * (X.row_lengths > 0)
        X = normalised(X, ROW_EXPONENT, 0)
        lengths = np.bincount(X.indices, X.data**2, X.shape[1])
        self.X = X.with_values(X.data * inverse_power(lengths, 0.5)[X.indices])
        self.vectors = vectors
        # Each column's cosine with one that every row holds. Two unrelated ones get the product.
        self.commonness = np.zeros(X.shape[1], np.float32)
        if above_chance and weights.any():
            everyone = self.X.by_entry(weights / np.linalg.norm(weights))
            self.commonness += np.bincount(X.indices, self.X.data * everyone, X.shape[1])

    def scores(self, cosines: np.ndarray, agreement: np.ndarray, chance: np.ndarray) -> np.ndarray:
        excess = np.maximum(cosines - chance, AT_CHANCE * cosines)
        agreement = agreement.clip(0)
        return (
            excess * (1 - SUBJECT_WEIGHT) * (1 + 2 * agreement) / 3 + SUBJECT_WEIGHT * agreement**2
        )

    @cached_property
    def _wide_vectors(self) -> np.ndarray:
        """Sums of these round to the same float32 in any order."""
        return self.vectors.astype(np.float64)

    @cached_property
    def _gram(self) -> Gram:
        return Gram(self.X)

    def to(self, column: int) -> np.ndarray:
        with serial_blas():  # its threads take longer to wake than this does
            agreement = (self._wide_vectors @ self._wide_vectors[column]).astype(np.float32)
        chance = self.commonness * self.commonness[column]
        scores = self.scores(row_times(self.X.T[column : column + 1], self.X), agreement, chance)
        scores[(scores <= LEAST_SCORE) | (np.arange(len(scores)) == column)] = -np.inf
        return scores

    def _cosines(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whole rows are quicker for a bestseller, and only the columns reached for the rest."""
        rows = [self.X.T[column : column + 1] for column in columns]
        if sum(term_count(row.indices, self.X) for row in rows) > len(rows) * len(self.vectors) / 4:
            whole = np.array([row_times(row, self.X) for row in rows])
            is_near = np.asarray(whole.any(axis=0))
            is_near[columns] = True
            return np.flatnonzero(is_near), whole.compress(is_near, axis=1)
        reached = [self.X[row.indices] for row in rows]
        is_near = np.zeros(len(self.vectors), bool)
        for part in reached:
            is_near[part.indices] = True
        is_near[columns] = True
        near = np.flatnonzero(is_near)
        place_of = np.empty(len(is_near), np.intp)
        place_of[near] = np.arange(len(near))
        cosines = np.empty((len(columns), len(near)), np.float32)
        for out, row, part in zip(cosines, rows, reached, strict=True):
            terms = part.data * part.by_entry(row.data.astype(np.float64))
            out[:] = np.bincount(place_of.take(part.indices), terms, len(near))
        return near, cosines

    def sharing_rows(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The columns that share a row with any of these, and a row of their scores for each."""
        near, cosines = self._cosines(columns)
        wide = self._wide_vectors
        agreement = np.einsum("ik,jk->ij", wide[columns], wide.take(near, axis=0))  # needs no BLAS
        chance = self.commonness[columns, None] * self.commonness[near]
        scores = self.scores(cosines, agreement.astype(np.float32), chance)
        scores[scores <= LEAST_SCORE] = 0
        return near, scores

    def of_pairs(self, own: np.ndarray, cosines: Sparse) -> Sparse:
        """Scores in place of cosines, whose rows stand for these columns."""
        vectors = np.ascontiguousarray(self.vectors)
        agreement = sampled(cosines, vectors[own], vectors)
        chance = cosines.by_entry(self.commonness[own]) * self.commonness[cosines.indices]
        return cosines.with_values(self.scores(cosines.data, agreement, chance))

    def _exactly(self, own: np.ndarray, cosines: Entries) -> Entries:
        one, other = own[cosines.rows], cosines.columns
        agreement = np.einsum("ij,ij->i", self._wide_vectors[one], self._wide_vectors[other])
        chance = self.commonness[one] * self.commonness[other]
        scores = self.scores(cosines.scores, agreement.astype(np.float32), chance)
        return cosines._replace(scores=scores).at(scores > LEAST_SCORE)

    def nearest(self, own: np.ndarray, n: int, allowed: np.ndarray) -> Entries:
        """The n best of `to` for each of these columns."""
        cosines = self._gram.rows(own)
        places, rows, bars = contenders(self.of_pairs(own, cosines), own, n, allowed)
        found = [Entries(rows, cosines.indices[places], cosines.data[places])]
        # Subject alone earns little, and so counts only where little else does.
        weak = np.flatnonzero((bars <= MOST_BY_SUBJECT) & self.vectors[own].any(axis=1))
        if len(weak):
            selves = one_per_row(own[weak], len(allowed))
            closest = top_n(
                self.vectors[own[weak]], self.vectors, n + SPARE, selves, allowed=allowed
            )
            rows, columns, _ = entries_of(Sparse.from_ranked(*closest, len(allowed)))
            found.append(Entries(weak[rows], columns, np.zeros(len(rows), np.float32)))
        return best_among([self._exactly(own, part) for part in found], n)


class Rules(NamedTuple):
    """For pairs of items, the rule "a basket with item a also holds b"."""

    baskets: np.ndarray  # that hold both
    support: np.ndarray
    confidence: np.ndarray
    lift: np.ndarray

    @classmethod
    def of(cls, both: np.ndarray, with_a: np.ndarray, with_b: np.ndarray, total: int) -> "Rules":
        # One division of whole numbers, so that a lift of exactly 1 is not rounded up.
        lift = both * total / np.maximum(with_a * with_b, 1)
        return cls(both, both / total, both / np.maximum(with_a, 1), lift)

    def at(self, places: np.ndarray) -> "Rules":
        return Rules(*(figure[places] for figure in self))

    def surprise(self) -> np.ndarray:
        """Evidence that a pair is no coincidence: confidence alone would favour bestsellers, and
        lift alone flukes. Pairs that are no commoner than chance, or were seen once, get -inf."""
        with np.errstate(divide="ignore", invalid="ignore"):
            surprise = self.baskets * (np.log(self.lift) - 1 + 1 / self.lift)
        surprise[(self.lift <= 1) | (self.baskets < LEAST_BASKETS)] = -np.inf
        return surprise


def rules_from(baskets: Sparse, item: int) -> Rules:
    """From this item to each item."""
    holding = baskets.T.row_lengths
    both = np.bincount(baskets[baskets.T[item : item + 1].indices].indices, minlength=len(holding))
    return Rules.of(both, holding[item], holding, baskets.shape[0])


def strength(rules: Rules, item: int) -> np.ndarray:
    """The surprise of each rule from this item to another."""
    surprise = rules.surprise()
    surprise[item] = -np.inf
    return surprise


def rules_from_cart(baskets: Sparse, cart: np.ndarray) -> tuple[np.ndarray, np.ndarray, Rules]:
    """Each item's mean surprise over a cart, the member that adds most to it, and their rule.

    Few baskets hold a whole cart, and rules from those predict the rest of an order far worse. A
    bestseller's rules are surprising by their numbers alone, so it weighs less.
    """
    holding = baskets.T.row_lengths
    weights = 1 / (holding[cart] + PRIOR_BASKETS)
    totals, greatest = np.zeros((2, len(holding)))
    members, both = np.zeros((2, len(holding)), np.int64)
    for member, weight in zip(cart, weights / weights.sum(), strict=True):
        rules = rules_from(baskets, member)
        part = weight * rules.surprise().clip(0)
        leads = np.flatnonzero(part > greatest)
        greatest[leads] = part[leads]
        members[leads] = member
        both[leads] = rules.baskets[leads]
        totals += part
    totals[totals == 0] = totals[cart] = -np.inf
    return totals, members, Rules.of(both, holding[members], holding, baskets.shape[0])


class Companions:
    """The strongest rules from many items at once."""

    def __init__(self, baskets: Sparse) -> None:
        self.total = baskets.shape[0]
        self.holding = baskets.T.row_lengths
        self.gram = Gram(baskets.with_values(np.ones(baskets.nnz, np.float32)))

    def strongest(self, own: np.ndarray, n: int, allowed: np.ndarray) -> tuple[Entries, Rules]:
        shared = self.gram.rows(own)
        shared = shared.where(shared.data >= LEAST_BASKETS)
        with_a = shared.by_entry(self.holding[own])
        both = shared.data.astype(np.int64)
        rules = Rules.of(both, with_a, self.holding[shared.indices], self.total)
        surprise = rules.surprise()
        places, rows, _ = contenders(shared.with_values(surprise.clip(0)), own, n, allowed)
        found = Entries(rows, shared.indices[places], surprise[places])
        best = found.best(n)
        return found.at(best), rules.at(places[best])
