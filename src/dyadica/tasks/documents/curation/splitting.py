"""Dividing a group's documents into parts."""

from typing import TypeVar

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import member_totals
from dyadica.engine.weighting import row_sums
from dyadica.messages import InputError, counted
from dyadica.models.clustering.kmeans import KMeansSolver
from dyadica.models.topics.topic_quality import unit_columns
from dyadica.tasks.base import needed
from dyadica.tasks.documents.state import DocumentState
from dyadica.tasks.numbering import main_groups

State = TypeVar("State", bound=DocumentState)
MOST_MEMBERS = 50_000
STARTS = 4
SMOOTHING = 1e-3


def centres_of(state: DocumentState, group: int, parts: int) -> np.ndarray:
    """Dimensions x parts, largest part first: spherical k-means among the group's members."""
    members = state.distinct[state.placed.main_groups[state.distinct] == group]
    members = members[:: len(members) // MOST_MEMBERS + 1]
    labels = np.zeros(0, np.int64)
    if len(members) >= parts:
        solver = KMeansSolver(n_components=parts, spherical=True, n_init=STARTS)
        fit = solver.fit(state.split_space(state.texts.of_rows(members)), state.origin.seed)
        labels = fit.row_factors[:, 0].astype(np.int64)
    sizes = np.bincount(labels, minlength=parts)
    if not sizes.all():
        raise InputError(
            f"{state.group.capitalize()} {group} has {counted(len(members), 'distinct text')}, "
            f"which do not fall into {parts} parts."
        )
    return unit_columns(fit.H)[:, np.argsort(-sizes, kind="stable")]


def _portions(words: Sparse, sides: np.ndarray, parts: int) -> tuple[np.ndarray, np.ndarray]:
    """The parts' shares of some members, and of their use of each term."""
    sizes = np.bincount(sides, minlength=parts) + SMOOTHING
    fractions = sizes / sizes.sum()
    uses = np.tile(SMOOTHING * fractions, (words.shape[1], 1))
    if row_sums(words).any():
        uses += member_totals(words, sides.astype(np.int32), np.ones(len(sides), np.float32), parts)
    return fractions, (uses / uses.sum(axis=1, keepdims=True)).astype(np.float32)


def with_portions(state: State, afresh: bool = True) -> State:
    """With each split's words divided among its parts, by their members or else as they were."""
    curation, sides = needed(state.curation), needed(state.sides)
    if not afresh:
        known = needed(curation.portions)
        new = np.tile(needed(curation.fractions), (state.terms.count - len(known), 1))
        portions = np.vstack([known, new], dtype=np.float32)
        return state.replaced(curation=curation.replaced(portions=portions))
    rows, found = state.distinct, []
    own = needed(state.own_weights)[rows]
    for split, place in enumerate(curation.splits):
        groups = curation.steps[place].groups
        weights = curation.before(place).weights(own, sides[rows], state.exclusive)
        members = rows[main_groups(weights) == groups[0]]
        words = state.terms.tf_idf(needed(state.store).counts[members])
        found.append(_portions(words, sides[members, split], len(groups)))
    fractions, portions = map(np.hstack, zip(*found, strict=True))
    return state.replaced(curation=curation.replaced(fractions=fractions, portions=portions))
