"""A sheet to hand over: the user's own rows, and the model's codes beside them."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from dyadica.io import files
from dyadica.io.documents.corpus import Corpus
from dyadica.io.documents.finding import read_with_columns
from dyadica.io.documents.kept import flat
from dyadica.io.documents.options import DocumentOptions
from dyadica.io.documents.vectors import Matched, read_vectors
from dyadica.io.formats import cells, records, sheets, workbooks
from dyadica.io.formats.workbooks import Sheet
from dyadica.io.sources import Skipped, gather
from dyadica.io.tabular import columns, tables
from dyadica.messages import InputError, LimitError, recording, say
from dyadica.tasks.base import needed
from dyadica.tasks.documents.analysis.coding import names_of, weights_for
from dyadica.tasks.documents.state import DocumentState

if TYPE_CHECKING:
    from dyadica.tasks.documents.task import DocumentTask

LEAST_SECOND_WEIGHT = 0.1
DECIMALS = 6
OURS = " (model)"
TO_SPILL = "To continue such texts in further columns: --spill (spill=True in Python)."


def _fitted_rows(state: DocumentState) -> pl.DataFrame:
    table, store = state.document_table, needed(state.store)
    if (texts := state.corpus.texts) is not None:
        table = table.drop("excerpt").with_columns(text=texts.fill_null(table["excerpt"]))
    kept = [] if store.columns is None else store.columns.get_columns()
    return table.with_columns(
        column.alias(f"{column.name} (kept)") if column.name in table else column
        for column in kept
        if column.name not in table or not column.equals(table[column.name])
    )


def _codes(task: "DocumentTask", weights: np.ndarray, names: pl.Series) -> pl.DataFrame:
    """LSA's weights have either sign, and go by their size."""
    live, noun = task.state.live, task.group
    weights = weights[:, live]
    sizes, rows = np.abs(weights), np.arange(len(weights))
    main = sizes.argmax(axis=1)
    greatest = sizes[rows, main]
    sizes[rows, main] = 0
    second = sizes.argmax(axis=1)
    is_blank = pl.Series(greatest == 0)
    codes = {}
    for prefix, places, is_absent in (
        ("", main, is_blank),
        ("second_", second, pl.Series(sizes[rows, second] < LEAST_SECOND_WEIGHT)),
    ):
        at = pl.Series(places).set(is_absent, None)
        codes[f"{prefix}{noun}"] = pl.Series(live, dtype=pl.Int64).gather(at)
        codes[f"{prefix}{noun}_name"] = names.gather(at)
        if not prefix:
            codes["confidence"] = pl.Series(greatest.round(DECIMALS)).set(is_blank, None)
    for number, column in zip(live, weights.round(DECIMALS).T, strict=True):
        codes[f"weight_{number}"] = pl.Series(column).set(is_blank, None)
    return pl.DataFrame(codes)


