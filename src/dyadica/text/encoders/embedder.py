"""From texts to their embeddings: by a lexicon where that knows enough, or else by the encoder."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np

from dyadica.messages import say
from dyadica.schema import Component, public
from dyadica.text.encoders import distilling
from dyadica.text.encoders.embeddings import rounded
from dyadica.text.encoders.encoding import Encoding
from dyadica.text.encoders.lexicon import Lexicon
from dyadica.text.encoders.prose import Prose
from dyadica.text.encoders.source import EncoderSource
from dyadica.text.vocabulary import Vocabulary

POOL_CHARACTERS = 20_000_000  # of the texts that choose a lexicon's words
STEP_TEXTS = 25_000

Sample = int | Literal["auto", "all"]


class Embedder(Component):
    source: EncoderSource = public()
    lexicon: Lexicon | None = public()

    @classmethod
    def fitted(
        cls,
        encoding: Encoding,
        texts: Sequence[str],
        total: int,
        vocabulary: Vocabulary,
        sample: Sample,
    ) -> Self:
        """From distinct texts in random order, which stand for a `total` of them."""
        source = encoding.source
        size = sample if isinstance(sample, int) else None
        distilled = None
        if sample != "all" and total > (size or distilling.FIRST_SAMPLE):
            reach = np.cumsum(list(map(len, texts)))
            pool = max(int(reach.searchsorted(POOL_CHARACTERS)), size or distilling.LARGEST_SAMPLE)
            prose = Prose.of(texts[:pool], vocabulary)
            distilled = distilling.distil(prose, encoding.vectors, len(source.probe), total, size)
        if distilled is None:
            say("encoded_all", encoder=source.name)
            return cls(source, None)
        figures = {"encoder": source.name, "sample": distilled.sample, "fit": distilled.fit}
        if distilled.fit < distilling.POOR_FIT:
            say("encoded_sample_poorly", **figures)
        else:
            say("encoded_sample", **figures)
        return cls(source, distilled.lexicon)

    def embeddings(
        self, texts: Sequence[str], vocabulary: Vocabulary, encoding: Encoding
    ) -> np.ndarray:
        """In eight bits; zeros for a text with nothing but stop words. Each row stands alone."""
        embeddings = np.zeros((len(texts), len(self.source.probe)), np.int8)
        rows = []
        wordings: list[str] = []
        for first in range(0, len(texts), STEP_TEXTS):
            prose = Prose.of(texts[first : first + STEP_TEXTS], vocabulary)
            waiting = prose.has_content
            if self.lexicon is not None:
                X, covered = self.lexicon.features(prose)
                known = np.flatnonzero(covered & waiting)
                embeddings[first + known] = rounded(self.lexicon.estimates(X[known]))
                waiting = waiting & ~covered
            rows += (first + np.flatnonzero(waiting)).tolist()
            wordings += map(prose.wording, np.flatnonzero(waiting).tolist())
        embeddings[rows] = encoding.embeddings(wordings)
        return embeddings
