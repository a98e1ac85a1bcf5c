"""Opening a model file as the task that wrote it."""

from importlib import import_module
from typing import Any

from dyadica.io.files import PathLike
from dyadica.messages import DyadicaError
from dyadica.store.model_file import ModelFile
from dyadica.tasks.contents import checked_parts

TASKS = {
    "topics": "Topics",
    "clusters": "Clusters",
    "communities": "Communities",
    "parts": "Parts",
    "recommender": "Recommender",
}


def load(path: PathLike) -> Any:
    """Open a saved model. Its parts are read when they are first needed."""
    file = ModelFile(path)
    if file.kind not in TASKS:
        raise DyadicaError(
            f"{path} holds a model of kind {file.kind!r}. Upgrade dyadica to open it."
        )
    make = getattr(import_module(f"dyadica.tasks.{file.kind}"), TASKS[file.kind])._from_facts
    with file.checking():
        parts, task = checked_parts(file), make(file.settings)
    task._facts, task._parts = file.settings, parts
    return task
