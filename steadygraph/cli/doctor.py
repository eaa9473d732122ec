"""`steadygraph doctor`: whether this installation, with these settings, can do its work."""

from collections.abc import Callable, Iterator
from functools import partial

from typer import Exit

from steadygraph.cli.display import say
from steadygraph.cli.service import DataDir, Device, checked_device
from steadygraph.errors import SteadygraphError


def doctor(device: Device = "auto", data_dir: DataDir = None) -> None:
    """Check the installation, the store, the broker and a device. It changes no stored data."""
    from steadygraph.cli import checks
    from steadygraph.settings import Settings

    device = checked_device(device)
    settings = Settings.load(data_dir=data_dir)
    with checks.usable(settings) as settings:
        passed = [
            _report("installation", checks.installation),
            _report("database", partial(checks.database, settings)),
            _report("storage", partial(checks.storage, settings)),
            _report("broker", partial(checks.broker, settings)),
            _report("trees", checks.trees),
            _report("device", partial(checks.device, device)),
        ]
    say("All is well." if all(passed) else f"{passed.count(False)} of {len(passed)} checks failed.")
    raise Exit(int(not all(passed)))


def _report(name: str, check: Callable[[], Iterator[str]]) -> bool:
    try:
        for finding in check():
            say(f"ok      {name:<13}{finding}")
    except Exception as error:  # A broken library may raise anything.
        known = isinstance(error, SteadygraphError)
        say(f"FAILED  {name:<13}{error if known else f'{type(error).__name__}: {error}'}")
        return False
    return True
