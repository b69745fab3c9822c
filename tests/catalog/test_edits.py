import gc
import tracemalloc

import numpy as np
import polars as pl
import pytest

from bandwood import BandwoodError
from bandwood.catalog import Catalog, layers
from bandwood.catalog.tree import NO_NODE, ROOT, SIMILAR, UNUSED
from bandwood.storage.model_file import from_bytes, to_bytes
from tests.catalog import naive
from tests.catalog.samples import blobs, products, purity

WEEK = 7 * 86_400


def saved(catalog):
    return to_bytes(catalog.state())


def refreshed(catalog):
    return catalog.rebuilt()[0] if catalog.stale else catalog


def random_rows(rng, most, featureless):
    rows = []
    for item in rng.choice(250, rng.integers(1, most), replace=False):
        path = [f"c{rng.integers([60, 2, 2][level]) * rng.integers(2)}" for level in range(rng.integers(4))]
        features = {
            "embedding": rng.normal(size=3).tolist() if rng.random() < 0.8 else None,
            "size": [int(rng.integers(5)), None, "XL"][rng.choice(3, p=[0.8, 0.198, 0.002])],
            "title": f"word{rng.integers(4)} thing",
        }
        rows.append(
            {"id": str(item), "category": " > ".join(path) or None} | ({} if featureless else features)
        )
    return rows


def random_edit(rng, paths, dropped, hidden, featureless):
    """An edit, as a method's name and arguments. The collections become what it should leave."""
    action = rng.choice(["add", "add", "sync", "remove", "set_available"])
    rows = random_rows(rng, 150, featureless)
    ids, known = [row["id"] for row in rows], {*paths, *dropped}
    if action == "set_available":
        available = bool(rng.integers(2))
        (hidden.difference_update if available else hidden.update)(known & {*ids})
        return action, (ids, available)
    if action == "remove":
        for item in ids:
            paths.pop(item, None), dropped.pop(item, None), hidden.discard(item)
        return action, (ids,)
    dropped |= {item: paths.pop(item) for item in paths.keys() - ids if action == "sync"}
    paths |= {item: dropped.pop(item) for item in dropped.keys() & ids}
    for row in rows:
        paths[row["id"]] = row["category"] or (paths.get(row["id"]) if action == "add" else None)
    return action, (rows, True) if action == "sync" else (rows,)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("branching", [2, 8])
def test_any_edits_leave_a_sound_tree_and_a_saved_copy_follows_exactly(seed, branching):
    rng, featureless = np.random.default_rng(seed), seed % 4 == 0
    rows = random_rows(rng, 100 if seed % 2 else 4, featureless)
    catalog = Catalog.build(rows, branching=branching)
    paths, dropped, hidden = {row["id"]: row["category"] for row in rows}, {}, set()
    for step in range(10):
        copy = Catalog.restore(from_bytes(saved(catalog)))
        before = {item: catalog.path(leaf) for item, leaf in catalog.leaf.items()}
        action, arguments = random_edit(rng, paths, dropped, hidden, featureless)
        changed = getattr(catalog, action)(*arguments)
        assert changed.dtype == np.int32
        if action == "sync":
            again = copy.commit(copy.prepare(arguments[0], whole=True, force=True))
        else:
            again = getattr(copy, action)(*arguments)
        assert changed.tolist() == again.tolist()
        for item, leaf in catalog.leaf.items():
            assert leaf in changed or set(before[item]) <= set(catalog.path(leaf))
            assert item not in before or before[item][-1] == leaf
        assert all(path[-1] in changed for item, path in before.items() if item not in paths)
        if step % 5 == 4 and paths:
            catalog, copy = catalog.rebuilt()[0], copy.rebuilt()[0]
        naive.assert_sound(catalog)
        assert {item: naive.category_of(catalog, item) for item in catalog.leaf} == paths
        assert {item for item, leaf in catalog.leaf.items() if not catalog.tree.size[leaf]} == hidden & {
            *paths
        }
        assert saved(copy) == saved(catalog)


@pytest.mark.parametrize("branching", [2, 8])
def test_a_new_item_goes_among_its_like_and_leaves_the_rest_in_place(branching):
    catalog = Catalog.build(blobs(256), branching=branching)
    before = dict(catalog.leaf)
    (leaf,) = catalog.add(blobs(1, start=259))
    neighbours = naive.items_under(catalog.tree)[catalog.tree.parent[leaf]]
    assert {int(catalog.ids[item]) % 8 for item in neighbours} == {3}
    assert catalog.leaf == before | {"259": leaf}
    assert not catalog.stale


