"""How a job's labels were chosen, and what that means for the nodes that have none."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from steadygraph.config.params import required
from steadygraph.graphs.graph import UNLABELLED, Graph
from steadygraph.models.evaluation.logistic import Floats, fit_logistic, mean_chances
from steadygraph.models.evaluation.propensity import Observed, Propensity, Table
from steadygraph.models.evaluation.selection_report import AS_GIVEN, blind_spot, how_chosen
from steadygraph.models.features.columns import Column
from steadygraph.models.features.lazy_table import blocks
from steadygraph.models.tasks.task import Task
from steadygraph.models.training.boosting import Forest, Settings
from steadygraph.models.training.dataset import Dataset
from steadygraph.models.training.table import described
from steadygraph.schemas.selection import BiasReport

Nodes = NDArray[np.intp]

FEWEST_UNLABELLED = 20
_FEWEST_OF_A_CLASS = 4
_MOST_OF_A_CLASS = 2500
_MOST_UNLABELLED = 6000
_FOLDS = 4
_DRAWS = 200
_PROBE = Settings(rate=0.15, most_rounds=150, patience=10)


@dataclass(frozen=True)
class LabelSelection:
    """Positions are the dataset's, and `positive` is the class that the figures are about."""

    positive: int
    weights: Floats
    """For each node of the job's graph: how many nodes its label stands for; NaN without one."""
    sample: Nodes
    """Unlabelled nodes, drawn evenly."""
    shares: Floats
    """Draws of the share of `positive` among them."""
    how_chosen: str
    blind_spot: str | None

    def added_to(self, report: BiasReport) -> BiasReport:
        known = self.weights[~np.isnan(self.weights)]
        uneven = bool(known.max() > 2 * known.min())
        # The report may see a difference that no rule explains, and must not then say "at random".
        said = self.how_chosen if uneven or not report.biased else None
        found = {
            "how_chosen": said,
            "blind_spot": self.blind_spot,
            "biased": uneven or report.biased,
        }
        return report.model_copy(update=found)


def estimate_selection(dataset: Dataset, task: Task) -> LabelSelection | None:
    """None without a class to look for, without unlabelled nodes, and with positives only."""
    name = task.sought.name if task.sought else dataset.classes[1]
    if task.mixture is not None or name not in dataset.classes:
        return None
    if task.sought is None and len(dataset.classes) > 2:
        return None
    graph, positive, random = dataset.graph, dataset.classes.index(name), np.random.default_rng(0)
    labelled, truth = graph.labels != UNLABELLED, dataset.labels == positive
    population = graph.of_their_types(labelled & ~truth)
    usable = np.zeros(graph.node_count, bool)
    usable[dataset.train] = usable[dataset.val] = True
    only_teach = np.empty(0, np.intp)
    if task.periods is not None:  # Times change, so the latest period speaks for what comes.
        population &= task.periods.times[dataset.positions] > task.periods.end_of_training
        only_teach = _drawn(usable & ~population, truth, random)
    known = _drawn(usable & population, truth, random)
    unlabelled = np.flatnonzero(population & ~labelled)
    counts = np.bincount(truth[known], minlength=2)
    if len(unlabelled) < FEWEST_UNLABELLED or counts.min() < _FEWEST_OF_A_CLASS:
        return None
    sample = unlabelled_sample(unlabelled, random)

    dataset = dataset if dataset.table is not None else described(dataset, edge_activity=True)
    table, columns = required(dataset.table), required(dataset.featurizer).columns
    rows, labels = table[np.r_[known, sample]], truth[known]
    margins = _cross_fit(rows, labels, table[only_teach], truth[only_teach], random)
    covariates = _Covariates(dataset, columns, positive)
    rows = covariates.of(rows, np.r_[known, sample])

    given = _or_nan(graph.label_chances, graph.node_count)
    drawn = _or_nan(graph.inclusion, graph.node_count)
    # The test's labels are not read, but they were given, as often as the others of their class.
    held_back = (usable & population).sum() / (labelled & population).sum()
    shares = held_back * counts / np.bincount(truth[usable & population], minlength=2)
    is_drawn = drawn[known] > 0
    if np.bincount(labels[~is_drawn], minlength=2).min() < _FEWEST_OF_A_CLASS:
        given, is_drawn = np.where(drawn > 0, drawn, np.fmin(given, 1)), np.zeros_like(is_drawn)
    observed = Observed(
        rows, margins, labels.astype(float), is_drawn, np.r_[shares, len(sample) / len(unlabelled)]
    )
    model = Propensity.fit(observed, sought=task.sought is not None)

    everyone = np.flatnonzero(usable)
    chances = np.full(graph.node_count, np.nan)
    for block in blocks(table, len(everyone)):
        nodes = everyone[block]
        own = covariates.of(table[nodes], nodes) if model.rules else rows[:1].repeat(len(nodes), 0)
        chances[nodes] = expit(model.log_odds(own, truth[nodes]))
    chances = np.where(usable & (drawn > 0), drawn, np.where(usable & (given > 0), given, chances))

    if (given[known] > 0).mean() > 0.5:
        draws = _by_weights(observed, 1 / chances[known] - 1, random)
        sentence = AS_GIVEN
    else:
        draws = model.shares(_DRAWS, random)
        sentence = how_chosen(model, covariates.columns, name)
    weights = np.full(task.graph.node_count, np.nan)
    weights[dataset.positions] = 1 / np.maximum(chances, 1e-6)
    unseen = blind_spot(model, covariates.columns, len(unlabelled))
    return LabelSelection(positive, weights, sample, draws, sentence, unseen)


