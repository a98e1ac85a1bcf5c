"""Pairs of words that belong together, such as "interest rate"."""

from collections.abc import Collection

import numpy as np

from dyadica.text.tokens import Tokens

LEAST_NPMI, LEAST_COUNT = 0.5, 3


def join_phrases(
    tokens: Tokens, keys: list[str], stopped: np.ndarray, known: Collection[str] | None, least: int
) -> None:
    """Replace each phrase in the stream by a new word and an empty one, and extend `keys` to match.

    `keys` are the words, or their stems. Phrases are those `known`, or else the pairs that occur
    `least` times with a normalised pointwise mutual information of 0.5 or more.
    """
    stream, size = tokens.stream, len(tokens.words)
    counted = ~stopped[stream]
    places = np.flatnonzero(tokens.joined[1:] & counted[1:] & counted[:-1])
    codes = stream[places].astype(np.int64) * size + stream[places + 1]
    pairs, pair_at, counts = np.unique(codes, return_inverse=True, return_counts=True)
    left, right = np.divmod(pairs, size)
    stems, stem_of = np.unique(np.array(keys, object), return_inverse=True)
    if known is None:
        group = np.unique(stem_of[left] * size + stem_of[right], return_inverse=True)[1]
        together = np.bincount(group, counts)[group]
        alone = np.bincount(stem_of[stream], minlength=len(stems))[stem_of]
        chance = np.log(together * len(stream) / (alone[left] * alone[right]))
        strong = chance >= LEAST_NPMI * np.log(len(stream) / together)
        chosen = strong & (together >= max(least, LEAST_COUNT)) & (stem_of[left] != stem_of[right])
    else:
        both = zip(left.tolist(), right.tolist(), strict=True)
        chosen = np.array([f"{keys[a]} {keys[b]}" in known for a, b in both], np.bool_)

    numbers = size + np.cumsum(chosen) - 1
    places, pair_at = places[chosen[pair_at]], pair_at[chosen[pair_at]]
    # Of overlapping phrases, take every other one from the left.
    run_starts = np.where(np.diff(places, prepend=-2) > 1, places, 0)
    taken = (places - np.maximum.accumulate(run_starts)) % 2 == 0
    for a, b in zip(left[chosen].tolist(), right[chosen].tolist(), strict=True):
        tokens.words.append(f"{tokens.words[a]} {tokens.words[b]}")
        keys.append(f"{keys[a]} {keys[b]}")
    stream[places[taken]] = numbers[pair_at[taken]]
    stream[places[taken] + 1] = len(keys)
    tokens.words.append("")
    keys.append("")
