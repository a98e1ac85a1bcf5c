"""What each kind of model answers over HTTP, and what is refused."""

import asyncio
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.applications import Starlette
from starlette.routing import Mount

import dyadica as dy
from dyadica.server import application, queries
from dyadica.server.settings import THREADS

pytestmark = pytest.mark.xdist_group("server")
TOKEN = "0123456789abcdef"


@pytest.fixture(scope="module")
def server(serving, models):
    with serving(models / "shop.dy", "--allow-host", "shop.example") as running:
        yield running


@pytest.fixture(scope="module")
def shop(server):
    return server.client


@pytest.fixture(scope="module")
def topics(hosting, models):
    with hosting(dy.asgi_app(models / "topics.dy")) as client:
        yield client


def rows(client, route, **body):
    reply = client.post(route, json=body)
    assert reply.status_code == 200, reply.text
    return reply.json()


def refusal(reply):
    assert reply.json()["error"]
    return reply.status_code, reply.json()["field"]


@pytest.mark.parametrize(
    ("body", "command"),
    [
        ({"user": "c07"}, "recommend --user c07"),
        ({"users": ["c07", "who"], "n": 2}, "recommend --user c07 --user who -n 2"),
        ({"items": ["b01", "The Salt Orbit"]}, "recommend --item b01 --item b01"),
        ({"user": "c07", "items": ["b02"], "repeat": True}, "recommend --user c07 --item b02 --repeat"),
        ({"user": "c07", "where": {"genre": "crime"}}, "recommend --user c07 --where genre=crime"),
        ({"user": "c07", "at_most": 1, "per": "genre"}, "recommend --user c07 --at-most 1 --per genre"),
        ({"user": "c07", "deny": ["b05", "x"], "damp": 0.5}, "recommend --user c07 --deny b05 --damp 0.5"),
        ({"user": "c07", "allow": ["x"]}, "recommend --user c07 --allow x"),
        ({"items": ["b01"], "n": 3}, "related b01 -n 3"),
        ({"items": ["b01", "b02"], "together": True}, "related b01 b02 --together"),
        ({"items": ["c07"], "of": "user"}, "related c07 --of user"),
    ],
)  # fmt: skip
def test_a_reply_is_what_the_command_prints(shop, cli, models, body, command):
    name, *options = command.split()
    printed = cli(name, models / "shop.dy", *options, "--format", "json").out
    assert shop.post(f"/{name}", json=body).text == printed.strip()


def test_info_and_health(shop, cli, models):
    assert shop.get("/info").json() == cli("info", models / "shop.dy", "--format", "json").rows()
    health = shop.get("/health")
    revision = health.headers["dyadica-revision"]
    assert health.json() == {"status": "ok", "revision": revision, "problem": None}


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("/recommend", {}),
        ("/recommend", {"user": "stranger"}),
        ("/recommend", {"user": 12, "items": []}),
        ("/recommend", {"user": "", "items": None}),
        ("/recommend", {"items": ["new", "salt orbit"]}),  # no part of a title is guessed at
        ("/recommend", {"user": "stranger", "items": ["new"]}),
        ("/related", {"items": ["new"]}),
        ("/related", {"items": [], "together": True}),
    ],
)
def test_an_ordinary_visitor_gets_the_bestsellers_under_the_filters(shop, models, route, body):
    filters = {"where": {"genre": "crime"}, "deny": ["b09"], "n": 3}
    expected = dy.load(models / "shop.dy").recommend(["a", "b"], **filters).head(3)
    found = rows(shop, route, **body, **filters)
    assert [(row["item"], row["score"]) for row in found] == expected["item", "score"].rows()
    assert len(found) == 3
    assert all(row["fallback"] for row in found)


