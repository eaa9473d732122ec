"""Why a model scores some nodes as it does, from the rows that it read and the graph's own."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from steadygraph.graphs.chunks import chunks
from steadygraph.graphs.features.transform import Features
from steadygraph.graphs.graph import UNLABELLED, Graph
from steadygraph.models.features.lazy_table import Table
from steadygraph.models.review.fields import Fields, Floats, Row
from steadygraph.models.review.findings import KINDS, Findings, main_reason, rounded
from steadygraph.models.review.ledger import Case, Known, Ledger
from steadygraph.models.serving.effects import MOST_VARIANTS, Scored, effects_of
from steadygraph.models.serving.rows import Positions, Reals
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.schemas.reasons import Explanation, Finding

_MOST_FINDINGS = 5
_SLIGHT = 0.04
_MOST_LISTED = 10
_NO_EFFECT = 1e-4
_CELLS_AT_ONCE = 4_000_000
_JUDGED_BY_CONTACTS = "its profile does not fit its contacts, so it was judged by them"


class Reasons:
    """`features` and `table` are the whole graph's, and tell what is typical."""

    def __init__(
        self, model: StoredModel, graph: Graph, features: Features, table: Table | None
    ) -> None:
        self._model, self._features, classifier = model, features, model.classifier
        self._table = np.empty((graph.node_count, 0), np.float32) if table is None else table
        self.fields = Fields(classifier.transform, classifier.featurizer, features)
        self._as_of = classifier.reads_only_the_past
        self._findings = Findings(graph, self._as_of)
        self.ledger, self.typical = self._findings.ledger, lru_cache(64)(self._typical)
        codes = {name: code for code, name in enumerate(model.classes)}
        own = [*(codes.get(name, UNLABELLED) for name in graph.classes), UNLABELLED]
        self.labels: NDArray[np.int32] = np.array(own, np.int32)[graph.labels]
        """The graph's, as positions in the model's classes."""

    def stored(
        self, nodes: Positions, logits: Floats, guarded: NDArray[np.bool_] | None
    ) -> list[Scored]:
        """Nodes of the graph, with their logits. `guarded` is for all nodes."""
        rows = Row.of(self._features, nodes, self._table[nodes])
        return [
            Scored(
                node,
                name,
                self.ledger.type_of(node),
                row,
                own,
                self.ledger.neighbours(node),
                guarded is not None and bool(guarded[node]),
            )
            for node, name, row, own in zip(
                nodes.tolist(), self.ledger.names(nodes), rows, logits, strict=True
            )
        ]

    def slopes(self, logits: Floats) -> tuple[Positions, Reals, Reals]:
        """The class that is explained, its log-odds against all others, and their slope in the
        logits, which with two classes is constant."""
        alerts = self._model.alerts
        calibration = (alerts or self._model.classifier).calibration
        scaled = calibration.logits(logits)
        toward = np.full(len(scaled), alerts.positive) if alerts else scaled.argmax(axis=1)
        own = np.arange(scaled.shape[1]) == toward[:, None]
        others = np.where(own, -np.inf, scaled)
        odds = scaled[own] - np.logaddexp.reduce(others, axis=1)
        return toward, odds, (own - softmax(others, axis=1)) / calibration.temperature

    def explain(
        self,
        nodes: Sequence[Scored],
        ledger: Ledger | None = None,
        labels: NDArray[np.int32] | None = None,
    ) -> list[Explanation]:
        """Without the neighbours' effects. `ledger` and `labels` replace the graph's own."""
        ledger, labels = ledger or self.ledger, self.labels if labels is None else labels
        classes, explanations = self._model.classes, []
        known = lru_cache(4)(lambda at: Known(ledger.graph, labels == at, classes[at]))
        cells = (self.fields.count + 1) * max(MOST_VARIANTS, len(classes))
        for chunk in chunks(len(nodes), max(_CELLS_AT_ONCE // cells, 1)):
            some = nodes[chunk]
            toward, odds, slopes = self.slopes(np.stack([each.logits for each in some]))
            typical = [self.typical(each.type) for each in some]
            effects = effects_of(self._model.classifier, self.fields, some, typical, slopes)
            for at, each in enumerate(some):
                own = partial(self.fields.own_value, each.row)
                case = Case(
                    ledger,
                    each.node,
                    each.type,
                    known(toward[at]),
                    self._as_of,
                    each.neighbours,
                    own,
                )
                pushes = np.append(effects.fields[at], effects.contacts[at])
                explanation = self._one(case, each.row, typical[at], pushes, effects.jointly[at])
                explanation.baseline = rounded(odds[at] - pushes.sum() - effects.jointly[at])
                if effects.beta[at] > 0.5 and len(each.neighbours):
                    explanation.note = _JUDGED_BY_CONTACTS
                explanations.append(explanation)
        return explanations

    def _one(
        self, case: Case, row: Row, typical: Row, pushes: Reals, jointly: float
    ) -> Explanation:
        """`pushes` are the fields' effects, and then that of a network's contacts."""
        fields, (topics, groups) = self.fields, self.fields.grouped(case.is_event)
        sums, findings, places = np.bincount(groups, pushes), list[Finding](), dict[int, int]()
        # Slight findings are not worth reading, unless they name known cases.
        least, sides = _SLIGHT * np.abs(sums).sum(), fields.sides(row, typical)
        known = [groups[at] for at in fields.of_labels[:1] if sums[groups[at]] >= _NO_EFFECT]
        chosen = [at for at in largest(sums, _MOST_FINDINGS) if abs(sums[at]) >= least]
        for group in dict.fromkeys([*chosen, *known]):
            own, effect = np.flatnonzero(groups == group), sums[group]
            forces, places[group] = pushes[own] * np.sign(effect), len(findings)
            order = np.argsort(-forces, kind="stable")
            leads = own[order[forces[order] >= forces.max() / 4]].tolist()
            if (kind := topics[leads[0]].kind) == "own":
                findings.append(fields.finding(leads[0], rounded(effect), row, typical))
            else:
                said = ((topics[at], sides[at]) for at in leads)
                findings.append(self._findings.finding(case, kind, said, effect))
        if rest := rounded(sums.sum() + jointly - sums[list(places)].sum()):
            title = KINDS["other"].title
            findings.append(Finding(kind="other", title=title, effect=rest, text=title.lower()))
        return Explanation(
            toward=case.known.name,
            why=main_reason(findings),
            findings=findings,
            contributions=[
                fields.contribution(at, pushes[at], row, typical, places.get(groups[at]))
                for at in largest(pushes[:-1])
            ],
            neighbours=[],
            paths=case.paths(),
        )

    def _typical(self, type: str | None) -> Row:
        return Row.typical(self._features, self._table, self.ledger.of_type(type))


def largest(effects: NDArray[np.number], most: int = _MOST_LISTED) -> list[int]:
    order = np.argsort(-np.abs(effects), kind="stable")[:most]
    return list(order[np.abs(effects[order]) >= _NO_EFFECT].tolist())
