"""The routes that a model has, each with queries that between them take every path it can.

Answering those checks the model, compiles the kernels and builds the indexes.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from dyadica.engine.operations import FEW_ROWS
from dyadica.server import queries
from dyadica.server.queries import Query
from dyadica.tasks.base import Task

if TYPE_CHECKING:
    from dyadica import Parts, Recommender
    from dyadica.tasks.documents.task import DocumentTask

BATCH = 2 * FEW_ROWS  # a batch has kernels of its own
UNKNOWN = "\0unknown"


def _for_recommender(task: "Recommender") -> Iterator[Query]:
    state = task.state
    item = str(state.item_directory.ids[int(state.popularity.argmax())])
    rare = str(state.item_directory.ids[int(state.popularity.argmin())])
    user = str(state.user_directory.ids[0]) if state.holds_data else UNKNOWN
    for repeat in False, True:
        yield queries.Recommend(user=user, repeat=repeat)
    yield queries.Recommend(user=UNKNOWN, deny=[item, UNKNOWN])
    yield queries.Recommend(items=[item])
    yield queries.Recommend(user=user, items=[item])
    yield queries.Recommend(users=[user, UNKNOWN] * BATCH, items=[item])
    yield queries.Recommend(users=[user] * BATCH, deny=[item])
    for column in () if state.catalogue is None else state.catalogue.table.columns:
        for wanted in "0", "<0":
            yield queries.Recommend(user=user, where={column: wanted})
    yield queries.Related(items=[item])
    yield queries.Related(items=[rare], allow=[item])  # too few for any short cut
    yield queries.Related(items=[item], together=True)
    yield queries.Related(items=[user], of="user")
    if state.rater is not None and state.holds_data:
        yield queries.Predict(users=user, items=item)
        yield queries.Predict(users=[user, UNKNOWN] * 100, items=item)


def _for_documents(task: "DocumentTask") -> Iterator[Query]:
    words = task.state.term_names.head(5).to_list()
    text = " ".join(words)
    wordings = text, f'"{text}" ORA-12154 <b>déjà</b> vu'
    meaning = task.state.meaning
    reads_texts = meaning is None or meaning.embedder is not None
    if reads_texts:
        for each in wordings:
            yield queries.Apply(texts=[each])
        yield queries.Apply(texts=[text] * BATCH)
    yield queries.RelatedWords(items=words[:1])
    if (store := task.state.store) is None:
        return
    task.warm_up()
    document = str(store.table["id"][0])
    for by in None, "words", "topics", *["meaning"] * (meaning is not None):
        for each in wordings if reads_texts or by in (None, "words") else ():
            yield queries.Search(text=each, by=by)
        yield queries.Search(like=[document], by=by)
    yield queries.Search(text=[text] * BATCH)
    yield queries.Search(like=[document] * BATCH)


def sample_queries(task: Task) -> Iterator[Query]:
    """The first for each route is its plainest."""
    if task.kind == "recommender":
        yield from _for_recommender(cast("Recommender", task))
    elif task.kind in ("topics", "clusters"):
        yield from _for_documents(cast("DocumentTask", task))
    elif task.kind == "parts":
        for rows in 1, BATCH:
            yield queries.ApplyToRows(rows=[[1.0] * cast("Parts", task).state.n_columns] * rows)
