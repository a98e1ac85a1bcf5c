"""Function words, stems, and the languages that a corpus and each of its documents are in."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.resources import files
from itertools import repeat
from typing import NamedTuple

import numpy as np
import Stemmer
from numpy import ndarray, uint32, uint64

from dyadica.engine.cpu.compiler import kernel
from dyadica.engine.cpu.intrinsics import trailing_zeros
from dyadica.messages import InputError
from dyadica.text.tokens import Tokens, as_written, normalise
from dyadica.text.vocabulary import TextSettings, Vocabulary

TELLING_WEIGHT = 2  # on top of the 1 that any function word has
SAMPLED_DOCUMENTS = 600
SAMPLED_TOKENS = 100
LEAST_DOCUMENT_SHARE = 0.01
LEAST_TOKEN_SHARE = 0.15
UNSPACED = ("zh", "ja", "th")
# Pairs of characters that hold a particle, or nothing but Japanese grammar.
PARTICLES = {
    "zh": re.compile("(?!目的|的士|了解|是非)(?:[的了是].|.[的了是])"),
    "ja": re.compile("[\u3040-\u309f]+"),
}


class Language(NamedTuple):
    name: str
    telling: list[str]  # the commonest function words
    function_words: list[str]


@cache
def _languages() -> dict[str, Language]:
    text = files(__package__).joinpath("function_words.txt").read_text("utf-8")
    found = {}
    for code, name, lists in re.findall(r"^(\w\w) (\w+): (.*(?:\n .*)*)", text, re.MULTILINE):
        telling, others = (words.split() for words in normalise(lists).split("|"))
        found[code] = Language(name, telling, telling + others)
    return found


def code_of(language: str) -> str:
    for code, known in _languages().items():
        if language.lower() in (code, known.name.lower()):
            return code
    codes = ", ".join(_languages())
    raise InputError(f"There are no stop words for {language!r}. The languages are: {codes}.")


def name_of(code: str) -> str:
    return _languages()[code].name if code in _languages() else code


def names_of(codes: Sequence[str]) -> str:
    """As in "English, French and German"."""
    names = list(map(name_of, codes))
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def stemmer(codes: Sequence[str]) -> Callable[[list[str]], list[str]]:
    """That of the first language that has one."""
    for code in codes:
        with suppress(KeyError):
            return Stemmer.Stemmer(code, 0).stemWords  # no cache: each word comes once
    raise InputError(f"There is no stemmer for {names_of(codes)}.")


def with_stop_words(settings: TextSettings, codes: Sequence[str]) -> Vocabulary:
    """A vocabulary that has no terms yet."""
    own_list = () if isinstance(settings.stop_words, str) else settings.stop_words or ()
    kept = {as_written(word, settings) for word in settings.keep_words}
    dropped = {as_written(word, settings) for word in (*own_list, *settings.drop_words)} - kept
    listed_in: dict[str, int] = {}
    tells: dict[str, int] = {}
    for bit, code in enumerate(codes if settings.lists_function_words else ()):
        language = _languages()[code]
        for masks, words in (listed_in, language.function_words), (tells, language.telling):
            for word in words:
                masks[word] = masks.get(word, 0) | 1 << bit
    words = sorted(listed_in.keys() - kept - dropped)
    return Vocabulary(
        settings,
        list(codes),
        sorted(dropped.union(words)),
        function_words=words,
        listed_in=np.array([listed_in[word] for word in words], np.uint64),
        tells=np.array([tells.get(word, 0) for word in words], np.uint64),
    )


class StopMasks(NamedTuple):
    """For each word, a bit for each language."""

    listed_in: ndarray
    tells: ndarray


def _beyond_ascii(words: list[str]) -> ndarray:
    return ~np.fromiter(map(str.isascii, words), np.bool_, len(words))


def stop_masks(words: list[str], vocabulary: Vocabulary) -> StopMasks:
    rows = np.fromiter(map(vocabulary.stop_rows.get, words, repeat(-1)), np.int64, len(words))
    nothing = np.zeros(1, np.uint64)
    masks = StopMasks(
        np.concatenate([vocabulary.listed_in, ~nothing, nothing])[rows],
        np.concatenate([vocabulary.tells, nothing, nothing])[rows],
    )
    if vocabulary.function_words and PARTICLES.keys() & vocabulary.languages:
        kept = vocabulary.settings.keep_words
        foreign = np.flatnonzero(_beyond_ascii(words)).tolist()
        for code in PARTICLES.keys() & vocabulary.languages:
            matches = PARTICLES[code].fullmatch
            particles = [at for at in foreign if matches(words[at]) and words[at] not in kept]
            for mask in masks:
                mask[particles] |= np.uint64(1 << vocabulary.languages.index(code))
    return masks


@kernel
def _count_hits(
    stream: ndarray, starts: ndarray, ends: ndarray, masks: ndarray, hits: ndarray
) -> None:
    for document in range(len(starts)):
        for at in range(starts[document], ends[document]):
            mask = masks[uint32(stream[uint64(at)])]
            while mask and trailing_zeros(mask) < hits.shape[1]:
                hits[document, trailing_zeros(mask)] += 1
                mask &= mask - uint64(1)


def _hits(tokens: Tokens, masks: ndarray, languages: int) -> ndarray:
    """Documents x languages: how many tokens have that language's bit, and not all bits."""
    hits = np.zeros((len(tokens.starts), languages), np.int32)
    _count_hits(tokens.stream, tokens.starts, tokens.ends, masks * (~masks != 0), hits)
    return hits


