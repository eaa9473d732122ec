"""The candidates of `auto`, with one set of rules for all graphs.

A candidate is a name and the config that trains it. The name starts with the model's.
"""

from typing import Any

from steadygraph.config.backbones import Debias
from steadygraph.config.model import ModelConfig, default_params
from steadygraph.config.params import Params
from steadygraph.models.auto import plain_networks
from steadygraph.models.auto.plain_networks import WEIGHTS, Settings
from steadygraph.models.auto.traits import Traits

Candidates = dict[str, ModelConfig]

BASELINE = "gcn"

_SEED_STEP = 1_000_003
"""Large, so that jobs with seeds 0, 1 and 2 share no copy."""
_TREES: dict[str, dict[str, Settings]] = {
    "fast": {"trees": {"learning_rate": 0.1, "epochs": 300, "patience": 15}},
    "balanced": {"trees": {}, "trees-random": {"random_cuts": True}},
    "best": {
        "trees": {"learning_rate": 0.02, "epochs": 4000, "patience": 100},
        "trees-random": {
            "learning_rate": 0.03,
            "epochs": 4000,
            "patience": 100,
            "random_cuts": True,
        },
    },
}
# Their weights are averaged, so the validation loss falls smoothly and seldom falls again.
_BESIDE_TREES: Settings = {"epochs": 100, "patience": 10}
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
        return _first(plain, 1) if job.effort == "fast" else plain

    trees: Candidates = {}
    kinds = _TREES[job.effort]
    if traits.as_of and job.effort == "fast":  # Random cuts hold up better in a later period.
        kinds = {"trees-random": kinds["trees"] | {"random_cuts": True}}
    for name, settings in kinds.items():
        trees |= _candidate(name, settings, job, debias)
    if job.effort == "fast":
        return trees
    on_table = dict(trees)
    if active:
        length = _BESIDE_TREES if job.effort == "balanced" else {}
        on_table |= _candidate("airgnn", {"steps": 2} | length, job, debias)
        on_table |= _candidate("gcn", length, job, job.debias or "dvd")
    if traits.edges_say_more and active:
        return on_table | _first(plain, 1 if job.effort == "best" else 0)
    if not traits.many_labels:
        # On a large graph a network that went first could spend the whole budget, and not finish.
        return trees | plain | on_table if traits.large else plain | on_table
    return on_table | _first(plain, len(plain) if job.effort == "best" else 1)


def with_dvd(name: str, config: ModelConfig) -> Candidates:
    return {f"{name}+dvd": config.model_copy(update={"debias": "dvd"})}


def with_another_seed(name: str, config: ModelConfig, copy: int) -> Candidates:
    seed = (config.seed + copy * _SEED_STEP) % 2**32
    return {f"{name}#{copy + 1}": config.model_copy(update={"seed": seed})}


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
