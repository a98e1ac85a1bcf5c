"""Undo what formatting did to a text: tags, entities, colour codes and words broken over lines."""

import html
import re
from collections.abc import Callable

import numpy as np
from numpy import ndarray, uint64

from dyadica.engine.cpu.compiler import kernel

# Letters beyond ASCII are read as UNKNOWN, which lies below the other letters.
LESS, AMPERSAND, HASH, BANG, BRACKET, SLASH = map(np.uint8, b"<&#![/")
UNDERSCORE, SMALL_X, ESCAPE, DASH, BLANK, UNKNOWN = map(np.uint8, b"_x\x1b- ?")

# A terminal's control sequences, and a spreadsheet's escapes for control characters.
_CONTROL = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\([0B])")
_ESCAPE = re.compile("_x00[01][0-9A-F]_")
_ENTITY = re.compile(
    r"&(?:amp;){0,3}(?:#\d{1,7};|#[xX][0-9a-fA-F]{1,6};|\w{2,32};|(?:amp|nbsp|quot)\b)"
)
_HIDDEN = re.compile(
    r"<(?is:(script|style)\b[^<>]*>(?:(?!</?\1\b).)*+</\1>|!--(?:(?!<!--|-->).)*+-->"
    r"|(?:!doctype|\?xml)\b[^<>]*>)"
)
# No tag can be without one of these, which spares most texts that have brackets a closer look.
_OPENING = re.compile(r"<(?:[/!?]|(?i:[bh]r|p|li|wbr)\s*>|[a-zA-Z][^<>=]*+(?:=|(?<=/)>))")
_TAG = re.compile(r"(<(/?)([a-zA-Z][\w:-]*+)(\s[^<>]*+|/)?>)")
_FORUM_TAG = re.compile(r"(\[(/?)([a-zA-Z]++)([= ][^\[\]\n]*+)?\])")
_ATTRIBUTES = re.compile(r"\s+(?:[\w:-]+\s+){0,3}[\w:-]+=[^=]")
_UNPAIRED = {"br", "hr", "p", "li", "wbr"}
_INLINE = {"a", "b", "i", "u", "em", "strong", "span", "font", "code", "url"}

# Halves that touch a digit, a symbol or another hyphen are parts of something longer.
_BROKEN = re.compile(r"-(?<=[^\W\d_]{2}-)[ \t]*\r?[\n\f]\f?[ \t]*([^\W\d_]{2,}+)(?![\w#$%&+=@-])")
_LAST_WORD = re.compile(r"(?<![\w#$%&+=@-])[^\W\d_]++\Z")
_SOFT_BREAK = re.compile(r"\xad[ \t]*\r?[\n\f]\f?[ \t]*")
LONGEST_HALF = 40
NEARBY_CHARACTERS = 2000
_COMPOUNDING = {"self", "well", "non", "half", "long", "short", "high", "low", "semi", "vice"}


def _decoded(entity: str) -> str:
    """Exports often escape twice, as in "&amp;lt;"."""
    name = entity[1:]
    while name.startswith("amp;") and name != "amp;":
        name = name.removeprefix("amp;")
    characters = html.unescape("&" + name)
    # An unknown name stays, although it may begin with a known one: "&copyright;".
    return characters if len(characters) <= 2 else entity


def _tags_in(text: str, pattern: re.Pattern[str]) -> dict[str, str]:
    """Each tag's replacement. Brackets alone make none: they also hold tickers and `List<T>`."""
    found = set(pattern.findall(text))
    closed = {name.lower() for _, slash, name, _ in found if slash}
    return {
        tag: " " if name.lower() in _INLINE else "\n"
        for tag, _, name, rest in found
        if name.lower() in closed or (pattern is _TAG and _stands_alone(name, rest))
    }


def _stands_alone(name: str, rest: str) -> bool:
    unpaired = name.lower() in _UNPAIRED and not rest.strip()
    return unpaired or rest.endswith("/") or _ATTRIBUTES.match(rest) is not None