def test_what_is_known_of_a_visitor_is_used(shop):
    assert rows(shop, "/recommend", user="c07", items=["new"]) == rows(
        shop, "/recommend", user="c07"
    )
    assert not any(
        row["fallback"] for row in rows(shop, "/recommend", user="x", items=["b01", "y"])
    )


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"n": 0}, "n"),
        ({"n": 1001}, "n"),
        ({"n": "5"}, "n"),
        ({"usr": "c07"}, "usr"),
        ({"user": ["c07"]}, "user"),
        ({"user": 2**70}, "user"),
        ({"items": "b01"}, "items"),
        ({"items": [None]}, "items"),
        ({"items": ["b01"] * 201}, "items"),
        ({"users": ["c07"] * 1001}, "users"),
        ({"users": ["c07"] * 1000, "n": 1000}, "users"),
        ({"user": "c07", "users": ["c08"]}, "users"),
        ({"deny": "purchases.csv"}, "deny"),
        ({"where": {"genre": {"is": "crime"}}}, "where"),
        ({"where": {"genre": ["crime"] * 1001}}, "where"),
        ({"where": {"colour": "red"}, "per": "genre", "at_most": 1}, "where"),
        ({"where": {"genre": "<5"}, "deny": ["b01"]}, "where"),
        ({"where": {"genre": "crime"}, "per": "colour", "at_most": 1}, "per"),
        ({"at_most": 1}, "at_most"),
        ({"damp": 3}, "damp"),
        ([], None),
    ],
)
def test_bad_input_names_its_field(shop, body, field):
    assert refusal(shop.post("/recommend", json=body)) == (422, field)


def test_what_is_no_query_is_refused_in_json(shop):
    for body in b"{", b'{"user": "\xff"}', b'{"user": "\\ud800"}', b"user=c07":
        assert refusal(shop.post("/recommend", content=body)) == (400, None)
    assert refusal(shop.post("/related", json={})) == (422, "items")
    assert refusal(shop.post("/related", json={"items": ["x"], "of": "user"})) == (404, "items")
    assert refusal(shop.post("/recommend", content=b" " * 2_000_001)) == (413, None)
    assert refusal(shop.post("/recommend", content=iter([b" " * 700_000] * 3))) == (413, None)
    assert refusal(shop.get("/recommend")) == (405, None)
    assert refusal(shop.post("/update", json={})) == (404, None)
    assert "It has /recommend, /related, /info" in shop.post("/search", json={}).json()["error"]
    assert shop.post("/recommend", content=b"\xef\xbb\xbf{}").is_success


TEXTS = st.sampled_from(["c07", "b01", "genre", "crime", "<5", "", "a01", "words"]) | st.text(
    max_size=5
)
CELLS = st.none() | st.booleans() | st.integers(-2, 2**64) | st.floats(-9, 1e300) | TEXTS
VALUES = CELLS | st.lists(CELLS, max_size=3) | st.dictionaries(TEXTS, CELLS, max_size=2)


@settings(max_examples=80)
@given(st.data())
def test_no_input_is_a_failure_of_the_server(shop, topics, data):
    client, query, body = data.draw(
        st.sampled_from(
            [
                (shop, queries.Recommend, {}),
                (shop, queries.Related, {"items": ["b01"]}),
                (topics, queries.Search, {"text": "comet"}),
                (topics, queries.Search, {}),
                (topics, queries.Apply, {}),
                (topics, queries.RelatedWords, {}),
            ]
        )
    )
    fields = st.dictionaries(
        st.sampled_from(query.__struct_fields__), VALUES, min_size=1, max_size=2
    )
    reply = client.post(f"/{query.route}", json=body | data.draw(fields))
    assert reply.status_code == 200 or refusal(reply)[1] in query.__struct_fields__


def test_only_its_own_names_and_origin_are_answered(shop):
    for host in "localhost:1", "[::1]:8000", "SHOP.example":
        assert shop.get("/info", headers={"Host": host}).is_success
    for host in "other.example", "127.0.0.1.other.example", "localhost@other.example", "192.0.2.1":
        assert refusal(shop.get("/info", headers={"Host": host})) == (421, "Host")
    for method in "POST", "OPTIONS":
        reply = shop.request(method, "/recommend", headers={"Origin": "https://other.example"})
        assert refusal(reply) == (403, "Origin")
        assert not any(name.startswith("access-control") for name in reply.headers)
    assert shop.get("/info").headers["cache-control"] == "no-store"


