"""How topics differ between groups of documents, or along a number."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from dyadica.messages import InputError, check_choice, check_integer, say
from dyadica.models.inference import slopes
from dyadica.models.inference.sample import Sample
from dyadica.models.inference.shares import GroupShares
from dyadica.models.inference.significance import LEVEL, holm
from dyadica.models.inference.words import word_contrasts
from dyadica.tasks.documents.analysis import variables
from dyadica.tasks.documents.analysis.coding import Coding, findings, interval_columns
from dyadica.tasks.documents.analysis.joining import with_columns
from dyadica.tasks.documents.analysis.variables import Interpretation, Variable

if TYPE_CHECKING:
    from dyadica.tasks.documents.task import DocumentTask


def _held_columns(hold: Any) -> list[Any]:
    are_names = isinstance(hold, list | tuple) and len(hold) < 10
    return [] if hold is None else list(hold) if are_names else [hold]


@dataclass(frozen=True)
class Contrast:
    """The documents that can be compared, and the column to compare them by."""

    coding: Coding
    rows: np.ndarray
    sample: Sample
    variable: Variable
    most_groups: int

    @classmethod
    def of(
        cls,
        task: "DocumentTask",
        by: Any,
        source: Any,
        hold: Any,
        how: Interpretation,
        most_groups: int,
        options: Mapping[str, Any],
    ) -> Self:
        check_choice("kind", how.kind, variables.KINDS)
        check_integer("most_groups", most_groups, 2)
        coding, (column, *held), usable = with_columns(
            task, [by, *_held_columns(hold)], source, options
        )
        if any(column.equals(each) for each in held):
            raise InputError(f"Cannot both compare by {column.name!r} and hold it fixed.")
        variable = variables.variable_of(column, how)
        as_found = Interpretation("auto", how.period, how.date_format)
        fixed = [variables.variable_of(each, as_found) for each in held]
        for values, _ in variable, *fixed:
            blank = usable & values.is_null().to_numpy()
            if blank.sum() == usable.sum():
                raise InputError(f"The column {values.name!r} is blank for all these documents.")
            if blank.any():
                say("blanks_left_out", documents=blank.sum(), name=values.name)
            usable = usable & ~blank
        rows = coding.rows_among(usable)
        values = variable.values.gather(rows)
        if values.min() == values.max():
            raise InputError(f"{values.name!r} is {values[0]!r} throughout: nothing to compare.")
        strata = variables.strata_of(fixed, rows) if fixed else None
        if strata is not None:
            _check_overlap(values, strata, [each.values.name for each in fixed])
        sample = coding.sample(rows, strata)
        return cls(coding, rows, sample, Variable(values, variable.is_number), most_groups)

    @cached_property
    def _groups(self) -> tuple[pl.Series, np.ndarray]:
        values, is_number = self.variable
        return (
            variables.halves(values) if is_number else variables.grouped(values, self.most_groups)
        )

    def table(self) -> pl.DataFrame:
        return self._along_numbers() if self.variable.is_number else self._between_groups()

    def _between_groups(self) -> pl.DataFrame:
        coding = self.coding
        names, groups = self._groups
        model = GroupShares(self.sample, groups, len(names))
        shares, others = model.shares(), model.others()
        difference = shares.minus(others)
        p = model.corrected_p_values()
        members = coding.members(self.rows, groups, len(names))
        k = len(coding.numbers)
        say("compared_groups", documents=len(groups), groups=len(names), name=self.variable[0].name)
        table = {
            coding.task.group: np.tile(coding.numbers, len(names)),
            "group": names.gather(np.repeat(np.arange(len(names)), k)),
            "documents": members.reshape(-1),
            **interval_columns("share", shares),
            "total": np.repeat(members.sum(axis=1), k),
            "others": pl.Series(others.value.reshape(-1), nan_to_null=True),
            **interval_columns("difference", difference, "difference_"),
            "p": p.reshape(-1),
            "finding": findings(difference.value, p, "more", "less"),
        }
        return pl.DataFrame(table).sort(coding.task.group, maintain_order=True)

    def _along_numbers(self) -> pl.DataFrame:
        coding, sample = self.coding, self.sample
        values, main = self.variable.values.to_numpy(), coding.main[self.rows]
        means = slopes.topic_means(sample, main, values)
        slope = slopes.slopes(sample, values)
        direction, p = slopes.rank_test(sample, slopes.midranks(values))
        p = holm(p)
        # An outlier can turn the slope against the ranks. Neither is then the whole story.
        direction = np.where(direction * slope.value > 0, direction, 0)
        name = self.variable.values.name
        say("compared_numbers", documents=len(values), name=name, mean=values.mean())
        table = {
            coding.task.group: coding.numbers,
            "documents": np.bincount(main, minlength=len(coding.numbers)),
            **interval_columns("mean", means),
            **interval_columns("slope", slope, "slope_"),
            "p": p,
            "finding": findings(direction, p, "higher", "lower"),
        }
        return pl.DataFrame(table)

    def words(self, n: int) -> pl.DataFrame:
        check_integer("n", n)
        coding, noun = self.coding, self.coding.task.group
        names, groups = self._groups
        found = word_contrasts(
            self.sample, coding.counts, self.rows, coding.main[self.rows], groups, len(names)
        )
        entries = pl.DataFrame(
            {
                "place": found.topics * len(names) + found.groups,
                "word": coding.task.state.term_names.gather(found.terms),
                "is_clear": found.p < LEVEL,
            }
        )[np.lexsort((-found.strengths, found.p))]
        word, is_clear = pl.col("word"), pl.col("is_clear")
        lists = entries.group_by("place").agg(
            words=word.filter(is_clear).head(n), hints=word.head(n).filter(~is_clear.head(n))
        )
        members = coding.members(self.rows, groups, len(names)).T
        table = pl.DataFrame(
            {
                "place": np.arange(members.size),
                noun: np.repeat(coding.numbers, len(names)),
                "group": names.gather(np.tile(np.arange(len(names)), len(members))),
                "documents": members.reshape(-1),
            }
        )
        table = table.join(lists, on="place", how="left", maintain_order="left").drop("place")
        return table.with_columns(pl.col("words", "hints").fill_null([]))


def _check_overlap(values: pl.Series, strata: np.ndarray, held: list[str]) -> None:
    """Only documents that differ from another in their stratum say anything."""
    table = pl.DataFrame({"value": values, "stratum": strata})
    varies = table.select(pl.col("value").n_unique().over("stratum") > 1).to_series()
    if not varies.any():
        raise InputError(
            f"With {' and '.join(map(repr, held))} held fixed, {values.name!r} never varies: their "
            "effects cannot be told apart."
        )
    say("held_fixed", names=held, strata=strata.max() + 1)
    if alone := len(varies) - int(varies.sum()):
        say("held_without_match", documents=alone, name=values.name)
