"""Changes to a JSON document that leave it well formed."""

import copy
from collections.abc import Iterator
from random import Random
from typing import Any

ODD: list[Any] = [
    *(None, True, False, 0, 1, -1, 2, 7, 1000, 2**31, 2**63, -(2**63), 0.5, 1e-320, 1e38, 1e308),
    *(-1e308, "", " ", "x", "\0", "nan", "inf", "-1", "1e999", "1,234", "9" * 400, "²", "a3"),
    *("2024-02-30", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2024-01-05"),
    *([], [None], [1], [[1]], ["a", "b"], [1e308] * 3, {}, {"a": 1}, {"0": 1}, {"-1": []}),
]
_ENTRIES_OF_A_LIST = 3


def changed(document: Any, random: Random) -> Any:
    """One value is replaced, moved, repeated or removed."""
    holder = [copy.deepcopy(document)]
    places = list(_places(holder))
    (parent, key), (other, its_key) = random.choice(places), random.choice(places)
    value, way = copy.deepcopy(other[its_key]), random.randrange(8)
    if way == 0 and parent is not holder:
        del parent[key]
    elif way == 1 and isinstance(parent, list):
        parent.append(copy.deepcopy(parent[key]))
    elif way == 1:
        parent[str(its_key)] = value
    else:
        parent[key] = value if way == 2 else random.choice(ODD)
    return holder[0]


def _places(parent: Any) -> Iterator[tuple[Any, Any]]:
    for key in parent if isinstance(parent, dict) else range(len(parent))[:_ENTRIES_OF_A_LIST]:
        yield parent, key
        if isinstance(parent[key], dict | list):
            yield from _places(parent[key])
