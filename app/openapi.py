"""Completes the OpenAPI document: the key scheme, problem documents and an example per route."""

from collections.abc import Iterator
from typing import Any

from steadygraph.app.access import PROBES
from steadygraph.app.problems import MEDIA_TYPE, problem_fields
from steadygraph.schemas.statuses import error_class_of

Json = dict[str, Any]

DESCRIPTION = """\
Classifies the nodes of graphs whose labels are biased and whose features are partly wrong,
and ranks the nodes that look risky or abnormal.

1. Upload a graph with `POST /v1/graphs`.
2. Submit a job with `POST /v1/jobs`, and wait for it with `GET /v1/jobs/{job_id}?wait=60`.
3. Read `GET /v1/jobs/{job_id}/nodes?sort=-risk&labelled=false`, or without a positive class
   `?sort=-anomaly_score`.

Errors are RFC 9457 problem documents. An unknown field or option is refused, never ignored.
A higher score always means more suspect.
"""

_PROBLEM = {"$ref": "#/components/schemas/Problem"}


def complete(document: Json) -> Json:
    schemas = document["components"]["schemas"]
    document["components"]["securitySchemes"] = {
        "key": {"type": "http", "scheme": "bearer", "description": "Needed once keys are set."}
    }
    for path, operation in _operations(document):
        if path not in PROBES:
            operation["security"] = [{"key": []}, {}]
        for parameter in operation.get("parameters", []):
            _drop_null(parameter["schema"])
        for status, response in operation["responses"].items():
            if int(status) >= 400:
                code = error_class_of(int(status)).code
                example = problem_fields(int(status), code, response["description"])
                response["content"] = {MEDIA_TYPE: {"schema": _PROBLEM, "example": example}}
        for message in (operation.get("requestBody", {}), *operation["responses"].values()):
            content = message.get("content", {}).get("application/json")
            if content and not {"example", "examples"} & content.keys():
                content["example"] = _example(content["schema"], schemas)
    return document


def _operations(document: Json) -> Iterator[tuple[str, Json]]:
    for path, methods in document["paths"].items():
        for operation in methods.values():
            yield path, operation


def _drop_null(schema: Json) -> None:
    """A query has no null: an optional parameter is simply left out."""
    choices = [choice for choice in schema.get("anyOf", []) if choice != {"type": "null"}]
    if len(choices) == 1:
        del schema["anyOf"]
        schema.update(choices[0])


def _example(schema: Json, schemas: Json) -> Any:
    """A whole example, put together from those of the fields."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        # Not every mix of a config's fields is valid, so those bring their own example.
        if schemas[name].get("additionalProperties") is False and "examples" in schema:
            return schema["examples"][0]
        return _example(schemas[name], schemas)
    if "properties" in schema:
        return {name: _example(field, schemas) for name, field in schema["properties"].items()}
    if "$ref" in schema.get("items", {}):
        return [_example(schema["items"], schemas)]
    return schema.get("examples", [None])[0]
