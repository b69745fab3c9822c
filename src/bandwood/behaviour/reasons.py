"""Why an item is suggested, in terms that a person can check against the events."""

from typing import NamedTuple

import numpy as np

from bandwood.arrays import Floats, Ints, Records
from bandwood.behaviour.links import PRIOR_COUNT, link_shares
from bandwood.behaviour.tables import PURCHASE, Tables
from bandwood.behaviour.workspace import SOURCES
from bandwood.catalog.tree import ITEM, NO_NODE, Tree

# "Often with" is said of an item's first neighbours, whose link is at least that of two orders, and
# twice what chance would give.
OFTEN_RANK, OFTEN_STRENGTH, OFTEN_LIFT = 8, 0.75, 2
ALIKE_WITHIN = 0.7  # a squared distance. Two items taken at random lie about 2 apart.


class Reason(NamedTuple):
    # "bought before", "seen before", "often bought with", "often seen with", "similar to", "popular" or ""
    words: str
    other: int = NO_NODE  # the leaf whose name follows the words, if one does


def reason(tables: Tables, tree: Tree, history: Records, given: Ints, item: int) -> Reason:
    own, record = history["kind"][history["item"] == item], tables.items[item]
    if len(own):
        return Reason("bought before" if PURCHASE in own else "seen before")
    for sources in (given[::-1][:SOURCES], history["item"][::-1][:SOURCES]):
        sources = sources[(tree.kind[sources] == ITEM) & (sources != item)]
        strengths = [_often(tables, tree, source, item) for source in sources]
        if max(strengths, default=0) >= OFTEN_STRENGTH:
            verb = "bought" if 2 * record["purchases"] > record["count"] else "seen"
            return Reason(f"often {verb} with", int(sources[np.argmax(strengths)]))
        gaps = np.square(tree.centre[sources] - tree.centre[item]).sum(axis=1)
        if tree.centre.shape[1] and gaps.min(initial=np.inf) < ALIKE_WITHIN:
            return Reason("similar to", int(sources[gaps.argmin()]))
    counts = tables.items["count"]
    return Reason("popular" if record["count"] > counts.sum() / max(np.count_nonzero(counts), 1) else "")


def neighbours(tables: Tables, tree: Tree, leaf: int) -> tuple[Ints, Floats]:
    """The items linked with one, and the strengths. Ranked by strength over the root of the item's count."""
    item = tables.items[leaf]
    links = tables.links[item["start"] : item["start"] + item["size"]]
    lasting, quick = link_shares(item["count"])
    shares = lasting * (links["after"] + links["before"]) + quick * links["together"]
    items, strengths = links["item"], shares * (item["count"] + PRIOR_COUNT)
    order = np.argsort(-strengths / np.sqrt(tables.items["count"][items] + 10), kind="stable")
    order = order[(strengths[order] > 0) & (tree.kind[items[order]] == ITEM)]
    return items[order], strengths[order]


def _often(tables: Tables, tree: Tree, source: int, item: int) -> float:
    """The strength of a link, or 0 if it is a minor one, or one that the item's popularity would explain."""
    items, strengths = neighbours(tables, tree, source)
    strength = float(strengths[items == item].sum())
    by_chance = strengths.sum() * tables.items["count"][item] / (tables.totals["tick"][0] + 1)
    return strength if item in items[:OFTEN_RANK] and strength >= OFTEN_LIFT * by_chance else 0.0
