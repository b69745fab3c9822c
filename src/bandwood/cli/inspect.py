"""`bandwood inspect`: show the cluster tree of a saved model or of a catalog file."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bandwood.cli import options
from bandwood.cli.columns import CatalogOptions
from bandwood.cli.terminal import print_table, printable
from bandwood.errors import BandwoodError

WIDTH = 8
NAME_CHARACTERS = 70


def command(
    source: Annotated[Path, Argument(metavar="FILE", help="A saved model, or a catalog.")],
    *,
    depth: Annotated[int, Option(min=0, max=200, help="Levels of the tree to show.")] = 2,
    under: Annotated[str | None, Option(metavar="PATH", help="Show only this category.")] = None,
    width: Annotated[
        int | None,
        Option(
            min=1, help=f"Children to show of each cluster, largest first. [default: {WIDTH}; all in JSON]"
        ),
    ] = None,
    policy: Annotated[str | None, Option(help="For a catalog: build the tree that this policy uses.")] = None,
    seed: options.Seed = None,
    as_json: options.Json = False,
    columns: CatalogOptions,
) -> None:
    """Show the item cluster tree, its layers, and what each column is used for."""
    from bandwood.catalog.overview import overview
    from bandwood.recommender import Recommender
    from bandwood.storage.model_file import is_model

    if not is_model(source):
        chosen: dict[str, Any] = {} if policy is None else {"policy": policy}
        recommender = Recommender(source, columns=columns.of_items(), seed=seed or 0, **chosen)
    elif (columns, policy, seed) == (CatalogOptions(), None, None):
        recommender = Recommender.load(source, clock=None)
    else:
        raise BandwoodError(
            f"{source} is a model, so its tree is built. Drop --policy, --seed and column options."
        )
    catalog = recommender.catalog
    report = {"policy": recommender.policy.name, "events_learned": recommender.events_learned} | overview(
        catalog,
        top=catalog.category_node(under or ""),
        depth=depth,
        width=width or (None if as_json else WIDTH),
    )
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        _print(report)


def _print(report: dict[str, Any]) -> None:
    print(f"{report['items']:,} items, {report['available']:,} available, {report['features']} features each")
    print(f"policy {report['policy']}, {report['events_learned']:,} events learned")
    for remark in report["remarks"]:
        print(printable(remark))
    print()
    print_table(["column", "role", "note"], [role.values() for role in report["columns"]])
    print()
    layers = [[row["depth"], f"{row['clusters']:,}", f"{row['diameter']:.3g}"] for row in report["layers"]]
    print_table(["depth", "clusters", "diameter at most"], layers)
    print()
    for line in _lines(report["tree"], "", ""):
        print(printable(line))


def _lines(branch: dict[str, Any], lead: str, indent: str) -> Iterator[str]:
    yield lead + _label(branch)
    below = branch.get("children", [])
    more = branch["more_children"] if below else 0
    for number, child in enumerate(below, 1):
        last = number == len(below) and not more
        yield from _lines(child, indent + ("`- " if last else "|- "), indent + ("   " if last else "|  "))
    if more:
        yield f"{indent}`- and {more} more"


def _label(branch: dict[str, Any]) -> str:
    name = _short(branch["name"])
    if branch["kind"] == "item":
        name += f" [{_short(branch['id'])}]" if branch["id"] != branch["name"] else ""
        return name if branch["available"] else f"{name} (unavailable)"
    size = f"{branch['items']:,}"
    size += f", {branch['available']:,} available" if branch["available"] < branch["items"] else ""
    wants_example = (
        branch["kind"] != "category" and not branch["children"] and branch["example"] not in branch["name"]
    )
    return f"{name} ({size})" + (f"  e.g. {_short(branch['example'])}" if wants_example else "")


def _short(text: str) -> str:
    return text if len(text) <= NAME_CHARACTERS else text[: NAME_CHARACTERS - 3] + "..."
