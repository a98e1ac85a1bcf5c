"""From every word of a text to those that a model counts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy import ndarray, uint32, uint64

from dyadica.engine.cpu.compiler import kernel
from dyadica.text import boilerplate, languages
from dyadica.text.characters.kinds import ASIDE, JOINED, NUMBER, OPENS, OVERLONG
from dyadica.text.findings import Findings
from dyadica.text.tokens import Tokens, as_written
from dyadica.text.vocabulary import TextSettings, Vocabulary


@dataclass(frozen=True)
class Candidates:
    """Tokens whose stream has -1 in place of each stop word, and what each word is looked up by."""

    tokens: Tokens
    keys: list[str]


@kernel
def _leave_out(
    tokens: tuple[ndarray, ndarray, ndarray],
    unwanted: int,
    kept_words: ndarray,
    out: tuple[ndarray, ndarray, ndarray],
    uses: ndarray,
) -> None:
    """`uses` counts the numbers and the overlong words that go."""
    stream, flags, ends = tokens
    new_stream, new_flags, new_ends = out
    at = count = 0
    gap = False
    opens = 0
    for document in range(len(ends)):
        while at < ends[document]:
            word = stream[uint64(at)]
            flag = flags[uint64(at)]
            at += 1
            if flag & unwanted and (flag & ASIDE or not kept_words[word]):
                uses[int(flag & NUMBER == 0), word] += flag & ASIDE == 0
                opens |= flag & OPENS
                gap = True
                continue
            new_stream[uint64(count)] = word
            new_flags[uint64(count)] = flag & ~JOINED | opens if gap else flag
            count += 1
            gap = False
            opens = 0
        new_ends[document] = count


def prose_of(tokens: Tokens, settings: TextSettings) -> Tokens:
    """A copy without links, mentions, encoded data and bare numbers."""
    unwanted = ASIDE
    unwanted |= NUMBER if "numbers" in settings.rules else 0
    unwanted |= OVERLONG if "encoded" in settings.rules else 0
    kept_words = np.zeros(len(tokens.words), np.bool_)
    if kept := {as_written(word, settings) for word in settings.keep_words}:
        kept_words[:] = list(map(kept.__contains__, tokens.words))
    stream, flags, ends = map(np.empty_like, (tokens.stream, tokens.flags, tokens.ends))
    uses = np.zeros((2, len(tokens.words)), np.int64)
    given = tokens.stream, tokens.flags, tokens.ends
    _leave_out(given, unwanted, kept_words, (stream, flags, ends), uses)

    findings = Findings()
    findings.include(tokens.findings)
    for kind, left_out in zip(("numbers", "encoded"), uses, strict=True):
        findings.add_uses(kind, tokens.words, left_out)
    used = slice(ends[-1])
    starts = np.append(0, ends[:-1])
    return Tokens(tokens.words, stream[used], starts, ends, flags[used], tokens.hashes, findings)


@kernel
def _stop(
    stream: ndarray, ends: ndarray, spoken: ndarray, listed_in: ndarray, uses: ndarray
) -> None:
    at = 0
    for document in range(len(ends)):
        while at < ends[document]:
            word = stream[uint64(at)]
            stopped = listed_in[uint32(word)] & spoken[document] != 0
            uses[uint32(word)] += stopped
            stream[uint64(at)] = -1 if stopped else word
            at += 1


def candidates_of(tokens: Tokens, vocabulary: Vocabulary) -> Candidates:
    settings = vocabulary.settings
    prose = prose_of(tokens, settings)
    body = boilerplate.strip(prose, vocabulary.boilerplate, settings.edition)

    masks = languages.stop_masks(prose.words, vocabulary)
    listed = vocabulary.languages if vocabulary.function_words else []
    spoken = languages.of_documents(body, masks, listed)
    uses = np.zeros(len(prose.words), np.int64)
    _stop(prose.stream, prose.ends, spoken, masks.listed_in, uses)
    body.findings.add_uses("stop_words", prose.words, uses)
    return Candidates(body, stems_of(prose.words, vocabulary))


def stems_of(words: list[str], vocabulary: Vocabulary) -> list[str]:
    return languages.stemmer(vocabulary.languages)(words) if vocabulary.settings.stem else words


def keys_of(terms: Sequence[str], vocabulary: Vocabulary) -> list[str]:
    """What words or phrases, as a user types them, are looked up by."""
    settings = vocabulary.settings
    stem = languages.stemmer(vocabulary.languages) if settings.stem else list
    known = {} if settings.stem else vocabulary.columns  # ready-made tokens keep their case
    return [
        term if term in known else " ".join(stem(as_written(term, settings).split()))
        for term in terms
    ]
