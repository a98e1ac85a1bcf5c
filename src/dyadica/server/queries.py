"""The requests, each of which is one call of a task's method.

To offer one more of a method's arguments, add a field of that name whose default is None. It is
passed on only if it is given. Never add one that the method may take for a path.
"""

from collections.abc import Sized
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Generic, Literal, TypeVar

import msgspec
import numpy as np
import polars as pl
from msgspec import Meta

from dyadica.messages import DyadicaError, UnknownIdError, silenced
from dyadica.server import settings as limits
from dyadica.server.errors import RefusalError
from dyadica.tasks.base import Task

if TYPE_CHECKING:
    from dyadica import Parts, Recommender
    from dyadica.tasks.documents.task import DocumentTask

Name = Annotated[str, Meta(max_length=limits.LONGEST_NAME)]
Id = Name | Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Count = Annotated[int, Meta(ge=1, le=limits.MOST_RESULTS)]
Batch = Meta(min_length=1, max_length=limits.MOST_QUERIES)
Cart = Annotated[list[Id], Meta(max_length=limits.MOST_IN_CART)]
Filter = Annotated[list[Id], Meta(max_length=limits.MOST_FILTERED)]
Pairs = Annotated[list[Id], Meta(min_length=1, max_length=limits.MOST_ROWS)]
Value = Name | int | float | bool | None
Where = dict[Name, Value | list[Value]]
Arguments = dict[str, Any]  # as the client gave them
Model = TypeVar("Model", bound=Task)

FEW = 20  # results, items in a cart or conditions, that keep a query well under a few milliseconds
FEW_IDS = 5000


def _count(values: object) -> int:
    return len(values) if isinstance(values, list) else 1


def _conditions(where: Where | None) -> int:
    return sum(max(1, _count(values)) for values in where.values()) if where else 0


def _at_most(count: int, most: int, what: str, field: str) -> None:
    if count > most:
        raise RefusalError(422, f"That is {count:,} {what}, and the limit is {most:,}.", field)


def _size(values: Sized | None) -> int:
    return len(values or ())


class Query(msgspec.Struct, Generic[Model], kw_only=True, forbid_unknown_fields=True):
    route: ClassVar[str]
    subjects: ClassVar[tuple[str, ...]]  # the fields that say what is asked about; others say how

    @property
    def is_quick(self) -> bool:
        """Whether it costs no more than the sample queries that say so, which are timed."""
        return False

    def check(self) -> None:
        """The limits and rules that span several fields."""
        where = getattr(self, "where", None)
        _at_most(_conditions(where), limits.MOST_CONDITIONS, "conditions", "where")

    def call(self, task: Model, options: Arguments) -> pl.DataFrame:
        raise NotImplementedError

    def _check_one_subject(self) -> None:
        if sum(getattr(self, name) is not None for name in self.subjects) != 1:
            raise RefusalError(422, f"Give one of {' and '.join(self.subjects)}.", self.subjects[0])

    def _culprit(self, task: Model, options: Arguments, error: DyadicaError) -> str:
        """The option without which that error goes away, or else what was asked about."""
        for name in options:
            try:
                self.call(task, {key: options[key] for key in options if key != name})
            except DyadicaError as other:
                if str(other) == str(error):
                    continue
            return name
        given = (name for name in self.subjects if getattr(self, name) is not None)
        return next(given, self.subjects[0])

    def answer(self, task: Model) -> pl.DataFrame:
        fields = zip(self.__struct_fields__, msgspec.structs.astuple(self), strict=True)
        options = {key: value for key, value in fields if value is not None}
        for name in self.subjects:
            options.pop(name, None)
        with silenced():  # notes quote the request, and must not reach a log
            try:
                return self.call(task, options)
            except UnknownIdError as error:
                raise RefusalError(404, str(error), self._culprit(task, {}, error)) from None
            except DyadicaError as error:
                raise RefusalError(422, str(error), self._culprit(task, options, error)) from None


class _Listing(Query["Recommender"], kw_only=True):
    n: Count = 10
    where: Where | None = None
    allow: Filter | None = None
    deny: Filter | None = None
    per: Name | None = None
    at_most: Count | None = None
    vary: bool | None = None

    @property
    def is_quick(self) -> bool:
        is_short = max(self.n, _conditions(self.where)) <= FEW
        return is_short and self.per is None and _size(self.allow) + _size(self.deny) <= FEW_IDS


