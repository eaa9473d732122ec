"""What an experiment compares, and the runs that this comes to."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PlainSerializer, ValidationError, model_validator

from steadygraph.config.backbones import DECORRELATING, Debias
from steadygraph.config.base import Strict, documented
from steadygraph.config.conditions import LABEL_PATTERN, Condition, ConditionOrName, preset
from steadygraph.config.model import ModelConfig, ModelName, backbone_of, default_params
from steadygraph.config.params import Params

MAX_RUNS = 1000

Value = bool | int | float | str | None
Settings = dict[str, Value]
Grid = dict[str, Annotated[list[Value], Field(min_length=1)]]
Metric = Literal["accuracy", "macro_f1", "auroc", "auprc"]
Seed = Annotated[int, Field(ge=0, le=2**32 - 1)]

_WEIGHT_PARAMS = frozenset({"lambda1", "lambda2", "weighting"})


class Contender(Strict):
    """One row of an experiment: a model with its settings."""

    name: str | None = documented(
        "Its name in the table; by default made from its settings.",
        "gcn-dvd",
        None,
        max_length=200,
        pattern=LABEL_PATTERN,
    )
    model: ModelName = documented("As in a training job.", "gcn")
    debias: Debias | None = documented("As in a training job.", "dvd", None)
    params: Settings = documented("As in a training job.", {"lambda2": 100}, {})
    grid: Grid = documented("Values to try, by param.", {"lambda1": [0.1, 1, 10]}, {})
    base: str | None = documented(
        "The name of the model to compare it with. By default the same backbone without "
        "debiasing, or else the first model that has no such base.",
        "gcn",
        None,
        max_length=200,
    )

    @property
    def title(self) -> str:
        stem = self.model if self.debias in (None, "none") else f"{self.model}-{self.debias}"
        settings = [f"{key}={value}" for key, value in self.params.items()]
        return self.name or ", ".join([stem, *settings])

    @property
    def debiased(self) -> bool:
        return self.model == "dgnn" or self.debias not in (None, "none")

    def takes(self, param: str) -> bool:
        """Whether `param` could change this model's result."""
        learns_weights = self.model in ("dgnn", "auto") or self.debias in DECORRELATING
        return param in default_params(self.model) and (
            learns_weights or param not in _WEIGHT_PARAMS
        )


ContenderOrName = Annotated[
    Contender,
    BeforeValidator(
        lambda value: {"model": value} if isinstance(value, str) else value,
        json_schema_input_type=ModelName | Contender,
    ),
    # The OpenAPI document describes requests and answers by one schema, which must list the names.
    PlainSerializer(lambda value: value, return_type=ModelName | Contender),
]


class Run(Strict):
    """One training, scored under every condition that can share it."""

    index: int
    name: str
    model: str
    debias: Debias | None
    inductive: bool
    seed: int
    params: Settings
    grid_point: Settings
    conditions: list[Condition]

    def config(self) -> ModelConfig:
        fields = self.model_dump(include={"model", "debias", "inductive", "seed"})
        return ModelConfig.model_validate(fields | {"params": self.params | self.grid_point})


_DEFAULT_MODELS = [
    Contender(model="gcn"),
    Contender(model="dgnn"),
    Contender(name="dgnn-control", model="dgnn", params={"weighting": "uniform"}),
    Contender(model="appnp"),
    Contender(model="airgnn", base="appnp"),
]


