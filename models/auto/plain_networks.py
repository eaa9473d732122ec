"""Settings for the networks that read only features and pairs of neighbours."""

from typing import Any

from steadygraph.models.auto.traits import Traits

Settings = dict[str, Any]

# With the published λ2 = 0.1, DVD lowers its loss by shrinking all weights, and at mean 1 they
# can raise the correlation. A large λ2 holds the mean, so they have to decorrelate.
WEIGHTS: Settings = {"weighting": "rescaled", "lambda2": 100.0}
_SHARED: Settings = WEIGHTS | {"validate_every": 5, "weight_averaging": 0.95}
_DROPOUT = {"words": 0.6, "vectors": 0.3, "table": 0.1}


def suited_to(traits: Traits) -> dict[str, Settings]:
    """By name. The likeliest winner comes first."""
    smoothing, sages = _smoothing(traits), _sages(traits)
    # On a large graph, GraphSAGE's slow epochs would use up the budget before APPNP had its turn.
    well_labelled_table = traits.features == "table" and traits.many_labels and not traits.large
    sage_first = traits.heterophilous or well_labelled_table
    networks = sages | smoothing if sage_first else smoothing | sages
    return _discriminants(traits) | networks | {"mlp": _perceptron(traits)}


def _discriminants(traits: Traits) -> dict[str, Settings]:
    """Nearest centroids, alone and spread over the graph. Training only adjusts them."""
    if traits.features == "words" or not traits.many_small_classes:
        return {}
    base = WEIGHTS | {
        "from_centroids": True,
        "layers": 1,
        "epochs": 10,
        "learning_rate": 0.003,
        "weight_decay": 0.0,
        "dropout": 0.0,
    }
    alone, spread = {"mlp-centroids": base}, {"appnp-centroids": base | {"steps": 3, "alpha": 0.4}}
    return alone | spread if traits.heterophilous else spread | alone


def _perceptron(traits: Traits) -> Settings:
    # Like a prior, the decay matters less the more labels there are. With many classes each has
    # a smaller part of the loss, and the same decay would flatten it.
    evidence = max(traits.labels, 20 * traits.classes)
    return _SHARED | {
        "epochs": 200,
        "patience": None,
        "select_by": "accuracy" if traits.classes > 2 else "loss",
        "hidden": _width(traits),
        "learning_rate": 0.03,
        "weight_decay": float(f"{min(0.6 / evidence, 5e-3):.2g}"),
        "dropout": _DROPOUT[traits.features],
        "unit_rows": traits.features != "table",
    }


def _smoothing(traits: Traits) -> dict[str, Settings]:
    """Perceptrons whose logits are spread over the graph, with consistency training."""
    base = _perceptron(traits) | {"consistency": 2.5, "class_alignment": 0.8}
    if traits.heterophilous:
        return {"appnp-near": base | {"steps": 3, "alpha": 0.5, "consistency": 0.5}}
    if not traits.many_labels:
        # Validation nodes that share the labels' bias favour the first epochs, before
        # consistency has undone it.
        base |= {"select_by": "last", "validate_every": 10}
    plans = {"appnp": base}
    if traits.features == "words" and not traits.large:
        # Held back by noise rather than by decay, which takes longer and keeps rarer words.
        plans["appnp-wide"] = base | {
            "epochs": 400,
            "hidden": 64,
            "dropout": 0.8,
            "weight_decay": base["weight_decay"] / 4,
            "consistency": 1.5,
            "class_alignment": 0.5,
        }
    return plans | {"airgnn": base | {"amp_lambda": 0.5}}


def _sages(traits: Traits) -> dict[str, Settings]:
    """The deep form needs a table or many labels; otherwise it only learns them by heart."""
    table = traits.features == "table"
    base = _SHARED | {
        "epochs": 200 if table else 100,
        "patience": 50,
        "hidden": _width(traits),
        "weight_averaging": 0.9,
        "dropout": 0.2 if table else 0.5,
        "unit_rows": not table,
    }
    deep = base | {
        "layers": 3 if table and not (traits.large or traits.dense) else 2,
        "weight_decay": 0.0 if table else 5e-4,
        "residual": True,
        "normalise": True,
    }
    plain = base | {"learning_rate": 0.02, "weight_decay": _perceptron(traits)["weight_decay"]}
    if not (table or traits.many_labels):
        return {"sage": plain}
    return {"sage-residual": deep} | ({} if traits.large else {"sage": plain})


def _width(traits: Traits) -> int:
    return 32 if traits.classes <= 10 else 64
