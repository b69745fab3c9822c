"""Filters, against a plain reading of the same condition on the same rows."""

import operator
from datetime import UTC, date, datetime

import numpy as np
import pytest

from bandwood import BandwoodError, Recommender
from bandwood.catalog import Catalog
from bandwood.catalog.allowed import count_under, nth_item, without
from bandwood.catalog.filters import Filter
from bandwood.catalog.tree import ROOT
from bandwood.catalog.where import parse_where
from tests.catalog import naive

COMPARISONS = {"$lt": operator.lt, "$lte": operator.le, "$gt": operator.gt, "$gte": operator.ge}
VALUES = {
    "price": lambda rng: float(rng.integers(400)) / 4,
    "brand": lambda rng: f"b{rng.zipf(1.5) % 30}",
    "sale": lambda rng: bool(rng.integers(2)),
    "ships_to": lambda rng: str(rng.choice(["DE", "FR", "A|B", "US"])),
    "sizes": lambda rng: int(rng.integers(36, 46)),
    "created": lambda rng: f"2024-03-{rng.integers(10, 30)}",
}
LISTS, ORDERED = ("ships_to", "sizes"), ("price", "sizes", "created")


def random_rows(rng, ids):
    def cell(name):
        if rng.random() < 0.1:
            return None
        return [VALUES[name](rng) for _ in range(rng.integers(1, 4))] if name in LISTS else VALUES[name](rng)

    return {
        str(n): {"id": str(n), "category": f"c{rng.integers(3)}"} | {c: cell(c) for c in VALUES} for n in ids
    }


def random_where(rng, depth=0):
    if depth < 2 and rng.random() < 0.4:
        return {str(rng.choice(["$and", "$or", "$nor"])): [random_where(rng, depth + 1) for _ in range(2)]}
    name = str(rng.choice(list(VALUES)))
    how = str(rng.choice(["", "$eq", "$ne", "$in", "$nin", *(COMPARISONS if name in ORDERED else ())]))
    value = None if how not in COMPARISONS and rng.random() < 0.1 else VALUES[name](rng)
    return {name: {how: [value, VALUES[name](rng)] if how.endswith("in") else value} if how else value}


def passes(row, where):
    ((name, given),) = where.items()
    if name.startswith("$"):
        results = [passes(row, part) for part in given]
        return {"$and": all(results), "$or": any(results), "$nor": not any(results)}[name]
    ((how, value),) = given.items() if isinstance(given, dict) else [("$eq", given)]
    members = row[name] if isinstance(row[name], list) else [row[name]]
    if how in COMPARISONS:
        return any(member is not None and COMPARISONS[how](member, value) for member in members)
    found = any(member in (value if how.endswith("in") else [value]) for member in members)
    return found != (how in ("$ne", "$nin"))


def ids(catalog, allowed):
    total = count_under(catalog.tree, allowed, allowed.top)
    return sorted(catalog.ids[nth_item(catalog.tree, allowed, allowed.top, rank)] for rank in range(total))


def found(catalog, **wanted):
    return ids(catalog, catalog.allowed(Filter(**wanted)))


@pytest.mark.parametrize("items", [5, 128, 500])
def test_any_filter_gives_the_items_that_pass_it_through_any_edits(items):
    rng = np.random.default_rng(items)
    rows, hidden = random_rows(rng, range(items)), set()
    catalog = Catalog.build(list(rows.values()))
    for step in range(6):
        for _ in range(25):
            where, other, some = random_where(rng), random_where(rng), list(map(str, rng.choice(items, 40)))
            among = tuple(some[10:]) if rng.random() < 0.3 else None
            category = (rows[min(rows)]["category"],) if rng.random() < 0.3 else None
            passing = {item for item, row in rows.items() if passes(row, where)}
            assert catalog.matches(where, catalog.find_all(rows)).tolist() == [i in passing for i in rows]
            wanted = passing.intersection(among or rows) - hidden - {*some[:2]}
            wanted = {item for item in wanted if not category or rows[item]["category"] in category}
            allowed = catalog.allowed(Filter(tuple(some[:2]), among, category, where))
            assert ids(catalog, allowed) == sorted(wanted)
            assert ids(catalog, catalog.narrowed(allowed, other)) == sorted(
                i for i in wanted if passes(rows[i], other)
            )
        for node, under in naive.items_under(catalog.tree).items():
            assert count_under(catalog.tree, allowed, node) == len(wanted & {*catalog.ids[list(under)]})
        rows |= random_rows(rng, rng.choice(items + 10 * step, 3 + 60 * (step % 2)))
        rows.pop(max(rows))
        catalog.sync(list(rows.values()), force=True)
        hidden.add(str(rng.choice(list(rows))))
        catalog.set_available(hidden, False)
        catalog = catalog.rebuilt()[0] if step == 3 else catalog


