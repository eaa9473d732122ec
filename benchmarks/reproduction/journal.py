"""Finished runs, one a line, so that an interrupted reproduction resumes where it stopped."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from benchmarks.reproduction.studies import Study
from steadygraph.config.experiment import Run
from steadygraph.models.experiments.summary import summarise
from steadygraph.schemas.experiments import ExperimentRow, RunRecord

Table = dict[tuple[str, str], ExperimentRow]


class Journal:
    """Runs are found by what they compute, so studies that overlap share them."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._records: dict[str, RunRecord] = {}
        for line in path.read_text().splitlines() if path.exists() else []:
            key, _, record = line.partition(" ")
            with suppress(ValueError):  # An interruption may have cut the line short.
                self._records[key] = RunRecord.model_validate_json(record)

    def find(self, graph: str, run: Run) -> RunRecord | None:
        record = self._records.get(_key(graph, run))
        return record and record.model_copy(update={"index": run.index})

    def add(self, graph: str, run: Run, record: RunRecord) -> None:
        key = _key(graph, run)
        self._records[key] = record
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("a") as file:
            file.write(f"\n{key} {record.model_dump_json()}")

    def table(self, study: Study) -> Table:
        """The study's rows by model and condition, from the runs finished so far."""
        found = (self.find(study.graph, run) for run in study.config.runs())
        rows = summarise(study.config, filter(None, found), {}).rows
        return {(row.model, row.condition): row for row in rows}


def _key(graph: str, run: Run) -> str:
    config = run.config().model_dump(exclude_none=True)
    conditions = [each.model_dump(exclude={"name"}, exclude_none=True) for each in run.conditions]
    text = json.dumps([graph, config, conditions], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:20]
