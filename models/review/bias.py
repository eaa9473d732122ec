"""How the training nodes differ from the rest of the graph."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.graph import UNLABELLED, Matrix
from steadygraph.models.nn.ops.blocks import row_blocks, rows_of
from steadygraph.models.review.ridge import FOLDS, Ridge
from steadygraph.models.training.dataset import Dataset
from steadygraph.schemas.selection import BiasReport, Contrast

NOTABLE_EFFECT = 0.2
CHANCE = 0.1
"""A gap counts if random labels give it with odds bounded by this; the true odds are near 0.01."""
LISTED_FEATURES = 5
_NEARLY_ALL = 0.99
NEXT_STEP = (
    "To measure the model on unlabelled nodes, and to reach what the labels miss, review this "
    "job's suggestions next."
)

Mask = NDArray[np.bool_]


def peers_of(dataset: Dataset) -> Mask:
    """The nodes that could have been labelled as the training nodes were. Labelled providers are no
    biased sample of the patients, nor are payments of those that came after the last label."""
    graph, trains = dataset.graph, dataset.known != UNLABELLED
    peers = graph.of_their_types(trains)
    if dataset.earlier_labels and (times := graph.node_times) is not None:
        peers = peers & ~(times > np.fmax.reduce(times[trains]))
    return peers


def bias_report(dataset: Dataset, ridge: Ridge, rng: np.random.Generator) -> BiasReport:
    labelled, validating = np.zeros((2, dataset.graph.node_count), bool)
    labelled[dataset.train] = validating[dataset.val] = True
    peers = peers_of(dataset)
    labelled, validating, count = labelled[peers], validating[peers], len(dataset.train)
    degrees, raw = dataset.graph.degrees[peers], dataset.features.raw
    report = BiasReport(summary="", biased=False, labelled=count, effective_sample_size=count)
    when = " up to the latest label" if dataset.earlier_labels else ""
    if (dataset.graph.labels[peers] != UNLABELLED).mean() > _NEARLY_ALL:
        report.how_chosen = f"All or nearly all{when} have a label, so none were chosen."
    if labelled.all():
        report.summary = (
            f"Every node{when} is a training node, so there are none to compare them with."
        )
        return report

    (degree,) = _contrasts(np.log1p(degrees)[:, None], ["degree"], labelled)
    degree.labelled, degree.rest = float(degrees[labelled].mean()), float(degrees[~labelled].mean())
    predicted, given = _agreement(dataset, ridge, rng)[:, peers]
    linked = degrees > 0
    report.degree = degree
    report.neighbour_agreement = _contrast("neighbour agreement", predicted, labelled, linked)
    report.label_agreement = _contrast(
        "label agreement", given, labelled, linked & (labelled | validating)
    )
    report.features = _contrasts(
        raw if peers.all() else raw[peers], dataset.features.names, labelled
    )
    report.effective_sample_size = _effective_size(labelled, degrees, predicted)
    findings = _findings(report)
    report.biased = bool(findings)
    report.summary = f"{_summary(report, findings, len(degrees) - count)} {NEXT_STEP}"
    return report


def _agreement(dataset: Dataset, ridge: Ridge, rng: np.random.Generator) -> NDArray[np.float64]:
    """The shares of each node's neighbours predicted to have its predicted class, and its label.

    Both ends of an edge are predicted without the node's label. Otherwise a label would move the
    predictions around it, and randomly drawn labels would look biased.
    """
    folds = rng.integers(FOLDS, size=dataset.graph.node_count)
    predictions = ridge.predictions_without(folds, FOLDS)
    shares = np.zeros((2, len(folds)))
    for rows in row_blocks(len(folds)):
        edges, own_folds = rows_of(dataset.graph.adjacency, rows), folds[rows]
        degrees = np.diff(edges.indptr)
        theirs = predictions[edges.indices, np.repeat(own_folds, degrees)]
        own = predictions[rows][np.arange(len(degrees)), own_folds]
        for share, classes in zip(shares, (own, dataset.labels[rows]), strict=True):
            running = np.concatenate([[0], np.cumsum(np.repeat(classes, degrees) == theirs)])
            share[rows] = np.diff(running[edges.indptr]) / np.maximum(degrees, 1)
    return shares


def _contrast(
    name: str, values: NDArray[np.float64], labelled: Mask, among: Mask
) -> Contrast | None:
    if labelled[among].all() or not labelled[among].any():
        return None
    return _contrasts(values[among, None], [name], labelled[among])[0]


def _contrasts(
    x: Matrix | NDArray[np.floating], names: Sequence[str], labelled: Mask
) -> list[Contrast]:
    """The columns whose gaps are hardest to put down to chance, surest first."""
    count, total = int(labelled.sum()), len(labelled)
    mean = _column_sums(x) / total
    inside = _column_sums(x[labelled]) / count
    outside = (mean * total - inside * count) / (total - count)
    squares = sum(_column_sums(x[rows] ** 2) for rows in row_blocks(total))
    variance = np.maximum(squares / total - mean**2, 0)
    highest, lowest = _extremes(x)
    varies = (highest > lowest) & (variance > 0)
    effect = np.divide(inside - outside, np.sqrt(variance), np.zeros_like(mean), where=varies)

    # Bernstein's bound, for the smaller group. A z-test would find bias in every rare word.
    gap = np.abs((inside if 2 * count <= total else outside) - mean)
    spread = 2 * variance + 2 / 3 * np.maximum(highest - mean, mean - lowest) * gap
    surprise = np.divide(min(count, total - count) * gap**2, spread, 0 * mean, where=varies)
    notable = (surprise > np.log(2 * len(names) / CHANCE)) & (np.abs(effect) >= NOTABLE_EFFECT)
    return [
        Contrast(
            name=names[column],
            labelled=inside[column],
            rest=outside[column],
            effect_size=effect[column],
            notable=bool(notable[column]),
        )
        for column in np.lexsort((-surprise, ~notable))[:LISTED_FEATURES]
    ]


def _column_sums(x: Matrix | NDArray[np.floating]) -> NDArray[np.float64]:
    if isinstance(x, np.ndarray):
        return np.asarray(x.sum(axis=0, dtype=np.float64))
    return np.asarray(np.ones(x.shape[0]) @ x)


def _extremes(x: Matrix | NDArray[np.floating]) -> NDArray[np.floating]:
    """Each column's highest and lowest value. SciPy's `max` would transpose the matrix first."""
    if isinstance(x, np.ndarray):
        return np.stack([x.max(axis=0), x.min(axis=0)])
    extremes = np.zeros((2, x.shape[1]), x.dtype)
    # A column that is stored in full has no zero to start from.
    full = np.bincount(x.indices, minlength=x.shape[1]) == x.shape[0]
    extremes[:, full] = [[-np.inf], [np.inf]]
    np.maximum.at(extremes[0], x.indices, x.data)
    np.minimum.at(extremes[1], x.indices, x.data)
    return extremes


def _effective_size(
    labelled: Mask, degrees: NDArray[np.integer], agreement: NDArray[np.float64]
) -> float:
    """(Σw)² / Σw² of weights that give each stratum of degree and agreement its true share."""
    degree_chunk = np.searchsorted(np.quantile(degrees, [1 / 3, 2 / 3]), degrees)
    strata = 2 * degree_chunk + (agreement > agreement.mean())
    shares = np.bincount(strata) / len(strata)
    # No weight can make up for a stratum without labels; half a label stands for that loss.
    counts = np.maximum(np.bincount(strata[labelled], minlength=len(shares)), 0.5)
    return float(min(1 / (shares**2 / counts).sum(), labelled.sum()))


def _findings(report: BiasReport) -> list[str]:
    findings = []
    if (gap := report.degree) and gap.notable:
        findings.append(
            f"typically have {'more' if gap.effect_size > 0 else 'fewer'} neighbours "
            f"(mean {gap.labelled:.1f} against {gap.rest:.1f})"
        )
    for gap, others in (
        (report.label_agreement, " for validation nodes"),
        (report.neighbour_agreement, ""),
    ):
        if gap and gap.notable:
            findings.append(
                f"agree with their neighbours {'more' if gap.effect_size > 0 else 'less'} often "
                f"({gap.labelled:.0%} against {gap.rest:.0%}{others})"
            )
            break
    shifts = [
        f"{'higher' if feature.effect_size > 0 else 'lower'} in {feature.name!r}"
        for feature in report.features
        if feature.notable
    ]
    if shifts:
        findings.append(f"are {' and '.join(shifts[:2])}")
    return findings


def _summary(report: BiasReport, findings: list[str], others: int) -> str:
    subject = f"{report.labelled:,} training nodes"
    if not findings:
        return (
            f"The {subject} show no clear difference from the other {others:,} in degree, "
            "neighbour agreement or features."
        )
    listed = " and ".join(filter(None, [", ".join(findings[:-1]), findings[-1]]))
    return (
        f"Compared with the other {others:,} nodes, the {subject} {listed}; their effective "
        f"sample size is about {report.effective_sample_size:,.0f}."
    )
