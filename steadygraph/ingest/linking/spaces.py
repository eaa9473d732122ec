"""Id spaces, in which user 1 and item 1 are the two nodes `user:1` and `item:1`."""

from dataclasses import replace

import polars as pl

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import clean, is_plain
from steadygraph.graphs.wording import listed, quote
from steadygraph.ingest import roles
from steadygraph.ingest.columns.ids import id_text, locate, share_found, without_float_points
from steadygraph.ingest.earlier import Earlier
from steadygraph.ingest.edge_columns import are_opposites
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.linking.ends import Ends
from steadygraph.ingest.roles import thing
from steadygraph.ingest.table import Table

Keyed = tuple[Table, str]
"""A table and its id column."""


class Spaces:
    """Which space each end and each table of nodes is in. Without any, it changes nothing."""

    def __init__(
        self, edges: list[Ends], nodes: list[Keyed], earlier: Earlier, intake: Intake
    ) -> None:
        self.intake, self.earlier = intake, earlier
        self.by_thing = earlier.notes.spaces
        given = (intake.options.source_type, intake.options.target_type)
        self.by_thing |= {thing(space): space for space in given if space}
        if not self.by_thing and not intake.appending:
            self.by_thing |= _named_by_tables(edges, nodes)
        self.members = {} if any(given) and not edges[1:] else self._members(nodes)
        self._given = given
        self._used: list[pl.Series] = []
        self.names = list(dict.fromkeys(self.by_thing.values()))
        self.listed: set[str] = set()
        """The spaces that a table has been found to be in."""

    def separate(self, ends: Ends) -> Ends:
        """With each end's space before its ids. All edges come here before any table does."""
        names, given = [], self._given
        for at, (column, ids) in enumerate(zip(ends.columns, ends.names, strict=True)):
            if space := self.by_thing.get(thing(column)) or self._of_end(ends, at, given[at]):
                if roles.key(column) not in roles.KNOWN and ends.table.headed:
                    self.by_thing.setdefault(thing(column), space)
                ids = prefixed(without_float_points(ids, ends.table, self.intake), space)
            names.append(ids)
        self._used += names if self.names else []
        return replace(ends, names=names)

    def _members(self, nodes: list[Keyed]) -> dict[str, pl.Series]:
        """The ids that tables and the earlier graph give to each space, without its name."""
        members: dict[str, pl.Series] = {}
        for space in dict.fromkeys(self.by_thing.values()):
            own = [id_text(*keyed, "id") for keyed in nodes if self._named(*keyed) == space]
            own.append(self.earlier.ids.filter(self.earlier.ids.str.starts_with(f"{space}:")))
            ids = pl.concat([ids.rename("id") for ids in own]).str.strip_prefix(f"{space}:")
            members |= {space: ids} if len(ids) else {}
        return members

    def _of_end(self, ends: Ends, at: int, usual: str | None) -> str | None:
        """For an end that is named after no space, such as friend_id beside user_id."""
        given = self.intake.options.source_type or self.intake.options.target_type
        if given and (self.intake.appending or usual not in self.members):
            return usual
        shares = {space: share_found(ends.names[at], ids) for space, ids in self.members.items()}
        fitting = [space for space, share in shares.items() if share > 0.9]
        if not fitting or (usual and shares[usual] > 0.5):
            return usual
        beside = self.by_thing.get(thing(ends.columns[1 - at]))
        space = beside if beside in fitting else max(fitting, key=lambda s: len(self.members[s]))
        self.intake.warn(
            "id_spaces",
            f"The ids in {quote(ends.columns[at])} of {ends.table.title} are taken to be those of "
            f"{quote(space)}. If not, name the column after another of {listed(self.members)}.",
        )
        return space

    def apply(self, table: Table, name: str, *, whole: bool) -> Table:
        """The table with its space before each id. A `whole` table lists all of that space."""
        if not self.names or not table.height:
            return table
        ids = without_float_points(id_text(table, name, "id"), table, self.intake)
        spaces = self.spaces_of(ids)
        if spaces.has_nulls():
            if (types := self._from_type_column(table)) is None:
                space = self._named(table, name) or self._holding(ids, table, whole)
                types = pl.Series([space], dtype=pl.String)
            spaces = types
            ids = (spaces + ":" + ids).fill_null(ids).rename(name)
        self.listed |= set(spaces.drop_nulls().unique()) if whole else set()
        return replace(table, frame=table.frame.with_columns(ids))

    def spaces_of(self, ids: pl.Series) -> pl.Series:
        """Null for an id that is in none."""
        pattern = "|".join(map(pl.escape_regex, self.names))
        return ids.str.extract(f"^({pattern}):")

    def _from_type_column(self, table: Table) -> pl.Series | None:
        wanted = self.intake.options.type_column
        for name in [table.find(wanted)] if wanted else table.aliases(roles.NODE_TYPE):
            if name and is_plain(table.frame[name]):
                types = clean(table.frame[name])
                known = {
                    value: self.by_thing.get(thing(value))
                    for value in types.drop_nulls().unique().head(300)
                }
                if known and all(known.values()):
                    return types.replace_strict(known, default=None, return_dtype=pl.String)
        return None

    def _named(self, table: Table, name: str) -> str | None:
        return self.by_thing.get(thing(name)) or self.by_thing.get(thing(table.name))

    def _holding(self, ids: pl.Series, table: Table, whole: bool) -> str | None:
        """The space, or none, whose ids are most like these."""
        used = [names.rename("id") for names in self._used]
        known = pl.concat([self.earlier.ids, *used]).unique()
        spaces, scores = self.spaces_of(known), {}
        for space in (*self.names, None):
            members = known.filter(spaces.eq_missing(space))
            shared = int((locate(f"{space}:" + ids if space else ids, members) >= 0).sum())
            scores[space] = shared / (len(ids) + whole * (len(members) - shared))
        best, second = sorted(scores, key=scores.__getitem__, reverse=True)[:2]
        if scores[best] and scores[best] == scores[second]:
            raise InvalidInputError(
                f"The ids of {table.title} could be in any of the id spaces {listed(self.names)}. "
                f"Name the file or its id column after one, or write them as {best or second}:ID.",
                code="ambiguous_id_space",
            )
        if scores[second]:
            self.intake.warn(
                "id_spaces",
                f"The ids of {table.title} are taken to be those of {quote(best or 'no space')}. "
                "If not, name the file or its id column after their source_type or target_type.",
            )
        return best if scores[best] else None


