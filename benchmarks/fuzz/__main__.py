"""Coverage-guided fuzzing of one parser: every input is read, or clearly refused.

pip install atheris
python -m benchmarks.fuzz readers --seconds 150 --findings DIR

The run goes on past a finding. It saves one input for each place that raised, and exits with 1.
A later run with the same DIR starts from what this one has learned.
"""

import argparse
import importlib
import os
import re
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING

import atheris

if TYPE_CHECKING:
    from benchmarks.fuzz.target import Target

TARGETS = ("readers", "verdicts", "trees", "bundles", "online")
SLOW_SECONDS = 5
READ, REFUSED = "read", "refused"


def prepared(name: str, folder: Path) -> "Target":
    root = Path(__file__).parents[2]
    # Numba cannot compile a function that counts its branches.
    compiled = [
        ".".join(("steadygraph", *path.relative_to(root).with_suffix("").parts))
        for path in (root / "models").rglob("*.py")
        if re.search(r"numba|ops\.jit", path.read_text())
    ]
    with atheris.instrument_imports(
        include=["steadygraph"], exclude=compiled, enable_loader_override=False
    ):
        target: Target = importlib.import_module(f"benchmarks.fuzz.{name}").prepare(folder)
    return target


def outcome(target: "Target", data: bytes) -> str:
    """READ, REFUSED, or the name of a finding."""
    from steadygraph.errors import ConflictError, InvalidInputError, TooLargeError

    start, name = time.process_time(), READ
    try:
        with tempfile.TemporaryDirectory() as folder:
            target.run(data, Path(folder))
    except (InvalidInputError, TooLargeError, ConflictError):
        name = REFUSED
    except BaseException as error:  # A panic in Polars is no Exception.
        frames = traceback.extract_tb(error.__traceback__)
        last = [at for at in frames if re.search(r"/(steadygraph|fuzz)/", at.filename)][-1]
        return f"{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}"
    return "slow" if time.process_time() - start > SLOW_SECONDS else name


def fuzz(target: "Target", findings: Path, seconds: float, seed: int) -> None:
    corpus = findings / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, each in enumerate(target.seeds):
        (corpus / f"seed-{number}").write_bytes(each)
        outcome(target, each)  # Kernels are compiled before the clock starts.
    counts: Counter[str] = Counter()
    deadline = time.process_time() + seconds

    def run(data: bytes) -> None:
        name = outcome(target, data) if data else REFUSED
        if name not in (READ, REFUSED, *counts):
            (findings / name).write_bytes(data)
        counts[name] += 1
        if time.process_time() > deadline:
            print(f"{counts.total():,} inputs: {dict(counts)}", flush=True)
            # libFuzzer takes any other way out for a crash.
            os._exit(bool(counts.keys() - {READ, REFUSED}))

    def mutate(data: bytes, longest: int, number: int) -> bytes:
        if target.mutate and number % 4:
            return target.mutate(data, Random(number))[:longest]
        return bytes(atheris.Mutate(data, longest))

    flags = [f"-seed={seed}", f"-artifact_prefix={findings}/", "-timeout=300", "-verbosity=0"]
    flags += ["-rss_limit_mb=3000", "-print_final_stats=1", "-reload=0"]
    atheris.Setup([sys.argv[0], str(corpus), *flags], run, custom_mutator=mutate)
    atheris.Fuzz()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=float, default=150, help="of CPU time")
    parser.add_argument("--findings", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--replay", action="store_true", help="show why each finding fails")
    options = parser.parse_args()
    findings = options.findings / options.target
    (findings / "fixtures").mkdir(parents=True, exist_ok=True)
    target = prepared(options.target, findings / "fixtures")
    if not options.replay:
        return fuzz(target, findings, options.seconds, options.seed)
    for path in sorted(filter(Path.is_file, findings.iterdir())):
        print(f"\n{path.name}: {path.read_bytes()!r:.1000}", flush=True)
        try:
            with tempfile.TemporaryDirectory() as folder:
                target.run(path.read_bytes(), Path(folder))
        except BaseException:
            traceback.print_exc(limit=-6, chain=False)
    return None


if __name__ == "__main__":
    main()
