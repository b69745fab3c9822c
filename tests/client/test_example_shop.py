"""The example shop, visited as a browser would, and the manual's page on the client."""

import doctest
import re
import runpy
import shutil
from pathlib import Path

from tests.service.servers import PATIENCE, on_a_thread

ROOT = Path(__file__).parents[2]
PRODUCTS, SHOP = ROOT / "examples" / "products.csv", ROOT / "examples" / "shop" / "app.py"
MANUAL = (ROOT / "docs" / "client.md").read_text("utf-8")


def links(page):
    assert page.status_code == 200
    return re.findall(r'href="/products/(\w+)"', page.text)


def buy(visitor, *skus):
    for sku in skus:
        assert sku not in links(visitor.get(f"/products/{sku}"))
        assert sku not in links(visitor.post(f"/basket/{sku}", follow_redirects=True))
    return links(visitor.post("/orders", follow_redirects=True))


def test_the_shop_learns_from_its_visitors_and_sells_without_the_service(tmp_path, monkeypatch):
    with on_a_thread(tmp_path / "log.db", PRODUCTS, policy="adaptive", seed=0) as server:
        monkeypatch.setenv("BANDWOOD_URL", str(server.base_url))
        monkeypatch.chdir(SHOP.parent)  # where Flask looks for the templates of a script
        shop = runpy.run_path(str(SHOP))
        app, client = shop["app"], shop["recommender"]
        client.timeout = PATIENCE
        visitor = app.test_client()
        visitor.get(f"/products/{links(visitor.get('/'))[0]}")
        assert client.pending == 2
        assert [bool(each.earned()) for each in server.model().ledger.open] == [True, False]
        first, *_, second = shop["PRODUCTS"]
        for _ in range(10):
            assert not {first, second} & set(buy(app.test_client(), first, second))
        assert sum(second in links(app.test_client().get(f"/products/{first}")) for _ in range(10)) >= 7
    assert buy(app.test_client(), first) == shop["BEST_SELLERS"][:4]


def test_the_manual_quotes_the_shop_as_it_is():
    quoted = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
    parts = [part.strip() for block in quoted for part in block.split("\n\n\n")]
    assert parts and [part for part in parts if part not in SHOP.read_text("utf-8")] == []


def test_the_manuals_examples_run_as_shown(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    with on_a_thread(tmp_path / "log.db", PRODUCTS, policy="adaptive") as server:
        page = MANUAL.replace('"http://localhost:8000"', f'"{server.base_url}", timeout={PATIENCE}')
        examples = doctest.DocTestParser().get_doctest(page, {}, "client.md", None, 0)
        assert tuple(doctest.DocTestRunner().run(examples)) == (0, MANUAL.count("\n>>> "))
