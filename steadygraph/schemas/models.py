"""Stored models."""

from datetime import datetime

from steadygraph.config.base import Strict, documented
from steadygraph.config.job import NAME_PATTERN
from steadygraph.config.model import ModelConfig
from steadygraph.schemas.common import (
    EXAMPLE_GRAPH_ID,
    EXAMPLE_JOB_ID,
    EXAMPLE_MODEL_ID,
    EXAMPLE_TIME,
    Resource,
)
from steadygraph.schemas.metrics import Metrics


class ModelCard(Resource):
    """What a model's own files say about it."""

    config: ModelConfig = documented("How it was trained.", {"model": "airgnn"})
    seed: int = documented("The seed it was trained with.", 0)
    version: str = documented("The steadygraph version that trained it.", "0.1.0")
    classes: list[str] = documented("The classes it predicts.", ["fraud", "genuine"])
    features: int = documented("Width of its input.", 24)
    metrics: Metrics | None = documented("Its quality when it was trained.", None, None)


class ModelInfo(ModelCard):
    """A stored model and its lineage."""

    id: str = documented("The model's id.", EXAMPLE_MODEL_ID)
    name: str | None = documented("Accepted wherever the id is.", "fraud-latest", None)
    graph_id: str | None = documented("Its training graph, if stored here.", EXAMPLE_GRAPH_ID, None)
    job_id: str | None = documented("The job that trained it, if still here.", EXAMPLE_JOB_ID, None)
    job_name: str | None = documented("That job's name, even once it is gone.", "nightly", None)
    created_at: datetime = documented("When it was trained or imported.", EXAMPLE_TIME)


class ModelInput(Resource):
    """An attribute of a node that a model reads."""

    name: str = documented("Its name in an upload or an online request.", "country")
    kind: str = documented("`number`, `date`, `category`, `tags` or `text`.", "category")
    values: list[str] = documented("The values that a category had in training.", ["DE"], [])


class ModelPatch(Strict):
    """A change to a model."""

    name: str | None = documented(
        "The new name, which is taken from any model that has it; null removes the name.",
        "fraud-latest",
        max_length=200,
        pattern=NAME_PATTERN,
    )