def of_documents(tokens: Tokens, masks: StopMasks, codes: list[str]) -> ndarray:
    """A bit for each language that a document is in: its likeliest, and any that it quotes."""
    languages = len(codes)
    if languages < 2:
        return np.ones(len(tokens.starts), np.uint64)
    # A lone "war" or "son" may well be English, but a lone "für" or "что" is not.
    tells = np.where(_beyond_ascii(tokens.words), masks.listed_in, masks.tells)
    scores = _hits(tokens, masks.listed_in, languages)
    scores += TELLING_WEIGHT * _hits(tokens, tells, languages)
    likeliest = scores.argmax(axis=1)
    if "en" in codes:
        likeliest[scores.max(axis=1) <= 1] = codes.index("en")
    spoken = _hits(tokens, tells * (np.bitwise_count(masks.listed_in) == 1), languages) >= 2
    spoken[np.arange(len(spoken)), likeliest] = True
    return spoken @ (np.uint64(1) << np.arange(languages, dtype=np.uint64))


@cache
def _all_languages() -> Vocabulary:
    return with_stop_words(TextSettings(), ["en", *sorted(_languages().keys() - {"en"})])


def detect(tokens: Tokens) -> list[str]:
    """The languages whose function words fill a fair share of the documents, commonest first."""
    codes = _all_languages().languages
    starts = tokens.starts[:SAMPLED_DOCUMENTS]
    ends = np.minimum(tokens.ends[:SAMPLED_DOCUMENTS], starts + SAMPLED_TOKENS)
    openings = replace(tokens, starts=starts, ends=ends)
    masks = stop_masks(tokens.words, _all_languages())
    hits = _hits(openings, masks.listed_in, len(codes))
    telling = _hits(openings, masks.tells, len(codes))
    # Pairs of characters straddle words, so fewer of them are function words.
    shares = np.where(np.isin(codes, UNSPACED), LEAST_TOKEN_SHARE / 3, LEAST_TOKEN_SHARE)
    enough = np.maximum(2, (ends - starts)[:, None] * shares)
    scores = hits + TELLING_WEIGHT * telling
    likeliest = scores.argmax(axis=1)
    at = np.arange(len(scores)), likeliest
    voters = (hits[at] >= enough[at]) & (telling[at] > 0)
    votes = np.bincount(likeliest[voters], minlength=len(codes))

    # Neighbouring languages share many words: a further one must read its documents far better.
    chosen: list[int] = []
    for language in np.argsort(-votes, kind="stable")[: np.count_nonzero(votes)]:
        theirs = scores[voters & (likeliest == language)]
        best_so_far = theirs[:, chosen].max(axis=1, initial=0)
        clear = np.count_nonzero(theirs[:, language] >= 1.5 * best_so_far + 3)
        if clear >= LEAST_DOCUMENT_SHARE * len(scores):
            chosen.append(language)
    return [codes[language] for language in chosen] or ["en"]
