"""Numbers as they are typed: decimal commas, grouped thousands, currencies and units."""

import polars as pl

from steadygraph.graphs.cells import as_text, clean, is_text, without, without_missing_words
from steadygraph.graphs.wording import quote
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

_EXPONENT = r"([eE][-+]?\d+)?"
_WITH_POINT = rf"^[-+]?(\d+|[1-9]\d{{0,2}}(,\d{{2,3}})*,\d{{3}})?(\.\d*)?{_EXPONENT}$"
_WITH_COMMA = rf"^[-+]?(\d+|[1-9]\d{{0,2}}(\.\d{{3}})+)?(,\d+)?{_EXPONENT}$"
_EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_UNIT = r"^[-+(]?[$€£¥₹]|[$€£¥₹%]\)?$|^[A-Z]{3} | [^\d\s(),.-][^\s()]{0,7}$"


def parse_numbers(text: pl.Series, table: Table, intake: Intake) -> pl.Series:
    """Clean text as Float64, with null where a value is not a number."""
    plain = text.cast(pl.Float64, strict=False)
    failed = text.filter(plain.is_null()).drop_nulls()
    if not failed.str.contains(r"\d").any() and not _could_be_grouped(text):
        return plain
    bare = _bare(text)
    comma = _has_decimal_comma(bare, table, intake)
    valid = bare.str.contains(_WITH_COMMA if comma else _WITH_POINT)
    digits = without(bare, ~valid).str.replace_all("." if comma else ",", "", literal=True)
    numbers = digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return numbers.fill_null(without(plain, plain.is_finite()))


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


def _bare(text: pl.Series) -> pl.Series:
    """Digits, marks and a leading sign. A unit is dropped only if the column has just one."""
    text = text.str.normalize("NFKC").str.replace_all("[−–]", "-")
    units = text.str.extract(f"({_UNIT})").str.strip_chars(" -+()").drop_nulls()
    if units.n_unique() == 1 and len(units) * 2 > text.count():
        text = text.str.replace(units[0], "", literal=True).str.strip_chars()
    text = text.str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    grouped = text.str.contains(r"^[-+]?\d{1,3}([ '’]\d{3})+([.,]\d+)?$").fill_null(False)
    return text.str.replace_all("[ '’]", "").zip_with(grouped, text)


def _votes(text: pl.Series) -> int:
    """Values that need a decimal comma, less those that need a decimal point."""
    return int(text.str.contains(_WITH_COMMA).sum()) - int(text.str.contains(_WITH_POINT).sum())


def _has_decimal_comma(bare: pl.Series, table: Table, intake: Intake) -> bool:
    if votes := _votes(bare):
        intake.habits["decimal"] = "comma" if votes > 0 else "point"
        return votes > 0
    doubtful = bare.filter(bare.str.contains(_EITHER_WAY))
    if intake.options.decimal or not len(doubtful):
        return intake.options.decimal == "comma"
    others = list(filter(is_text, table.frame.head(200)))[:100]
    if votes := sum(_votes(as_text(column).str.strip_chars()) for column in others):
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
