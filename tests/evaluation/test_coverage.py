"""Loggers that never show most of a cluster. Each item of shelf 0 pays 30%, and all others 5%."""

import numpy as np
import polars as pl
import pytest

from bandwood import Recommender, evaluate

ITEMS = [
    {"id": f"{shelf}-{place}", "category": f"shelf {shelf}"} for shelf in range(10) for place in range(10)
]
ROWS = 20_000


@pytest.fixture(scope="module")
def model():
    """It shows only items of shelf 0 that no logger here has shown."""
    shop = Recommender(ITEMS, policy="ucb1", seed=0)
    ids = [item["id"] for item in ITEMS] * 100
    shop.learn([{}] * len(ids), ids, [float(item in ("0-8", "0-9")) for item in ids])
    return shop


@pytest.mark.parametrize(
    ("chances", "shift_on_phones"),
    [([0.5, 0.5], 0), ([1.0], 0), ([0.7, 0.2, 0.1], 0), ([0.5, 0.5], 2)],
    ids=["two of ten", "one of ten", "unevenly", "two for each device"],
)
def test_a_cluster_needs_only_some_of_its_items_shown(model, chances, shift_on_phones):
    rng = np.random.default_rng(1)
    shelves, places = rng.integers(10, size=ROWS), rng.choice(len(chances), ROWS, p=chances)
    on_phone = rng.random(ROWS) < 0.5
    log = {
        "device": np.where(on_phone, "phone", "desktop"),
        "item_id": [f"{a}-{b}" for a, b in zip(shelves, places + shift_on_phones * on_phone, strict=True)],
        "click": (rng.random(ROWS) < np.where(shelves == 0, 0.3, 0.05)).astype(int),
        "probability": np.array(chances)[places] / 10,
    }
    result = evaluate(pl.DataFrame(log), model=model)
    assert result.estimate("tree").value == pytest.approx(0.3, abs=0.025)
    assert result.estimate("tree").support > 0.9
    assert result.verdict == "cannot tell"
