"""Returning customers of the generated shop, who browse, click on lists, and buy hours later.

Their interests cut across the aisles, so only behaviour shows them. How a product looks in a list, and to
which kind of visit, shows only in feedback.
"""

import heapq
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from bandwood.arrays import Doubles
from bandwood.recommender import Recommender
from bandwood.simulation.shop import Shop

INTERESTS = 16  # each product serves one, and each customer has two
INTEREST_LOG_ODDS = 1.8
ITEMS_SHOWN = 4
ATTENTION = 0.8 ** np.arange(ITEMS_SHOWN)  # the share of visitors who look at each slot
USUAL_CONVERSION = 0.15
USUAL_DELAY = 4 * 3600  # seconds from a click to its purchase
START = 1.8e9


class Visit(NamedTuple):
    customer: int
    context: dict[str, Any]
    viewed: str  # the product page that the customer came to

    @property
    def user(self) -> str:
        return f"c{self.customer}"


class Customers:
    def __init__(self, shop: Shop, count: int = 3000, seed: int = 0) -> None:
        rng, products = np.random.default_rng([seed, 1]), len(shop.items)
        self.shop, self._ids = shop, [item["id"] for item in shop.items]
        self._prices = np.array([item["price"] for item in shop.items])
        self._conversion = (USUAL_CONVERSION * rng.lognormal(0, 0.5, products)).clip(0, 0.9)
        served, held = rng.permutation(products) % INTERESTS, rng.integers(INTERESTS, size=(count, 2, 1))
        self._interested = (served == held).any(axis=1)
        browsing = np.where(self._interested, 30, 1) * rng.lognormal(0, 0.5, products)
        self._browsing = (browsing / browsing.sum(axis=1, keepdims=True)).cumsum(axis=1)

    def past_orders(self, rng: np.random.Generator, now: float) -> list[dict[str, Any]]:
        """About two orders of three lines for each customer, over the last 90 days."""
        customers = rng.integers(len(self._browsing), size=2 * len(self._browsing)).tolist()
        times = np.sort(now - 90 * 86_400 * rng.random(len(customers))).tolist()
        return [
            {"user": f"c{customer}", "item": item, "kind": "purchase", "order": f"o{number}", "time": time}
            for number, (customer, time) in enumerate(zip(customers, times, strict=True))
            for item in dict.fromkeys(self._browse(customer, rng) for _ in range(3))
        ]

    def visit(self, rng: np.random.Generator) -> Visit:
        customer = int(rng.integers(len(self._browsing)))
        return Visit(customer, self.shop.visitor(rng), self._browse(customer, rng))

    def click_rates(self, visit: Visit, items: Sequence[str]) -> Doubles:
        """The chance of a click on each slot of a list."""
        rows = self.shop.rows(items)
        interest = INTEREST_LOG_ODDS * self._interested[visit.customer, rows]
        return np.asarray(expit(self.shop.log_odds(visit.context)[rows] + interest) * ATTENTION[: len(rows)])

    def click_values(self, items: Sequence[str]) -> Doubles:
        """The revenue that a click on each item will bring, on average."""
        return np.asarray((self._conversion * self._prices)[self.shop.rows(items)])

    def purchase(self, visit: Visit, item: str, rng: np.random.Generator) -> dict[str, Any] | None:
        """The event, still without its time, that a click on this item leads to."""
        if rng.random() >= self._conversion[self.shop.row[item]]:
            return None
        value = float(self._prices[self.shop.row[item]])
        return {"user": visit.user, "item": item, "kind": "purchase", "value": value}

    def _browse(self, customer: int, rng: np.random.Generator) -> str:
        return str(self._ids[np.searchsorted(self._browsing[customer, :-1], rng.random())])


@dataclass
class Earnings:
    """Expected, for each visit."""

    clicks: Doubles
    revenue: Doubles


def serve_customers(
    customers: Customers,
    visits: int,
    seed: int,
    *,
    behaviour: bool = True,
    feedback: bool = True,
    objective: str = "clicks",
    seconds_apart: float = 10.0,
) -> Earnings:
    """Play a new recommender that is told what customers do, or what they click in its lists, or both."""
    rng, now = np.random.default_rng([seed, 2]), START
    shop = Recommender(customers.shop.items, seed=seed, objective=objective, clock=lambda: now)
    if behaviour:
        shop.observe(customers.past_orders(np.random.default_rng([seed, 3]), now))
    earned, numbers = Earnings(np.zeros(visits), np.zeros(visits)), itertools.count()
    coming: list[tuple[float, int, dict[str, Any]]] = []
    for number in range(visits):
        now, visit = now + seconds_apart, customers.visit(rng)
        events = [{"user": visit.user, "item": visit.viewed}]
        while coming and coming[0][0] <= now:
            events.append(heapq.heappop(coming)[2])
        if behaviour:
            shop.observe(events)
        decision = shop.recommend(visit.context, ITEMS_SHOWN, user=visit.user, exclude=visit.viewed)
        rates = customers.click_rates(visit, decision.items)
        earned.clicks[number] = rates.sum()
        earned.revenue[number] = rates @ customers.click_values(decision.items)
        if not feedback:
            shop.discard(decision.id)
            continue
        for item in itertools.compress(decision.items, rng.random(len(rates)) < rates):
            shop.reward(decision.id, item)
            if purchase := customers.purchase(visit, item, rng):
                heapq.heappush(coming, (now + USUAL_DELAY * rng.lognormal(), next(numbers), purchase))
    return earned
