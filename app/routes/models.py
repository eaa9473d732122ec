"""Stored models: names, download and import, and online prediction."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import StreamingResponse

from steadygraph.app.downloads import attachment
from steadygraph.app.leaving import while_connected
from steadygraph.app.paging import Paging
from steadygraph.app.problems import problems
from steadygraph.app.receive import file_schema, receive_files
from steadygraph.app.routes.graphs import Force
from steadygraph.app.services import Uses
from steadygraph.errors import InvalidInputError, TooLargeError
from steadygraph.graphs.storage import save_graph
from steadygraph.graphs.wording import quote
from steadygraph.schemas.common import EXAMPLE_MODEL_ID, Page
from steadygraph.schemas.models import ModelInfo, ModelInput, ModelPatch
from steadygraph.schemas.nodes import Predictions
from steadygraph.schemas.reasons import MOST_EXPLAINED
from steadygraph.store.model_bundle import pack
from steadygraph.store.model_inputs import read_inputs

router = APIRouter(prefix="/v1/models", tags=["models"])

ModelKey = Annotated[str, Path(description="The model's id or name.", examples=[EXAMPLE_MODEL_ID])]

_MAX_PREDICTION_BYTES = 32 * 2**20
_ZIP = "application/zip"
_FILE = file_schema("A downloaded model, unchanged.", "model.zip")
_IMPORT_BODY = {
    "required": True,
    "content": {
        "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _FILE}}},
        "application/octet-stream": {"schema": _FILE},
    },
}
_NODES = [{"id": "acct-new", "age": 31, "country": "DE"}, {"id": "acct-7", "age": 90}]
_EDGES = [{"source": "acct-new", "target": "acct-12"}, ["acct-new", "acct-7"]]
_PREDICTION_FIELDS = {
    "nodes": {
        "type": "array",
        "items": {"type": "object"},
        "description": "As in an upload. A node with a known id keeps its stored edges, and the "
        "stored values of the attributes that are not sent.",
        "examples": [_NODES],
    },
    "edges": {
        "type": "array",
        "items": {},
        "description": "As in an upload; they may lead to nodes of the training graph. The weight "
        "sent for a stored edge replaces its weight, and 0 removes it.",
        "examples": [_EDGES],
    },
    "standalone": {
        "type": "boolean",
        "default": False,
        "description": "Score the nodes and edges sent as a graph of their own, even if the "
        "training graph has the same ids.",
        "examples": [False],
    },
    "explain": {
        "type": "boolean",
        "default": False,
        "description": f"Add `explanation` to each row, for at most {MOST_EXPLAINED} nodes.",
        "examples": [True],
    },
}
# The predictor process reads the body, so it is described by hand.
_PREDICTION_BODY = {
    "required": True,
    "content": {
        "application/json": {
            "schema": {
                "type": "object",
                "properties": _PREDICTION_FIELDS,
                "additionalProperties": False,
            },
            "example": {"nodes": _NODES, "edges": _EDGES},
        }
    },
}


@router.post(
    "/{model_id}/predict",
    response_model=Predictions,
    responses=problems(404, 408, 409, 413),
    openapi_extra={"requestBody": _PREDICTION_BODY},
)
async def predict_online(model_id: ModelKey, request: Request, services: Uses) -> Response:
    """Score new nodes, changed nodes ("what if") or a small graph at once. Nothing is stored."""
    body = await _read_text(request)
    async with while_connected(request):
        answer = await services.predictor.score(model_id, body)
    return Response(answer, media_type="application/json")


@router.get("")
def list_models(paging: Annotated[Paging, Query()], services: Uses) -> Page[ModelInfo]:
    """Stored models, newest first. Each train job that succeeds adds one."""
    return services.store.models.list(paging.limit, paging.cursor)


@router.post(
    "",
    status_code=201,
    responses=problems(408, 413, 507),
    openapi_extra={"requestBody": _IMPORT_BODY},
)
async def import_model(
    request: Request,
    response: Response,
    services: Uses,
    name: Annotated[
        str | None, Query(description="A name for the model.", examples=["fraud-latest"])
    ] = None,
) -> ModelInfo:
    """Store a downloaded model, sent as the body or as the form field `file`.

    Its training graph is stored too, unless an identical one is already here. Without `name`
    it keeps the name that it had, numbered if another model here has that.
    """
    async with services.scratch() as scratch:
        limit = services.settings.max_upload_bytes
        received = await receive_files(request, scratch, ["file"], limit)
        name = _name_among(received.options, name)
        if not received.files:
            raise InvalidInputError("The form holds no file. Send `file`.", code="no_file")
        if received.files[1:]:
            raise InvalidInputError(
                "The form holds several files. Send one.", code="malformed_form"
            )
        async with while_connected(request):
            model = await services.importer.add(received.files[0].path, name)
    response.headers["Location"] = f"/v1/models/{model.id}"
    return model


@router.get("/{model_id}", responses=problems(404))
def get_model(model_id: ModelKey, services: Uses) -> ModelInfo:
    """A model's lineage: its graph, job, config, seed, version and metrics."""
    return services.store.models.get(model_id)


