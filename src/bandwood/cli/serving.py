"""The work of `bandwood serve`."""

import logging
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from bandwood.cli.summary import print_catalog
from bandwood.cli.terminal import note
from bandwood.recommender import Recommender
from bandwood.service import server, startup
from bandwood.service.demo import simulate_visitors
from bandwood.service.service import Service
from bandwood.service.settings import ServiceSettings
from bandwood.service.startup import Start
from bandwood.service.state import snapshots
from bandwood.service.state.replica import Replica
from bandwood.service.stores import is_missing_file, open_store
from bandwood.simulation.shop import Shop


def serve(
    start: Start,
    settings: ServiceSettings,
    address: str,
    host: str,
    port: int,
    companion: server.Companion | None = None,
) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("bandwood").setLevel(logging.INFO)
    with server.reserve(host, port) as listener:
        # A mistake in the catalog should not leave an empty store behind.
        model = _new_model(start, settings, address) if is_missing_file(address) else None
        with open_store(address) as store:
            if not store.exists():
                first = Replica(model or _new_model(start, settings, store.name))
                snapshots.start_log(store, first, start.fingerprint())
                del first, model  # every replica runs on what the store gives back
            replica = startup.resume(start, store)
            startup.warm_up(replica.recommender)
            items, policy = len(replica.recommender.catalog), replica.recommender.policy.name
            note(f"{store.name}: {items:,} items, {policy} policy, from log position {replica.position:,}.")
            server.serve(Service(store, replica, settings), start, listener, companion)


def serve_demo(start: Start, settings: ServiceSettings, host: str, port: int) -> None:
    shop = Shop(start.model_settings.get("seed", 0))
    with tempfile.TemporaryDirectory(prefix="bandwood-demo-") as folder:
        catalog, store = Path(folder, "shop.json"), str(Path(folder, "demo.db"))
        catalog.write_bytes(msgspec.json.encode(shop.items))
        serve(
            replace(start, source=catalog), settings, store, host, port, partial(simulate_visitors, shop=shop)
        )


def _new_model(start: Start, settings: ServiceSettings, store_name: str) -> Recommender:
    model = startup.new_model(start, store_name)
    settings.check_retention(model.wait)
    if not start.is_model:
        print_catalog(model.catalog)
    return model
