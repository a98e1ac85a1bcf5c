"""Notes on comparisons, trends and sheets. No model file keeps these."""

from dyadica.messages.wording.templates import choice, warning

WORDINGS = {
    # Joining
    "joined_by_id": choice("Joined {documents:document} by the ids in {name!r}."),
    "joined_by_row": choice("Joined by row: the source has the model's texts, in their order."),
    "joined_by_row_unchecked": warning(
        "Joined by row, which is right only if the source has the order of the fit. To join by id: "
        "--id-col (id_col= in Python)."
    ),
    "documents_unmatched": warning("Left out {documents:document} that the source lacks."),
    "applied_to_source": choice(
        "The model does not hold all these texts, so it was applied to the source's "
        "{documents:document}."
    ),
    # Comparing
    "blanks_left_out": warning("Left out {documents:document} with a blank {name!r}."),
    "without_topic_left_out": choice("Left out {documents:document} with no {group}.", public=True),
    "copies_widen": choice(
        "Copies of a text count in the shares but are no further evidence. Found: {copies:,}."
    ),
    "grouped_by_period": choice(
        "Grouped the dates in {name!r} by {period}. Choose with --period or --as (period= or "
        "kind= in Python)."
    ),
    "groups_alike": warning("Kept apart groups that may be meant as one: {groups:quoted}."),
    "numbers_as_groups": warning(
        "Took the values of {name!r} as groups, since some are no numbers: {cells:quoted}."
    ),
    "small_groups_pooled": warning(
        "Listing the {most:,} largest groups, and the other {groups:,} together as {rest!r}. For "
        "more: --most-groups (most_groups= in Python)."
    ),
    "held_fixed": choice(
        "Holding {names:quoted} fixed: documents are compared only within {strata:set} that agree "
        "on that."
    ),
    "held_in_bands": choice("Cut {name!r} into {bands:band} of equal size."),
    "held_without_match": warning(
        "The differences do not rest on {documents:document} in sets where {name!r} never varies."
    ),
    "compared_groups": choice("Compared {documents:document} in {groups:group} of {name!r}."),
    "compared_numbers": choice(
        "Compared {documents:document} by the number {name!r}, whose mean is {mean:.4g}. To take "
        "each value as a group: --as groups (kind= in Python)."
    ),
    # Trends
    "nothing_new": choice(
        "There is nothing new: chance could explain every group of recent documents. To see them "
        "anyway: --tentative (tentative=True in Python)."
    ),
    # Sheets
    "codes_renamed": choice(
        "The source has {names:quoted} already, so the model's end in {ending!r}."
    ),
    "cells_spilled": choice("Long cells of {names:quoted} go on in further columns."),
    "beyond_excel": warning("Excel would not open all of this file. {cause}"),
}
