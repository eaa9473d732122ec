"""Runs the README's examples as they stand, with only the port changed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from steadygraph.cli.example import run_example
from steadygraph.ingest.example import generate_example
from tests.support.servers import program
from tests.support.service import Process, free_port, until

ROOT = Path(__file__).parents[2]


def blocks(language, url):
    text = (ROOT / "README.md").read_text().replace("http://127.0.0.1:8000", url)
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))


def run(command, folder, url):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "STEADYGRAPH_URL": url}
    ended = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def test_the_shell_examples(service, tmp_path):
    program("curl")
    script = blocks("bash", service.url)
    printed = run(["bash", "-euo", "pipefail", "-c", script], tmp_path, service.url)
    assert '"anomaly_score":' in printed
    planted = set(generate_example().planted)
    for rows in (
        pl.read_csv(tmp_path / "results.csv"),
        pl.read_parquet(tmp_path / "nodes.parquet"),
    ):
        assert rows.height == 1500
        assert len(planted & set(rows.top_k(10, by="anomaly_score")["id"])) >= 7


def test_the_python_example(service, tmp_path):
    generate_example().write(tmp_path)
    printed = run([sys.executable, "-c", blocks("python", service.url)], tmp_path, service.url)
    assert float(re.search(r"test accuracy ([\d.]+)", printed)[1]) > 0.8
    assert "balance is 9,000,000" in printed


def test_serving_the_example_as_make_run_does(tmp_path):
    port, data = free_port(), tmp_path / "data"
    command = ["serve", "--example", "--workers", 0, "--port", port, "--data-dir", data]
    with Process(command, tmp_path / "serve.log") as serve:
        until(lambda: "Training." in serve.log() or serve.process.poll() is not None)
    assert "1,500 nodes" in serve.log()


def test_the_greeting_shows_an_earlier_job_on_the_example(service, example_job, capsys):
    run_example(service.url, None)
    printed = capsys.readouterr().out
    assert "Training." not in printed
    assert f"Dashboard: {service.url}" in printed
    assert float(re.search(r"Test accuracy: ([\d.]+)", printed)[1]) > 0.8
    assert sum(node in printed for node in generate_example().planted) >= 7


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_between_pages_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
