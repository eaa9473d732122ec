"""Numbers as they are typed: decimal commas, grouped thousands, currencies and units."""

import re

import polars as pl

from steadygraph.config.money import CODES, is_money
from steadygraph.graphs.cells import as_text, clean, is_text, without, without_missing_words
from steadygraph.graphs.money import currency_of
from steadygraph.graphs.wording import quote
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

_EXPONENT = r"([eE][-+]?\d+)?"
_WITH_POINT = rf"^[-+]?(\d+|[1-9]\d{{0,2}}(,\d{{2,3}})*,\d{{3}})?(\.\d*)?{_EXPONENT}$"
_WITH_COMMA = rf"^[-+]?(\d+|[1-9]\d{{0,2}}(\.\d{{3}})+)?(,\d+)?{_EXPONENT}$"
_EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_PARTS = r"^(?<before>\D*\p{L}\.|\D*?)(?<digits>[.,]?\d(?:.*\d)?)(?<after>\D*)$"
_SIGN = re.compile(r"(?i)(?<![^\W\d])(?:(dr|db|debit)|cr|credit)\b\.?")
_LETTER_SIGN = re.compile(r"\b(?:([DS])|[CH])$")
_CURRENCY = re.compile(
    r"[A-Z]{0,3}[$¢-¥฿₠-⃀][A-Z]{0,2}|[A-Z]{3}|USD[TC]|S/\.?|R|(?i:kr|zł|kč|ft|lei|лв|руб|р|грн|rs|rp"
    rf"|rm|s?fr|tl|元|円|원|euro|{'|'.join(sorted(CODES))})\.?"
)
_MOST_SPELLINGS = 1000


def parse_numbers(text: pl.Series, table: Table, intake: Intake) -> pl.Series:
    """Clean text as Float64, with null where a value is not a number in the column's one unit."""
    numbers, units = parse_amounts(text, table, intake)
    if units is None:
        return numbers
    units = units.replace("$", "USD")
    unit = intake.habit(table, text.name, "currency") or units.drop_nulls().mode().min()
    intake.note_habit(table, text.name, currency=unit)
    return without(numbers, units != unit)


def parse_amounts(
    text: pl.Series, table: Table, intake: Intake
) -> tuple[pl.Series, pl.Series | None]:
    """The same in any number of currencies, with each cell's own if any has one."""
    plain = text.cast(pl.Float64, strict=False)
    failed = text.filter(plain.is_null()).drop_nulls()
    if not failed.str.contains(r"\d").any() and not _could_be_grouped(text):
        return plain, None
    bare, currencies = _bare(text, table, intake)
    comma = pl.repeat(_has_decimal_comma(bare, table, intake), len(bare), eager=True)
    if currencies is not None and currencies.n_unique() > 1:
        # Each currency may be written in its own way, as in €1.234,50 beside $1,234.50 and ¥1,234.
        cells = pl.DataFrame({"votes": _votes(bare), "currency": currencies})
        votes = cells.select(pl.col("votes").sum().over("currency")).to_series()
        if (votes > 0).any() and (votes < 0).any():
            comma = (votes > 0).zip_with(votes != 0, bare.str.contains(".", literal=True))
    numbers = plain.clear(len(plain))
    for mark, group, pattern, rows in (
        (",", ".", _WITH_COMMA, comma),
        (".", ",", _WITH_POINT, ~comma),
    ):
        if rows.any():
            digits = without(bare, ~(rows & bare.str.contains(pattern)))
            digits = digits.str.replace_many([group, mark], ["", "."])
            numbers = numbers.fill_null(digits.cast(pl.Float64, strict=False))
    return numbers.fill_null(without(plain, plain.is_finite())), currencies


def holds_money(name: str, table: Table, intake: Intake) -> bool:
    given = intake.options.amount_column
    return is_money(name) or (given is not None and table.find(given) == name)


def read_numbers(column: pl.Series, table: Table, intake: Intake, advice: str) -> pl.Series:
    """A column that has to be numeric."""
    if column.dtype.is_numeric():
        return column.cast(pl.Float64).fill_nan(None)
    text = without_missing_words(clean(column))
    numbers = parse_numbers(text, table, intake)
    if (bad := numbers.is_null() & text.is_not_null()).any():
        raise table.refuse(column, bad, f", which is not a number. {advice}", "invalid_number")
    return numbers.fill_nan(None)


def _could_be_grouped(text: pl.Series) -> bool:
    """Whether every value with a point looks like 1.234, and no other has four digits."""
    pattern = r"^[-+]?(\d{1,3}|[1-9]\d{0,2}\.\d{3})$"
    return all(part.str.contains(pattern).all() for part in (text.head(100), text)) and bool(
        text.str.contains(".", literal=True).any()
    )


