"""One query at a time, in Python and over HTTP. The load comes from wrk, on loopback only."""

import os
import pickle
import re
import shutil
import subprocess
import tempfile
import time
from functools import cache, partial
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import dyadica as dy
from benchmarks import data, peers
from benchmarks.harness import report, settings, workload
from benchmarks.servers import fetch, server
from dyadica.tasks.recommender.directory import KEPT_FILTERS

USERS, ITEMS = 29_858, 40_981
SECONDS, CONNECTIONS = 10, 8
SOAK_SECONDS, SOAK_REPLACEMENT = float(os.environ.get("DYADICA_SOAK_SECONDS", "600")), 4
SCRIPT = """
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
local user = 0
local kinds = {%s}
request = function()
  user = (user + 7919) %% %d
  local kind = kinds[1 + user %% #kinds]
  return wrk.format(nil, kind[1], nil, kind[2] .. user .. kind[3])
end
done = function(summary, latency)
  local e = summary.errors
  print("result", summary.requests, summary.duration / 1e6, latency:percentile(50) / 1e3,
    latency:percentile(99) / 1e3, e.connect + e.read + e.write + e.status + e.timeout)
end
"""
PEER = """
import pickle, sys
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

model, X = pickle.load(open(sys.argv[1], "rb"))
app = FastAPI()

class Request(BaseModel):
    user: str
    n: int = 10

@app.get("/health")
async def health():
    return {}

@app.post("/recommend")
async def recommend(request: Request) -> list[dict]:
    user = int(request.user)
    items, scores = model.recommend(user, X[user], request.n)
    return [{"item": str(i), "score": s} for i, s in zip(items.tolist(), scores.tolist())]

uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[3]), access_log=False, log_level="error")
"""
FOR_USER = "/recommend", '{"user": "USER"}'


class Load(NamedTuple):
    requests: float
    seconds: float
    median_ms: float
    p99_ms: float
    failed: float

    @property
    def rate(self):
        return self.requests / self.seconds


@cache
def _folder():
    return tempfile.TemporaryDirectory()


@cache
def _model():
    path = Path(_folder().name, "gowalla.dy")
    dy.Recommender().fit(data.path("gowalla/train.txt.gz")).save(path)
    return path


@cache
def _implicit(factors=64):
    """64 factors answer sooner than its default of 100."""
    X = data.gowalla("train")
    model = peers.ALS(X, factors, 50, 60).fit(0).model
    model.num_threads = 1
    return model, X


def _by_implicit(model, X, user):
    return model.recommend(int(user), X[int(user)], 10)


def _ids(count, seed=0):
    return list(map(str, np.random.default_rng(seed).choice(ITEMS, count, replace=False)))


def _microseconds(sides, users):
    """Each side's median. They take turns, a hundred queries at a time."""
    times = {name: [] for name in sides}
    for first in range(0, len(users), 100):
        for name, side in sides.items():
            for user in users[first : first + 100]:
                start = time.perf_counter()
                side(user)
                times[name].append(time.perf_counter() - start)
    return {name: 1e6 * median(own[100:]) for name, own in times.items()}


@workload("serve-call")
def call():
    """One Gowalla user's list with reasons in Python, beside implicit; then filters and carts."""
    shop, ids, unknown = dy.load(_model()), _ids(2000), [f"sku-{n}" for n in range(200)]
    users = list(map(str, range(0, USERS, 20)))
    with_unknown = ids + unknown
    others = cycle([_ids(2000, seed) for seed in range(2 * KEPT_FILTERS)])
    sides = {
        "dyadica": shop.recommend,
        "deny 2,000": lambda user: shop.recommend(user, deny=ids),
        "and 200 unknown": lambda user: shop.recommend(user, deny=with_unknown),
        "2,000 others each time": lambda user: shop.recommend(user, deny=next(others)),
        "allow 2,000": lambda user: shop.recommend(user, allow=ids),
        "unknown user": lambda user: shop.recommend(f"new-{user}", fallback=True),
        "a cart of three": lambda item: shop.recommend(items=[item, "5", "77"]),
        "user and cart": lambda user: shop.recommend(user, items=["5", "77"]),
        "related": shop.related,
    }
    for factors in (64, 100) if settings.peers else ():
        sides[f"implicit, {factors} factors"] = partial(_by_implicit, *_implicit(factors))
    with threadpool_limits(1, "blas"):
        times = _microseconds(sides, users)
    for name, own in times.items():
        report(name, f"{own:9.0f} us {own / times['dyadica']:6.2f}x")


