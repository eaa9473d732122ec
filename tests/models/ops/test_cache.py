"""Compiled kernels are kept between processes, wherever there is room for them."""

import os
import subprocess
import sys

from steadygraph.models.ops import jit

PROGRAM = """
from steadygraph.models.ops.jit import kernel

@kernel
def double(x):
    return 2 * x

print(double(21), sum(double.stats.cache_hits.values()))
"""


def test_kernels_are_cached_when_neither_install_nor_home_can_be_written(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    # A file where a folder is wanted stops root too, which permissions would not.
    for name in ("__pycache__", "home"):
        (tmp_path / name).touch()
    home = str(tmp_path / "home")
    environment = os.environ | {"HOME": home, "XDG_CACHE_HOME": home, "TMPDIR": str(tmp_path)}
    environment.pop("NUMBA_CACHE_DIR", None)
    command = [sys.executable, tmp_path / "program.py"]
    outputs = [subprocess.check_output(command, env=environment, text=True) for _ in range(2)]
    assert outputs == ["42 0\n", "42 1\n"]


def test_a_temporary_folder_that_others_can_write_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    folder = jit._private_temporary_folder()
    assert folder.parent == tmp_path
    folder.chmod(0o777)
    assert jit._private_temporary_folder() is None