def _bare(text: pl.Series, table: Table, intake: Intake) -> tuple[pl.Series, pl.Series | None]:
    """Digits, marks and a leading sign; and the currencies. Other units go if there is just one."""
    plain = text.str.normalize("NFKC").str.replace_all("[−–]", "-")
    plain = plain.str.replace(r"^(\p{Sc}) *-$|^- *(\p{Sc})$", "0 $1$2")  # An accountant's zero.
    before, digits, after = plain.str.extract_groups(_PARTS).struct.unnest()
    around, money = before + "0" + after, holds_money(text.name, table, intake)
    if around.str.ends_with("-").any():  # Otherwise "3+" is a grade.
        around = around.str.strip_suffix("+")
    counts = dict(around.drop_nulls().value_counts(sort=True).head(_MOST_SPELLINGS).rows())
    read = {spelling: _sign_and_unit(spelling, money) for spelling in counts}
    signs = {sign for sign, _ in read.values()}
    units = {unit for _, unit in read.values() if unit}
    currencies = {unit: currency_of(unit) for unit in units if _CURRENCY.fullmatch(unit)}
    if "$" in currencies and "USD" in currencies.values():
        currencies["$"] = "USD"
    with_unit = sum(counts[spelling] for spelling, (_, unit) in read.items() if unit)
    is_one = len(set(map(currency_of, units))) == 1 and with_unit * 2 > text.count()
    allowed = {"", *(units - {"?"} if is_one else ()), *(currencies if money else ())}
    # A card statement marks only its credits, which run against the unmarked rows.
    credit = "-" if signs == {"", "credit"} else ""
    minus = {"-": "-", "": "", "credit": credit}
    leads = {spelling: minus[sign] for spelling, (sign, unit) in read.items() if unit in allowed}
    grouped = digits.str.contains(r"^\d{1,3}([ '’]\d{3})+([.,]\d+)?$").fill_null(False)
    digits = digits.str.replace_all("[ '’]", "").zip_with(grouped, digits)
    bare = around.replace_strict(leads, default=None, return_dtype=pl.String) + digits
    if not (money and currencies):
        return bare.rename(text.name), None
    own = {spelling: currencies.get(unit) for spelling, (_, unit) in read.items()}
    return bare.rename(text.name), around.replace_strict(own, default=None, return_dtype=pl.String)


def _sign_and_unit(spelling: str, money: bool) -> tuple[str, str]:
    """Of a cell whose digits are a 0, such as "($0)" or "0 EUR DR". "?" stands for no unit."""
    rest = re.sub(r"0([.,/]--?|\.$)", "0", spelling)  # 12,- is a round sum.
    sign = ""
    if mark := _SIGN.search(rest) or (money and _LETTER_SIGN.search(rest)):
        sign, rest = "-" if mark[1] else "credit", rest.replace(mark[0], "")
    # A hyphen after letters, as in INV-17, is no sign.
    if not money and re.search(r"[^\W\d]-?0", rest):
        return "", "?"
    rest, count = re.subn(r"-|\((?=.*0.*\))", "", rest, count=1)
    before, after = rest.split("0")
    before, after = before.strip(" +"), after.strip(" )")
    sign, sides = "-" if count else sign, sorted([*before.split(), *after.split()], key=len)
    if all(map(_CURRENCY.fullmatch, sides)) and len(sides) <= 2:
        return sign, sides[-1] if sides else ""  # In "$12 CAD" the code says more.
    is_unit = not before and re.search(r"0(%| [^\s(),.-][^\s()]{0,7})\)?$", rest)
    return sign, after if is_unit else "?"


def _votes(text: pl.Series) -> pl.Series:
    """1 for a value that needs a decimal comma, and -1 for one that needs a decimal point."""
    comma, point = (text.str.contains(mark).cast(pl.Int32) for mark in (_WITH_COMMA, _WITH_POINT))
    return comma - point


def _has_decimal_comma(bare: pl.Series, table: Table, intake: Intake) -> bool:
    votes, doubtful = int(_votes(bare).sum()), bare.filter(bare.str.contains(_EITHER_WAY))
    stated = intake.habit(table, bare.name, "decimal")
    # A few rows do not overturn the option, or what the graph's earlier files settled.
    if votes and not (stated and 50 * abs(votes) < len(doubtful)):
        intake.habits["decimal"] = "comma" if votes > 0 else "point"
        intake.note_habit(table, bare.name, decimal=intake.habits["decimal"])
        return votes > 0
    if stated or not len(doubtful):
        intake.note_habit(table, bare.name, decimal=stated)
        return bool(stated == "comma")
    others = list(filter(is_text, table.frame.head(200)))[:100]
    if votes := sum(int(_votes(as_text(own).str.strip_chars()).sum()) for own in others):
        intake.note_habit(table, bare.name, decimal="comma" if votes > 0 else "point")
        return votes > 0
    has_comma = "," in doubtful[0]
    comma = has_comma and table.separator == ";"
    if has_comma or table.separator == ";":
        value = doubtful[0].replace(",", "." if comma else "")
        intake.warn(
            "ambiguous_number",
            f"In column {quote(bare.name)} of {table.title}, {doubtful[0]} was read as {value} "
            f"({'a fraction' if '.' in value else 'thousands'}). If that is wrong, set "
            f"decimal={'point' if comma else 'comma'}.",
        )
    return comma
