"""An upload that outgrows the memory costs only itself."""

import anyio
import pytest

from steadygraph.app import parsers
from steadygraph.app.receive import File
from steadygraph.config.upload import UploadOptions
from steadygraph.errors import TooLargeError
from steadygraph.settings import Settings


def test_a_parser_is_stopped_before_the_memory_runs_out_and_then_replaced(tmp_path, monkeypatch):
    (path := tmp_path / "edges").write_text("source,target\na,b\n")
    request = [File("edges", path, "edges.csv")], UploadOptions(dry_run=True), tmp_path
    pool = parsers.Parsers(Settings(data_dir=tmp_path), store=None)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(parsers, "_HUNGRY_BYTES", 0)
            patch.setattr(parsers, "_RESERVE_BYTES", 2**60)
            with pytest.raises(TooLargeError, match="memory ran out") as caught:
                anyio.run(pool.add_graph, *request)
        assert caught.value.code == "out_of_memory"
        assert anyio.run(pool.add_graph, *request).profile.nodes == 2
    finally:
        pool.stop()
