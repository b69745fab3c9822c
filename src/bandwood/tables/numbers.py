"""Numbers as people and spreadsheets write them: 1234.5, 1,234.5, 1.234,5, $5, 5 kg, 5%."""

from collections.abc import Callable

import polars as pl

from bandwood.errors import BandwoodError

Parser = Callable[[pl.Series], pl.Series]

_UNIT = r"^\p{Sc}\s?|\s?[\p{Sc}%]$|\s\p{L}{1,5}$"


def number_parser(sample: pl.Series) -> Parser:
    """Reads numbers in the style that `sample`, which is text, mostly has. Other cells become null."""
    if _floats(sample).null_count() == sample.null_count():
        return _floats
    text = _ordinary(sample)
    units = text.str.extract(f"({_UNIT})").str.strip_chars().drop_nulls().unique()
    # Sizes in both kg and lb are not one quantity.
    unit = units[0] if len(units) == 1 else ""
    point = _decimal_mark(_without(text, unit))

    def parse(cells: pl.Series) -> pl.Series:
        cells = _ordinary(cells)
        numbers = _read(_without(cells, unit), point)
        return numbers / (1 + 99 * cells.str.ends_with("%").cast(pl.Int32)) if unit == "%" else numbers

    return parse


def _floats(text: pl.Series) -> pl.Series:
    numbers = text.cast(pl.Float64, strict=False)
    return numbers.fill_nan(None) if numbers.is_nan().any() else numbers


def _ordinary(text: pl.Series) -> pl.Series:
    return text.str.normalize("NFKC").str.replace("−", "-", literal=True).str.strip_chars()


def _without(text: pl.Series, unit: str) -> pl.Series:
    return text.str.replace(unit, "", literal=True).str.strip_chars() if unit else text


def _read(text: pl.Series, point: str) -> pl.Series:
    """With this decimal mark. The other one, a space or an apostrophe may group thousands."""
    mark = "[, '’]" if point == "." else "[. '’]"
    is_grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+([{point}]\d*)?$").fill_null(False)
    return _floats(
        text.str.replace_all(mark, "").zip_with(is_grouped, text).str.replace(point, ".", literal=True)
    )


def _decimal_mark(text: pl.Series) -> str:
    point, comma = _read(text, "."), _read(text, ",")
    if point.null_count() != comma.null_count():
        return "." if point.null_count() < comma.null_count() else ","
    unclear = text.filter((point != comma) & text.str.contains(",", literal=True))
    if unclear.is_empty() or _commas_group_thousands(text, unclear):
        return "."
    raise BandwoodError(
        f"In column {text.name!r}, the comma in {unclear[0]!r} could mark thousands or decimals. "
        "Write the numbers with a decimal point and no other marks."
    )


def _commas_group_thousands(text: pl.Series, unclear: pl.Series) -> bool:
    has_decimal_point = text.str.contains(r"\.(\d{1,2}|\d{4,})$").any()
    # A writer of decimals who shortens 5,000 to 5 would also shorten 1,250.
    return has_decimal_point or (text.str.contains(r"^\d+$").any() and unclear.str.ends_with("0").any())
