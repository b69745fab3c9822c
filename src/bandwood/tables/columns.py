"""What a column is for, judged by its name and its values."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import polars as pl

from bandwood.errors import BandwoodError

_IDENTIFIER_WORDS = {"id", "uuid", "guid", "sku", "code", "zip", "zipcode", "postcode"}
_JOINED_IDENTIFIER = re.compile(
    r"(user|item|product|movie|customer|session|visitor|store|shop|article|client)id"
)
_TYPE = re.compile(
    r"(?i)(?<=\S)(:| ?\()(token|float|double|int|integer|long|str|string|bool)(\d\d|_seq)?\)?$"
)
_PERSON = re.compile(
    r"uid|(user|customer|visitor|client|account|shopper|buyer|reader)(no|nr|num|number|key|idx|index)?"
    r"|(member|household)(no|nr|number|key)"
)
_CODE_WORD = re.compile(r"(isbn|issn|ean|upc|gtin|asin|mpn|barcode|uuid|guid)\d*")
_LINK = r"(?i)^(https?://|www\.|//|data:|/\S+$)|^\S+\.(jpe?g|png|gif|webp|svg|html?)$"
_CLOCK = r"^\d\d?:\d\d"
_LISTED_NAMES = 30


@dataclass(frozen=True)
class ColumnRole:
    """One line of the summary of a file."""

    column: str
    role: str
    reason: str = ""


def name_words(name: str) -> list[str]:
    """`userId`, `User ID` and `user_id` all give `user`, `id`."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", without_type(name)).casefold())


def without_type(name: str) -> str:
    """Some headers give each column's type, as in `user_id:token` or `time (int)`."""
    return _TYPE.sub("", name)


@lru_cache(maxsize=16_384)
def name_key(name: str) -> str:
    """A name without its letter case and punctuation."""
    return "".join(name_words(name))


def by_key(columns: Iterable[str]) -> dict[str, str]:
    """Each column under its key. Of two that share a key, the first counts."""
    return {name_key(column): column for column in reversed(list(columns))}


def find_column(columns: Iterable[str], names: Iterable[str], role: str, option: str) -> str | None:
    """The column that has one of these names, if any. `option` is how the user would choose among several."""
    wanted = set(map(name_key, names))
    found = [column for column in columns if name_key(re.sub(r" \(\d+\)$", "", column)) in wanted]
    if len(found) > 1:
        raise BandwoodError(
            f"Several columns could be the {role}: {listed(found)}. Choose one with {option}."
        )
    return found[0] if found else None


def named_column(columns: Sequence[str], name: str, option: str) -> str:
    """The column that the user named with this option, in any letter case."""
    found = name if name in columns else find_column(columns, [name], f"column {name!r}", option)
    if found is None:
        raise BandwoodError(f"There is no column {name!r} for {option}. The columns are {listed(columns)}.")
    return found


def as_names(names: str | Iterable[str] | None) -> tuple[str, ...]:
    """An option that takes several columns also takes one."""
    return (names,) if isinstance(names, str) else tuple(names or ())


def listed(names: Sequence[str]) -> str:
    """Names for a message."""
    rest = f" and {len(names) - _LISTED_NAMES:,} more" if len(names) > _LISTED_NAMES else ""
    return ", ".join(repr(name[:60]) for name in names[:_LISTED_NAMES]) + rest


def is_identifier(name: str) -> bool:
    """Whether the name says that the column's numbers are labels, not quantities."""
    words = name_words(name)
    if _PERSON.fullmatch("".join(words)) or name.endswith(":token"):
        return True
    return bool(words and (words[-1] in _IDENTIFIER_WORDS or _JOINED_IDENTIFIER.fullmatch(words[-1])))


def uselessness(series: pl.Series) -> str | None:
    """Why a column says nothing about its rows, or None if it may."""
    values = series.drop_nulls()
    if values.is_empty():
        return "empty"
    if any(map(_CODE_WORD.fullmatch, name_words(series.name))):
        return "a code"
    if values.dtype.is_nested():
        return None
    distinct = values.n_unique()
    if distinct == 1 and len(values) == len(series) > 1:
        return "the same in every row"
    if _is_row_number(values):
        return "a row number"
    if is_identifier(series.name) and len(values) > 1 and distinct > 0.98 * len(values):
        return "a code"
    return _useless_text(values.gather_every(len(values) // 1000 + 1)) if values.dtype == pl.String else None


def mostly(cells: pl.Series, pattern: str, share: float = 0.5) -> bool:
    """Whether more than this share of a column's first values match."""
    if cells.dtype.is_nested():
        return False
    texts = cells.drop_nulls().head(1000).cast(pl.String)
    return bool(texts.str.contains(pattern).sum() > share * len(texts))


def has_clocks(cells: pl.Series) -> bool:
    """Whether a column gives the time of day without the date."""
    return cells.dtype in (pl.String, pl.Time) and mostly(cells, _CLOCK)


def _is_row_number(values: pl.Series) -> bool:
    if re.fullmatch(
        r"column1|unnamed0|index|row(n[ou]|num|number|index)?|indexlevel0|", name_key(values.name)
    ):
        return bool(
            values.n_unique() == len(values) and values.cast(pl.Int64, strict=False).null_count() == 0
        )
    if len(values) < 20 or not (values.dtype == pl.String or values.dtype.is_integer()):
        return False
    steps = values.cast(pl.Int64, strict=False).diff().slice(1)
    return values[0] in (0, 1, "0", "1") and steps.eq_missing(1).all()


def _useless_text(sample: pl.Series) -> str | None:
    nearly_all = partial(mostly, sample, share=0.9)
    if nearly_all(_LINK):
        return "a URL"
    if nearly_all(r'^\[?\{"|^\[\['):
        return "nested records"
    is_unique = len(sample) >= 20 and sample.n_unique() > 0.98 * len(sample)
    is_code = is_unique and all(map(nearly_all, [r"^[\w-]{6,}$", r"\d", "[A-Za-z]"]))
    return "a code" if is_code and not nearly_all("[a-z]{4}.*-") else None
