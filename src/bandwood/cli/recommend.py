"""`bandwood recommend`"""

import json
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from bandwood.cli import options
from bandwood.cli.options import column_names, json_or_text, pairs
from bandwood.cli.terminal import note, print_table
from bandwood.errors import BandwoodError, brief

if TYPE_CHECKING:
    from bandwood.recommender import Recommender
    from bandwood.recommender.request import Options


def command(
    model: Annotated[Path, Argument(help="A saved model.")],
    *,
    user: Annotated[str | None, Option(metavar="ID", help="Who the list is for.")] = None,
    given: Annotated[
        list[str] | None, Option(metavar="ID,ID", help="What the visitor is looking at or has in the basket.")
    ] = None,
    placement: Annotated[
        str | None, Option(metavar="NAME", help="Where the list goes, such as home.")
    ] = None,
    context: Annotated[
        list[str] | None,
        Option(metavar="JSON", help="The visitor, as a JSON object or as FIELD=VALUE pairs."),
    ] = None,
    k: Annotated[int, Option("-k", "--k", min=1, help="How many items.")] = 5,
    exclude: Annotated[
        list[str] | None, Option(metavar="ID", help="Leave this item out. May be repeated.")
    ] = None,
    among: Annotated[
        list[str] | None, Option(metavar="ID", help="Choose among these. May be repeated.")
    ] = None,
    category: Annotated[
        list[str] | None, Option(metavar="PATH", help="Choose within this category. May be repeated.")
    ] = None,
    where: Annotated[
        str | None, Option(metavar="JSON", help="""A filter, as in '{"price": {"$lt": 50}}'.""")
    ] = None,
    exclude_seen: Annotated[
        list[str] | None,
        Option(metavar="KIND", help="Leave out what the user has had: purchase, view and so on, or all."),
    ] = None,
    pin: Annotated[
        list[str] | None,
        Option(metavar="ID=SLOT", help="Put an item in a slot, counted from 0. May be repeated."),
    ] = None,
    boost: Annotated[
        list[str] | None,
        Option(metavar="JSON", help="""As in '{"where": {...}, "by": 1.5}'. May be repeated."""),
    ] = None,
    fields: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Columns to show with each item, as in price,url.")
    ] = None,
    seed: options.Seed = None,
    as_json: options.Json = False,
) -> None:
    """Recommend items for one visitor. The model is left as it is."""
    import numpy as np

    from bandwood.recommender import Recommender

    visitor, kinds = _context(context or []), column_names(exclude_seen)
    if kinds and not user:
        raise BandwoodError("--exclude-seen leaves out what one user has had. Say who with --user.")
    recommender = Recommender.load(model, clock=None)
    request: Options = {
        "user": user,
        "given": _ids(given, recommender),
        "placement": placement,
        "exclude": _ids(exclude, recommender),
        "among": _ids(among, recommender),
        "category": category,
        "where": None if where is None else _json(where, "--where"),
        "exclude_seen": True if kinds and {"all", "any", "true"} & {*map(str.lower, kinds)} else kinds,
        "pin": _pins(pin or []),
        "boost": [rule for text in boost or [] for rule in _listed(_json(text, "--boost"))],
    }
    catalog, columns = recommender.catalog, column_names(fields)
    choice = recommender.choose(
        visitor, k, rng=None if seed is None else np.random.default_rng(seed), **request
    )
    answer: dict[str, Any] = {
        "items": choice.items,
        "probabilities": choice.probabilities,
        "scores": choice.scores,
        "titles": [catalog.title(item) for item in choice.items],
        "reasons": [recommender.explain(visitor, item, **request).reasons for item in choice.items],
    }
    if columns:
        answer["fields"] = catalog.display(choice.items, catalog.check_fields(columns))
    _note_unknown(recommender, user, request)
    if not choice.items:
        note("No available item passes the filters.")
    if recommender.events_learned:
        _note_unseen(recommender, visitor)
    if as_json:
        print(json.dumps(answer))
    else:
        _print_answer(answer, recommender)