@workload("serve-where")
def where():
    """One Beauty user's list with and without a filter on the catalogue."""
    shop = dy.Recommender().fit(data.shop_events("beauty"), items=data.path("beauty/items.csv"))
    users = shop.interactions.user_ids.sample(1000, seed=0).to_list()
    values = shop.state.catalogue.attribute("category").values.to_list()
    value = {user: values[at % 40] for at, user in enumerate(users)}
    sides = {
        "no filter": shop.recommend,
        "where": lambda user: shop.recommend(user, where={"category": value[user]}),
    }
    times = _microseconds(sides, users)
    for name, own in times.items():
        report(name, f"{own:9.0f} us {own / times['no filter']:6.2f}x")


def _start_wrk(address, requests, seconds):
    """Each request is a route and a body, in which USER becomes another number each time."""
    if shutil.which("wrk") is None:
        raise ImportError("wrk is not installed")
    kinds = (f"{{'{route}', '" + body.replace("USER", "', '") + "'}" for route, body in requests)
    script = Path(_folder().name, "load.lua")
    script.write_text(SCRIPT % (", ".join(kinds), USERS))
    options = "-t1", f"-c{CONNECTIONS}", f"-d{seconds:.0f}s", "--timeout", "10s", "-s", script
    return subprocess.Popen(["wrk", *options, address], stdout=subprocess.PIPE, text=True)


def _result(wrk):
    return Load(*map(float, re.search(r"result\s(.*)", wrk.communicate()[0])[1].split()))


def _described(load):
    return (
        f"{load.rate:7,.0f} a second  median {load.median_ms:5.1f} ms  99% {load.p99_ms:5.1f} ms  "
        f"{load.failed:.0f} failed"
    )


@workload("serve-http")
def http():
    """/recommend on Gowalla with reasons, beside implicit behind FastAPI. One worker each."""
    denied = ", ".join(f'"{name}"' for name in _ids(2000) + [f"sku-{n}" for n in range(200)])
    ours = "-m", "dyadica", "serve", _model()
    sides = {
        "dyadica": (ours, FOR_USER),
        "deny 2,200": (ours, ("/recommend", f'{{"user": "USER", "deny": [{denied}]}}')),
        "unknown users": (ours, ("/recommend", '{"user": "new-USER"}')),
    }
    for factors in (64, 100) if settings.peers else ():
        peer_file = Path(_folder().name, f"implicit-{factors}.pickle")
        peer_file.write_bytes(pickle.dumps(_implicit(factors)))
        sides[f"implicit, {factors} factors"] = ("-c", PEER, peer_file), FOR_USER
    loads = {name: [] for name in sides}
    for _ in range(settings.seeds):
        for name, (command, request) in sides.items():
            with server(*command, OPENBLAS_NUM_THREADS="1") as (_, address):
                _result(_start_wrk(address, [request], 1))
                loads[name].append(_result(_start_wrk(address, [request], SECONDS)))
    medians = {name: Load(*map(median, zip(*own, strict=True))) for name, own in loads.items()}
    for name, load in medians.items():
        report(name, f"{_described(load)}  {medians['dyadica'].rate / load.rate:.2f}x")


def _megabytes(process):
    """Shared pages count once."""
    family = process, *process.children(recursive=True)
    return sum(each.memory_full_info().pss for each in family) / 2**20


@workload("serve-soak", 1, 2)
def soak(workers):
    """Ten minutes of mixed load on so many workers, with the model replaced every four seconds."""
    files = [Path(_folder().name, "updated.dy"), _model()]
    dy.load(_model()).update([("newcomer", "5"), ("newcomer", "77")]).save(files[0])
    served, draft = Path(_folder().name, "served.dy"), Path(_folder().name, "draft")
    shutil.copyfile(_model(), served)
    requests = [
        *[FOR_USER] * 4,
        ("/recommend", '{"user": "new-USER", "deny": ["5", "gone"]}'),
        ("/recommend", '{"user": "USER", "items": ["5", "77"]}'),
        ("/related", '{"items": ["USER"]}'),
    ]
    command = "-m", "dyadica", "serve", served, "--workers", workers
    with server(*command) as (process, address):
        wrk = _start_wrk(address, requests, SOAK_SECONDS)
        start = time.monotonic()
        sizes, replaced = [], 0
        while wrk.poll() is None:
            time.sleep(0.5)
            sizes.append(_megabytes(process))
            if time.monotonic() - start > SOAK_REPLACEMENT * (replaced + 1):
                shutil.copyfile(files[replaced % 2], draft)
                draft.replace(served)
                replaced += 1
        report("requests", _described(_result(wrk)))
        loads = re.findall(r'loads_total\{outcome="(\w+)"\} (\d+)', fetch(f"{address}/metrics"))
    report("replaced", f"{replaced} times; loads: {', '.join(map(' '.join, loads))}")
    fifths = np.array_split(sizes, 5)
    report("least MB in each fifth", "  ".join(f"{part.min():.0f}" for part in fifths))
    report("most MB in each fifth", "  ".join(f"{part.max():.0f}" for part in fifths))
