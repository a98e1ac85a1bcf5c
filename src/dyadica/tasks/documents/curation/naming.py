"""Each group's default name: a phrase from its own texts, or else its first word."""

from typing import TYPE_CHECKING, TypeVar

import numpy as np
import polars as pl

from dyadica.engine.operations import best_of
from dyadica.tasks.base import needed
from dyadica.tasks.documents.state import DocumentState
from dyadica.tasks.origin import LEAST_SHARING

if TYPE_CHECKING:  # it loads Numba, which a listing of words does without
    from dyadica.text.naming import Phrase, Sample

State = TypeVar("State", bound=DocumentState)
TOP_WORDS = 20
RELEVANCE = 0.7
# What is read of the texts: their openings, in characters.
OPENING = 1000
SAMPLE_CHARACTERS = 1_000_000
LEAST_TEXTS, MOST_TEXTS = 30, 400  # of each group
LIKE_LETTERS = 6
LEAST_SCORE = 0.08  # a weaker phrase names a corner of its group


def _sample(state: DocumentState, groups: np.ndarray) -> "Sample | None":
    """From all through the better half of each group's members."""
    from dyadica.text.naming import Sample
    from dyadica.text.repeats import first_copies
    from dyadica.text.tokens import tokens_of

    store = needed(state.store)
    if store.texts is None or store.texts["text"].dtype != pl.String:
        return None
    texts = store.texts["text"]
    some = texts.gather_every(len(texts) // MOST_TEXTS + 1).str.len_bytes().fill_null(0).to_numpy()
    affordable = SAMPLE_CHARACTERS / (len(groups) * some.clip(1, OPENING).mean())
    wanted = int(np.clip(affordable, LEAST_TEXTS, MOST_TEXTS))
    distinct = state.distinct
    if "copies" in state.vocabulary.settings.keep and store.digests is not None:
        distinct = distinct[first_copies(store.digests[distinct])]  # they are still one text
    main = state.placed.main_groups[distinct]
    chosen = []
    for group in groups:
        members = distinct[main == group]
        best = np.argsort(-np.abs(state.weights[members, group]), kind="stable")
        better = np.sort(members[best[: max(wanted, len(members) // 2)]])
        chosen.append(better[np.linspace(0, len(better) - 1, min(wanted, len(better)), dtype=int)])
    if len(rows := np.concatenate(chosen)) == 0:
        return None
    openings = texts.gather(rows).str.head(OPENING).fill_null("").to_list()
    return Sample(
        tokens_of(openings, state.vocabulary.settings),
        np.repeat(np.arange(len(groups)), list(map(len, chosen))),
        store.runs.documents[rows],
    )


def _top_terms(state: DocumentState, groups: np.ndarray) -> list[dict[int, float]]:
    """Each group's, with their strengths up to 1."""
    scores = np.ascontiguousarray(state.word_scores(RELEVANCE).T[groups], np.float64)
    scores[:, state.terms.filler] = -np.inf
    return [
        dict(zip(terms[terms >= 0].tolist(), np.exp((own[terms >= 0] - own[0]) / 2), strict=True))
        for terms, own in zip(*best_of(scores, TOP_WORDS), strict=True)
    ]


def _candidates(state: DocumentState, groups: np.ndarray) -> "list[list[Phrase]]":
    """Phrases, and then single terms, which any model shows."""
    from dyadica.text.naming import Phrase, phrases_of

    vocabulary, top = state.vocabulary, _top_terms(state, groups)
    phrases: list[list[Phrase]] = [[] for _ in groups]
    if (sample := _sample(state, groups)) is not None:
        strengths = [
            {key: own[term] for term in reversed(own) for key in vocabulary.keys[term].split()}
            for own in top
        ]
        phrases = phrases_of(sample, vocabulary, strengths, LEAST_SHARING)
    for own, terms in zip(phrases, top, strict=True):
        own += (
            Phrase(
                LEAST_SCORE * strength,
                vocabulary.terms[term],
                frozenset(vocabulary.keys[term].split()),
            )
            for term, strength in terms.items()
        )
    return phrases


def with_phrases(state: State, groups: np.ndarray) -> State:
    """With new default names for these groups. A name goes to the group that it suits best."""
    names: list[str | None] = [None] * state.k
    if "phrase" in state.groups:
        names = state.groups["phrase"].clone().scatter(groups, None).to_list()
    in_use = (*(names[group] for group in state.live), *state.groups["name"].gather(state.live))
    taken: set[object] = {name.lower() for name in in_use if name}
    offers = [
        (group, phrase)
        for group, own in zip(groups, _candidates(state, groups), strict=True)
        for phrase in own
    ]
    offers.sort(key=lambda offer: -offer[1].score)
    # "extra charge" is too like "charged an extra", unless nothing else is left.
    for letters in LIKE_LETTERS, 0:
        for group, phrase in offers:
            if names[group] is None:
                gist = frozenset(key[:letters] for key in phrase.keys) if letters else phrase.text
                if not taken & {phrase.text.lower(), gist}:
                    names[group] = phrase.text
                    taken |= {phrase.text.lower(), gist}
    return state.replaced(
        groups=state.groups.with_columns(phrase=pl.Series(names, dtype=pl.String))
    )
