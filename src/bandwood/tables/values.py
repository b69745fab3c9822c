"""Turn columns of text into the values that they spell."""

import polars as pl

from bandwood.errors import BandwoodError
from bandwood.tables.frames import as_text
from bandwood.tables.numbers import Parser, number_parser
from bandwood.tables.times import time_parser

_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "null", "NULL", "\\N"]
_MISSING += ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"]
# Among labels these may be labels. Among numbers or times they cannot be values.
_NO_VALUE = ["NA", "na", "None", "none", "-", "–", "—", "?", ".", "unknown", "Unknown"]
_BOOLEANS = {"true": True, "false": False, "yes": True, "no": False}
_SAMPLE_ROWS = 1000


def as_ids(series: pl.Series) -> pl.Series:
    """Ids as text. Whole numbers give their digits, also where gaps have made pandas store them as floats."""
    if series.dtype.is_nested():
        raise BandwoodError(f"Column {series.name!r} holds lists. An id must be one text or integer.")
    if series.dtype.is_float():
        series = series.fill_nan(None)
        if (series == series.round()).all():
            return series.cast(pl.Int64, strict=False).cast(pl.String).fill_null(series.cast(pl.String))
    ids = series.cast(pl.String)
    if len(rounded := ids.filter(ids.str.contains(r"^\d[.,]\d+E\+\d\d$"))):
        raise BandwoodError(
            f"A spreadsheet has rounded the ids in column {series.name!r}, as in {rounded[0]!r}. "
            "Export them again as text."
        )
    return ids


def unguarded(ids: pl.Series) -> pl.Series:
    """Without the apostrophe that `bandwood export` puts before text that a spreadsheet would run."""
    return ids.str.replace(r"^'([-+=@'\t\r])", "$1")


def typed(series: pl.Series) -> pl.Series:
    """Text as numbers, booleans, times, vectors or lists of labels where the column is such, else as text.

    Markers such as NA become null, and so do a few stray words in a column of many different numbers.
    """
    if series.dtype != pl.String:
        return series.fill_nan(None) if series.dtype.is_float() else series
    values = parser_for(series)(series)
    if values.dtype == pl.Float64 and not series.str.contains(r"[.,eE%]|\d{16}").any():
        whole = values.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == values.null_count() else values
    return values


def parser_for(sample: pl.Series) -> Parser:
    """The way to read a column of text, judged by a sample. Cells that do not fit it become null."""
    present = without_markers(sample).drop_nulls()
    for choose in (_numbers, _booleans, _times, _vectors, _label_lists):
        if len(present) and (parse := choose(present)):
            # A marker reads as no number anyway, and wide tables of numbers must be quick.
            return parse if choose is _numbers else lambda text: parse(without_markers(text))
    return _label_parser(sample)


def text_parser(sample: pl.Series) -> Parser:
    """As `parser_for`, for a column whose batches may have other types than text."""
    parse = parser_for(as_text(sample))
    return lambda cells: parse(as_text(cells))


def without_markers(text: pl.Series) -> pl.Series:
    """Null where a cell says that it has no number, time or list."""
    return null_where(text, text.is_in(_MISSING + _NO_VALUE))


def boolean_parser(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().replace_strict(_BOOLEANS, default=None, return_dtype=pl.Boolean)


def null_where(values: pl.Series, condition: pl.Series) -> pl.Series:
    if not condition.any():
        return values
    return pl.select(pl.when(~condition).then(values).alias(values.name)).to_series()


def _label_parser(sample: pl.Series) -> Parser:
    others = sample.filter(~sample.is_in(_MISSING)).head(_SAMPLE_ROWS)
    # Beside DE or EMEA, NA is Namibia or North America.
    among_codes = len(others) > 0 and others.str.contains(r"^[A-Z]{2,5}$").all()
    markers = [marker for marker in _MISSING if marker != "NA" or not among_codes]
    return lambda text: null_where(text, text.is_in(markers))


def _fits(parse: Parser, present: pl.Series) -> bool:
    values = parse(present)
    strays = values.null_count()
    return strays == 0 or (strays <= 0.05 * len(present) and values.n_unique() > 20)


def _booleans(present: pl.Series) -> Parser | None:
    fits = all(not boolean_parser(text).null_count() for text in (present.head(10), present))
    return boolean_parser if fits else None


def _numbers(present: pl.Series) -> Parser | None:
    head = present.head(_SAMPLE_ROWS)
    if head.str.contains(r"^\W{0,3}\d[\d\W]*(\p{L}{1,5}|[eE][-+]?\d+)?$|(?i)inf").sum() * 2 <= len(head):
        return None
    if present.str.contains(r"^0\d+$").any():
        return None  # 007 is a code
    parse = number_parser(present)
    return parse if _fits(parse, present) else None


def _times(present: pl.Series) -> Parser | None:
    parse = time_parser(present)
    return parse if parse and _fits(parse, present) else None


def _elements(text: pl.Series, separator: str) -> pl.Series:
    element = pl.element().str.strip_chars()
    return text.str.split(separator).list.eval(element.filter(element != ""))


def read_vectors(text: pl.Series) -> pl.Series:
    # NumPy prints no commas, and PostgreSQL prints braces.
    words = text.str.extract_all(r"[^\s,;\[\]{}()]+")
    numbers = words.cast(pl.List(pl.Float64), strict=False)
    return null_where(numbers, numbers.list.drop_nulls().list.len() < words.list.len())


def _vectors(present: pl.Series) -> Parser | None:
    head = present.head(_SAMPLE_ROWS)
    is_vector = head.str.contains(r"^[\[{(].*[\]})]$|(?s)^\[.*\]$|^(-?\d+\.[\de+-]+[\s,;]+){2}")
    fits = is_vector.all() and not read_vectors(head).null_count() and head.str.contains(r"\d").any()
    return read_vectors if fits else None


def _read_quoted_lists(text: pl.Series) -> pl.Series:
    quoted = text.str.extract_all(r""""(?:[^"\\]|\\.)*"|'[^']*'|^[^\[].*""")
    return quoted.list.eval(pl.element().str.replace(r"""^["'](.*)["']$""", "$1"))


def _label_lists(present: pl.Series) -> Parser | None:
    head = present.gather_every(len(present) // _SAMPLE_ROWS + 1)
    if head.str.contains(r"""^\[\s*(["'].*["']\s*)?\]$""").sum() * 2 > len(head):
        return _read_quoted_lists
    # A bar in a few titles does not make the column a list, nor does one between words that never recur.
    if head.str.contains("|", literal=True).sum() >= 0.1 * len(head):
        labels = _elements(head, "|").explode()
        if len(head) < 20 or labels.n_unique() < 0.5 * len(labels) or not head.str.contains(r" \| ").any():
            return lambda text: _elements(text, "|")
    return None
