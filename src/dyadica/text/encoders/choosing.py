"""Which of the default encoders suits some texts."""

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


def _foreign(words: list[str]) -> np.ndarray:
    """Marks those with letters beyond ASCII, and the commonest function words of one language."""
    tells = stop_masks(words, with_stop_words(TextSettings(), LATIN_SCRIPT)).tells
    by_language = [tells >> np.uint64(bit) & np.uint64(1) > 0 for bit in range(len(LATIN_SCRIPT))]
    is_accented = [
        not word.isascii() and any(each.isalpha() and not each.isascii() for each in word)
        for word in words
    ]
    return np.array(is_accented, bool) | max(by_language, key=np.count_nonzero)


def default_encoder(languages: Sequence[str], words: Sequence[str]) -> str:
    """For texts in which these languages were detected, and their words in lower case.

    Titles and keywords have too few function words for that, and pass for English. So the words
    decide too. They may be a vocabulary's terms, or come as often as the texts have them.
    """
    if set(languages) - {"en"}:
        return MULTILINGUAL
    foreign = np.count_nonzero(_foreign(list(words)))
    is_foreign = foreign >= max(LEAST_FOREIGN_WORDS, LEAST_FOREIGN_SHARE * len(words))
    return MULTILINGUAL if is_foreign or 2 * foreign > len(words) else ENGLISH
