"""Whether an item can be bought, going by its own cells. It can, unless one of them says otherwise."""

import re
from collections.abc import Iterable

import polars as pl

from bandwood.catalog.cells import kept_text
from bandwood.tables import name_key

# What a column tells, by its key without the words around it, as in `is_active` or `Product Visible?`.
_AROUND = re.compile(r"^(is)?(product|item|variant|current|catalog|total(?=stock|inventory))?|01$")
_COLUMNS = {
    "published": "published publishedononlinestore online",
    "shown": "available availableforsale forsale purchasable allowpurchases active enabled live visible "
    "visibility visibilityincatalog",
    "hidden": "hidden draft archived deleted disabled discontinued unavailable soldout outofstock",
    "withdrawn": "deletedat archivedat",
    "status": "status state poststatus publishstatus publicationstatus",
    "in stock": "instock availability availabilitystatus stockstatus inventorystatus",
    "quantity": "stock stockquantity stockqty stocklevel stockcount stockonhand inventory inventoryquantity "
    "inventoryqty inventorycount inventorylevel quantity qty quantityavailable qtyavailable "
    "availablequantity availableqty availablestock quantityinstock unitsinstock "
    "onhand quantityonhand qtyonhand",
    "tracker": "inventorytracker inventorymanagement trackinventory trackquantity managestock",
    "backorders": "inventorypolicy continuesellingwhenoutofstock backordersallowed",
}
_MEANINGS = {key: meaning for meaning, keys in _COLUMNS.items() for key in keys.split()}
STOCK = {"in stock", "quantity", "tracker", "backorders"}  # these describe a variant, and not its product

_YES = ["true", "yes", "y", "t", "1", "continue", "notify"]
_NO = ["false", "no", "n", "f", "0", "-1"]
_OFF_SALE = [
    *("draft", "archived", "unlisted", "unpublished", "inactive", "disabled", "private", "pending", "future"),
    *("trash", "deleted", "removed", "retired", "offline", "hidden", "search", "notvisibleindividually"),
    *("outofstock", "notinstock", "nostock", "soldout", "sold", "discontinued", "expired"),
    *("unavailable", "notavailable", "nolongeravailable"),
]


def meaning(column: str) -> str | None:
    """What a column tells of availability, if anything."""
    return _MEANINGS.get(_AROUND.sub("", name_key(column)))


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
    for dates in words["withdrawn"]:
        hidden |= dates.str.contains("^[1-9]").fill_null(False)
    none_left = pl.any_horizontal(
        says("quantity", refusals), *(cells.str.contains(r"^[-−(]\d|\d-$") for cells in words["quantity"])
    )
    # A count of zero means nothing if the shop keeps none, sells on regardless, or states the outcome.
    sells_on = pl.any_horizontal(
        says("backorders", _YES),
        says("tracker", [*_NO, "none"]),
        *(cells.is_null() for cells in words["tracker"]),
        *(cells.is_not_null() for cells in words["in stock"]),
    )
    return ~(hidden | says("in stock", refusals) | (none_left.fill_null(False) & ~sells_on))


def _words(column: pl.Series) -> pl.Series:
    """`Out of stock`, `out_of_stock` and `https://schema.org/OutOfStock` all give `outofstock`."""
    text = kept_text(column)
    distinct = text.unique()
    words = distinct.str.to_lowercase().str.replace_all(r"^.*schema\.org/|[\s_']|(\pL)-|[.,]0+$|^-+$", "$1")
    words = words.str.replace("^(temporarily|currently)", "")
    return text.replace_strict(distinct, words.replace("", None), default=None, return_dtype=pl.String)
