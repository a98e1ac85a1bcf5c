"""Stop words, stems, and the guess at which languages a corpus is in."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from importlib.resources import files

import numpy as np
import Stemmer
import stopwordsiso

from dyadica.messages import InputError
from dyadica.text.tokens import Tokens, normalise

NAMES = {
    "arabic": "ar", "bengali": "bn", "bulgarian": "bg", "catalan": "ca", "chinese": "zh",
    "croatian": "hr", "czech": "cs", "danish": "da", "dutch": "nl", "english": "en",
    "finnish": "fi", "french": "fr", "german": "de", "greek": "el", "hebrew": "he", "hindi": "hi",
    "hungarian": "hu", "indonesian": "id", "italian": "it", "japanese": "ja", "korean": "ko",
    "norwegian": "no", "persian": "fa", "polish": "pl", "portuguese": "pt", "romanian": "ro",
    "russian": "ru", "spanish": "es", "swedish": "sv", "thai": "th", "turkish": "tr",
    "ukrainian": "uk", "vietnamese": "vi",
}  # fmt: skip
SAMPLED_DOCUMENTS, SAMPLED_TOKENS = 400, 100
LEAST_DOCUMENT_SHARE, LEAST_TOKEN_SHARE = 0.02, 0.15
# Pairs of characters that hold a Chinese particle, or nothing but Japanese grammar.
_PARTICLES = re.compile("[的了是].?|.[的了是]|[\u3040-\u309f]+")


def code_of(language: str) -> str:
    code = NAMES.get(language.lower(), language.lower())
    if not stopwordsiso.has_lang(code):
        known = ", ".join(sorted(stopwordsiso.langs()))
        raise InputError(f"There are no stop words for {language!r}. The languages are: {known}.")
    return code


def name_of(code: str) -> str:
    return next((name.title() for name in NAMES if NAMES[name] == code), code)


@cache
def stop_words(code: str) -> frozenset[str]:
    if code == "en":  # the ISO list would drop "computer", "shell", "ai", "uk" and "research"
        return frozenset(files(__package__).joinpath("english.txt").read_text("utf-8").split())
    return frozenset(normalise("\n".join(stopwordsiso.stopwords(code))).split("\n"))


def stop_words_among(words: Iterable[str], codes: Sequence[str]) -> set[str]:
    """The languages' stop words, and those of these words that are only grammar."""
    listed = set().union(*map(stop_words, codes))
    return listed | set(filter(_PARTICLES.fullmatch, words) if {"zh", "ja"} & {*codes} else ())


def detect(tokens: Tokens) -> list[str]:
    """The languages whose stop words fill a fair share of the documents, commonest first."""
    picked = np.unique(np.linspace(0, len(tokens.starts) - 1, SAMPLED_DOCUMENTS).astype(int))
    samples = [
        [tokens.words[n] for n in tokens.stream[start:end][:SAMPLED_TOKENS].tolist()]
        for start, end in zip(tokens.starts[picked], tokens.ends[picked], strict=True)
    ]
    english = stop_words("en")
    foreign = [words for words in samples if sum(map(english.__contains__, words)) < len(words) / 3]
    votes = {"en": len(samples) - len(foreign)}
    seen = set().union(*foreign)
    codes = ["en", *sorted(stopwordsiso.langs() - {"en"})] if foreign else []
    lists = {code: stop_words_among(seen, [code]) & seen for code in codes}
    for words in map(set, foreign):
        hits = {code: len(words & listed) for code, listed in lists.items()}
        best = max(hits, key=hits.__getitem__)
        # Pairs of characters straddle words, so fewer of them are stop words.
        share = LEAST_TOKEN_SHARE / (3 if best in ("zh", "ja", "th") else 1)
        if hits[best] >= max(2, share * len(words)):
            votes[best] = votes.get(best, 0) + 1
    common = [code for code in votes if votes[code] >= LEAST_DOCUMENT_SHARE * len(samples)]
    # Short texts are mistaken for a neighbouring language now and then: those need more votes.
    common = [
        code
        for code in common
        if not any(
            votes[other] > 4 * votes[code]
            and len(lists.get(code, set()) & lists.get(other, set())) > len(lists.get(code, ())) / 3
            for other in common
        )
    ]
    return sorted(common, key=lambda code: -votes[code]) or ["en"]


def stemmer(code: str) -> Callable[[list[str]], list[str]]:
    try:
        return Stemmer.Stemmer(code).stemWords
    except KeyError:
        raise InputError(f"There is no stemmer for {name_of(code)}.") from None
