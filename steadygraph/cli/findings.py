"""What the commands print of a finished job."""

from collections.abc import Sequence

from steadygraph.cli.display import Row, complain, say, show_table, show_warnings
from steadygraph.schemas.nodes import EntityRow, NodeDetail
from steadygraph.schemas.results import JobResult
from steadygraph.schemas.review import Estimates, Group, Interval, Suggestions

_SHOWN_MEMBERS = 8
_CURVE_POINTS = 20


def show_result(result: JobResult, estimates: Estimates | None = None) -> None:
    say(f"Computed in {result.timing.train_seconds:.1f} s on {result.timing.device}")
    show_warnings(result.warnings)
    if result.positive_class_reason:
        say(f"Looking for class {result.positive_class!r}. {result.positive_class_reason}")
    for column in result.left_out:
        say(f"Left out the {column.table}' column {column.name!r}. {column.reason}")
    if result.label_delay is not None:
        say(f"Labels ripen in {result.label_delay}; {result.unripe_labels:,} are not yet ripe.")
    if estimates is not None:
        show_expectation(result, estimates)
    splits = [(split, scored) for split, scored in result.metrics or () if scored is not None]
    header = ["split", "nodes", "accuracy", "macro F1", "AUROC", "AUPRC"]
    rows = [
        [split, scored.nodes, scored.accuracy, scored.macro_f1, scored.auroc, scored.auprc]
        for split, scored in splits
    ]
    if sought := result.sought_class:
        header[-1:] = [f"AUPRC of {sought}", "base rate"]
        rows = [[*row, scored.base_rate] for row, (_, scored) in zip(rows, splits, strict=True)]
    if not rows:
        return
    if result.positives_only:
        say("On the known cases, with every unlabelled node counted as not positive:")
    else:
        say("On the labelled nodes:")
    show_table(header, rows)
    if result.test_from is not None:
        say(f"The test is the period from {result.test_from} to {result.test_until}.")
    point = result.operating_point
    if point and point.measured_on not in (None, "unlabelled") and point.precision is not None:
        say(
            f"With a risk from {point.threshold:.3g}, precision is {point.precision:.2f} and "
            f"recall {point.recall:.2f} for {_class_and_rate(result, str(point.measured_on))}."
        )


def show_expectation(result: JobResult, estimates: Estimates) -> None:
    """What the user will meet in the queue, which the figures on labelled nodes do not tell."""
    left, rate, point = estimates.positives_left, estimates.base_rate, result.operating_point
    if left is None or rate is None:
        return
    say(f"Among the {estimates.population:,} unlabelled nodes, {_basis(estimates)}:")
    lines = [
        f"About {_within(left, ',.0f')} of class {estimates.positive_class!r} are left to find, "
        f"at a base rate of {_within(rate, '.1%')}."
    ]
    if point:
        lines.append(f"{point.alerts:,} are alerts, with a risk from {point.threshold:.3g}.")
    if estimates.precision and estimates.recall:
        lines.append(
            f"The alerts have a precision of {_within(estimates.precision, '.2f')} and a recall of "
            f"{_within(estimates.recall, '.2f')}."
        )
    if result.positives_only and estimates.from_model:
        lines.append("The risks assume that the known cases are typical of all.")
    if bias := result.bias_report:
        lines += filter(None, (bias.how_chosen, bias.blind_spot))
    for line in (*lines, *(warning.message for warning in estimates.warnings)):
        say(f"  {line}")


def _within(interval: Interval, style: str) -> str:
    return f"{interval.estimate:{style}} ({interval.low:{style}} to {interval.high:{style}})"


def _basis(estimates: Estimates) -> str:
    source = "the model's risks"
    if estimates.basis != "model":
        rest = " and ".join(estimates.from_model)
        source = f"{estimates.reviewed:,} drawn verdicts" + (f" ({rest}: {source})" if rest else "")
    return f"by {source}, with 90% intervals"


def _class_and_rate(result: JobResult, split: str = "test") -> str:
    scored = getattr(result.metrics, split, None)
    named = f"class {result.sought_class!r}"
    if scored is None or scored.base_rate is None:
        return named
    known = "known " if result.positives_only else ""
    return f"{named} ({known}base rate {scored.base_rate:.2%} of the {split} nodes)"


def show_anomalies(rows: Sequence[Row]) -> None:
    fields = ("id", "anomaly_score", "flagged", "label", "prediction")
    cells = ([*map(row.get, fields), " ".join(row["reasons"] or [])] for row in rows)
    show_table(("id", "score", "flagged", "label", "prediction", "why"), cells)


