"""The stretch of each text that says most about its topic or cluster, in whole words."""

import numpy as np
import polars as pl

from dyadica.io.documents.corpus import EXCERPT_CHARACTERS
from dyadica.io.tabular.contents import as_text
from dyadica.report.uses import Uses
from dyadica.tasks.base import needed
from dyadica.tasks.documents.state import DocumentState

MOST_SHOWN, LONGEST_TEXT = 2 * EXCERPT_CHARACTERS, 20_000
SENTENCE_BONUS = 1.3  # for a stretch that starts where a sentence does
# Also one that the end of an excerpt cuts short. A mention, such as @shop, has nothing before it.
ADDRESS = r"[\w.%+'=-]+[@\uff20][\w.-]*…?"
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_PIECE = rf"(?:(?:[{_UNSPACED}]\p{{M}}*){{1,2}}[。！？]?|[^\s{_UNSPACED}]{{1,60}})\s?"


def masked(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all(ADDRESS, "[e-mail]")


def _written(state: DocumentState, rows: np.ndarray) -> pl.DataFrame:
    """Each row's `text` after its title, and whether that `goes_on`. Format 1 has only a start."""
    store = needed(state.store)
    table, text = store.row_table[rows], pl.col("text")
    written = as_text(table["excerpt"] if store.written is None else store.written.gather(rows))
    most = EXCERPT_CHARACTERS if store.written is None else LONGEST_TEXT
    goes_on = text.str.len_chars() >= most
    whole_words = text.str.head(most).str.replace(r"\s\S{0,60}$", "")
    title = pl.col("title").cast(pl.String).fill_null("") if "title" in table else pl.lit("")
    rest = text.str.strip_prefix(title)
    return (
        table.with_columns(text=written.fill_null("").str.strip_chars())
        .with_columns(goes_on=goes_on, text=pl.when(goes_on).then(whole_words).otherwise(text))
        .select(
            "goes_on",
            text=masked(pl.when(rest.str.contains(r"^(\s|$)")).then(rest).otherwise(text))
            .str.normalize("NFC")
            .str.replace_all(r"\s*\n\s*", "\n")
            .str.replace_all(r"\s\s+|[^\S\n ]", " ")
            .str.strip_chars(),
        )
    )


def terms_of(state: DocumentState, words: pl.Series) -> np.ndarray:
    """The column that each word in lower case counts in, or -1."""
    from dyadica.text.terms import keys_of

    vocabulary, keys = state.vocabulary, words.to_list()
    keys = keys_of(keys, vocabulary) if vocabulary.settings.stem else keys
    column_of = vocabulary.columns.get
    return np.array([column_of(key, -1) for key in keys], np.int64)


def _read(state: DocumentState, pieces: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each piece's term, and whether it ends a sentence."""
    distinct = pieces.unique()
    at = pieces.cast(pl.Enum(distinct)).to_physical().to_numpy()
    words = distinct.str.to_lowercase().str.replace_all(r"^\W+|\W+$", "")
    return terms_of(state, words)[at], distinct.str.contains(r"[.!?。！？]\W*$").to_numpy()[at]


def _merits(uses: Uses, terms: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """High for a word that the group uses often, and other groups seldom."""
    own = uses.by_group[terms, groups].astype(np.float64) * ((terms >= 0) & (groups >= 0))
    return np.log1p(own) * own / uses.overall[terms].clip(1e-9)


def excerpts(
    state: DocumentState, uses: Uses, rows: np.ndarray, groups: np.ndarray, whole: bool
) -> pl.DataFrame:
    """For each row and its place among the groups: the `excerpt`, and text `before` and `after`.

    Unless `whole`, the three come to at most half of any text that is longer than an excerpt.
    `cuts` has 1 added if the text starts earlier, and 2 if it goes on.
    """
    texts = _written(state, rows)
    # The full stop gives an empty text a piece too, and marks where each text ends.
    pieces = (texts["text"] + " .").str.extract_all(_PIECE)
    counts = pieces.list.len().to_numpy().astype(np.int64)
    pieces = pieces.explode()
    owners = np.repeat(np.arange(len(rows)), counts)
    firsts = np.cumsum(counts) - counts
    lasts = firsts + counts - 1
    starts = np.append(0, pieces.str.len_chars().cast(pl.Int64).cum_sum())[:-1]
    terms, ends_sentence = _read(state, pieces)
    merits = np.append(0, np.cumsum(_merits(uses, terms, groups[owners]).round(3)))

    def piece_at(offsets: np.ndarray) -> np.ndarray:
        return np.searchsorted(starts, offsets, "right") - 1

    ends = np.minimum(piece_at(starts + EXCERPT_CHARACTERS + 1), lasts[owners])
    opens_sentence = np.roll(ends_sentence, 1)
    scores = (merits[ends] - merits[:-1]) * np.where(opens_sentence, SENTENCE_BONUS, 1)
    ranked = pl.DataFrame({"owner": owners, "score": scores.round(2)})
    best = ranked.group_by("owner", maintain_order=True).agg(pl.col("score").arg_max())["score"]
    lengths = starts[lasts] - starts[firsts]
    start = firsts + best.to_numpy() * (lengths > EXCERPT_CHARACTERS + 1)
    end = ends[start]

    first, last = firsts, lasts
    if not whole:
        room = (lengths // 2).clip(EXCERPT_CHARACTERS, MOST_SHOWN)
        spare = (room - (starts[end] - starts[start])).clip(0)
        first = np.searchsorted(starts, starts[start] - spare // 2).clip(firsts)
        last = piece_at(starts[first] + room).clip(end, lasts)
    bounds = [pl.Series(starts[at] - starts[firsts]) for at in (first, start, end, last)]
    parts = {
        name: pl.col("text").str.slice(bounds[at], bounds[at + 1] - bounds[at])
        for at, name in enumerate(("before", "excerpt", "after"))
    }
    cuts = (first > firsts) + 2 * ((last < lasts) | texts["goes_on"].to_numpy())
    return texts.select(**parts, cuts=pl.Series(cuts))
