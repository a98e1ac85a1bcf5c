"""A collection of documents as counts, with their ids."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.io import files
from dyadica.io.documents.formats import PLAIN, is_document, read_document
from dyadica.io.forks import check_not_forked
from dyadica.io.sources import Skipped, gather
from dyadica.io.tabular import columns, delimited, tables
from dyadica.io.tabular.dates import looks_like_time
from dyadica.messages import (
    InputError,
    LimitError,
    Notes,
    counted,
    listing,
    recording,
    say,
)
from dyadica.text.vocabulary import TextSettings, Vocabulary
from dyadica.text.words import WordCounts

EXCERPT_CHARACTERS = 300
MOST_DOCUMENT_BYTES = 1 << 28


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Documents x terms. `documents` has `id`, `excerpt`, and any of `title`, `date`, `label`."""

    documents: pl.DataFrame
    vocabulary: Vocabulary
    matrix: Sparse
    notes: Notes = field(default_factory=Notes)  # what reading chose and left out
    texts: pl.Series | None = None  # whole, or as the lists of tokens that were given
    words: WordCounts | None = None
    digests: np.ndarray | None = None  # of the texts, which tell copies

    def of_rows(self, rows: np.ndarray) -> "Corpus":
        digests = None if self.digests is None else self.digests[rows]
        return Corpus(self.documents[rows], self.vocabulary, self.matrix[rows], digests=digests)

    @property
    def ids(self) -> list[Any]:
        return self.documents["id"].to_list()

    @property
    def terms(self) -> list[str]:
        return self.vocabulary.terms

    @property
    def counts(self) -> Any:
        """A SciPy CSR array of float32."""
        return self.matrix.to_scipy().copy()

    def __len__(self) -> int:
        return self.documents.height

    def __repr__(self) -> str:
        return f"Corpus({counted(len(self), 'document')}, {counted(len(self.terms), 'term')})"


@dataclass(frozen=True)
class DocumentOptions:
    text_col: str | Sequence[str] | None = None
    id_col: str | None = None
    title_col: str | None = None
    date_col: str | None = None
    label_col: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None

    @property
    def text_columns(self) -> list[str]:
        given = self.text_col
        return [] if given is None else [given] if isinstance(given, str | int) else list(given)

    @property
    def roles(self) -> dict[str, str | None]:
        return {role: getattr(self, f"{role}_col") for role in ("id", "title", "date", "label")}

    @property
    def table_options(self) -> tables.TableOptions:
        names = [str(name) for name in (*self.text_columns, *self.roles.values()) if name]
        return tables.TableOptions(self.encoding, self.header, names)


def _text_by_content(table: pl.DataFrame, taken: Iterable[str | None]) -> str | None:
    free = table.drop(name for name in set(taken) if name).select(pl.col(pl.String)).head(2000)
    letters = {c.name: float(c.str.count_matches(r"\p{L}").sum() or 0) for c in free}
    wordy = [name for name in letters if letters[name] > max(letters.values()) / 2]
    if len(wordy) > 1:
        raise InputError(
            f"The text could be in any of {listing(wordy)}. "
            f"Choose with {columns.choose_with('text')}."
        )
    return wordy[0] if wordy else None


def roles_in(
    table: pl.DataFrame, options: DocumentOptions
) -> tuple[list[str], dict[str, str | None]]:
    """The columns whose words count, and the column for each other role."""
    texts = [columns.find(table, "text", name) for name in options.text_columns]
    describing = table.drop(name for name in texts if name and name not in options.roles.values())
    found = columns.find_all(table if any(options.roles.values()) else describing, options.roles)
    if options.title_col is None and columns.plain(found["title"]).endswith("name"):
        found["title"] = None  # a person's name is no part of what they wrote
    if not texts:
        body = columns.find(table, "text", None, found.values())
        body = body or _text_by_content(table, found.values())
        tokens = body is not None and table.schema[body].is_nested()
        texts = [None if tokens else found["title"], body]
    if not any(texts):
        raise InputError(
            f"Found no text among the columns {listing(table.columns)}. "
            f"Choose with {columns.choose_with('text')}."
        )
    spare = [name for name in table.columns if name not in (*texts, *found.values())]
    if found["date"] is None and options.date_col is None:
        dated = (n for n in spare if not tables.is_numeric(table[n]) and looks_like_time(table[n]))
        found["date"] = next(dated, None)
    if found["id"] in (None, "index") and options.id_col is None:
        # Columns such as review_id, or the first of a table without a header.
        names = [
            n for n in spare if n != found["date"] and (columns.plain(n).endswith("id") or n == "1")
        ]
        unique = (n for n in names if table[n].is_unique().all() and not table[n].has_nulls())
        found["id"] = next(unique, found["id"])
    return [name for name in texts if name], found


