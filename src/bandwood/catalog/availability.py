"""Whether an item can be bought, going by its own cells. It can, unless one of them says otherwise."""

from collections.abc import Iterable

import polars as pl

from bandwood.catalog.cells import as_text
from bandwood.tables import name_key

# What a column tells, by its key without a leading "is".
_COLUMNS = {
    "published": "published publishedononlinestore productonline",
    "shown": "available availableforsale purchasable active enabled visible visibility visibilityincatalog",
    "hidden": "hidden draft archived deleted disabled discontinued unavailable soldout outofstock",
    "status": "status productstatus poststatus",
    "in stock": "instock availability stockstatus",
    "quantity": "stock stockquantity stockqty stocklevel stockcount inventory inventoryquantity inventoryqty "
    "inventorycount variantinventoryqty quantity qty quantityavailable quantityinstock",
    "tracker": "inventorytracker variantinventorytracker",
    "backorders": "inventorypolicy variantinventorypolicy continuesellingwhenoutofstock backordersallowed",
}
_MEANINGS = {key: meaning for meaning, keys in _COLUMNS.items() for key in keys.split()}
STOCK = {"in stock", "quantity", "tracker", "backorders"}  # these describe a variant, and not its product

_YES = ["true", "yes", "y", "t", "1", "continue", "notify"]
_NO = ["false", "no", "n", "f", "0", "-1"]
_OFF_SALE = [
    "draft",
    "archived",
    "unlisted",
    "unpublished",
    "inactive",
    "disabled",
    "private",
    "pending",
    "future",
    "trash",
    "deleted",
    "hidden",
    "search",
    "notvisibleindividually",
    "outofstock",
    "notinstock",
    "soldout",
    "sold",
    "discontinued",
    "unavailable",
    "notavailable",
    "expired",
]


def meaning(column: str) -> str | None:
    """What a column tells of availability, if anything."""
    return _MEANINGS.get(name_key(column).removeprefix("is"))


def is_flag(column: str) -> bool:
    """Whether availability is all that a column tells, so that it is no feature."""
    return meaning(column) not in (None, "status", "quantity")


def buyable(columns: Iterable[pl.Series]) -> pl.Expr:
    """For each row of these columns, which all have a meaning."""
    words: dict[str | None, list[pl.Series]] = {key: [] for key in _COLUMNS}
    for column in columns:
        words[meaning(column.name)].append(_words(column))

    def says(about: str, answers: list[str]) -> pl.Expr:
        return pl.any_horizontal(False, *(cells.is_in(answers).fill_null(False) for cells in words[about]))

    refusals = [*_NO, *_OFF_SALE]
    hidden = says("shown", refusals) | says("hidden", _YES) | says("status", ["false", "no", *_OFF_SALE])
    hidden |= says("published", [*refusals, "2"])  # WooCommerce's number for "pending review"
    none_left = pl.any_horizontal(
        says("quantity", refusals), *(cells.str.contains(r"^[-−(]\d|\d-$") for cells in words["quantity"])
    )
    # A count of zero means nothing if the shop keeps none, sells on regardless, or states the outcome.
    sells_on = pl.any_horizontal(
        says("backorders", _YES),
        *(cells.is_null() for cells in words["tracker"]),
        *(cells.is_not_null() for cells in words["in stock"]),
    )
    return ~(hidden | says("in stock", refusals) | (none_left.fill_null(False) & ~sells_on))


def _words(column: pl.Series) -> pl.Series:
    """`Out of stock`, `out_of_stock` and `https://schema.org/OutOfStock` all give `outofstock`."""
    text = as_text(column)
    distinct = text.unique()
    words = distinct.str.to_lowercase().str.replace_all(r"^.*schema\.org/|[\s_']|(\pL)-|[.,]0+$|^-+$", "$1")
    return text.replace_strict(distinct, words.replace("", None), default=None, return_dtype=pl.String)