def show_queue(rows: Sequence[Row], result: JobResult) -> None:
    if not rows:
        say("No such node is left without a label or a verdict.")
        return
    is_events = all(row.get("event") for row in rows)
    noun = rows[0]["type"] if is_events else "node"
    if any(row["label"] for row in rows):
        say(f"Every {noun} has a label. Test {noun}s by their risk of {_class_and_rate(result)}:")
    else:
        say(f"Unlabelled {noun}s by their risk of class {result.sought_class!r}:")
    facts = [_event_facts(row) if is_events else [("type", row["type"])] for row in rows]
    cells = [[*own, ("label", row["label"])] for row, own in zip(rows, facts, strict=True)]
    filled = [at for at in range(len(cells[0])) if any(own[at][1] for own in cells)]
    show_table(
        ("id", *(cells[0][at][0] for at in filled), "risk", "alert", "why"),
        (
            (row["id"], *(own[at][1] for at in filled), row["risk"], row["alert"], row["why"])
            for row, own in zip(rows, cells, strict=True)
        ),
    )


def _event_facts(row: Row) -> list[tuple[str, str | None]]:
    event = row["event"]
    time = event["time"]
    time = f"{time:.15g}" if isinstance(time, int | float) else time and time[:16].replace("T", " ")
    entities = ((name, node and node.partition(":")[2]) for name, node in event["entities"].items())
    return [("time", time), ("amount", _money(event["amount"], event["currency"])), *entities]


def _money(total: float | None, unit: str | None = None) -> str | None:
    return None if total is None else f"{total:,.2f} {unit or ''}".rstrip()


def _sums(total: float | None, by_currency: dict[str, float]) -> str | None:
    return " + ".join(str(_money(own, unit)) for unit, own in by_currency.items()) or _money(total)


def show_entities(entities: Sequence[EntityRow]) -> None:
    show_table(
        ("id", "events", "known", "open", "alerts", "new", "highest risk", "expected loss"),
        (
            (
                *(one.id, one.events, one.known_cases, one.open, one.alerts, one.new_alerts),
                *(one.risk, _sums(one.expected_loss, one.expected_losses)),
            )
            for one in entities
        ),
    )


def show_curve(points: Sequence[Row], result: JobResult, unlabelled: bool) -> None:
    nodes = "the nodes left to review, by their risks" if unlabelled else _class_and_rate(result)
    say(f"What each threshold gives for {nodes}:")
    columns = ("threshold", "alerts", "precision", "recall")
    # Closer together at the top, where thresholds are chosen.
    places = {round(len(points) ** (step / _CURVE_POINTS)) for step in range(_CURVE_POINTS + 1)}
    shown = (point for place, point in enumerate(points, 1) if place in places)
    show_table(columns, ([point[name] for name in columns] for point in shown))


def show_explained(node: NodeDetail) -> None:
    why = node.explanation
    assert why is not None
    chance = (node.probabilities or {}).get(why.toward) if node.risk is None else node.risk
    if chance is not None:
        say(f"{node.id} is of class {why.toward!r} with probability {chance:.3f}.")
    if why.note:
        say(f"{why.note.capitalize()}.")
    show_table(("effect", "reason"), ((part.effect, part.text) for part in why.findings))
    if why.neighbours:
        show_table(("effect", "neighbour"), ((other.effect, other.id) for other in why.neighbours))
    for path in why.paths:
        say(f"Path to a known one: {' - '.join(path)}")


def show_groups(groups: Sequence[Group]) -> None:
    flow = next((group.flow_column for group in groups), None)
    show_table(
        ("id", "size", "known", "risk", flow or "flow", "members"),
        (
            (
                group.id,
                group.size,
                len(group.known_members),
                group.risk,
                _sums(group.flow, group.flows),
                ", ".join(group.members[:_SHOWN_MEMBERS]) + ", ..." * (group.size > _SHOWN_MEMBERS),
            )
            for group in groups
        ),
    )


def show_suggestions(batch: Suggestions) -> None:
    say(
        f"{batch.total:,} left to review, of {batch.drawn:,} drawn from {batch.population:,} "
        "unlabelled nodes. Go from the top, and skip none:"
    )
    if not batch.recorded:
        complain("warning", "A read key records no draw, so these verdicts give no estimates.")
    show_table(
        ("id", "drawn as", "risk", "chance to be drawn"),
        ((item.id, item.reason, item.risk, item.inclusion_probability) for item in batch.items),
    )


def show_estimates(estimates: Estimates) -> None:
    sought = f", for class {estimates.positive_class!r}" if estimates.positive_class else ""
    say(f"Among the {estimates.population:,} unlabelled nodes{sought}, {_basis(estimates)}:")
    show_warnings(estimates.warnings)
    figures = {name.replace("_", " "): at for name, at in estimates if isinstance(at, Interval)}
    if not estimates.positive_class:
        figures |= {f"share of {name}": at for name, at in estimates.class_shares.items()}
    rows = {name: (at.estimate, at.low, at.high) for name, at in figures.items()}
    if count := rows.get("positives left"):
        rows["positives left"] = (round(count[0]), round(count[1]), round(count[2]))
    show_table(
        ("figure", "estimate", "90% from", "to"), ((name, *row) for name, row in rows.items())
    )
