"""A model with its settings: what training needs besides the graph."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from steadygraph.config.backbones import BACKBONES, DECORRELATING, SHARED_DEFAULTS, Debias
from steadygraph.config.base import Strict, documented
from steadygraph.config.params import Params
from steadygraph.config.times import Moment, Span

Effort = Literal["fast", "balanced", "best"]

_TREES = {
    "epochs": 1500,
    "patience": 40,
    "learning_rate": 0.05,
    "random_cuts": False,
    "edge_activity": True,
}
_TREES_SHARE = ("class_weights", "lambda1", "lambda2", "guard", "contamination")
# Null leaves the choice to each candidate.
_AUTO = dict.fromkeys(SHARED_DEFAULTS) | {"guard": True, "edge_activity": True}
_BEST_BUDGET_SECONDS = 1800.0

_NOT_NETWORKS: dict[str, tuple[dict[str, Any], tuple[Debias, ...]]] = {
    "auto": (_AUTO | {"time_budget_seconds": 300.0}, ("none", "dvd", "ipw-dvd")),
    "trees": (
        _TREES | {name: SHARED_DEFAULTS[name] for name in _TREES_SHARE},
        ("none", *DECORRELATING),
    ),
}
"""The params, with their defaults, and the `debias` values of each."""

_ON_A_TABLE: dict[str, Any] = {
    "epochs": 300,
    "patience": 30,
    "validate_every": 5,
    "learning_rate": 0.02,
    "weight_decay": 1e-3,
    "dropout": 0.1,
    "weight_averaging": 0.9,
    "amp_lambda": 0.1,
    "lambda2": 100.0,
    "weighting": "rescaled",
}
"""With `edge_activity` these replace a backbone's published defaults, set for bags of words."""

MODEL_NAMES = (*_NOT_NETWORKS, "dgnn", *BACKBONES)


def _known_model(name: str) -> str:
    if name not in MODEL_NAMES:
        raise ValueError(f"unknown model {name!r}; choose from {', '.join(MODEL_NAMES)}")
    return name


ModelName = Annotated[
    str, AfterValidator(_known_model), Field(json_schema_extra={"enum": list(MODEL_NAMES)})
]


def backbone_of(model: str) -> str:
    return "gcn" if model == "dgnn" else model


def allowed_debias(model: str) -> tuple[Debias, ...]:
    """The first is a named model's default."""
    if model in _NOT_NETWORKS:
        return _NOT_NETWORKS[model][1]
    return ("dvd", "ipw-dvd") if model == "dgnn" else BACKBONES[model].debias


def default_params(model: str) -> dict[str, Any]:
    """Every param that `model` takes, with its default. A null `edge_activity` awaits a graph."""
    if model in _NOT_NETWORKS:
        return dict(_NOT_NETWORKS[model][0])
    backbone = BACKBONES[backbone_of(model)]
    defaults = SHARED_DEFAULTS | {"edge_activity": None} | backbone.defaults
    return {name: value for name, value in defaults.items() if name not in backbone.refuses}


def fill_params(given: Params, defaults: dict[str, Any], owner: str) -> Params:
    """`given` over `defaults`. A null asks for the default, but switches patience off."""
    chosen = given.model_dump(exclude_none=True)
    if foreign := sorted(chosen.keys() - defaults.keys()):
        raise ValueError(
            f"params.{foreign[0]} does not apply to {owner}, which takes "
            f"{', '.join(defaults) or 'none'}"
        )
    if "patience" in given.model_fields_set and "patience" in defaults:
        chosen["patience"] = given.patience
    return Params(**(defaults | chosen))


