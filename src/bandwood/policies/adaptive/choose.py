"""Weighs the shortlisted items by Maillard sampling (Bian and Jun 2022)."""

from typing import NamedTuple

import numpy as np

from bandwood.arrays import Doubles, Ints, Longs, Records
from bandwood.catalog.allowed import Allowed
from bandwood.catalog.tree import Tree
from bandwood.compiled import inner_kernel, lean_kernel
from bandwood.policies.adaptive.appraisal import APPRAISAL, log_odds, look_closely, look_roughly, set_hopes
from bandwood.policies.adaptive.basis import Seen
from bandwood.policies.adaptive.mind import Mind
from bandwood.policies.adaptive.search import FOUND, HEAPS, SHORTLIST, bold_extra, shortlist
from bandwood.policies.adaptive.temper import Temper, cheapness
from bandwood.policies.adaptive.visit import Visit, begin, jitter, new_visit

DARE = -1000  # the number whose jitter says whether a request looks for long shots


class Desk(NamedTuple):
    """Working space for one thread."""

    visit: Visit
    heaps: Records
    appraisals: Records


class Offers(NamedTuple):
    """Room for a menu."""

    starts: Longs
    items: Ints
    values: Doubles  # rows: log weights, bold log weights, scores; if asked: means, variances, scores


def most_entries(temper: Temper) -> int:
    return temper.likely + temper.long_shots + temper.winners


def new_desk(mind: Mind) -> Desk:
    most = max(most_entries(mind.temper), mind.temper.beam + 1)  # sorting a beam takes a spare place
    return Desk(new_visit(mind.model), np.zeros((HEAPS, most), FOUND), np.zeros(most, APPRAISAL))


@lean_kernel
def offer(
    tree: Tree, allowed: Allowed, mind: Mind, desk: Desk, seen: Seen, asked: Ints, daring: float, out: Offers
) -> None:
    """Write a menu for each context: of the item `asked` about, or if there is none, of the shortlist.

    A `daring` share of the contexts get long shots. The last context's appraisals stay on the desk.
    """
    visit, appraisals, candidates = desk.visit, desk.appraisals, desk.heaps[SHORTLIST]
    out.starts[0] = 0
    for row in range(len(seen.features)):
        begin(mind, visit, seen.features[row], seen.points[row], seen.cells[row])
        found, dares = 0, False
        while True:
            known = found
            if len(asked):
                found, candidates[0]["node"] = 1, asked[row]
            else:
                found = shortlist(tree, allowed, mind, visit, seen.cells[row], found, desk.heaps)
            best = _appraise(tree, mind, visit, candidates, appraisals[:found], known)
            dares = dares or jitter(visit, DARE) < 2 * daring * cheapness(mind.temper, mind.model, best) - 1
            if known or not (found and dares):
                break
        for place in range(found * dares):
            each = appraisals[place]
            each["bold_hope"] += each["leverage"] * bold_extra(tree, mind, visit, each["item"])
        _write(mind.temper, appraisals[:found], dares, out.starts[row], out)
        if len(asked):
            out.values[0, row], out.values[1, row] = log_odds(appraisals[0])
        out.starts[row + 1] = out.starts[row] + found


@inner_kernel
def _appraise(
    tree: Tree, mind: Mind, visit: Visit, candidates: Records, appraisals: Records, known: int
) -> float:
    """New candidates get a rough look, and the most hopeful of the first lot a close one, which scores them.

    Returns the highest such score.
    """
    found, best = len(appraisals), 0.0
    for turn in range(known, found + (0 if known else min(mind.temper.finalists, found))):
        each = appraisals[turn if turn < found else _most_hopeful(appraisals)]
        if turn < found:
            look_roughly(tree, mind, visit, candidates[turn]["node"], each)
        else:
            look_closely(mind, visit, each)
            best = max(best, each["score"])
        set_hopes(mind, visit, each)
    return best


@inner_kernel
def _most_hopeful(appraisals: Records) -> int:
    """Among those that have not had the close look."""
    best, hope = 0, -np.inf
    for place in range(len(appraisals)):
        if not appraisals[place]["final"] and not appraisals[place]["hope"] <= hope:
            best, hope = place, appraisals[place]["hope"]
    return best


@inner_kernel
def _write(temper: Temper, appraisals: Records, dares: bool, first: int, out: Offers) -> None:
    items, values = out.items, out.values
    best = boldest = -np.inf
    for place in range(len(appraisals)):
        best, boldest = max(best, appraisals[place]["hope"]), max(boldest, appraisals[place]["bold_hope"])
    for place in range(len(appraisals)):
        each, entry = appraisals[place], first + place
        items[entry], values[2, entry] = each["item"], each["score"]
        values[0, entry] = -((best - each["hope"]) ** 2) / (2 * temper.softness * each["doubt"] + 1e-5)
        bold = -((boldest - each["bold_hope"]) ** 2) / (2 * temper.bold_softness * each["doubt"] + 1e-5)
        values[1, entry] = bold if dares else values[0, entry]
