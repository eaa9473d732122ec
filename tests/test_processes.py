import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from steadygraph.errors import (
    InvalidInputError,
    SteadygraphError,
    StorageFullError,
    UnavailableError,
)
from steadygraph.processes import Child, ChildDiedError, ChildPool
from tests.support.service import is_running, until

MODULE = "tests.support.obedient_child"
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}


@pytest.fixture
def child():
    child = Child(MODULE, ENVIRONMENT)
    yield child
    child.stop()


def test_any_text_and_size_crosses_both_ways_after_its_events(child):
    value = ["line\nbreak\x00\ud800é", "x" * 5_000_000]
    events = []
    assert child.call({"echo": value}, on_event=events.append) == value
    assert events == [1, 2]


def test_errors_cross_without_their_secrets_and_the_child_stays_warm(child):
    pid = child.call({"pid": None})
    with pytest.raises(InvalidInputError, match="No good") as caught:
        child.call({"refuse": None})
    assert caught.value.code == "no_good"
    with pytest.raises(SteadygraphError, match="FileNotFoundError") as caught:
        child.call({"write": "/no/such/secret"})
    assert "secret" not in caught.value.detail
    if sys.platform == "linux":
        with pytest.raises(StorageFullError):
            child.call({"write": "/dev/full"})
    assert child.call({"pid": None}) == pid


def test_a_dead_or_hung_child_is_replaced(child):
    with pytest.raises(ChildDiedError) as caught:
        child.call({"die": 9})
    assert caught.value.returncode == -9
    hung = psutil.Process(child.call({"pid": None}))
    with pytest.raises(UnavailableError, match="No answer"):
        child.call({"spin": None}, timeout=0.2)
    assert not is_running(hung)
    assert child.call({"echo": 1}) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can signal a closed pipe")
def test_a_child_that_never_releases_the_gil_dies_with_its_parent():
    script = (
        "from steadygraph.processes import Child\n"
        f"Child({MODULE!r}).call({{'spin': None}}, on_event=lambda pid: print(pid, flush=True))"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], env=ENVIRONMENT, stdout=subprocess.PIPE
    ) as parent:
        orphan = psutil.Process(int(parent.stdout.readline()))
        until(lambda: orphan.cpu_times().user > 0.3)
        parent.kill()
    try:
        until(lambda: not is_running(orphan), seconds=30)
    finally:
        if is_running(orphan):
            orphan.kill()


def test_a_pool_lends_each_child_to_one_thread_and_says_when_none_is_free():
    pool = ChildPool(MODULE, 2, ENVIRONMENT)

    def echo(number):
        with pool.borrow() as child:
            return child.call({"echo": number})

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(echo, range(50))) == list(range(50))
    with pool.borrow(), pool.borrow(), pytest.raises(UnavailableError), pool.borrow(0.01):
        pass
    pool.stop()