class ModelConfig(Strict):
    """Which model to train, and how."""

    model: ModelName = documented(
        "`auto` tries trees and networks and combines the best; `dgnn` is GCN with DVD.",
        "airgnn",
        "auto",
    )
    debias: Debias | None = documented(
        "How to weight training nodes against label selection bias. Left out, it is `dvd` for "
        "`dgnn`, chosen on validation for `auto`, and `none` otherwise.",
        "dvd",
        None,
    )
    inductive: bool = documented("Hide validation and test nodes while training.", False, False)
    seed: int = documented("Seeds the split, weights and dropout.", 0, 0, ge=0, le=2**32 - 1)
    params: Params = documented("Model and training settings.", {"epochs": 200}, Params())
    effort: Effort = documented(
        "For `auto`: `fast` trains trees alone, and `best` tries more and averages over seeds.",
        "fast",
        "balanced",
    )
    positive_class: str | None = documented(
        "The class that is looked for. Left out, it is the one whose name says so, else the one "
        "that is rarer among the unlabelled nodes.",
        "fraud",
        None,
        max_length=1000,
    )
    positives_only: bool | None = documented(
        "Treat unlabelled nodes of the positives' type as a mixture of both classes. Left out, it "
        "is true if the upload had one class.",
        True,
        None,
    )
    split_by: Literal["random", "time", "own"] | None = documented(
        "`time` learns from the past and tests on the latest period; `own` is the graph's split. "
        "Left out, it is `time` where the labelled nodes or their labels have times, else the "
        "graph's own split, else `random`.",
        "time",
        None,
    )
    test_from: Moment | None = documented(
        "Where the test period begins: a date, or a number in the graph's unit. Left out, the "
        "latest fifth of the ripe labels tests.",
        "2026-03-01",
        None,
    )
    label_delay: Span | None = documented(
        "How long until a label such as 'not fraud' can be believed: an ISO 8601 duration, or a "
        "number in the graph's unit. Left out, it is estimated; 0 believes every label at once.",
        "P14D",
        None,
    )
    alert_budget: int | None = documented(
        "Set the threshold so that this many unlabelled nodes are alerts.",
        100,
        None,
        ge=1,
        le=10**9,
    )
    target_precision: float | None = documented(
        "Set the lowest threshold that is expected to have this precision.", 0.9, None, gt=0, le=1
    )
    text_model: str | None = documented(
        "A sentence-embedding model for the columns of prose: a hub id or a folder that the "
        "operator offers.",
        "sentence-transformers/all-MiniLM-L6-v2",
        None,
        min_length=1,
        max_length=500,
    )
    refit: bool | None = documented(
        "After evaluation, train again on all labels, and keep that model. Left out, it is true "
        "under a split by time.",
        True,
        None,
    )

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        allowed = allowed_debias(self.model)
        if self.debias is not None and self.debias not in allowed:
            raise ValueError(
                f"debias {self.debias!r} does not apply to {self.model}; use {' or '.join(allowed)}"
            )
        if self.effort != "balanced" and self.model != "auto":
            raise ValueError(f"effort applies to model 'auto', not to {self.model}")
        if self.alert_budget is not None and self.target_precision is not None:
            raise ValueError("alert_budget and target_precision both set the threshold; keep one")
        if self.test_from is not None and self.split_by not in (None, "time"):
            raise ValueError(f"test_from applies to split_by 'time', not to {self.split_by!r}")
        self._filled_params()
        return self

    @property
    def asks_for_time(self) -> bool:
        return self.split_by == "time" or self.test_from is not None

    @property
    def reads_table(self) -> bool:
        return self.model == "trees" or bool(self.params.edge_activity)

    def for_graph(self, edges_say_more: bool) -> Self:
        """A network reads edge activity by default where there is more to edges than pairs."""
        left_open = default_params(self.model).get("edge_activity", False) is None
        if not left_open or self.params.edge_activity is not None:
            return self
        params = self.params.model_copy(update={"edge_activity": edges_say_more})
        return self.model_copy(update={"params": params})

    def _filled_params(self) -> Params:
        defaults = default_params(self.model)
        if self.params.edge_activity and self.model not in _NOT_NETWORKS:
            defaults |= {name: value for name, value in _ON_A_TABLE.items() if name in defaults}
            defaults["most_columns"] = None
        if self.debias == "ipw-dvd" and self.model not in _NOT_NETWORKS:
            # The published settings shrink all weights, which it has to keep near their start.
            defaults |= {name: SHARED_DEFAULTS[name] for name in ("lambda2", "weighting")}
        if self.effort == "best":
            defaults["time_budget_seconds"] = _BEST_BUDGET_SECONDS
        if "separate_attention" in defaults:
            defaults["separate_attention"] = self.debias in DECORRELATING
        return fill_params(self.params, defaults, self.model)

    def resolved(self) -> Self:
        """With every default filled in. Without `for_graph`, a network is the published one."""
        debias = self.debias
        if debias is None and self.model != "auto":
            debias = allowed_debias(self.model)[0]
        params = self.for_graph(False)._filled_params()
        return self.model_copy(update={"debias": debias, "params": params})
