"""A generated shop whose visitors' tastes are known, so that a recommender can be watched learning them."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bandwood.arrays import Doubles

# Each aisle's goods, with their usual prices.
AISLES = {
    "Home > Kitchen": {"chef's knife": 45, "frying pan": 35, "kettle": 30, "cutting board": 18},
    "Home > Bedroom": {"duvet": 80, "pillow": 25, "reading lamp": 35, "blanket": 45},
    "Home > Garden": {"spade": 28, "watering can": 14, "hammock": 60, "planter": 20},
    "Sport > Running": {"running shoes": 95, "race vest": 55, "head torch": 30, "running socks": 12},
    "Sport > Cycling": {"helmet": 65, "bike light": 25, "pannier": 70, "floor pump": 35},
    "Sport > Camping": {"tent": 180, "sleeping bag": 90, "stove": 45, "rucksack": 85},
    "Electronics > Audio": {"headphones": 120, "speaker": 80, "turntable": 210, "earbuds": 60},
    "Electronics > Gaming": {"controller": 55, "keyboard": 90, "headset": 70, "gaming mouse": 40},
    "Electronics > Phones": {"phone case": 15, "charger": 22, "power bank": 35, "car mount": 18},
    "Kids > Toys": {"train set": 40, "kite": 16, "building blocks": 30, "teddy bear": 20},
    "Kids > Books": {"picture book": 10, "atlas": 18, "comic": 8, "story collection": 14},
    "Kids > Baby": {"baby carrier": 85, "night light": 20, "high chair": 110, "play mat": 45},
}
RANGES = {"Basic": 0.6, "Compact": 0.8, "Everyday": 0.9, "Classic": 1.1, "Studio": 1.4, "Premium": 2.0}
LABELS = {
    "device": ("phone", "laptop", "tablet"),
    "referrer": ("search", "newsletter", "social", "direct"),
    "country": ("DE", "FR", "GB", "US"),
    "browser": ("Chrome", "Firefox", "Safari"),
}
# How far each field moves the log-odds of a click. A learner has to find out that the browser does not.
SWAY = {"device": 0.45, "referrer": 0.55, "country": 0.3, "browser": 0.0, "evening": 0.35}
BASE_LOG_ODDS = -4.2
USUAL_BASKET = 40.0


class Shop:
    """A click depends on the product's own appeal, the visitor's taste for its aisle, and its price."""

    def __init__(self, seed: int = 0) -> None:
        rng = np.random.default_rng(seed)
        self.items = _products(rng)
        self.row = {item["id"]: row for row, item in enumerate(self.items)}
        self._appeal = BASE_LOG_ODDS + rng.normal(0, 0.35, len(self.items))
        self._dearness = np.log([item["price"] / USUAL_BASKET for item in self.items])
        aisle = [list(AISLES).index(item["category"]) for item in self.items]
        self._tastes = {
            (field, label): SWAY[field] * _taste_by_aisle(rng)[aisle]
            for field, labels in {**LABELS, "evening": (False, True)}.items()
            for label in labels
        }

    def rows(self, item_ids: Sequence[str]) -> list[int]:
        return [self.row[item] for item in item_ids]

    def visitor(self, rng: np.random.Generator) -> dict[str, Any]:
        """The context of one visit."""
        context: dict[str, Any] = {
            field: labels[int(rng.random() * len(labels))] for field, labels in LABELS.items()
        }
        basket = round(USUAL_BASKET * rng.lognormal(0, 0.7), 2)
        return context | {"hour": int(rng.random() * 24), "basket": basket}

    def click_rates(self, context: Mapping[str, Any], item_ids: Sequence[str]) -> Doubles:
        """The chance that this visitor clicks each of the items."""
        return self._rates(context)[self.rows(item_ids)]

    def visits(self, rng: np.random.Generator, count: int) -> tuple[list[dict[str, Any]], Doubles]:
        """Contexts, and the click rate of every item in each."""
        contexts = [self.visitor(rng) for _ in range(count)]
        return contexts, np.array([self._rates(context) for context in contexts])

    def log_odds(self, context: Mapping[str, Any]) -> Doubles:
        """Of a click on each product."""
        traits = [(field, context[field]) for field in LABELS if SWAY[field]]
        traits.append(("evening", context["hour"] >= 17))
        log_odds = self._appeal + sum(self._tastes[trait] for trait in traits)
        return np.asarray(log_odds + 0.5 * np.log(context["basket"] / USUAL_BASKET) * self._dearness)

    def _rates(self, context: Mapping[str, Any]) -> Doubles:
        return np.asarray(1 / (1 + np.exp(-self.log_odds(context))))


def _products(rng: np.random.Generator) -> list[dict[str, Any]]:
    goods = [(aisle, name, price) for aisle, prices in AISLES.items() for name, price in prices.items()]
    return [
        {
            "id": f"p{number}",
            "title": f"{line} {name}",
            "category": aisle,
            "price": round(round(price * markup * rng.uniform(0.9, 1.1)) - 0.01, 2),
        }
        for number, ((aisle, name, price), (line, markup)) in enumerate(
            itertools.product(goods, RANGES.items()), start=1
        )
    ]


def _taste_by_aisle(rng: np.random.Generator) -> Doubles:
    """Aisles of one department are liked alike, but not equally."""
    _, department = np.unique([aisle.split(" > ")[0] for aisle in AISLES], return_inverse=True)
    return np.asarray(0.8 * rng.normal(size=len(AISLES))[department] + 0.6 * rng.normal(size=len(AISLES)))
