"""Writes a small model of each policy in today's format: `python -m tests.recommender.format_samples`.

Run it when the format number rises. The files of a released format must never be written again.
"""

import io
import json
import zipfile
from pathlib import Path

from bandwood import Recommender
from bandwood.policies import POLICIES
from bandwood.storage.model_file import FORMAT
from tests.recommender.shops import Clock, products, simulate, visitors

CONTEXT = {"device": "phone", "basket": 20.0, "hour": 21, "tags": ["sale"]}
NOW = 1.8e9


def folder(version):
    return Path(__file__).parent / "formats" / str(version)


def scores(shop):
    return {item: shop.explain(CONTEXT, item, user="u1").score for item in sorted(shop.catalog.leaf)}


def write(policy, path):
    colours = ["red", "green", "blue"]
    items = [
        item | {"title": f"{colours[n % 3]} mug", "price": 5.5 + n % 4, "embedding": [n % 2, n % 5]}
        for n, item in enumerate(products(12))
    ]
    shop = Recommender(items, policy=policy, seed=0, objective="revenue", clock=Clock(NOW))
    simulate(shop, [CONTEXT | visitor for visitor in visitors(300)])
    orders = [
        {"user": f"u{n % 9}", "item": f"p{n * n % 12}", "kind": "purchase", "order": n // 3}
        for n in range(90)
    ]
    shop.observe(orders)
    bought = shop.recommend(CONTEXT, 3, user="u1", placement="home")
    shop.finish(bought.id, {bought.items[0]: 1})
    shop.observe({"user": "u1", "item": bought.items[0], "kind": "purchase", "value": 9.5})
    shop.set_available(["p1"], False)
    decision = shop.recommend(CONTEXT, 2)
    shop.reward(decision.id, decision.items[0])
    shop.save(path)
    _compress(path)
    return {"scores": scores(shop), "decision": decision.id, "item": decision.items[0]}


def _compress(path):
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as plain, zipfile.ZipFile(path, "w") as small:
        for member in plain.infolist():
            small.writestr(zipfile.ZipInfo(member.filename), plain.read(member), zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    folder(FORMAT).mkdir(parents=True, exist_ok=True)
    expected = {policy: write(policy, folder(FORMAT) / f"{policy}.bandwood") for policy in POLICIES}
    (folder(FORMAT) / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
