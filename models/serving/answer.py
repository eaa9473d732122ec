"""The answer to an online request, as `schemas.nodes.Predictions` describes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from steadygraph.graphs.graph import SPLIT_NAMES
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.schemas.common import Message
from steadygraph.schemas.nodes import NodeRow
from steadygraph.schemas.reasons import Explanation

_EMPTY_ROW = dict.fromkeys(NodeRow.model_fields)
_PLAIN_COLUMNS = ("beta", "residual", "anomaly_score", "flagged", "guarded", "risk", "alert")


@dataclass(frozen=True)
class Answer:
    """Each column has an entry for each node sent."""

    ids: list[str]
    labels: list[str | None]
    types: list[str | None]
    degrees: list[int]
    scores: NodeScores
    warnings: list[Message]
    explanations: Sequence[Explanation] = ()

    def as_json(self) -> str:
        """Written by hand: for a row or two, a data frame costs as much as the network."""
        assert self.scores.reasons is not None
        rows = [self._row(*entry) for entry in enumerate(self.scores.reasons.to_list())]
        for row, explanation in zip(rows, self.explanations, strict=False):
            row["explanation"] = explanation.model_dump()
        content = {"items": rows, "warnings": [each.model_dump() for each in self.warnings]}
        return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY).decode()

    def _row(self, node: int, reasons: list[str]) -> dict[str, Any]:
        scores = self.scores
        assert scores.probabilities is not None
        probabilities = scores.probabilities[node]
        columns = {name: getattr(scores, name) for name in _PLAIN_COLUMNS}
        return _EMPTY_ROW | {
            "id": self.ids[node],
            "label": self.labels[node],
            "type": self.types[node],
            "split": None if scores.split is None else SPLIT_NAMES[scores.split[node]],
            "degree": self.degrees[node],
            "prediction": scores.classes[int(np.argmax(probabilities))],
            "confidence": probabilities.max(),
            "probabilities": dict(zip(scores.classes, probabilities, strict=True)),
            "reasons": reasons,
            **{name: column[node] for name, column in columns.items() if column is not None},
        }
