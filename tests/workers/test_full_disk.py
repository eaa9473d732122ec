"""A disk that really fills: a small tmpfs, in a mount namespace that only the service sees."""

import contextlib
import subprocess
from pathlib import Path

import pytest

from tests.support.servers import program
from tests.support.service import QUICK, Service, small_graph

pytestmark = pytest.mark.faults

MOUNT = 'mount -t tmpfs -o size=16m tmpfs "$0" && exec "$@"'


@contextlib.contextmanager
def filled(folder):
    filler = folder / "filler"
    with pytest.raises(OSError, match="No space left"):
        filler.write_bytes(bytes(17 * 2**20))
    yield
    filler.unlink()


@pytest.fixture(params=["embedded", "cluster"])
def cramped(request, tmp_path):
    """Embedded, everything is on the small disk; in a cluster, the shared folder is."""
    disk = tmp_path / "disk"
    disk.mkdir()
    launcher = [program("unshare"), "--map-root-user", "--mount", "sh", "-c", MOUNT, disk]
    if subprocess.run([*launcher, "true"], capture_output=True).returncode:
        pytest.skip("this system does not let users mount a private tmpfs")
    settings = {"data_dir": disk}
    if request.param == "cluster":
        settings = {
            "database_url": request.getfixturevalue("postgres").new_database(),
            "broker_url": request.getfixturevalue("redis").url,
            "storage_url": disk,
        }
    service = Service(tmp_path, **settings)
    service.launcher = launcher
    with service:
        yield service, Path(f"/proc/{service.process.pid}/root{disk}")


def test_a_full_disk_is_named_loses_nothing_and_passes(cramped):
    service, disk = cramped
    graph = service.upload()
    done = service.run(graph, **QUICK)
    rows = service.nodes(done)
    with filled(disk):
        upload = service.http.post("/v1/graphs", json=small_graph(2000))
        assert (upload.status_code, upload.json()["code"]) == (507, "storage_full")
        assert str(disk.parent.name) not in upload.text
        assert service.nodes(done) == rows
        submission = service.http.post("/v1/jobs", json={"graph_id": graph["id"], **QUICK})
        assert submission.status_code in (202, 507)
        if not (disk / "steadygraph.db").exists():
            assert service.wait(submission.json())["error"]["code"] == "storage_full"
    # With the database on the full disk too, a job waits for room, or fails saying so.
    if submission.status_code == 202:
        job = service.wait(submission.json())
        assert job["status"] == "succeeded" or job["error"]["code"] == "storage_full"
    assert service.scores(service.run(graph, **QUICK)) == service.scores(done)
    succeeded = service.get("/v1/jobs", status="succeeded")["total"]
    assert service.get("/v1/graphs")["total"] == len(list(disk.glob("**/graphs/*"))) == 1
    assert service.get("/v1/models")["total"] == len(list(disk.glob("**/results/*"))) == succeeded
