"""The command line: arguments in, tables out. Commands import what they need when they run."""

import logging
import os
import sys

from dyadica.cli.application import app, narrowed
from dyadica.cli.commands import (
    analysis,
    clustering,
    curating,
    demo,
    documents,
    evaluate,
    general,
    parts,
    recommending,
    report,
    searching,
    serving,
)
from dyadica.cli.queries import starting_quickly
from dyadica.cli.signals import unwinding_on_signals
from dyadica.cli.terminal import harmless
from dyadica.messages import DyadicaError, log

# The help lists the demo, then the commands that make a model, then those that use one.
_PLACES = {"demo": 0, "topics": 1, "cluster": 2, "train": 3, "parts": 4, "communities": 5}
app.registered_commands.sort(key=lambda entry: _PLACES.get(entry.name or "", len(_PLACES)))


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(harmless(record.getMessage()), file=sys.stderr)


def main() -> None:
    notes, level = _Notes(), log.level
    log.addHandler(notes)
    log.setLevel(logging.INFO)
    try:
        try:
            with unwinding_on_signals(), starting_quickly(sys.argv[1:]):
                narrowed(app, sys.argv[1:])(prog_name="dyadica")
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
