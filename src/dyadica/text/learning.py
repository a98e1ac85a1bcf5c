"""Settling a vocabulary, from documents in any number of pieces.

The result does not depend on the pieces. Languages and boilerplate are told from a sample that is
chosen by the texts' hashes, and everything else from sums.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from numbers import Integral
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from dyadica.messages import InputError
from dyadica.text import boilerplate, languages, phrases, repeats, terms
from dyadica.text.phrases import PairTally
from dyadica.text.tallies import DOCUMENTS, FITTED, USES, WordTally, witnesses_of
from dyadica.text.terms import Candidates
from dyadica.text.tokens import Documents, Tokens, tokens_of
from dyadica.text.vocabulary import TextSettings, Vocabulary

Result = TypeVar("Result")
Tally = TypeVar("Tally", WordTally, PairTally)

SAMPLE_CHARACTERS = 1_500_000
SAMPLED_EDGE = 2000  # characters or ready-made tokens, from each end of a long document
LEAST_CHARGE = 750  # characters for a document, which bounds the number of short ones


@dataclass
class Batch:
    """Consecutive documents, with what has been worked out from them."""

    documents: Documents
    settings: TextSettings
    number: int | None = None  # among several
    distinct: np.ndarray | None = None  # marks those that copy no earlier one, in any batch
    _candidates: Candidates | None = None

    @cached_property
    def digests(self) -> np.ndarray:
        return repeats.digests_of(self.documents)

    @cached_property
    def tokens(self) -> Tokens:
        return tokens_of(self.documents, self.settings)

    def candidates(self, vocabulary: Vocabulary) -> Candidates:
        """Each step of one learning asks with the same stop words and boilerplate."""
        if self._candidates is None:
            self._candidates = self._candidates_for(vocabulary)
        return self._candidates

    def _candidates_for(self, vocabulary: Vocabulary) -> Candidates:
        return terms.candidates_of(self.tokens, vocabulary)

    def marked(self, copies: bool) -> np.ndarray:
        """All the documents, or all but the copies."""
        if copies or self.distinct is None:
            return np.ones(len(self.documents), np.bool_)
        return self.distinct


class Pieces(Protocol):
    """Batches, which may be read anew for each call, and on other machines."""

    def map(self, function: Callable[[Batch], Result]) -> Iterator[Result]: ...

    def mark_distinct(self, masks: list[np.ndarray]) -> None:
        """Give each batch its `distinct` from now on."""

    def add_up(
        self, tally_of: Callable[[Batch], Tally], total: Callable[[Sequence[Tally]], Tally]
    ) -> Tally:
        """The total of the batches' tallies."""


@dataclass
class OnePiece:
    batch: Batch

    def map(self, function: Callable[[Batch], Result]) -> Iterator[Result]:
        yield function(self.batch)

    def mark_distinct(self, masks: list[np.ndarray]) -> None:
        (self.batch.distinct,) = masks

    def add_up(
        self, tally_of: Callable[[Batch], Tally], total: Callable[[Sequence[Tally]], Tally]
    ) -> Tally:
        return total([tally_of(self.batch)])


class _Sample(NamedTuple):
    digests: np.ndarray
    documents: Documents


