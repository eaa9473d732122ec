"""python -m benchmarks.biased --data DIR [--peer trees.py] [--only selection dgnn time spoiled]"""

import argparse
import runpy
from functools import partial
from pathlib import Path

from benchmarks.biased import dgnn, selection, spoiled, time

PARTS = ["selection", "dgnn", "time", "spoiled"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--peer", help="the tree script's path")
    parser.add_argument("--only", nargs="*", default=PARTS, choices=PARTS)
    some = parser.add_argument_group("of selection")
    some.add_argument("--seeds", type=int, default=5)
    some.add_argument("--effort", default="balanced")
    some.add_argument("--graphs", nargs="*", default=selection.GRAPHS)
    some.add_argument("--schemes", nargs="*", default=selection.SCHEMES, choices=selection.SCHEMES)
    options = parser.parse_args()
    chosen = {name: getattr(options, name) for name in ("graphs", "schemes", "seeds", "effort")}
    reports = {
        "selection": partial(selection.report, **chosen),
        "dgnn": partial(dgnn.report),
        "time": partial(time.report),
        "spoiled": partial(spoiled.report),
    }
    script = runpy.run_path(options.peer) if options.peer else None
    for part in options.only:
        print(f"\n{part}\n{reports[part](options.data, script)}", flush=True)


if __name__ == "__main__":
    main()
