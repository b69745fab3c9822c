"""The kinds of event, and what analytics tools call them."""

from functools import lru_cache

from bandwood.tables import name_key

VIEW, CLICK, CART, PURCHASE = "view", "click", "cart", "purchase"
REFUND, IMPRESSION, LIKE = "refund", "impression", "like"
KINDS = (VIEW, CLICK, CART, PURCHASE, REFUND, IMPRESSION, LIKE)

# The words of Google Analytics 4, Segment, the Meta pixel and Google's Retail API, and plain variants.
_OTHER_NAMES = {
    VIEW: "views, viewed, view item, product viewed, viewed product, product view, view content, "
    "page view, pv, detail, detail page view",
    CLICK: "clicks, clicked, select item, select content, select promotion, product clicked, product click",
    CART: "add to cart, added to cart, add cart, cart add, product added, product added to cart, "
    "carts, added product, add to basket, basket",
    PURCHASE: "purchased, buy, bought, order, ordered, transaction, sale, order completed, completed order, "
    "ordered product, checkout completed, purchase complete, product purchased, purchases, orders, payment",
    REFUND: "refunded, return, returned, cancel, cancelled, canceled, cancellation, order refunded, "
    "order cancelled",
    IMPRESSION: "impressions, shown, view item list, view promotion, product list viewed, product impression",
    LIKE: "liked",
}
_BY_NAME = {
    name_key(name): kind for kind, names in _OTHER_NAMES.items() for name in [kind, *names.split(",")]
}


@lru_cache(maxsize=1024)
def usual_kind(word: str) -> str:
    """`add_to_cart` and `Product Added` both give `cart`. A site's own word stays as it is."""
    return _BY_NAME.get(name_key(word), word)