def test_a_list_is_full_with_exact_probabilities_when_one_item_in_a_thousand_passes():
    shop = Recommender([{"id": n, "price": n % 1000, "category": f"c{n % 7}"} for n in range(5000)], seed=0)
    where, passing = {"price": {"$gt": 998}}, [str(n) for n in range(999, 5000, 1000)]
    assert sorted(shop.recommend(k=5, where=where).items) == sorted(passing)
    assert sum(shop.probability(None, item, where=where) for item in passing) == pytest.approx(1)
    shop.add_items([{"id": 3, "price": 5000}, {"id": 999, "price": 1}])
    assert sorted(shop.recommend(k=9, where=where).items) == sorted(["3", *passing[1:]])


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    path = tmp_path_factory.mktemp("filters") / "items.csv"
    path.write_text(
        "sku,Name,department,subcategory,Unit price,Ships to,brand_id,On sale,created_at,tags\n"
        'a,Mug,Home,Cups,"4,50 €","DE,FR",9007199254740993,Yes,2024-05-01T23:30:00-02:00,"gift, blue"\n'
        "b,Pan,Home,Pans,30 €,DE,9007199254740992,no,2024-05-01T12:00:00Z,iron\n"
        "c,Hoe,Garden,,,US,7,no,,gift\n",
        encoding="utf-8",
    )
    return Catalog.build(path)


@pytest.mark.parametrize(
    ("where", "wanted"),
    [
        ({}, "abc"),
        ({"price": {"$gte": 4.5, "$lt": 30}}, "a"),
        ({"unit_price": {"$lte": "30"}}, "ab"),
        ({"price": None}, "c"),
        ({"ships_to": "FR"}, "a"),
        ({"ships_to": {"$in": {"FR", "US"}}, "tags": "gift"}, "ac"),
        ({"brand_id": 9007199254740993}, "a"),
        ({"brand_id": {"$in": np.array([7, 8])}}, "c"),
        ({"on_sale": True}, "a"),
        ({"created_at": {"$gte": date(2024, 5, 2)}}, "a"),
        ({"date": {"$lt": datetime(2024, 5, 2, tzinfo=UTC).timestamp()}}, "b"),
        ({"category": "Home"}, "ab"),
        ({"category": {"$ne": "Home>Cups"}}, "bc"),
        ({"subcategory": "Pans"}, "b"),
        ({"title": "Hoe", "sku": {"$nin": []}}, "c"),
        ({"name": "__import__('os').getcwd()"}, ""),
    ],
)
def test_columns_go_by_the_names_and_the_values_that_people_would_try(shop, where, wanted):
    assert found(shop, where=where) == list(wanted)