def documents_in(
    parts: dict[Path, pl.DataFrame], options: DocumentOptions, from_frame: bool
) -> pl.DataFrame:
    table = tables.concatenate(parts)
    texts, found = roles_in(table, options)
    tables.check_shared(parts, [texts[-1], found["id"]])
    columns.say_roles({"text": " + ".join(texts)} | found)
    if table.schema[texts[0]] == pl.List(pl.String) and len(texts) == 1:
        text = pl.col(texts[0]).fill_null([]).list.drop_nulls()
    elif any(table.schema[name].is_nested() for name in texts):
        raise InputError(f"{listing(texts)} must hold text, or lists of tokens.")
    else:
        text = pl.concat_str(pl.col(texts).cast(pl.String), separator="\n", ignore_nulls=True)
    result = table.select(text=text)
    for role, name in found.items():
        if name is not None:
            column = table[name]
            if role != "id" and column.dtype == pl.List:
                column = column.list.first()
            kept = role == "date" and column.dtype.is_temporal()
            if role == "id" or not column.dtype.is_nested():
                column = column if kept else columns.as_ids(column, from_frame and role != "date")
                result = result.with_columns(column.alias(role))
    return result


def _is_table(path: Path) -> bool:
    return files.suffix_of(path) in tables.TABLE_SUFFIXES


def _from_lines(path: Path, options: DocumentOptions) -> pl.DataFrame:
    """One plain file: a document a line, unless it turns out to be a table."""
    text, table_options = files.read_text(path, options.encoding), options.table_options
    prepared = delimited.prepare(text[: 2 * delimited.SAMPLE_CHARACTERS])
    shape = delimited.sniff(prepared, table_options.names, spaces=False)
    tabular = shape.named and (shape.width == 1 or shape.agreement > 0.9)
    if tabular or options.text_columns or tables.holds_json(text, path):
        return documents_in({path: tables.read_table(path, table_options, text)}, options, False)
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    numbered = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    say("document_a_line", path=path)
    return pl.DataFrame(numbered, {"line": pl.Int64, "text": pl.String}, orient="row")


def _from_files(paths: list[Path], options: DocumentOptions) -> pl.DataFrame:
    skipped = Skipped()
    chosen = gather(paths, [_is_table, is_document], skipped)
    if len(paths) == 1 and list(chosen) == paths and files.suffix_of(paths[0]) in PLAIN - {".md"}:
        return _from_lines(paths[0], options)
    if parts := {p: tables.read_table(p, options.table_options) for p in chosen if _is_table(p)}:
        skipped.add(
            (path for path in chosen if path not in parts), "not a table, as the others are"
        )
        skipped.report()
        return documents_in(parts, options, from_frame=False)
    skipped.add((path for path in chosen if not is_document(path)), "not of a known format")
    texts = {p: read_document(p, options.encoding, skipped) for p in chosen if is_document(p)}
    skipped.report()
    rows = [
        (
            chosen[path].encode(errors="replace").decode(),
            text,
            path.parent.name.encode(errors="replace").decode(),
        )
        for path, text in texts.items()
        if text is not None
    ]
    table = pl.DataFrame(rows, dict.fromkeys(("id", "text", "label"), pl.String), orient="row")
    return table if table["label"].n_unique() > 1 else table.drop("label")


def _from_sequence(source: Any) -> pl.DataFrame:
    if not isinstance(source, Iterable) or isinstance(source, bytes) or hasattr(source, "nnz"):
        raise InputError(
            f"Documents come as a path, a list of strings or a frame; got {type(source).__name__}."
        )
    texts = [
        None if text is None or (isinstance(text, float) and text != text) else text
        for text in source
    ]
    if all(text is None or isinstance(text, str) for text in texts):
        valid = [
            (t or "") if not t or t.isascii() else t.encode(errors="replace").decode()
            for t in texts
        ]
        return pl.DataFrame({"text": valid}, {"text": pl.String})
    if all(isinstance(text, dict) for text in texts):
        return documents_in(
            {Path(): pl.DataFrame(texts, infer_schema_length=None)}, DocumentOptions(), True
        )
    if any(
        text is not None and (isinstance(text, str | bytes) or not isinstance(text, Iterable))
        for text in texts
    ):
        raise InputError("Documents must be all strings, or all lists of tokens.")
    tokens = [[] if text is None else list(map(str, text)) for text in texts]
    return pl.DataFrame({"text": tokens}, {"text": pl.List(pl.String)})