def _print_answer(answer: dict[str, Any], recommender: "Recommender") -> None:
    items, titles, fields = answer["items"], answer["titles"], answer.get("fields") or [{}]
    columns = {
        "item": items,
        "expected reward": ["" if score is None else f"{score:.4g}" for score in answer["scores"]],
        "probability": [f"{chance:.3g}" for chance in answer["probabilities"]],
    }
    names = [title or _category(recommender, item) for item, title in zip(items, titles, strict=True)]
    if any(names):
        columns["title" if any(titles) else "category"] = names
    columns |= {name: ["" if row[name] is None else row[name] for row in fields] for name in fields[0]}
    if any(answer["reasons"]):
        columns["why"] = list(map("; ".join, answer["reasons"]))
    print_table(list(columns), zip(*columns.values(), strict=True))


def _json(text: str, option: str) -> Any:
    if not isinstance(value := json_or_text(text), dict | list):
        raise BandwoodError(f"{option} takes JSON, with names in double quotes, and not {brief(text)}.")
    return value


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _pins(given: list[str]) -> dict[str, Any]:
    pins: dict[str, Any] = {}
    for text in given:
        item, _, slot = text.rpartition("=")
        if not item and not text.startswith("{"):
            raise BandwoodError(f"--pin takes ID=SLOT, as in tent=0, and not {brief(text)}.")
        pins |= _json(text, "--pin") if text.startswith("{") else {item: json_or_text(slot)}
    return pins


def _context(given: list[str]) -> Any:
    if len(given) == 1 and isinstance(whole := json_or_text(given[0]), dict | list):
        return whole
    if any(text.lstrip().startswith(("{", "[")) or "=" not in text for text in given):
        raise BandwoodError(
            """--context takes one JSON object, '{"device": "phone"}', or pairs, device=phone."""
        )
    return {field: json_or_text(value) for field, value in pairs(given, "--context").items()}


def _ids(given: list[str] | None, recommender: "Recommender") -> list[str] | None:
    """Commas separate ids, unless they are part of one."""
    known = recommender.catalog.leaf
    return given and [item for text in given for item in ([text] if text in known else text.split(","))]


def _category(recommender: "Recommender", item: str) -> str:
    """The item's category path, for want of a title."""
    from bandwood.catalog.tree import CATEGORY

    catalog = recommender.catalog
    path = catalog.path(catalog.leaf[item])[1:]
    return " > ".join(catalog.name(node) for node in path if catalog.tree.kind[node] == CATEGORY)


def _note_unknown(recommender: "Recommender", user: str | None, request: Mapping[str, Any]) -> None:
    """A mistyped id is valid too."""
    if user and not len(recommender.behaviour.seen(user)):
        note(f"The model has no history for the user {user!r}, so this is a newcomer's list.")
    for option in "given", "exclude", "among", "pin":
        for item in request[option] or ():
            if recommender.catalog.find(item) < 0:
                note(f"The --{option} item {item!r} is not in the catalog, and was passed over.")


def _note_unseen(recommender: "Recommender", visitor: Any) -> None:
    """A misspelt field or label is valid, and would silently count for nothing."""
    known = recommender.encoder.known()
    labels = {name.casefold(): labels for name, (_, labels) in known.items()}
    for name, value in recommender.encoder.unseen(visitor):
        if value is None:
            note(f"The model has not seen the field {name!r}.{_suggestion(name, list(known))}")
        else:
            hint = _suggestion(value, labels.get(name.casefold(), []))
            note(f"The model has not seen {value!r} as {name}.{hint}")


def _suggestion(given: str, known: list[str]) -> str:
    spelling = {name.casefold(): name for name in known}
    close = get_close_matches(given.casefold(), spelling, n=1)
    return f" Did you mean {spelling[close[0]]!r}?" if close else ""
