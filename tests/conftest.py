import gc
import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Many processes share the cores, so a thread that spins while it waits only slows the others.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

pytest_plugins = ["tests.support.service"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The long files of real services go first, so that neither core idles at the end."""
    items.sort(key=lambda item: not item.nodeid.startswith(("tests/workers/", "tests/e2e/")))


def pytest_collection_finish():
    """Spares every later collection a walk over all the imported libraries."""
    gc.freeze()


@pytest.fixture(autouse=True)
def seeded_torch():
    """A module that a test makes starts from the same weights, whichever tests ran before."""
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(0)


@pytest.fixture(scope="session")
def real_data():
    """The folder of public graphs, which are not part of the repository."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("TEST_DATA_DIR", default))
    if not folder.is_dir():
        pytest.skip("the public graphs are missing; set TEST_DATA_DIR")
    return folder
