import numpy as np

from steadygraph.graphs import scratch


def test_a_large_array_is_mapped_and_leaves_no_file(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(scratch, "LEAST_MAPPED_BYTES", 1000)
    monkeypatch.setattr(scratch, "_CHUNK_BYTES", 700)
    small, large = scratch.scratch_array(249, "f4"), scratch.scratch_array((100, 3), "f8")
    large[:] = np.arange(3)
    assert small.flags.owndata
    assert isinstance(large.base, np.memmap)
    assert large.sum(axis=0).tolist() == [0, 100, 200]
    assert not list(tmp_path.iterdir())
