"""Which items a query may list: by their names, or by the columns of the catalogue."""

import operator
from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np

from dyadica.messages import InputError, listing
from dyadica.tasks.conditions import check_where, meeting
from dyadica.tasks.frames import as_list
from dyadica.tasks.recommender.directory import Directory
from dyadica.tasks.recommender.items.catalogue import Catalogue


def needed_catalogue(catalogue: Catalogue | None, columns: Iterable[str]) -> Catalogue:
    if catalogue is None:
        raise InputError(
            f"This model has no catalogue, and so no column {listing(columns)}. Train it with "
            "--items CATALOGUE (items= in Python)."
        )
    return catalogue


def allowed_items(
    items: Directory, catalogue: Catalogue | None, allow: Any, deny: Any, where: Any
) -> np.ndarray | None:
    """Marks the items that pass every filter; None if there is no filter."""
    check_where(where)
    marks = [meeting(where, needed_catalogue(catalogue, where).attribute, "item")] if where else []
    if allow is not None:
        marks.append(items.matching(as_list(allow)))
    if deny is not None:
        marks.append(~items.matching(as_list(deny)))
    return reduce(operator.and_, marks) if marks else None
