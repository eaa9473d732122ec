"""What the service says about itself."""

from typing import Literal

from steadygraph.config.base import documented
from steadygraph.schemas.common import Resource

ParamDefaults = dict[str, bool | int | float | str | None]


class Health(Resource):
    """A probe that passed."""

    status: Literal["ok"] = documented("Always `ok`; a failed probe is an error.", "ok", "ok")


class ModelChoice(Resource):
    """What a job may ask of one model."""

    debias: list[str] = documented("The `debias` values it takes.", ["none", "vd", "dvd"])
    params: ParamDefaults = documented(
        "Every param it takes, with its default. With `auto`, null leaves it to each candidate.",
        {"epochs": 200, "hidden": 32},
    )


class Defaults(Resource):
    """What a job can ask for, and what it gets otherwise."""

    models: dict[str, ModelChoice] = documented(
        "By the name that a job's `model` takes.",
        {"dgnn": {"debias": ["dvd"], "params": {"epochs": 200}}},
    )
    kinds: dict[str, ParamDefaults] = documented(
        "The params of the kinds of job other than `train`.", {"predict": {"contamination": None}}
    )