@pytest.mark.parametrize(("branching", "deepest"), [(2, 26), (8, 12)])
def test_items_that_drift_one_way_do_not_grow_a_chain(branching, deepest):
    line = pl.DataFrame({"id": range(1500), "embedding": np.arange(1500.0)[:, None]})
    catalog = Catalog.build(line[:100], branching=branching)
    for piece in line[100:].iter_slices(10):
        catalog.add(piece)
    assert layers.outline(catalog.tree).depth.max() <= deepest


def test_every_full_cluster_may_overflow_in_one_edit():
    catalog = Catalog.build(range(1000))
    for start in range(1000, 4000, 100):
        catalog.add(range(start, start + 100))
    naive.assert_sound(catalog)


def test_an_update_keeps_the_leaf_and_whatever_it_does_not_mention():
    catalog = Catalog.build([row | {"category": "old", "price": 1} for row in products(40)])
    leaf, title = catalog.leaf["3"], catalog.title("3")
    catalog.set_available(["3"], False)
    assert catalog.add([{"id": 3, "Price": 2}, {"id": 4, "title": None}]).tolist() == [leaf]
    assert len(catalog.add(["3"])) == 0
    assert (catalog.title("3"), naive.category_of(catalog, "3")) == (title, "old")
    catalog.add([{"id": 3, "category": "new"}])
    assert (catalog.leaf["3"], naive.category_of(catalog, "3"), catalog.tree.size[leaf]) == (leaf, "new", 0)


def test_an_item_moves_only_when_its_features_leave_its_cluster():
    rows = blobs(256)
    catalog = Catalog.build(rows)
    path = catalog.path(catalog.leaf["0"])
    catalog.add([{"id": 0, "embedding": rows["embedding"][0].to_numpy() + 0.01}])
    assert catalog.path(catalog.leaf["0"]) == path
    catalog.add([{"id": 0, "embedding": rows["embedding"][1].to_list()}])
    assert catalog.path(catalog.leaf["0"])[1] == catalog.path(catalog.leaf["1"])[1] != path[1]


def test_syncing_an_unchanged_export_changes_nothing():
    rows = blobs(300).with_columns(pl.DataFrame(products(300))["title"], price=np.arange(300) / 7)
    catalog = Catalog.build(rows[:200])
    catalog.sync(rows)
    before = saved(catalog)
    assert len(catalog.sync(rows.reverse())) == 0
    assert saved(catalog) == before


def test_a_removed_item_leaves_no_trace_and_its_number_is_not_used_again():
    catalog = Catalog.build([{"id": "gone", "title": "Secret", "category": "a"}, {"id": "b"}])
    (leaf,) = catalog.remove(["gone", "gone", "never there"])
    assert (catalog.tree.kind[leaf], catalog.ids[leaf]) == (UNUSED, None)
    assert b"Secret" not in saved(catalog)
    assert catalog.count(catalog.category_node("a")) == 0
    assert catalog.add(["gone"])[0] > leaf


def test_a_catalog_may_be_emptied_and_filled_again():
    catalog = Catalog.build(blobs(50))
    catalog.remove(list(catalog.leaf))
    catalog = Catalog.restore(catalog.state())
    assert (len(catalog), catalog.stale, len(layers.layer(catalog.tree, 1))) == (0, False, 0)
    catalog.add(blobs(5, start=50))
    naive.assert_sound(catalog)
    assert catalog.stale


@pytest.mark.parametrize("action", ["add", "sync", "check"])
@pytest.mark.parametrize("bad", [{"id": "x", "embedding": [1.0]}, {"embedding": [1.0] * 6}])
def test_a_refused_edit_changes_nothing(action, bad):
    catalog = Catalog.build(blobs(30))
    before = saved(catalog)
    with pytest.raises(BandwoodError):
        getattr(catalog, action)([{"id": "fine", "category": "new", "colour": "red"}, bad])
    assert saved(catalog) == before


def test_a_lone_column_is_not_taken_for_the_ids_of_new_items():
    with pytest.raises(BandwoodError, match="no column 'id'"):
        Catalog.build(range(3)).add([{"colour": "red"}])


ODD_CELLS = [
    None,
    "",
    "x",
    "a|b",
    "1,5",
    "1,234",
    "01/02/2024",
    "NA",
    "[1,2]",
    ">",
    "https://a.example/b",
    2**70,
]
ODD_CELLS += [1, -1e308, 1e308, float("inf"), True, [], [1.5, 2], ["a", "b"], [None], [[1]], {"a": 1}]


