"""The ASGI application: from a request's bytes to a query, and from its frame to a reply."""

import asyncio
import logging
import time
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from dyadica.messages import DyadicaError, InputError
from dyadica.server.errors import RefusalError
from dyadica.server.guards import Guard
from dyadica.server.metrics import Metrics
from dyadica.server.settings import BODY_SECONDS, THREADS, Settings
from dyadica.server.watching import Watcher

if TYPE_CHECKING:
    from dyadica.server.loading import Loaded
    from dyadica.server.queries import Query

log = logging.getLogger("dyadica.server")
Result = TypeVar("Result")
Handler = Callable[[Request], Awaitable[Response]]
JSON = "application/json"
QUERY_ROUTES = "recommend", "related", "predict", "search", "apply"
PRIVATE = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
SOON = {"Retry-After": "1"}
CLOSING = {"Connection": "close"}


def _reply(body: str | bytes, model: "Loaded") -> Response:
    response = Response(body, media_type=JSON)
    response.raw_headers.append((b"dyadica-revision", model.revision.encode()))
    return response


def _decoded(body: bytes, decoder: "msgspec.json.Decoder[Query]") -> "Query":
    try:
        query = decoder.decode(body.removeprefix(b"\xef\xbb\xbf") or b"{}")
    except msgspec.ValidationError as error:
        raise RefusalError.of_invalid(error) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise RefusalError(400, f"The body is no JSON object in UTF-8: {error}.") from None
    query.check()
    return query


