"""An account is a bank and a number together: number 7 at banks 11 and 22 is `11/7` and `22/7`.

A number that only one bank has stays as it is, so it can be named without its bank.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import permutations

import polars as pl

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import are_integers, clean, is_plain
from steadygraph.graphs.edges import EdgeRows
from steadygraph.graphs.wording import listed, quote
from steadygraph.ingest import roles
from steadygraph.ingest.columns.ids import identities, loosely, share_found
from steadygraph.ingest.earlier import Earlier
from steadygraph.ingest.edge_columns import are_opposites, find_ends
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table, Tables

_BANK = re.compile(
    r".*?(bank|banque|banco|institution|sort(ing)?|routing|aba|bsb|blz|leitzahl|ifsc|bic|swift)"
    r"(code|id|number|no|name)?(1|from|to|orig|dest|src|dst)?"
)
_ACCOUNT = re.compile(r"acc(ount|t|no|num|$)|konto|compte|cuenta|cont[ao]$|rekening")
_PERSON = re.compile("user|customer|client|name|entity")
_PAIR = ["number", "bank"]


def with_banks(tables: Tables, earlier: Earlier, intake: Intake) -> None:
    """Writes the bank before each number that several have, in all the tables."""
    ends = [banks_of_ends(table, intake) for table in tables.edges]
    stored = earlier.rows() if banks_among(earlier.schema.edges.kinds, intake)[1:] else []
    used = [pairs for rows in stored for pairs in _stored(earlier.ids, rows, intake)]
    for table, banks in zip(tables.edges, ends, strict=True):
        used += [_pairs(table.frame.select(pair).unique(), *pair) for pair in banks.items()]
    if not used:
        return
    known = pl.concat(used, how="diagonal")
    others = [
        (group, at, *found)
        for group in (tables.nodes, tables.features, tables.labels)
        for at, table in enumerate(group)
        if (found := _number_and_bank(table, known, intake))
    ]
    used += [_pairs(own[at].frame, a, b) for own, at, a, b in others if own is tables.nodes]
    accounts = _accounts(pl.concat(used, how="diagonal"))
    for at, banks in enumerate(ends if accounts["shared"].any() else ()):
        for end, bank in banks.items():
            tables.edges[at] = _spelt_out(tables.edges[at], end, bank, accounts)
            example = quote(accounts.filter("shared")["id"].max())
            note = (
                f"A number that several banks have begins with its {quote(bank)}, as in {example}."
            )
            intake.notes[end] = note
            if not _ACCOUNT.search(roles.key(end)):
                advice = (
                    f"If {quote(end)} holds no account numbers, name the banks in ignore_columns."
                )
                intake.warn("columns_guessed", f"{note} {advice}")
    for group, at, number, own_bank in others:
        table = _spelt_out(group[at], number, own_bank, accounts)
        if own_bank:  # Beside labels, the bank would be taken for the classes.
            frame = table.frame.drop(own_bank) if group is tables.labels else table.frame
            table = replace(table, frame=frame, declared={"id": number} | table.declared)
        group[at] = table


def banks_among(names: Iterable[str], intake: Intake) -> list[str]:
    """Codes come before the banks' names."""
    ignored = set(map(roles.key, roles.column_names(intake.options.ignore_columns)))
    banks = [n for n in names if _BANK.fullmatch(key := roles.key(n)) and key not in ignored]
    return sorted(banks, key=lambda name: "name" in roles.key(name))


def _precedes(first: str, second: str) -> bool:
    """As From Bank does To Bank, and Bank does Bank.1 and Counterparty Bank."""
    one, other = roles.key(first), roles.key(second)
    return are_opposites(first, second) or other == f"{one}1" or other[1:].endswith(one or " ")


def _bank_pair(names: Iterable[str], source: str, target: str, intake: Intake) -> tuple[str, ...]:
    """The source's bank and the target's: named as opposites, or each beginning as its end does."""
    pairs = list(permutations(banks_among(names, intake)[:10], 2))
    if opposite := next((pair for pair in pairs if _precedes(*pair)), None):
        return opposite[::-1] if _precedes(target, source) else opposite
    starts = [roles.key(source)[:4], roles.key(target)[:4]]
    alike = (pair for pair in pairs if [roles.key(name)[:4] for name in pair] == starts)
    return next(alike, ()) if starts[0] != starts[1] else ()


def _are_numbers(name: str, column: pl.Series) -> bool:
    """A person may have several banks, and an IBAN holds its own."""
    if not is_plain(column) or (
        _PERSON.search(key := roles.key(name)) and not _ACCOUNT.search(key)
    ):
        return False
    text = clean(column.head(100))
    is_iban = text.str.contains(r"^[A-Za-z]{2}") & (identities(text) is not text)
    return (text.str.contains(r"\d") & ~is_iban).any()


