"""Which columns of a table of events name things that recur, and which of them share their ids."""

import re
from itertools import combinations

import polars as pl

from steadygraph.config.money import is_money, words_of
from steadygraph.graphs.cells import are_integers, clean, is_plain, without_missing_words
from steadygraph.graphs.cells import without_point as whole
from steadygraph.graphs.times import unix_unit
from steadygraph.ingest import roles
from steadygraph.ingest.columns.ids import shapes_of
from steadygraph.ingest.columns.kinds import FEW_VALUES
from steadygraph.ingest.columns.measures import measure_of
from steadygraph.ingest.edge_columns import are_opposites
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

_KINDS = re.compile("type|category|kind|mode|method|status|use|class|group|region|state|country")
_PLACES = re.compile("zip|post|city|country|state|addr|domain|bank|branch|port$|location|ip$")
_PERSONAL = {"first", "last", "firstname", "lastname", "surname"}
_NUMBER_OR_DATE = r"^[-+]?\d*[.,]?\d+$|^\d{1,4}[-/.]\d\d?[-/.]\d{1,4}( |T|$)"
_SAMPLE = 100_000
_MANY = 100
"""With more values than this, even plain words name things rather than kinds."""
MOST_ENTITIES = 8


def sample_text(column: pl.Series) -> pl.Series:
    """The distinct values of evenly spread rows."""
    distinct = column.gather_every(1 + len(column) // _SAMPLE).unique(maintain_order=True)
    return whole(without_missing_words(clean(distinct)).drop_nulls())


def find_entities(table: Table, free: list[str], intake: Intake) -> tuple[list[str], list[str]]:
    """The entities, and all columns whose numbers are codes and not quantities."""
    ranks, codes, keys = {}, [], set(map(roles.key, free))
    for name in free:
        column = table.frame[name]
        if not is_plain(column) or column.dtype.is_temporal() or is_money(name, surely=True):
            continue
        top = whole(without_missing_words(clean(column.drop_nulls().head(500))).drop_nulls())
        digits = top.str.contains(r"^-?\d+$").all()
        # Trying every reading is slow, and most columns of text show that they are none.
        is_text = top.str.contains(r"^\p{L}[\w-]*$").all() and len(top) > 0
        is_measure = not digits and top.str.contains(_NUMBER_OR_DATE).all()
        is_kind = any(map(_KINDS.fullmatch, words_of(name)))
        is_long = digits and len(top) > 0 and _are_codes(top, column)
        counts = not roles.NUMBERS.isdisjoint(words_of(name)[-1:])  # attempt_no
        named = (
            roles.names_a_thing(name)
            or (roles.names_an_id(name) and not (counts and digits))
            or is_long
        )
        named = named or not keys.isdisjoint(_other_parts(roles.key(name)))
        if digits and is_kind and not named:
            codes += [name] if FEW_VALUES * 2 >= column.n_unique() > 2 else []
        elif is_text or (named and not is_measure) or measure_of(column, table, intake) is None:
            rank = _rank(column, named, digits)
            if rank is not None:
                ranks[name] = rank
            is_serial = (
                not rank and roles.is_id_like(name) and column.n_unique() > 0.9 * len(column)
            )
            if digits and named and not (is_serial or top.is_in(["0", "1"]).all()):
                codes.append(name)
    chosen: list[str] = []
    for name in sorted(ranks, key=ranks.__getitem__):
        if len(chosen) < MOST_ENTITIES and not any(
            _describes(table, name, other, named=not ranks[name][0]) for other in chosen
        ):
            chosen.append(name)
    return [name for name in free if name in chosen], codes


def _are_codes(digits: pl.Series, column: pl.Series) -> bool:
    """Quantities vary in length, unless they are Unix times. Short codes must also recur."""
    lengths, numbers = digits.str.len_bytes(), digits.cast(pl.Float64).to_numpy()
    if lengths.n_unique() > 1 or len(digits) <= FEW_VALUES or unix_unit(numbers):
        return False
    return lengths[0] >= 8 or (lengths[0] >= 5 and recurs(column, _MANY))


def recurs(column: pl.Series, fewest: int = FEW_VALUES) -> bool:
    """Whether it holds many whole numbers, each of which comes again and again."""
    values = sample_text(column) if is_plain(column) else pl.Series([], dtype=pl.String)
    return fewest < len(values) < min(column.count(), _SAMPLE) / 2 and are_integers(values)


def _rank(column: pl.Series, named: bool, digits: bool) -> tuple[bool, int] | None:
    """The lower, the surer that this is an entity. None for a category, prose or a serial."""
    values, name = sample_text(column), column.name
    count, top = len(values), values.head(1000)
    rows = column.gather_every(1 + len(column) // _SAMPLE).count()
    coded = digits or top.str.contains(r"\d").all()
    if count <= 2 or roles.key(name) in _PERSONAL or "country" in words_of(name):
        return None
    if named:
        is_thing = count > FEW_VALUES or coded or roles.is_id_like(name)
        # The rows' own id has a few repeats at most, which a sample would miss.
        repeats = count < (rows if len(column) >= _SAMPLE else 0.98 * rows)
        return (False, -count) if is_thing and (repeats or roles.names_a_thing(name)) else None
    wordy = top.str.count_matches(" ").sum() >= 3 * len(top) or top.str.starts_with("[").any()
    many = count > _MANY or (coded and not top.str.contains(r"^[<>\d]").all())
    few_kinds = count <= FEW_VALUES and (rows > 10 * count or not coded)
    return (True, -count) if many and not (wordy or few_kinds) and count < 0.98 * rows else None


def _describes(table: Table, name: str, other: str, named: bool) -> bool:
    """Whether a column only says more of another entity, as a customer's job or name does.

    A device that belongs to one card may yet be shared, so a named thing must match both ways."""
    pairs = table.frame.select(name, other).head(_SAMPLE).drop_nulls()
    own, theirs = (column.n_unique() for column in pairs)
    is_alias = own == theirs and roles.key(name)[:4] == roles.key(other)[:4]
    is_alias = is_alias or pairs[name].equals(pairs[other])
    return 2 * theirs < len(pairs) and pairs.n_unique() == theirs and (is_alias or not named)


def find_spaces(
    table: Table, names: list[str], ends: list[str]
) -> tuple[dict[str, str], list[str]]:
    """Each entity's id space; and the sender and the receiver, if `ends` do not name them yet."""
    values = {name: sample_text(table.frame[name]) for name in names}
    spaces = {name: name for name in names}
    for first, second in combinations(names, 2):
        one, other = values[first], values[second]
        if {first, second} == set(ends) or _are_counterparts(first, second):
            shapes = (shapes_of(own.head(1000)).unique() for own in (one, other))
            shared = not _are_apart(*shapes) or _overlap(one, other) > 0
        else:
            shared = _overlap(one, other) > 0.2 and not _overlap_by_chance(one, other)
        if shared and spaces[second] == second:
            spaces[second] = spaces[first]
            if not (ends or _PLACES.search(roles.key(first)) or _PLACES.search(roles.key(second))):
                ends = [second, first] if are_opposites(second, first) else [first, second]
    return spaces, ends


def _are_counterparts(first: str, second: str) -> bool:
    """Such as payer and payee, rater and rated, or user_id and to_user_id."""
    one, other = (re.sub("(id|no|number)$", "", roles.key(name)) for name in (first, second))
    by_ending = other in _other_parts(one)
    longer = len(one) > 3 and one in other and roles.is_kin(other.replace(one, ""))
    sided = {one, other} & {f"{side}{own}" for side in roles.SIDES for own in (one, other)}
    return bool(
        are_opposites(first, second) or are_opposites(second, first) or by_ending or longer or sided
    )


def _other_parts(key: str) -> list[str]:
    """What the other side of a rater or a trustee may be called."""
    endings = {"er": ("ed", "ee"), "or": ("ed", "ee"), "ed": ("er", "or"), "ee": ("er", "or")}
    return [key[:-2] + ending for ending in endings.get(key[-2:], ())]


def _are_apart(one: pl.Series, other: pl.Series) -> bool:
    """Whether each has its own few shapes of id, as customers C17 and merchants M4 do."""
    return max(len(one), len(other)) <= 3 and not _overlap(one, other)


def _overlap(one: pl.Series, other: pl.Series) -> float:
    return int(one.is_in(other.implode()).sum()) / max(1, min(len(one), len(other)))


def _overlap_by_chance(one: pl.Series, other: pl.Series) -> bool:
    """Any two things that are counted from 1 have numbers in common, as short codes do."""
    if not (are_integers(one) and are_integers(other)):
        return min(len(one), len(other)) <= 2
    numbers = pl.concat([one, other.rename(one.name)]).cast(pl.Float64).to_numpy()
    return bool(numbers.max() - numbers.min() < 1000 * len(numbers))
