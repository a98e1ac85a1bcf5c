"""--dry-run: how a command would read its source."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import dyadica
from dyadica.cli.options import Options
from dyadica.cli.results import Output
from dyadica.messages import log

if TYPE_CHECKING:
    from dyadica.tasks.base import Task

DryRun = Annotated[bool, Option("--dry-run", help="Show how the source would be read, and stop.")]
READS = {"recommender": "interactions", "communities": "graph", "parts": "numbers"}


def show_reading(sources: Sequence[Path], kind: str, options: Options, show: Output) -> None:
    """The rows are printed, whatever file -o names."""
    options = {name: value for name, value in options.items() if name != "passages"}
    found = dyadica.preview(list(sources), kind, **options)
    sizes = ", ".join(f"{name}: {size:,}" for name, size in found.sizes.items())
    log.info(f"Dry run. Found {sizes}. The first rows, as they are read:")
    if show.path is None and show.form != "table":
        show(found.rows)
        return
    import polars as pl

    Output("table")(found.rows.with_columns(pl.col(pl.Datetime).dt.to_string("%F %T")))


def show_reading_for(task: "Task", sources: Sequence[Path], options: Options, show: Output) -> None:
    """As the kind of data that a fitted model takes."""
    show_reading(sources, READS.get(task.kind, "documents"), options, show)
