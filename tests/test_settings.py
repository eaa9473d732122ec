import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from steadygraph.errors import InvalidInputError
from steadygraph.settings import Settings

SECRETS = {
    "api_keys": "full-secret, second-secret",
    "read_keys": "read-secret",
    "database_url": "postgresql://user:database-secret@localhost/name",
    "webhook_secret": "whsec_" + "c2VjcmV0" * 4,
    "s3_access_key": "name",
    "s3_secret_key": "storage-secret",
}


def test_a_child_arrives_at_the_same_settings(monkeypatch):
    settings = Settings(**SECRETS, max_nodes=7, lease_seconds=0.5, allow_open_access=True)
    monkeypatch.setenv("STEADYGRAPH_BROKER_URL", "redis://localhost")
    monkeypatch.setattr(os, "environ", settings.environment())
    assert Settings.load().model_dump() == settings.model_dump()
    assert settings.api_keys == ("full-secret", "second-secret")
    assert settings.limits.max_nodes == 7


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("LEASE_SECONDS", "0"),
        ("LEASE_SECONDS", "nan"),
        ("DATABASE_URL", "mysql://user:secret@localhost/name"),
        ("DATABASE_URL", "postgresql://user:secret@localhost:port/name"),
        ("BROKER_URL", "amqp://user:secret@localhost"),
        ("BROKER_URL", "redis://:sec/ret@localhost"),
        ("STORAGE_URL", "ftp://user:secret@localhost"),
        ("S3_SECRET_KEY", "secret"),
        ("WEBHOOK_SECRET", "a secret!"),
        ("WEBHOOK_SECRET", "whsec_c2VjcmV0"),
        ("WEBHOOK_HOSTS", "https://localhost/secret"),
        ("WEBHOOK_HOSTS", "localhost"),
    ],
)
def test_a_bad_setting_is_named_and_its_value_is_not(monkeypatch, name, value):
    monkeypatch.setenv(f"STEADYGRAPH_{name}", value)
    with pytest.raises(InvalidInputError, match=f"STEADYGRAPH_{name}") as caught:
        Settings.load()
    assert "sec" not in caught.value.detail.replace("whsec_", "")


@pytest.mark.parametrize("log_format", ["json", "text"])
def test_no_secret_reaches_a_log(log_format):
    script = """
import logging, os
from steadygraph.logs import configure_logging, log_context
from steadygraph.settings import Settings
configure_logging(Settings(), "api")
everything = repr(Settings()) + " ".join(v for k, v in os.environ.items() if "STEADYGRAPH" in k)
with log_context(job_id="j_1"):
    logging.error(everything, extra={"field": everything}, exc_info=ValueError(everything))
"""
    environment = Settings(**SECRETS, log_format=log_format).environment()
    log = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True
    ).stderr
    assert b"-secret" not in log
    assert b"c2VjcmV0" not in log
    assert log.count(b"user:***@localhost") == 3
    if log_format == "json":
        assert json.loads(log)["job_id"] == "j_1"


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[1] / "docs" / "operations.md").read_text()
    listed = set(re.findall(r"`([A-Z0-9_]+)`", manual))
    assert {name.upper() for name in Settings.model_fields} - listed == set()
