"""Model selection and label bias."""

from typing import Literal

from steadygraph.config.base import documented
from steadygraph.schemas.common import Resource
from steadygraph.schemas.metrics import Metrics

SelectionMetric = Literal["accuracy", "auroc"]


class Candidate(Resource):
    """One model that `auto` considered."""

    name: str = documented("Its name here and in the training curves.", "appnp+consistency")
    model: str = documented("`trees`, or its backbone.", "appnp")
    debias: str = documented("The sample weights that it trains with.", "none")
    seed: int | None = documented("The job's, unless it is a further fit of a member.", 0, None)
    params: dict[str, bool | int | float | str | None] = documented(
        "With `model`, `debias` and `seed`, these train it again by name.", {"hidden": 64}
    )
    status: Literal["trained", "cut_short", "skipped"] = documented(
        "`cut_short` ran out of the budget; `skipped` could not have finished in it, or failed.",
        "trained",
    )
    dropped: bool = documented(
        "True only in stored results of releases that ended a hopeless candidate early.",
        False,
        False,
    )
    note: str | None = documented("Why it was skipped.", "The time budget was spent.", None)
    val_score: float | None = documented("The selection metric on validation nodes.", 0.81, None)
    epochs: int = documented("Epochs trained.", 200, 0)
    seconds: float = documented("Time spent on it.", 0.9, 0.0)
    share: float = documented("Its share in the final model, from 0 to 1.", 0.6, 0.0)


class Selection(Resource):
    """What `auto` tried, and what it kept."""

    chosen: str = documented("The candidate with the largest share.", "appnp+consistency")
    reason: str = documented("Why, in words.", "It had the best validation accuracy.")
    metric: SelectionMetric = documented("AUROC for two classes, else accuracy.", "accuracy")
    val_score: float | None = documented("The final model's score.", 0.81, None)
    baseline_val_score: float | None = documented(
        "Plain GCN's score; null unless it was trained to the end.", 0.75, None
    )
    baseline_metrics: Metrics | None = documented(
        "Plain GCN's quality in full, likewise.", None, None
    )
    candidates: list[Candidate] = documented(
        "Plain GCN if it is one, then the others in the order of training.", []
    )
    time_budget_seconds: float = documented("The time that the search was allowed.", 300.0)
    cut_short: bool = documented(
        "Whether the budget ended a candidate early or left one out. If so, the same seed may "
        "give another result.",
        False,
    )


class Contrast(Resource):
    """One quantity among the training nodes and among all other nodes."""

    name: str = documented("The quantity, or the feature's name.", "degree")
    labelled: float = documented("Its mean over the labelled training nodes.", 4.6)
    rest: float = documented("Its mean over the other nodes.", 3.9)
    effect_size: float = documented("The gap in standard deviations; of logs, for degree.", 0.21)
    notable: bool = documented("Whether the gap is both sizeable and beyond chance.", False)


class BiasReport(Resource):
    """How the labelled training nodes differ from the other nodes."""

    summary: str = documented(
        "The findings in words.", "The 140 training nodes resemble the other 2,568 nodes."
    )
    how_chosen: str | None = documented(
        "What seems to have decided which nodes got a label.",
        "The labels look as if they were chosen at random.",
        None,
    )
    blind_spot: str | None = documented("The nodes that the labels say nothing about.", None, None)
    biased: bool = documented("Whether any difference is notable.", False)
    labelled: int = documented("How many labelled training nodes there are.", 140)
    effective_sample_size: float = documented(
        "How many randomly drawn labels they are worth, once weighted to match the whole graph "
        "in degree and neighbour agreement.",
        104.2,
    )
    degree: Contrast | None = documented("Neighbours per node; null if all train.", None, None)
    neighbour_agreement: Contrast | None = documented(
        "The share of a node's neighbours that are predicted, out of sample, to have the same "
        "class as it; null if either group has no edges.",
        None,
        None,
    )
    label_agreement: Contrast | None = documented(
        "The share of a node's neighbours that are predicted to have its label. `rest` is the "
        "validation nodes, so this misses a bias that they share; null without them.",
        None,
        None,
    )
    features: list[Contrast] = documented("Up to five features that differ most surely.", [], [])
