"""A job as a user submits it. It is checked in full before anything is queued."""

from typing import Any, Literal, Self

from pydantic import model_validator

from steadygraph.config.backbones import BACKBONES
from steadygraph.config.base import documented
from steadygraph.config.experiment import ExperimentConfig
from steadygraph.config.model import ModelConfig, backbone_of, fill_params
from steadygraph.config.params import Params

JobKind = Literal["train", "detect", "predict", "experiment"]
DeviceRequest = Literal["auto", "cpu", "cuda"]

NAME_PATTERN = r"^[^\x00-\x1f\x7f]+$"

PARAMS_BY_KIND: dict[str, dict[str, Any]] = {
    "detect": {"steps": 10, "amp_lambda": 0.5, "contamination": None},
    "predict": {"contamination": None},
    "experiment": {},
}
_FOR_TRAINING = tuple(name for name in ModelConfig.model_fields if name not in ("seed", "params"))


class JobConfig(ModelConfig):
    """A job to run. Only `graph_id` is required."""

    kind: JobKind = documented(
        "`train` a model, `detect` anomalies without labels, `predict` with a stored model, "
        "or run an `experiment`.",
        "train",
        "train",
    )
    graph_id: str = documented("The graph to work on.", "g_4f9d2c81a7b3e650", max_length=200)
    name: str | None = documented(
        "A name for lists and the dashboard.", "nightly", None, max_length=200, pattern=NAME_PATTERN
    )
    model_id: str | None = documented(
        "For `predict`: the id or name of a stored model.", "fraud-latest", None, max_length=200
    )
    experiment: ExperimentConfig | None = documented("For `experiment`: what to compare.", {}, None)
    device: DeviceRequest = documented(
        "`cpu` or `cuda` waits for a worker that has it; `auto` takes any.", "auto", "auto"
    )
    time_limit_seconds: float | None = documented(
        "Fail the job if an attempt runs longer; null uses the service's limit.",
        3600.0,
        None,
        gt=0,
        le=2_592_000,
    )
    verdicts: int | None = documented(
        "How many entries of the graph's log of verdicts to use. Left out, it is all that there "
        "are at submission, so that a job's `config` repeats its result.",
        20,
        None,
        ge=0,
        le=2**31,
    )
    replicas: int = documented(
        "How many workers train one network together. It waits until there are that many.",
        2,
        1,
        ge=1,
        le=256,
    )
    webhook_url: str | None = documented(
        "Called when the job ends. The operator must have listed its host.",
        "https://hooks.example.com/steadygraph",
        None,
        max_length=2000,
    )

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if (self.kind == "predict") != (self.model_id is not None):
            raise ValueError("model_id is required by kind 'predict' and taken by no other kind")
        if self.experiment is not None and self.kind != "experiment":
            raise ValueError("experiment is taken only by kind 'experiment'")
        if self.kind != "train":
            self._refuse((*_FOR_TRAINING, "replicas"), "it applies to kind 'train'")
        if self.kind == "experiment":
            self._refuse(("seed",), "set experiment.seeds")
        if self.replicas > 1 and backbone_of(self.model) not in BACKBONES:
            raise ValueError("replicas train one network, so name it, as in model 'dgnn'")
        return self

    def _refuse(self, fields: tuple[str, ...], advice: str) -> None:
        for field in fields:
            if getattr(self, field) not in (JobConfig.model_fields[field].default, False):
                raise ValueError(f"kind {self.kind!r} takes no {field}; {advice}")

    def _filled_params(self) -> Params:
        if self.kind == "train":
            return super()._filled_params()
        if self.kind == "experiment" and self.params.model_dump(exclude_none=True):
            raise ValueError("kind 'experiment' takes no params; set experiment.params")
        return fill_params(self.params, PARAMS_BY_KIND[self.kind], f"kind {self.kind!r}")

    def resolved(self) -> Self:
        filled = super().resolved()
        if self.kind == "experiment" and self.experiment is None:
            return filled.model_copy(update={"experiment": ExperimentConfig()})
        return filled