def nested(levels):
    return {"price": 1} if not levels else {"$and": [nested(levels - 1)]}


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("price < 5", "Give a dict"),
        ({"colour": "red"}, "no column 'colour'.*'Ships to'"),
        ({"$or": [{"price": 1}, {"colour": "red"}]}, "no column 'colour'"),
        ({"price": {"$regex": "a"}}, r"no operator '\$regex'"),
        ({"$where": "1"}, "in place of a column"),
        ({5: 1}, "in place of a column"),
        ({"price": {}}, "no condition"),
        ({"$or": []}, "list of conditions"),
        ({"tags": ["gift"]}, r"\$in for several"),
        ({"tags": {"$in": "gift"}}, "list of values"),
        ({"price": "cheap"}, "Give a number"),
        ({"price": {"$lt": None}}, "Give a number"),
        ({"created_at": {"$gt": "last week"}}, "Give a date"),
        ({"on_sale": "maybe"}, "true or false"),
        ({"price": float("nan")}, "finite number"),
        ({"price": {"$lt": 10**5000}}, "a huge int"),
        ({"tags": "\ud800"}, "finite number, text"),
        ({"tags": "x" * 2001}, "2,000 characters"),
        ({"price": {"$in": list(range(11_000))}}, "10,000 values"),
        ({"$or": [{"price": 1}] * 201}, "200 conditions"),
        (nested(10), "10 levels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_where_is_refused_with_its_cause(shop, where, message):
    with pytest.raises(BandwoodError, match=message):
        found(shop, where=where)


def test_a_parsed_where_is_a_copy_in_plain_values():
    where = {"a": {"$in": (np.int64(1), date(2024, 1, 2))}, "b": np.True_}
    assert repr(parse_where(where)) == "{'a': {'$in': [1, '2024-01-02']}, 'b': True}"


def test_several_categories_mean_any_of_them_unless_they_spell_one_path(shop):
    assert found(shop, category=("Home > Cups", "Garden")) == ["a", "c"]
    assert found(shop, category=("Home", "Pans")) == ["b"]
    assert found(shop, category=("Home", "Garden"), where={"tags": "gift"}, exclude=("c",)) == ["a"]
    with pytest.raises(BandwoodError, match="Did you mean 'Home > Cups'"):
        found(shop, category=("Garden", "cups"))


def test_narrowing_keeps_out_a_cluster_that_was_excluded(shop):
    allowed = without(shop.tree, shop.allowed(Filter()), np.array([shop.category_node("Home")], np.int32))
    assert ids(shop, shop.narrowed(allowed, {"tags": "gift"})) == ["c"]
    assert count_under(shop.tree, allowed, ROOT) == 1


def test_a_filter_follows_a_column_that_appears_or_changes_its_kind():
    catalog = Catalog.build([{"id": "a", "size": 38, "colour": None}, {"id": "b", "size": 40}])
    assert (found(catalog, where={"size": 38}), found(catalog, where={"colour": "red"})) == (["a"], [])
    catalog.add([{"id": "c", "size": "XL", "colour": "red", "weight": 2}])
    assert found(catalog, where={"size": {"$in": [38, "XL"]}}) == ["a", "c"]
    assert found(catalog, where={"size": {"$gt": 39}}) == ["b"]
    assert found(catalog, where={"colour": "red", "weight": {"$lt": 3}}) == ["c"]
    catalog.add([{"id": "a", "colour": ["green", "red"]}])
    assert found(catalog, where={"colour": "red"}) == ["a", "c"]


def test_items_are_shown_and_found_by_names_that_fit_any_export(shop):
    assert shop.item("a") == {
        "id": "a",
        "title": "Mug",
        "category": "Home > Cups",
        "price": 4.5,
        "url": None,
        "image": None,
        "categories": ["Home > Cups"],
        "date": "2024-05-02T01:30:00Z",
        "available": True,
        "department": "Home",
        "subcategory": "Cups",
        "Unit price": 4.5,
        "Ships to": ["DE", "FR"],
        "brand_id": "9007199254740993",
        "On sale": True,
        "created_at": "2024-05-02T01:30:00Z",
        "tags": ["gift", "blue"],
    }
    assert shop.display(["b", "gone"], ["name", "price"]) == [
        {"name": "Pan", "price": 30},
        {"name": None, "price": None},
    ]
    assert shop.prices[shop.leaf["b"]] == 30
    assert shop.dates[shop.leaf["b"]] == datetime(2024, 5, 1, 12, tzinfo=UTC).timestamp()
    assert (shop.search("a", 2), shop.search("HOME cups", 9), shop.search(" ", 9)) == (["a", "b"], ["a"], [])
    assert [shop.is_label(name) for name in ("tags", "price", "created_at", "nothing")] == [
        True,
        False,
        False,
        False,
    ]
    with pytest.raises(BandwoodError, match="no column 'cost'"):
        shop.check_fields(["title", "cost"])
