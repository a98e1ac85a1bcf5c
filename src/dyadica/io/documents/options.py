"""What a user may say about a source of documents."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dyadica.io.options import Options
from dyadica.io.tabular.tables import TableOptions
from dyadica.messages import check_choice

LAYOUTS = "auto", "table", "lines", "whole", "counts"


def _listed(given: str | Sequence[str] | None) -> list[str]:
    return [] if given is None else [given] if isinstance(given, str | int) else list(given)


@dataclass(frozen=True)
class DocumentOptions(Options):
    subject = "documents"

    text_col: str | Sequence[str] | None = None
    id_col: str | None = None
    title_col: str | None = None
    date_col: str | None = None
    label_col: str | None = None
    keep_col: str | Sequence[str] | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    layout: str = "auto"
    terms: Any = None  # the names of a matrix's columns

    def __post_init__(self) -> None:
        check_choice("layout", self.layout, LAYOUTS)

    @property
    def text_columns(self) -> list[str]:
        return _listed(self.text_col)

    @property
    def kept_columns(self) -> list[str]:
        return list(map(str, _listed(self.keep_col)))

    @property
    def roles(self) -> dict[str, str | None]:
        return {role: getattr(self, f"{role}_col") for role in ("id", "title", "date", "label")}

    @property
    def table_options(self) -> TableOptions:
        given = *self.text_columns, *self.roles.values(), *self.kept_columns
        names = [str(name) for name in given if name]
        return TableOptions(self.encoding, self.header, names)