def known_chances(graph: Graph) -> Floats:
    """Of a label: that of the draw that led to it, else the one that came with it, else NaN."""
    drawn = _or_nan(graph.inclusion, graph.node_count)
    given = _or_nan(graph.label_chances, graph.node_count)
    return np.where(drawn > 0, drawn, np.where(given > 0, given, np.nan))


def unlabelled_sample(nodes: Nodes, random: np.random.Generator) -> Nodes:
    return _some(nodes, _MOST_UNLABELLED, random)


class _Covariates:
    """What a review queue may have gone by: a node's columns, and its ties to known cases.

    The table's own label columns would give away which nodes train, as those see fewer labels.
    """

    def __init__(self, dataset: Dataset, columns: Sequence[Column], positive: int) -> None:
        self._kept = [at for at, column in enumerate(columns) if column.group != "labels"]
        self._adjacency, self._cases = dataset.graph.adjacency, dataset.known == positive
        name = f"number of partners labelled {dataset.classes[positive]}"
        self.columns = [*(columns[at] for at in self._kept), Column(name, "labels")]

    def of(self, rows: Table, nodes: Nodes) -> Table:
        near = self._adjacency[nodes].astype(bool).astype(np.float32) @ self._cases
        return np.column_stack([rows[:, self._kept], near.astype(np.float32)])


def _cross_fit(
    rows: Table,
    labels: NDArray[np.bool_],
    earlier: Table,
    earlier_labels: NDArray[np.bool_],
    random: np.random.Generator,
) -> Floats:
    """Log odds of `rows`, whose first have `labels`, each by a forest that saw no label of it.

    The job's own model holds out too few labels: under a review rule, a handful of them speak for
    most of the unlabelled nodes. Given `earlier` rows, one forest learns from those alone.
    """
    count = len(labels)
    folds = np.empty(count, np.intp)
    folds[np.lexsort((random.random(count), labels))] = np.arange(count) % _FOLDS
    forward = 0 < earlier_labels.sum() < len(earlier_labels)
    folds = np.zeros_like(folds) if forward else folds
    folds = np.r_[folds, np.arange(len(rows) - count) % (folds.max() + 1)]
    margins = np.empty(len(rows))
    for fold in range(folds.max() + 1):
        held, rest = np.flatnonzero(folds[:count] == fold), np.flatnonzero(folds[:count] != fold)
        table, taught = (earlier, earlier_labels) if forward else (rows[rest], labels[rest])
        validation = rows[held], labels[held].astype(np.intp)
        forest = Forest.fit(
            table, taught.astype(np.intp), 2, validation=validation, settings=_PROBE
        )
        margins[folds == fold] = np.diff(forest.logits(rows[folds == fold]), axis=1)[:, 0]
    return margins


def _by_weights(observed: Observed, odds: Floats, random: np.random.Generator) -> Floats:
    """Draws of the share, where a label is known to stand for `odds` unlabelled nodes like it."""
    count = len(observed.labels)
    weights = np.maximum(odds, 1e-3) / observed.shares[observed.labels.astype(np.intp)]
    inputs = np.column_stack([observed.margins, np.ones(len(observed.margins))])
    prior = np.array([1.0, 0]), np.array([0.5, 10])

    def fitted(counted: Floats) -> Floats:
        scaled = counted * counted.sum() / (counted @ counted)
        return fit_logistic(inputs[:count], observed.labels, prior, weights=scaled).mode

    draws = [fitted(weights * random.exponential(size=count)) for _ in range(_DRAWS)]
    return mean_chances(inputs[count:], np.array(draws))


def _drawn(
    among: NDArray[np.bool_], truth: NDArray[np.bool_], random: np.random.Generator
) -> Nodes:
    classes = (np.flatnonzero(among & (truth == side)) for side in (False, True))
    return np.concatenate([_some(nodes, _MOST_OF_A_CLASS, random) for nodes in classes])


def _some(nodes: Nodes, most: int, random: np.random.Generator) -> Nodes:
    return nodes if len(nodes) <= most else np.sort(random.choice(nodes, most, replace=False))


def _or_nan(values: NDArray[np.floating] | None, count: int) -> Floats:
    return np.full(count, np.nan) if values is None else values.astype(np.float64)
