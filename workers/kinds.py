"""What the trainer does for each kind of task. Each returns its result as JSON values."""

import time
from collections.abc import Callable
from typing import Any

from steadygraph.config.experiment import Run
from steadygraph.config.job import JobConfig
from steadygraph.errors import JobError
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.storage import load_graph
from steadygraph.graphs.verdicts import with_verdicts
from steadygraph.models.auto.assistance import Assistance
from steadygraph.models.experiments.summary import summarise
from steadygraph.models.jobs.assist import assistance_for
from steadygraph.models.jobs.detect import detect
from steadygraph.models.jobs.experiment import execute
from steadygraph.models.jobs.outcome import Outcome
from steadygraph.models.jobs.predict import predict
from steadygraph.models.jobs.train import train
from steadygraph.models.stored import StoredModel
from steadygraph.models.training.runtime import Runtime, Step
from steadygraph.schemas.common import Message, Schema
from steadygraph.schemas.experiments import RunRecord
from steadygraph.schemas.results import JobResult, Timing
from steadygraph.store.node_table import write_node_table
from steadygraph.workers.task import Task

# The runs of an experiment get the same object, which lets them share their preparation.
_experiment_graph: dict[str, Graph] = {}
# Likewise for the candidates that a volunteer fits for one job.
_assistance: dict[tuple[str, str], Assistance] = {}


class _TimedRecord(Schema):
    record: RunRecord
    seconds: float


def forget() -> None:
    _experiment_graph.clear()
    _assistance.clear()


def _train(task: Task, runtime: Runtime) -> Any:
    config, graph = _inputs(task)
    outcome = train(graph, config, runtime, task.fingerprint)
    return None if task.replica and task.replica.rank else _write(task, graph, outcome, runtime)


def _part(task: Task, runtime: Runtime) -> Any:
    assert task.part is not None
    if (key := (task.job_id, task.device)) not in _assistance:
        config, graph = _inputs(task)
        _assistance[key] = assistance_for(graph, config, runtime)
    if (state := _assistance[key].fit(task.part, runtime)) is not None:
        task.part_output.mkdir()
        (task.part_output / "state").write_bytes(state)


def _detect(task: Task, runtime: Runtime) -> Any:
    config, graph = _inputs(task)
    return _write(task, graph, detect(graph, config.params, runtime), runtime)


def _predict(task: Task, runtime: Runtime) -> Any:
    assert task.model_folder is not None
    config, graph = _inputs(task)
    model = StoredModel.load(task.model_folder)
    return _write(
        task, graph, predict(model, graph, config.params, runtime, task.fingerprint), runtime
    )


def _run(task: Task, runtime: Runtime) -> Any:
    assert task.run is not None
    started = time.perf_counter()
    if task.job_id not in _experiment_graph:
        _experiment_graph[task.job_id] = _inputs(task)[1]
    record = execute(_experiment_graph[task.job_id], Run.model_validate_json(task.run), runtime)
    return _TimedRecord(record=record, seconds=time.perf_counter() - started).model_dump(
        mode="json"
    )


def _sum_up(task: Task, runtime: Runtime) -> Any:
    forget()
    experiment = JobConfig.model_validate_json(task.config).experiment
    assert experiment is not None
    finished = [_TimedRecord.model_validate_json(result) for result, _ in task.runs if result]
    failures = {
        index: Message.model_validate_json(error)
        for index, (_, error) in enumerate(task.runs)
        if error
    }
    if not finished:
        first = failures[min(failures)]
        raise JobError(f"Every run failed, the first like this: {first.message}", code=first.code)
    warning = f"{len(failures)} of {len(task.runs)} runs failed; see experiment.failures."
    return JobResult(
        kind="experiment",
        timing=Timing(train_seconds=sum(run.seconds for run in finished), device=runtime.device),
        experiment=summarise(experiment, [run.record for run in finished], failures),
        warnings=[Message(code="failed_runs", message=warning)] if failures else [],
    ).model_dump(mode="json")


def _inputs(task: Task) -> tuple[JobConfig, Graph]:
    forget()
    graph = with_verdicts(load_graph(task.graph_folder), task.verdicts, task.inclusion)
    return JobConfig.model_validate_json(task.config), graph


def _write(task: Task, graph: Graph, outcome: Outcome, runtime: Runtime) -> Any:
    runtime.on_step(Step(1.0, "storing"))
    task.nodes_output.mkdir()
    write_node_table(graph, outcome.nodes, task.nodes_output)
    if outcome.model is not None:
        task.model_output.mkdir()
        outcome.model.save(task.model_output)
    return outcome.result.model_dump(mode="json")


KINDS: dict[str, Callable[[Task, Runtime], Any]] = {
    "train": _train,
    "part": _part,
    "detect": _detect,
    "predict": _predict,
    "run": _run,
    "experiment": _sum_up,
}
