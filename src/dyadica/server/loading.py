"""From a file to a model that is checked, whole in memory and warm."""

import logging
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
import polars as pl

from dyadica.engine.sums import prefer_kernels
from dyadica.io.forks import check_not_forked
from dyadica.messages import DyadicaError
from dyadica.server.errors import RefusalError
from dyadica.server.queries import Query
from dyadica.server.samples import sample_queries
from dyadica.server.settings import Settings
from dyadica.store.components import read_whole
from dyadica.store.model_file import ModelFile
from dyadica.store.sharing import SharedModelFile
from dyadica.tasks.base import Task
from dyadica.tasks.loading import task_in

log = logging.getLogger("dyadica.server")
QUICK_SECONDS = 0.005


class Route(NamedTuple):
    decoder: msgspec.json.Decoder[Query]
    columns: pl.Schema  # of its plainest reply
    is_quick: bool  # whether its quick queries take less time than others should have to wait


@dataclass(frozen=True)
class Loaded:
    """All that a request reads of a model, so that it cannot mix two."""

    task: Task
    revision: str
    routes: dict[str, Route]
    info: str  # as JSON


def _seconds(query: Query, task: Task) -> float:
    start = time.thread_time()
    query.answer(task)
    return time.thread_time() - start


def _warmed_routes(task: Task) -> dict[str, Route]:
    prefer_kernels()
    routes: dict[str, Route] = {}
    for query in sample_queries(task):
        try:
            columns = query.answer(task).schema
        except RefusalError as refusal:
            # A model need not take every option, nor know its own terms as words.
            if query.route in routes:
                continue
            if refusal.status != 404:
                raise DyadicaError(f"The model cannot answer /{query.route}. {refusal}") from None
            columns = pl.Schema()
        if query.route not in routes:
            routes[query.route] = Route(msgspec.json.Decoder(type(query)), columns, query.is_quick)
        if query.is_quick and all(_seconds(query, task) > QUICK_SECONDS for _ in range(2)):
            routes[query.route] = routes[query.route]._replace(is_quick=False)
    return routes


def load(settings: Settings) -> Loaded:
    check_not_forked()
    folder = settings.shared_folder
    file = (
        ModelFile(settings.path) if folder is None else SharedModelFile(settings.path, Path(folder))
    )
    try:
        task = task_in(file, encoder=settings.encoder)
        read_whole(task.state)
    finally:
        file.close()
    if isinstance(file, SharedModelFile) and file.unshared is not None:
        log.warning("This worker keeps its own copy of the model: %s", file.unshared)
    revision = f"{int(file.revision.checksum):08x}"
    return Loaded(task, revision, _warmed_routes(task), task.info().write_json())
