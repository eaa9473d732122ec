"""The body of an online prediction. Its cells are read later, by the model's schema."""

from dataclasses import dataclass
from typing import Annotated, Any

import orjson
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from steadygraph.errors import InvalidInputError, TooLargeError
from steadygraph.graphs.values import id_of
from steadygraph.graphs.wording import listed, quote
from steadygraph.schemas.reasons import MOST_EXPLAINED

Record = dict[str, Any]

_FORM = (
    'Send an object such as {"nodes": [...], "edges": [...]}. In these lists a node is an object '
    "with an 'id', and an edge a pair of ids or an object with 'source' and 'target'."
)


def _as_record(edge: Any) -> Any:
    if isinstance(edge, list) and len(edge) in (2, 3):
        return dict(zip(("source", "target", "weight"), edge, strict=False))
    if isinstance(edge, dict) and isinstance(edge.get("attributes"), dict):
        return edge.pop("attributes") | edge  # As the graph's own edge rows are listed.
    return edge


class _RequestBody(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    nodes: list[Record] = []
    edges: list[Annotated[Record, BeforeValidator(_as_record)]] = []
    standalone: bool = False
    explain: bool = False


@dataclass(frozen=True)
class Request:
    ids: list[str]
    records: list[Record]
    """Each node's fields other than its id."""
    ends: list[str]
    """The source and the target of each edge in turn."""
    edges: list[Record]
    """Each edge's other fields."""
    standalone: bool = False
    explain: bool = False


def read_request(text: str | bytes, max_nodes: int, max_edges: int) -> Request:
    body = _checked(text)
    _check_count(len(body.edges), "edges", max_edges)
    ends = [
        id_of(edge.pop(end, None), f"The field {end!r} of edge {number}")
        for number, edge in enumerate(body.edges, 1)
        for end in ("source", "target")
    ]
    if "nodes" not in body.model_fields_set:  # A payment alone asks about both of its ends.
        body.nodes = [{"id": end} for end in dict.fromkeys(ends)]
    _check_count(len(body.nodes), "nodes", max_nodes)
    if not body.nodes:
        raise InvalidInputError("Send at least one node in 'nodes'.", code="invalid_request")
    if body.explain and len(body.nodes) > MOST_EXPLAINED:
        raise TooLargeError(
            f"The request has {len(body.nodes):,} nodes, and at most {MOST_EXPLAINED} are "
            "explained at once. Send fewer, or leave 'explain' out."
        )
    ids = [
        id_of(node.pop("id", None), f"The field 'id' of node {number}")
        for number, node in enumerate(body.nodes, 1)
    ]
    return Request(ids, body.nodes, ends, body.edges, body.standalone, body.explain)


def _checked(text: str | bytes) -> _RequestBody:
    try:
        fields = orjson.loads(text)  # Unlike pydantic's parser, it refuses NaN.
        orjson.dumps(fields)  # It reads deeper than it, or a message, can write.
        return _RequestBody.model_validate(fields)
    except orjson.JSONDecodeError as error:
        detail = f"The body is not valid JSON: {error.msg} at character {error.pos}."
        code = "malformed_json"
    except orjson.JSONEncodeError:
        detail, code = "The body's lists and objects are nested too deeply.", "invalid_request"
    except ValidationError as error:
        fault = error.errors()[0]
        where = "".join(f"[{at}]" if isinstance(at, int) else at for at in fault["loc"])
        if fault["type"] == "extra_forbidden":
            detail = (
                f"The body has {quote(where)}, but takes only {listed(_RequestBody.model_fields)}."
            )
            code = "unknown_field"
        else:
            form = "It takes true or false." if fault["type"] == "bool_type" else _FORM
            detail = f"{where or 'The body'} is {quote(fault['input'])}. {form}"
            code = "invalid_request"
    raise InvalidInputError(detail, code=code)


def _check_count(count: int, what: str, most: int) -> None:
    if count > most:
        raise TooLargeError(
            f"The request has {count:,} {what}, and online scoring takes at most {most:,}. "
            "Upload them as a graph and submit a predict job (kind 'predict')."
        )
