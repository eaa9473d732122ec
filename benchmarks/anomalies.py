"""How well anomaly scores find corrupted nodes, and what the guard does for accuracy.

python -m benchmarks.anomalies --data DIR
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.metrics import roc_auc_score

from benchmarks.datasets import PLANETOID, load, locate
from benchmarks.report import OUT, hardware, table
from steadygraph.config.conditions import Corruption
from steadygraph.config.job import JobConfig
from steadygraph.config.model import ModelConfig
from steadygraph.graphs.graph import TEST, UNLABELLED, Graph
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.models.experiments.corruptions import corrupt, pick_victims
from steadygraph.models.jobs.detect import detect
from steadygraph.models.jobs.outcome import Outcome
from steadygraph.models.jobs.predict import predict
from steadygraph.models.jobs.train import train
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.models.tasks.split import choose_split
from steadygraph.models.training.runtime import Runtime

LABELLED = (*PLANETOID, "amazon_photo", "tolokers")
BOND = ("inj_cora", "reddit", "books")
KINDS: tuple[Corruption, ...] = ("noise", "missing", "swap", "adversarial")
REPEATED = ("cora", "citeseer")
"""The others are slower to train, and get one upload that holds all four kinds."""

Mask = NDArray[np.bool_]
Row = list[str]


@dataclass(frozen=True)
class Draw:
    """A graph with corrupt test nodes. `test` leaves out those with another kind of corruption."""

    graph: Graph
    test: Mask
    corrupted: Mask

    def auroc(self, scores: Any) -> float:
        return float(roc_auc_score(self.corrupted[self.test], scores[self.test]))

    def accuracies(self, nodes: NodeScores) -> tuple[float, float]:
        """On the corrupted test nodes and on the others."""
        assert nodes.probabilities is not None
        predicted = np.array(nodes.classes)[nodes.probabilities.argmax(axis=1)]
        right = predicted == np.array(self.graph.classes)[self.graph.labels]
        return right[self.corrupted].mean(), right[self.test & ~self.corrupted].mean()


def draw(graph: Graph, kinds: Sequence[Corruption], seed: int) -> dict[Corruption, Draw]:
    """One upload, in which a single kind strikes 10% of the test nodes, or several 5% each."""
    random = np.random.default_rng(seed)
    test = (graph.split == TEST) & (graph.labels != UNLABELLED)
    victims = pick_victims(test, 0.1 if len(kinds) == 1 else 0.05 * len(kinds), random)
    struck = {}
    # Noise comes last, as it would mislead the attacker and the choice of rows to swap in.
    parts = np.array_split(random.permutation(victims), len(kinds))
    for kind, nodes in zip(reversed(kinds), parts, strict=True):
        graph = corrupt(graph, kind, np.sort(nodes), random)
        struck[kind] = np.isin(np.arange(graph.node_count), nodes)
    test[victims] = False
    return {kind: Draw(graph, test | struck[kind], struck[kind]) for kind in kinds}


def degree_plus_norm(graph: Graph) -> NDArray[np.float64]:
    """The baseline that injected outliers often give themselves away to."""
    norms = sparse.linalg.norm(sparse.csr_array(graph.attributes.numbers), axis=1)
    columns = np.column_stack([graph.degrees, norms]).astype(np.float64)
    return np.asarray((columns / np.maximum(columns.std(axis=0), 1e-12)).sum(axis=1))


def detected(graph: Graph) -> NodeScores:
    params = JobConfig(kind="detect", graph_id="benchmark").resolved().params
    return detect(graph, params, Runtime()).nodes


def share(mask: Mask | None, among: Mask | slice = slice(None)) -> float:
    assert mask is not None
    return float(mask[among].mean())


def means(draws: Sequence[Sequence[float]]) -> list[str]:
    return [f"{mean:.3f}" for mean in np.mean(draws, axis=0)]


@dataclass
class Tables:
    detection: list[Row]
    clean: list[Row]
    accuracy: list[Row]

    def add(self, name: str, graph: Graph, draws: int) -> None:
        graph = replace(graph, split=choose_split(graph, 0, need_validation=True)[0])
        clean = train(graph, ModelConfig().resolved())
        rates = clean.nodes.flagged, clean.nodes.guarded, detected(graph).flagged
        self.clean.append([name, *(f"{share(mask):.2%}" for mask in rates)])
        later = _noise_after_training(graph, clean, 10 if name in REPEATED else 1)
        self.accuracy.extend([name, *row] for row in later)
        uploads = [draw(graph, KINDS, 0)]
        if name in REPEATED:
            uploads = [draw(graph, [kind], seed) for kind in KINDS for seed in range(draws)]
        figures: dict[Corruption, list[list[float]]] = {kind: [] for kind in KINDS}
        accuracies = []
        for cases in uploads:
            uploaded = next(iter(cases.values())).graph
            nodes, without_labels = (
                train(uploaded, ModelConfig().resolved()).nodes,
                detected(uploaded),
            )
            for kind, case in cases.items():
                figures[kind].append(_detection_figures(case, nodes, without_labels))
                print(name, kind, *means(figures[kind][-1:]), flush=True)
            if noisy := cases.get("noise"):
                accuracies.append((*noisy.accuracies(clean.nodes), *noisy.accuracies(nodes)))
        count = str(len(accuracies))
        self.detection.extend([name, kind, count, *means(figures[kind])] for kind in KINDS)
        self.accuracy.append([name, "in the upload", count, *means(accuracies)])


def _detection_figures(case: Draw, nodes: NodeScores, without_labels: NodeScores) -> list[float]:
    scores = nodes.anomaly_score, nodes.beta, degree_plus_norm(case.graph)
    return [
        *map(case.auroc, (*scores, without_labels.anomaly_score)),
        share(nodes.flagged, case.corrupted),
        share(nodes.flagged, case.test & ~case.corrupted),
    ]


def _noise_after_training(graph: Graph, clean: Outcome, draws: int) -> Iterator[Row]:
    guarded = clean.model
    assert isinstance(guarded, StoredModel)
    config = guarded.card.config
    config = config.model_copy(update={"params": config.params.model_copy(update={"guard": False})})
    unguarded = replace(guarded, card=guarded.card.model_copy(update={"config": config}))
    cases = [draw(graph, ["noise"], seed)["noise"] for seed in range(draws)]
    for when, model in (("after training", guarded), ("after training, no guard", unguarded)):
        accuracies = [
            (*case.accuracies(clean.nodes), *case.accuracies(predict(model, case.graph).nodes))
            for case in cases
        ]
        yield [when, str(draws), *means(accuracies)]


def bond_row(name: str, folder: Path | None) -> Row:
    graph = load(name, folder)
    with np.load(locate(name, folder)) as arrays:
        outliers = arrays["outlier"] > 0
    nodes = detected(graph)
    scores = nodes.anomaly_score, nodes.beta, degree_plus_norm(graph)
    aurocs = (f"{roc_auc_score(outliers, score):.3f}" for score in scores)
    return [name, *aurocs, f"{share(nodes.flagged):.2%}", f"{share(nodes.flagged, outliers):.2%}"]


def report(tables: Tables, bond: list[Row]) -> str:
    scores = ["`anomaly_score`", "β alone", "Degree plus norm"]
    flags = ["Corrupt nodes flagged", "Other test nodes flagged"]
    accuracies = ["Noisy nodes, before", "Others, before", "Noisy nodes", "Others"]
    parts = [
        table(["Graph", "Corruption", "Draws", *scores, "`detect`", *flags], tables.detection),
        table(["Clean graph", "Flagged", "Guarded", "Flagged by `detect`"], tables.clean),
        table(["Graph", "Noise arrives", "Draws", *accuracies], tables.accuracy),
        table(["Graph", *scores, "Nodes flagged", "Outliers flagged"], bond),
        hardware(),
    ]
    return "\n\n".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of NPZ files")
    parser.add_argument("--graphs", nargs="+", choices=LABELLED + BOND)
    parser.add_argument("--draws", type=int, default=3, help="for Cora and Citeseer")
    options = parser.parse_args()

    OUT.mkdir(exist_ok=True)
    tables, bond = Tables([], [], []), []
    for name in options.graphs or (BOND + LABELLED if options.data else PLANETOID):
        if name in BOND:
            bond.append(bond_row(name, options.data))
        else:
            tables.add(name, load(name, options.data), options.draws if name in REPEATED else 1)
        (OUT / "anomalies.md").write_text(f"{report(tables, bond)}\n")
    print(report(tables, bond))


if __name__ == "__main__":
    main()
