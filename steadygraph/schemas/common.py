"""Wire types that several resources share."""

from typing import Generic, TypeVar

from pydantic import BaseModel, ConfigDict

from steadygraph.config.base import documented

Item = TypeVar("Item")

EXAMPLE_TIME = "2026-01-15T09:30:00Z"
EXAMPLE_GRAPH_ID = "g_4f9d2c81a7b3e650"
EXAMPLE_JOB_ID = "j_b07e51c3d9a2f846"
EXAMPLE_MODEL_ID = "m_92ac6e0f5d1b7384"


class Resource(BaseModel):
    """Output of the service. Unknown fields are dropped, so old clients read new servers."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


class Page(Resource, Generic[Item]):
    """One page of a list."""

    items: list[Item] = documented("The entries on this page.", [])
    total: int = documented("How many entries match, on all pages.", 2708)
    next_cursor: str | None = documented(
        "Pass as `cursor` for the next page; null on the last.", "MTAw", None
    )


class Message(Resource):
    """A warning or a job's error."""

    model_config = ConfigDict(frozen=True)

    code: str = documented("A stable name for this kind of message.", "duplicate_edges")
    message: str = documented("What happened, in words.", "3 repeated edges were merged.")


class Problem(Resource):
    """An error, as RFC 9457 describes it."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=False)

    type: str = documented("Always `about:blank`; `code` tells errors apart.", "about:blank")
    title: str = documented("The HTTP status in words.", "Not Found")
    status: int = documented("The HTTP status.", 404)
    code: str = documented("A stable name for this kind of error.", "not_found")
    detail: str = documented("The cause and the way out.", "No graph has the id 'g_1'.")
    candidates: list[str] = documented("For `unclear_label`: the columns that may be it.", [], [])
    columns: list[str] = documented("Where a column is to be chosen: all of the table's.", [], [])
