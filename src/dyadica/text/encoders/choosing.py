"""Which of the default encoders suits some texts."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from dyadica.text.encoders.source import ENGLISH, MULTILINGUAL
from dyadica.text.languages import stop_masks, with_stop_words
from dyadica.text.vocabulary import TextSettings

# English has a few words such as "café", and names from elsewhere.
LEAST_FOREIGN_WORDS = 3
LEAST_FOREIGN_SHARE = 0.04
# Whole titles in these may keep to ASCII, and then only a "mit" or a "con" tells.
LATIN_SCRIPT = ("da", "de", "es", "fr", "id", "it", "nl", "no", "pt", "sv")


def _foreign_uses(words: list[str], uses: np.ndarray) -> np.ndarray:
    """Of the words with letters beyond ASCII, and the commonest function words of one language."""
    tells = stop_masks(words, with_stop_words(TextSettings(), LATIN_SCRIPT)).tells
    by_language = [tells >> np.uint64(bit) & np.uint64(1) > 0 for bit in range(len(LATIN_SCRIPT))]
    is_accented = [
        not word.isascii() and any(each.isalpha() and not each.isascii() for each in word)
        for word in words
    ]
    return uses[np.array(is_accented, bool) | max(by_language, key=lambda marks: uses @ marks)]


def default_encoder(languages: Sequence[str], words: Sequence[str]) -> str:
    """For texts in which these languages were detected, and their words in lower case.

    Titles and keywords have too few function words for that, and pass for English. So the words
    decide too. They may be a vocabulary's terms, or come as often as the texts have them.
    """
    if set(languages) - {"en"}:
        return MULTILINGUAL
    uses = Counter(words)
    foreign = _foreign_uses(list(uses), np.array(list(uses.values()), np.int64))
    enough = max(LEAST_FOREIGN_WORDS, LEAST_FOREIGN_SHARE * len(words))
    # No one word settles it, or a shop for Pokémon, or for parts of a van, would be foreign.
    is_foreign = np.minimum(foreign, enough / 2).sum() >= enough or 2 * len(foreign) > len(uses)
    return MULTILINGUAL if is_foreign else ENGLISH
