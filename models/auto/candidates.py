"""The candidates of `auto`, with one set of rules for all graphs.

A candidate is a name and the config that trains it. The name starts with the model's.
"""

from typing import Any

from steadygraph.config.backbones import Debias
from steadygraph.config.model import ModelConfig, default_params
from steadygraph.config.params import Params, required
from steadygraph.models.auto import plain_networks
from steadygraph.models.auto.plain_networks import WEIGHTS, Settings
from steadygraph.models.auto.traits import Traits

Candidates = dict[str, ModelConfig]

BASELINE = "gcn"

_SEED_STEP = 1_000_003
"""Large, so that jobs with seeds 0, 1 and 2 share no copy."""
_STEPS: Settings = {"learning_rate": 0.06, "patience": 25}
_TREES: dict[str, Settings] = {"trees": _STEPS, "trees-random": _STEPS | {"random_cuts": True}}
_FAST_TREES: Settings = {"learning_rate": 0.1, "epochs": 300, "patience": 15}
# Their weights are averaged, so the validation loss falls smoothly and seldom falls again.
_BESIDE_TREES: Settings = {
    "epochs": 40,
    "patience": 10,
    "learning_rate": 0.04,
    "hidden": 16,
    "most_columns": 64,
}
_ONLY_FOR_NETWORKS = ("learning_rate",)


def baseline(job: ModelConfig) -> Candidates:
    """GCN as published, apart from the user's own settings."""
    return _candidate(BASELINE, WEIGHTS, job, "none", consistency=0.0, edge_activity=False)


def contenders(traits: Traits, job: ModelConfig) -> Candidates:
    """The likeliest winner comes first."""
    debias, active = job.debias or "none", bool(job.params.edge_activity)
    plain: Candidates = {}
    if not (traits.as_of and active):
        for name, settings in plain_networks.suited_to(traits).items():
            plain |= _candidate(name, settings, job, debias, edge_activity=False)
    if not traits.suits_a_table:
        fewest = 2 if traits.many_small_classes and traits.features != "words" else 1
        return _first(plain, fewest) if job.effort == "fast" else plain

    if job.effort == "fast":
        name = "trees-random" if traits.as_of else "trees"  # These hold up better later on.
        return _candidate(name, _TREES[name] | _FAST_TREES, job, debias)
    trees: Candidates = {}
    for name, settings in _TREES.items():
        trees |= _candidate(name, settings, job, debias)
    on_table = dict(trees)
    if active:
        on_table |= _candidate("airgnn", {"steps": 2} | _BESIDE_TREES, job, debias)
        on_table |= _candidate("gcn", _BESIDE_TREES, job, job.debias or "dvd")
    if traits.edges_say_more and active:
        return on_table | _first(plain, 1 if job.effort == "best" else 0)
    if not traits.many_labels:
        # On a large graph a network that went first could spend the whole budget, and not finish.
        return trees | plain | on_table if traits.large else plain | on_table
    return on_table | _first(plain, len(plain) if job.effort == "best" else 1)


def with_dvd(name: str, config: ModelConfig) -> Candidates:
    return {f"{name}+dvd": config.model_copy(update={"debias": "dvd"})}


def with_another_seed(name: str, config: ModelConfig, copy: int) -> Candidates:
    """Trees also take smaller steps, which is slower and seldom worse."""
    seed, params = (config.seed + copy * _SEED_STEP) % 2**32, config.params
    if config.model == "trees":
        params = params.model_copy(update={"learning_rate": required(params.learning_rate) / 2})
    return {f"{name}#{copy + 1}": config.model_copy(update={"seed": seed, "params": params})}


def _first(candidates: Candidates, count: int) -> Candidates:
    return dict(list(candidates.items())[:count])


def _candidate(
    name: str, settings: Settings, job: ModelConfig, debias: Debias, **fixed: Any
) -> Candidates:
    """What the user set wins over `settings`."""
    model = name.partition("-")[0]
    takes = default_params(model).keys() - (_ONLY_FOR_NETWORKS if model == "trees" else ())
    given = {key: value for key, value in job.params if value is not None and key in takes}
    config = ModelConfig(
        model=model,
        debias=debias,
        inductive=job.inductive,
        seed=job.seed,
        params=Params(**settings | given | fixed),
    ).resolved()
    marks = {
        "+activity": config.params.edge_activity and model != "trees",
        "+consistency": config.params.consistency,
        f"+{debias}": debias != "none",
    }
    return {name + "".join(mark for mark, applies in marks.items() if applies): config}
