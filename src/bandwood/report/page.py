"""Self-contained HTML pages. Every value is escaped unless a template says otherwise."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jinja2

TEMPLATES = Path(__file__).with_name("templates")


def render(path: Path, *, title: str, **values: Any) -> str:
    """The page that a Jinja template makes of these values. It can use the files in TEMPLATES."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([path.parent, TEMPLATES]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(path.name).render(title=title, **values)


def period_in_words(period: tuple[float, float] | None) -> str:
    if period is None:
        return "Not known: the file has no times."
    first, last = (f"{datetime.fromtimestamp(each, UTC):%Y-%m-%d %H:%M}" for each in period)
    return f"{first} to {last} UTC"
