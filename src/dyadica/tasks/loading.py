"""Opening a model file as the task that wrote it."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, TypeAlias, TypeVar, overload

from dyadica.io.files import PathLike
from dyadica.io.forks import check_not_forked
from dyadica.messages import DyadicaError, InputError
from dyadica.store import components
from dyadica.store.model_file import ModelFile
from dyadica.tasks.base import Task

if TYPE_CHECKING:
    from dyadica import Clusters, Communities, Parts, Recommender, Topics

Fitted: TypeAlias = "Topics | Clusters | Communities | Parts | Recommender"
Expected = TypeVar("Expected", bound=Task)
TASKS = {
    "topics": "Topics",
    "clusters": "Clusters",
    "communities": "Communities",
    "parts": "Parts",
    "recommender": "Recommender",
}


def task_class(kind: str) -> type[Task]:
    return resolve_name(f"dyadica:{TASKS[kind]}")


@overload
def load(path: PathLike) -> Fitted: ...
@overload
def load(path: PathLike, expected: type[Expected]) -> Expected: ...
def load(path: PathLike, expected: type[Task] = Task) -> Task:
    """Open a saved model, as the task that saved it. Its parts are read when they are first needed.

    With `expected`, such as `dy.Topics`, a model of any other kind is an error.
    """
    check_not_forked()
    return task_in(ModelFile(path), expected)


def task_in(file: ModelFile, expected: type[Task] = Task) -> Task:
    path = file.path
    if file.kind not in TASKS:
        raise DyadicaError(
            f"{path} holds a model of kind {file.kind!r}. Upgrade dyadica to open it."
        )
    task = task_class(file.kind)
    if not issubclass(task, expected):
        raise InputError(f"{path} holds a {file.kind} model, not a {expected.__name__}.")
    with file.checking():
        contents = file.contents()
        if file.version == 1:
            from dyadica.store.format1 import migrated

            contents = migrated(file.kind, contents)
        return task.from_state(components.load(task.state_class, file, contents), file.revision)