class Service:
    """What the routes do."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self.watcher = Watcher(settings, self.metrics)
        self._threads = ThreadPoolExecutor(THREADS, "dyadica-query")  # they start on demand
        self._pending = 0

    @asynccontextmanager
    async def lifespan(self, _: object) -> AsyncIterator[None]:
        """The server takes no connection until the model is warm."""
        try:
            if await asyncio.to_thread(self.watcher.first) is None:
                raise DyadicaError(self.watcher.problem)
            yield
        finally:
            await asyncio.to_thread(self.watcher.stop)

    async def _in_thread(self, work: Callable[[], Result]) -> Result:
        if self._pending >= THREADS + self.settings.max_waiting:
            raise RefusalError(503, "Too many requests are waiting. Try again.", None, SOON)
        self._pending += 1
        self.metrics.pending.inc()
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        finally:
            self._pending -= 1
            self.metrics.pending.dec()

    async def _model(self) -> "Loaded":
        """A mounted application is not told when its server starts."""
        model = self.watcher.current or await self._in_thread(self.watcher.first)
        if model is None:
            raise RefusalError(503, f"There is no model. {self.watcher.public_problem}", None, SOON)
        return model

    async def _body(self, request: Request) -> bytes:
        most = self.settings.max_body
        declared = dict(request.scope["headers"]).get(b"content-length", b"")
        size = int(declared) if declared.isdigit() else 0
        body = bytearray()
        with suppress(TimeoutError):
            async with asyncio.timeout(BODY_SECONDS):
                while max(size, len(body)) <= most:
                    message = await request.receive()
                    if message["type"] != "http.request":
                        break
                    body += message.get("body", b"")
                    if not message.get("more_body") and len(body) <= most:
                        return bytes(body)
        if max(size, len(body)) > most:
            raise RefusalError(413, f"The body may have up to {most:,} bytes.")
        raise RefusalError(408, f"The body did not arrive within {BODY_SECONDS} s.", None, CLOSING)

    def _answer(self, query: "Query", model: "Loaded") -> Response:
        rows = query.answer(model.task).write_json()
        if '"fallback":true' in rows:  # quotes within a text are escaped
            self.metrics.fallbacks(query.route).inc()
        return _reply(rows, model)

    async def query(self, name: str, request: Request) -> Response:
        body = await self._body(request)
        model = await self._model()
        if name not in model.routes:
            routes = ", ".join(f"/{route}" for route in (*model.routes, "info"))
            raise RefusalError(
                404, f"This {model.task.kind} model has no /{name}. It has {routes}."
            )
        route = model.routes[name]
        query = _decoded(body, route.decoder)
        if route.is_quick and query.is_quick:  # handing it to a thread would double its cost
            return self._answer(query, model)
        return await self._in_thread(partial(self._answer, query, model))

    async def health(self, _: Request) -> Response:
        watcher = self.watcher
        model = watcher.current
        problem = watcher.public_problem
        if model is None:
            watcher.start()
            report = {"status": "failed" if problem else "starting", "problem": problem}
            return Response(msgspec.json.encode(report), 503, SOON, JSON)
        report = {"status": "stale" if problem else "ok", "revision": model.revision}
        return _reply(msgspec.json.encode(report | {"problem": problem}), model)

    async def info(self, _: Request) -> Response:
        model = await self._model()
        return _reply(model.info, model)

    async def openapi(self, request: Request) -> Response:
        model = await self._model()
        from dyadica.server.openapi import description

        root = request.scope.get("root_path", "")
        described = description(model, root, self.settings.token is not None)
        return _reply(msgspec.json.encode(described), model)

    async def metrics_text(self, _: Request) -> Response:
        return Response(await asyncio.to_thread(self.metrics.text), media_type=CONTENT_TYPE_LATEST)

    async def missing(self, _: Request) -> Response:
        raise RefusalError(404, "There is no such route. /openapi.json lists them.")


@dataclass(frozen=True)
class _Endpoint:
    """A route's handler behind the guard, with any failure as JSON, and counted."""

    name: str
    methods: tuple[str, ...] | None
    handler: Handler
    guard: Guard | None
    metrics: Metrics

    async def _response(self, request: Request) -> Response:
        try:
            if self.guard is not None:
                self.guard.check(request.scope, needs_token=self.name != "health")
            if self.methods is not None and request.method not in self.methods:
                allowed = {"Allow": ", ".join(self.methods)}
                raise RefusalError(405, f"/{self.name} takes {self.methods[0]}.", None, allowed)
            return await self.handler(request)
        except RefusalError as refusal:
            return refusal.response()
        except Exception as error:
            # Not its message, which may quote the request.
            where = "".join(traceback.format_tb(error.__traceback__))
            log.error("/%s failed with %s:\n%s", self.name, type(error).__name__, where)
            return RefusalError(500, "The server failed. Its log says where.").response()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()
        response = await self._response(Request(scope, receive))
        response.raw_headers += PRIVATE
        self.metrics.count_request(self.name, response.status_code, time.perf_counter() - start)
        await response(scope, receive, send)


class _Application(Starlette):
    def build_middleware_stack(self) -> ASGIApp:
        """Endpoints deal with their own errors, so Starlette's layers for that are left out."""
        return super().build_middleware_stack() if self.user_middleware else self.router


def application(settings: Settings) -> Starlette:
    if not Path(settings.path).expanduser().is_file():
        raise InputError(f"There is no model file named {settings.path!r}.")
    service = Service(settings)
    guard = Guard(settings) if settings.guarded else None
    readings = {
        "health": service.health,
        "info": service.info,
        "metrics": service.metrics_text,
        "openapi.json": service.openapi,
    }

    def route(path: str, name: str, methods: tuple[str, ...] | None, handler: Handler) -> Route:
        return Route(path, _Endpoint(name, methods, handler, guard, service.metrics), name=name)

    routes = [
        *(
            route(f"/{name}", name, ("POST",), partial(service.query, name))
            for name in QUERY_ROUTES
        ),
        *(route(f"/{name}", name, ("GET", "HEAD"), readings[name]) for name in readings),
        route("/{path:path}", "other", None, service.missing),
    ]
    app = _Application(routes=routes, lifespan=service.lifespan)
    app.state.watcher = service.watcher
    return app