class ExperimentConfig(Strict):
    """Models x conditions x seeds. The defaults ask whether debiasing or AirGNN helps."""

    models: list[ContenderOrName] = documented(
        "Model names, or objects with settings.",
        ["gcn", {"model": "gcn", "debias": "dvd"}],
        _DEFAULT_MODELS,
        min_length=1,
        max_length=MAX_RUNS,
    )
    conditions: list[ConditionOrName] = documented(
        "Names of ready-made conditions, or objects with settings.",
        ["clean", {"bias": 0.9}],
        [preset("clean"), preset("heavy_bias"), preset("noise")],
        min_length=1,
        max_length=100,
    )
    seeds: Annotated[int, Field(ge=1)] | Annotated[list[Seed], Field(min_length=1)] = documented(
        "How many seeds, counted from 0, or a list of them.", 5, 5
    )
    inductive: bool = documented("Hide validation and test nodes while training.", False, False)
    params: Settings = documented("Params for every model that takes them.", {"epochs": 200}, {})
    grid: Grid = documented(
        "Values to try for every model that takes them. For each seed the best on the "
        "validation nodes is reported.",
        {"dropout": [0.5, 0.8]},
        {},
    )
    metric: Metric = documented(
        "What the grid is chosen by and the findings speak of.", "accuracy", "accuracy"
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        # First, as it bounds the cost of all that follows.
        own = [settings for model in self.models for settings in (model.params, model.grid)]
        for settings in (self.params, self.grid, *own):
            for param in settings:
                if param not in Params.model_fields:
                    raise ValueError(f"unknown param {param!r}")
        if (count := self.run_count()) > MAX_RUNS:
            raise ValueError(
                f"this experiment has {count} runs and the limit is {MAX_RUNS}; "
                "use fewer models, conditions, seeds or grid values"
            )
        titles = [model.title for model in self.models]
        _refuse_repeats("model", titles)
        _refuse_repeats("condition", (condition.title for condition in self.conditions))
        _refuse_repeats("seed", self._seed_list())
        for param in (*self.params, *self.grid):
            if not any(model.takes(param) for model in self.models):
                raise ValueError(f"{param} applies to none of the experiment's models")
        _refuse_overlap(self.params, self.grid)
        for model in self.models:
            self._check_model(model, titles)
        return self

    def _check_model(self, model: Contender, titles: list[str]) -> None:
        _refuse_overlap(model.params, model.grid)
        if model.base is not None and (model.base == model.title or model.base not in titles):
            others = [title for title in titles if title != model.title]
            raise ValueError(f"base {model.base!r} is not among the other models, {others}")
        for point in self._grid_points(model):
            try:
                self._run(0, model, point, [], 0).config()
            except ValidationError as error:
                first = error.errors()[0]
                place = ".".join(map(str, first["loc"]))
                cause = first["msg"].removeprefix("Value error, ")
                raise ValueError(": ".join(filter(None, [model.title, place, cause]))) from None

    def run_count(self) -> int:
        """Counted without listing the runs, which an oversized grid would not allow."""
        points = sum(math.prod(map(len, self._grid(model).values())) for model in self.models)
        seeds = self.seeds if isinstance(self.seeds, int) else len(self.seeds)
        return points * len(self._condition_groups()) * seeds

    def runs(self) -> list[Run]:
        """Seed by seed, so that neighbouring runs share a prepared graph."""
        variants = [(model, point) for model in self.models for point in self._grid_points(model)]
        cells = itertools.product(self._seed_list(), self._condition_groups(), variants)
        return [
            self._run(index, model, point, conditions, seed)
            for index, (seed, conditions, (model, point)) in enumerate(cells)
        ]

    def base_of(self, model: Contender) -> str | None:
        """The name of the model that `model` is paired with; None if it is the baseline."""
        if own := self._own_base(model):
            return own
        # Not one that has a base itself: the two would be compared with each other, twice.
        baseline = next(other for other in self.models if not self._own_base(other))
        return None if baseline is model else baseline.title

    def _own_base(self, model: Contender) -> str | None:
        backbone = backbone_of(model.model)
        plain = [other for other in self.models if other.model == backbone and not other.debiased]
        return model.base or (plain[0].title if plain and plain[0] is not model else None)

    def _run(
        self, index: int, model: Contender, point: Settings, conditions: list[Condition], seed: int
    ) -> Run:
        shared = {key: value for key, value in self.params.items() if model.takes(key)}
        return Run(
            index=index,
            name=model.title,
            model=model.model,
            debias=model.debias,
            inductive=self.inductive,
            seed=seed,
            params=shared | model.params,
            grid_point=point,
            conditions=conditions,
        )

    def _seed_list(self) -> list[int]:
        return list(range(self.seeds)) if isinstance(self.seeds, int) else self.seeds

    def _condition_groups(self) -> list[list[Condition]]:
        groups: dict[Condition, list[Condition]] = {}
        for condition in self.conditions:
            groups.setdefault(condition.for_training(), []).append(condition)
        return list(groups.values())

    def _grid(self, model: Contender) -> Grid:
        shared = {
            key: values
            for key, values in self.grid.items()
            if model.takes(key) and key not in model.params
        }
        return shared | model.grid

    def _grid_points(self, model: Contender) -> list[Settings]:
        grid = self._grid(model)
        return [
            dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())
        ]


def _refuse_repeats(what: str, names: Iterable[object]) -> None:
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{what} {name!r} appears {count} times; keep one or name them apart")


def _refuse_overlap(params: Settings, grid: Grid) -> None:
    if both := sorted(params.keys() & grid.keys()):
        raise ValueError(f"{both[0]} is in both params and grid; keep one")
