"""What prose adds on cora-text: as words, and as the vectors of a sentence model."""

import argparse
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks.report import hardware, table
from steadygraph.cli.embedded import embedded_service
from steadygraph.client import Client
from steadygraph.config.params import required

_TITLE_WORDS = 8


def measure(client: Client, folder: Path, arguments: argparse.Namespace) -> Iterator[list[str]]:
    nodes, edges = pl.read_csv(folder / "nodes.csv.gz"), folder / "edges.csv.gz"
    opening = pl.col("abstract").str.split(" ").list.head(_TITLE_WORDS).list.join(" ")
    texts = {
        "None": nodes.drop("abstract"),
        f"First {_TITLE_WORDS} words": nodes.with_columns(opening),
        "Whole abstract": nodes,
    }
    for name, papers in texts.items():
        graph = client.upload(papers, edges)
        embeds = arguments.text_model and "abstract" in papers.columns
        for text_model in (None, arguments.text_model) if embeds else (None,):
            config = {"text_model": text_model, "model": arguments.model}
            results = [
                client.result(client.train(graph, seed=seed, **config))
                for seed in range(arguments.seeds)
            ]
            metrics = [required(result.metrics) for result in results]
            yield [
                name,
                text_model or "",
                f"{statistics.mean(required(scored.val).accuracy for scored in metrics):.3f}",
                f"{statistics.mean(required(scored.test).accuracy for scored in metrics):.3f}",
                f"{statistics.median(result.timing.train_seconds for result in results):.0f}",
            ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.text", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds field/")
    parser.add_argument("--text-model", help="a hub id or a folder; needs the text extra")
    parser.add_argument("--model", default="auto")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    allowed = [arguments.text_model] if arguments.text_model else []
    with (
        tempfile.TemporaryDirectory() as folder,
        embedded_service(Path(folder), text_models=allowed) as url,
        Client(url) as client,
    ):
        rows = list(measure(client, arguments.data / "field" / "cora-text", arguments))
    print(f"{hardware()}\n")
    print(table(["Text", "text_model", "Validation", "Test", "Seconds"], rows))


if __name__ == "__main__":
    main()
