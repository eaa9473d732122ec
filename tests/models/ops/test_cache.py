"""Compiled kernels are kept on disk, wherever there is room for them."""

import runpy

import numba

from steadygraph.models.ops import jit

PROGRAM = """
from steadygraph.models.ops.jit import kernel

@kernel
def double(x):
    return 2 * x
"""


def test_kernels_are_cached_when_neither_install_nor_home_can_be_written(tmp_path, monkeypatch):
    (tmp_path / "program.py").write_text(PROGRAM)
    # A file where a folder is wanted stops root too, which permissions would not.
    for name in ("__pycache__", "home"):
        (tmp_path / name).touch()
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    for hits in (0, 1):
        double = runpy.run_path(str(tmp_path / "program.py"), run_name=__name__)["double"]
        assert (double(21), sum(double.stats.cache_hits.values())) == (42, hits)
    assert list(jit._private_temporary_folder().rglob("*.nbi"))


def test_a_temporary_folder_that_others_can_write_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    folder = jit._private_temporary_folder()
    assert folder.parent == tmp_path
    folder.chmod(0o777)
    assert jit._private_temporary_folder() is None
