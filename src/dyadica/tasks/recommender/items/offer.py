"""Which items are on offer at all: not postage, not what was withdrawn, not what the shop bars."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from dyadica.io.tabular.columns import NONE
from dyadica.messages import say
from dyadica.schema import Array, Component, public
from dyadica.tasks.attributes import fold
from dyadica.tasks.frames import as_list
from dyadica.tasks.recommender.directory import Directory

# The last word of a short title; or, for a word that products have too, all of it.
_CHARGE = (
    r"^(\S+ ){0,2}(postage|shipping|fees?|surcharge|(bank|delivery|shipping) (charges?|costs?))$"
    r"|^(carriage|delivery|freight|discount|manual|commission|adjustment|versand(kosten)?|porto"
    r"|frais de (port|livraison)|gastos de envío|verzendkosten)$"
)
FLAGS = Array("items", "bool")


class Offer(Component):
    """Marks for each item."""

    barred: np.ndarray = public(FLAGS)  # by the user, or as a charge
    withdrawn: np.ndarray = public(FLAGS)  # it has left the catalogue
    untried: np.ndarray = public(FLAGS)  # only the catalogue has it

    @classmethod
    def blank(cls, items: int) -> Self:
        return cls(*np.zeros((3, items), bool))

    def taking(self, places: np.ndarray) -> Self:
        """These items, in this order. -1 gives one with no mark."""
        marks = self.barred, self.withdrawn, self.untried
        return type(self)(*(np.append(each, False)[places] for each in marks))

    @cached_property
    def listable(self) -> np.ndarray | None:
        """None if all are."""
        hidden = self.barred | self.withdrawn
        return ~hidden if hidden.any() else None


def barred(items: Directory, earlier: np.ndarray, suspects: np.ndarray, never: Any) -> np.ndarray:
    """The `earlier` ones, those that the user names, and the `suspects` that read as charges."""
    names = [] if never is None else as_list(never)
    if NONE in names:
        return items.matching([name for name in names if name != NONE])
    at = np.flatnonzero(suspects)
    charges = at[fold(items.labels.gather(at)).str.contains(_CHARGE).to_numpy()]
    if len(charges):
        say(
            "charges",
            count=len(charges),
            titles=items.labels.gather(charges).unique().sort().to_list(),
        )
    marks = earlier | items.matching(names) if names else earlier.copy()
    marks[charges] = True
    return marks


def withdrawn(earlier: np.ndarray, was_listed: np.ndarray, is_listed: pl.Series) -> np.ndarray:
    """A new catalogue that has most of the old one's items is the whole range. Others add to it."""
    stays, on_offer = is_listed.to_numpy(), was_listed & ~earlier
    if 2 * (on_offer & stays).sum() <= on_offer.sum():
        return earlier & ~stays
    if count := (on_offer & ~stays).sum():
        say("withdrawn_items", items=count)
    return was_listed & ~stays
