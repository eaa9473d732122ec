"""Each table and plot as an experiment that a user could also submit as a job."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from benchmarks.datasets import PLANETOID
from steadygraph.config.experiment import ExperimentConfig

Spec = dict[str, Any]

BIAS_LEVELS = {"unbiased": None, "light": 0.7, "medium": 0.8, "heavy": 0.9}
NELL_LABELS = (1, 5, 10)
LAMBDAS = (0.01, 0.1, 1.0, 10.0, 100.0)
AMP_LAMBDAS = (0.1, 0.3, 0.5)
NOISE_SHARES = (0.01, 0.05, 0.1, 0.2, 0.3)
BUDGETS = (1, 2, 5, 10, 20, 50, 80)
DEPTHS = (2, 4, 8, 16)

_ATTACKED_SHARE = 0.04  # The paper's 40 targets, of 1,000 test nodes.
_PUBLISHED_PARAMS: dict[tuple[str, str], Spec] = {
    **{("gcn", graph): {"bias": False} for graph in PLANETOID},
    ("gat", "pubmed"): {"output_heads": 8, "weight_decay": 1e-3},
    ("gcn", "nell"): {"bias": False, "hidden": 64, "dropout": 0.1, "weight_decay": 1e-5},
}


@dataclass(frozen=True)
class Study:
    graph: str
    config: ExperimentConfig


def weighted(graph: str, backbone: str, *, against_control: bool = False) -> Study:
    """A backbone, its VD and DVD forms and their controls, under every level of bias."""
    models = _with_controls(graph, backbone, against_control)
    return _study(graph, models, _bias_conditions(BIAS_LEVELS), seeds=10, inductive=True)


def baselines(graph: str) -> Study:
    plain = ("MLP", "Planetoid", "Chebyshev", "SGC", "APPNP")
    models = [_model(name, name.lower(), graph) for name in plain]
    models += [_model(f"GNM-{name}", name.lower(), graph, "gnm") for name in ("GCN", "GAT")]
    return _study(graph, models, _bias_conditions(BIAS_LEVELS), inductive=True)


def nell(*, against_control: bool = False) -> Study:
    conditions = [{"name": str(count), "labels_per_class": count} for count in NELL_LABELS]
    models = _with_controls("nell", "gcn", against_control)
    return _study("nell", models, conditions, inductive=True)


def sensitivity(graph: str) -> Study:
    """GCN-DVD under heavy bias at every pair of λs, and at the pair that validation chooses."""
    models = [_model("GCN", "gcn", graph)]
    models += [
        _model(f"{first} {second}", "gcn", graph, "dvd", lambda1=first, lambda2=second)
        for first in LAMBDAS
        for second in LAMBDAS
    ]
    grid = {"lambda1": list(LAMBDAS), "lambda2": list(LAMBDAS)}
    models.append(_model("chosen", "gcn", graph, "dvd") | {"grid": grid})
    return _study(graph, models, _bias_conditions(["heavy"]), inductive=True)


def robustness(graph: str) -> Study:
    """Noise and attacks after training. "AirGNN" takes the λ that validation chooses."""
    rivals = ["APPNP", "GCN", "GAT"] + ["GCNII"] * (graph == "cora")
    models = [_model(name, name.lower(), graph) for name in rivals]
    models += [_model(f"λ = {each}", "airgnn", graph, amp_lambda=each) for each in AMP_LAMBDAS]
    chosen = {"grid": {"amp_lambda": list(AMP_LAMBDAS)}, "base": "APPNP"}
    models.append(_model("AirGNN", "airgnn", graph) | chosen)
    conditions: list[Spec] = [{"name": "clean"}, {"name": "raw noise", "corruption": "noise"}]
    conditions += [_noise(share) for share in NOISE_SHARES]
    conditions += [
        {
            "name": f"attack {budget}",
            "corruption": "adversarial",
            "share": _ATTACKED_SHARE,
            "budget": budget,
        }
        for budget in BUDGETS
    ]
    return _study(graph, models, conditions)


def depth() -> Study:
    models = []
    for layers in DEPTHS:
        for residual in (True, False):
            suffix = f"{layers} {'with' if residual else 'without'}"
            alpha = 0.1 if residual else 0.0
            models += [
                _model(f"GCN {suffix}", "gcn", "cora", layers=layers, residual=residual),
                _model(f"APPNP {suffix}", "appnp", "cora", steps=layers, alpha=alpha),
                _model(f"GCNII {suffix}", "gcnii", "cora", layers=layers, alpha=alpha),
            ]
    return _study("cora", models, [_noise(0.1)])


def by_part() -> dict[str, list[Study]]:
    return {
        "gcn": [weighted(graph, "gcn") for graph in PLANETOID],
        "gat": [weighted(graph, "gat") for graph in PLANETOID],
        "baselines": [baselines(graph) for graph in PLANETOID],
        "robustness": [robustness(graph) for graph in PLANETOID],
        "sensitivity": [sensitivity(graph) for graph in PLANETOID],
        "nell": [nell()],
        "depth": [depth()],
    }


def _study(
    graph: str, models: list[Spec], conditions: list[Spec], seeds: int = 3, inductive: bool = False
) -> Study:
    fields = {"models": models, "conditions": conditions, "seeds": seeds, "inductive": inductive}
    # Validating on every epoch would take as long as the training itself.
    return Study(graph, ExperimentConfig.model_validate(fields | {"params": {"validate_every": 5}}))


def _model(name: str, model: str, graph: str, debias: str | None = None, **params: Any) -> Spec:
    published = _PUBLISHED_PARAMS.get((model, graph), {})
    return {"name": name, "model": model, "debias": debias, "params": published | params}


def _with_controls(graph: str, backbone: str, against_control: bool) -> list[Spec]:
    models = [_model(backbone.upper(), backbone, graph)]
    for debias in ("vd", "dvd"):
        name = f"{backbone}-{debias}".upper()
        base = {"base": f"{name} control"} if against_control else {}
        models.append(_model(name, backbone, graph, debias) | base)
        models.append(_model(f"{name} control", backbone, graph, debias, weighting="uniform"))
    return models


def _bias_conditions(levels: Iterable[str]) -> list[Spec]:
    return [{"name": level, "bias": BIAS_LEVELS[level]} for level in levels]


def _noise(share: float) -> Spec:
    return {
        "name": f"noise {share}",
        "corruption": "noise",
        "share": share,
        "after_normalisation": True,
    }
