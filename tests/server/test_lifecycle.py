"""Starting, replacing the model under load, several workers, and stopping."""

import json
import re
import shutil
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest
from stand_in import HashEncoder

import dyadica as dy
from dyadica.engine.matrix import owner
from dyadica.server import loading
from dyadica.server.settings import Settings
from dyadica.store import sharing
from dyadica.store.components import read_whole
from dyadica.tasks.loading import task_in

pytestmark = pytest.mark.xdist_group("server")
SAVED = sorted(Path(__file__).parents[1].glob("models/*/*.dy"))
QUERY = {"user": "newcomer", "n": 3}


def replace(target, source):
    shutil.copyfile(source, draft := target.with_suffix(".draft"))
    draft.replace(target)


def expected(path):
    return dy.load(path).recommend(["newcomer"], 3, fallback=True).write_json()


def test_under_load_no_request_fails_or_mixes_two_models(hosting, models, tmp_path, until):
    replace(served := tmp_path / "model.dy", models / "shop.dy")
    stop = threading.Event()

    def load():
        seen = set()
        while not stop.wait(0.01):
            reply = client.post("/recommend", json=QUERY)
            seen.add((reply.status_code, reply.headers["dyadica-revision"], reply.text))
        return seen

    with hosting(dy.asgi_app(served)) as client, ThreadPoolExecutor(2) as pool:
        loads = [pool.submit(load) for _ in range(2)]
        answers = set()
        try:
            for name in "later.dy", "shop.dy", "later.dy":
                replace(served, models / name)
                text = expected(served)
                until(lambda text=text: client.post("/recommend", json=QUERY).text == text)
                answers.add((200, client.get("/health").json()["revision"], text))
        finally:
            stop.set()
        assert len(answers) == 2
        assert loads[0].result() | loads[1].result() == answers


def test_a_bad_file_leaves_the_old_model_serving(hosting, models, tmp_path, until, caplog):
    replace(served := tmp_path / "model.dy", models / "shop.dy")
    good = (models / "later.dy").read_bytes()
    faults = [
        (good[: len(good) // 2], "model.dy is not a dyadica model file, or it is cut short"),
        (good[:-1] + bytes([good[-1] ^ 1]), "model.dy is damaged"),
        (
            (models / "communities.dy").read_bytes(),
            "The new communities model lacks the /recommend",
        ),
        ((models / "anonymous.dy").read_bytes(), "The new recommender model lacks the data"),
        (None, "There is no model file"),
    ]
    with hosting(dy.asgi_app(served)) as client:
        before = client.post("/recommend", json=QUERY).text
        for content, cause in faults:
            served.unlink() if content is None else served.write_bytes(content)  # in place, as cp
            until(
                lambda cause=cause: str(client.get("/health").json()["problem"]).startswith(cause)
            )
            health = client.get("/health")
            assert (health.status_code, health.json()["status"]) == (200, "stale")
            assert str(tmp_path) not in health.text
            assert client.post("/recommend", json=QUERY).text == before
            until(lambda cause=cause: cause in caplog.text)
        assert "dyadica_model_stale 1.0" in client.get("/metrics").text
        served.write_bytes(good)
        until(lambda: client.get("/health").json()["status"] == "ok")
        assert client.post("/recommend", json=QUERY).text == expected(served) != before


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_every_saved_model_can_be_served(path):
    encoder = HashEncoder(dimensions=8) if "meaning" in path.stem else None
    model = loading.load(Settings(str(path), encoder=encoder))
    first = {"recommender": "recommend", "communities": None}.get(model.task.kind, "apply")
    assert next(iter(model.routes), None) == first


def test_it_does_not_start_on_a_bad_file_or_a_taken_port(cli, models, saved, monkeypatch):
    monkeypatch.setattr("logging.config.dictConfig", lambda _: None)
    monkeypatch.setattr("dyadica.server.running._tune_interpreter", lambda: None)
    assert "no model file" in cli("serve", "none.dy", "--port", 0, fails=True).err
    for workers in 1, 2:
        refused = cli("serve", saved("a,b", "a.dy"), "--port", 0, "--workers", workers, fails=True)
        assert "is not a dyadica model file" in refused.err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "Cannot listen" in cli("serve", models / "shop.dy", "--port", port, fails=True).err


def test_shared_arrays_are_mapped_and_give_the_same_answers(models, tmp_path, monkeypatch):
    monkeypatch.setattr(sharing, "LEAST_SHARED", 1)

    def opened(path, folder=tmp_path):
        task = task_in(file := sharing.SharedModelFile(path, folder))
        read_whole(task.state)
        file.close()
        return task

    first = opened(models / "shop.dy")
    files = set(tmp_path.iterdir())
    assert owner(first.state.histories.values.indices) is not None
    opened(models / "shop.dy")
    assert set(tmp_path.iterdir()) == files
    opened(models / "later.dy")
    assert files.isdisjoint(tmp_path.iterdir())
    unshared = opened(models / "shop.dy", tmp_path / "no such folder")
    for task in first, unshared:
        assert task.recommend().equals(dy.load(models / "shop.dy").recommend())


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it reads the workers' maps")
def test_workers_share_arrays_add_up_metrics_and_finish_on_sigterm(serving, tmp_path, saved, until):
    pairs = np.random.default_rng(0).integers(400, size=(20_000, 2)).tolist()
    dy.Recommender("neighbours").fit(pairs).save(served := tmp_path / "model.dy")
    token = "0123456789abcdef"
    options = "--workers", 2, "--token-file", saved(f"\ufeff{token}\r\n", "token")
    with serving(served, *options) as server:
        client, headers = server.client, {"Authorization": f"Bearer {token}"}

        def metric(name):
            text = httpx.get(client.base_url.join("/metrics"), headers=headers, trust_env=False, verify=False).text  # fmt: skip
            found = re.search(rf"^dyadica_{re.escape(name)} (\S+)", text, re.M)
            return found and float(found[1])

        def mapped():
            maps = (each.memory_maps() for each in psutil.Process(server.process.pid).children())
            files = ({Path(one.path) for one in own if "/arrays/" in one.path} for own in maps)
            return [own for own in files if own]

        until(lambda: metric('model_loads_total{outcome="ok"}') == 2)
        one, other = mapped()
        assert one == other
        dy.load(served).update([(400, 1)]).save(served)
        until(lambda: metric('model_loads_total{outcome="ok"}') == 4)
        until(lambda: mapped()[0] == mapped()[1] and mapped()[0].isdisjoint(one))

        assert client.post("/recommend").status_code == 401
        for _ in range(20):
            assert client.post("/recommend", headers=headers | {"Connection": "close"}).is_success
        assert metric('requests_total{route="recommend",status="200"}') == 20
        assert metric('fallbacks_total{route="recommend"}') == 20

        body = json.dumps({"user": 400}).encode()
        head = f"POST /recommend HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
        head += f"Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n"
        with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection:
            connection.sendall(head.encode())
            assert b"100 Continue" in connection.recv(100)
            server.process.terminate()
            until(lambda: "Waiting for connections to close" in server.log())
            connection.sendall(body)
            reply = connection.makefile("rb").read()
        assert reply.startswith(b"HTTP/1.1 200")
        assert len(json.loads(reply.partition(b"\r\n\r\n")[2])) == 10
        assert server.process.wait(60) == 0
        assert not list(server.folder.glob("dyadica-serve-*"))
        assert token not in server.log()
