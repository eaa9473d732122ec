"""Which finding each series of the table belongs to. See `models/review/findings.py`."""

import numpy as np

from steadygraph.models.features.columns import Topic
from steadygraph.models.features.layout import Layout
from steadygraph.schemas.reasons import FindingKind

# By a series without its numbers, alone or with its statistic.
_SERIES: dict[FindingKind, tuple[str, ...]] = {
    "activity": ("new in relation count", "outgoing"),
    "partners": ("new partner", "new in relation"),
    "new": ("new in relation mean", "fan"),
    "burst": ("burst", "volume"),
    "passes": ("turn", "dwell", "sent", "held", "passed", "swift"),
    "loops": ("mutual", "reciprocity"),
    "amounts": ("number", "size", "low", "high", "repeat", "standing", "distance", "part"),
    "timing": ("span", "elapsed", "gap"),
    "mix": ("category",),
    "crowd": ("before", "after", "pace", "crowd", "like", "like near", "nearest like"),
}
_KINDS = {series: kind for kind, names in _SERIES.items() for series in names}


def of_edges(layout: Layout, relation: int, series: str, statistic: str) -> Topic:
    name = series.rstrip("0123456789 ")
    topic = of_relation(layout, relation, _KINDS.get(f"{name} {statistic}") or _KINDS[name])
    match series.split():
        case ["burst" | "crowd", window] if layout.clock:
            return topic._replace(window=layout.clock.windows[int(window)] * layout.clock.tick)
        case ["number", place]:
            return topic._replace(other=layout.numbers[int(place)].column)
        case ["category", place, code]:
            category = layout.categories[int(place)]
            return topic._replace(other=category.name, value=category.values[int(code)])
    return topic


def of_relation(layout: Layout, relation: int, kind: FindingKind) -> Topic:
    if relation < 0:
        return Topic(kind)
    edge_type = (*layout.types, None)[relation >> layout.directed]
    return Topic(kind, edge_type, not relation % 2 if layout.directed else None)


def within(layout: Layout, window: int) -> str:
    """Such as "within 3 days"."""
    assert layout.clock is not None
    ticks = layout.clock.windows[window]
    length = layout.clock.plain(np.log1p(ticks))
    if not ticks:
        return "at one time"
    return f"within {length}" if isinstance(length, str) else f"within {length:.3g} time units"
