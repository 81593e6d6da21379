"""The OpenAPI description, with the fields of the model that serves."""

from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from qtriage.models.model import Model
from qtriage.server.lines import JSON_LINES
from qtriage.server.records import SENSOR_FIELDS, Verdict

_TYPES = {
    "number": {"type": ["number", "string", "null"]},
    "category": {"type": ["string", "number", "boolean", "null"]},
    "calls": {"type": ["array", "string", "null"], "items": {"type": "string"}},
}
_NUMBER_LIST = {"type": ["array", "string", "null"], "items": _TYPES["number"]}
_REFUSALS = {
    "401": "The token is missing or wrong.",
    "408": "The request took too long to arrive.",
    "413": "The body is too large.",
    "422": "The rows cannot be scored. `detail` names the field.",
}
_ROW, _VERDICT = ({"$ref": f"#/components/schemas/{name}"} for name in ("Row", "Verdict"))


def scoring(batch: bool) -> dict[str, Any]:
    """What FastAPI cannot tell of a scoring route, which reads its own body."""

    def content(schema: dict[str, str]) -> dict[str, Any]:
        whole = {"type": "array", "items": schema} if batch else schema
        lines = {JSON_LINES: {"schema": schema}} if batch else {}
        return {"content": {"application/json": {"schema": whole}, **lines}}

    model = {"X-Model": {"description": "The model's SHA-256.", "schema": {"type": "string"}}}
    refusals = {status: {"description": text} for status, text in _REFUSALS.items()}
    return {
        "parameters": [{"name": "explain", "in": "query", "schema": {"type": "boolean"}}],
        "requestBody": {"required": True, **content(_ROW)},
        "responses": {"200": {"headers": model, **content(_VERDICT)}, **refusals},
    }


def document(app: FastAPI, model: Model, token: bool) -> dict[str, Any]:
    whole = get_openapi(title=app.title, version=app.version, routes=app.routes)
    schemas = msgspec.json.schema_components([Verdict])[1] | {"Row": _row(model)}
    whole["components"] = {"schemas": schemas}
    if token:
        whole["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        whole["security"] = [{"token": []}]
    return whole


def _row(model: Model) -> dict[str, Any]:
    origin, kinds = model.origin, model.schema.columns
    if origin.sensor in SENSOR_FIELDS:
        text = f"A flow, as {origin.sensor} writes it in JSON."
        return {"type": "object", "description": text, "required": SENSOR_FIELDS[origin.sensor]}
    fields = {name: _TYPES.get(kind, {}) for name, kind in kinds.items()}
    fields |= dict.fromkeys(model.schema.lists, _NUMBER_LIST)
    required = [] if origin.format == "jsonl" else list(kinds)
    return {"type": "object", "properties": fields, "required": required}