class CodedSheet:
    def __init__(self, task: "DocumentTask", source: Any, options: Mapping[str, Any]) -> None:
        self._task = task
        self._names = names_of(task)
        self._files: list[Path] = []
        self._stay_text: list[str] = []
        self._texts: pl.Series | None = None
        self._vectors: Matched | None = None
        if isinstance(source, Corpus):
            raise InputError(
                "A corpus has lost its other columns. Give the table that it came from."
            )
        if source is not None:
            own = self._read(source, options)
        elif options:
            raise InputError(f"{next(iter(options))} does not apply without a source.")
        else:
            own = _fitted_rows(task.state)
            self._stay_text = ["id", "title", "text", "excerpt"]
        self.own = pl.DataFrame(list(map(flat, own)))

    def _read(self, source: Any, options: Mapping[str, Any]) -> pl.DataFrame:
        options = dict(options)
        vectors = options.pop("vectors", None)
        finding = DocumentOptions(**self._task.state.origin.preferred_columns | options)
        with recording() as notes:
            documents, own = read_with_columns(source, finding, strings_are_text=True)
        self._texts = documents["text"]
        if vectors is not None:
            self._vectors = Matched(read_vectors(vectors, documents["id"]))
        roles, paths = columns.roles_said(notes), tables.as_paths(source, strings_are_text=True)
        if own is None or paths is None:
            self._stay_text = (documents if own is None else own).columns
            return documents.select("id", pl.exclude("id")) if own is None else own
        self._files = list(gather(paths, [tables.is_table], Skipped()))
        if self._are_all(tables.PARQUET):
            self._stay_text = own.columns
        else:
            self._stay_text = [*roles.get("text", "").split(columns.JOINED), roles.get("id", "")]
        return own

    def _are_all(self, suffixes: set[str]) -> bool:
        return {files.suffix_of(path) in suffixes for path in self._files} == {True}

    def _typed(self) -> pl.DataFrame:
        """With the types that a workbook's cells had, and those that other files' plainly have."""
        known = {}
        if self._are_all(sheets.SUFFIXES):
            known = sheets.typed_columns(self.own, self._files)
        known = {name: self.own[name] for name in self._stay_text if name in self.own} | known
        is_json = self._are_all(records.SUFFIXES)
        return pl.DataFrame(
            [
                known[each.name] if each.name in known else cells.typed(each, is_json)
                for each in self.own
            ]
        )

    @cached_property
    def codes(self) -> pl.DataFrame:
        weights = weights_for(self._task, self._texts, self._vectors)
        return _codes(self._task, weights, self._names)

    def _beside(self, own: pl.DataFrame) -> pl.DataFrame:
        """Excel's formulas and tables take no notice of the case of a name."""
        taken = {name.casefold() for name in own.columns}
        renamed: dict[str, str] = {}
        for name in self.codes.columns:
            while renamed.get(name, name) in taken:
                renamed[name] = renamed.get(name, name) + OURS
        if renamed:
            say("codes_renamed", names=list(renamed), ending=OURS)
        return own.hstack(self.codes.rename(renamed))

    def frame(self) -> pl.DataFrame:
        mixed_as_text = (
            self.own[each.name] if each.dtype == pl.Struct else each for each in self._typed()
        )
        return self._beside(pl.DataFrame(list(mixed_as_text)))

    def _topics(self) -> pl.DataFrame:
        task = self._task
        words = task.words().filter(pl.col(task.group).is_in(task.state.live.tolist()))
        words = words.sort(task.group)
        return words.select(task.group, self._names, pl.col("words").list.join(", "))

    def _counts(self) -> pl.DataFrame:
        """Of this sheet's rows, so that a pivot table of them agrees."""
        noun, live, codes = self._task.group, self._task.state.live, self.codes
        main, second = (
            np.bincount(codes[name].drop_nulls().to_numpy(), minlength=self._task.state.k)[live]
            for name in (noun, f"second_{noun}")
        )
        weights = codes.select(pl.col("^weight_.*$").mean()).row(0)
        counts = pl.DataFrame({noun: live, "name": self._names, "documents": main})
        counts = counts.with_columns(
            as_second=second, mean_weight=pl.Series(weights, dtype=pl.Float64)
        )
        if blank := codes[noun].null_count():
            rest = pl.DataFrame({"name": [f"(no {noun})"], "documents": [blank]})
            counts = pl.concat([counts, rest], how="diagonal_relaxed")
        return counts.insert_column(3, (counts["documents"] / len(codes)).alias("percent"))

    def write_workbook(self, path: files.PathLike, spill: bool) -> None:
        own = workbooks.spilled(self._typed()) if spill else self._typed()
        workbooks.check_limits(own, advice=TO_SPILL)  # before the model's work
        table = self._beside(own)
        weights = (column for column in table[:, own.width :] if column.dtype.is_float())
        formats = {column.name: "0.000" for column in weights}
        book = {
            "Documents": Sheet([table], formats),
            f"{self._task.group.title()}s": Sheet([self._topics()], {}),
            "Counts": Sheet([self._counts()], {"percent": "0.0%", "mean_weight": "0.000"}),
        }
        workbooks.write_workbook(path, book)

    def write_csv(self, path: files.PathLike, spill: bool) -> None:
        table = self._beside(workbooks.spilled(self.own) if spill else self.own)
        try:
            workbooks.check_limits(table, advice=TO_SPILL)
        except LimitError as error:
            say("beyond_excel", cause=str(error).removesuffix(workbooks.OTHER_FORMATS).strip())
        cells.write_excel_csv(path, table)


def write_sheet(
    task: "DocumentTask", path: files.PathLike, source: Any, spill: bool, options: Mapping[str, Any]
) -> None:
    ending = Path(path).suffix.lower()
    if ending not in (".xlsx", ".csv"):
        raise InputError(f"A sheet's name ends in .xlsx or .csv; got {path}.")
    inputs = None if source is None else tables.as_paths(source, strings_are_text=True)
    files.check_output(path, inputs or ())
    sheet = CodedSheet(task, source, options)
    (sheet.write_workbook if ending == ".xlsx" else sheet.write_csv)(path, spill)
    say("wrote_rows", rows=len(sheet.own), path=path)
