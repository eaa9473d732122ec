"""The answer to an upload: the graph's profile, how each column was read, and what it lacks."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from scipy import sparse

from steadygraph.graphs.features.transform import FeatureTransform
from steadygraph.graphs.graph import TRAIN, UNLABELLED, Graph
from steadygraph.graphs.log import Log
from steadygraph.graphs.profile import profile_of
from steadygraph.graphs.wording import counted, listed
from steadygraph.ingest import roles
from steadygraph.ingest.columns.readings import MOST_COLUMNS
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.traps import warn_of_traps


def report(log: Log, intake: Intake) -> dict[str, Any]:
    """Of the edge rows, only those of the last segment are searched for traps."""
    graph = log.nodes
    if len(log.segments) > 1:
        graph = replace(graph, edge_rows=log.with_all_columns(graph.edges))
    own, profile = graph.attributes, profile_of(log, graph.edges)
    # Nothing is reported of features that are made from the edges, so none need be fitted.
    has_columns = own.number_names or own.others.width or own.texts.width
    lone = replace(graph, adjacency=sparse.csr_array((1, 1), dtype=np.float32))
    transform = FeatureTransform.fit(graph if has_columns else lone)
    if not profile["edges"]:
        intake.warn("no_edges", "The graph has no edges, so only features can be used.")
    _warn_of_gaps(graph, transform, intake)
    warn_of_traps(graph, intake)
    # Features that are made from the edges are not the user's.
    profile["features"] = 0 if transform.structural else transform.width
    profile["structural_features"] = transform.structural
    if graph.provenance.get("typed_by_label") and graph.node_types is None:
        profile["node_types"] = profile["classes"]
    if events := intake.schema.events:
        profile["events"] = events.model_dump(exclude={"banks"})
        profile["time_range"] = profile["time_range"] if events.time else None
    return profile | {
        "columns": _columns(intake.columns, transform),
        "column_count": len(intake.columns),
        "type_column": graph.type_column,
        "sheets": [one["sheet"] for one in intake.tables.values() if one["sheet"] is not None],
        "options": graph.provenance.get("options", {}),
    }


def _warn_of_gaps(graph: Graph, transform: FeatureTransform, intake: Intake) -> None:
    flags = compress(transform.scaled_names, transform.scaler.unchanged)
    candidates = [name for name in flags if roles.is_outcome(name)]
    candidates += [
        column["name"]
        for column in intake.columns
        if column["role"] == "feature"
        and (column["kind"] == "boolean" or 2 <= column.get("distinct", 0) <= 50)
    ]
    if not graph.classes and candidates:
        intake.warn(
            "no_labels",
            f"No column is read as the label. To train, set label_column, perhaps to one of "
            f"{listed(dict.fromkeys(candidates))}.",
        )
    idle = int(np.count_nonzero((graph.split == TRAIN) & (graph.labels == UNLABELLED)))
    if idle and graph.classes:
        message = f"The training split has {counted(idle, 'node')} without a label."
        intake.warn("unlabelled_in_split", message)


def _columns(columns: list[dict[str, Any]], transform: FeatureTransform) -> list[dict[str, Any]]:
    scaler, notes = transform.scaler, {}
    for name, flag, heavy in zip(
        transform.scaled_names, scaler.unchanged, scaler.heavy, strict=True
    ):
        scaled = "Heavy-tailed: log-scaled, then standardised." if heavy else "Standardised."
        notes[name] = "Kept as 0 and 1." if flag else scaled
    notes |= dict.fromkeys(transform.date_names, "Read as an age in days.")
    notes |= dict.fromkeys(transform.clocks, "It only tells the time, so it is no feature.")
    bag = "Part of a bag of words, whose rows are normalised."

    def note(column: dict[str, Any]) -> str | None:
        if column["role"] != "feature":
            return column.get("note")
        if column["kind"] in ("category", "tags"):
            return "One 0/1 feature for each value."
        if column["kind"] == "text":
            return "Prose, encoded when a model is trained."
        if column["kind"] == "vector":
            is_bag = f"{column['name']}[{column['width'] - 1}]" not in notes
            return "A bag of words, whose rows are normalised." if is_bag else "Scaled by entry."
        return notes.get(column["name"], bag)

    return [
        column | {"name": column["name"][:200], "note": note(column)}
        for column in columns[:MOST_COLUMNS]
    ]