def read_documents(source: Any, options: DocumentOptions, numbered_from: int = 0) -> pl.DataFrame:
    """A frame of `id`, `text`, and any of `title`, `date` and `label`.

    Without ids, a file's rows are numbered from "1", and a list's or frame's from 0.
    """
    if hasattr(source, "to_frame") and hasattr(source, "iloc"):  # a pandas Series has ids
        source = source.to_frame("text")
    paths, frame = tables.as_paths(source), tables.as_frame(source)
    if paths is not None:
        table = _from_files(paths, options)
    elif frame is not None:
        table = documents_in({Path(): frame}, options, from_frame=True)
    else:
        table = _from_sequence(source)
    if table.is_empty():
        raise InputError("Found no documents" + (f" in {paths[0]}." if paths else "."))
    if table.schema["text"] == pl.String:
        sizes = table["text"].str.len_bytes()
        if len(long := (sizes > MOST_DOCUMENT_BYTES).arg_true()):
            raise LimitError(
                f"Document {long[0] + 1} holds {sizes[long[0]] >> 20} MiB of text, and the limit "
                f"is {MOST_DOCUMENT_BYTES >> 20} MiB. Split it."
            )
    if "id" not in table:
        numbers = (
            pl.col("line") - 1 if "line" in table else pl.int_range(pl.len())
        ) + numbered_from
        table = table.with_columns(id=(numbers + 1).cast(pl.String) if paths else numbers)
        table = table.drop("line", strict=False)
    if table["id"].has_nulls():
        raise InputError(f"Document {table['id'].is_null().arg_true()[0] + 1} has no id.")
    check_distinct(table["id"])
    return table


def check_distinct(ids: pl.Series) -> None:
    if len(repeated := ids.filter(ids.is_duplicated())):
        raise InputError(
            f"Two documents have the id {repeated[0]!r}. Give each its own, or number them with "
            '--id-col none (id_col="none" in Python).'
        )


def descriptions(table: pl.DataFrame) -> pl.DataFrame:
    """What is kept of documents once their words are counted."""
    text = pl.col("text") if table.schema["text"] == pl.String else pl.col("text").list.join(" ")
    # Literal patterns are found faster than a class of characters.
    excerpt = text.str.head(2 * EXCERPT_CHARACTERS).str.replace_many(list("\n\r\t"), [" "])
    excerpt = excerpt.str.replace_all("  +", " ")
    excerpt = excerpt.str.strip_chars().str.head(EXCERPT_CHARACTERS)
    return table.select("id", pl.exclude("id", "text"), excerpt=excerpt)


def note_empty(matrix: Sparse) -> None:
    if empty := int((matrix.row_lengths == 0).sum()):
        say("empty_documents", documents=empty)


def split_options(options: dict[str, Any]) -> tuple[DocumentOptions, dict[str, Any]]:
    """The options that find documents, and the rest."""
    own = {name: options[name] for name in DocumentOptions.__dataclass_fields__ if name in options}
    return DocumentOptions(**own), {name: options[name] for name in options if name not in own}


def counted_corpus(
    table: pl.DataFrame, settings: TextSettings, earlier: Vocabulary | None = None
) -> Corpus:
    """What `read_documents` found, in a new vocabulary or one that extends an earlier one."""
    from dyadica.text import counting

    batch = counting.Batch(table["text"].to_list(), settings)
    vocabulary, matrix, words = counting.learn(batch, settings, earlier, every_word=True)
    described = descriptions(table)
    return Corpus(
        described, vocabulary, matrix, texts=table["text"], words=words, digests=batch.digests
    )


def read_corpus(source: Any, **options: Any) -> Corpus:
    """Read documents and count their words.

    Parameters
    ----------
    source : a path, glob or folder (or a list of paths), a frame, or a list of strings or of
        token lists.
    text_col, id_col, title_col, date_col, label_col : a column's name or its place from 1, or
        "none". By default they are found by name or content. `text_col` may be a list.
    encoding : of text files; "utf-8" by default.
    header : whether a table's first row names its columns; by default, judged from the row.
    language, stop_words, drop_words, keep_words, min_df, max_df, max_features, stem, phrases,
        codes, clean, keep : as for `Vectorizer`, but here `codes` and `clean` are on by default.
        `notes` says what each rule did. A fit counts copies once and lists filler words last,
        unless `keep` has "copies" or "filler".
    """
    from dyadica.text.languages import names_of

    check_not_forked()
    finding, rest = split_options(options)
    settings = TextSettings(**rest)
    with recording() as notes:
        corpus = counted_corpus(read_documents(source, finding), settings)
        sizes = {"documents": len(corpus), "terms": len(corpus.terms)}
        if corpus.vocabulary.function_words:
            spoken = names_of(corpus.vocabulary.languages)
            say("read_documents_with_stop_words", **sizes, languages=spoken)
        else:
            say("read_documents", **sizes)
        note_empty(corpus.matrix)
    return replace(corpus, notes=Notes(notes))