def test_the_log_holds_nothing_of_a_request(server):
    before = server.log()
    rows(server.client, "/recommend", user="secret", deny=["secret"], where={"genre": "secret"})
    server.client.post("/secret?secret", json={"secret": 1})
    assert server.log() == before


def test_openapi_describes_this_model_s_routes(shop):
    described = shop.get("/openapi.json").json()
    assert set(described["paths"]) == {"/recommend", "/related", "/health", "/info", "/metrics"}
    request = described["components"]["schemas"]["Recommend"]
    assert request["properties"]["n"]["maximum"] == 1000
    reply = described["paths"]["/recommend"]["post"]["responses"]["200"]
    columns = reply["content"]["application/json"]["schema"]["items"]["properties"]
    assert list(columns) == list(rows(shop, "/recommend")[0])


def as_json(frame):
    return json.loads(frame.write_json())


@pytest.mark.parametrize("kind", ["topics", "clusters"])
def test_documents(hosting, models, kind):
    task = dy.load(models / f"{kind}.dy")
    word, texts = task.terms[0], ["a comet", ""]
    with hosting(dy.asgi_app(models / f"{kind}.dy")) as client:
        assert rows(client, "/search", text="a comet", n=3) == as_json(task.search("a comet", 3))
        assert rows(client, "/search", like=["a01"], by="words") == as_json(task.search(like="a01", by="words"))  # fmt: skip
        assert rows(client, "/apply", texts=texts) == as_json(task.apply(texts))
        assert rows(client, "/related", items=[word]) == as_json(task.related(word))
        assert refusal(client.post("/search", json={"like": ["none"]})) == (404, "like")
        assert refusal(client.post("/search", json={"text": "a", "by": "luck"})) == (422, "by")
        assert refusal(client.post("/search", json={})) == (422, "text")


def test_no_request_names_a_file(topics, saved):
    path = str(saved("text\ncomet telescope orbit galaxy\nthe comet and its orbit\n", "zzz.csv"))
    assert len(rows(topics, "/apply", texts=[path])) == 1
    assert all("comet" not in row["words"] for row in rows(topics, "/search", text=path))
    assert refusal(topics.post("/apply", json={"texts": path})) == (422, "texts")
    assert refusal(topics.post("/search", json={"file": path})) == (422, "file")


def test_ratings(hosting, models):
    task = dy.load(models / "ratings.dy")
    with hosting(dy.asgi_app(models / "ratings.dy")) as client:
        assert rows(client, "/predict", users=[1], items=[2, 99]) == as_json(
            task.predict(1, [2, 99])
        )
        assert rows(client, "/predict", users="who", items=2)[0]["fallback"]
        assert rows(client, "/recommend", user="1") == as_json(task.recommend(1))
        uneven = {"users": [1, 2], "items": [1, 2, 3]}
        assert refusal(client.post("/predict", json=uneven)) == (422, "items")


def test_parts_and_communities(hosting, models):
    task = dy.load(models / "parts.dy")
    numbers = task.components.tolist()
    with hosting(dy.asgi_app(models / "parts.dy")) as client:
        assert rows(client, "/apply", rows=numbers) == as_json(task.apply(numbers))
        for wrong in [[1]], [[-1] * len(numbers[0])]:
            assert refusal(client.post("/apply", json={"rows": wrong})) == (422, "rows")
    with hosting(dy.asgi_app(models / "communities.dy")) as client:
        assert set(client.get("/openapi.json").json()["paths"]) == {"/health", "/info", "/metrics"}


def test_a_model_without_its_data_knows_no_user(hosting, models):
    with hosting(dy.asgi_app(models / "anonymous.dy")) as client:
        found = rows(client, "/recommend", user="c07")
        assert {(row["user"], row["fallback"]) for row in found} == {("c07", True)}
        together = client.post("/related", json={"items": [found[0]["item"]], "together": True})
        assert refusal(together) == (422, "together")