def banks_of_ends(table: Table, intake: Intake) -> dict[str, str]:
    names = [name for name in table.names[:100] if is_plain(table.frame[name])]
    if len(banks_among(names, intake)) < 2:
        return {}
    try:  # The ends are looked for again, and only then reported.
        ends = find_ends(table, [], replace(intake, warnings=[], _kinds={}))
    except InvalidInputError:
        return {}
    banks = _bank_pair(names, *ends, intake)
    are_accounts = all(end not in banks and _are_numbers(end, table.frame[end]) for end in ends)
    return dict(zip(ends, banks, strict=False)) if are_accounts else {}


def _stored(ids: pl.Series, rows: EdgeRows, intake: Intake) -> list[pl.DataFrame]:
    """The accounts of an earlier graph, each with its `id`."""
    source, target = intake.options.source_column or "", intake.options.target_column or ""
    columns = rows.unused.to_dict() | rows.numbers | rows.categories
    banks, found = _bank_pair(columns, source, target, intake), []
    for name, nodes in zip(banks, (rows.source, rows.target), strict=False):
        bank = rows.categories[name].as_text() if name in rows.categories else columns[name]
        used = pl.DataFrame({"node": nodes, "bank": bank}).unique()
        own = ids.gather(used["node"]).str.replace("^[^:]*:", "")
        used = used.with_columns(number=own.str.replace("^[^/]*/", ""))
        found += [_pairs(used, *_PAIR).with_columns(id=own)] if _are_numbers(source, own) else []
    return found


def _number_and_bank(
    table: Table, known: pl.DataFrame, intake: Intake
) -> tuple[str, str | None] | None:
    """The columns of a table of nodes or labels that hold the edges' numbers, and their banks."""
    names = [name for name in table.names[:20] if is_plain(table.frame[name])]
    banks = banks_among(names, intake) if table.headed else names
    shares = {
        name: share_found(table.frame[name].unique(), known["number"])
        for name in names
        if not table.headed or roles.key(name) in roles.ID or _ACCOUNT.search(roles.key(name))
    }
    if not any(shares.values()):
        return None
    number = max(shares, key=shares.__getitem__)
    columns = {name: _pairs(table.frame, number, name) for name in banks if name != number}
    fitting = [name for name, own in columns.items() if len(own.join(known, _PAIR, "semi"))]
    # Failing that, codes go with codes and names with names.
    coded = are_integers(known["bank"])
    fitting += [
        n for n, own in columns.items() if table.headed and are_integers(own["bank"]) == coded
    ]
    return number, next(iter(fitting), None)


def _pairs(frame: pl.DataFrame, number: str, bank: str | None) -> pl.DataFrame:
    """Banks 011 and 11 are one, as are 20-00-00 and 200000, and a BIC with and without XXX."""
    text = clean(frame[number])
    banks = clean(frame[bank]) if bank else text.clear(len(text))
    plain = banks.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\.0$|[\W_]|xxx$", "")
    plain = plain.str.replace(r"^0+(.)", "$1")
    return pl.DataFrame({"number": loosely(text), "bank": plain, "text": text, "at": banks})


def _accounts(known: pl.DataFrame) -> pl.DataFrame:
    """Each number and bank once, with its id. An earlier graph's ids stay."""
    shared = pl.len().over("number") > 1
    new = pl.when(shared).then(pl.col("at") + "/" + pl.col("text")).otherwise("text")
    return (
        known.filter(pl.col("bank").is_not_null(), pl.col("number") != "")
        .with_columns([] if "id" in known else pl.lit(None, pl.String).alias("id"))
        .sort("id", "at", "text", nulls_last=True)
        .unique(_PAIR, keep="first", maintain_order=True)
        .select(*_PAIR, id=pl.col("id").fill_null(new), shared=shared)
    )


def _spelt_out(table: Table, name: str, bank: str | None, accounts: pl.DataFrame) -> Table:
    rows = _pairs(table.frame, name, bank).join(accounts, _PAIR, "left", maintain_order="left")
    shared, has_bank = accounts.filter("shared"), rows["bank"].is_not_null()
    unclear = ~has_bank & rows["number"].is_in(shared["number"].implode())
    if (unclear := unclear & ~rows["text"].is_in(shared["id"].implode()).fill_null(True)).any():
        meant = shared.filter(pl.col("number") == rows["number"].filter(unclear)[0])["id"]
        problem = (
            f", a number that several banks have. Give its bank in a column, or write one of "
            f"{listed(meant)}. If banks do not tell accounts apart, name them in ignore_columns."
        )
        raise table.refuse(rows["text"].rename(name), unclear, problem, "invalid_id")
    # The graph may lack this account, and have the same number at another bank.
    elsewhere = rows["id"].is_null() & has_bank & rows["number"].is_in(accounts["number"].implode())
    ids = (rows["at"] + "/" + rows["text"]).zip_with(elsewhere, rows["id"]).fill_null(rows["text"])
    return replace(table, frame=table.frame.with_columns(ids.rename(name)))
