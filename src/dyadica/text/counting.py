"""Choosing the words that count, and counting them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dyadica.engine.matrix import Sparse
from dyadica.engine.threads import parallel_map, spans_by_size
from dyadica.engine.weighting import tally
from dyadica.messages import InputError, say
from dyadica.text import languages, repeats
from dyadica.text.phrases import join_phrases
from dyadica.text.tokens import Tokens, from_lists, normalise, tokenise
from dyadica.text.vocabulary import TextSettings, Vocabulary
from dyadica.text.words import WordCounts, in_columns

Documents = Sequence[str] | Sequence[Sequence[str]]
BATCH_TOKENS = 4_000_000


def tokens_of(documents: Documents, settings: TextSettings) -> Tokens:
    if len(documents) == 0:
        raise InputError("There are no documents.")
    if all(isinstance(document, str) for document in documents):
        return tokenise(documents, settings.clean)  # type: ignore[arg-type]
    for place, document in enumerate(documents):
        if not isinstance(document, list | tuple | np.ndarray):
            raise InputError(
                "Documents must be all strings or all lists of tokens; "
                f"number {place} is of type {type(document).__name__}."
            )
    return from_lists(documents)


def _count(tokens: Tokens, columns: np.ndarray, width: int) -> Any:
    """The counts of each column, where `columns` gives each word's, or -1."""
    columns = columns.astype(np.int32)

    def batch(span: tuple[int, int]) -> Any:
        starts, ends = tokens.starts[slice(*span)], tokens.ends[slice(*span)]
        found = columns.take(tokens.stream[starts[0] : ends[-1]])
        for at in np.flatnonzero(starts[1:] > ends[:-1]):
            found[ends[at] - starts[0] : starts[at + 1] - starts[0]] = -1
        kept = np.flatnonzero(found >= 0)
        indptr = np.searchsorted(kept, np.append(starts, ends[-1]) - starts[0]).astype(np.int32)
        ones = np.ones(len(kept), np.float32)
        # Transposing brings a document's repeats together; doing so again sorts its columns.
        by_word = sparse.csr_array((ones, found[kept], indptr), (len(starts), width)).tocsc()
        by_word.sum_duplicates()
        return by_word.tocsr()

    rows = len(tokens.starts)
    spans = spans_by_size(rows, rows * BATCH_TOKENS // max(len(tokens.stream), 1))
    return sparse.vstack(parallel_map(batch, spans), format="csr")


def _stop_words(settings: TextSettings, tokens: Tokens, codes: Sequence[str]) -> set[str]:
    listed = settings.stop_words
    words = languages.stop_words_among(tokens.words, codes) if isinstance(listed, str) else set()
    words.update(
        map(normalise, [*(() if isinstance(listed, str) else listed or ()), *settings.drop_words])
    )
    return words - set(map(normalise, settings.keep_words))


def _keys(
    tokens: Tokens, vocabulary: Vocabulary, phrases: Collection[str] | None, least: int
) -> tuple[list[str], np.ndarray]:
    """What each word is looked up by, and whether it is a stop word. Phrases become words."""
    settings, stop_words = vocabulary.settings, set(vocabulary.stop_words)
    stopped = np.fromiter(map(stop_words.__contains__, tokens.words), np.bool_, len(tokens.words))
    keys = list(tokens.words)
    if settings.stem:
        keys = languages.stemmer(vocabulary.languages[0])(keys)
    if settings.phrases and keys:
        join_phrases(tokens, keys, stopped, phrases, least)
        stopped = np.append(stopped, [key == "" for key in keys[len(stopped) :]])
    return keys, stopped


def _document_limits(settings: TextSettings, documents: int) -> tuple[float, float]:
    def resolve(limit: Any, automatic: float) -> float:
        if limit == "auto":
            return automatic
        return int(limit) if isinstance(limit, Integral) else limit * documents

    least = 1 if documents < 20 else 2 if documents < 1000 else 3 if documents < 5000 else 5
    most = documents if documents < 20 else 0.9 * documents
    return resolve(settings.min_df, least), resolve(settings.max_df, most)


def choose(
    settings: TextSettings,
    frequency: np.ndarray,
    uses: np.ndarray,
    documents: int,
    favoured: np.ndarray,
) -> np.ndarray:
    """The columns that are neither too rare nor too common."""
    least, most = _document_limits(settings, documents)
    chosen = np.flatnonzero(
        (((frequency >= least) & (frequency <= most)) | favoured) & (frequency > 0)
    )
    if len(chosen) == 0 and settings.min_df == settings.max_df == "auto":
        chosen = np.flatnonzero(frequency)
    if settings.max_features is not None and len(chosen) > settings.max_features:
        rank = np.where(favoured, np.inf, uses)[chosen]
        chosen = np.sort(chosen[np.argsort(-rank, kind="stable")[: settings.max_features]])
    return chosen


def _distinct(tokens: Tokens) -> np.ndarray:
    """One of each set of documents with the same words."""
    return repeats.first_copies(np.append(tokens.starts, len(tokens.stream)), tokens.stream)


def word_counts(tokens: Tokens) -> WordCounts:
    size = len(tokens.words)
    return WordCounts(list(tokens.words), Sparse.from_scipy(_count(tokens, np.arange(size), size)))


class Counted(NamedTuple):
    vocabulary: Vocabulary
    counts: Sparse
    words: WordCounts | None  # if they were asked for


def learn(
    documents: Documents,
    settings: TextSettings,
    earlier: Vocabulary | None = None,
    every_word: bool = False,
) -> Counted:
    """Choose a vocabulary, or extend an earlier one at its end, and count the documents."""
    tokens = tokens_of(documents, settings)
    words = word_counts(tokens) if every_word else None
    vocabulary = earlier or _blank_vocabulary(settings, tokens)
    distinct = _distinct(tokens) if settings.clean else np.arange(len(documents))
    if settings.clean:
        passages = np.union1d(vocabulary.boilerplate, repeats.find_boilerplate(tokens, distinct))
        vocabulary = replace(vocabulary, boilerplate=passages)
        if changed := repeats.strip_boilerplate(tokens, passages):
            say("boilerplate", documents=changed)
    least = int(_document_limits(settings, len(distinct))[0])
    keys, stopped = _keys(tokens, vocabulary, None if earlier is None else set(earlier.keys), least)

    # Candidates in alphabetical order, each shown as its commonest spelling.
    uses = tally(tokens.stream, len(keys))
    sure = set(vocabulary.keys) | set(keys_of(settings.keep_words, vocabulary))
    rare = uses < (least if least > 2 and not settings.stem else 1)  # spares sorting most words
    if sure:
        rare &= ~np.fromiter(map(sure.__contains__, keys), np.bool_, len(keys))
    candidates = np.flatnonzero(~stopped & ~rare)
    candidates = candidates[np.argsort(uses[candidates], kind="stable")].tolist()
    shown = {keys[word]: tokens.words[word] for word in candidates}
    old = set(vocabulary.keys)
    ordered = [*vocabulary.keys, *sorted(shown.keys() - old, key=shown.__getitem__)]
    column_of = {key: column for column, key in enumerate(ordered)}
    columns = np.full(len(keys), -1)
    columns[candidates] = [column_of[keys[word]] for word in candidates]
    X = _count(tokens, columns, len(ordered))

    favoured = np.fromiter(map(sure.__contains__, ordered), np.bool_, len(ordered))
    once = X if len(distinct) == X.shape[0] else X[distinct]
    frequency, totals = tally(once.indices, len(ordered)), once.sum(axis=0)
    chosen = choose(settings, frequency, totals, len(distinct), favoured)
    new = [ordered[column] for column in chosen[chosen >= len(old)].tolist()]
    if not new and not old:
        raise InputError(
            "No words remain once stop words and rare and common words are left out. "
            "Check that this is the text, or loosen min_df and max_df."
        )
    terms = [*vocabulary.terms, *map(shown.__getitem__, new)]
    vocabulary = replace(vocabulary, terms=terms, keys=[*vocabulary.keys, *new])
    if settings.phrases:  # the words of a phrase that was pruned count by themselves again
        return Counted(vocabulary, count(documents, vocabulary)[0], words)
    return Counted(
        vocabulary, Sparse.from_scipy(X[:, np.union1d(np.arange(len(old)), chosen)]), words
    )


def _blank_vocabulary(settings: TextSettings, tokens: Tokens) -> Vocabulary:
    language = settings.language
    if isinstance(settings.stop_words, str) and settings.stop_words != "auto":
        language = settings.stop_words
    if language != "auto":
        codes = [languages.code_of(name.strip()) for name in language.split(",")]
    elif settings.stop_words == "auto" or settings.stem:
        codes = languages.detect(tokens)
    else:
        codes = []
    return Vocabulary(settings, codes, sorted(_stop_words(settings, tokens, codes)))


def count(documents: Documents, vocabulary: Vocabulary) -> tuple[Sparse, int]:
    """Count a fixed vocabulary. Also returns how many tokens were unknown, stop words aside."""
    tokens = tokens_of(documents, vocabulary.settings)
    repeats.strip_boilerplate(tokens, vocabulary.boilerplate)
    column_of = vocabulary.columns
    keys, stopped = _keys(tokens, vocabulary, column_of, 0)
    unknown = len(vocabulary.keys)
    columns = np.where(stopped, -1, np.array([column_of.get(key, unknown) for key in keys], int))
    X = _count(tokens, columns, unknown + 1)
    return Sparse.from_scipy(X[:, :unknown]), int(
        X.data[X.indices == unknown].sum(dtype=np.float64)
    )


def keys_of(terms: Sequence[str], vocabulary: Vocabulary) -> list[str]:
    """What words or phrases, as a user types them, are looked up by."""
    stem = languages.stemmer(vocabulary.languages[0]) if vocabulary.settings.stem else list
    known = (
        set() if vocabulary.settings.stem else vocabulary.columns
    )  # ready-made tokens keep their case
    return [term if term in known else " ".join(stem(normalise(term).split())) for term in terms]


def recount(terms: list[str], X: Sparse, vocabulary: Vocabulary) -> tuple[Sparse, int]:
    """Counts of other terms in a vocabulary's columns, and how many tokens have none."""
    columns = np.array([vocabulary.columns.get(key, -1) for key in keys_of(terms, vocabulary)])
    moved = in_columns(X, columns, len(vocabulary.keys))
    return moved, int(X.data.sum(dtype=float) - moved.data.sum(dtype=float))


def extend(vocabulary: Vocabulary, terms: list[str], X: Sparse) -> tuple[Vocabulary, Sparse]:
    """Add other terms at a vocabulary's end, and move their counts to its columns."""
    shown = dict(zip(keys_of(terms, vocabulary), terms, strict=True))
    new = [key for key in shown if key not in vocabulary.columns]
    wider = replace(
        vocabulary,
        terms=[*vocabulary.terms, *map(shown.__getitem__, new)],
        keys=[*vocabulary.keys, *new],
    )
    return wider, recount(terms, X, wider)[0]
