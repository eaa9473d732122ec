"""Which case each reviewer has open."""

from steadygraph.config.base import Strict, documented
from steadygraph.schemas.common import Resource
from steadygraph.schemas.verdicts import MAX_REVIEWER_LENGTH, Name


class NewClaim(Strict):
    """Asks for one case, and gives up the one that this session had."""

    session: str = documented("Any text that tells this caller apart.", "tab-41", max_length=100)
    ids: list[Name] = documented(
        "Nodes in order of preference. Of several, those with a verdict are passed over.",
        ["acct-7"],
        [],
        max_length=1000,
    )
    by: str | None = documented(
        "Who asks, unless the API key has a name.", "ana", None, max_length=MAX_REVIEWER_LENGTH
    )
    seconds: float = documented("When the claim lapses by itself.", 60, 60, gt=0, le=3600)


class Claim(Resource):
    """The case that the caller got, and those that others have open."""

    id: str | None = documented("The first of `ids` that nobody else has open.", "acct-7")
    others: dict[str, str | None] = documented(
        "Each node that someone else has open, with their name.", {"acct-9": "ben"}
    )
