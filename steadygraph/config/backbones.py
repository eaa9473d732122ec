"""The table of backbones and their published defaults.

A new backbone is one entry here and one file of the same name in `models/nn/backbones`.
"""

from dataclasses import dataclass
from typing import Any, Literal

Debias = Literal["none", "vd", "dvd", "ipw-dvd", "gnm"]
DECORRELATING: tuple[Debias, ...] = ("vd", "dvd", "ipw-dvd")

SHARED_DEFAULTS: dict[str, Any] = {
    "epochs": 200,
    "patience": None,
    "select_by": "loss",
    "validate_every": 1,
    "batch_size": None,
    "learning_rate": 0.01,
    "weight_decay": 5e-4,
    "hidden": 64,
    "layers": 2,
    "dropout": 0.5,
    "class_weights": "none",
    "consistency": 0.0,
    "class_alignment": 0.0,
    "weight_averaging": 0.0,
    "lambda1": 1.0,
    "lambda2": 100.0,
    "weighting": "rescaled",
    "guard": False,
    "contamination": None,
}

# These weights shrink to a tenth, which acts as ten times the L2. Only GCN and GAT bear that.
_DGNN_WEIGHTS: dict[str, Any] = {"lambda2": 0.1, "weighting": "raw"}
_OF_A_PERCEPTRON: dict[str, Any] = {"unit_rows": False, "from_centroids": None}


@dataclass(frozen=True)
class BackboneDefaults:
    """`defaults` overrides the shared ones, and its other keys are this backbone's own params."""

    defaults: dict[str, Any]
    debias: tuple[Debias, ...] = ("none", *DECORRELATING)
    refuses: tuple[str, ...] = ()
    """Shared params that mean nothing to it."""


BACKBONES: dict[str, BackboneDefaults] = {
    "gcn": BackboneDefaults(
        {"hidden": 32, "residual": False, "bias": True, **_DGNN_WEIGHTS},
        ("none", *DECORRELATING, "gnm"),
    ),
    "gat": BackboneDefaults(
        {
            "hidden": 8,
            "heads": 8,
            "output_heads": 1,
            "separate_attention": None,
            **_DGNN_WEIGHTS,
            "dropout": 0.6,
            "learning_rate": 0.005,
            "residual": False,
        },
        ("none", *DECORRELATING, "gnm"),
    ),
    "airgnn": BackboneDefaults(
        {
            "epochs": 1000,
            "patience": 100,
            "dropout": 0.8,
            "steps": 10,
            "amp_lambda": 0.5,
            "unit_rows": False,
        }
    ),
    "appnp": BackboneDefaults(
        {"epochs": 1000, "patience": 100, "steps": 10, "alpha": 0.1} | _OF_A_PERCEPTRON
    ),
    "sage": BackboneDefaults({"residual": False, "normalise": False, "unit_rows": False}),
    "gcnii": BackboneDefaults(
        {"epochs": 1000, "patience": 100, "layers": 16, "dropout": 0.6, "alpha": 0.1, "theta": 0.5}
    ),
    "sgc": BackboneDefaults(
        {
            "epochs": 100,
            "dropout": 0.0,
            "learning_rate": 0.2,
            "weight_decay": 5e-5,
            "steps": 2,
        },
        refuses=("hidden", "layers"),
    ),
    "chebyshev": BackboneDefaults({"hidden": 16, "steps": 2, "residual": False}),
    "mlp": BackboneDefaults({"residual": False} | _OF_A_PERCEPTRON),
    "planetoid": BackboneDefaults(
        {"learning_rate": 0.03}, ("none",), refuses=("layers", "edge_activity")
    ),
}