def warn_of_overlap(ends: Ends, nodes: list[Keyed], intake: Intake) -> None:
    """Of ends that are named as different things, and share ids; or, if there are tables of
    `nodes`, of an end that has the ids of the table which is named after the other."""
    source, target = map(thing, ends.columns)
    alike = source[:3] == target[:3] or source[-3:] == target[-3:] or are_opposites(*ends.columns)
    unnamed = not ends.table.headed or min(len(source), len(target)) < 3
    if alike or unnamed or "source" in ends.table.declared:
        return
    pairs = [] if nodes else [(ends.names[0], ends.names[1])]
    for table, name in nodes:
        own = thing(table.name), thing(name)
        others = [at for at, end in enumerate((source, target)) if end not in own]
        if len(others) == 1:
            column = ends.columns[others[0]]
            # Such as to_user, beside user.
            if not (roles.is_kin(column) or (source, target)[1 - others[0]] in thing(column)):
                pairs.append((ends.names[others[0]], clean(table.frame[name])))
    for ids, known in pairs:
        if not len(shared := ids.filter(ids.is_in(known.implode()))):
            continue
        where = f"both {listed(ends.columns)} of {ends.table.title}"
        intake.warn(
            "id_spaces",
            f"The id {quote(shared.sort()[0])} is {'an id for' if nodes else 'in'} {where}, and is "
            "read as one node. If those are different things, set source_type and target_type to "
            "keep them apart.",
        )


def prefixed(ids: pl.Series, space: str) -> pl.Series:
    already = ids.str.starts_with(f"{space}:").all()
    return ids if already else (f"{space}:" + ids).rename(ids.name)


def _named_by_tables(edges: list[Ends], nodes: list[Keyed]) -> dict[str, str]:
    """If node tables share ids and the ends are named after them, each table is a space."""
    spaces: dict[str, str] = {}
    for table, name in nodes if nodes[1:] else ():
        for word in (table.name, *([] if roles.key(name) in roles.ID else [name])):
            spaces.setdefault(thing(word), table.name.replace(":", " "))
    used = {spaces.get(thing(column)) for ends in edges for column in ends.columns} - {None}
    if len(used) < 2:
        return {}
    own = [
        id_text(table, name, "id").rename("id").unique()
        for table, name in nodes
        if table.name in used
    ]
    ids = pl.concat(own) if own else pl.Series([], dtype=pl.String)
    if ids.is_unique().all():
        return {}
    return {word: space for word, space in spaces.items() if space in used}
