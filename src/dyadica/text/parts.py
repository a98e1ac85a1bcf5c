"""The parts of words that were read as one, so that a search for a part finds them too."""

from itertools import compress, count

import numpy as np

from dyadica.text.characters.kinds import HYPHENATED
from dyadica.text.terms import keys_of
from dyadica.text.tokens import Tokens
from dyadica.text.vocabulary import Vocabulary


def parts_of(tokens: Tokens, vocabulary: Vocabulary) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The "covid" and "19" of "covid-19": further words, and each part's document and number.

    A word that was joined across two lines may have been a compound, such as "cold-rolled". So its
    halves are parts, unless the whole is a term.
    """
    places = np.flatnonzero(tokens.flags >= HYPHENATED)
    documents = np.searchsorted(tokens.ends, places, "right").tolist()
    codes = map(tokens.words.__getitem__, tokens.stream[places].tolist())
    wholes = keys_of([word.replace("-", "") for _, word in tokens.mended], vocabulary)
    doubtful = compress(tokens.mended, [key not in vocabulary.columns for key in wholes])
    parts = [
        (document, part)
        for document, word in sorted([*zip(documents, codes, strict=True), *doubtful])
        for part in word.split("-")
        if len(part) > 1 or part.isdigit()
    ]
    needed = {part for _, part in parts}
    known = compress(count(), map(needed.__contains__, tokens.words if needed else ()))
    number_of = {tokens.words[number]: number for number in known}
    new = sorted(needed - number_of.keys())
    number_of.update(zip(new, count(len(tokens.words))))
    return (
        new,
        np.array([document for document, _ in parts], np.int64),
        np.array([number_of[part] for _, part in parts], np.int32),
    )
