"""Runs the examples of the README and the walkthroughs as they stand, but for the port."""

import os
import re
import subprocess
import sys
from pathlib import Path

import networkx as nx
import polars as pl
import pytest

from steadygraph.cli.example import run_example
from steadygraph.ingest.example import generate_example
from tests.support.servers import program
from tests.support.service import Process, free_port, until

ROOT = Path(__file__).parents[2]
EXAMPLE = generate_example()


def blocks(language, url, page="README.md"):
    text = (ROOT / page).read_text().replace("http://127.0.0.1:8000", url)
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
    assert '"contributions":' in printed
    assert "entities  card (1,500), merchant (200), device" in printed
    assert printed.index("of class '1' are left to find") < printed.index("AUPRC")
    rows, payments = pl.read_csv(tmp_path / "results.csv"), EXAMPLE.payments
    assert rows.height == payments.height
    queue = rows.filter(pl.col("label").is_null()).sort("risk", descending=True).head(20)
    # The generator numbers the devices of fraudsters from 3000.
    assert (queue["device"] >= "dev-3000").sum() >= 16
    assert re.search(r"pay-\d+ .* yes +\w", printed)


def test_the_python_example(service, tmp_path, monkeypatch, capsys):
    EXAMPLE.write(tmp_path)
    monkeypatch.chdir(tmp_path)
    exec(blocks("python", service.url), {})
    printed = capsys.readouterr().out
    assert float(re.search(r"test accuracy ([\d.]+)", printed)[1]) > 0.8
    assert "balance is 9,000,000" in printed


def test_a_week_of_review(service, client, tmp_path):
    script = blocks("bash", service.url, "docs/accounts.md") + 'echo "$JOB $AGAIN"'
    printed = run(["bash", "-euo", "pipefail", "-c", script], tmp_path, service.url)
    assert pl.read_csv(tmp_path / "queue.csv")["id"].is_in(EXAMPLE.mules).sum() >= 25
    assert "acct-1139" in nx.read_graphml(tmp_path / "ring.graphml")
    for shown in ("Path to a known one: acct-1139", "ring-3", "(withdrawn)", "10 left to review"):
        assert shown in printed

    monday, friday = map(client.job, printed.split()[-2:])
    assert (monday.config.verdicts, friday.config.verdicts) == (0, 6)
    rows = client.graph(friday.graph_id).profile.edge_rows
    assert rows == EXAMPLE.edges.height + EXAMPLE.new_edges.height
    waiting = set(client.queue(friday, limit=None, explain=False)["id"])
    assert {"acct-1139", "acct-0363", "acct-0103"} & waiting == {"acct-0103"}
    before, after = (set(client.nodes(job, split="test")["id"]) for job in (monday, friday))
    assert after == before != set()


def test_a_stream_from_a_table_to_a_promoted_model(service, client, tmp_path):
    script = blocks("bash", service.url, "docs/streams.md")
    printed = run(["bash", "-euo", "pipefail", "-c", script], tmp_path, service.url)
    burst = client.decisions("cards", limit=8)
    assert burst["id"].to_list() == [f"test-{number}" for number in range(1, 9)]
    assert burst["alert"].to_list()[-4:] == [True] * 4
    assert burst["risk"][-4:].min() > burst["risk"][0]
    assert "Promoted. The new model is no worse" in printed
    first, promoted = client.stream_history("cards")
    assert first.model_id != promoted.model_id == client.stream("cards").model_id
    client.delete_stream("cards", cascade=True)


def test_serving_the_example_as_make_run_does(tmp_path):
    port, data = free_port(), tmp_path / "data"
    command = ["serve", "--example", "--workers", 0, "--port", port, "--data-dir", data]
    with Process(command, tmp_path / "serve.log") as serve:
        until(lambda: "Training." in serve.log() or serve.process.poll() is not None)
    assert "1,500 nodes" in serve.log()


def test_the_greeting_shows_an_earlier_job_on_the_example(service, capsys):
    graph = service.http.post("/v1/graphs/example").json()
    service.run(graph, effort="fast", positive_class="mule")
    run_example(service.url, None)
    printed = capsys.readouterr().out
    assert "Training." not in printed
    assert f"Dashboard: {service.url}" in printed
    assert float(re.search(r"Test accuracy: ([\d.]+)", printed)[1]) > 0.8
    queue, abnormal = printed.split("The most abnormal nodes")
    assert sum(node in queue for node in EXAMPLE.mules) == 5
    assert sum(node in abnormal for node in EXAMPLE.planted) >= 4


@pytest.mark.parametrize(
    "page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda page: page.name
)
def test_links_between_pages_lead_somewhere(page):
    def leads_somewhere(name, section):
        target = page.parent / name if name else page
        return target.exists() and (not section or section in sections_of(target))

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    assert [link for link in links if not leads_somewhere(*link)] == []


def sections_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
