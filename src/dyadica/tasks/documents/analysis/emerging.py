"""Subjects that the recent documents have and the earlier ones lack."""

from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from dyadica.engine.operations import best_of
from dyadica.io.tabular.dates import parse_dates
from dyadica.messages import InputError, check_integer, say
from dyadica.models.inference.significance import LEVEL
from dyadica.models.topics.novelty import novel_groups
from dyadica.tasks.documents.analysis.coding import originals_of
from dyadica.tasks.documents.analysis.periods import dates_of
from dyadica.tasks.documents.state import DocumentState
from dyadica.tasks.frames import ragged

RECENT_SHARE = 0.2
SHOWN_WORDS = 10


def _moment(since: Any, date_format: str | None) -> datetime:
    """In the documents' own form, or in any that is clear by itself."""
    with suppress(InputError):
        return parse_dates(pl.Series([since]), date_format)[0]
    return parse_dates(pl.Series([since]))[0]


def _recent_rows(
    dates: pl.Series, since: Any, date_format: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """The earlier documents and the recent ones."""
    if since is None:
        known = dates.drop_nulls().sort()
        start = known[int((1 - RECENT_SHARE) * (len(known) - 1)) + (len(known) > 1)]
        start = start if start > known[0] else known.filter(known > start).min() or start
    else:
        start = _moment(since, date_format)
    earlier, recent = (
        side.arg_true().to_numpy().astype(np.int64) for side in (dates < start, dates >= start)
    )
    if min(len(earlier), len(recent)) < 2:
        raise InputError(f"Emerging topics need documents both before and from {start:%Y-%m-%d}.")
    say("recent_documents", recent=len(recent), start=f"{start:%Y-%m-%d}", earlier=len(earlier))
    return earlier, recent


def emerging(
    state: DocumentState, n: int, since: Any, date_format: str | None, tentative: bool
) -> pl.DataFrame:
    check_integer("n", n)
    table, counts = state.document_table, state.document_counts
    sides = _recent_rows(dates_of(table, date_format), since, date_format)
    # A text that was sent many times is one text, and no subject.
    is_original = originals_of(counts, state) == np.arange(len(table))
    earlier, recent = (rows[(is_original & (counts.row_lengths > 0))[rows]] for rows in sides)
    found = []
    if min(len(earlier), len(recent)) >= 2:
        weigh = state.terms.tf_idf
        found = novel_groups(
            weigh(counts[earlier]), weigh(counts[recent]), len(state.live), state.origin.seed
        )
    if all(group.p >= LEVEL for group in found):
        say("nothing_new")
    groups = [group for group in found if tentative or group.p < LEVEL][:n]
    profiles = np.array([group.words for group in groups]).reshape(len(groups), counts.shape[1])
    words = best_of(np.where(profiles > 0, profiles, -np.inf), SHOWN_WORDS)[0]
    ids = table["id"]
    return pl.DataFrame(
        {
            "rank": range(1, len(groups) + 1),
            "score": pl.Series([group.score for group in groups], dtype=pl.Float64),
            "novelty": pl.Series([group.novelty for group in groups], dtype=pl.Float64),
            "documents": pl.Series([len(group.members) for group in groups], dtype=pl.Int64),
            "words": ragged(state.term_names, words),
            "ids": pl.Series(
                [ids.gather(recent[group.members]) for group in groups], dtype=pl.List(ids.dtype)
            ),
            "p": pl.Series([group.p for group in groups], dtype=pl.Float64),
        }
    )
