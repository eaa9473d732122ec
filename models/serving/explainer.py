"""Explains a loaded model's nodes, stored or sent, and tries the model without their neighbours."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.config.params import required
from steadygraph.graphs.graph import UNLABELLED
from steadygraph.models.estimators.batch import Floats
from steadygraph.models.estimators.ensemble import weighted_sum
from steadygraph.models.estimators.trees import Trees
from steadygraph.models.serving.effects import Scored
from steadygraph.models.serving.reasons import Reasons, largest
from steadygraph.models.serving.rows import Positions, Reals
from steadygraph.models.serving.state import ServingState
from steadygraph.models.serving.subject import Subject
from steadygraph.models.serving.tail import Tail
from steadygraph.schemas.reasons import Explanation, NeighbourEffect

_MOST_NEIGHBOURS = 20
_MOST_RANKED = 500
_NEIGHBOUR_LINKS = 200_000


class Explainer:
    def __init__(self, state: ServingState) -> None:
        self._state, estimator = state, state.model.classifier.estimator
        self.reasons = Reasons(state.model, state.graph, state.features, state.stored_table)
        members = list(zip(estimator.members, estimator.weights, strict=True))
        self._trees = [(each, weight) for each, weight in members if isinstance(each, Trees)]
        self._others = [(each, weight) for each, weight in members if not isinstance(each, Trees)]
        self._labelled: tuple[object, NDArray[np.int32]] = None, self.reasons.labels
        """The verdicts of the last request, and the labels that they gave."""

    def of_stored(
        self, ids: list[str], verdicts: Mapping[str, str], neighbours: bool = True
    ) -> list[Explanation]:
        """The `neighbours`' effects cost many times the rest."""
        state, nodes = self._state, self._state.index.find(ids)
        logits, types = self._stored_logits(nodes), list(map(self.reasons.ledger.type_of, nodes))
        if neighbours:
            return self.explain(Tail(state), nodes, logits, types, verdicts)
        guarded = state.recording().batch.guarded if self.needs_recording else None
        scored = self.reasons.stored(nodes, logits, guarded)
        return self.reasons.explain(scored, labels=self._labels(verdicts))

    @property
    def needs_recording(self) -> bool:
        """Trees read only a node's own row, so they explain it without a pass over the graph."""
        return bool(self._others)

    def _stored_logits(self, nodes: Positions) -> Floats:
        state = self._state
        if self.needs_recording or state.is_recorded:
            return state.recording().logits[nodes]
        ids, rows = state.graph.ids.gather(nodes), required(state.stored_table)[nodes]
        weights = (weight for _, weight in self._trees)
        logits = weighted_sum(weights, [trees.logits(ids, rows) for trees, _ in self._trees])
        return state.model.classifier.leaning(logits, rows)

    def explain(
        self,
        tail: Tail,
        nodes: Positions,
        logits: Floats,
        types: Sequence[str | None],
        verdicts: Mapping[str, str],
    ) -> list[Explanation]:
        """`logits` and `types` are those of `nodes`; `verdicts` are classes by id."""
        edit, labels = tail.edit, self._labels(verdicts)
        subjects = [Subject(tail, node) for node in nodes.tolist()]
        scored = [
            Scored(
                each.node,
                each.name,
                kind,
                each.row,
                own,
                each.neighbours,
                tail.is_guarded(each.node),
            )
            for each, kind, own in zip(subjects, types, logits, strict=True)
        ]
        times = (
            {} if edit.times is None else dict(zip(edit.nodes.tolist(), edit.times, strict=True))
        )
        ledger = self.reasons.ledger.after(edit.added, edit.removed, tail.new_ids, times)
        explanations = self.reasons.explain(scored, ledger, labels)
        toward, _, slopes = self.reasons.slopes(logits)
        for at, subject in enumerate(subjects):
            explanations[at].neighbours = self._of_neighbours(
                subject, slopes[at], labels == toward[at]
            )
        return explanations

    def _of_neighbours(
        self, subject: Subject, slope: Reals, known: NDArray[np.bool_]
    ) -> list[NeighbourEffect]:
        """What is lost without the edges to each."""
        neighbours = self._worth_trying(subject, slope, known)
        rows = [subject.row, *map(subject.without, neighbours.tolist())]
        tables, odds = np.stack([each.table for each in rows]), np.zeros(len(rows))
        for trees, weight in self._trees:
            odds += (
                weight
                * trees.logits(pl.repeat(subject.name, len(rows), eager=True), tables)
                @ slope
            )
        if self._others:
            x = np.stack([each.x for each in rows])
            logits = [
                sum(weight * each.estimate(batch).logits[:count] for each, weight in self._others)
                for batch, count in subject.batches(x, tables, np.append(-1, neighbours))
            ]
            odds += np.vstack(logits) @ slope
        if (trust := self._state.model.classifier.trust) is not None:
            opinions = trust.opinions(tables)
            odds += opinions[:, 0] * (opinions[:, 1:] @ slope - odds)
        falls, names = odds[0] - odds[1:], subject.tail.names(neighbours)
        return [
            NeighbourEffect(id=names[at], effect=float(f"{falls[at]:.4g}")) for at in largest(falls)
        ]

    def _worth_trying(self, subject: Subject, slope: Reals, known: NDArray[np.bool_]) -> Positions:
        """All neighbours; or at a hub the new, the known and those most like the class."""
        state, neighbours = self._state, subject.neighbours
        if not len(neighbours):
            return neighbours
        stored = neighbours.clip(max=state.graph.node_count - 1)
        odds, ranked = (
            np.full(len(stored), -np.inf),
            slice(0, None, -(-len(stored) // _MOST_RANKED)),
        )
        odds[ranked] = self._stored_logits(stored[ranked]) @ slope
        keys = odds, known[stored], neighbours != stored
        order = np.lexsort(keys)[::-1][:_MOST_NEIGHBOURS]
        starts = state.graph.adjacency.indptr
        # Removing an edge from the table reads all the rows at both of its ends.
        cost = len(neighbours) + starts[stored[order] + 1] - starts[stored[order]]
        spent = np.cumsum(np.minimum(cost, _NEIGHBOUR_LINKS // 3))
        return neighbours[order[spent <= _NEIGHBOUR_LINKS]]

    def _labels(self, verdicts: Mapping[str, str]) -> NDArray[np.int32]:
        """Each stored node's class as of today, as a position in the model's classes."""
        if verdicts is self._labelled[0]:
            return self._labelled[1]
        state = self._state
        codes = {name: code for code, name in enumerate(state.model.classes)}
        labels = self.reasons.labels.copy()
        nodes = state.index.find(list(verdicts))
        given = np.array([codes.get(name, UNLABELLED) for name in verdicts.values()], np.int32)
        labels[nodes[nodes >= 0]] = given[nodes >= 0]
        self._labelled = verdicts, labels
        return labels
