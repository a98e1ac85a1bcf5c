"""What reading and fitting chose and left out, as records that are worded when they are shown."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Self

from dyadica.messages.wording import WORDINGS
from dyadica.messages.wording.templates import MOST_LISTED, Figure, filled

log = logging.getLogger("dyadica")


@dataclass(frozen=True)
class Note:
    """`kind` names a wording in `messages/wording`, and `figures` fill it in."""

    kind: str
    figures: dict[str, Figure]

    def __str__(self) -> str:
        return filled(WORDINGS[self.kind].text, self.figures)

    @property
    def private(self) -> bool:
        """Text may name a file, a column or a person, unless the wording says that it cannot."""
        has_text = any(isinstance(figure, str | list) for figure in self.figures.values())
        return has_text and WORDINGS[self.kind].public is not True

    def for_others(self) -> str | None:
        """The note for a page that may be sent on, or None if all of it is private."""
        if not self.private:
            return str(self)
        public = WORDINGS[self.kind].public
        return filled(public, self.figures) if isinstance(public, str) else None


class Notes(list[str]):
    """Notes in words, with the `records` behind them."""

    def __init__(self, records: Iterable[Note] = ()) -> None:
        self.records = list(records)
        super().__init__(map(str, self.records))

    def __reduce__(self) -> tuple[type[Self], tuple[list[Note]]]:
        return type(self), (self.records,)


_silent = ContextVar("silent", default=False)
_recorders: ContextVar[tuple[list[Note], ...]] = ContextVar("recorders", default=())


def _as_figure(value: object) -> Figure:
    """JSON's own types. Of a long list, one more than is shown, which marks that it goes on."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [each if isinstance(each, int) else str(each) for each in value[: MOST_LISTED + 1]]
    return value if isinstance(value, int | float) else str(value)


def say(kind: str, /, **figures: object) -> None:
    """Log a note, and record it. The command line prints every one; Python, the warnings."""
    if _silent.get():
        return
    note = Note(kind, {name: _as_figure(value) for name, value in figures.items()})
    log.log(logging.WARNING if WORDINGS[kind].is_warning else logging.INFO, str(note))
    for recorder in _recorders.get():
        recorder.append(note)


@contextmanager
def recording() -> Iterator[list[Note]]:
    """Collect this thread's notes, so that a model can say how it was made."""
    said: list[Note] = []
    token = _recorders.set((*_recorders.get(), said))
    try:
        yield said
    finally:
        _recorders.reset(token)


@contextmanager
def silenced() -> Iterator[None]:
    """For work on one piece of many, whose notes would repeat."""
    token = _silent.set(True)
    try:
        yield
    finally:
        _silent.reset(token)
