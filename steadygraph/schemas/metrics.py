"""Classification quality."""

from steadygraph.config.base import documented
from steadygraph.schemas.common import Resource


class ClassMetrics(Resource):
    """Quality for one class."""

    precision: float = documented("Share of its predictions that are right.", 0.84)
    recall: float = documented("Share of its nodes that are found.", 0.79)
    f1: float = documented("Harmonic mean of the two.", 0.81)
    support: int = documented("Nodes with this label.", 130)


class SplitMetrics(Resource):
    """Quality on one set of labelled nodes."""

    nodes: int = documented("How many nodes were scored.", 1000)
    accuracy: float = documented("Share predicted right.", 0.82)
    macro_f1: float = documented("Mean F1 over the classes.", 0.81)
    auroc: float | None = documented("Area under the ROC curve; mean over classes.", 0.96, None)
    auprc: float | None = documented(
        "Average precision: of the positive class, or without one the mean.", 0.87, None
    )
    positive_class: str | None = documented("The class that is looked for.", "fraud", None)
    base_rate: float | None = documented("Its share: the AUPRC of guessing.", 0.04, None)
    precision_at_k: dict[str, float] | None = documented(
        "Its share among the k nodes most likely to have it, by k.", {"100": 0.62}, None
    )
    calibration_error: float | None = documented(
        "Mean gap between confidence and accuracy.", 0.03, None
    )
    per_class: dict[str, ClassMetrics] = documented("Figures by class name.", {})
    confusion_matrix: list[list[int]] = documented(
        "Rows are labels and columns predictions, in the order of `classes`.", [[90, 3], [2, 5]]
    )


class Metrics(Resource):
    """Quality by split; null for a split without labelled nodes."""

    train: SplitMetrics | None = documented("On the training nodes.", None, None)
    val: SplitMetrics | None = documented("On the validation nodes.", None, None)
    test: SplitMetrics | None = documented("On the test nodes.", None, None)

    @property
    def positive_class(self) -> str | None:
        """Results and models of storage format 1 name the class that is looked for only here."""
        return next((split.positive_class for _, split in self if split is not None), None)
