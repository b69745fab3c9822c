"""Why an item is suggested, in terms that a person can check against the events."""

from typing import NamedTuple

import numpy as np

from bandwood.arrays import Floats, Ints, Records
from bandwood.behaviour.links import link_mass
from bandwood.behaviour.tables import PURCHASE, Tables
from bandwood.behaviour.workspace import SOURCES
from bandwood.catalog.tree import ITEM, NO_NODE, Tree

LEAST_SHARE = 0.005  # of an item's events, below which a link is not called "often"
ALIKE_WITHIN = 0.7  # a squared distance. Two items taken at random lie about 2 apart.


class Reason(NamedTuple):
    # "bought before", "seen before", "often bought with", "often seen with", "similar to", "popular" or ""
    words: str
    other: int = NO_NODE  # the leaf whose name follows the words, if one does


def reason(tables: Tables, tree: Tree, past: Records, given: Ints, item: int) -> Reason:
    own = past["kind"][past["item"] == item]
    if len(own):
        return Reason("bought before" if PURCHASE in own else "seen before")
    record = tables.items[item]
    for sources in (given[::-1][:SOURCES], past["item"][::-1][:SOURCES]):
        sources = sources[(tree.kind[sources] == ITEM) & (sources != item)]
        shares = [_share(tables, source, item) for source in sources]
        if max(shares, default=0) > LEAST_SHARE:
            bought = 2 * record["purchases"] > record["count"]
            return Reason(
                "often bought with" if bought else "often seen with", int(sources[np.argmax(shares)])
            )
        gaps = np.square(tree.centre[sources] - tree.centre[item]).sum(axis=1)
        if tree.centre.shape[1] and gaps.min(initial=np.inf) < ALIKE_WITHIN:
            return Reason("similar to", int(sources[gaps.argmin()]))
    counts = tables.items["count"]
    return Reason("popular" if record["count"] > counts.sum() / max(np.count_nonzero(counts), 1) else "")


def neighbours(tables: Tables, tree: Tree, leaf: int) -> Ints:
    """The items linked with one, by the strength of the link over the root of their own count."""
    items, shares = _links(tables, leaf)
    order = np.argsort(-shares / np.sqrt(tables.items["count"][items] + 10), kind="stable")
    ranked: Ints = items[order[(shares[order] > 0) & (tree.kind[items[order]] == ITEM)]]
    return ranked


def _links(tables: Tables, leaf: int) -> tuple[Ints, Floats]:
    item = tables.items[leaf]
    links = tables.links[item["start"] : item["start"] + item["size"]]
    return links["item"], (links["after"] + links["before"] + links["together"]) / (
        link_mass(item["count"]) + 1
    )


def _share(tables: Tables, source: int, item: int) -> float:
    items, shares = _links(tables, source)
    return float(shares[items == item].sum())
