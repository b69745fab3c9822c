"""A model in a process that was forked after Polars had started."""

import multiprocessing

import polars as pl
import pytest

from bandwood import BandwoodError, Recommender
from tests.catalog.samples import products

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def serve(shop, path):
    shop.save(path)
    shop = Recommender.load(path)
    shop.add_items([row | {"price": 0.5} for row in products(30, start=40)])  # enough to call for a rebuild
    cheap = shop.recommend(k=40, where={"price": {"$lt": 1}}).items
    return sorted(cheap), shop.item("41"), shop.explain(None, "41").path, shop.catalog.stale


def refusal(shop, frames):
    with pytest.raises(BandwoodError) as refused:
        shop.add_items(frames.pop() if frames else [{"colour": "red"}])
    return str(refused.value)


FRAMES = []
VISITORS = pl.DataFrame({"device": ["phone", "desk"] * 50})


def learn_frame(shop):
    return shop.learn(VISITORS, ["1"] * 100, [0, 1] * 50)


def refusals(shop):
    return refusal(shop, FRAMES), refusal(shop, FRAMES)


def test_a_forked_worker_does_what_its_parent_would_or_says_why_not(tmp_path):
    shop = Recommender([row | {"price": 5 + n} for n, row in enumerate(products(40))], seed=0)
    expected = serve(shop, tmp_path / "parent")
    FRAMES.append(pl.DataFrame({"id": ["x"]}))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(serve, (shop, tmp_path / "child")).get(120) == expected
        of_frame, of_rows = pool.apply_async(refusals, (shop,)).get(120)
        assert pool.apply_async(learn_frame, (shop,)).get(120) == 100
    assert "spawn" in of_frame
    assert "no column 'id'" in of_rows