@router.get("/{model_id}/inputs", responses=problems(404, 409))
def list_model_inputs(
    model_id: ModelKey, paging: Annotated[Paging, Query()], services: Uses
) -> Page[ModelInput]:
    """The attributes of a node that the model reads."""
    return paging.page(read_inputs(services.store.models.folder(model_id)))


@router.patch("/{model_id}", responses=problems(404))
def name_model(model_id: ModelKey, patch: ModelPatch, services: Uses) -> ModelInfo:
    """Name a model. The name moves here from any model that has it, in one step."""
    return services.store.models.rename(model_id, patch.name)


@router.delete("/{model_id}", status_code=204, responses=problems(404, 409))
def delete_model(model_id: ModelKey, services: Uses, force: Force = False) -> None:
    """Delete a model. The answer is a 409 if it has a name, or an unfinished job needs it."""
    services.store.models.delete(model_id, force)


@router.get(
    "/{model_id}/download",
    response_class=Response,
    responses={200: {"content": {_ZIP: {"example": "PK…"}}}, **problems(404, 409)},
)
def download_model(
    model_id: ModelKey,
    services: Uses,
    include_graph: Annotated[
        bool,
        Query(
            description="Whether to include the training graph, with its ids, features and labels. "
            "Online scoring needs it to attach nodes to that graph.",
            examples=[True],
        ),
    ] = True,
) -> Response:
    """A zip file of safetensors and JSON, which `POST /v1/models` imports."""
    store = services.store
    model, graph = store.models.get(model_id), None
    with store.scratch() as scratch:
        if include_graph and model.graph_id is not None:
            whole = services.graph(model.graph_id)  # Refuses one whose files are cut short.
            *shared, folder = store.graphs.folders(model.graph_id)
            if shared:  # A download stands alone.
                save_graph(whole, folder := scratch)
            graph = store.graphs.get(model.graph_id), folder
        pieces = pack(store.models.folder(model.id), model.name, graph)
    store.models.get(model.id)  # If it is still here, no file had gone when they were opened.
    graph_name = model.graph_id and store.graphs.get(model.graph_id).name
    name = model.name or f"{model.job_name or graph_name or 'imported'} model"
    return StreamingResponse(pieces, media_type=_ZIP, headers=attachment(name, "zip"))


async def _read_text(request: Request) -> str:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MAX_PREDICTION_BYTES:
            raise TooLargeError(
                f"Online scoring takes a body of at most {_MAX_PREDICTION_BYTES:,} bytes. Upload "
                "the nodes as a graph and submit a predict job (kind 'predict')."
            )
    try:
        return body.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInputError(
            "The body is not valid JSON: it is not UTF-8.", code="malformed_json"
        ) from None


def _name_among(form_options: list[tuple[str, str]], name: str | None) -> str | None:
    for option, value in form_options:
        if option != "name":
            raise InvalidInputError(
                f"{quote(option)} is not an option of this route. It takes name.",
                code="unknown_field",
            )
        if name not in (None, value):
            raise InvalidInputError(
                "The option name is given twice, with different values.", code="invalid_request"
            )
        name = value
    return name
