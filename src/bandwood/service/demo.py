"""Simulated visitors, who use the service as a shop's back end would."""

import asyncio
from contextlib import suppress

import numpy as np

from bandwood.errors import BandwoodError
from bandwood.recommender.request import Request
from bandwood.service.service import Service
from bandwood.simulation.shop import Shop

VISITORS_PER_SECOND = 300
ITEMS_SHOWN = 3
TICK_SECONDS = 0.1


async def simulate_visitors(service: Service, shop: Shop) -> None:
    rng = np.random.default_rng()

    async def visit() -> None:
        context = shop.visitor(rng)
        # Whoever is trying the demo may have added items that the shop knows nothing of.
        with suppress(BandwoodError, KeyError):
            served = await service.recommend(Request(context, ITEMS_SHOWN))
            for item, rate in zip(served.items, shop.click_rates(context, served.items), strict=True):
                if rng.random() < rate:
                    await service.reward(served.id, item, 1.0)

    while True:
        visits = [visit() for _ in range(rng.poisson(VISITORS_PER_SECOND * TICK_SECONDS))]
        await asyncio.gather(asyncio.sleep(TICK_SECONDS), *visits)
