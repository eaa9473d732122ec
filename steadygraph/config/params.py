"""The `params` of a job. One left out takes the model's default from `backbones`."""

from typing import Literal, TypeVar

from steadygraph.config.base import Strict, documented

Value = TypeVar("Value")


def required(value: Value | None) -> Value:
    """A param of a resolved config, where defaults have replaced the nulls."""
    if value is None:
        raise ValueError("a param is missing; call resolved() on the config first")
    return value


class TrainingParams(Strict):
    """Settings that every trained model takes."""

    epochs: int | None = documented(
        "Most epochs, or boosting rounds.", 200, None, ge=1, le=1_000_000
    )
    patience: int | None = documented(
        "Stop after this many epochs without a better validation score; null never stops early.",
        100,
        None,
        ge=1,
        le=1_000_000,
    )
    select_by: Literal["loss", "accuracy", "last"] | None = documented(
        "Keep the epoch with the best validation loss or accuracy, or the last one.", "loss", None
    )
    validate_every: int | None = documented(
        "Score the validation nodes once in this many epochs.", 1, None, ge=1, le=1_000_000
    )
    batch_size: int | None = documented(
        "Train on batches of this many labelled nodes with sampled neighbours; null does so only "
        "if the whole graph does not fit in memory.",
        1024,
        None,
        ge=1,
        le=2**31 - 1,
    )
    learning_rate: float | None = documented("The size of a step.", 0.01, None, gt=0)
    weight_decay: float | None = documented("L2 penalty.", 5e-4, None, ge=0, le=1000)
    hidden: int | None = documented("Hidden width (per head in GAT).", 64, None, ge=1, le=8192)
    layers: int | None = documented("Depth of the network.", 2, None, ge=1, le=128)
    dropout: float | None = documented("Dropout rate.", 0.5, None, ge=0, lt=1)
    edge_activity: bool | None = documented(
        "Learn from the edges' direction, types, times and attributes, and from nearby labels. "
        "Left out, a network does so if the graph has times, amounts, edge types or attributes.",
        True,
        None,
    )
    most_columns: int | None = documented(
        "With `edge_activity: true`, a network reads only so many columns of the table: those "
        "that a few trees find the most use for. Left out, it reads all.",
        64,
        None,
        ge=1,
        le=1_000_000,
    )
    class_weights: Literal["none", "balanced"] | None = documented(
        "`balanced` weights each class by the inverse of its share of the training nodes.",
        "balanced",
        None,
    )
    consistency: float | None = documented(
        "Weight of consistency training on all visible nodes; 0 turns it off.",
        0.7,
        None,
        ge=0,
        le=100,
    )
    class_alignment: float | None = documented(
        "With `consistency`: how strongly its targets are pulled to the training labels' class "
        "shares.",
        0.5,
        None,
        ge=0,
        le=1,
    )
    weight_averaging: float | None = documented(
        "Validate and keep a running average of the weights with this decay; 0 turns it off.",
        0.9,
        None,
        ge=0,
        lt=1,
    )
    lambda1: float | None = documented(
        "VD and DVD: penalty on the mean squared sample weight.", 1.0, None, ge=0, le=1e6
    )
    lambda2: float | None = documented(
        "VD and DVD: penalty on a mean sample weight away from 1.", 0.1, None, ge=0, le=1e6
    )
    weighting: Literal["raw", "rescaled", "uniform"] | None = documented(
        "How learned sample weights enter the loss: as published, rescaled to mean 1, or all "
        "replaced by their mean (the control).",
        "raw",
        None,
    )


class BackboneParams(Strict):
    """Settings that only some models take; the others refuse them."""

    residual: bool | None = documented("Add residual connections between layers.", True, None)
    bias: bool | None = documented("GCN: add bias terms, which the paper's lacks.", False, None)
    unit_rows: bool | None = documented("Scale each node's features to length 1.", True, None)
    from_centroids: bool | None = documented(
        "MLP and APPNP with `layers: 1`: start as the linear discriminant of the training nodes. "
        "Other depths, `unit_rows` and `edge_activity` leave the start random.",
        True,
        None,
    )
    normalise: bool | None = documented("GraphSAGE: add layer normalisation.", True, None)
    heads: int | None = documented("GAT: attention heads per hidden layer.", 8, None, ge=1, le=64)
    output_heads: int | None = documented("GAT: heads in the last layer.", 1, None, ge=1, le=64)
    separate_attention: bool | None = documented(
        "GAT: the last layer's attention has its own matrix, as DGNN has it. Left out, it is "
        "true with `vd`, `dvd` or `ipw-dvd`.",
        True,
        None,
    )
    steps: int | None = documented(
        "Propagation steps K (the polynomial's order in Chebyshev).", 10, None, ge=1, le=128
    )
    amp_lambda: float | None = documented(
        "AMP's λ: higher trusts a node's own features more.", 0.3, None, gt=0, lt=1
    )
    alpha: float | None = documented(
        "APPNP and GCNII: share of the first layer's output added back at each step.",
        0.1,
        None,
        ge=0,
        le=1,
    )
    random_cuts: bool | None = documented("Trees: draw each cut at random.", True, None)
    theta: float | None = documented("GCNII: strength of identity mapping.", 0.5, None, gt=0, le=10)


class ScoringParams(Strict):
    """Settings of anomaly scoring."""

    guard: bool | None = documented(
        "Keep features far outside those seen in training out of propagation.", True, None
    )
    contamination: float | None = documented(
        "Flag this share of the nodes; null uses a threshold that flags few on a clean graph.",
        0.01,
        None,
        gt=0,
        le=0.5,
    )


class AutoParams(Strict):
    """Settings of `model: auto`."""

    time_budget_seconds: float | None = documented(
        "`auto`: time for the whole search; candidates are cut short or left out to keep to it.",
        60.0,
        None,
        gt=0,
        le=604_800,
    )


class Params(AutoParams, ScoringParams, BackboneParams, TrainingParams):
    """Model and training settings. One left out takes the model's default."""
