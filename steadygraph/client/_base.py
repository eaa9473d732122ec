"""What the groups of the client's methods share."""

import os
from typing import Any, TypeAlias, TypeVar

from pydantic import BaseModel

from steadygraph.client._transport import Transport, segment
from steadygraph.errors import InvalidInputError
from steadygraph.schemas.graphs import GraphInfo
from steadygraph.schemas.jobs import Job
from steadygraph.schemas.models import ModelInfo
from steadygraph.schemas.streams import Stream

Parsed = TypeVar("Parsed", bound=BaseModel)
FilePath: TypeAlias = str | os.PathLike[str]


class Connected:
    _transport: Transport

    def _get(self, schema: type[Parsed], path: str, **query: Any) -> Parsed:
        return parse(schema, self._transport.call("GET", path, query=query))

    def _list(
        self, schema: type[Parsed], path: str, limit: int | None = None, **query: Any
    ) -> list[Parsed]:
        return [parse(schema, item) for item in self._transport.items(path, query, limit)]


def parse(schema: type[Parsed], answer: Any) -> Parsed:
    # A newer service may send fields that this client does not know.
    return schema.model_validate(answer, extra="ignore")


def id_of(resource: GraphInfo | Job | ModelInfo | Stream | str) -> str:
    if isinstance(resource, Stream):
        return resource.name
    identifier = resource if isinstance(resource, str) else getattr(resource, "id", None)
    if not identifier:
        raise InvalidInputError(
            "Pass an id or a stored graph, job or model; a dry run stores none."
        )
    return identifier


def path_of(
    collection: str, resource: GraphInfo | Job | ModelInfo | Stream | str, *rest: str
) -> str:
    collection = "streams" if isinstance(resource, Stream) and rest else collection
    return "/".join(["/v1", collection, *map(segment, (id_of(resource), *rest))])
