"""Headers that lie in files of their own, as `neo4j-admin import` takes them."""

import re
from pathlib import Path

from steadygraph.errors import InvalidInputError
from steadygraph.ingest import roles
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.archives import Member
from steadygraph.ingest.readers.encoding import as_utf8
from steadygraph.ingest.readers.formats import is_binary

_HEADER = re.compile(r"headers?", re.I)
_ROLE = re.compile(rb":(START_ID|END_ID|ID)\b|~(id|from)\b", re.I)
_LONGEST = 2**20


def split_header_files(members: list[Member], intake: Intake) -> list[tuple[Member, str | None]]:
    """Each data file with the line that heads it, if another file holds that."""
    lines = {member: line for member in members if (line := _header_line(*member, intake))}
    data = [member for member in members if member not in lines]
    if not lines or not data:
        return [(member, None) for member in members]
    headers: dict[Member, Member] = {}
    for member in data:
        fitting = [header for header in lines if _topic(member[1]).startswith(_topic(header[1]))]
        if fitting and not _ROLE.search(_first_line(member[0])) and not is_binary(member[0]):
            headers[member] = max(fitting, key=lambda header: len(_topic(header[1])))
    lone = [header for header in lines if header not in headers.values()]
    bare = [m for m in data if m not in headers and not _ROLE.search(_first_line(m[0]))]
    for _, name in lone:
        if _HEADER.search(name) and bare:
            raise InvalidInputError(
                f"{name} holds only a header, and no file is named as its data. Name them alike, "
                "as in people_header.csv and people.csv.",
                code="wrong_files",
            )
    found = [(member, lines[headers[member]] if member in headers else None) for member in data]
    # A header that heads nothing is an empty table.
    return found + [(member, None) for member in lone]


def _topic(name: str) -> str:
    return roles.key(_HEADER.sub("", name.rsplit(".", 1)[0]))


def _first_line(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.readline(_LONGEST)


def _header_line(path: Path, name: str, intake: Intake) -> str | None:
    if path.stat().st_size > _LONGEST or is_binary(path):
        return None
    if not (_HEADER.search(name) or _ROLE.search(_first_line(path))):
        return None
    text = as_utf8(path, name, intake).read_text("utf-8", "replace").strip()
    return None if "\n" in text or text.startswith(("{", "[", "<")) else text
