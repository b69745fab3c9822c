"""One row to a product. An export has a row to each variant, which repeats the id or names its parent."""

import re

import polars as pl

from bandwood.catalog.availability import STOCK, buyable, meaning
from bandwood.catalog.cells import as_text, prices
from bandwood.catalog.exports import SHOPIFY, WOOCOMMERCE, Export
from bandwood.catalog.rows import ID, MEMBER, PRICE, VARIANTS, sources
from bandwood.tables import as_ids, name_key

# A product has the values of all its variants that can be bought in these columns.
_CHOICES = re.compile(r"size|colou?r|option\dvalue")
_IS_VARIANT, _IS_BUYABLE, _PRICE, _HAS_PARENT = "<is variant>", "<is buyable>", "<amount>", "<has parent>"
WORKING_NAMES = {_IS_VARIANT, _IS_BUYABLE, _PRICE, _HAS_PARENT}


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
    if export is WOOCOMMERCE:
        table = _priceless_as_sold_out(table)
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
    columns = [name for name in table.columns if name != ID]
    table = _described(table, parent, by_price=bool(skus or parent))
    cells = (_product_cell(table[name], has_variants=bool(skus or parent)).alias(name) for name in columns)
    products = table.sort(_HAS_PARENT, maintain_order=True).group_by(ID, maintain_order=True)
    return products.agg(cells)


def _variant_ids(cells: pl.Series, products: pl.Series) -> pl.Expr:
    """Shopify puts an apostrophe before a SKU that a spreadsheet would take for a number."""
    ids = as_text(cells).str.strip_prefix(MEMBER).str.strip_prefix("'")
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
    keys = {name_key(name): name for name in table.columns}
    amounts = [table[name].is_null() for name in sources(PRICE, table.columns)]
    if not {"type", "instock", "regularprice"} <= keys.keys() or not table[keys["regularprice"]].count():
        return table
    priceless = pl.all_horizontal(as_text(table[keys["type"]]).str.contains("simple|variation"), *amounts)
    in_stock = as_text(table[keys["instock"]])
    return table.with_columns(pl.when(priceless).then(pl.lit("0")).otherwise(in_stock).alias(in_stock.name))


def _described(table: pl.DataFrame, parent: str | None, *, by_price: bool) -> pl.DataFrame:
    """Mark the rows that are variants, and not a parent or a further image, and those that can be bought."""
    telling = [name for name in table.columns if meaning(name)]
    amounts = sources(PRICE, table.columns)
    has_parent = pl.col(parent).is_not_null() if parent else pl.lit(False)
    of_variant = [*amounts, *(name for name in telling if meaning(name) in STOCK)]
    is_variant = (
        has_parent if parent else pl.any_horizontal(False, *(table[n].is_not_null() for n in of_variant))
    )
    price = pl.coalesce(prices(table[name]) for name in amounts) if amounts and by_price else pl.lit(0)
    return table.with_columns(
        has_parent.alias(_HAS_PARENT),
        is_variant.alias(_IS_VARIANT),
        buyable(table[name] for name in telling).alias(_IS_BUYABLE),
        price.alias(_PRICE),
    )


def _product_cell(column: pl.Series, *, has_variants: bool) -> pl.Expr:
    """How the cells of a product's rows become one."""
    cells, is_variant, is_buyable = pl.col(column.name), pl.col(_IS_VARIANT), pl.col(_IS_BUYABLE)
    best_offer = [~is_variant, ~is_buyable, pl.col(_PRICE)]

    def first_by(*keys: pl.Expr) -> pl.Expr:
        return cells.sort_by(*keys, nulls_last=True, maintain_order=True)

    if column.name == VARIANTS:
        return cells.drop_nulls().unique(maintain_order=True).str.join(MEMBER)
    if meaning(column.name):
        # All come from one row, which is the parent's if that is withdrawn, so they say what it said.
        withdrawn = ~is_variant & ~is_buyable & is_variant.any()
        return first_by(~withdrawn, ~is_buyable | ~is_variant, *best_offer).first()
    if sources(PRICE, [column.name]):
        return first_by(*best_offer).first()
    if has_variants and _CHOICES.fullmatch(name_key(column.name)) and not column.dtype.is_nested():
        return cells.filter(is_buyable | ~is_buyable.any()).drop_nulls().unique(maintain_order=True)
    # Where every row is a whole product, as in a Merchant feed, the link should lead to what is on offer.
    on_offer = first_by(pl.col(_HAS_PARENT), pl.col(_HAS_PARENT) & ~is_buyable)
    return on_offer.drop_nulls().first()
