import zipfile
from pathlib import Path

import pytest

from steadygraph.errors import ConflictError
from steadygraph.store.checksums import sealed, verified


@pytest.mark.parametrize("seal", [sealed, Path], ids=["sealed", "format 1"])
@pytest.mark.parametrize(
    "damage",
    [Path.unlink, lambda file: file.write_bytes(file.read_bytes()[:-2])],
    ids=["lost", "short"],
)
def test_each_file_of_a_model_is_checked(tmp_path, seal, damage):
    with zipfile.ZipFile(Path(__file__).parents[1] / "e2e/stored/format-1.zip") as sample:
        sample.extractall(tmp_path)
    folder = seal(next(tmp_path.glob("data/files/models/*")))
    for name in ("model.json", "weights.safetensors", "calibration.safetensors"):
        content = (verified(folder) / name).read_bytes()
        damage(folder / name)
        with pytest.raises(ConflictError, match="damaged"):
            verified(folder)
        (folder / name).write_bytes(content)