def without_markup(text: str, undone: list[str]) -> str:
    """Adds what it replaces to `undone`."""

    def replaced(pattern: re.Pattern[str], replacement_of: Callable[[str], str]) -> str:
        def replace(match: re.Match[str]) -> str:
            if (replacement := replacement_of(match[0])) != match[0]:
                undone.append(match[0])
            return replacement

        return pattern.sub(replace, text)

    if "\x1b" in text:
        text = replaced(_CONTROL, lambda _: "")
    if "_" in text and "_x00" in text:
        text = replaced(_ESCAPE, lambda _: " ")
    if "&" in text:
        text = replaced(_ENTITY, _decoded)
    if "<" in text and _OPENING.search(text):
        text = replaced(_HIDDEN, lambda _: " ")
        if tags := _tags_in(text, _TAG):
            text = replaced(_TAG, lambda tag: tags.get(tag, tag))
    if "[" in text and "[/" in text and (tags := _tags_in(text, _FORUM_TAG)):
        text = replaced(_FORUM_TAG, lambda tag: tags.get(tag, tag))
    return text


@kernel
def _find_signs(text: ndarray, bounds: ndarray, signs: ndarray) -> None:
    """Written without branches, so that it reads many bytes at a time."""
    for document in range(len(signs)):
        tagged = broken = False
        for at in range(uint64(bounds[document]), uint64(bounds[document + 1])):
            before = text[at - uint64(1)]
            character = text[at]
            after = text[at + uint64(1)]
            then = text[at + uint64(2)]
            tagged |= (character == AMPERSAND) & ((after > UNKNOWN) | (after == HASH))
            tagged |= (character == LESS) & (
                (after >= UNKNOWN) | (after == SLASH) | (after == BANG)
            )
            tagged |= (character == BRACKET) & (after == SLASH)
            tagged |= (character == UNDERSCORE) & (after == SMALL_X) | (character == ESCAPE)
            line_ends = (after < BLANK) | (after == BLANK) & (then <= BLANK)
            broken |= (character == DASH) & (before >= UNKNOWN) & line_ends
        signs[document, 0] = tagged
        signs[document, 1] = broken


def signs_in(whole: str, bounds: ndarray) -> tuple[list[int], list[int]]:
    """Which of the padded texts between these bounds may have markup, and which broken words."""
    signs = np.empty((len(bounds) - 1, 2), np.bool_)
    _find_signs(np.frombuffer(whole.encode("ascii", "replace"), np.uint8), bounds, signs)
    return np.flatnonzero(signs[:, 0]).tolist(), np.flatnonzero(signs[:, 1]).tolist()


def without_soft_breaks(text: str) -> str:
    return _SOFT_BREAK.sub("", text) if "\xad" in text else text


def _is_compound(first: str, second: str, nearby: str) -> bool:
    """Whether the text around a hyphen shows that it was there before the line broke."""
    if first + second in nearby:
        return False
    first_is_word = len(first) > 3 and f" {first} " in nearby
    return (
        second[0].isupper() != first[-1].isupper()
        or second in ("and", "or")  # as in "medium- and long-term"
        or f"{first}-{second}" in nearby
        or (len(second) > 3 and (first_is_word or first.lower() in _COMPOUNDING))
    )


def with_whole_words(text: str) -> tuple[str, list[str]]:
    """Join the halves of words that a hyphen breaks at a line's end, and list those words."""
    joined = []

    def join(match: re.Match[str]) -> str:
        at = match.start()
        first = _LAST_WORD.search(text, max(at - LONGEST_HALF, 0), at)
        nearby = text[max(at - NEARBY_CHARACTERS, 0) : at + NEARBY_CHARACTERS]
        if first is None or _is_compound(first[0], match[1], nearby):
            return match[0]
        joined.append(f"{first[0]}-{match[1]}")
        return match[1]

    return _BROKEN.sub(join, text), joined
