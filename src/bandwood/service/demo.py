"""Simulated customers, who use the service as a shop's back end would: lists, and one feed of events."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from itertools import compress
from typing import Any

import numpy as np

from bandwood.errors import BandwoodError
from bandwood.observations import parse_events
from bandwood.recommender.request import parse_request
from bandwood.service.service import Service
from bandwood.simulation.customers import ITEMS_SHOWN, Customers
from bandwood.simulation.shop import Shop

VISITORS_PER_SECOND = 100
TICK_SECONDS = 0.1
PURCHASE_DELAY = 5.0  # seconds, so that whoever watches need not wait for hours


async def simulate_visitors(service: Service, shop: Shop) -> None:
    rng, customers = np.random.default_rng(), Customers(shop)
    events: list[dict[str, Any]] = customers.past_orders(rng, time.time())
    purchases: deque[tuple[float, dict[str, Any]]] = deque()

    async def visit() -> None:
        visit = customers.visit(rng)
        page = (
            {"placement": "product", "given": visit.viewed} if rng.random() < 0.6 else {"placement": "home"}
        )
        events.append({"user": visit.user, "item": visit.viewed})
        # Whoever is trying the demo may have added items that the shop knows nothing of.
        with suppress(BandwoodError, KeyError):
            items = (
                await service.recommend(parse_request(visit.context, ITEMS_SHOWN, user=visit.user, **page))
            ).items
            for item in compress(items, rng.random(len(items)) < customers.click_rates(visit, items)):
                events.append({"user": visit.user, "item": item, "kind": "click"})
                if purchase := customers.purchase(visit, item, rng):
                    purchases.append((time.time() + PURCHASE_DELAY, purchase))

    while True:
        while purchases and purchases[0][0] < time.time():
            events.append(purchases.popleft()[1])
        if events:
            with suppress(BandwoodError):
                await service.observe(parse_events(events, time.time()))
            events.clear()
        visits = [visit() for _ in range(rng.poisson(VISITORS_PER_SECOND * TICK_SECONDS))]
        await asyncio.gather(asyncio.sleep(TICK_SECONDS), *visits)