class Recommend(_Listing, kw_only=True):
    """The best items for a user, a cart or both. Anyone unknown gets the bestsellers."""

    route = "recommend"
    subjects = "user", "users", "items"

    user: Id | None = None
    users: Annotated[list[Id], Batch] | None = None
    items: Cart | None = None
    repeat: bool | None = None
    damp: Annotated[float, Meta(ge=0, le=2)] | None = None
    because: bool | None = None

    @property
    def is_quick(self) -> bool:
        is_plain = self.users is None and not self.damp and _size(self.items) <= FEW
        return is_plain and super().is_quick

    def check(self) -> None:
        super().check()
        if self.users is not None:
            if self.user is not None:
                raise RefusalError(422, "Give user or users, and not both.", "users")
            _at_most(self.n * len(self.users), limits.MOST_ROWS, "rows", "users")

    def call(self, task: "Recommender", options: Arguments) -> pl.DataFrame:
        users = self.users if self.user is None else [self.user]
        return task.recommend(users, items=self.items, fallback=True, **options)


class Related(_Listing, kw_only=True):
    """What goes with some items. If none is known, the bestsellers."""

    route = "related"
    subjects = ("items",)

    items: Cart
    together: bool | None = None
    of: Literal["item", "user"] | None = None
    retired: bool | None = None

    @property
    def is_quick(self) -> bool:
        return len(self.items) <= 1 and not self.together and self.of != "user" and super().is_quick

    def call(self, task: "Recommender", options: Arguments) -> pl.DataFrame:
        return task.related(self.items, fallback=True, **options)


class Predict(Query["Recommender"], kw_only=True):
    """The rating of each pair. One user or item goes with all."""

    route = "predict"
    subjects = "items", "users"

    users: Id | Pairs
    items: Id | Pairs

    def call(self, task: "Recommender", options: Arguments) -> pl.DataFrame:
        return task.predict(self.users, self.items, fallback=True, **options)


class RelatedWords(Query["DocumentTask"], kw_only=True):
    """The words most like one."""

    route = "related"
    subjects = ("items",)

    items: Annotated[list[Name], Meta(min_length=1, max_length=1)]
    n: Count = 10

    def call(self, task: "DocumentTask", options: Arguments) -> pl.DataFrame:
        return task.related(self.items[0], **options)


class Search(Query["DocumentTask"], kw_only=True):
    """The documents most like a text, or like the documents with some ids."""

    route = "search"
    subjects = "text", "like"

    text: str | Annotated[list[str], Batch] | None = None
    like: Id | Annotated[list[Id], Batch] | None = None
    n: Count = 10
    phrase: Name | Annotated[list[Name], Meta(max_length=FEW)] | None = None
    where: Where | None = None
    since: Name | None = None
    until: Name | None = None
    date_format: Name | None = None
    quotes: bool | None = None
    sigma: float | None = None
    weighting: Name | None = None
    similarity: Name | None = None
    by: Name | None = None
    explain: bool | None = None

    def check(self) -> None:
        super().check()
        self._check_one_subject()
        _at_most(self.n * max(_count(self.text), _count(self.like)), limits.MOST_ROWS, "rows", "n")

    def call(self, task: "DocumentTask", options: Arguments) -> pl.DataFrame:
        return task.search(self.text, like=self.like, **options)


class Apply(Query["DocumentTask"], kw_only=True):
    """The topics or the cluster of each text."""

    route = "apply"
    subjects = ("texts",)

    texts: Annotated[list[str], Batch]  # never one string, which `apply` takes for a path
    passages: bool | None = None

    def call(self, task: "DocumentTask", options: Arguments) -> pl.DataFrame:
        return task.apply(self.texts, **options)


class ApplyToRows(Query["Parts"], kw_only=True):
    """The parts in each row of numbers: a table's row, a picture's pixels or a pixel's bands."""

    route = "apply"
    subjects = ("rows",)

    rows: Annotated[list[list[float | None]], Batch]

    def call(self, task: "Parts", options: Arguments) -> pl.DataFrame:
        state = task.state
        if any(len(row) != state.n_columns for row in self.rows):
            raise RefusalError(422, f"Each row must have {state.n_columns:,} numbers.", "rows")
        shapes = {"images": (-1, *state.shape), "cube": (-1, 1, state.n_columns)}
        rows = np.array(self.rows, np.float64)
        return task.apply(rows.reshape(shapes.get(task.layout, rows.shape)), **options)
