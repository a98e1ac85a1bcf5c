"""The ways to compare documents."""

from dataclasses import dataclass

from dyadica.messages import InputError, check_choice, check_number

METHODS = ("blend", "words", "topics", "affinity", "gram")  # and with embeddings, "meaning"


@dataclass(frozen=True)
class Comparison:
    """`search` documents these."""

    by: str = "blend"
    similarity: str = "cosine"
    weighting: str = "tfidf"
    sigma: float | None = None

    def __post_init__(self) -> None:
        check_choice("by", self.by, (*METHODS, "meaning"))
        check_choice("similarity", self.similarity, ("cosine", "euclidean"))
        check_choice("weighting", self.weighting, ("tfidf", "counts"))
        if self.sigma is not None:
            check_number("sigma", self.sigma, 1e-12)
            self._check_applies("sigma", "affinity")
        if self.weighting != "tfidf":
            self._check_applies("weighting", "words")

    def _check_applies(self, name: str, by: str) -> None:
        if self.by != by:
            raise InputError(f"{name} applies to a search by {by}, and this one is by {self.by}.")

    @property
    def needs_topics(self) -> bool:
        return self.by not in ("blend", "words", "meaning")
