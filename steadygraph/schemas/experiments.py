"""The table of an experiment, and the records of single runs that it is made from."""

from pydantic import Field

from steadygraph.config.base import documented
from steadygraph.config.experiment import Metric, Settings
from steadygraph.schemas.common import Message, Resource


class RunRecord(Resource):
    """What one run measured. Figures are keyed by the field names of `ExperimentRow`."""

    index: int
    validation: dict[str, float]
    figures: list[dict[str, float]]
    """One entry for each of the run's conditions, in their order."""
    unscored: dict[int, Message] = Field(default_factory=dict)
    """Why a condition, by its position, has no figures."""


class RunFailure(Resource):
    """A run that gave no figures for some conditions. The rest of the table stands without it."""

    index: int = documented("The run's position in the experiment, from 0.", 7)
    model: str = documented("The model's name.", "gat")
    conditions: list[str] = documented("The conditions that it has no figures for.", ["clean"])
    seed: int = documented("Its seed.", 2)
    grid_point: Settings = documented("Its values from the grid.", {"learning_rate": 100}, {})
    code: str = documented("A stable name for this kind of error.", "diverged")
    message: str = documented("The cause and the way out.", "The loss became infinite.")


class Difference(Resource):
    """A model's figure minus its base model's, on the same seeds and so on the same nodes."""

    mean: float = documented("The mean difference.", 0.021)
    std: float | None = documented("Its standard deviation; null for one pair.", 0.011, None)
    pairs: int = documented("Seeds on which both models finished.", 5)
    interval: list[float] | None = documented(
        "The 95% Student's t interval of the mean; null for one pair.", [0.007, 0.035], None
    )


class Estimate(Resource):
    """One figure over the seeds."""

    mean: float = documented("The mean.", 0.782)
    std: float | None = documented("The sample standard deviation; null for one seed.", 0.012, None)
    difference: Difference | None = documented("From the base model, seed by seed.", None, None)


class ExperimentRow(Resource):
    """One model under one condition, scored on the test nodes."""

    model: str = documented("The model's name.", "dgnn")
    condition: str = documented("The condition's name.", "heavy_bias")
    base: str | None = documented("The model that differences are taken from.", "gcn", None)
    seeds: list[int] = documented("The seeds that finished.", [0, 1, 2])
    chosen: list[Settings] = documented(
        "With a grid: the values that validation chose, for each seed.", [{"lambda1": 1}], []
    )
    accuracy: Estimate | None = documented("Share predicted right.", {"mean": 0.78}, None)
    macro_f1: Estimate | None = documented("Mean F1 over the classes.", None, None)
    auroc: Estimate | None = documented("Area under the ROC curve.", None, None)
    auprc: Estimate | None = documented("Average precision.", None, None)
    abnormal_accuracy: Estimate | None = documented("Accuracy on corrupted nodes.", None, None)
    normal_accuracy: Estimate | None = documented("Accuracy on the other nodes.", None, None)
    abnormal_beta: Estimate | None = documented("Mean β of corrupted nodes.", None, None)
    normal_beta: Estimate | None = documented("Mean β of the other nodes.", None, None)
    training_nodes: Estimate | None = documented("How many labels it learned from.", None, None)
    raw_mean_weight: Estimate | None = documented("Mean learned sample weight.", None, None)
    effective_sample_size: Estimate | None = documented("(Σw)² / Σw².", None, None)
    correlation_before: Estimate | None = documented("‖C‖² without the weights.", None, None)
    correlation_after: Estimate | None = documented("‖C‖² with them, at mean 1.", None, None)
    train_seconds: Estimate | None = documented("Time spent on one training.", None, None)


class ExperimentResult(Resource):
    """Means over seeds, with paired differences from each model's base."""

    metric: Metric = documented("What the findings speak of.", "accuracy", "accuracy")
    findings: list[str] = documented(
        "Each comparison in a sentence.",
        ["heavy_bias: dgnn is better than gcn by 2.1 points of accuracy (0.7 to 3.5)."],
        [],
    )
    rows: list[ExperimentRow] = documented("By condition, then by model.", [], [])
    runs: int = documented("How many runs the experiment has.", 50, 0)
    finished_runs: int = documented("How many of them gave figures.", 50, 0)
    failures: list[RunFailure] = documented("The runs that failed.", [], [])
