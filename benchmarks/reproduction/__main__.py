"""Run what is still missing, then write reproduction.md and its plots in benchmarks/out."""

import argparse
import itertools
from pathlib import Path

from benchmarks.datasets import load
from benchmarks.report import OUT
from benchmarks.reproduction.journal import Journal
from benchmarks.reproduction.page import write_page
from benchmarks.reproduction.studies import Study, by_part
from steadygraph.models.experiments.scenario import Scenario
from steadygraph.models.jobs.experiment import execute_in
from steadygraph.models.training.runtime import Runtime


def run_study(study: Study, journal: Journal, data: Path | None, seeds: int) -> None:
    wanted = [run for run in study.config.runs() if run.seed < seeds]
    missing = [run for run in wanted if not journal.find(study.graph, run)]
    if not missing:
        return
    graph = load(study.graph, data)
    groups = itertools.groupby(missing, lambda run: (run.seed, run.conditions[0]))
    for (seed, condition), runs in groups:
        scenario = Scenario(graph, condition, seed, study.config.inductive)
        for run in runs:
            if not journal.find(study.graph, run):  # A grid may repeat an earlier row.
                journal.add(study.graph, run, execute_in(scenario, run, Runtime()))
                print(f"{study.graph}, seed {seed}, {condition.title}: {run.name}", flush=True)


def main() -> None:
    parts = by_part()
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reproduction", description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of NPZ graphs; NELL needs one")
    parser.add_argument(
        "--only", nargs="*", choices=parts, help="run just these parts; none just writes the page"
    )
    parser.add_argument("--seeds", type=int, default=10, help="run at most this many seeds")
    arguments = parser.parse_args()
    journal = Journal(OUT / "reproduction.log")
    for part in parts if arguments.only is None else arguments.only:
        if part == "nell" and arguments.data is None:
            print("NELL is left out: pass --data with a folder that holds nell.npz")
            continue
        for study in parts[part]:
            run_study(study, journal, arguments.data, arguments.seeds)
    write_page(journal, OUT)


if __name__ == "__main__":
    main()
