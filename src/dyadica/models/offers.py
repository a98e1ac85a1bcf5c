"""The models that a task offers: each file here that names a solver for it, under its own name.

`TOPICS = LDASolver` in lda.py is all it takes for `Topics(model="lda")` and `--model lda`.
"""

import pkgutil
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

from dyadica import models
from dyadica.messages import check_choice
from dyadica.models.fitting import Solver


@cache
def _files() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(models.__path__)]


def _offer(task: str, name: str) -> Any:
    return getattr(import_module(f"{models.__name__}.{name}"), task, None)


def offered(task: str, name: str, *others: str) -> Callable[..., Solver]:
    """What makes the named solver. Only a refusal, which lists `others` too, loads every file."""
    if name not in _files() or _offer(task, name) is None:
        check_choice("model", name, [*others, *(own for own in _files() if _offer(task, own))])
    return _offer(task, name)
