"""The candidates of `auto`, with one set of rules for all graphs."""

from dataclasses import dataclass, replace
from typing import Any, Self

from steadygraph.config.model import ModelConfig, default_params
from steadygraph.config.params import Params
from steadygraph.models.auto.profile import Profile

Settings = dict[str, Any]

BASELINE = "gcn"

_SHARED: Settings = {"validate_every": 5, "weight_averaging": 0.95, "weighting": "rescaled"}
_DROPOUT = {"words": 0.6, "vectors": 0.3, "table": 0.1}
_FEW_LABELS_PER_CLASS = 20


@dataclass(frozen=True)
class Recipe:
    name: str
    config: ModelConfig
    eligible: bool = True
    """False for a baseline that lacks something the user asked for."""

    def with_dvd(self) -> Self:
        config = self.config.model_copy(update={"debias": "dvd"})
        return replace(self, name=f"{self.name}+dvd", config=config)


def baseline(job: ModelConfig) -> Recipe:
    """GCN as published, apart from the user's own settings."""
    plain = _recipe(BASELINE, "gcn", {}, job, consistency=0.0)
    return replace(plain, eligible=job.debias != "dvd" and not job.params.consistency)


def contenders(profile: Profile, job: ModelConfig) -> list[Recipe]:
    """The likeliest winner comes first."""
    perceptron = _perceptron(profile)
    consistent = perceptron | {"consistency": 2.5, "class_alignment": 0.8}
    smoothing = [_recipe("appnp", "appnp", consistent, job)]
    if profile.features == "words" and not (profile.heterophilous or profile.large):
        # Regularised by noise rather than by decay, which takes longer and keeps rarer words.
        noisy = {"epochs": 400, "hidden": 64, "dropout": 0.8, "consistency": 1.5}
        noisy |= {"class_alignment": 0.5, "weight_decay": perceptron["weight_decay"] / 4}
        smoothing.append(_recipe("appnp-wide", "appnp", perceptron | noisy, job))
    smoothing.append(_recipe("airgnn", "airgnn", consistent, job))

    sage = _recipe("sage", "sage", _sage(profile), job)
    many_labels = profile.labels > 5 * _FEW_LABELS_PER_CLASS * profile.classes
    sage_first = profile.heterophilous or (profile.features == "table" and many_labels)
    recipes = [sage, *smoothing] if sage_first else [*smoothing, sage]
    recipes.append(_recipe("mlp", "mlp", perceptron, job))
    return [recipe.with_dvd() if job.debias == "dvd" else recipe for recipe in recipes]


def _perceptron(profile: Profile) -> Settings:
    # Like a prior, the decay matters less the more labels there are. With many classes each has
    # a smaller part of the loss, and the same decay would flatten it.
    evidence = max(profile.labels, _FEW_LABELS_PER_CLASS * profile.classes)
    return _SHARED | {
        "epochs": 200,
        "patience": None,
        "select_by": "accuracy",
        "hidden": 32 if profile.classes <= 10 else 64,
        "learning_rate": 0.03,
        "weight_decay": float(f"{min(0.6 / evidence, 5e-3):.2g}"),
        "dropout": _DROPOUT[profile.features],
        "unit_rows": profile.features != "table",
    }


def _sage(profile: Profile) -> Settings:
    table = profile.features == "table"
    return _SHARED | {
        "epochs": 200 if table else 100,
        "patience": 50,
        "hidden": 32 if profile.classes <= 10 else 64,
        "layers": 3 if table and not profile.large else 2,
        "weight_averaging": 0.9,
        "weight_decay": 0.0 if table else 5e-4,
        "dropout": 0.2 if table else 0.5,
        "residual": True,
        "normalise": True,
        "unit_rows": profile.features == "words",
    }


def _recipe(name: str, model: str, settings: Settings, job: ModelConfig, **fixed: Any) -> Recipe:
    """What the user set wins over `settings`."""
    takes = default_params(model)
    given = {key: value for key, value in job.params if value is not None and key in takes}
    config = ModelConfig(
        model=model,
        inductive=job.inductive,
        seed=job.seed,
        params=Params(**settings | given | fixed),
    ).resolved()
    return Recipe(f"{name}+consistency" if config.params.consistency else name, config)
