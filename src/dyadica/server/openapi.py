"""The OpenAPI description of one model's routes."""

import msgspec
import polars as pl

import dyadica
from dyadica.server.errors import Problem
from dyadica.server.loading import Loaded, Route

Json = dict[str, object]
REFERENCE = "#/components/schemas/{name}"
READINGS = {
    "health": "Whether a model is in service, and whether it is the one in the file.",
    "info": "What the model is, and how it was made.",
    "metrics": "Metrics in Prometheus's text format.",
}


def _of_type(dtype: pl.DataType) -> Json:
    if isinstance(dtype, pl.List | pl.Array):
        return {"type": ["array", "null"], "items": _of_type(dtype.inner)}  # type: ignore[arg-type]
    names = {
        "integer": dtype.is_integer(),
        "number": dtype.is_float(),
        "boolean": dtype == pl.Boolean,
    }
    return {"type": [next((name for name in names if names[name]), "string"), "null"]}


def _of_column(name: str, dtype: pl.DataType) -> Json:
    """What echoes the request has the type that it came in."""
    is_echo = name in ("user", "item", "query")
    return {"type": ["string", "integer", "null"]} if is_echo else _of_type(dtype)


def _content(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}


def _operation(name: str, route: Route, request: Json, refusal: Json) -> Json:
    columns = {column: _of_column(column, dtype) for column, dtype in route.columns.items()}
    rows: Json = {"type": "array", "items": {"type": "object", "properties": columns}}
    return {
        "operationId": name,
        "summary": route.decoder.type.__doc__,
        "requestBody": {"required": True, **_content(request)},
        "responses": {"200": {"description": "Rows.", **_content(rows)}, "default": refusal},
    }


def description(model: Loaded, root: str, has_token: bool) -> Json:
    types = [route.decoder.type for route in model.routes.values()]
    (problem, *requests), schemas = msgspec.json.schema_components(
        [Problem, *types], ref_template=REFERENCE
    )
    refusal: Json = {"description": "A refusal.", **_content(problem)}
    paths: Json = {
        f"/{name}": {"post": _operation(name, route, request, refusal)}
        for (name, route), request in zip(model.routes.items(), requests, strict=True)
    }
    for name, summary in READINGS.items():
        responses = {"200": {"description": summary}, "default": refusal}
        security: Json = {"security": []} if name == "health" else {}
        paths[f"/{name}"] = {
            "get": {"operationId": name, "summary": summary, "responses": responses, **security}
        }
    return {
        "openapi": "3.1.0",
        "info": {"title": f"dyadica: a {model.task.kind} model", "version": dyadica.__version__},
        "servers": [{"url": root or "/"}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"token": []}] if has_token else [],
    }
