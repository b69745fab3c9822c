"""Ids match exactly. Where two were surely meant to match, a message names the cause."""

from collections.abc import Collection, Container

from bandwood.errors import BandwoodError
from bandwood.tables.columns import listed

_EXAMPLES = 3


def refuse_float_twins(new: Collection[str], known: Container[str] = ()) -> None:
    """One pair such as 7 and 7.0 may be two items. Several mean that a column of ids became floats."""
    floats = {item[:-2] for item in new if item.endswith(".0")}
    twins = {item for item in new if item in floats or (known and item + ".0" in known)}
    twins = {item for item in twins | set(filter(known.__contains__, floats)) if item.isdigit()}
    if len(twins) > 1:
        raise BandwoodError(
            f"{len(twins):,} ids come in two spellings, such as {min(twins)!r} and '{min(twins)}.0': whole "
            "numbers were saved as floats, as pandas does when some are missing. Write the ids without '.0'."
        )


def describe_unknown(unknown: list[str], known: Collection[str], file: str, *, is_all: bool) -> str:
    """The end of a remark on a file's items that are not in the catalog. Raises if that is all of them."""
    refuse_float_twins(unknown, known)
    examples, spelling = listed(unknown[:_EXAMPLES]), {_loosely(item): item for item in known}
    hint = next(
        (
            f" Ids must match exactly: {item!r} is {spelling[_loosely(item)]!r} in the catalog."
            for item in unknown
            if _loosely(item) in spelling
        ),
        "",
    )
    if is_all:
        raise BandwoodError(
            f"None of {file} items ({examples}) is in the catalog ({listed(list(known)[:_EXAMPLES])})."
            + (hint or " Name the columns that match with --item and --id.")
        )
    return f"(items: {len(unknown):,}, such as {examples}).{hint}"


def _loosely(item: str) -> str:
    return item.lower().lstrip("0").removesuffix(".0")