@pytest.mark.parametrize("seed", range(15))
def test_whatever_passes_the_check_can_be_applied_and_rebuilt(seed):
    rng, catalog = np.random.default_rng(seed), Catalog.build(range(5))
    for _ in range(4):
        name = str(rng.choice(["category", "embedding", "title", "size", "size", "brand_id"]))
        cells = rng.choice(len(ODD_CELLS), 2)
        rows = [{"id": int(rng.integers(30)), name: ODD_CELLS[rng.choice(cells)]} for _ in range(20)]
        try:
            catalog.check(rows)
        except BandwoodError:
            continue
        catalog.add(rows)
        assert len(catalog.add(rows)) == 0
    naive.assert_sound(catalog.rebuilt()[0])


@pytest.mark.parametrize("kept", [[], range(3), range(19), range(30, 100)])
def test_an_export_that_lacks_most_items_is_refused_unless_forced(kept):
    catalog = Catalog.build(range(40))
    before = saved(catalog)
    for attempt in (catalog.sync, lambda items: catalog.check(items, whole=True)):
        with pytest.raises(BandwoodError, match=r"cut short.*force"):
            attempt(kept)
    assert saved(catalog) == before
    catalog.sync(kept, force=True)
    assert set(catalog.leaf) == set(map(str, kept))


@pytest.mark.parametrize(("away", "remembered"), [(5 * WEEK, True), (7 * WEEK, False)])
def test_an_item_that_comes_back_within_weeks_has_its_leaf_even_after_a_rebuild(away, remembered):
    rows = products(40)
    catalog = Catalog.build(rows)
    catalog.set_available(["1"], False)
    leaves = catalog.find_all(["0", "1"])
    catalog.sync(rows[2:], now=100.0)
    assert (len(catalog), catalog.count(ROOT), catalog.tree.size[ROOT], catalog.find("0")) == (
        38,
        38,
        38,
        NO_NODE,
    )
    catalog, moved = Catalog.restore(catalog.state()).rebuilt()
    catalog.sync(rows[2:], now=100.0 + away)
    catalog.sync(rows, now=101.0 + away)
    assert (catalog.find_all(["0", "1"]) == moved[leaves]).tolist() == [remembered] * 2
    assert [catalog.item(item)["available"] for item in "01"] == [True, not remembered]


def test_removing_forgets_even_an_item_that_a_sync_has_dropped():
    catalog = Catalog.build(products(10))
    leaf = catalog.leaf["0"]
    catalog.sync(products(10)[1:])
    assert catalog.remove(["0"]).tolist() == [leaf]
    assert catalog.add(["0"])[0] != leaf


@pytest.mark.parametrize("interrupted", [False, True])
def test_a_prepared_sync_changes_nothing_until_it_is_committed_and_then_equals_a_plain_one(interrupted):
    rows = blobs(1200).with_columns(price=np.arange(1200.0))
    export = rows[100:].with_columns(pl.col("price") + 1)
    catalog, plain = Catalog.build(rows[:600]), Catalog.build(rows[:600])
    catalog.matches({"price": 5}, catalog.find_all(["5"]))
    before, prepared = saved(catalog), catalog.prepare(export, whole=True, now=9.0)
    assert saved(catalog) == before
    for each in [catalog, plain] if interrupted else []:
        each.set_available(["200"], False)
    assert catalog.commit(prepared).tolist() == plain.sync(export, now=9.0).tolist()
    assert saved(catalog) == saved(plain)
    assert catalog.matches({"price": 800}, catalog.find_all(["799", "800"])).tolist() == [True, False]


def test_new_prices_call_for_no_rebuild_but_a_new_column_does():
    rows = blobs(200).with_columns(price=np.arange(200) % 50 + 0.5)
    catalog = Catalog.build(rows)
    assert len(catalog.sync(rows.with_columns(pl.col("price") * 1.02))) == 200
    assert not catalog.stale
    for bare in [Catalog.build(range(200)), Catalog.build([{"id": n, "title": None} for n in range(200)])]:
        for start in range(0, 200, 50):
            bare.add(products(50, start=start))
        assert purity(refreshed(bare), 2, 4) > 0.9


