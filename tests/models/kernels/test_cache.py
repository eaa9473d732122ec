"""Compiled kernels are kept on disk, wherever there is room for them."""

import runpy
import sys
from importlib import import_module

import numba
import numpy as np
import pytest

from steadygraph.models.kernels import cache, jit

PROGRAM = """
from steadygraph.models.kernels.jit import kernel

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


PACKAGE = {
    "sizes": "STEP = 1\nSCALE = 1\nUNUSED = 1\n",
    "rows": "from typing import NamedTuple\nclass Row(NamedTuple):\n    a: int\n    b: int\n",
    "helpers": """
from steadygraph.models.kernels.jit import inlined
from upgraded.sizes import STEP

@inlined
def stepped(x):
    return x + STEP
""",
    "kernels": """
from steadygraph.models.kernels.jit import threaded
from upgraded import sizes
from upgraded.helpers import stepped
from upgraded.rows import Row

@threaded
def fill(part, parts, out, row: Row):
    out[part] = later(row.a)

from steadygraph.models.kernels.jit import inlined

@inlined
def later(x):
    return stepped(x) * sizes.SCALE
""",
}


@pytest.mark.parametrize(
    ("module", "old", "new", "parts", "expected"),
    [
        ("helpers", "x + STEP", "x - STEP", 1, 9),
        ("sizes", "STEP = 1", "STEP = 5", 2, 15),
        ("sizes", "SCALE = 1", "SCALE = 3", 1, 33),
        ("rows", "a: int\n    b", "b: int\n    a", 1, 21),
        ("sizes", "UNUSED = 1", "UNUSED = 2", 1, 11),
        ("sizes", "UNUSED = 1", "UNUSED = 2", 2, 11),
    ],
)
def test_a_kernel_is_compiled_again_just_when_its_sources_change(
    tmp_path, monkeypatch, module, old, new, parts, expected
):
    folder = tmp_path / "upgraded"
    folder.mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    # By default the threaded form is cached beside jit.py, where an earlier run has left it.
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(folder / "cache"))

    def run(sources):
        """The answer of a fresh import, and when each cached kernel was written."""
        for name, source in sources.items():
            (folder / f"{name}.py").write_text(source)
        cache._digest.cache_clear()
        try:
            kernels, out = import_module("upgraded.kernels"), np.zeros(parts)
            kernels.fill(parts, out, kernels.Row(10, 20))
        finally:
            for name in [name for name in sys.modules if name.startswith("upgraded")]:
                del sys.modules[name]
        return out[0], {file: file.stat().st_mtime_ns for file in folder.rglob("*.nbc")}

    before, cached = run(PACKAGE)
    after, recached = run(PACKAGE | {module: PACKAGE[module].replace(old, new)})
    assert (before, after) == (11, expected)
    assert cached
    assert (recached == cached) == (after == before)
