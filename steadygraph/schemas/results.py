"""The result of a job, apart from its node rows."""

from steadygraph.config.base import documented
from steadygraph.config.job import JobKind
from steadygraph.schemas.anomalies import AnomalySummary
from steadygraph.schemas.common import Message, Resource
from steadygraph.schemas.drift import FeatureDrift
from steadygraph.schemas.experiments import ExperimentResult
from steadygraph.schemas.metrics import Metrics
from steadygraph.schemas.review import Expected
from steadygraph.schemas.selection import BiasReport, Selection
from steadygraph.schemas.streams import Comparison


class Timing(Resource):
    """What the job cost."""

    train_seconds: float = documented("Time spent computing, without queueing or storing.", 1.4)
    fit_seconds: float | None = documented(
        "The part of that spent fitting, without scoring nodes.", 1.1, None
    )
    epochs: int = documented("Epochs trained.", 200, 0)
    best_epoch: int | None = documented("The epoch whose weights were kept.", 187, None)
    device: str = documented("Where it ran.", "cpu")


class DebiasSummary(Resource):
    """The sample weights as a whole."""

    method: str = documented(
        "How the weights were learned; `ipw` if they are the inverse chances alone.", "dvd", "none"
    )
    applied: bool = documented("Whether the model was trained with them.", True, False)
    selection: bool = documented(
        "Whether they undo the choice of labels, for the risks, the threshold and `expected`.",
        True,
        False,
    )
    raw_mean_weight: float | None = documented("Their mean before scaling to 1.", 0.11, None)
    effective_sample_size: float | None = documented("(Σw)² / Σw².", 131.5, None)
    correlation_before: float | None = documented("‖C‖² of the embeddings, unweighted.", 0.52, None)
    correlation_after: float | None = documented("‖C‖² with the weights at mean 1.", 0.44, None)


class OperatingPoint(Resource):
    """The risk from which a node is an alert, and what to expect of the alerts."""

    threshold: float = documented("The lowest risk of an alert.", 0.41)
    rule: str = documented(
        "What set it: `best_f1`, `alert_budget` or `target_precision`.", "best_f1"
    )
    alerts: int = documented("Unlabelled nodes that reach it.", 120)
    measured_on: str | None = documented(
        "The nodes that the next two figures are about: `unlabelled`, as in `expected`; where "
        "there are hardly any, `test`, or `val` if no test node is positive.",
        "unlabelled",
        None,
    )
    precision: float | None = documented("Share of their alerts that are positive.", 0.9, None)
    recall: float | None = documented("Share of their positives that are alerts.", 0.7, None)


class Mixture(Resource):
    """What positives-only training estimates of the unlabelled nodes."""

    known_positives: int = documented("Nodes that are labelled positive.", 120)
    label_frequency: float = documented("The share of all positives that are labelled.", 0.6)
    remaining_positives: int = documented("Positives among the unlabelled nodes.", 80)


class LeftOut(Resource):
    """A column that the model did not learn from, as it gives the label away."""

    table: str = documented("`nodes` or `edges`.", "nodes")
    name: str = documented("The column.", "status")
    reason: str = documented("How it does.", "Nearly only the known cases have 'closed'.")


class JobResult(Resource):
    """What a job found. A part that its kind does not produce is null."""

    kind: JobKind = documented("The job's kind.", "train")
    classes: list[str] = documented("The classes, in the confusion matrix's order.", ["a", "b"], [])
    metrics: Metrics | None = documented("Quality on the labelled nodes.", None, None)
    test_from: str | float | None = documented(
        "Under a split by time: where the test period begins.", "2026-03-01T00:00:00Z", None
    )
    test_until: str | float | None = documented("Where it ends.", "2026-03-17T00:00:00Z", None)
    label_delay: str | float | None = documented(
        "How long a label other than the positive one took to ripen, if it took time.", "P14D", None
    )
    unripe_labels: int = documented("Labels younger than that, which count as none.", 1200, 0)
    positive_class: str | None = documented("The class that `risk` is about.", "fraud", None)
    positive_class_reason: str | None = documented("Why that one.", "Its name says so.", None)
    left_out: list[LeftOut] = documented("Columns that give the label away.", [], [])
    expected: Expected | None = documented("Of the unlabelled nodes, by their risks.", None, None)
    operating_point: OperatingPoint | None = documented("The alerts' threshold.", None, None)
    positives_only: bool = documented(
        "Whether the metrics count unlabelled nodes as not positive.", False, False
    )
    mixture: Mixture | None = documented("With `positives_only`: what remains.", None, None)
    beta_applied: bool | None = documented(
        "Whether β shaped the predictions; if false it is only a diagnostic.", True, None
    )
    timing: Timing = documented("What it cost.", {"train_seconds": 1.4, "device": "cpu"})
    debias: DebiasSummary | None = documented("The sample weights as a whole.", None, None)
    selection: Selection | None = documented("With `auto`: the candidates tried.", None, None)
    bias_report: BiasReport | None = documented("How labelled nodes differ.", None, None)
    anomalies: AnomalySummary | None = documented("The anomaly scores as a whole.", None, None)
    drift: list[FeatureDrift] | None = documented("`predict`: features that moved.", [], None)
    experiment: ExperimentResult | None = documented("`experiment`: the table.", None, None)
    comparison: Comparison | None = documented("Of a stream's retraining.", None, None)
    warnings: list[Message] = documented("What to know when reading the result.", [], [])

    @property
    def sought_class(self) -> str | None:
        """The class that is looked for, also in a result that has no risks."""
        return self.positive_class or (self.metrics.positive_class if self.metrics else None)
