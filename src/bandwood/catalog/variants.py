"""One row to a product. An export has a row to each variant, which repeats the id or names its parent."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import polars as pl

from bandwood.catalog.availability import STOCK, buyable, meaning
from bandwood.catalog.cells import kept_text, prices
from bandwood.catalog.exports import MERCHANT, SHOPIFY, WOOCOMMERCE, Export
from bandwood.catalog.roles import ID, PRICE, VARIANTS, sources
from bandwood.catalog.rows import MEMBER
from bandwood.tables import as_ids, name_key
from bandwood.tables.columns import by_key
from bandwood.tables.documents import decode_json
from bandwood.tables.frames import with_row_for_each

# A product has the values of all its variants that can be bought in these columns.
_CHOICES = re.compile(r"size|colou?r|option\dvalue")
IS_BUYABLE = "<is buyable>"  # a column that exists only while rows are merged


def with_variant_rows(table: pl.DataFrame) -> pl.DataFrame:
    """A row for each variant, where a product lists them as objects, as in Shopify's JSON."""
    cells = next((c for c in table if name_key(c.name) == "variants" and c.dtype == pl.String), None)
    if cells is None or not cells.str.starts_with("[{").any():
        return table
    return with_row_for_each(table.drop(cells.name), list(map(_offers, cells)))


def _offers(cell: str | None) -> list[dict[str, Any]]:
    listed = decode_json(cell) if cell and cell.startswith("[{") else []
    variants = (variant if isinstance(variant, dict) else {} for variant in listed)
    return [{f"variant {name}": each[name] for name in filter(_is_of_offer, each)} for each in variants]


@lru_cache(maxsize=1024)
def _is_of_offer(field: str) -> bool:
    return name_key(field) in ("id", "sku", "price") or meaning(field) is not None


def as_offered(table: pl.DataFrame, export: Export) -> pl.DataFrame:
    """With each row's price and stock as the shop's visitors see them."""
    if export is WOOCOMMERCE:
        return _priceless_as_sold_out(table)
    return _at_sale_prices(table) if export is MERCHANT else table


def product_ids(table: pl.DataFrame, ids: pl.Series, parent: str, export: Export) -> pl.Series:
    """Each row's product. WooCommerce names a parent by its SKU, or as `id:12` if it has none."""
    parents = as_ids(table[parent]).replace("", None)
    if export is WOOCOMMERCE:
        named: dict[str, str] = {}
        for column in table:
            if (key := name_key(column.name)) in ("id", "sku"):
                names = "id:" + as_ids(column) if key == "id" else as_ids(column)
                named.update(pl.DataFrame({"name": names, "id": ids}).drop_nulls().iter_rows())
        parents = pl.Series([named.get(n, n and n.removeprefix("id:")) for n in parents], dtype=pl.String)
    return parents.fill_null(ids).alias(ID)


def merged(table: pl.DataFrame, parent: str | None, skus: list[str], export: Export) -> pl.DataFrame:
    """One row for each value of the column ID, with the ids in the columns `skus` listed under VARIANTS."""
    if skus:
        listed = pl.concat_str(
            [_variant_ids(table[n], table[ID]) for n in skus], separator=MEMBER, ignore_nulls=True
        )
        table = table.with_columns(listed.replace("", None).alias(VARIANTS))
    is_unique = table[ID].n_unique() == len(table)
    if parent is None and (export is SHOPIFY or not is_unique):
        table = _with_product_flags(table, export)
    if is_unique:
        return table
    table = table.with_columns(
        pl.col(pl.String).replace("", None), pl.col(pl.Float32, pl.Float64).fill_nan(None)
    )
    return _one_row_each(table, parent, has_variants=bool(skus or parent))


def _variant_ids(cells: pl.Series, products: pl.Series) -> pl.Expr:
    """Shopify puts an apostrophe before a SKU that a spreadsheet would take for a number."""
    ids = kept_text(cells).str.strip_prefix(MEMBER).str.strip_prefix("'")
    return pl.when((ids != products) & (ids != "")).then(ids)


