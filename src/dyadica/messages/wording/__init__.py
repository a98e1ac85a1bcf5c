"""The words of every note, by its kind.

Model files keep kinds and figures. So once a kind is released, it stays, and needs no new figure.
"""

from dyadica.messages.wording import analysis, catalogue, fitting, meaning, queries, reading, text

WORDINGS = reading.WORDINGS | text.WORDINGS | fitting.WORDINGS | queries.WORDINGS
WORDINGS |= catalogue.WORDINGS | analysis.WORDINGS | meaning.WORDINGS
