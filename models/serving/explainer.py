"""Why a model scores a node as it does.

Trees give their exact Shapley values. Any other estimator is scored again with one field at its
typical value. A neighbour's effect is what is lost without the edges to it. An ensemble adds its
members' logits, so it adds their effects with the same weights. So does β, between the ensemble
and the trees that read only a node's surroundings.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import softmax

from steadygraph.config.params import required
from steadygraph.graphs.graph import UNLABELLED
from steadygraph.models.estimators.batch import Floats
from steadygraph.models.estimators.ensemble import weighted_sum
from steadygraph.models.estimators.trees import Trees
from steadygraph.models.review.fields import Fields, Row
from steadygraph.models.review.neighbourhood import paths_to
from steadygraph.models.serving.rows import Positions, Reals
from steadygraph.models.serving.state import ServingState
from steadygraph.models.serving.subject import Setting, Subject
from steadygraph.schemas.review import Explanation, NeighbourEffect

_LISTED = 10
_MOST_FIELDS = 1000
_MOST_NEIGHBOURS = 20
_MOST_RANKED = 500
_NEIGHBOUR_LINKS = 200_000
_NO_EFFECT = 1e-4
_JUDGED_BY_CONTACTS = "its profile does not fit its contacts, so it was judged by them"


class Explainer:
    def __init__(self, state: ServingState) -> None:
        self._state, classifier = state, state.model.classifier
        self._fields = Fields(classifier.transform, classifier.featurizer)
        members = list(zip(classifier.estimator.members, classifier.estimator.weights, strict=True))
        self._trees = [(each, weight) for each, weight in members if isinstance(each, Trees)]
        self._others = [(each, weight) for each, weight in members if not isinstance(each, Trees)]
        self._typical: dict[str | None, Row] = {}

    def of_stored(self, ids: list[str], verdicts: Mapping[str, str]) -> list[Explanation]:
        state = self._state
        nodes, types = state.index.find(ids), state.graph.node_types
        kinds = [None] * len(ids) if types is None else types.at(nodes)
        return self.explain(Setting(state), nodes, self._stored_logits(nodes), kinds, verdicts)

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
        setting: Setting,
        nodes: Positions,
        logits: Floats,
        types: Sequence[str | None],
        verdicts: Mapping[str, str],
    ) -> list[Explanation]:
        """`logits` and `types` are those of `nodes`; `verdicts` are classes by id."""
        model, explanations = self._state.model, []
        calibration = (model.alerts or model.classifier).calibration
        labels = self._labels(verdicts)
        for node, scaled, kind in zip(nodes, calibration.logits(logits), types, strict=True):
            toward = model.alerts.positive if model.alerts else int(scaled.argmax())
            # The slope of its log-odds against all other classes, which with two is constant.
            slope = -softmax(np.where(np.arange(len(scaled)) == toward, -np.inf, scaled))
            slope[toward] = 1
            subject, typical = Subject(setting, int(node)), self._typical_of(kind)
            slope /= calibration.temperature
            explanations.append(self._one(subject, typical, slope, toward, labels == toward))
        return explanations

    def _one(
        self, subject: Subject, typical: Row, slope: Reals, toward: int, known: NDArray[np.bool_]
    ) -> Explanation:
        setting, fields, row = subject.setting, self._fields, subject.row
        neighbours = self._worth_trying(subject, slope, known)
        rows = [row, *map(subject.without, neighbours.tolist())]
        tables, beta = np.stack([each.table for each in rows]), 0.0
        of_fields, odds = np.zeros(fields.count), np.zeros(len(rows))
        for trees, weight in self._trees:
            forest = trees.forests[trees.forest_of(pl.Series([subject.name]))[0]]
            values = slope @ forest.contributions(row.table[None])[0, :, :-1]
            of_fields += weight * np.bincount(fields.of_table, values, fields.count)
            odds += weight * forest.logits(tables) @ slope
        if self._others:
            unusual = self._unusual(row, typical)
            theirs = self._rescored(subject, rows, neighbours, unusual, typical) @ slope
            odds += theirs[: len(rows)]
            of_fields[unusual] += theirs[0] - theirs[len(rows) :]
        if (trust := self._state.model.classifier.trust) is not None:
            opinions, around = trust.opinions(tables), trust.likeness.around
            odds += opinions[:, 0] * (opinions[:, 1:] @ slope - odds)
            values = slope @ trust.fallback.contributions(tables[:1, around])[0, :, :-1]
            beta, instead = (
                opinions[0, 0],
                np.bincount(fields.of_table[around], values, fields.count),
            )
            of_fields += beta * (instead - of_fields)
        of_neighbours = odds[0] - odds[1:]
        paths = paths_to(self._state.graph.adjacency, known, subject.node, subject.neighbours)
        names = setting.names(neighbours)
        return Explanation(
            toward=self._state.model.classes[toward],
            note=_JUDGED_BY_CONTACTS if beta > 0.5 and len(neighbours) else None,
            contributions=[
                fields.contribution(at, of_fields[at], row, typical) for at in _largest(of_fields)
            ],
            neighbours=[
                NeighbourEffect(id=names[at], effect=float(f"{of_neighbours[at]:.4g}"))
                for at in _largest(of_neighbours)
            ],
            paths=[setting.names(np.array(path)) for path in paths],
        )

    def _rescored(
        self, subject: Subject, rows: list[Row], gone: Positions, unusual: Positions, typical: Row
    ) -> Floats:
        """The networks' logits: as it is, without each neighbour, then with each field typical."""
        fields, row = self._fields, subject.row
        x = np.where(fields.of_x == unusual[:, None], typical.x, row.x)
        table = np.where(fields.of_table == unusual[:, None], typical.table, row.table)
        batches = subject.batches(
            np.vstack([*(each.x for each in rows), x]),
            np.vstack([*(each.table for each in rows), table]),
            np.concatenate([[-1], gone, np.full(len(unusual), -1)]),
        )
        return np.vstack(
            [
                sum(weight * each.estimate(batch).logits[:count] for each, weight in self._others)
                for batch, count in batches
            ]
        )

    def _unusual(self, row: Row, typical: Row) -> Positions:
        """The fields that a network reads and that differ from the typical, the furthest first."""
        fields, gaps = self._fields, np.zeros(self._fields.count)
        reads_table = {bool(each.readers) for each, _ in self._others}
        if False in reads_table:
            gaps += np.bincount(fields.of_x, np.abs(row.x - typical.x), fields.count)
        if True in reads_table:
            apart = np.isnan(row.table) != np.isnan(typical.table)
            sizes = np.nan_to_num(np.abs(row.table - typical.table)) + apart
            gaps += np.bincount(fields.of_table, sizes, fields.count)
        return np.argsort(-gaps, kind="stable")[: min(np.count_nonzero(gaps), _MOST_FIELDS)]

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

    def _typical_of(self, kind: str | None) -> Row:
        state, types = self._state, self._state.graph.node_types
        kind = kind if types is not None and kind in types.names else None
        if kind not in self._typical:
            nodes, table = np.arange(state.graph.node_count), state.stored_table
            if types is not None and kind is not None:
                alike = types.codes == types.names.index(kind)
                nodes = nodes[alike] if alike.any() else nodes
            table = np.empty((state.graph.node_count, 0), np.float32) if table is None else table
            self._typical[kind] = Row.typical(state.features, table, nodes)
        return self._typical[kind]

    def _labels(self, verdicts: Mapping[str, str]) -> NDArray[np.int32]:
        """Each stored node's class as of today, as a position in the model's classes."""
        state = self._state
        codes = {name: code for code, name in enumerate(state.model.classes)}
        own = [*(codes.get(name, UNLABELLED) for name in state.graph.classes), UNLABELLED]
        labels = np.array(own, np.int32)[state.graph.labels]
        nodes = state.index.find(list(verdicts))
        given = np.array([codes.get(name, UNLABELLED) for name in verdicts.values()], np.int32)
        labels[nodes[nodes >= 0]] = given[nodes >= 0]
        return labels


def _largest(effects: Reals) -> list[int]:
    order = np.argsort(-np.abs(effects), kind="stable")[:_LISTED]
    return [int(at) for at in order if abs(effects[at]) >= _NO_EFFECT]
