"""Exports that pack the lines of an order, or the products of an event, into one row."""

import re
from typing import Any

import polars as pl

from bandwood.tables import name_key
from bandwood.tables.columns import by_key
from bandwood.tables.documents import decode_json
from bandwood.tables.frames import as_text, with_row_for_each

# The prefix of a column that comes from a nested line.
LINE = "line."

# Google Analytics has `items`, Segment `products`, and WooCommerce `line_items` or `line_item_1`.
_PACKED = re.compile(r"(properties|ecommerce)?((order|line)?items|(order)?lines|products|skus|lineitem\d+)")
_HOLDS_LINES = r"^\[|[|,;]"
_FIELDS = (
    *("sku", "item_id", "product_id", "name", "item_name", "title", "item_category"),
    *("quantity", "price", "total", "item_revenue", "item_list_index"),
)
_OTHER_NAMES = {
    "item": "item_id",
    "qty": "quantity",
    "unitprice": "price",
    "linetotal": "total",
    "value": "total",
}
_BY_KEY = by_key(_FIELDS) | _OTHER_NAMES


def packed_columns(sample: pl.DataFrame) -> list[str]:
    if {"item", "itemid", "productid", "sku"} & set(map(name_key, sample.columns)):
        return []
    return [
        column.name
        for column in sample
        if _PACKED.fullmatch(name_key(column.name)) and as_text(column).str.contains(_HOLDS_LINES).any()
    ]


def unpacked(frame: pl.DataFrame, packed: list[str]) -> pl.DataFrame:
    """A row for each line. A row that has none stays, for its own item if it has one."""
    if not packed:
        return frame
    rows = zip(*(as_text(frame[name]) for name in packed), strict=True)
    lines = [[_known(line) for cell in cells if cell for line in _lines(cell)] for cells in rows]
    frame = with_row_for_each(frame.drop(packed), lines)
    # Segment gives the product of a view beside the place where it lists those of an order.
    singles = [field for field in _FIELDS if f"properties.{field}" in frame]
    return frame.with_columns(
        pl.coalesce(pl.col(rf"^line\.{field}$", f"properties.{field}").cast(pl.String)).alias(LINE + field)
        for field in singles
        if field != "total"
    )


def _known(line: dict[str, Any]) -> dict[str, Any]:
    fields = {field: value for name, value in line.items() if (field := _BY_KEY.get(name_key(name)))}
    if "id" in line and fields.keys().isdisjoint(["sku", "item_id", "product_id"]):
        fields["item_id"] = line["id"]  # beside those, it numbers the line
    return {LINE + field: value for field, value in fields.items()}


def _lines(cell: str) -> list[dict[str, Any]]:
    if cell.startswith("["):
        return [line if isinstance(line, dict) else {"sku": line} for line in decode_json(cell)]
    if not re.match(r"\w+:[^|]*\|\w+:", cell):
        return [{"sku": sku.strip()} for sku in re.split("[|,;]", cell)]
    # As in name:Pan|sku:PN-1|quantity:2;name:Pot|sku:PT-1|quantity:1
    lines = (line.split("|") for line in re.split(r";(?=\w+:[^|;]*\|)", cell))
    return [
        {name: value or None for name, _, value in (part.partition(":") for part in line)} for line in lines
    ]
