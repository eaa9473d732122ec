"""A model with its settings: what training needs besides the graph."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from steadygraph.config.backbones import BACKBONES, SHARED_DEFAULTS, Debias
from steadygraph.config.base import Strict, documented
from steadygraph.config.params import Params

MODEL_NAMES = ("auto", "dgnn", *BACKBONES)

# Null leaves the choice to each candidate.
AUTO_DEFAULTS: dict[str, Any] = dict.fromkeys(SHARED_DEFAULTS) | {
    "guard": True,
    "time_budget_seconds": 300.0,
}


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
    if model == "auto":
        return ("none", "dvd")
    return ("dvd",) if model == "dgnn" else BACKBONES[model].debias


def default_params(model: str) -> dict[str, Any]:
    """Every param that `model` takes, with its default."""
    if model == "auto":
        return dict(AUTO_DEFAULTS)
    backbone = BACKBONES[backbone_of(model)]
    defaults = SHARED_DEFAULTS | backbone.defaults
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
        "`auto` tries several candidates and picks on validation; `dgnn` is GCN with DVD.",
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

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        allowed = allowed_debias(self.model)
        if self.debias is not None and self.debias not in allowed:
            raise ValueError(
                f"debias {self.debias!r} does not apply to {self.model}; use {' or '.join(allowed)}"
            )
        self._filled_params()
        return self

    def _filled_params(self) -> Params:
        defaults = default_params(self.model)
        if "separate_attention" in defaults:
            defaults["separate_attention"] = self.debias in ("vd", "dvd")
        return fill_params(self.params, defaults, self.model)

    def resolved(self) -> Self:
        """This config with every default filled in."""
        debias = self.debias
        if debias is None and self.model != "auto":
            debias = allowed_debias(self.model)[0]
        return self.model_copy(update={"debias": debias, "params": self._filled_params()})
