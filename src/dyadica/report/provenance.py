"""What every page and notebook view says of its model, and of how that was made."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from dyadica.io import files
from dyadica.messages import DyadicaError
from dyadica.report.sampling import spaced
from dyadica.report.views.page import Page, html, notebook_html
from dyadica.tasks.base import Task

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_NOTES = 40


def _curves(task: Task) -> dict[str, pl.DataFrame]:
    """Each loss history that the model keeps: `iteration`, `loss`."""
    return {
        title: pl.DataFrame(
            {"iteration": (steps := spaced(len(losses))) + 1, "loss": losses[steps]}
        )
        for title, losses in task.state.loss_curves().items()
        if len(losses) > 1
    }


def _notes(task: Task, sources: bool) -> list[str]:
    """A page travels, so unless asked it says what was dropped, but not from which file."""
    worded = task.notes if sources else [note.for_others() for note in task.notes.records]
    notes = list(dict.fromkeys(filter(None, worded)))
    if len(notes) <= MOST_NOTES:
        return notes
    return [*notes[: MOST_NOTES - 1], f"And {len(notes) - MOST_NOTES + 1:,} more notes."]


def write(
    task: Task, make: Callable[[], Page], path: files.PathLike, title: str | None, sources: bool
) -> None:
    facts = task.info().filter(pl.col("name") != "holds your data").rows()
    with files.replacing(path) as draft:  # which refuses a bad path before the work is done
        page = make()
        facts[-2:-2] = page.settings.items()
        text = {
            "facts": facts,
            "notes": _notes(task, sources),
            "subtitle": page.title if title else None,
        }
        curves = [{"title": name, "points": points} for name, points in _curves(task).items()]
        page = replace(
            page,
            title=title or page.title,
            data={**page.data, "curves": curves},
            text={**page.text, **text},
        )
        draft.write_bytes(html(page).encode(errors="replace"))


def notebook_view(task: Task) -> str:
    table = task.overview()
    return notebook_html(repr(task), table.drop("items") if "titles" in table else table)


def plot_convergence(task: Task) -> "Figure":
    from dyadica.report.views import plots

    if not (curves := _curves(task)):
        raise DyadicaError("This model keeps no history of its loss.")
    return plots.convergence(curves)
