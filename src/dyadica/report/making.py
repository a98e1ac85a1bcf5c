"""What every page says of how its model was made, and the sampling that keeps pages small."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from dyadica.report.views.page import Page

CURVES = {
    "losses": "Convergence",
    "ranker.losses": "Convergence of the ranking model",
    "rater.losses": "Convergence of the rating model",
}
MOST_POINTS, MOST_NOTES, MOST_PANELS = 400, 40, 30
# A page travels, so it says what was dropped without saying from which file or column.
UNNAMING = [
    (r"^(Columns: |Ids are in the column |.*: read the array ).*", ""),
    (r"^(Read as a grid|Left out [\d,]+ columns? without numbers): .*", r"\1."),
    (r"^(Skipped [\d,]+ files? \([^:)]*).*", r"\1)."),
    (r"^.*: (read only its longest sheet), .*", r"In one file: \1."),
    (r"^.*: ((passed over|read each line|a document a line)\b.*)", r"In one file: \1"),
]


def sampled(size: int, most: int, seed: int) -> np.ndarray:
    """Up to `most` of the numbers below `size`, in an order drawn at random."""
    return np.random.default_rng(seed).choice(size, min(size, most), replace=False)


def without_sources(note: str) -> str:
    for pattern, replacement in UNNAMING:
        note, changed = re.subn(pattern, replacement, note, flags=re.DOTALL)
        if changed:
            return note
    # A note of a form not listed above may still hold a path, or a name in quotes.
    note = re.sub(r" Choose with .*", "", note)
    return re.sub(r"""(?<!\w)(['"]).*?\1(?!\w)|\S*[/\\]\S+|\S+\.[a-z]\w{1,6}\b""", "…", note)


def curves(task: Any) -> dict[str, pl.DataFrame]:
    """Each loss history that the model keeps: `iteration`, `loss`."""
    found = {}
    for part, title in CURVES.items():
        if part in task._parts and len(losses := np.asarray(task._parts[part], np.float64)) > 1:
            steps = np.unique(np.linspace(0, len(losses) - 1, MOST_POINTS).round().astype(int))
            found[title] = pl.DataFrame({"iteration": steps + 1, "loss": losses[steps]})
    return found


def finished(page: Page, task: Any, title: str | None, sources: bool) -> Page:
    notes = task.notes if sources else filter(None, map(without_sources, task.notes))
    notes = list(dict.fromkeys(notes))
    if len(notes) > MOST_NOTES:
        notes = [*notes[: MOST_NOTES - 1], f"And {len(notes) - MOST_NOTES + 1:,} more notes."]
    facts = task.info().filter(pl.col("name") != "holds your data").rows()
    facts[-2:-2] = page.text.get("settings", {}).items()
    text = {"facts": facts, "notes": notes, "subtitle": page.title if title else None}
    return replace(
        page,
        title=title or page.title,
        data=page.data | {"curves": [{"title": t, "points": c} for t, c in curves(task).items()]},
        text=page.text | text,
    )
