import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.service import FINAL, QUICK

CHECKS = (
    "not_a_server_error,status_code_conformance,"
    "content_type_conformance,response_schema_conformance"
)

# Real ids let generated requests reach the routes' logic instead of ending at 404.
CONFIG = """
[[operations]]
include-method = "GET"
parameters = {{ "path.job_id" = "{id}", "path.graph_id" = "{graph_id}", "query.wait" = 0, "path.model_id" = "{model_id}" }}

[[operations]]
include-operation-id = "predict_online"
parameters = {{ "path.model_id" = "{model_id}" }}

[[operations]]
include-operation-id = ["append_to_graph", "add_verdicts", "name_graph"]
parameters = {{ "path.graph_id" = "{spare}" }}

# Left to itself, Schemathesis would find the ids of other tests' fixtures, and delete them.
[[operations]]
include-operation-id = ["delete_graph", "delete_job", "delete_model", "name_model"]
parameters = {{ "path.job_id" = "{doomed[id]}", "path.graph_id" = "{doomed[graph_id]}", "path.model_id" = "{doomed[model_id]}" }}
"""  # noqa: E501


@pytest.mark.slow
def test_generated_requests_meet_no_server_error_and_no_schema_violation(
    service, accounts_job, tmp_path
):
    spare, doomed = service.upload()["id"], service.run(service.upload(), **QUICK)
    (tmp_path / "schemathesis.toml").write_text(
        CONFIG.format(**accounts_job, spare=spare, doomed=doomed)
    )
    run = subprocess.run(
        [
            Path(sys.executable).with_name("schemathesis"),
            *("run", f"{service.url}/openapi.json", "--checks", CHECKS, "--seed", "0"),
            *("--phases", os.environ.get("SCHEMATHESIS_PHASES", "examples,fuzzing")),
            *("--max-examples", os.environ.get("SCHEMATHESIS_EXAMPLES", "4")),
            *("--suppress-health-check", "all", "--request-timeout", "120", "--no-color"),
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    for job in service.get("/v1/jobs", limit=10_000)["items"]:
        if job["status"] not in FINAL:
            service.http.post(f"/v1/jobs/{job['id']}/cancel")
    assert service.get(f"/v1/models/{accounts_job['model_id']}")["job_id"] == accounts_job["id"]
    assert run.returncode == 0, run.stdout[-8000:] + run.stderr[-2000:]
