"""What the client key may find out about the catalog's columns.

A filter tells its caller about a column as surely as `fields` does: a dozen requests with `$lt` give away an
item's cost. So on a column that the key may not read, it may only name labels, as in `{"brand": "Acme"}`.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from bandwood.catalog import Catalog
from bandwood.errors import brief
from bandwood.recommender.request import Request
from bandwood.service.http.access import Refused

PUBLIC_FIELDS = ("id", "title", "price", "url", "image")
MATCHING = {"$eq", "$ne", "$in", "$nin"}


def check_disclosure(
    catalog: Catalog, allowed: Sequence[str], request: Request, fields: Sequence[str]
) -> None:
    """`allowed` are the columns that the operator has opened to the client key."""
    readable = {name.casefold() for name in (*PUBLIC_FIELDS, *allowed)}
    for field in fields:
        if field.casefold() not in readable:
            raise _refusal("read", field)
    for where in (request.filter.where or {}, *(boost.where for boost in request.boost)):
        for column, condition in _conditions(where):
            only_matches = not isinstance(condition, dict) or MATCHING.issuperset(condition)
            if column.casefold() not in readable and not (only_matches and catalog.is_label(column)):
                raise _refusal("compare values of", column)


def _conditions(where: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in where.items():
        if name.startswith("$"):
            for part in value:
                yield from _conditions(part)
        else:
            yield name, value


def _refusal(use: str, column: str) -> Refused:
    return Refused(
        403, f"The client key may not {use} {brief(column)}; allow it with `serve --client-field`."
    )
