import numpy as np
import polars as pl
import pytest

from bandwood.catalog import Catalog
from bandwood.catalog.tree import ROOT
from tests.catalog import naive
from tests.catalog.samples import KINDS, blobs, products, purity

COLOURS = ["red", "green", "blue", "light grey"]
TAGS = [["sea", "sun"], ["snow", "ski"], ["city", "art"], ["wine", "food"]]
# Each gives item n a value that tells its group, n % 4.
COLUMNS = {
    "number": lambda n: 10.0 ** (3 * (n % 4)) + n / 1000,
    "label": lambda n: COLOURS[n % 4],
    "label list": lambda n: [*TAGS[n % 4], f"rare{n // 8}"],
    "text": lambda n: f"<p>A {products(1, start=n)[0]['title']} &amp; more</p>",
}


def distances(points):
    return np.linalg.norm(points[:, None] - points, axis=2)


def roles(catalog):
    return {role.column: role.role for role in catalog.roles}


def mixed(count):
    columns = {name: [value(n) for n in range(count)] for name, value in COLUMNS.items()}
    return blobs(count, width=40).hstack(pl.DataFrame(columns))


@pytest.mark.parametrize("rows", [blobs(500), blobs(25_000, width=50), mixed(400), products(300)])
def test_features_are_centred_uncorrelated_ordered_and_of_unit_mean_square(rows):
    catalog = Catalog.build(rows)
    points = naive.vectors(catalog, catalog.leaf)
    moments = points.T @ points / len(points)
    assert 0 < points.shape[1] <= 32
    assert np.allclose(points.mean(axis=0), 0, atol=1e-5)
    assert np.allclose(moments, np.diag(np.diag(moments)), atol=1e-5)
    assert (np.diff(np.diag(moments)) <= 1e-6).all()
    assert np.trace(moments) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_a_lone_embedding_is_only_turned_and_scaled_for_later_items_too(scale):
    points = scale * np.random.default_rng(0).normal(3, 1, size=(40, 32))
    rows = pl.DataFrame({"id": range(40), "embedding": points})
    catalog = Catalog.build(rows[:5])
    catalog.add(rows[5:])
    found, given = distances(naive.vectors(catalog, map(str, range(40)))), distances(points)
    assert np.allclose(found / found.max(), given / given.max(), atol=1e-5)


@pytest.mark.parametrize("kind", COLUMNS)
def test_each_kind_of_column_groups_the_items_and_places_later_ones(kind):
    rows = [{"id": n, "feature": COLUMNS[kind](n)} for n in range(80)]
    catalog = Catalog.build(rows[:64], branching=2)
    assert roles(catalog) == {"id": "id", "feature": kind}
    assert purity(catalog, 5, 4) > 0.95
    catalog = Catalog.restore(catalog.state())
    catalog.add(rows[64:])
    nearest = distances(naive.vectors(catalog, map(str, range(80))))[64:, :64].argmin(axis=1)
    assert np.mean(nearest % 4 == np.arange(64, 80) % 4) > 0.9


def test_categories_are_features_only_beside_others():
    rows = [{"id": n, "category": f"c{n % 2}", "size": n // 2} for n in range(20)]
    assert Catalog.build([{**row, "size": 1} for row in rows]).tree.centre.shape[1] == 0
    assert distances(naive.vectors(Catalog.build(rows), ["0", "1"]))[0, 1] > 0.5


def test_blanks_and_unseen_values_are_placed():
    catalog = Catalog.build(mixed(100))
    catalog.add([{"id": "bare"}, {"id": "odd", "number": 1e300, "label": "mauve", "embedding": [1e30] * 40}])
    assert np.isfinite(catalog.tree.centre).all()
    assert np.linalg.norm(naive.vectors(catalog, ["bare"])) < 0.5


def test_a_column_that_few_items_fill_does_not_outweigh_the_rest():
    rows = products(400)
    for row in rows[:4]:
        row["badge"] = "new"
    catalog = Catalog.build(rows)
    assert np.linalg.norm(naive.vectors(catalog, catalog.leaf), axis=1).max() < 2


def test_titles_in_a_script_without_spaces_are_features():
    titles = ["不锈钢厨师刀", "棉质长袖衬衫", "防水露营帐篷", "推理小说平装"]
    rows = [{"id": n, "title": titles[n % 4] + chr(0x5000 + n)} for n in range(32)]
    assert purity(Catalog.build(rows), 1, 4) == 1


def test_clusters_are_named_by_what_sets_them_apart():
    catalog = Catalog.build(products(32))
    assert sorted(catalog.name(node).split(", ")[0] for node in catalog.children(ROOT)) == sorted(KINDS)
    priced = Catalog.build([{"id": n, "price": n * n} for n in range(20)])
    assert sorted(priced.name(node).split(",")[0] for node in priced.children(ROOT)) == [
        "high price",
        "low price",
    ]


def test_other_nodes_have_names_too():
    plain = Catalog.build(range(20))
    assert list(map(plain.name, [ROOT, *plain.children(ROOT), plain.leaf["7"]])) == [
        "all items",
        "group 1",
        "group 2",
        "7",
    ]
    embedded = Catalog.build(blobs(20))
    cluster = embedded.children(ROOT)[0]
    assert embedded.name(cluster).removeprefix("like ") in naive.shape(embedded, cluster)
    many = Catalog.build([{"id": n, "category": f"c{n % 40}"} for n in range(41)])
    assert many.name(many.path(many.leaf["0"])[1]).startswith("c0, c")


def test_each_item_has_its_rarest_tokens_through_edits():
    rows = [row | {"brand": "niche" if n < 2 else f"big{n % 2}"} for n, row in enumerate(products(64))]
    catalog = Catalog.build(rows)
    catalog.add([{"id": "new", "brand": "Niche"}, {"id": 5, "brand": "niche"}, {"id": 0, "colour": "red"}])
    tokens = Catalog.restore(catalog.state()).tokens
    assert (tokens.dtype, tokens.shape) == (np.uint32, (len(catalog.tree.kind), 8))
    assert {catalog.ids[leaf] for leaf in np.flatnonzero(tokens[:, 0] & 15 == 5)} == {"0", "1", "5", "new"}
    assert len(set(tokens[catalog.find_all(["0", "1", "5", "new"]), 0])) == 1
    assert (tokens[catalog.leaf["9"]] & 15).tolist() == [3, 3, 2, 1, 0, 0, 0, 0]
