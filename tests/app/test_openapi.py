import subprocess
import sys

import pytest
from jsonschema_rs import validator_for

from steadygraph.app.main import create_app
from steadygraph.config.job import JobConfig
from steadygraph.settings import Settings


@pytest.fixture(scope="module")
def document():
    return create_app(Settings()).openapi()


def operations(document):
    for path, methods in document["paths"].items():
        yield from ((f"{method} {path}", operation) for method, operation in methods.items())


def contents(operation):
    for message in (operation.get("requestBody", {}), *operation["responses"].values()):
        yield from message.get("content", {}).items()


def test_every_field_is_described_with_an_example(document):
    lacking = [
        f"{name}.{field}"
        for name, schema in document["components"]["schemas"].items()
        for field, details in schema.get("properties", {}).items()
        if not (details.get("description") and details.get("examples"))
    ]
    assert not lacking


def test_every_route_and_option_is_described(document):
    for name, operation in operations(document):
        assert operation["description"], name
        for parameter in operation.get("parameters", []):
            assert parameter.get("description"), (name, parameter)
            assert parameter["schema"].get("examples"), (name, parameter)


def test_every_json_body_has_an_example_that_fits_its_schema(document):
    for name, operation in operations(document):
        for media_type, content in contents(operation):
            if media_type.endswith(("/json", "+json")):
                examples = [entry["value"] for entry in content.get("examples", {}).values()]
                validator = validator_for(
                    content["schema"] | {"components": document["components"]}
                )
                for example in examples or [content["example"]]:
                    assert [str(error) for error in validator.iter_errors(example)] == [], name


def test_the_example_jobs_are_accepted(document):
    body = document["paths"]["/v1/jobs"]["post"]["requestBody"]["content"]["application/json"]
    assert body["schema"]["$ref"].rpartition("/")[2] in document["components"]["schemas"]
    kinds = {JobConfig(**example["value"]).resolved().kind for example in body["examples"].values()}
    assert kinds == {"train", "detect", "predict", "experiment"}


def test_torch_is_not_imported():
    modules = "steadygraph.app.main, steadygraph.client, steadygraph.cli.main"
    check = f"import sys, {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-P", "-c", check], check=False).returncode == 0
