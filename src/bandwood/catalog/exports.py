"""What is particular to the stock exports of Shopify, WooCommerce and Google Merchant Center.

Columns are named by their keys, without case or punctuation. Shopify has had two sets of names.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from bandwood.tables import name_key


class Export(NamedTuple):
    name: str
    marks: tuple[str, ...] = ()  # a header of this export has a column for each of these patterns
    categories: tuple[str, ...] = ()  # columns that each give an item categories, the main one first
    parents: tuple[str, ...] = ("itemgroupid", "parentsku")  # on a variant's row, names its product
    variant_ids: tuple[str, ...] = ("sku", "variantsku", "variantid")
    page: tuple[str, str] = ("", "")  # a pattern for a column, and what precedes its cell in a product's URL
    bookkeeping: str = ""  # a pattern for the columns that say nothing of what a product is like

    def is_bookkeeping(self, column: str) -> bool:
        return re.fullmatch(self.bookkeeping, name_key(column)) is not None and self is not OTHER


OTHER = Export("other")
SHOPIFY = Export(
    "Shopify",
    marks=("(url)?handle", "type|vendor|bodyhtml|variant(sku|price)|option1value|inventoryquantity"),
    categories=("productcategory", "standardizedproducttype", "type", "customproducttype"),
    variant_ids=(*OTHER.variant_ids, "id"),
    page=("(url)?handle", "/products/"),
    bookkeeping=r"(variant(?!price$)|option\d|image|seo|unitprice|inventory|included|price.|compareat|weight"
    r"|packed|googleshopping(?!gender|agegroup)|tax|chargetax|costperitem|requires|fulfillment|status).*",
)
WOOCOMMERCE = Export(
    "WooCommerce",
    marks=("type", "id|sku", "regularprice|visibilityincatalog"),
    parents=("parent",),
    page=("id", "/?p="),
    variant_ids=("id", "sku"),
    bookkeeping=r"type|isfeatured|datesale.*|tax.*|stock|lowstock.*|soldindividually|allowcustomer.*|purchase.*"
    r"|saleprice|shippingclass|download.*|grouped.*|upsells|crosssells|buttontext|position|meta.*|costofgoods"
    r"|attribute\d+(name|visible|global|default)|(weight|length|width|height).*",
)
MERCHANT = Export(
    "Google Merchant",
    marks=("id", "googleproductcategory|imagelink|itemgroupid|link", "availability|price"),
    categories=("producttype", "googleproductcategory"),
    variant_ids=("id", "sku"),
    bookkeeping=r"(shipping|ships|tax|saleprice|regularprice|unitpricing|identifierexists|costofgoods|promotionid|pause"
    r"|(ex|in)cludeddestination|m(in|ax)handling|ads|autopricing).*",
)
EXPORTS = {export.name: export for export in (SHOPIFY, WOOCOMMERCE, MERCHANT, OTHER)}


def export_of(header: Iterable[str]) -> Export:
    keys = list(map(name_key, header))
    return next(
        export
        for export in EXPORTS.values()
        if all(any(re.fullmatch(mark, key) for key in keys) for mark in export.marks)
    )
