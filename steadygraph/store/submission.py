"""What is settled and checked when a job is submitted, and never again."""

from sqlalchemy import Connection

from steadygraph.config.job import JobConfig
from steadygraph.errors import InvalidInputError
from steadygraph.graphs.verdicts import NEGATIVE, standing
from steadygraph.graphs.wording import listed, quote
from steadygraph.schemas.graphs import Profile
from steadygraph.store.graphs import read_graph_info
from steadygraph.store.verdicts import count_verdicts, read_log


def pin_verdicts(connection: Connection, config: JobConfig) -> JobConfig:
    """Fix the defaults that go by the graph and how much of the log the job sees, and check the
    labels that it will then have."""
    graph = read_graph_info(connection, config.graph_id)
    config = config.for_graph(_edges_say_more(graph.profile)).resolved()
    length = count_verdicts(connection, config.graph_id)
    count = length if config.verdicts is None else config.verdicts
    if count > length:
        raise InvalidInputError(
            f"verdicts is {count:,}, but the log of graph {graph.id} has {length:,} entries. "
            "Leave it out to use them all.",
            code="too_few_verdicts",
        )
    classes = [name for name, nodes in graph.profile.classes.items() if nodes]
    if len(classes) < 2:  # Otherwise verdicts add none, and a long log need not be read.
        classes += standing(read_log(connection, config.graph_id, count)).values()
    _check_classes(config, list(dict.fromkeys(classes)))
    return config.model_copy(update={"verdicts": count})


def is_same_request(config: JobConfig, stored: JobConfig) -> bool:
    """Verdicts that came since make no difference."""
    ignored = {"verdicts"} if config.verdicts is None else set()
    config = config.for_graph(bool(stored.params.edge_activity)).resolved()
    return stored.model_dump(exclude=ignored) == config.model_dump(exclude=ignored)


def _edges_say_more(profile: Profile) -> bool:
    """Nodes' times count too, as a published network would pass messages back in time."""
    return (
        profile.time_range is not None
        or profile.amount_column is not None
        or len(profile.edge_types) > 1
        or any(column.role == "attribute" for column in profile.columns)
    )


def _check_classes(config: JobConfig, classes: list[str]) -> None:
    if config.kind not in ("train", "experiment"):
        return
    one_will_do = config.kind == "train" and config.positives_only is not False
    if len(classes) < 2 and not (one_will_do and set(classes) - {NEGATIVE}):
        needs = "labelled nodes of at least two classes"
        needs = f"known positives, or {needs}" if one_will_do else needs
        raise InvalidInputError(
            f"Training needs {needs}, and graph {config.graph_id} has "
            f"{f'only {listed(classes)}' if classes else 'no labels'}. Give verdicts, upload it "
            "with more labels (see label_column), or use kind 'detect', which needs none.",
            code="too_few_classes",
        )
    if config.positive_class is not None and config.positive_class not in classes:
        raise InvalidInputError(
            f"positive_class is {quote(config.positive_class)}, but the classes of graph "
            f"{config.graph_id} are {listed(classes, 20)}.",
            code="unknown_class",
        )
