"""A queue of events, summed up for each card, merchant or other entity that they name."""

import numpy as np
import polars as pl

from steadygraph.schemas.nodes import EntityFilter, EntityRow, NodeFilter
from steadygraph.store.node_table import NodeTable

_CLASSES = ("verdict", "label")
_SCORES = ("risk", "alert", "new_alert", "expected_loss")


def roll_up(table: NodeTable, positive_class: str | None, wanted: EntityFilter) -> pl.DataFrame:
    """Rows of `EntityRow` in order, but with `expected_losses` as a list of currency and sum."""
    events = table.events()
    spaces = events.columns.entities
    named = events.named_in(wanted.by or [*spaces][:1])
    verdict, label = (pl.Series(table.column(name).dictionary_decode()) for name in _CLASSES)
    is_open = NodeFilter(tested=True) if wanted.tested else NodeFilter(labelled=False)
    nodes = pl.DataFrame(
        {
            "known": verdict.fill_null(label) == pl.Series([positive_class], dtype=pl.String),
            "open": table.matches(is_open),
            "currency": events.currencies().as_text().fill_null(""),
            **{name: pl.Series(table.column(name)) for name in _SCORES},
        }
    )
    rows, seen = [], list[np.ndarray]()
    for entities in named.values():  # A payment to oneself counts once.
        is_new = np.logical_and.reduce([entities >= 0, *(entities != other for other in seen)])
        rows.append(nodes.lazy().with_columns(entity=entities).filter(pl.Series(is_new)))
        seen.append(entities)
    every = pl.concat(rows)
    queued = every.filter("open")
    scores = queued.group_by("entity").agg(
        open=pl.len(),
        alerts=pl.col("alert").sum(),
        new_alerts=pl.col("new_alert").sum(),
        risk=pl.col("risk").max(),
    )
    losses = (
        queued.drop_nulls("expected_loss")
        .group_by("entity", "currency")
        .agg(total=pl.col("expected_loss").sum())
        .group_by("entity")
        .agg(
            largest=pl.col("total").max(),
            expected_loss=pl.when(pl.len() == 1).then(pl.col("total").first()),
            expected_losses=pl.struct("currency", "total").sort(),
        )
    )
    found = (
        every.group_by("entity")
        .agg(events=pl.len(), known_cases=pl.col("known").sum())
        .join(scores, "entity", "left")
        .join(losses, "entity", "left")
        .with_columns(pl.col("open", "alerts", "new_alerts").fill_null(0))
        .collect()
    )
    ids = pl.Series(table.column("id").take(found["entity"].to_numpy()))
    prefixes = "|".join(pl.escape_regex(spaces[column]) for column in named)
    found = found.with_columns(id=ids, value=ids.str.replace(f"^({prefixes}):", ""))
    if wanted.search:
        values = found["value"].str.to_lowercase()
        found = found.filter(values.str.contains(wanted.search.lower(), literal=True))
    key = wanted.sort.removeprefix("-").replace("expected_loss", "largest")
    descending = [wanted.sort.startswith("-"), True, False]
    ordered = found.sort(
        pl.col(key).alias("key"), "risk", "entity", descending=descending, nulls_last=True
    )
    return ordered.select(*EntityRow.model_fields)


def entity_rows(rolled_up: pl.DataFrame) -> list[EntityRow]:
    rows = rolled_up.to_dicts()
    for row in rows:
        sums = row["expected_losses"] or ()
        row["expected_losses"] = {one["currency"]: one["total"] for one in sums}
        if row["expected_losses"].keys() == {""}:
            row["expected_losses"] = {}
    return [EntityRow(**row) for row in rows]


def as_table(rolled_up: pl.DataFrame) -> pl.DataFrame:
    """For a file: the sums by currency share one cell."""
    field = pl.element().struct.field
    words = pl.format("{} {}", field("total").round(2), field("currency")).str.strip_chars()
    return rolled_up.with_columns(pl.col("expected_losses").list.eval(words).list.join(" + "))
