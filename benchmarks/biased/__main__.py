"""python -m benchmarks.biased --data DIR [--peer trees.py] [--seeds 5] [--only selection ...]"""

import argparse
import json
import runpy
from pathlib import Path

import pandas as pd

from benchmarks.biased import selection

SCHEMES = ["random", *selection.BIASED, "smooth", "positives"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--peer", help="the tree script's path")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--effort", default="balanced")
    parser.add_argument("--only", nargs="*", default=["selection"])
    parser.add_argument("--graphs", nargs="*", default=selection.GRAPHS)
    parser.add_argument("--schemes", nargs="*", default=SCHEMES, choices=SCHEMES)
    options = parser.parse_args()
    script = options.peer and runpy.run_path(options.peer)
    if "selection" in options.only:
        rows = []
        for row in selection.trials(
            options.data, script, options.graphs, options.schemes, options.seeds, options.effort
        ):
            rows.append(row)
            print(json.dumps(row, default=float), flush=True)
        print(selection.summary(pd.DataFrame(rows)).round(3).to_string())


if __name__ == "__main__":
    main()
