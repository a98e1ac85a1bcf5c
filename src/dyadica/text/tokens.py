"""Documents to a stream of word numbers.

A word is a run of two or more letters, with their marks, in lower case and Unicode's NFKC form.
Scripts that put no spaces between words give overlapping pairs of characters instead. The settings
may add codes, numbers and contractions.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress, pairwise, repeat
from operator import itemgetter, not_
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from dyadica.engine.threads import parallel_map
from dyadica.messages import InputError
from dyadica.text import hashing
from dyadica.text.characters import markup, scanner
from dyadica.text.characters.kinds import (
    ASIDE,
    IN_HASHTAG,
    JOINED,
    OPENS,
    PADDING,
    character_kinds,
)
from dyadica.text.characters.stretches import (
    ENCODED,
    HASHTAG,
    LINK,
    MENTION,
    erase_odd_runs,
    find_stretches,
)
from dyadica.text.findings import KEPT_EXAMPLES, Findings
from dyadica.text.vocabulary import TextSettings

Documents = Sequence[str] | Sequence[Sequence[str]]
SPAN_CHARACTERS = 1 << 21
# For each kind of stretch: its rule, which is also its note, and the flag that its tokens get.
STRETCHES = {
    LINK: ("links", ASIDE),
    MENTION: ("mentions", ASIDE),
    HASHTAG: ("hashtags", IN_HASHTAG),
    ENCODED: ("encoded", ASIDE),
}


@dataclass(frozen=True)
class Tokens:
    """Document i is the words numbered stream[starts[i]:ends[i]]."""

    words: list[str]
    stream: ndarray
    starts: ndarray
    ends: ndarray
    flags: ndarray  # of each token, as `characters.kinds` names them
    hashes: ndarray  # of each word; model files keep hashes that are made of these
    findings: Findings = field(default_factory=Findings)
    # The words that were broken over two lines, as "govern-ment", each after its document.
    mended: list[tuple[int, str]] = field(default_factory=list)


def normalise(text: str) -> str:
    if text.isascii():
        return text.lower()
    # Soft hyphens go, and Turkish İ must not keep its dot as a mark.
    return unicodedata.normalize("NFKC", text).lower().replace("\xad", "").replace("i\u0307", "i")


def as_written(text: str, settings: TextSettings) -> str:
    """A text, or a word that a user typed, in the form that tokens have."""
    text = normalise(text)
    return text.replace("’", "'") if settings.reads_contractions else text


def _padded(texts: Sequence[str]) -> tuple[str, ndarray]:
    """The texts as one, and where each starts."""
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    return "\n".join(["", *texts, "\n" * PADDING]), np.cumsum(np.append(0, lengths) + 1)


def _repaired(
    texts: Sequence[str], settings: TextSettings, findings: Findings, mended: list[tuple[int, str]]
) -> tuple[str, ndarray]:
    """As `_padded`, without markup or broken words, and normalised where they go beyond ASCII."""
    mends_words = "hyphens" in settings.rules
    tagged: list[int] = []
    broken: list[int] = []
    if mends_words or "markup" in settings.rules:
        whole, bounds = _padded(texts)
        tagged, broken = markup.signs_in(whole, bounds)
        if whole.isascii() and not tagged and not broken:
            return whole, bounds

    texts = list(texts)
    undone: list[str] = []
    for at in tagged if "markup" in settings.rules else ():
        texts[at] = markup.without_markup(texts[at], undone)
    findings.add("markup", len(undone), undone)
    for at in broken if mends_words else ():
        texts[at], words = markup.with_whole_words(texts[at])
        mended += zip(repeat(at), map(normalise, words))
    findings.add("hyphens", len(mended), map(itemgetter(1), mended))
    for at in compress(range(len(texts)), map(not_, map(str.isascii, texts))):
        text = markup.without_soft_breaks(texts[at]) if mends_words else texts[at]
        texts[at] = as_written(text, settings)
    return _padded(texts)


def characters_of(texts: Sequence[str], settings: TextSettings) -> tuple[ndarray, ndarray, ndarray]:
    """The texts as tokens are read from them: code points, each text's start, and their kinds."""
    whole, bounds = _repaired(texts, settings, Findings(), [])
    text = np.array([whole]).view(np.uint32)
    scanner.lower_ascii(text)
    return text, bounds, character_kinds(0 if whole.isascii() else int(text.max()))


def _flagged_stretches(
    whole: str, text: ndarray, kinds: ndarray, settings: TextSettings, findings: Findings
) -> ndarray:
    """The (flag, start, end) of what the rules set apart, as `scanner.scan` takes them."""
    found = np.empty((0, 3), np.int32)
    if "odd_runs" in settings.rules:
        erase_odd_runs(text, kinds)
    elif any(rule in settings.rules for rule, _ in STRETCHES.values()):
        found = find_stretches(text, kinds, "encoded" in settings.rules)
    flagged = np.full((len(found) + 1, 3), (0, len(text), len(text)), np.int32)
    flagged[:-1, 1:] = found[:, 1:]
    for kind, (rule, flag) in STRETCHES.items():
        if len(found) and rule in settings.rules:
            rows = np.flatnonzero(found[:, 0] == kind)
            flagged[rows, 0] = flag
            places = found[rows[:KEPT_EXAMPLES], 1:].tolist()
            findings.add(rule, len(rows), [whole[start:end] for start, end in places])
    return flagged


class _Span(NamedTuple):
    """Consecutive documents, with their own numbers for words."""

    hashes: ndarray
    spellings: ndarray  # the characters of the distinct words, a line each
    lengths: ndarray
    stream: ndarray
    flags: ndarray
    ends: ndarray
    findings: Findings
    mended: list[tuple[int, str]]


