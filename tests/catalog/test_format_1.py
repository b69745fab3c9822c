"""Release 0.1 saved the file, from `Recommender(ROWS, policy="uniform")` with "p1" made unavailable."""

from pathlib import Path

from bandwood import Recommender
from tests.catalog import naive
from tests.catalog.test_filters import found

ROWS = [
    {
        "id": f"p{n}",
        "title": f"{['Red', 'Blue'][n % 2]} kite",
        "category": f"Toys > Age {n % 3}",
        "price": 5 + n,
    }
    | {"tags": ["out", f"t{n % 2}"], "published": n != 2, "note": None, "url": f"https://x.example/{n}"}
    for n in range(6)
]


def test_it_opens_whole_and_takes_up_the_rest_of_its_export_at_the_next_sync():
    shop = Recommender.load(Path(__file__).with_name("format_1.bandwood"))
    catalog, leaves = shop.catalog, dict(shop.catalog.leaf)
    naive.assert_sound(catalog)
    assert found(catalog, where={"tags": "t1", "price": {"$gt": 5}, "published": True}) == ["p3", "p5"]
    assert found(catalog, category=("Toys > Age 2",)) == ["p2", "p5"]
    shop.sync_items(ROWS)
    assert (catalog.leaf, found(catalog)) == (leaves, ["p0", "p3", "p4", "p5"])
    assert shop.item("p3") == Recommender(ROWS).item("p3")
