"""Notes on how text became counts."""

from dyadica.messages.wording.templates import Wording, choice, warning


def _rule(what: str, flag: str) -> Wording:
    """What a rule did. The examples are the user's text."""
    return choice(f"{what}, such as {{examples:quoted}} ({flag}).", public=f"{what}.")


WORDINGS = {
    "markup": _rule("Undid markup in {count:place}", "--keep markup"),
    "hyphens": _rule("Joined {count:word} broken at a line's end", "--keep hyphens"),
    "links": _rule("Left out a link or an e-mail address in {count:place}", "--keep links"),
    "mentions": _rule("Left out {count:mention}", "--keep mentions"),
    "hashtags": _rule(
        "Counted a hashtag only if it is also a plain word, in {count:place}", "--keep hashtags"
    ),
    "encoded": _rule("Left out {count:string} of encoded data", "--keep encoded"),
    "numbers": _rule("Left out {count:number}", "--keep numbers"),
    "boilerplate": _rule(
        "Left out a shared header or footer in {count:document}", "--keep boilerplate"
    ),
    "stop_words": _rule("Left out {count:use} of stop words", "--keep-words, --stop-words none"),
    "stems": _rule("Merged {count:word} with another of the same stem", "--stem"),
    "rare_words": _rule("Left out {count:word} as too rare", "--min-df"),
    "common_words": _rule("Left out {count:word} as too common", "--max-df"),
    "surplus_words": _rule("Left out {count:word} over the limit on terms", "--max-features"),
    "phrases": _rule("Joined {count:pair} of words as phrases", "--phrases"),
    "read_documents": choice("Read {documents:document} with {terms:term}."),
    "read_documents_with_stop_words": choice(
        "Read {documents:document} with {terms:term}, without {languages} stop words.", public=True
    ),
    "streamed_documents": choice(
        "Read {documents:document} ({distinct:,} distinct) with {terms:term}, in {pieces:piece}. "
        "The model will not hold the documents."
    ),
    "streamed_long_documents": choice(
        "Read {documents:document} with {terms:term}, in {pieces:piece}. The model will not hold "
        "the documents."
    ),
    "passages": choice(
        "Cut {documents:document} into {passages:passage} of about {words} words, and fitted to "
        "those (--passages N, --passages none)."
    ),
    "copied_passages": choice(
        "The fit counts repeated passages once; {copies:,} more keep their rows (--keep copies)."
    ),
    "empty_documents": warning("No usable words, and so no topic, in {documents:document}."),
    "copies": choice(
        "The fit counts repeated documents once; {copies:,} more keep their rows, such as "
        "{examples:quoted} (--keep copies).",
        public="The fit counts repeated documents once; {copies:,} more keep their rows.",
    ),
    "filler": choice(
        "Listed {count:word} last, as filler that all groups use alike: {words:quoted} "
        "(--keep filler).",
        public="Listed {count:word} last, as filler that all groups use alike.",
    ),
    "unknown_words": warning("Passed over {words:word} that the model does not know."),
}