def squared_error(catalog, rows, clusters=150):
    """How far items are from their cluster's mean, once the largest are opened until there are so many."""
    nodes = [ROOT]
    while len(nodes) < clusters:
        nodes.sort(key=catalog.count)
        nodes += filter(catalog.count, catalog.children(nodes.pop()))
    place = layers.cluster_of(catalog.tree, np.array(nodes))
    cluster = place[[catalog.leaf[item] for item in rows["id"].to_list()]]
    points = rows["embedding"].to_numpy()
    means = (
        np.stack([np.bincount(cluster, axis) for axis in points.T], axis=1) / np.bincount(cluster)[:, None]
    )
    return ((points - means[cluster]) ** 2).sum(axis=1).mean()


def assert_as_good_as_fresh(catalog, rows, branching):
    fresh = [Catalog.build(rows, branching=branching, seed=seed) for seed in (0, 1)]
    assert squared_error(catalog, rows) < 1.15 * max(squared_error(other, rows) for other in fresh)
    assert layers.outline(catalog.tree).depth.max() <= 1.4 * layers.outline(fresh[0].tree).depth.max()


@pytest.mark.parametrize("branching", [2, 8])
def test_a_catalog_grown_from_ten_items_is_as_good_as_a_fresh_one(branching):
    rows = blobs(30_000 if branching == 8 else 10_000, groups=50, spread=0.4)
    rows = rows.sort(pl.col("id").cast(int) % 50)  # the early items are no guide to the later ones
    catalog = Catalog.build(rows[:10], branching=branching)
    while len(catalog) < len(rows):
        catalog = refreshed(catalog)
        catalog.add(rows.slice(len(catalog), len(catalog) // 5))
    assert_as_good_as_fresh(refreshed(catalog), rows, branching)


@pytest.mark.parametrize("branching", [2, 8])
def test_a_catalog_that_has_turned_over_is_as_good_as_a_fresh_one(branching):
    news = pl.concat(blobs(200, start=200 * day, groups=10, seed=day // 3, spread=0.4) for day in range(32))
    catalog, neglected = (Catalog.build(news[:2000], branching=branching) for _ in range(2))
    for start in range(200, 4401, 200):
        catalog.sync(news.slice(start, 2000), now=start * WEEK)
        neglected.sync(news.slice(start, 2000), now=start * WEEK)
        catalog = refreshed(catalog)
    assert_as_good_as_fresh(catalog, news[-2000:], branching)
    assert squared_error(catalog, news[-2000:]) < 0.85 * squared_error(neglected, news[-2000:])


def test_a_rebuild_learns_words_that_the_first_items_did_not_have():
    rows = products(400)
    catalog = Catalog.build(rows[:40:4])
    catalog.add(rows)
    assert naive.shape(refreshed(catalog)) == naive.shape(Catalog.build(rows))


def test_memory_is_given_back():
    tracemalloc.start()
    catalog = Catalog.build(blobs(20_000, width=32))
    full, size = tracemalloc.get_traced_memory()[0], len(saved(catalog))
    catalog.remove(range(200, 20_000))
    catalog = refreshed(catalog)
    gc.collect()
    left = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert left < full / 20
    assert len(saved(catalog)) < size / 50


@pytest.mark.parametrize("branching", [2, 8])
def test_a_rebuild_maps_items_categories_and_clusters_that_mostly_remain(branching):
    rows = blobs(700).with_columns(category=pl.Series(["a", "a", "b > c", "b"] * 175))
    old = Catalog.build(rows[:500], branching=branching)
    old.add(rows[500:])
    old.remove(range(60))
    before = saved(old)
    new, moved = old.rebuilt()
    assert saved(old) == before
    assert all(moved[leaf] == new.leaf[item] for item, leaf in old.leaf.items())
    assert all(moved[old.category_node(path)] == new.category_node(path) for path in ["", "a", "b", "b > c"])
    assert (moved[old.tree.kind == UNUSED] == NO_NODE).all()
    targets = moved[moved != NO_NODE].tolist()
    assert len(set(targets)) == len(targets)

    def learned(catalog):
        under = naive.items_under(catalog.tree).items()
        return {
            node: set(catalog.ids[list(items)]) for node, items in under if catalog.tree.kind[node] >= SIMILAR
        }

    ours, theirs = learned(old), learned(new)
    for node, ids in ours.items():
        matches = {n for n, others in theirs.items() if 2 * len(ids & others) > max(len(ids), len(others))}
        assert moved[node] in matches if moved[node] != NO_NODE else matches <= set(targets)
    assert any(moved[node] != NO_NODE for node in ours)


def test_rebuilding_an_unedited_catalog_changes_no_number():
    catalog = Catalog.build(blobs(500), branching=2)
    assert catalog.rebuilt()[1].tolist() == list(range(len(catalog.tree.kind)))
