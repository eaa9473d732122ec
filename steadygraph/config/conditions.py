"""The conditions of an experiment: how labels are drawn and how features are spoiled."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, PlainSerializer, model_validator

from steadygraph.config.base import Strict, documented

Corruption = Literal["noise", "missing", "swap", "adversarial"]
PresetName = Literal[
    "clean", "light_bias", "medium_bias", "heavy_bias", "noise", "missing", "swap", "adversarial"
]

DEFAULT_BUDGET = 20
LABEL_PATTERN = r"^[^\x00-\x1f\x7f]+$"

_PRESETS: dict[str, dict[str, Any]] = {
    "clean": {},
    "light_bias": {"bias": 0.7},
    "medium_bias": {"bias": 0.8},
    "heavy_bias": {"bias": 0.9},
    "noise": {"corruption": "noise"},
    "missing": {"corruption": "missing"},
    "swap": {"corruption": "swap"},
    "adversarial": {"corruption": "adversarial"},
}


class Condition(Strict):
    """One column of an experiment. With nothing set it is the graph as uploaded."""

    name: str | None = documented(
        "Its name in the table; by default made from its settings.",
        "heavy_bias",
        None,
        max_length=200,
        pattern=LABEL_PATTERN,
    )
    bias: float | None = documented(
        "Redraw the training nodes, taking those whose neighbours often have another label with "
        "this probability ε and the others with 1 − ε. 0.5 is unbiased.",
        0.9,
        None,
        ge=0,
        le=1,
    )
    labels_per_class: int | None = documented(
        "Redraw the training nodes, at most this many a class. With `bias` alone it is 20, or "
        "half of a smaller class.",
        5,
        None,
        ge=1,
        le=100_000_000,
    )
    biased_validation: bool = documented(
        "Redraw the validation nodes too, as many and with the same `bias`.", True, False
    )
    corruption: Corruption | None = documented("How to spoil features.", "noise", None)
    share: float = documented("The share of nodes to spoil.", 0.1, 0.1, gt=0, le=1)
    budget: int = documented(
        "`adversarial`: the most features flipped on a node.", 20, DEFAULT_BUDGET, ge=1, le=10**6
    )
    when: Literal["after_training", "before_training"] = documented(
        "Spoil test nodes once the model is trained, or nodes of every split before it is.",
        "after_training",
        "after_training",
    )
    after_normalisation: bool = documented(
        "`noise`: replace the model's input rather than the uploaded values, which makes the "
        "noise far larger than a normalised row.",
        True,
        False,
    )

    @model_validator(mode="after")
    def _refuse_idle_settings(self) -> Self:
        needs = {
            "biased_validation": (self.bias is not None, "bias"),
            "share": (self.corruption is not None, "a corruption"),
            "when": (self.corruption is not None, "a corruption"),
            "budget": (self.corruption == "adversarial", "corruption 'adversarial'"),
            "after_normalisation": (self.corruption == "noise", "corruption 'noise'"),
        }
        for field in self._settings():
            met, needed = needs.get(field, (True, ""))
            if not met:
                raise ValueError(f"{field} has no effect without {needed}")
        return self

    def _settings(self) -> dict[str, Any]:
        return self.model_dump(exclude={"name"}, exclude_defaults=True)

    @property
    def title(self) -> str:
        described = ", ".join(f"{key}={value}" for key, value in self._settings().items())
        return self.name or described or "clean"

    @property
    def redraws_labels(self) -> bool:
        return self.bias is not None or self.labels_per_class is not None

    def for_training(self) -> "Condition":
        """The part that training sees. Conditions that agree in it share one trained model."""
        if self.when == "before_training":
            return self.model_copy(update={"name": None})
        return Condition(
            bias=self.bias,
            labels_per_class=self.labels_per_class,
            biased_validation=self.biased_validation,
        )


def preset(name: str) -> Condition:
    if name not in _PRESETS:
        raise ValueError(f"unknown condition {name!r}; choose from {', '.join(_PRESETS)}")
    return Condition(name=name, **_PRESETS[name])


ConditionOrName = Annotated[
    Condition,
    BeforeValidator(
        lambda value: preset(value) if isinstance(value, str) else value,
        json_schema_input_type=PresetName | Condition,
    ),
    PlainSerializer(lambda value: value, return_type=PresetName | Condition),  # As for models.
]
