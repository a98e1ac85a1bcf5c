"""A state with groups merged, split, dropped or renamed."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np
import polars as pl

from dyadica.engine.matrix import MAX_RANK, TINY
from dyadica.messages import InputError, check_integer, say
from dyadica.tasks.base import needed
from dyadica.tasks.documents.curation import splitting
from dyadica.tasks.documents.curation.layer import MOST_PARTS, Curation, Step
from dyadica.tasks.documents.curation.naming import with_phrases
from dyadica.tasks.documents.curation.tallying import COUNTS, tallied
from dyadica.tasks.documents.state import DocumentState

State = TypeVar("State", bound=DocumentState)


def in_use(state: DocumentState, numbers: Iterable[int]) -> list[int]:
    """The numbers, each once. One that is out of use is an error, which says what became of it."""
    numbers = list(numbers)
    for number in numbers:
        check_integer(f"A {state.group}'s number", number, 0, state.k - 1)
        if number not in state.live:
            into = needed(state.curation).merged_into.get(number)
            fate = "dropped" if into is None else f"merged into {into}"
            raise InputError(f"{state.group.capitalize()} {number} was {fate}.")
    return list(dict.fromkeys(map(int, numbers)))


def _curation(state: DocumentState) -> Curation:
    if state.signed:
        raise InputError(
            "LSA's topics are directions, not groups of documents, so they cannot be merged, split "
            "or dropped. Choose another model."
        )
    return state.curation or Curation(state.groups["share"].to_numpy())


def renamed(state: State, names: Mapping[int, str | None]) -> State:
    in_use(state, names)
    current = state.groups["name"].to_list()
    for number, name in names.items():
        current[number] = str(name) if name else None
    return state.replaced(
        groups=state.groups.with_columns(name=pl.Series(current, dtype=pl.String))
    )


def _recounted(state: State, moves: Mapping[int, int | None]) -> State:
    """Without the documents, each figure goes with its group: to another, or to none."""
    if state.holds_data:
        return tallied(state)
    groups = state.groups
    if "size" in groups and not state.exclusive:
        say("counts_carried_over")
    for name in filter(groups.__contains__, ("share", *COUNTS)):
        figures = groups[name].to_numpy().copy()
        for source, target in moves.items():
            if target is not None:
                figures[target] += figures[source]
            figures[source] = 0
        groups = groups.with_columns(pl.Series(name, figures))
    shares = groups["share"].to_numpy()
    return state.replaced(groups=groups.with_columns(share=shares / (shares.sum() + TINY)))


def merged(state: State, sets: Sequence[Sequence[int]]) -> State:
    """Each set becomes its first group, under the first name that the user gave to any of them."""
    curation = _curation(state)
    names = state.groups["name"].to_list()
    steps = []
    moves: dict[int, int | None] = {}
    for numbers in sets:
        if len(groups := in_use(state, numbers)) < 2:
            raise InputError(f"Merging takes two or more different {state.group}s.")
        first, *others = groups
        steps.append(Step("merge", groups))
        moves |= dict.fromkeys(others, first)
        name = next(filter(None, (names[group] for group in groups)), None)
        state = renamed(state, {first: name})
        say("merged", group=state.group, others=others, first=first)
    curation = curation.replaced(steps=[*curation.steps, *steps])
    return _recounted(state.replaced(curation=curation), moves)


def dropped(state: State, numbers: Sequence[int]) -> State:
    curation = _curation(state)
    groups = in_use(state, numbers)
    if not 0 < len(groups) < len(state.live):
        raise InputError(f"Name at least one {state.group} to drop, and leave at least one.")
    curation = curation.replaced(dropped=[*curation.dropped, *groups])
    after = _recounted(state.replaced(curation=curation), dict.fromkeys(groups))
    if state.holds_data:
        lost = needed(state.group_sizes).sum() - needed(after.group_sizes).sum()
        say("dropped", group=state.group, numbers=groups, documents=lost)
    return after


def split(state: State, number: int, parts: int) -> State:
    """The largest part keeps the number, and any name that the user gave."""
    curation = _curation(state)
    (group,) = in_use(state, [number])
    check_integer("The number of parts", parts, 2, min(MOST_PARTS, MAX_RANK + 1 - state.k))
    centres = splitting.centres_of(state, group, parts)
    if curation.centres is not None:
        earlier = np.pad(curation.centres, ((0, len(centres) - len(curation.centres)), (0, 0)))
        centres = np.hstack([earlier, centres])
    groups = [group, *range(state.k, state.k + parts - 1)]
    curation = curation.replaced(steps=[*curation.steps, Step("split", groups)], centres=centres)
    state = state.replaced(
        k=state.k + parts - 1,
        groups=pl.concat([state.groups, state.groups.clear(parts - 1)]),
        curation=curation,
        sides=curation.sides_of(state.split_space(state.texts)),
    )
    state = tallied(splitting.with_portions(state))
    say("split", group=state.group, number=group, parts=groups)
    return with_phrases(state, np.array(groups)) if "phrase" in state.groups else state
