"""The phrases that a query puts in quotation marks, as people type those."""

import re
from functools import cache
from typing import NamedTuple

# Words outside the marks: a few are keywords, more may be a sentence, and many are a document.
FEW_FREE_WORDS, MOST_FREE_WORDS = 3, 12
LONGEST_SURE_PHRASE = 12  # words; a longer one may be a document that was pasted with its marks

_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_LETTER = rf"[^\W{_UNSPACED}]"  # or a digit, of a script that has spaces
# Patterns with those ranges are slow to compile, so each waits until a query has a mark.
_WORD = rf"[{_UNSPACED}]{{1,2}}|{_LETTER}[^\s{_UNSPACED}]*"
_SENTENCE_END = re.compile(r"[.!](?:\s|$)|[。\n]")
_DOUBLE = '"\uff02“”„‟'  # keyboards and autocorrection mix these freely
_SINGLE = "'\u2018\u2019\u201a"
_CLOSERS = dict.fromkeys(_DOUBLE, _DOUBLE) | dict.fromkeys(_SINGLE.replace("\u2019", ""), _SINGLE)
_CLOSERS |= {"«": "»", "»": "«»", "\u2039": "\u203a", "\u203a": "\u2039"}
_CLOSERS |= {"「": "」", "『": "』", "〝": "〞〟"}
_MARK = re.compile(f"[{''.join(_CLOSERS)}]")
# A mark after a letter or a digit is an apostrophe or an inch; one before a letter closes nothing.
_OPENER = rf"(?<!{_LETTER}){_MARK.pattern}|[«„「『〝]"
_CLOSER = {
    opener: f"[{closers}](?!{_LETTER})|(?<!{_LETTER})[{closers}]"
    for opener, closers in _CLOSERS.items()
}
_compiled = cache(re.compile)


class Quoted(NamedTuple):
    phrases: tuple[str, ...] = ()
    is_sure: bool = True  # if not, and no document has them, they count as their words
    is_pasted: bool = False  # the text is a document that quotes something, and has no `phrases`


def _words(text: str) -> int:
    return len(_compiled(_WORD).findall(text))


def _closer(text: str, start: int) -> int | None:
    """Where the mark at `start` is closed. The first mark of `"27" monitor"` is an inch."""
    closers = _compiled(_CLOSER[text[start]])
    if (found := closers.search(text, start + 1)) is None:
        return None
    while text[found.start() - 1].isdigit() and (later := closers.search(text, found.end())):
        before = text[later.start() - 1]
        if before.isspace() or before.isdigit() or text[later.end() : later.end() + 1].isalnum():
            break
        found = later
    return found.start()


def quoted_in(text: str) -> Quoted:
    """An unclosed mark reaches to the end. Single marks count round two words or more."""
    if not _MARK.search(text):
        return Quoted()
    phrases: list[str] = []
    free = []
    unclosed = set()  # marks that nothing further on closes
    is_sure = True
    done = at = 0
    while (opener := _compiled(_OPENER).search(text, at)) and len(phrases) <= MOST_FREE_WORDS:
        start, at = opener.span()
        is_single = opener[0] in _SINGLE
        if is_single and not text[at : at + 1].isalpha():
            continue
        end = None if opener[0] in unclosed else _closer(text, start)
        if end is None and (is_single or not text[at : at + 1].isalnum()):
            unclosed.add(opener[0])
            continue
        phrase = text[at:end]
        words = _words(phrase)
        at = len(text) if end is None else end + 1
        if words > is_single:
            phrases.append(phrase.strip())
            free.append(text[done:start])
            done = at
            is_sure &= end is not None and not is_single and words <= LONGEST_SURE_PHRASE
    if not phrases:
        return Quoted()
    rest = " ".join([*free, text[done:]]).strip()
    if (words := _words(rest)) > FEW_FREE_WORDS:
        is_speech = any(one[-1] in ".!。" or _words(one) > LONGEST_SURE_PHRASE for one in phrases)
        if words > MOST_FREE_WORDS or is_speech or _SENTENCE_END.search(rest):
            return Quoted(is_pasted=True)
        is_sure = False
    return Quoted(tuple(dict.fromkeys(phrases)), is_sure)
