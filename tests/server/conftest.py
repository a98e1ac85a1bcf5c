import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest

import dyadica as dy

httpx = pytest.importorskip("httpx", reason="the extra 'dev' is not installed")
pytest.importorskip("uvicorn", reason="the extra 'serve' is not installed")


def _until(condition, seconds=180):
    """The first true value. The time allows for compiling the kernels."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "That never came about."
        time.sleep(0.02)
    return found


@pytest.fixture(scope="session")
def until():
    return _until


@pytest.fixture(scope="session")
def models(sample, tmp_path_factory):
    """A folder with a model of each kind."""
    folder = tmp_path_factory.mktemp("models")
    shop = dy.Recommender().fit(sample / "purchases.csv", items=sample / "books.csv")
    shop.save(folder / "shop.dy")
    shop.save(folder / "anonymous.dy", data=False)
    shop.update([("newcomer", "b01"), ("newcomer", "b02")]).save(folder / "later.dy")
    ratings = [(u, i, 1 + (u * i) % 5) for u in range(12) for i in range(9) if (u + i) % 3]
    dy.Recommender("bias").fit(ratings).save(folder / "ratings.dy")
    dy.Topics(4).fit(sample / "articles.csv").save(folder / "topics.dy")
    dy.Clusters(4).fit(sample / "articles.csv").save(folder / "clusters.dy")
    dy.Parts(3).fit(sample / "smoothies.csv").save(folder / "parts.dy")
    dy.Communities().fit(sample / "friends.csv").save(folder / "communities.dy")
    return folder


@contextmanager
def _connected(process, log):
    def address():
        found = re.search(r"running on (http://127\.0\.0\.1:\d+)", log.read_text())
        assert found or process.poll() is None, log.read_text()
        return found and found[1]

    with httpx.Client(base_url=_until(address), trust_env=False, timeout=60) as client:

        def is_ready():
            try:
                return client.get("/health").is_success
            except httpx.ConnectError:
                assert process.poll() is None, log.read_text()
                return False

        _until(is_ready)
        yield client


@pytest.fixture(scope="session")
def serving(tmp_path_factory):
    """`dyadica serve` as a process of its own on loopback, with a client."""

    @contextmanager
    def serve(*arguments, **variables):
        folder = tmp_path_factory.mktemp("server")
        log = folder / "log"
        command = [sys.executable, "-m", "dyadica", "serve", *map(str, arguments), "--port", "0"]
        variables = os.environ | {"TMPDIR": str(folder), "DYADICA_TOKEN": ""} | variables
        with log.open("w") as file:
            process = subprocess.Popen(command, stdout=file, stderr=file, env=variables)
        try:
            with _connected(process, log) as client:
                yield SimpleNamespace(
                    client=client, process=process, log=log.read_text, folder=folder
                )
        finally:
            process.terminate()
            process.wait()

    return serve


@pytest.fixture(scope="session")
def hosting():
    """An ASGI application on Uvicorn in a thread of this process, which starts sooner."""
    import threading

    import uvicorn

    @contextmanager
    def host(app):
        server = uvicorn.Server(uvicorn.Config(app, "127.0.0.1", 0, log_config=None))
        with ExitStack() as stack:
            (thread := threading.Thread(target=server.run)).start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            _until(lambda: server.started or not thread.is_alive())
            port = server.servers[0].sockets[0].getsockname()[1]
            client = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=180)
            yield stack.enter_context(client)

    return host
