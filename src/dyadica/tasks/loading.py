"""Opening a model file as the task that wrote it."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, overload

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
def load(path: PathLike, *, encoder: Any = None) -> Fitted: ...
@overload
def load(path: PathLike, expected: type[Expected], *, encoder: Any = None) -> Expected: ...
def load(path: PathLike, expected: type[Task] = Task, *, encoder: Any = None) -> Task:
    """Open a saved model, as the task that saved it. Its parts are read when they are first needed.

    With `expected`, such as `dy.Topics`, a model of any other kind is an error.

    Opening a model fetches nothing, and a query takes its encoder from this machine. `encoder`
    says where else that is: its name on the hub, which downloads it, its folder, or the object.
    """
    check_not_forked()
    return task_in(ModelFile(path), expected, encoder)


def task_in(file: ModelFile, expected: type[Task] = Task, encoder: Any = None) -> Task:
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
        loaded = task.from_state(components.load(task.state_class, file, contents), file.revision)
    if encoder is not None:
        loaded._use_encoder(encoder)
    return loaded
