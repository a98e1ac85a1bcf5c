"""How every layer speaks to the user: errors, notes and progress."""

from dyadica.messages.checks import check_choice, check_integer, check_number
from dyadica.messages.errors import (
    DamagedFileError,
    DyadicaError,
    InputError,
    LimitError,
    MissingDataError,
    MissingEncoderError,
    UnknownIdError,
    missing_extra,
)
from dyadica.messages.notes import Note, Notes, log, recording, say, silenced
from dyadica.messages.progress import progress
from dyadica.messages.wording.templates import counted, listing

__all__ = [
    "DamagedFileError",
    "DyadicaError",
    "InputError",
    "LimitError",
    "MissingDataError",
    "MissingEncoderError",
    "Note",
    "Notes",
    "UnknownIdError",
    "check_choice",
    "check_integer",
    "check_number",
    "counted",
    "listing",
    "log",
    "missing_extra",
    "progress",
    "recording",
    "say",
    "silenced",
]
