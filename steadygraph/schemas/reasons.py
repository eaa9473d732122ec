"""Why a model scored a node as it did."""

from typing import Literal

FindingKind = Literal[
    "known", "passes", "loops", "burst", "new", "partners", "activity", "amounts", "timing", "mix",
    "crowd", "shared", "contacts", "identity", "profile", "own", "other",
]  # fmt: skip
