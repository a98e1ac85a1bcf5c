"""Documents that are files of their own."""

import io
import logging
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from dyadica.io import files
from dyadica.io.sources import Skipped
from dyadica.messages import DyadicaError, missing_extra

PLAIN = {"", ".txt", ".text", ".md", ".markdown", ".rst"}
# Every other element parts words. These run on within a line: <b>B</b>old is one word.
INLINE = re.compile(
    "a|abbr|b|bdi|bdo|big|cite|code|data|del|dfn|em|font|i|ins|kbd|mark|nobr|q|s|samp|small|span"
    "|strike|strong|sub|sup|time|tt|u|var|wbr"
)
WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
WORD_MARKS = {"p": "\n", "br": "\n", "cr": "\n", "tab": "\t", "ptab": "\t", "noBreakHyphen": "-"}
# What was deleted or moved away, the properties of paragraphs, and the reading of ruby text.
WORD_UNSEEN = {"del", "moveFrom", "pPr", "rt"}
OLDER_FORM = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"


def _html(path: Path, encoding: str) -> str:
    from bs4 import BeautifulSoup

    page = BeautifulSoup(files.read_text(path, encoding), "html.parser")
    for block in page(lambda tag: not INLINE.fullmatch(tag.name)):
        block.insert_before("\n")
        block.insert_after("\n")
    return page.get_text()


def _pdf(path: Path, _: str) -> str:
    from pypdf import PdfReader
    from pypdf.errors import DependencyError

    logging.getLogger("pypdf").setLevel(logging.ERROR)
    try:  # one that is encrypted, but has no password, opens like any other
        pages = PdfReader(io.BytesIO(files.read_bytes(path))).pages
        return "\f".join(page.extract_text() for page in pages)
    except DependencyError as error:
        raise ImportError from error


def _visible_text(element: Any, boxes: list[Any]) -> Iterator[str]:
    """Of a docx element. Text boxes are set aside, since they hang in the midst of a sentence."""
    for child in element:
        name = str(child.tag).removeprefix(WORD)
        if name == "t":
            yield child.text or ""
        elif name == "txbxContent":
            boxes.append(child)
        elif name not in WORD_UNSEEN and child.tag != OLDER_FORM:
            yield from _visible_text(child, boxes)
            yield WORD_MARKS.get(name, "")


def _docx(path: Path, _: str) -> str:
    from docx import Document

    stories = [Document(io.BytesIO(files.read_bytes(path))).element.body]
    # The list grows as boxes are found.
    return "".join(text for story in stories for text in _visible_text(story, stories)).rstrip()


PARSERS: dict[str, Callable[[Path, str], str]] = {
    ".html": _html,
    ".htm": _html,
    ".pdf": _pdf,
    ".docx": _docx,
}


def is_document(path: Path) -> bool:
    suffix = files.suffix_of(path)
    return suffix in PLAIN or suffix in PARSERS or suffix[1:].isdecimal()


def read_document(path: Path, encoding: str, skipped: Skipped) -> str | None:
    """A file's text, or None once the reason for having none is noted."""
    suffix = files.suffix_of(path)
    try:
        if suffix == "" and b"\0\0" in files.read_bytes(path)[:1000]:
            skipped.add([path], "not text")
            return None
        text = PARSERS.get(suffix, files.read_text)(path, encoding)
    except ImportError as error:
        raise DyadicaError(
            f"Cannot read {path}. {missing_extra('documents', error.name)}"
        ) from None
    except (DyadicaError, MemoryError):
        raise
    except Exception:  # parsers raise kinds of their own
        skipped.add([path], "damaged or encrypted")
        return None
    if suffix == ".pdf" and not text.strip():
        skipped.add([path], "no text, perhaps a scan")
        return None
    return text
