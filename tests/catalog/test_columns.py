import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from bandwood import BandwoodError
from bandwood.catalog import Catalog, ItemColumns, layers
from tests.catalog import naive
from tests.catalog.samples import products

DATA = Path(__file__).parents[2] / "data"
AWKWARD_IDS = ["7", "007", "7.0", "1e3", "NA", "null", "9007199254740993", "a/b", "Käse"]


def roles(catalog):
    return {role.column: role.role for role in catalog.roles}


def from_text(tmp_path, text, **columns):
    (tmp_path / "items.csv").write_text(text, encoding="utf-8")
    return Catalog.build(tmp_path / "items.csv", columns=ItemColumns(**columns))


@pytest.mark.parametrize(
    "form", [list, tuple, set, np.array, pl.Series, pd.Series, lambda ids: dict.fromkeys(ids).keys()]
)
def test_a_collection_of_ids_is_a_catalog(form):
    assert sorted(Catalog.build(form([3, 1, 2])).leaf) == ["1", "2", "3"]


def test_ids_stay_as_written(tmp_path):
    catalog = from_text(tmp_path, "\n".join(["ID", *AWKWARD_IDS]))
    assert sorted(Catalog.restore(catalog.state()).leaf) == sorted(AWKWARD_IDS)


def test_every_format_gives_the_same_catalog_and_syncs_to_no_change(tmp_path):
    rows = [
        row | {"price": n % 7 + 0.5, "stock": n % 5, "sale": n % 3 == 0, "tags": ["a", f"t{n % 3}"]}
        | {"category": f"A > b{n % 2}", "embedding": [n % 4 / 4, 0.1], "brand_id": n % 6}
        for n, row in enumerate(products(60))
    ]  # fmt: skip
    frame = pl.DataFrame(rows)
    frame.write_parquet(tmp_path / "items.parquet")
    (tmp_path / "items.json").write_text(json.dumps(rows))
    flat = frame.with_columns(
        pl.col("tags").list.join("|"), embedding=pl.Series([str(r["embedding"]) for r in rows])
    )
    flat.write_csv(tmp_path / "items.csv", separator=";", decimal_comma=True)
    catalog = Catalog.build(rows)
    for source in [frame, pd.DataFrame(rows), *tmp_path.iterdir()]:
        other = Catalog.build(source)
        assert (naive.shape(other), other.roles) == (naive.shape(catalog), catalog.roles)
        assert len(catalog.sync(source)) == 0


def test_variant_rows_merge_into_one_item(tmp_path):
    catalog = from_text(
        tmp_path,
        "Handle,Title,Body (HTML),Product Category,Variant SKU,Variant Price\n"
        'tee,Tee,"<p>Soft\ncotton</p>",,T-S,10\n'
        "tee,,,Clothes > Tops,T-M,12\n"
        "cap,Cap,,Clothes > Hats,C-1,8\n"
        "tee,Other,,,T-L,14\n",
    )
    assert (sorted(catalog.leaf), catalog.merged_rows) == (["cap", "tee"], 2)
    assert (catalog.title("tee"), naive.category_of(catalog, "tee")) == ("Tee", "Clothes > Tops")


def test_columns_that_say_nothing_are_ignored_with_a_reason():
    rows = [
        row
        | {
            "url": f"https://shop.example/{n}",
            "isbn": 9780000000000 + 7 * n,
            "currency": "EUR",
            "cost": n % 9,
        }
        | {"updated": f"01/0{n % 9 + 1}/2024", "brandId": n % 3, "notes": None}
        for n, row in enumerate(products(40))
    ]
    catalog = Catalog.build(rows, columns=ItemColumns(ignore="Cost"))
    ignored = {role.column for role in catalog.roles if role.role == "ignored" and role.reason}
    assert ignored == {"isbn", "currency", "cost", "updated", "notes"}
    assert (roles(catalog)["title"], roles(catalog)["brandId"]) == ("title", "label")
    assert roles(catalog)["url"] == "url"
    assert "cost" not in catalog.item("1")


def test_options_name_the_roles_and_later_tables_may_use_either_name():
    rows = [
        {"ref": n, "top": "A", "sub": [None, "b"][n % 2], "end": "c", "v": [n, 1], "label": "T"}
        for n in range(4)
    ]
    columns = ItemColumns(id="REF", category=["top", "sub", "end"], embedding="v", title="label")
    catalog = Catalog.build(rows, columns=columns)
    catalog.add([{"ref": 4, "top": "B"}])
    catalog.add([{"id": 5, "category": "C > d", "title": "Five"}])
    assert [naive.category_of(catalog, item) for item in "0145"] == ["A > c", "A > b > c", "B", "C > d"]
    assert [catalog.title(item) for item in "045"] == ["T", None, "Five"]


