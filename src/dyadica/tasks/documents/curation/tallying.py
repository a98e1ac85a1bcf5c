"""The last steps of any fit or update, once a model has its own groups and weights."""

from typing import TypeVar

import numpy as np
import polars as pl

from dyadica.engine import dense
from dyadica.engine.matrix import TINY
from dyadica.messages import say
from dyadica.models.topics.fitness import MARGIN, MARGIN_FOR_MEANS, Yardstick
from dyadica.tasks.base import needed
from dyadica.tasks.documents.curation.naming import with_phrases
from dyadica.tasks.documents.curation.splitting import with_portions
from dyadica.tasks.documents.state import DocumentState, Placed

State = TypeVar("State", bound=DocumentState)
COUNTS = "size", "passages"


def _shares(state: DocumentState, sizes: np.ndarray) -> np.ndarray:
    """Each group's part of the average document; for LSA, of the variation that is captured."""
    store = needed(state.store)
    if not state.exclusive:
        weights = state.document_weights
        sizes = dense.column_sums(weights**2 if state.signed else weights)
    elif store.has("passages"):
        main = state.placed.main_groups
        members = (main[:, None] == range(state.k)).astype(np.float32)
        placed = state.placed_documents.main_groups >= 0
        sizes = dense.column_sums(store.runs.means(members, store.counts)[placed])
    return sizes / (sizes.sum() + TINY)


def tallied(state: State) -> State:
    """With each group's share and its numbers of documents and passages, counted afresh."""
    counts = {"size": state.placed_documents.sizes}
    if needed(state.store).has("passages"):
        counts["passages"] = state.placed.sizes
    groups = state.groups.with_columns(share=_shares(state, counts["size"]), **counts)
    return state.replaced(groups=groups)


def _measured(state: State, yardstick: Yardstick | None = None) -> State:
    scores = state.fit_scores(state.texts)
    if scores is None:
        return state
    margin = MARGIN_FOR_MEANS if state.exclusive else MARGIN
    yardstick = yardstick or Yardstick.of(scores[state.distinct], state.least_fit, margin)
    return state.replaced(yardstick=yardstick, fits=yardstick.fits(scores))


def say_misfits(placed: Placed, state: DocumentState) -> None:
    if misfits := placed.misfits.sum():
        say("misfits", texts=misfits, group=state.group, least=placed.least_fit)


def _finished(state: State) -> State:
    """Mark the texts that fit no group, number the groups by share, and name them."""
    state = tallied(_measured(state))
    order = np.argsort(-state.groups["share"].to_numpy(), kind="stable")
    if not state.signed and (order != range(state.k)).any():  # singular vectors come in order
        state = state.renumbered(order)
    return with_phrases(state, state.live)


def after_fit(state: State) -> State:
    state = _finished(state)
    say_misfits(state.placed_documents, state)
    return state


def after_update(state: State, earlier: DocumentState) -> State:
    """Carry over what the user did. If `earlier` has no data, `state` holds only what is new."""
    if earlier.yardstick is not None:
        kept = None if earlier.holds_data else earlier.yardstick
        state = _measured(state, kept)
    seen = state.n_documents / (state.n_documents + earlier.n_documents * (not earlier.holds_data))
    if (curation := earlier.curation) is not None:
        shares = tallied(state).groups["share"].to_numpy()
        curation = curation.replaced(shares=seen * shares + (1 - seen) * curation.shares)
        state = state.replaced(k=earlier.k, groups=earlier.groups, curation=curation)
        if curation.splits:
            sides = curation.sides_of(state.split_space(state.texts))
            state = with_portions(state.replaced(sides=sides), afresh=earlier.holds_data)
    state = tallied(state.replaced(groups=earlier.groups))
    say_misfits(state.placed_documents, state)
    if earlier.holds_data:
        return state
    old, new = earlier.groups, state.groups
    groups = old.with_columns(
        *(old[name] + new[name] for name in COUNTS if name in old),
        share=seen * new["share"] + (1 - seen) * old["share"],
    )
    return state.without_documents(earlier.n_documents + state.n_documents, groups)


def after_sample(sample: State, documents: int, passages: int) -> State:
    """A state without data for so many documents, from that of a sample of them."""
    sample = _finished(sample)
    groups = sample.groups
    if sample.n_documents < documents:
        say("counts_estimated", sample=sample.n_documents)
        scales = documents / sample.n_documents, passages / needed(sample.store).counts.shape[0]
        groups = groups.with_columns(
            (pl.col(name) * scale).round().cast(pl.Int64)
            for name, scale in zip(COUNTS, scales, strict=True)
            if name in groups
        )
    return sample.without_documents(documents, groups)
