"""docker-compose.yml, as Compose itself reads it. No container engine is needed."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

import httpx
import pytest

from steadygraph.settings import Settings
from tests.support.servers import Postgres, Redis, program
from tests.support.service import QUICK, Process, Service

ROOT = Path(__file__).parents[2]
SECRETS = {
    "POSTGRES_PASSWORD": "p@ss/word#1",
    "REDIS_PASSWORD": "redis0password",
    "STEADYGRAPH_API_KEYS": "the-full-key",
}


def compose_config(secrets, env_file=os.devnull):
    command = [program("docker-compose"), "--env-file", env_file, "--profile", "gpu"]
    return subprocess.run(
        [*command, "config", "--format", "json"],
        cwd=ROOT,
        env={"PATH": os.environ["PATH"], **secrets},
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def services():
    config = compose_config(SECRETS)
    assert config.returncode == 0, config.stderr
    return json.loads(config.stdout)["services"]


@pytest.mark.parametrize("name", SECRETS)
def test_no_secret_has_a_default(name):
    config = compose_config({key: value for key, value in SECRETS.items() if key != name})
    assert config.returncode != 0
    assert name in config.stderr


def test_only_the_api_is_published_and_everything_restarts(services):
    assert [name for name, service in services.items() if "ports" in service] == ["api"]
    assert [port["host_ip"] for port in services["api"]["ports"]] == ["127.0.0.1"]
    assert {service["restart"] for service in services.values()} == {"unless-stopped"}
    assert services["gpu-worker"]["profiles"] == ["gpu"]
    assert services["gpu-worker"]["environment"] == services["worker"]["environment"]


def test_the_address_and_the_cuda_build_can_be_chosen():
    chosen = {"API_HOST": "10.0.0.5", "CUDA_BUILD": "cu126"}
    services = json.loads(compose_config(SECRETS | chosen).stdout)["services"]
    assert services["api"]["ports"][0]["host_ip"] == "10.0.0.5"
    assert services["gpu-worker"]["build"]["args"] == {"ACCELERATOR": "cu126"}


def test_every_setting_in_the_env_file_arrives_and_so_does_the_number_of_workers(tmp_path):
    """A new setting fails here until docker-compose.yml names it."""
    given = {f"STEADYGRAPH_{name.upper()}": f"my-{name}" for name in Settings.model_fields}
    lines = [f"{name}={value}\n" for name, value in (given | {"WORKERS": 3}).items()]
    (tmp_path / ".env").write_text("".join(lines))
    passwords = {name: value for name, value in SECRETS.items() if name not in given}
    services = json.loads(compose_config(passwords, tmp_path / ".env").stdout)["services"]
    assert given.items() - services["api"]["environment"].items() == set()
    withheld = given.items() - services["worker"]["environment"].items()
    assert {value.removeprefix("my-") for _, value in withheld} == {
        "api_keys", "read_keys", "allow_open_access", "allowed_hosts", "cors_origins",
        "webhook_hosts", "webhook_secret",
    }  # fmt: skip
    assert services["worker"]["deploy"]["replicas"] == 3


def test_its_commands_and_environment_run_a_job_as_plain_processes(services, tmp_path):
    database = services["postgres"]["environment"]
    with contextlib.ExitStack() as running:
        start = running.enter_context
        postgres = start(Postgres(database["POSTGRES_USER"], database["POSTGRES_PASSWORD"]))
        postgres.execute(f"CREATE DATABASE {database['POSTGRES_DB']}")
        redis = start(Redis(services["redis"]["command"][1:], SECRETS["REDIS_PASSWORD"]))
        api = Service(tmp_path / "api", command="api", api_keys=SECRETS["STEADYGRAPH_API_KEYS"])
        worker = Process([], tmp_path / "worker.log", data_dir=tmp_path / "worker")
        # What the container network and volumes would provide.
        places = {
            "postgres:5432": f"127.0.0.1:{postgres.port}",
            "redis:6379": f"127.0.0.1:{redis.port}",
            "/files": str(tmp_path / "files"),
            "0.0.0.0": "127.0.0.1",
            "8000": str(api.http.base_url.port),
        }
        for process, service in ((worker, services["worker"]), (api, services["api"])):
            process.arguments = [places.get(word, word) for word in service["command"]]
            places["/data"] = process.environment["STEADYGRAPH_DATA_DIR"]
            given = service["environment"].items()
            process.environment |= {name: moved(value, places) for name, value in given if value}
            start(process)

        assert len(api.nodes(api.run(api.upload(), **QUICK))) == 60
        assert httpx.get(f"{api.url}/v1/jobs", trust_env=False).status_code == 401
        assert redis.client().config_get("appendonly") == {"appendonly": "yes"}
        assert list(tmp_path.glob("*/*.db")) == list(tmp_path.glob("*/*/*.db")) == []
    assert not any(secret in api.log() + worker.log() for secret in SECRETS.values())


def moved(value, places):
    old = next((old for old in places if old in value), None)
    return value.replace(old, places[old]) if old else value
