"""`bandwood recommend`"""

import json
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from bandwood.cli import options
from bandwood.cli.options import json_or_text, pairs
from bandwood.cli.terminal import note, print_table
from bandwood.errors import BandwoodError

if TYPE_CHECKING:
    from bandwood.recommender import Recommender
    from bandwood.results import Choice


def command(
    model: Annotated[Path, Argument(help="A saved model.")],
    *,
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
    category: Annotated[str | None, Option(metavar="PATH", help="Choose within this category.")] = None,
    seed: options.Seed = None,
    as_json: options.Json = False,
) -> None:
    """Recommend items for one visitor. The model is left as it is."""
    import numpy as np

    from bandwood.recommender import Recommender

    visitor = _context(context or [])
    recommender = Recommender.load(model, clock=None)
    choice = recommender.choose(
        visitor,
        k,
        exclude=_ids(exclude or [], recommender),
        among=among and _ids(among, recommender),
        category=category,
        rng=None if seed is None else np.random.default_rng(seed),
    )
    if recommender.events_learned:
        _note_unseen(recommender, visitor)
    titles = [recommender.catalog.title(item) for item in choice.items]
    if as_json:
        numbers = {"probabilities": choice.probabilities, "scores": choice.scores}
        print(json.dumps({"items": choice.items, **numbers, "titles": titles}))
    else:
        _print_choice(choice, titles, recommender)


def _print_choice(choice: "Choice", titles: list[str | None], recommender: "Recommender") -> None:
    header = ["item", "expected reward", "probability"]
    columns = [
        choice.items,
        [f"{score:.4g}" for score in choice.scores],
        [f"{chance:.3g}" for chance in choice.probabilities],
    ]
    names = [title or _category(recommender, item) for item, title in zip(choice.items, titles, strict=True)]
    if any(names):
        header.append("title" if any(titles) else "category")
        columns.append(names)
    print_table(header, zip(*columns, strict=True))


def _context(given: list[str]) -> Any:
    if len(given) == 1 and isinstance(whole := json_or_text(given[0]), dict | list):
        return whole
    if any(text.lstrip().startswith(("{", "[")) or "=" not in text for text in given):
        raise BandwoodError(
            """--context takes one JSON object, '{"device": "phone"}', or pairs, device=phone."""
        )
    return {field: json_or_text(value) for field, value in pairs(given, "--context").items()}


def _ids(given: list[str], recommender: "Recommender") -> list[str]:
    """Commas separate ids, unless they are part of one."""
    return [
        item for text in given for item in ([text] if text in recommender.catalog.leaf else text.split(","))
    ]


def _category(recommender: "Recommender", item: str) -> str:
    """The item's category path, for want of a title."""
    from bandwood.catalog.tree import CATEGORY

    catalog = recommender.catalog
    path = catalog.path(catalog.leaf[item])[1:]
    return " > ".join(catalog.name(node) for node in path if catalog.tree.kind[node] == CATEGORY)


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