def _with_product_flags(table: pl.DataFrame, export: Export) -> pl.DataFrame:
    """Shopify says only on a product's first row whether it is published."""
    handles = (
        name for name in table.columns if export is SHOPIFY and name_key(name) in ("handle", "urlhandle")
    )
    product = next(handles, ID)
    flags = (pl.col(name) for name in table.columns if meaning(name) not in (None, *STOCK))
    return table.with_columns(cells.fill_null(cells.drop_nulls().first().over(product)) for cells in flags)


def _priceless_as_sold_out(table: pl.DataFrame) -> pl.DataFrame:
    """WooCommerce does not sell a product or a variation that has no price."""
    keys = by_key(table.columns)
    amounts = [table[name].is_null() for name in sources(PRICE, table.columns)]
    if not {"type", "instock", "regularprice"} <= keys.keys() or not table[keys["regularprice"]].count():
        return table
    priceless = pl.all_horizontal(kept_text(table[keys["type"]]).str.contains("simple|variation"), *amounts)
    in_stock = kept_text(table[keys["instock"]])
    return table.with_columns(pl.when(priceless).then(pl.lit("0")).otherwise(in_stock).alias(in_stock.name))


def _at_sale_prices(table: pl.DataFrame) -> pl.DataFrame:
    """Merchant's `price` is that before a sale. A sale with dates may not be on when an item is shown."""
    cells = {name_key(column.name): kept_text(column) for column in table if "price" in column.name.lower()}
    if not {"price", "saleprice"} <= cells.keys():
        return table
    price, sale = cells["price"], cells["saleprice"]
    dates = cells.get("salepriceeffectivedate", sale.clear(len(sale)))
    is_on = (prices(sale) > 0).fill_null(False) & dates.is_null()
    return table.with_columns(sale.zip_with(is_on, price).alias(price.name), regular_price=price)


def _one_row_each(table: pl.DataFrame, parent: str | None, *, has_variants: bool) -> pl.DataFrame:
    telling = [name for name in table.columns if meaning(name)]
    amounts = sources(PRICE, table.columns)
    has_parent = table[parent].is_not_null() if parent else pl.repeat(False, len(table), eager=True)
    # A row may also be a parent, or only carry a further image.
    offers = [table[name].is_not_null() for name in amounts + telling if meaning(name) in (None, *STOCK)]
    is_variant = has_parent if parent else table.select(pl.any_horizontal(has_parent, *offers)).to_series()
    marked = table.with_columns(buyable(table[name] for name in telling).alias(IS_BUYABLE))
    is_buyable = marked[IS_BUYABLE]
    price = [pl.coalesce(prices(table[name]) for name in amounts)] if amounts and has_variants else []

    def products(order: list[Any], cells: Iterable[pl.Expr]) -> pl.DataFrame:
        ordered = marked.sort(order, nulls_last=True, maintain_order=True)
        return ordered.group_by(ID, maintain_order=True).agg(cells)

    others = [column for column in table if column.name not in (ID, *telling, *amounts)]
    # A parent comes first. Where there is none, as in a Merchant feed, the link is to a variant on offer.
    described = products([has_parent, has_parent & ~is_buyable], (_cell(c, has_variants) for c in others))
    best_offer = [~is_variant, ~is_buyable, *price]
    priced = products(best_offer, [pl.col(name).first() for name in amounts])
    # These cells all come from one row, the parent's if that is withdrawn, so that they say what it said.
    withdrawn = ~is_variant & ~is_buyable & (parent is not None)
    stocked = products([~withdrawn, *best_offer], [pl.col(name).first() for name in telling])
    return described.join(priced, ID, maintain_order="left").join(stocked, ID, maintain_order="left")


def _cell(column: pl.Series, has_variants: bool) -> pl.Expr:
    """How the cells of a product's rows become one."""
    cells, is_buyable = pl.col(column.name), pl.col(IS_BUYABLE)
    if column.name == VARIANTS:
        return cells.drop_nulls().unique(maintain_order=True).str.join(MEMBER)
    if has_variants and _CHOICES.fullmatch(name_key(column.name)) and not column.dtype.is_nested():
        return cells.filter(is_buyable | ~is_buyable.any()).drop_nulls().unique(maintain_order=True)
    return cells.first(ignore_nulls=True)
