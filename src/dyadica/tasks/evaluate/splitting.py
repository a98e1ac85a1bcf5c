"""From what the user asked for, and what the data allows, to the splits of an evaluation."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from dyadica.evaluation.lists import ListTest
from dyadica.evaluation.splits import Split, Splitter, by_test_data, by_time
from dyadica.io.interactions.matrix import Interactions, read_interactions
from dyadica.messages import InputError, counted, say, silenced

LEAST_RETURNING_USERS = 10
MOST_UNDATED = 0.2  # of the rows


def _objection_to_time(data: Interactions, share: float) -> str | None:
    """Why a split by time would make a poor default for this data, which has dates."""
    try:
        moments = data.as_log().moments
        if moments is not None and moments.null_count() > MOST_UNDATED * len(moments):
            return f"{moments.null_count():,} of {len(moments):,} rows have no date."
    except InputError as unreadable:
        return str(unreadable)
    try:
        with silenced():
            returning = len(ListTest(by_time(data, share), 1).user_ids)
    except InputError:
        return (
            "A split by time would leave no returning user with a new item to test; see --repeat."
        )
    testable = int((data.values.row_lengths > 1).sum())
    if returning < min(LEAST_RETURNING_USERS, testable / 2):
        return f"A split by time would leave only {counted(returning, 'returning user')} to test."
    return None


@dataclass(frozen=True)
class SplitPlan:
    """The arguments of `evaluate`, with None for what was not given."""

    test: Any
    split: str | None
    share: float | None
    days: float | None
    folds: int | None
    repeat: bool = False
    prefers_time: bool = False

    def splits(self, source: Any, seed: int, options: Mapping[str, Any]) -> Iterable[Split]:
        is_open = self.split is None and self.days is None and self.folds is None
        if self.test is not None:
            if not is_open or self.share is not None:
                raise InputError(
                    "With test data nothing is split, so give no split, share, days or folds."
                )
            train, test = (read_interactions(part, **options) for part in (source, self.test))
            return [by_test_data(train, test, self.repeat)]
        is_open &= self.prefers_time
        by = "time" if is_open else self.split
        splitter = Splitter.checked(by, self.share, self.folds, self.days, self.repeat)
        data = read_interactions(source, **options)
        if is_open and "date" not in data.as_log().events:
            splitter = Splitter.checked("user", self.share, None, repeat=self.repeat)
        elif is_open and not self.repeat and (reason := _objection_to_time(data, splitter.share)):
            say("split_at_random", reason=reason)
            splitter = replace(splitter, by="user")
        return splitter.splits(data, seed)
