"""From texts to their embeddings: by a lexicon where that knows enough, or else by the encoder."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from dyadica.messages import say
from dyadica.schema import Component, public
from dyadica.text.encoders import distilling
from dyadica.text.encoders.distilling import Distilled
from dyadica.text.encoders.embeddings import in_steps, rounded
from dyadica.text.encoders.encoding import Encoding, steps_of
from dyadica.text.encoders.lexicon import Lexicon
from dyadica.text.encoders.source import EncoderSource
from dyadica.text.vocabulary import Vocabulary

if TYPE_CHECKING:  # it loads Numba, which opening a model does without
    from dyadica.text.encoders.prose import Prose

POOL_CHARACTERS = 20_000_000  # of the texts that choose a lexicon's words
STEP_CHARACTERS = 4_000_000

Sample = int | Literal["auto", "all"]


class Embedder(Component):
    source: EncoderSource = public()
    sample: Sample = public()  # as it was asked for
    texts: int = public()  # how many there were, when that was settled
    lexicon: Lexicon | None = public()

    @classmethod
    def fitted(
        cls,
        encoding: Encoding,
        texts: Sequence[str],
        total: int,
        vocabulary: Vocabulary,
        sample: Sample,
        sources: np.ndarray | None = None,
    ) -> tuple[Self, Distilled | None]:
        """From distinct texts in random order, which stand for a `total` of them.

        For passages, `sources` numbers each one's document.
        """
        from dyadica.text.encoders.prose import Prose

        source = encoding.source
        size = sample if isinstance(sample, int) else None
        distilled = None
        if sample != "all" and total > (size or distilling.FIRST_SAMPLE):
            reach = np.cumsum(list(map(len, texts)))
            pool = max(int(reach.searchsorted(POOL_CHARACTERS)), size or distilling.LARGEST_SAMPLE)
            prose = Prose.of(texts[:pool], vocabulary)
            sources = np.arange(len(prose)) if sources is None else sources[:pool]
            dimensions = len(source.probe)
            distilled = distilling.distil(prose, sources, encoding.vectors, dimensions, total, size)
        if distilled is None:
            say("encoded_all", encoder=source.name)
            return cls(source, sample, total, None), None
        figures = {"encoder": source.name, "sample": len(distilled.rows), "fit": distilled.fit}
        if distilled.fit < distilling.POOR_FIT:
            say("encoded_sample_poorly", **figures)
        else:
            say("encoded_sample", **figures)
        return cls(source, sample, total, distilled.lexicon), distilled

    def _estimate(self, prose: "Prose", out: np.ndarray) -> np.ndarray:
        """Fill the rows that the lexicon can, and give those that wait for the encoder."""
        if (lexicon := self.lexicon) is None:
            return np.flatnonzero(prose.has_content)
        X, covered = lexicon.features(prose)
        known = np.flatnonzero(covered & prose.has_content)
        out[known] = in_steps(lambda rows: rounded(lexicon.estimates(X[known[rows]])), len(known))
        return np.flatnonzero(prose.has_content & ~covered)

    def embeddings(
        self, texts: Sequence[str], vocabulary: Vocabulary, encoding: Encoding
    ) -> np.ndarray:
        """In eight bits; zeros for a text that says nothing. Each row stands alone."""
        from dyadica.text.encoders.prose import Prose

        embeddings = np.zeros((len(texts), len(self.source.probe)), np.int8)
        rows: list[int] = []
        wordings: list[str] = []
        for first, last in steps_of(texts, STEP_CHARACTERS):
            prose = Prose.of(texts[first:last], vocabulary)
            waiting = self._estimate(prose, embeddings[first:last])
            rows += (first + waiting).tolist()
            wordings += map(prose.wording, waiting.tolist())
        embeddings[rows] = encoding.embeddings(wordings)
        return embeddings

    def queries(self, texts: Sequence[str], kind: str) -> np.ndarray:
        """By the encoder itself, and as they were typed. A blank one has zeros."""
        embeddings = np.zeros((len(texts), len(self.source.probe)), np.int8)
        if rows := [row for row, text in enumerate(texts) if any(map(str.isalnum, text))]:
            vectors = self.source.encoder.encode([texts[row] for row in rows], kind)
            embeddings[rows] = rounded(vectors)
        return embeddings
