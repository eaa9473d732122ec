import subprocess
import sys

PROGRAM = """
import sys
from steadygraph.launch import importing
with importing():
    import steadygraph.workers.trainer
import pyarrow
pyarrow.array([1])
print(*sorted({"sklearn", "pandas", "scipy.stats", "torch_geometric"} & set(sys.modules)))
from sklearn.utils.extmath import randomized_svd
"""


def test_a_trainer_starts_without_the_slow_libraries_and_can_import_them_later():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], text=True).split() == []
