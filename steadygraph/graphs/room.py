"""How much memory is left, on the machine and under the limits of a container."""

import re
from collections.abc import Iterator
from pathlib import Path

import psutil

MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_CGROUP_FILES = (
    ("", "memory.max", "memory.current", ""),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)


def bytes_until_killing() -> int:
    """What can still be taken before the system has to kill a process."""
    machine = psutil.virtual_memory().available + psutil.swap_memory().free
    return min([int(machine), *cgroup_room(MEMBERSHIP, CGROUPS, "(?:in)?active_file")])


def cgroup_room(membership: Path, root: Path, cache: str = "inactive_file") -> Iterator[int]:
    """The bytes left under each limit on this process's cgroup and its ancestors, v2 or v1.

    The entries of memory.stat that match `cache` count as free."""
    for controller, limit, usage, prefix in _CGROUP_FILES:
        own = re.search(rf"^\d+:{controller}:/(.*)$", _text(membership), re.MULTILINE)
        group = Path(own[1] if own else "")
        for folder in (root / controller / path for path in (group, *group.parents)):
            most, used = _text(folder / limit).strip(), _text(folder / usage).strip()
            if most.isdigit() and used.isdigit():
                cached = re.findall(rf"^{prefix}{cache} (\d+)", _text(folder / "memory.stat"), re.M)
                yield max(int(most) - int(used) + sum(map(int, cached)), 0)


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
