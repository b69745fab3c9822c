"""Options that several commands share. Give each a default of None, or False for a flag."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from bandwood.errors import BandwoodError


def _checked_report(path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in (".html", ".htm"):  # or it might replace a log or a model
        raise BandwoodError(f"The report is a web page. Give a name that ends in .html, not {path}.")
    if path and not path.parent.is_dir():
        raise BandwoodError(f"There is no folder {path.parent} to write the report in. Create it first.")
    return path


Json = Annotated[bool, Option("--json", help="Print JSON, for programs.")]
Seed = Annotated[int | None, Option("--seed", min=0, help="Make the result repeatable.")]
Report = Annotated[
    Path | None, Option(metavar="FILE", callback=_checked_report, help="Also write an HTML page with plots.")
]
PolicySettings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="A setting of the policy, as in alpha=0.7. May be repeated."),
]


def column_names(given: list[str] | None) -> list[str] | None:
    """A repeated option's values, each of which may list several with commas."""
    return None if given is None else [name.strip() for names in given for name in names.split(",") if name]


def pairs(given: list[str] | None, option: str) -> dict[str, str]:
    """A repeated option's NAME=VALUE pairs."""
    for pair in given or []:
        if "=" not in pair:
            raise BandwoodError(f"{option} takes NAME=VALUE, not {pair!r}.")
    return dict(pair.split("=", 1) for pair in given or [])


def json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
