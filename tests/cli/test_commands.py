import json
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import httpx
import polars as pl
import pytest

from steadygraph.cli import embedded
from steadygraph.cli.findings import show_result
from steadygraph.cli.main import main
from steadygraph.client import Client
from steadygraph.errors import InvalidInputError
from steadygraph.schemas.results import JobResult
from steadygraph.schemas.review import Estimates
from tests.support.http import two_rings
from tests.support.service import ENDLESS, Process, Service, until

MARKUP = "[red]x\x1b[2J"


@pytest.fixture
def command(service, monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("STEADYGRAPH_URL", service.url)
    # The README's test starts the service that `run` brings along.
    monkeypatch.setattr(embedded, "embedded_service", lambda *_, **__: nullcontext(service.url))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    (tmp_path / "graph.json").write_text(json.dumps(two_rings([MARKUP])))

    def run(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["steadygraph", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == code, printed.err
        if "--json" in arguments:
            return json.loads(printed.out)
        return printed.err if code else printed.out

    return run


@pytest.fixture
def graph_id(command):
    return command("upload", "graph.json", "--json")["id"]


def test_from_a_file_to_an_export(command, graph_id):
    job = command("train", graph_id, "--model", "dgnn", "-p", "epochs=7", "--json")
    assert job["result"]["timing"]["epochs"] == 7
    assert job["id"] in command("jobs", "--graph", graph_id)
    first, *_ = command("result", job["id"], "--json").items()
    assert first == ("estimates", command("estimates", job["id"], "--json"))
    assert (job["estimates"]["basis"], job["estimates"]["positives_left"]["high"]) == ("model", 0)
    scores = [
        row["anomaly_score"] for row in command("anomalies", job["id"], "--top", "4", "--json")
    ]
    command("export", job["id"], "rows.csv")
    assert scores == pl.read_csv("rows.csv")["anomaly_score"].sort(descending=True)[:4].to_list()
    command("export", job["id"], "some.csv", "--sort=-risk", "-f", "split=train")
    some = pl.read_csv("some.csv")
    assert (set(some["split"]), some["risk"].is_sorted(descending=True)) == ({"train"}, True)
    assert "accuracy" in command("predict", job["model_id"], graph_id)


def test_a_users_text_is_neither_markup_nor_a_control_code(command, graph_id):
    table = command("anomalies", command("detect", graph_id, "--json")["id"])
    assert "[red]x\\x1b[2J" in table
    assert "\x1b" not in table


def test_a_job_can_be_left_running_and_cancelled(command, idle, monkeypatch):
    monkeypatch.setenv("STEADYGRAPH_URL", idle.url)
    job = command("train", command("upload", "graph.json", "--json")["id"], "--no-wait", "--json")
    assert command("cancel", job["id"], "--json")["status"] == "cancelled"


def test_exit_codes_tell_failures_apart(command, graph_id):
    diverging = ("--model", "gcn", "-p", "learning_rate=1e30")
    assert "learning_rate" in command("train", graph_id, *diverging, code=1)
    assert "epoch" in command("train", graph_id, "-p", "epoch=3", code=2)
    assert "NAME=VALUE" in command("train", graph_id, "-p", "epochs", code=2)
    assert "TEXT_MODELS" in command("train", graph_id, "--text-model", "/some/folder", code=2)
    assert "j_none" in command("anomalies", "j_none", code=2)
    assert "No answer" in command("jobs", "--url", "http://127.0.0.1:1", code=3)


def test_files_are_not_overwritten(command, tmp_path):
    command("example")
    assert "already exists" in command("example", code=2)
    assert "overwrite" in command("run", "nodes.csv", "edges.csv", "-o", "nodes.csv", code=2)


@pytest.mark.parametrize("writer", ["run", "queue", "export"])
def test_typed_verdicts_are_never_overwritten(command, quick_job, tmp_path, writer):
    arguments = {
        "run": ("run", "graph.json", "--model", "mlp", "-p", "epochs=1"),
        "queue": ("queue", quick_job["id"], "--output", "results.csv"),
        "export": ("export", quick_job["id"], "results.csv"),
    }[writer]
    file = tmp_path / "results.csv"
    command("export", quick_job["id"], "results.csv", "-f", "split=test")
    command(*arguments)
    assert list(tmp_path.glob("*.csv")) == [file]
    file.write_text(typed := file.read_text() + "n1,fraud\n")
    assert "was changed after" in command(*arguments, code=2)
    assert file.read_text() == typed


def test_a_file_of_unknown_origin_is_kept_beside_the_new_one(command, quick_job, tmp_path):
    (tmp_path / "queue.csv").write_text("typed")
    (tmp_path / "queue.1.csv").write_text("earlier")
    command("export", "j_none", "queue.csv", code=2)
    command("export", quick_job["id"], "queue.csv")
    kept = {file.name: file.read_text() for file in tmp_path.glob("queue.*.csv")}
    assert kept == {"queue.1.csv": "earlier", "queue.2.csv": "typed"}
    assert pl.read_csv("queue.csv").height == 60


def test_the_service_of_run_answers_nobody_else_and_its_folder_is_private(tmp_path):
    data = tmp_path / "data"
    with embedded.embedded_service(data, workers=0) as url, Client(url) as client:
        assert client.graphs() == []
        assert httpx.get(f"{url}/v1/graphs", trust_env=False).status_code == 401
        assert [path for path in (data, *data.rglob("*")) if path.stat().st_mode & 0o077] == []


def test_a_backup_of_a_service_at_work_serves_the_same(service, quick_job, tmp_path):
    busy = service.submit(quick_job["graph_id"], **ENDLESS)
    try:
        until(lambda: service.job(busy)["progress"]["epoch"])
        with Process(
            ["backup", tmp_path / "data"], tmp_path / "log", data_dir=service.data_dir
        ) as run:
            assert run.process.wait() == 0, run.log()
    finally:
        service.cancel(busy)
    for folder in (service.data_dir, tmp_path / "data"):
        assert [
            path for path in (folder, *folder.glob("*/*/*")) if path.stat().st_mode & 0o077
        ] == []
    with Service(tmp_path, workers=0) as restored:
        assert restored.nodes(quick_job) == service.nodes(quick_job)


def test_the_summary_says_what_is_sought_and_left_out_without_a_warning(capsys):
    result = {
        "kind": "train",
        "timing": {"train_seconds": 1.0, "device": "cpu"},
        "positive_class": "mule",
        "positive_class_reason": "Its name says so.",
        "left_out": [{"table": "nodes", "name": "status", "reason": "Only mules have it."}],
        "bias_report": {
            **{"summary": "", "biased": True, "labelled": 9, "effective_sample_size": 4},
            **{"how_chosen": "By amount.", "blind_spot": "Not the small ones."},
        },
    }
    estimates = {
        **{"basis": "model", "population": 900, "batches": 0, "reviewed": 0},
        "positive_class": "mule",
        "positives_left": {"estimate": 90, "low": 45, "high": 180},
        "base_rate": {"estimate": 0.1, "low": 0.05, "high": 0.2},
        "warnings": [{"code": "wide_interval", "message": "Draw a batch."}],
    }
    show_result(JobResult.model_validate(result), Estimates.model_validate(estimates))
    printed = capsys.readouterr()
    for part in ("'mule'. Its name says so.", "'status'. Only mules have it.", "90 (45 to 180)"):
        assert part in printed.out
    assert printed.out.endswith("By amount.\n  Not the small ones.\n  Draw a batch.\n")
    assert not printed.err


def test_a_table_of_payments_is_uploaded_and_appended(command, client, tmp_path):
    rows = [f"p{n},c{n % 5},m{n % 3},{n}.50,{int(n == 3)},{int(n == 4)}\n" for n in range(12)]
    for name, part in (("a.csv", rows[:9]), ("b.csv", rows[7:])):
        (tmp_path / name).write_text("id,card,shop,amount,fraud,chargeback\n" + "".join(part))
    with pytest.raises(InvalidInputError) as refused:
        client.upload(pl.read_csv("a.csv"))
    assert refused.value.fields["candidates"] == ["fraud", "chargeback"]
    printed = command("upload", "a.csv", "--label-column", "fraud")
    assert "9 payments" in printed
    assert "entities  card (5), shop (3)" in printed
    assert "12 payments" in command("append", printed.split()[1].rstrip(":"), "b.csv")


def test_run_scores_a_graph_without_labels(command, tmp_path):
    (tmp_path / "edges.txt").write_text("".join(f"{at} {(at + 1) % 9}\n" for at in range(9)))
    printed = command("run", "edges.txt", "-o", "out.jsonl", "--json")
    assert printed["result"]["kind"] == "detect"
    assert pl.read_ndjson("out.jsonl")["anomaly_score"].is_between(0, 1).sum() == 9


def test_run_ranks_the_test_nodes_where_no_label_is_missing(command, tmp_path):
    (tmp_path / "paid.csv").write_text(
        "source,target\n" + "".join(f"n{at},n{(at + 2) % 40}\n" for at in range(40))
    )
    rows = "".join(f"n{at},{'bad' if at % 4 else 'good'}\n" for at in range(40))
    (tmp_path / "all.csv").write_text(f"id,label\n{rows}")
    assert "put --labels before it" in command("run", "paid.csv", "all.csv", code=2)
    flags = ("--labels", "all.csv", "--model", "trees", "--positive-class", "bad")
    printed = command("run", "paid.csv", *flags)
    assert "AUPRC of bad" in printed
    assert "Test nodes by their risk of class 'bad' (base rate 75.00%" in printed


def test_graphs_and_models_are_listed_named_and_deleted(command):
    graph = command("upload", "graph.json", "--quiet").strip()
    job = command("train", graph, "--model", "gcn", "-p", "epochs=2", "--json")
    command("name-graph", graph, MARKUP[:6])
    command("name-model", job["model_id"], "short-lived")
    assert MARKUP[:6] in command("graphs")
    assert graph in command("versions", graph)
    assert "short-lived" in command("models")
    assert "short-lived" in command("delete-graph", graph, code=2)
    assert "force" in command("delete-model", "short-lived", code=2)
    command("delete-model", "short-lived", "--force")
    decide = ("verdict", graph, "n1", "--label", "left", "--by", "Ana", "--replaces", "null")
    command(*decide)
    assert "Ana decided 'left'" in command(*decide, code=2)
    command("withdraw", graph, "n1", "--replaces", "left")
    assert "Ana" in command("verdicts", graph, "--output", "log.csv")
    assert pl.read_csv("log.csv")["label"].to_list() == ["left", "withdrawn"]
    assert "No such node" in command("queue", job["id"])
    command("delete-job", job["id"])
    command("detect", graph)
    command("delete-graph", graph, "--cascade")
    assert graph not in command("graphs")


def test_what_windows_cannot_run_says_so(command, monkeypatch):
    monkeypatch.setattr(
        "steadygraph.cli.main.sys", SimpleNamespace(platform="win32", exit=sys.exit)
    )
    assert "WSL" in command("serve", code=2)
