from datetime import datetime

import polars as pl
import pytest

from bandwood import BandwoodError
from bandwood.tables import as_ids, find_column, is_identifier, typed, uselessness
from bandwood.tables.columns import named_column

LAST_OF_JANUARY, FIRST_OF_FEBRUARY = datetime(2024, 1, 31, 18, 30), datetime(2024, 2, 1)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-2", "NA", "#DIV/0!", "-"], [1, -2, None, None, None]),
        (["1.234", "2e3"], [1.234, 2000]),
        (["1,5", "1.234,5", "1 234,25", "2.000"], [1.5, 1234.5, 1234.25, 2000]),
        (["1,234", "0.5"], [1234, 0.5]),
        (["1,234", "0,125"], [1.234, 0.125]),
        (["1,250", "999"], [1250, 999]),
        (["1,234,567", "1,000"], [1234567, 1000]),
        (["19,99 €", "5 €"], [19.99, 5]),
        (["19.99 USD", "5 USD"], [19.99, 5]),
        (["12.5%", "50%"], [0.125, 0.5]),
        (["１２", "−3"], [12, -3]),
        (["2 kg", "3 lb"], ["2 kg", "3 lb"]),
        (["007", "12"], ["007", "12"]),
        (["38", "40", "XL"], ["38", "40", "XL"]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["Weekend", "NA", "None"], ["Weekend", None, "None"]),
        (["DE", "NA", "null"], ["DE", "NA", None]),
        (["Comedy|Drama", "Comedy"], [["Comedy", "Drama"], ["Comedy"]]),
        (["['a', 'b c']", "[]"], [["a", "b c"], []]),
        (["[0.5, 1]", "[ 2e-1\n 3 ]"], [[0.5, 1], [0.2, 3]]),
    ],
)
def test_text_becomes_what_it_spells(cells, values):
    assert typed(pl.Series(cells)).to_list() == values


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31T18:30:00Z", "2024-02-01"],
        ["2024-01-31 18:30:00.000+02:00", "2024-02-01 00:00-0500"],
        ["2024/01/31 18:30", "2024/02/01"],
        ["31/01/2024 18:30", "01/02/2024"],
        ["1/31/24 6:30 PM", "2/1/24"],
        ["31.01.2024 18:30:00", "01.02.2024"],
        ["31 Jan 2024 18:30", "1 February 2024"],
    ],
)
def test_times_keep_the_hour_as_written(cells):
    assert typed(pl.Series(cells)).to_list() == [LAST_OF_JANUARY, FIRST_OF_FEBRUARY]


def test_a_stray_word_among_many_numbers_is_a_missing_value():
    assert typed(pl.Series([*map(str, range(50)), "call us"])).to_list() == [*range(50), None]


@pytest.mark.parametrize(("cell", "message"), [("1,234", "thousands or decimals"), ("01/02/2024", "day or")])
def test_what_is_ambiguous_is_named(cell, message):
    with pytest.raises(BandwoodError, match=f"'sold'.*{cell}.*{message}"):
        typed(pl.Series("sold", [cell]))


def test_ids_that_a_spreadsheet_rounded_are_refused():
    with pytest.raises(BandwoodError, match="rounded"):
        as_ids(pl.Series("ean", ["4.00638E+12", "4.00638E+12"]))


def test_columns_are_found_in_any_spelling():
    def find(columns):
        return find_column(columns, ["id", "item_id"], "id", "--id")

    assert (find(["ID", "x"]), find(["itemId"]), find(["Item ID"]), find(["x"])) == (
        "ID",
        "itemId",
        "Item ID",
        None,
    )
    assert named_column(["id", "item_id", "Ref"], "ref", "--id") == "Ref"
    with pytest.raises(BandwoodError, match=r"'id', 'item_id'.*--id"):
        find(["id", "item_id"])
    with pytest.raises(BandwoodError, match=r"no column 'ref'.*'id'"):
        named_column(["id"], "ref", "--id")


def test_names_of_identifiers():
    assert all(map(is_identifier, ["userId", "userid", "User ID", "store_id", "zip"]))
    assert not any(map(is_identifier, ["paid", "bid", "width", "id_count"]))


@pytest.mark.parametrize(
    ("name", "cell", "reason"),
    [
        ("image", "https://shop.example/{}.jpg", "a URL"),
        ("n", "{}", "a row number"),
        ("isbn13", "978000{}1", "a code"),
        ("ref", "AB-10{}7", "a code"),
        ("shop", "main", "the same in every row"),
        ("title", "Knife {}", None),
        ("price", "{}.99", None),
    ],
)
def test_columns_that_say_nothing(name, cell, reason):
    assert uselessness(pl.Series(name, [cell.format(row) for row in range(30)])) == reason