def _sample_of(digests: np.ndarray, documents: Documents) -> _Sample:
    """The distinct documents of lowest digest. The sample of two samples is that of their union."""
    lowest, rows = np.unique(digests, return_index=True)
    chosen = list(map(documents.__getitem__, rows[: SAMPLE_CHARACTERS // LEAST_CHARGE].tolist()))
    lengths = np.fromiter(map(len, chosen), np.int64, len(chosen))
    charges = lengths.clip(LEAST_CHARGE, 2 * SAMPLED_EDGE)
    count = np.searchsorted(np.cumsum(charges), SAMPLE_CHARACTERS) + 1
    for at in np.flatnonzero(lengths[:count] > 2 * SAMPLED_EDGE):
        whole = chosen[at] if isinstance(chosen[at], str) else list(chosen[at])
        chosen[at] = whole[:SAMPLED_EDGE] + whole[-SAMPLED_EDGE:]  # type: ignore[operator]
    return _Sample(lowest[: min(count, len(chosen))], chosen[:count])


def _survey(batch: Batch) -> tuple[np.ndarray, _Sample]:
    return batch.digests, _sample_of(batch.digests, batch.documents)


def _surveyed(pieces: Pieces) -> tuple[np.ndarray, np.ndarray, Documents]:
    """Mark the copies. Returns the digests and that mask of all the documents, and the sample."""
    digests = []
    sample = _Sample(np.zeros(0, np.uint64), [])
    for of_batch, part in pieces.map(_survey):
        digests.append(of_batch)
        both = np.concatenate([sample.digests, part.digests])
        sample = _sample_of(both, [*sample.documents, *part.documents])
    every = np.concatenate(digests)
    distinct = repeats.first_copies(every)
    pieces.mark_distinct(np.split(distinct, np.cumsum([len(part) for part in digests])[:-1]))
    return every, distinct, sample.documents


def _named_languages(settings: TextSettings) -> list[str] | None:
    """Their codes, or None if they are to be told from the text."""
    named = settings.language
    if isinstance(settings.stop_words, str) and settings.stop_words != "auto":
        named = settings.stop_words
    if named != "auto":
        return list(dict.fromkeys(languages.code_of(name.strip()) for name in named.split(",")))
    return None if settings.lists_function_words or settings.stem else []


def _from_sample(
    sample: Documents, codes: list[str] | None, settings: TextSettings, earlier: Vocabulary | None
) -> Vocabulary:
    """A vocabulary with its stop words and boilerplate, and no new terms yet."""
    passages = np.zeros(0, np.uint64)
    if codes is None or "boilerplate" in settings.rules:
        if "boilerplate" not in settings.rules:
            sample = sample[: languages.SAMPLED_DOCUMENTS]
        prose = terms.prose_of(tokens_of(sample, settings), settings)
        if "boilerplate" in settings.rules:
            passages = boilerplate.find(prose, settings.edition)
        if codes is None:
            codes = languages.detect(prose)
    vocabulary = earlier or languages.with_stop_words(settings, codes)
    return vocabulary.replaced(boilerplate=np.union1d(vocabulary.boilerplate, passages))


def _document_limits(settings: TextSettings, documents: int) -> tuple[float, float]:
    def resolve(limit: float | str, automatic: float) -> float:
        if isinstance(limit, str):
            return automatic
        return int(limit) if isinstance(limit, Integral) else limit * documents

    least = 1 if documents < 20 else 2 if documents < 1000 else 3 if documents < 5000 else 5
    most = documents if documents < 20 else 0.9 * documents
    return resolve(settings.min_df, least), resolve(settings.max_df, most)


def _pair_tally(vocabulary: Vocabulary, batch: Batch) -> PairTally:
    deciding = batch.marked(copies="copies" not in vocabulary.settings.rules)
    return PairTally.of(batch.candidates(vocabulary), deciding)


def _word_tally(vocabulary: Vocabulary, pairs: np.ndarray, batch: Batch) -> WordTally:
    settings = vocabulary.settings
    candidates = phrases.joined(batch.candidates(vocabulary), pairs)
    deciding = batch.marked(copies="copies" not in settings.rules)
    tally = WordTally.of(candidates, deciding, batch.marked(copies="copies" in settings.keep))
    if batch.number is None:
        return tally
    return replace(tally, witnesses={batch.number: witnesses_of(candidates, tally)})


def _chosen(tally: WordTally, favoured: set[str], most: float, limit: int | None) -> WordTally:
    """The keys that are not too common or too many, in the alphabetical order of their words."""
    words = tally.words.tolist()
    rows = np.array(sorted(range(len(words)), key=words.__getitem__), np.int64)
    wanted = np.fromiter(map(favoured.__contains__, tally.keys), np.bool_, len(words))
    common = np.where(wanted | (tally.sums[:, DOCUMENTS] <= most), 0, tally.sums[:, DOCUMENTS])
    tally.findings.add_words("common_words", words, common)
    rows = rows[common[rows] == 0]
    if limit is not None and len(rows) > limit:
        rank = np.where(wanted, np.inf, tally.sums[:, USES])[rows]
        places = np.argsort(-rank, kind="stable")
        surplus = rows[places[limit:]]
        tally.findings.add_words("surplus_words", tally.words[surplus], tally.sums[surplus, USES])
        rows = rows[np.sort(places[:limit])]
    return replace(tally.of_rows(rows), findings=tally.findings, witnesses=tally.witnesses)


class Settled(NamedTuple):
    """The statistics are from before any phrases were pruned."""

    vocabulary: Vocabulary
    frequency: np.ndarray  # how many of the documents to fit have each new term
    witnesses: dict[int, np.ndarray]  # for each numbered batch; see `witnesses_of`
    digests: np.ndarray  # of all the documents, if they were surveyed


def settle(pieces: Pieces, settings: TextSettings, earlier: Vocabulary | None = None) -> Settled:
    """Choose a vocabulary, or extend an earlier one at its end, and say what the rules did."""
    codes = earlier.languages if earlier else _named_languages(settings)
    sample: Documents
    if isinstance(pieces, OnePiece) and codes is not None and not settings.clean:
        distinct = pieces.batch.marked(copies=True)
        digests, sample = np.zeros(0, np.uint64), []  # nothing depends on them
    else:
        digests, distinct, sample = _surveyed(pieces)
    vocabulary = _from_sample(sample, codes, settings, earlier)
    documents = int(distinct.sum()) if "copies" in settings.rules else len(distinct)
    least, most = _document_limits(settings, documents)

    pairs = vocabulary.phrase_hashes if settings.phrases else np.zeros(0, np.uint64)
    if settings.phrases and earlier is None:
        frequent = partial(PairTally.total, least=max(least, phrases.LEAST_COUNT))
        pairs = pieces.add_up(partial(_pair_tally, vocabulary), frequent).phrases()

    favoured = {*vocabulary.keys, *terms.keys_of(settings.keep_words, vocabulary)}

    def within(least: float, most: float) -> WordTally:
        total = partial(WordTally.total, least=least, favoured=favoured)
        tally = pieces.add_up(partial(_word_tally, vocabulary, pairs), total)
        return _chosen(tally, favoured, most, settings.max_features)

    chosen = within(least, most)
    if len(chosen.keys) == 0 and settings.min_df == settings.max_df == "auto":
        chosen = within(1, documents)
    if len(chosen.keys) == 0 and not vocabulary.keys:
        raise InputError(
            "No words remain once stop words and rare and common words are left out. "
            "Check that this is the text, or loosen min_df and max_df."
        )
    new = chosen.of_rows(np.flatnonzero([key not in vocabulary.columns for key in chosen.keys]))
    if settings.phrases:
        is_pair = np.array([" " in key for key in new.keys], np.bool_)
        chosen.findings.add_words("phrases", new.words, new.sums[:, USES] * is_pair)
    chosen.findings.report()
    return Settled(_with_terms(vocabulary, new), new.sums[:, FITTED], chosen.witnesses, digests)


def _with_terms(vocabulary: Vocabulary, new: WordTally) -> Vocabulary:
    names = [*vocabulary.terms, *new.words]
    # One language's function word may be another's term, as "war" is. "The" is only quoted.
    borrowed = set(compress(vocabulary.function_words, vocabulary.tells == 0)).intersection(names)
    return vocabulary.replaced(
        terms=names,
        keys=[*vocabulary.keys, *new.keys],
        stop_words=[word for word in vocabulary.stop_words if word not in borrowed],
    )