def _spellings(text: ndarray, places: ndarray) -> ndarray:
    lines = np.empty(int((places[:, 1] - places[:, 0]).sum()) + len(places), np.uint32)
    scanner.spell(text, places, lines)
    return lines


def _scan_span(texts: Sequence[str], settings: TextSettings) -> _Span:
    findings = Findings()
    mended: list[tuple[int, str]] = []
    whole, bounds = _repaired(texts, settings, findings, mended)
    text = np.array([whole]).view(np.uint32)
    eights = scanner.lower_ascii(text)
    kinds = character_kinds(0 if whole.isascii() else int(text.max()))
    stretches = _flagged_stretches(whole, text, kinds, settings, findings)

    switches = settings.codes, settings.reads_contractions, "odd_runs" in settings.rules
    stream = np.empty(len(text), np.int32)
    flags = np.empty(len(text), np.uint8)
    ends = np.empty(len(texts), np.int64)
    capacity = 1 << max(8, len(text).bit_length() - 5)
    while True:
        hashes = np.empty(capacity, np.uint64)
        places = np.empty((capacity, 2), np.int64)
        words = np.zeros(4 * capacity, np.int32), hashes, places
        found = scanner.scan(
            text, eights, bounds, kinds, stretches, switches, words, (stream, flags, ends)
        )
        if found >= 0:
            break
        capacity *= 4
    return _Span(
        hashes[:found].copy(),
        _spellings(text, places[:found]),
        places[:found, 1] - places[:found, 0],
        stream[: ends[-1]].copy(),
        flags[: ends[-1]].copy(),
        ends,
        findings,
        mended,
    )


def _words_of(spans: list[_Span], chosen: ndarray) -> list[str]:
    """Those at these places among all the spans' words."""
    lengths = np.concatenate([span.lengths for span in spans])
    ends = (np.cumsum(lengths + 1) - 1)[chosen]
    places = np.column_stack([ends - lengths[chosen], ends])
    lines = _spellings(np.concatenate([span.spellings for span in spans]), places)
    return str(lines.data, "utf-32-le").split("\n")[:-1]


def spans_of(texts: Sequence[str]) -> list[tuple[int, int]]:
    """Ranges of the texts that are each a fair task for a thread."""
    if len(texts) == 1:
        return [(0, 1)]
    reach = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 1)
    cuts = np.searchsorted(reach, np.arange(SPAN_CHARACTERS, reach[-1], SPAN_CHARACTERS))
    return list(pairwise(sorted({0, *cuts.tolist(), len(texts)})))


def _tokens_of_span(span: _Span) -> Tokens:
    """A lone span's numbers for words are already the final ones."""
    words = str(span.spellings.data, "utf-32-le").split("\n")[:-1]
    starts = np.concatenate([[0], span.ends[:-1]])
    return Tokens(
        words, span.stream, starts, span.ends, span.flags, span.hashes, span.findings, span.mended
    )


def _tokenise(texts: Sequence[str], settings: TextSettings) -> Tokens:
    """Words are told apart by a 64-bit hash: among ten million, 3 in a million that two clash."""
    limits = spans_of(texts)
    if len(limits) == 1:
        return _tokens_of_span(_scan_span(texts, settings))
    spans = parallel_map(lambda span: _scan_span(texts[span[0] : span[1]], settings), limits)

    hashes = np.concatenate([span.hashes for span in spans])
    numbers, firsts = scanner.numbered(hashes)
    words = _words_of(spans, firsts)
    stream = np.empty(sum(len(span.stream) for span in spans), np.int32)
    findings = Findings()
    ends = []
    first_word = first_token = 0
    for span in spans:
        scanner.renumber(span.stream, numbers[first_word:], stream[first_token:])
        findings.include(span.findings)
        ends.append(span.ends + first_token)
        first_word += len(span.hashes)
        first_token += len(span.stream)
    offsets = np.concatenate([[0], *ends])
    flags = np.concatenate([span.flags for span in spans])
    mended = [
        (first + at, word)
        for (first, _), span in zip(limits, spans, strict=True)
        for at, word in span.mended
    ]
    return Tokens(words, stream, offsets[:-1], offsets[1:], flags, hashes[firsts], findings, mended)


def _from_lists(documents: Sequence[Sequence[str]]) -> Tokens:
    """Take ready-made tokens as they are."""
    numbers: dict[str, int] = {}
    stream = np.array(
        [numbers.setdefault(word, len(numbers)) for document in documents for word in document],
        np.int32,
    )
    offsets = np.cumsum([0, *map(len, documents)])
    flags = np.full(len(stream) + 1, JOINED, np.uint8)
    flags[offsets] = OPENS
    words = [str(word) for word in numbers]
    return Tokens(words, stream, offsets[:-1], offsets[1:], flags[:-1], hashing.of_strings(words))


def are_strings(documents: Documents) -> bool:
    """Whether documents are strings or lists of tokens. Anything else is refused."""
    if len(documents) == 0:
        raise InputError("There are no documents.")
    if all(map(isinstance, documents, repeat(str))):
        return True
    for place, document in enumerate(documents):
        if not isinstance(document, list | tuple | np.ndarray):
            raise InputError(
                "Documents must be all strings or all lists of tokens; "
                f"number {place} is of type {type(document).__name__}."
            )
    return False


def tokens_of(documents: Documents, settings: TextSettings) -> Tokens:
    """Every word in order, with stop words, numbers, and those of links and mentions."""
    if are_strings(documents):
        return _tokenise(documents, settings)  # type: ignore[arg-type]
    return _from_lists(documents)