@pytest.mark.parametrize(
    ("header", "path"),
    [
        ("movieId,Category,Subcategory", "x > y"),
        ("sku,product_type,department", "y > x"),
        ("id,category_1,category_2", "x > y"),
        ("id,department,category", "y"),
        ("item,colour,size", None),
    ],
)
def test_usual_names_are_recognised(tmp_path, header, path):
    assert naive.category_of(from_text(tmp_path, f"{header}\n1,x,y\n"), "1") == path


def test_of_several_categories_the_deepest_counts(tmp_path):
    catalog = from_text(tmp_path, 'ID,Categories\n1,"Sale, Home > Cups\\, mugs"\n2,"Toys, Sale"\n3,\n')
    assert [naive.category_of(catalog, item) for item in "123"] == ["Home > Cups, mugs", "Toys", None]


@pytest.mark.parametrize("blank", [None, float("nan"), [], "", "NA"])
def test_an_item_may_lack_its_embedding(blank):
    rows = [{"id": 1, "embedding": [1, 0]}, {"id": 2, "embedding": [3, 0]}, {"id": 3, "embedding": blank}]
    catalog = Catalog.build(rows)
    catalog.add([{"id": 4, "embedding": blank}])
    assert np.allclose(naive.vectors(catalog, "34"), 0)


@pytest.mark.parametrize("name", ["<title>", "<id>", "<category>", "*", "^a.*$", "token", "index", "count"])
@pytest.mark.parametrize("values", [[0.5, 2], ["red", "blue"]])
def test_a_column_may_have_any_name(name, values):
    rows = [{"ref": n, "a": "T", name: values[n % 2]} for n in range(32)]
    catalog = Catalog.build(rows[:8], columns=ItemColumns(id="ref", title="a", category=[]))
    catalog.sync([*rows, rows[0]])
    catalog.add([{"ref": 0, name: values[1]}])
    assert catalog.rebuilt()[0].tree.centre.shape[1] == 1
    assert catalog.title("1") == "T"


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "no items"),
        ([{"id": 1, "product_id": "a"}], "'id', 'product_id'.*--id"),
        ([{"colour": "red", "size": 3}], "'colour', 'size' with --id"),
        ([{"id": "a"}, {"id": None, "price": 1}], "Row 2 has no id"),
        (["a", ""], "Row 2 has no id"),
        (["a", None], "neither an id nor a dict"),
        (["x" * 2001], "over 2,000 characters"),
        ([{"id": 1, "category": " > ".join("a" * 33)}], "over 32 levels"),
        (
            [{"id": 1, "embedding": [1, 2]}, {"id": 2, "embedding": [1, 2]}, {"id": 3, "embedding": [1]}],
            "'3'.*2 numbers",
        ),
        ([{"id": 1, "embedding": [1, float("nan")]}], "'1'.*infinite"),
        ([{"id": 1, "embedding": [1, None]}], "'1'.*missing"),
        ([{"id": 1, "embedding": [1e200]}], "'1'.*infinite"),
        ([{"id": 1, "embedding": "big"}], "'1'.*list of numbers"),
        ([{"id": 1, "embedding": [0.5] * 4097}], "over 4,096"),
        ([{"id": 1} | {f"c{n}": n for n in range(2001)}], "over 2,000 columns"),
    ],
)
def test_a_bad_catalog_is_refused_with_its_cause(rows, message):
    with pytest.raises(BandwoodError, match=message):
        Catalog.build(rows)


def test_an_unknown_category_is_refused_with_a_guess():
    catalog = Catalog.build([{"id": 1, "category": "Home > Knives"}])
    with pytest.raises(BandwoodError, match="Did you mean 'Home > Knives'"):
        catalog.category_node("knives")


@pytest.mark.skipif(not DATA.exists(), reason="needs the public data sets")
@pytest.mark.parametrize(
    ("file", "items", "wanted"),
    [
        ("grocery/products.parquet", 92_331, {"department": "category", "manufacturer_id": "label"}),
        ("movielens/movies.csv", 9_742, {"movieId": "id", "title": "title", "genres": "label list"}),
        ("goodbooks/books.csv", 10_000, {"book_id": "id", "isbn13": "ignored", "authors": "label"}),
    ],
)
def test_public_catalogs_need_no_options(file, items, wanted):
    catalog = Catalog.build(DATA / file)
    assert len(catalog) == items
    assert wanted.items() <= roles(catalog).items()
    assert layers.outline(catalog.tree).depth.max() <= 8