def test_mounted_with_a_token(hosting, models):
    inner = dy.asgi_app(models / "shop.dy", token=TOKEN)
    with hosting(Starlette(routes=[Mount("/shop", inner)])) as client:
        assert client.get("/shop/health").json()["status"] == "starting"
        for sent in "", f"Bearer {TOKEN}0", f"Basic {TOKEN}":
            for route in "/shop/info", "/shop/metrics", "/shop/openapi.json":
                reply = client.get(route, headers={"Authorization": sent})
                assert refusal(reply) == (401, "Authorization")
        client.headers["Authorization"] = f"Bearer {TOKEN}"
        assert len(rows(client, "/shop/recommend", user="c07")) == 10
        assert client.get("/shop/openapi.json").json()["servers"] == [{"url": "/shop"}]
    inner.state.watcher.stop()


def test_without_a_token_only_loopback_is_answered(models):
    async def status(**options):
        app = dy.asgi_app(models / "shop.dy", **options)
        # The address is only written into the request's scope: no socket is opened.
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            reply = await client.get("http://192.0.2.1/metrics", headers={"Host": "localhost"})
        return reply.status_code

    assert asyncio.run(status()) == 403
    assert asyncio.run(status(guarded=False)) == 200


def test_the_command_refuses_to_start_unsafely(cli, models, saved, monkeypatch):
    def error(*options):
        return cli("serve", models / "shop.dy", *options, fails=True).err

    monkeypatch.delenv("DYADICA_TOKEN", raising=False)
    monkeypatch.setattr("dyadica.server.running._check_free", pytest.fail)
    assert "DYADICA_TOKEN" in error("--host", "0.0.0.0")
    assert "at least 16" in error("--token-file", saved("\n", "token"))
    monkeypatch.setenv("DYADICA_TOKEN", "short")
    assert "at least 16" in error()


def test_slow_requests_hold_up_no_other_and_only_so_many_wait(hosting, models, monkeypatch, until):
    release = threading.Event()
    app = dy.asgi_app(models / "shop.dy", max_waiting=1)
    with hosting(app) as client, ThreadPoolExecutor(THREADS + 1) as pool:
        call = queries.Related.call
        monkeypatch.setattr(queries.Related, "call", lambda *all: release.wait() and call(*all))
        try:
            slow = [pool.submit(rows, client, "/related", items=["b01", "b02"])]
            until(lambda: "pending_requests 1.0" in client.get("/metrics").text)
            assert rows(client, "/recommend", users=["c07"])
            slow += [
                pool.submit(rows, client, "/related", items=["b01", "b02"]) for _ in range(THREADS)
            ]
            until(lambda: f"pending_requests {THREADS + 1}.0" in client.get("/metrics").text)
            reply = client.post("/related", json={"items": ["b01", "b02"]})
            assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
            assert client.get("/health").is_success
        finally:
            release.set()
        assert all(each.result() for each in slow)


def test_a_stalled_body_and_a_bug_are_answered_in_json(topics, monkeypatch, caplog):
    import socket

    monkeypatch.setattr(application, "BODY_SECONDS", 0.05)
    with socket.create_connection(("127.0.0.1", topics.base_url.port)) as connection:
        connection.sendall(b"POST /apply HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{")
        assert connection.recv(12) == b"HTTP/1.1 408"
    monkeypatch.undo()
    monkeypatch.setattr(queries.Apply, "call", lambda self, *_: {}[self.texts[0]])
    assert refusal(topics.post("/apply", json={"texts": ["secret"]})) == (500, None)
    assert "KeyError" in caplog.text
    assert "secret" not in caplog.text


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
def test_an_application_that_was_made_before_a_fork_answers(models):
    program = f"""
import asyncio, os, httpx, dyadica
app = dyadica.asgi_app({str(models / "communities.dy")!r})
if os.fork() == 0:
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app))
    print(asyncio.run(client.get("http://localhost/info")).status_code, flush=True)
    os._exit(0)
os.wait()
"""
    assert subprocess.check_output([sys.executable, "-c", program], timeout=180) == b"200\n"
