"""A stream's train job: train, and compare the held-out risks with those that the stream gave."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
from steadygraph.graphs.graph import TEST, UNLABELLED, Graph
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.models.evaluation.metrics import ranking_quality
from steadygraph.models.jobs.outcome import Outcome
from steadygraph.models.jobs.predictor import Predictor
from steadygraph.models.jobs.train import train
from steadygraph.models.tasks.examples import Examples, Mask
from steadygraph.models.tasks.periods import HELD_OUT_SHARE
from steadygraph.models.tasks.ripening import Ripening
from steadygraph.models.training.runtime import Runtime
from steadygraph.schemas.review import Interval
from steadygraph.schemas.streams import Comparison

Risks = NDArray[np.float64]

FEWEST_OF_A_CLASS = 10
_RESAMPLES = 200
_TRAINING_SHARE = 0.9


def retrain(
    graph: Graph,
    config: ModelConfig,
    recorded: pl.DataFrame,
    silent_class: str | None,
    runtime: Runtime | None = None,
    digest: str | None = None,
) -> Outcome:
    """`recorded` has the `id` and `risk` of the stream's decisions, of which a node's last counts.

    Events of the stream that nobody reported are of `silent_class`, if given, once they are ripe.
    """
    last = recorded.unique("id", keep="last")
    champion = graph.ids.to_frame("id").join(last, "id", "left", maintain_order="left")["risk"]
    decided = champion.is_not_null().to_numpy()
    sent, runtime = graph, runtime or Runtime()
    if silent_class is not None:
        silent = decided & (graph.labels == UNLABELLED)
        labels = np.where(silent, graph.classes.index(silent_class), graph.labels)
        graph = replace(graph, labels=labels.astype(np.int32))
    if (start := _start_of_test(Examples(graph), config, decided)) is not None:
        config = config.model_copy(update={"split_by": "time", "test_from": start})
    outcome = train(graph, config, runtime.within(0, _TRAINING_SHARE), digest)

    nodes, (model, scores) = outcome.nodes, required(outcome.tested)
    if model.classifier.as_of and model.classifier.known is not None:
        scores = _replayed(model, sent, decided, runtime.within(_TRAINING_SHARE, 1))
    risks = required(scores.risk)
    judged = (graph.labels != UNLABELLED) & ~required(nodes.unripe)
    judged |= False if nodes.mixture is None else nodes.mixture
    rows = (nodes.split == TEST) & judged & decided & ~np.isnan(risks)
    truth = Examples(graph).of_class(required(outcome.result.positive_class))[rows]
    outcome.result.comparison = compare(champion.to_numpy()[rows], risks[rows], truth, config.seed)
    return outcome


def compare(champion: Risks, challenger: Risks, truth: Mask, seed: int = 0) -> Comparison:
    """By AUPRC. The interval is a paired bootstrap within each class."""
    classes = np.flatnonzero(truth), np.flatnonzero(~truth)
    sizes = {"rows": len(truth), "positives": len(classes[0])}
    if min(map(len, classes)) < FEWEST_OF_A_CLASS:
        reason = (
            f"The test has {len(classes[0]):,} positive and {len(classes[1]):,} other ripe rows "
            f"with a decision, and a comparison needs {FEWEST_OF_A_CLASS} of each. Give more "
            "verdicts or wait for labels to ripen; the model can also be set by hand."
        )
        return Comparison(**sizes, reason=reason)

    def quality(rows: NDArray[np.intp]) -> list[float]:
        return [ranking_quality(risks[rows], truth[rows])[1] for risks in (champion, challenger)]

    random = np.random.default_rng(seed)
    old, new = quality(np.arange(len(truth)))
    draws = (
        np.hstack([random.choice(own, len(own)) for own in classes]) for _ in range(_RESAMPLES)
    )
    low, high = np.quantile(np.diff(list(map(quality, draws))), [0.05, 0.95])
    return Comparison(
        **sizes,
        champion=old,
        challenger=new,
        difference=Interval(estimate=new - old, low=min(low, new - old), high=max(high, new - old)),
        promoted=new >= old,
        reason=f"The new model is {'no worse' if new >= old else 'worse'}: its AUPRC on "
        f"{len(truth):,} ripe rows is {new:.3f}, and that of the recorded decisions {old:.3f}.",
    )


def _replayed(model: Predictor, graph: Graph, decided: Mask, runtime: Runtime) -> NodeScores:
    """The scores that it would have given in the stream, where each event saw the verdicts before
    it. A job's own test hides those, and would favour the recorded decisions."""
    examples = Examples(graph)
    known_at = np.nan if examples.known_at is None else examples.known_at
    untimed = decided & examples.reviewed & np.isnan(known_at)  # It is not known who saw these.
    graph = replace(graph, labels=np.where(untimed, UNLABELLED, graph.labels).astype(np.int32))
    return model.scores(graph, model.showing(news=True).logits(graph, decided, runtime))


def _start_of_test(examples: Examples, config: ModelConfig, decided: Mask) -> float | None:
    """The latest fifth of the ripe events, but at most half of the stream's: a model that learned
    from none of those would have nothing over the old one."""
    if not examples.are_events:
        return None
    ripening = Ripening.of(examples, config)
    ripe = examples.labelled & np.isfinite(examples.times)
    ripe &= examples.times <= (ripening.horizon(examples) if ripening else np.inf)
    if not (ripe & decided).any():
        return None
    usual = np.quantile(examples.times[ripe], 1 - HELD_OUT_SHARE, method="higher")
    return float(max(usual, np.quantile(examples.times[ripe & decided], 0.5, method="higher")))
