import sqlite3

import pytest
import torch
from typer import Exit

from steadygraph.cli import checks
from steadygraph.cli.doctor import doctor
from steadygraph.errors import InvalidInputError
from steadygraph.settings import Settings
from steadygraph.workers import devices
from tests.support.service import free_port


@pytest.fixture
def examine(capsys, monkeypatch):
    monkeypatch.setattr(checks, "configure_logging", lambda *_: None)  # It would outlast the test.

    def run(device, data_dir):
        with pytest.raises(Exit) as ended:
            doctor(device, data_dir)
        lines = capsys.readouterr().out.splitlines()
        failed = [line.split()[1] for line in lines if line.startswith("FAILED")]
        assert ended.value.exit_code == bool(failed)
        return failed, "\n".join(lines)

    return run


def test_a_sound_installation_passes_and_is_left_as_it_was(examine, tmp_path):
    failed, report = examine("cpu", tmp_path / "new" / "data")
    assert failed == [], report
    assert "times the CPU's speed" in report
    assert list(tmp_path.iterdir()) == []


def test_every_fault_is_named(examine, tmp_path, monkeypatch):
    with sqlite3.connect(tmp_path / "steadygraph.db") as database:
        database.execute("CREATE TABLE alembic_version AS SELECT '9999' AS version_num")
    (tmp_path / "files").write_text("not a folder")
    monkeypatch.setenv("STEADYGRAPH_BROKER_URL", f"redis://:hidden@127.0.0.1:{free_port()}")
    failed, report = examine("cuda:99", tmp_path)
    assert failed == ["database", "storage", "broker", "device"]
    assert "newer release" in report
    assert "hidden" not in report


def test_the_stores_of_a_cluster_are_reached(postgres, redis, tmp_path):
    urls = {"database_url": postgres.new_database(), "broker_url": redis.url}
    settings = Settings(data_dir=tmp_path, **urls)
    assert "the next start creates" in next(checks.database(settings))
    assert next(checks.broker(settings)) == "Redis answers"


@pytest.mark.skipif(torch.cuda.is_available(), reason="the GPU works")
def test_a_gpu_that_is_listed_but_cannot_run_is_passed_over(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert devices.choose_device("auto", slot=1) == "cpu"
    assert [record.device for record in caplog.records] == ["cuda:1", "cuda:0"]
    with pytest.raises(InvalidInputError, match="cannot run on cuda:1"):
        devices.choose_device("cuda:1", slot=0)
