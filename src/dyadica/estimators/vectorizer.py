"""Documents to a documents x terms matrix."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dyadica.engine.matrix import Sparse
from dyadica.engine.weighting import column_counts, idf, weighted
from dyadica.estimators.ngrams import NgramBatch, checked_range
from dyadica.messages import InputError, check_choice
from dyadica.text import counting
from dyadica.text.vocabulary import TextSettings, Vocabulary


def _listed(documents: Any) -> list[Any]:
    if isinstance(documents, str | bytes) or not isinstance(documents, Iterable):
        raise InputError(f"Expected a list of documents; got one {type(documents).__name__}.")
    if hasattr(documents, "columns"):
        raise InputError("Expected a list of documents; got a frame. Pass its text column.")
    return documents.to_list() if hasattr(documents, "to_list") else list(documents)


@dataclass(repr=False, eq=False, kw_only=True)
class Vectorizer(TransformerMixin, BaseEstimator):
    """Turn strings, or lists of ready-made tokens, into a float32 CSR array.

    A word is a run of two or more letters in any script, in lower case. Scripts that are written
    without spaces give pairs of characters. With `clean`, or a language's stop words, a contraction
    such as "won't" is one word. Ready-made tokens are neither split nor lowered.

    Parameters
    ----------
    weighting
        "count", "binary" or "tfidf" (scikit-learn's formula, in rows of length 1).
    sublinear_tf
        For tf-idf, replace a count x by 1 + log(x).
    ngram_range
        The fewest and most words in a term: (1, 2) adds every pair of neighbours. As in
        scikit-learn, words that are left out do not part their neighbours.
    language
        A name or ISO code, several with commas between, or "auto" to tell from the text: each of 58
        languages that fills 1% of the documents. Stems are those of the commonest.
    stop_words
        "auto" for the function words of each document's language, a language's name, a list, or
        None.
    drop_words, keep_words
        Words to leave out as well, and words to keep whatever else is said.
    min_df, max_df
        The fewest and most documents that a term may occur in, as a number or a share. "auto" keeps
        everything below 20 documents. Above that it asks for 2 documents (3 from 1,000 and 5 from
        5,000) and at most 90%.
    max_features
        Keep at most this many terms, the commonest.
    stem
        Merge words that share a stem, under their commonest spelling.
    phrases
        Count pairs such as "interest rate" as one term, if their NPMI is 0.5 or more.
    codes
        Read "log4j", "C#", "C++" and "ORA-12154" as words. Bare numbers, with ordinals such as
        "2nd", are then words too, but no terms unless `keep` has "numbers".
    clean
        Apply these rules. "markup" removes HTML and forum tags and terminal colours, and decodes
        entities. "hyphens" joins a word that is broken at a line's end. "links" leaves out links
        and e-mail addresses, and "mentions" leaves out @names. "hashtags" lets #tag count only if
        "tag" is a term anyway, or the document has only tags. "encoded" leaves out words of over 45
        letters, and runs that are thick with symbols. "boilerplate" leaves out headers that 2% of
        the documents share, and footers that 0.5% do: at least eight documents, and 6 to 250 words.
        Those documents must have a text of their own, so an article that was posted again stays, as
        does the opening of a short text. "copies" lets documents with the same text count once
        towards `min_df` and `max_df`.
    keep
        Names of those rules to turn off.

    Attributes
    ----------
    vocabulary_
        Dict from term to column
    idf_
        (terms,) array
    """

    weighting: str = "count"
    sublinear_tf: bool = False
    ngram_range: tuple[int, int] = (1, 1)
    language: str = "auto"
    stop_words: Any = "auto"
    drop_words: Iterable[str] = ()
    keep_words: Iterable[str] = ()
    min_df: float | str = "auto"
    max_df: float | str = "auto"
    max_features: int | None = TextSettings.max_features
    stem: bool = False
    phrases: bool = False
    clean: bool = False
    codes: bool = False
    keep: Iterable[str] = ()

    def _learn(self, documents: Any, earlier: Vocabulary | None) -> Sparse:
        check_choice("weighting", self.weighting, ("count", "binary", "tfidf"))
        names = TextSettings.__dataclass_fields__.keys() & self.get_params().keys()
        settings = TextSettings(**{name: getattr(self, name) for name in names})
        sizes = checked_range(self.ngram_range)
        if self.phrases and sizes != (1, 1):
            raise InputError("Give phrases=True for the telling pairs, or ngram_range for all.")
        batch = NgramBatch(_listed(documents), settings, sizes=sizes)
        self._vocabulary, counts, _ = counting.learn(batch, settings, earlier)
        self._sizes = sizes
        frequency, rows = column_counts(counts), counts.shape[0]
        if earlier is not None:
            frequency[: len(earlier.terms)] += self._seen[0]
            rows += self._seen[1]
        self._seen: tuple[np.ndarray, int] = frequency, rows
        self.vocabulary_ = {term: column for column, term in enumerate(self._vocabulary.terms)}
        self.idf_ = idf(frequency, rows)
        return counts

    def _weigh(self, counts: Sparse) -> Any:
        if self.weighting == "binary":
            counts = counts.with_values(np.ones(counts.nnz))
        elif self.weighting == "tfidf":
            counts = weighted(counts, self.idf_, damp=self.sublinear_tf)
        return counts.to_scipy().copy()

    def fit(self, X: Any, y: Any = None) -> Self:
        self._learn(X, None)
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add these documents' new terms after the old ones, whose columns stay."""
        self._learn(X, getattr(self, "_vocabulary", None))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        return self._weigh(self._learn(X, None))

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        batch = NgramBatch(_listed(X), self._vocabulary.settings, sizes=self._sizes)
        return self._weigh(counting.count(batch, self._vocabulary)[0])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array(self._vocabulary.terms, object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags
