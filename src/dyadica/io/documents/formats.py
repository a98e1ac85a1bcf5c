"""Documents that are files of their own."""

import io
import logging
from collections.abc import Callable
from pathlib import Path

from dyadica.io import files
from dyadica.io.sources import Skipped
from dyadica.messages import DyadicaError

PLAIN = {"", ".txt", ".text", ".md", ".markdown", ".rst"}
BLOCKS = "title p div br li td th dt dd h1 h2 h3 h4 h5 h6 pre blockquote section"


def _html(path: Path, encoding: str) -> str:
    from bs4 import BeautifulSoup

    page = BeautifulSoup(files.read_text(path, encoding), "html.parser")
    # Only block elements part words: <b>B</b>old is one.
    for block in page(BLOCKS.split()):
        block.insert_before("\n")
        block.insert_after("\n")
    return page.get_text()


def _pdf(path: Path, _: str) -> str:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.ERROR)
    return "\n".join(
        page.extract_text() for page in PdfReader(io.BytesIO(files.read_bytes(path))).pages
    )


def _docx(path: Path, _: str) -> str:
    from docx import Document

    body = Document(io.BytesIO(files.read_bytes(path))).element.body
    return "\n".join(paragraph.text for paragraph in body.xpath(".//w:p"))  # those in tables too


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
    except ImportError:
        raise DyadicaError(
            f"Reading {path} needs the extra 'documents': pip install \".[documents]\" in the "
            "dyadica checkout."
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
