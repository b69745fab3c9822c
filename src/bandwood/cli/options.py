"""Options that several commands share. Give each a default of None, or False for a flag."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from bandwood.errors import BandwoodError

if TYPE_CHECKING:
    from bandwood.catalog import ItemColumns

Json = Annotated[bool, Option("--json", help="Print JSON, for programs.")]
Seed = Annotated[int | None, Option("--seed", min=0, help="Make the result repeatable.")]
Report = Annotated[
    Path | None, Option("--report", metavar="FILE", help="Also write an HTML page with plots.")
]

IdColumn = Annotated[str | None, Option("--id", metavar="COLUMN", help="The catalog's column of item ids.")]
CategoryColumns = Annotated[
    list[str] | None,
    Option("--category", metavar="COLUMN", help="The category path. Repeat it for a column per level."),
]
EmbeddingColumn = Annotated[
    str | None, Option("--embedding", metavar="COLUMN", help="The catalog's column of vectors.")
]
TitleColumn = Annotated[str | None, Option("--title", metavar="COLUMN", help="The items' display names.")]
IgnoredColumns = Annotated[
    list[str] | None, Option("--ignore", metavar="COLUMN", help="A column to leave out. May be repeated.")
]

ItemColumn = Annotated[str | None, Option("--item", metavar="COLUMN", help="The item of each row.")]
RewardColumn = Annotated[
    str | None, Option("--reward", metavar="COLUMN", help="The log's clicks, ratings or revenue.")
]
ProbabilityColumn = Annotated[
    str | None, Option("--probability", metavar="COLUMN", help="The chance with which each item was shown.")
]
PositionColumn = Annotated[
    str | None, Option("--position", metavar="COLUMN", help="Each item's place in the list.")
]
TimeColumn = Annotated[str | None, Option("--time", metavar="COLUMN", help="When each row happened.")]
UserColumn = Annotated[str | None, Option("--user", metavar="COLUMN", help="Who did each event.")]
EventKindColumn = Annotated[
    str | None,
    Option("--event-kind", metavar="COLUMN", help="What each event is: a view, a purchase and so on."),
]
OrderColumn = Annotated[
    str | None, Option("--order", metavar="COLUMN", help="What groups the lines of an order.")
]
ContextColumns = Annotated[
    list[str] | None,
    Option("--context", metavar="COLUMN", help="Use only these columns as context. May be repeated."),
]
SkipBadRows = Annotated[bool, Option("--skip-bad-rows", help="Count and skip bad rows instead of stopping.")]
TimeFormat = Annotated[
    str | None, Option("--time-format", metavar="PATTERN", help="How times are written, as in %d/%m/%Y.")
]

PolicySettings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="A setting of the policy, as in alpha=0.7. May be repeated."),
]


def column_names(given: list[str] | None) -> list[str] | None:
    """A repeated option's values, each of which may list several with commas."""
    return None if given is None else [name.strip() for names in given for name in names.split(",") if name]


def item_columns(
    id_column: str | None,
    category: list[str] | None,
    embedding: str | None,
    title: str | None,
    ignored: list[str],
) -> "ItemColumns":
    from bandwood.catalog import ItemColumns

    return ItemColumns(
        id=id_column, category=column_names(category), embedding=embedding, title=title, ignore=ignored
    )


def pairs(given: list[str] | None, option: str) -> dict[str, str]:
    """A repeated option's NAME=VALUE pairs."""
    for pair in given or []:
        if "=" not in pair:
            raise BandwoodError(f"{option} takes NAME=VALUE, not {pair!r}.")
    return dict(pair.split("=", 1) for pair in given or [])


def check_report(path: Path | None) -> None:
    if path is None:
        return
    if path.suffix.lower() not in (".html", ".htm"):  # which also keeps it from replacing a log or a model
        raise BandwoodError(f"The report is a web page. Give a name that ends in .html, not {path}.")
    if not path.parent.is_dir():
        raise BandwoodError(f"There is no folder {path.parent} to write the report in. Create it first.")


def json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
