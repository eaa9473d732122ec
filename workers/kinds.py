"""What the trainer does for each kind of task. Each returns its result as JSON values."""

import logging
import time
from collections.abc import Callable
from typing import Any

import polars as pl

from steadygraph.config.experiment import Run
from steadygraph.config.job import JobConfig
from steadygraph.errors import JobError
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.storage import load_graph
from steadygraph.graphs.verdicts import with_label_times, with_verdicts
from steadygraph.models.experiments.summary import summarise
from steadygraph.models.jobs.detect import detect
from steadygraph.models.jobs.experiment import execute
from steadygraph.models.jobs.head import explain_head
from steadygraph.models.jobs.outcome import Outcome
from steadygraph.models.jobs.predict import predict
from steadygraph.models.jobs.retrain import retrain
from steadygraph.models.jobs.spread import help_with
from steadygraph.models.jobs.train import train
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.models.training.runtime import Runtime, Step
from steadygraph.schemas.common import Message, Resource
from steadygraph.schemas.experiments import RunRecord
from steadygraph.schemas.results import JobResult, Timing
from steadygraph.store.node_table import write_node_table
from steadygraph.store.reasons import write_reasons
from steadygraph.workers.assignment import PLAN, Assignment

log = logging.getLogger(__name__)

# The runs of an experiment get the same object, which lets them share their preparation.
_experiment_graph: dict[str, Graph] = {}


class _TimedRecord(Resource):
    record: RunRecord
    seconds: float


def forget() -> None:
    _experiment_graph.clear()


def _train(assignment: Assignment, runtime: Runtime) -> Any:
    config, graph = _inputs(assignment)
    if assignment.recorded_decisions.exists():
        recorded = pl.read_parquet(assignment.recorded_decisions), assignment.silent_class
        outcome = retrain(graph, config, *recorded, runtime, assignment.fingerprint)
    else:
        outcome = train(graph, config, runtime, assignment.fingerprint)
    return (
        None
        if assignment.replica and assignment.replica.rank
        else _write(assignment, graph, outcome, runtime)
    )


def _detect(assignment: Assignment, runtime: Runtime) -> Any:
    config, graph = _inputs(assignment)
    return _write(assignment, graph, detect(graph, config.params, runtime), runtime)


def _predict(assignment: Assignment, runtime: Runtime) -> Any:
    assert assignment.model_folder is not None
    config, graph = _inputs(assignment)
    model = StoredModel.load(assignment.model_folder)
    return _write(
        assignment,
        graph,
        predict(model, graph, config.params, runtime, assignment.fingerprint),
        runtime,
        model,
    )


def _help(assignment: Assignment, runtime: Runtime) -> None:
    forget()
    if runtime.team and (plan := runtime.team.received(PLAN)):  # The job may have just ended.
        help_with(plan, load_graph(assignment.graph_folder), *assignment.turn, runtime)


def _run(assignment: Assignment, runtime: Runtime) -> Any:
    assert assignment.run is not None
    started = time.perf_counter()
    if assignment.job_id not in _experiment_graph:
        _experiment_graph[assignment.job_id] = _inputs(assignment)[1]
    record = execute(
        _experiment_graph[assignment.job_id], Run.model_validate_json(assignment.run), runtime
    )
    return _TimedRecord(record=record, seconds=time.perf_counter() - started).model_dump(
        mode="json"
    )


def _sum_up(assignment: Assignment, runtime: Runtime) -> Any:
    forget()
    experiment = JobConfig.model_validate_json(assignment.config).experiment
    assert experiment is not None
    finished = [_TimedRecord.model_validate_json(result) for result, _ in assignment.runs if result]
    failures = {
        index: Message.model_validate_json(error)
        for index, (_, error) in enumerate(assignment.runs)
        if error
    }
    if not finished:
        first = failures[min(failures)]
        raise JobError(f"Every run failed, the first like this: {first.message}", code=first.code)
    warning = f"{len(failures)} of {len(assignment.runs)} runs failed; see experiment.failures."
    return JobResult(
        kind="experiment",
        timing=Timing(train_seconds=sum(run.seconds for run in finished), device=runtime.device),
        experiment=summarise(experiment, [run.record for run in finished], failures),
        warnings=[Message(code="failed_runs", message=warning)] if failures else [],
    ).model_dump(mode="json")


def _inputs(assignment: Assignment) -> tuple[JobConfig, Graph]:
    forget()
    graph = with_verdicts(
        load_graph(assignment.graph_folder), assignment.verdicts, assignment.inclusion
    )
    graph = with_label_times(graph, assignment.verdict_times)
    return JobConfig.model_validate_json(assignment.config), graph


def _write(
    assignment: Assignment,
    graph: Graph,
    outcome: Outcome,
    runtime: Runtime,
    model: StoredModel | None = None,
) -> Any:
    runtime.on_step(Step(1.0, "storing"))
    assignment.nodes_output.mkdir()
    write_node_table(graph, outcome.nodes, assignment.nodes_output, assignment.earlier_alerts)
    if (model := model or outcome.model) and outcome.inputs:
        try:
            head = explain_head(model, graph, outcome.nodes, outcome.inputs)
        except Exception:  # The model and its scores are worth far more than their reasons.
            log.exception("The head of the queue could not be explained")
        else:
            write_reasons(assignment.nodes_output, head, model.classifier.reads_only_the_past)
    if outcome.model is not None:
        assignment.model_output.mkdir()
        outcome.model.save(assignment.model_output)
    return outcome.result.model_dump(mode="json")


KINDS: dict[str, Callable[[Assignment, Runtime], Any]] = {
    "train": _train,
    "detect": _detect,
    "predict": _predict,
    "help": _help,
    "run": _run,
    "experiment": _sum_up,
}
