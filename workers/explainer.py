"""A predictor process for explanations, which gives way to the ones that score."""

import os

from steadygraph.workers import predictor


def main() -> None:
    os.nice(5)
    predictor.main()
