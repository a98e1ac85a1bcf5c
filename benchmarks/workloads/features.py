"""Every feature through Python, the command line and HTTP, on a tiny, a real and a large input."""

import json
import shlex
from collections.abc import Callable
from contextlib import ExitStack
from http.client import HTTPConnection
from typing import NamedTuple

import dyadica as dy
from benchmarks.files import SIZES, among_files
from benchmarks.harness import measure, median_seconds, report, run_command, workload
from benchmarks.servers import server


class Feature(NamedTuple):
    command: str  # WORDS stands for two words of a document
    call: Callable  # of the model that the command names second, fresh from its file, and WORDS
    route: str | None = None
    body: str | None = None


def _fit(make, source, **options):
    return lambda *_: make().fit(source, **options).save("own.dy")


FEATURES = {
    "topics": Feature(
        "topics documents.jsonl -k 10 --keep-col desk -o topics.dy",
        _fit(lambda: dy.Topics(10), "documents.jsonl", keep_col="desk"),
    ),
    "topics, automatic k": Feature(
        "topics documents.jsonl -o own.dy", _fit(dy.Topics, "documents.jsonl")
    ),
    "cluster": Feature(
        "cluster documents.jsonl -k 10 -o own.dy",
        _fit(lambda: dy.Clusters(10), "documents.jsonl"),
    ),
    "cluster --embed": Feature(
        "cluster titles.jsonl -k 10 --embed -o meaning.dy",
        _fit(lambda: dy.Clusters(10, embed=True), "titles.jsonl"),
    ),
    "--dry-run": Feature(
        "topics documents.jsonl --dry-run", lambda *_: dy.preview("documents.jsonl", "documents")
    ),
    "search": Feature(
        "search topics.dy WORDS",
        lambda task, words: task.search(words),
        "search",
        '{"text": "WORDS"}',
    ),
    "search, phrase, filter": Feature(
        "search topics.dy --phrase 'WORDS' --where desk=a --since 2020",
        lambda task, words: task.search(phrase=words, where={"desk": "a"}, since="2020"),
        "search",
        '{"text": "WORDS", "phrase": "WORDS", "where": {"desk": "a"}, "since": "2020"}',
    ),
    "search by meaning": Feature(
        "search meaning.dy WORDS",
        lambda task, words: task.search(words),
        "search",
        '{"text": "WORDS"}',
    ),
    "apply": Feature(
        "apply topics.dy one.txt",
        lambda task, words: task.apply([words]),
        "apply",
        '{"texts": ["WORDS"]}',
    ),
    "label": Feature(
        "label topics.dy labels.csv -o own.csv", lambda task, _: task.label("labels.csv")
    ),
    "compare": Feature("compare topics.dy --by desk", lambda task, _: task.compare("desk")),
    "trends": Feature("trends topics.dy", lambda task, _: task.trends()),
    "coded workbook": Feature(
        "apply topics.dy documents.jsonl -o own.xlsx",
        lambda task, _: task.write_coded("own.xlsx", "documents.jsonl"),
    ),
    "merge": Feature("merge topics.dy 0 1 -o own.dy", lambda task, _: task.merge(0, 1)),
    "split": Feature("split topics.dy 0 -o own.dy", lambda task, _: task.split(0)),
    "tree": Feature("tree topics.dy", lambda task, _: task.tree()),
    "update topics": Feature(
        "update topics.dy more.jsonl -o own.dy", lambda task, _: task.update("more.jsonl")
    ),
    "report topics": Feature(
        "report topics.dy -o own.html", lambda task, _: task.report("own.html")
    ),
    "train": Feature(
        "train events.csv --items items.csv -o shop.dy",
        _fit(dy.Recommender, "events.csv", items="items.csv"),
    ),
    "recommend": Feature(
        "recommend shop.dy --user 3", lambda task, _: task.recommend(3), "recommend", '{"user": 3}'
    ),
    "recommend, cart, filter": Feature(
        "recommend shop.dy --item 1 --item 2 --where kind=a",
        lambda task, _: task.recommend(items=[1, 2], where={"kind": "a"}),
        "recommend",
        '{"items": [1, 2], "where": {"kind": "a"}}',
    ),
    "related": Feature(
        "related shop.dy 3 --of item", lambda task, _: task.related(3), "related", '{"items": [3]}'
    ),
    "recommend --all": Feature(
        "recommend shop.dy --all -o own.parquet", lambda task, _: task.recommend()
    ),
    "export": Feature("export shop.dy -o own.parquet", lambda task, _: task.export("own.parquet")),
    "update a shop": Feature(
        "update shop.dy today.csv -o own.dy", lambda task, _: task.update("today.csv")
    ),
    "report a shop": Feature("report shop.dy -o own.html", lambda task, _: task.report("own.html")),
    "evaluate recommend": Feature(
        "evaluate recommend events.csv --test-days 14",
        lambda *_: dy.evaluate.recommend("events.csv", test_days=14),
    ),
    "parts": Feature(
        "parts pictures.npy -k 10 -o own.dy", _fit(lambda: dy.Parts(10), "pictures.npy")
    ),
    "communities": Feature(
        "communities edges.csv -k 10 -o own.dy",
        _fit(lambda: dy.Communities(10), "edges.csv"),
    ),
}


def _warm(seconds_of):
    """A first run may compile, which counts for little only in a long one."""
    seconds = seconds_of()
    return min(seconds, seconds_of()) if seconds < 6 else seconds


def _request_seconds(address, route, body):
    connection = HTTPConnection(address.removeprefix("http://"))

    def ask():
        connection.request("POST", f"/{route}", body.encode())
        if not isinstance(reply := json.load(connection.getresponse()), list):
            raise RuntimeError(reply)

    return median_seconds(ask, 50)


@workload("features", *SIZES)
def features(size):
    """Seconds in Python from a model's file, of the command, and of a request to a server."""
    with among_files(size) as words, ExitStack() as servers:
        addresses = {}
        for name, (command, call, route, body) in FEATURES.items():
            arguments = shlex.split(command.replace("WORDS", words))
            model = arguments[1] if arguments[1].endswith(".dy") else None

            def in_python(call=call, model=model):
                return measure(lambda: call(model and dy.load(model), words))[1]

            whole = _warm(lambda arguments=arguments: run_command(*arguments))
            text = f"{_warm(in_python):9.3f} s {whole:9.2f} s"
            if route is not None:
                if model not in addresses:
                    started = server("-m", "dyadica", "serve", model)
                    addresses[model] = servers.enter_context(started)[1]
                seconds = _request_seconds(addresses[model], route, body.replace("WORDS", words))
                text += f"{1000 * seconds:9.2f} ms"
            report(name, text)
