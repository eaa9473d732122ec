"""The result of a job, apart from its node rows."""

from steadygraph.config.base import documented
from steadygraph.config.job import JobKind
from steadygraph.schemas.anomalies import AnomalySummary
from steadygraph.schemas.common import Message, Schema
from steadygraph.schemas.drift import FeatureDrift
from steadygraph.schemas.experiments import ExperimentResult
from steadygraph.schemas.metrics import Metrics
from steadygraph.schemas.selection import BiasReport, Selection


class Timing(Schema):
    """What the job cost."""

    train_seconds: float = documented("Time spent computing, without queueing or storing.", 1.4)
    fit_seconds: float | None = documented(
        "The part of that spent fitting networks, without scoring nodes.", 1.1, None
    )
    epochs: int = documented("Epochs trained.", 200, 0)
    best_epoch: int | None = documented("The epoch whose weights were kept.", 187, None)
    device: str = documented("Where it ran.", "cpu")


class DebiasSummary(Schema):
    """The sample weights as a whole."""

    method: str = documented("How the weights were learned.", "dvd", "none")
    applied: bool = documented("Whether the model was trained with them.", True, False)
    raw_mean_weight: float | None = documented("Their mean before scaling to 1.", 0.11, None)
    effective_sample_size: float | None = documented("(Σw)² / Σw².", 131.5, None)
    correlation_before: float | None = documented("‖C‖² of the embeddings, unweighted.", 0.52, None)
    correlation_after: float | None = documented("‖C‖² with the weights at mean 1.", 0.44, None)


class JobResult(Schema):
    """What a job found. A part that its kind does not produce is null."""

    kind: JobKind = documented("The job's kind.", "train")
    classes: list[str] = documented("The classes, in the confusion matrix's order.", ["a", "b"], [])
    metrics: Metrics | None = documented("Quality on the labelled nodes.", None, None)
    timing: Timing = documented("What it cost.", {"train_seconds": 1.4, "device": "cpu"})
    debias: DebiasSummary | None = documented("The sample weights as a whole.", None, None)
    selection: Selection | None = documented("With `auto`: the candidates tried.", None, None)
    bias_report: BiasReport | None = documented("How labelled nodes differ.", None, None)
    anomalies: AnomalySummary | None = documented("The anomaly scores as a whole.", None, None)
    drift: list[FeatureDrift] | None = documented("`predict`: features that moved.", [], None)
    experiment: ExperimentResult | None = documented("`experiment`: the table.", None, None)
    warnings: list[Message] = documented("What to know when reading the result.", [], [])
