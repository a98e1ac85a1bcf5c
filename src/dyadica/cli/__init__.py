"""The command line: arguments in, tables out. Commands import what they need when they run."""

import logging
import os
import sys

from dyadica.cli import (
    clustering,
    documents,
    evaluate,
    general,
    parts,
    recommending,
    report,
    searching,
)
from dyadica.cli.options import app
from dyadica.cli.terminal import harmless
from dyadica.messages import DyadicaError, log


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(harmless(record.getMessage()), file=sys.stderr)


def main() -> None:
    notes, level = _Notes(), log.level
    log.addHandler(notes)
    log.setLevel(logging.INFO)
    try:
        try:
            app(prog_name="dyadica")
        finally:
            sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (DyadicaError, OSError) as error:
        sys.exit(f"Error: {harmless(str(error))}")
    except MemoryError as error:
        sys.exit(f"Error: there is not enough memory. {error}")
    finally:
        log.removeHandler(notes)
        log.setLevel(level)
