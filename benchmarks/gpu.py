"""Check and time a GPU, on a machine with only Python, torch, PyG, Numba and PyArrow.

python -m benchmarks.gpu pack --data DIR    # here: gathers wheels and Pubmed in benchmarks/out/gpu
python -m benchmarks.gpu run                # there, in a copy of the clone with that folder
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

# The other imports stand in the functions, because `run` must first unpack what they need.
ROOT = Path(__file__).parents[1]
KIT = ROOT / "benchmarks" / "out" / "gpu"
WHEELS = ("orjson", "polars", "psutil", "pydantic", "safetensors", "scikit-learn", "scipy")


def pack(options: argparse.Namespace) -> None:
    from benchmarks.datasets import load
    from steadygraph.graphs.storage import save_graph

    command = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
    command += ["--constraint", str(ROOT / "constraints.txt"), "--dest", str(KIT)]
    command += ["--python-version", options.python]
    command += [f"--platform=manylinux{tag}_x86_64" for tag in ("2014", "_2_27", "_2_28")]
    subprocess.run([*command, *WHEELS], check=True)
    for name in ("numpy", *options.without):  # Numba and torch need the machine's own NumPy.
        for wheel in KIT.glob(f"{name.replace('-', '_')}-*.whl"):
            wheel.unlink()
    save_graph(load("pubmed", options.data), KIT / "pubmed")
    print(f"{KIT}: {sum(path.stat().st_size for path in KIT.rglob('*')) / 2**20:.0f} MiB")


def run(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as packages:
        for wheel in KIT.glob("*.whl"):
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(packages)
        sys.path.insert(1, packages)
        agrees = check(options.device)
        time_pubmed(options)
    if not agrees:
        raise SystemExit(f"{options.device} does not train as the CPU does")


def check(device: str) -> bool:
    import torch

    from benchmarks.report import hardware, table
    from steadygraph.models.training.device_check import compare_with_cpu, why_unusable

    if fault := why_unusable(device):
        raise SystemExit(f"{device} cannot be used: {fault}")
    print(hardware(), torch.cuda.get_device_name(device) if device.startswith("cuda") else device)
    found = compare_with_cpu(device)
    rows = [[each.model, f"{each.gap:.1e}", f"{each.ratio:.2f}"] for each in found]
    print(f"\n{table(['Model', 'Gap to the CPU', 'Times as fast'], rows)}", flush=True)
    return all(each.agrees for each in found)


def time_pubmed(options: argparse.Namespace) -> None:
    from benchmarks.report import table
    from steadygraph.config.model import ModelConfig
    from steadygraph.graphs.storage import load_graph
    from steadygraph.models.training.dataset import prepare
    from steadygraph.models.training.loop import fit
    from steadygraph.models.training.runtime import Runtime

    dataset, rows = prepare(load_graph(KIT / "pubmed")), []
    for model in ("dgnn", "airgnn", "gat"):
        params = {"epochs": options.epochs, "patience": None}
        config = ModelConfig.model_validate({"model": model, "params": params}).resolved()
        for device in dict.fromkeys(["cpu", options.device]):
            fits = [fit(dataset, config, Runtime(device)) for _ in range(3)]
            seconds = statistics.median(each.seconds for each in fits)
            rows.append([model, device, f"{seconds:.2f}", f"{fits[0].val_accuracy:.3f}"])
    print(f"\n{table(['Pubmed', 'Device', 'Seconds', 'Validation accuracy'], rows)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    packing, running = commands.add_parser("pack"), commands.add_parser("run")
    packing.add_argument("--data", type=Path)
    packing.add_argument("--python", default="3.12", help="the version on the GPU machine")
    packing.add_argument("--without", nargs="+", default=[], help="packages that it already has")
    running.add_argument("--device", default="cuda")
    running.add_argument("--epochs", type=int, default=200)
    packing.set_defaults(command=pack)
    running.set_defaults(command=run)
    options = parser.parse_args()
    options.command(options)


if __name__ == "__main__":
    main()
