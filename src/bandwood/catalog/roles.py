"""The names under which a catalog keeps the columns that have a role. Other columns keep their own."""

from collections.abc import Iterable

from bandwood.tables.columns import by_key

ID, CATEGORIES, EMBEDDING, TITLE, VARIANTS = "<id>", "<category>", "<embedding>", "<title>", "<variants>"
# An item is available while all three are blank: set_available, its own cells, and when a sync left it out.
UNAVAILABLE = WITHHELD, UNBUYABLE, DROPPED = "<withheld>", "<unbuyable>", "<dropped>"
TOKENS = "<tokens>"
# Each of these repeats an item's first value among the columns with the names below.
PRICE, URL, IMAGE, DATE = "<price>", "<url>", "<image>", "<date>"
USUAL_NAMES = {
    PRICE: "price variantprice saleprice regularprice unitprice finalprice productprice itemprice listprice "
    "pricetaxincl",
    URL: "url link producturl productlink itemurl articleurl pageurl canonicalurl href permalink",
    IMAGE: "image imageurl imagelink imagesrc productimageurl productimage featuredimage mainimage baseimage "
    "images imageurls img imgurl thumbnail thumbnailurl picture photo variantimage variantimageurl",
    DATE: "publishedat publishdate publisheddate published pubdate datepublished publicationdate releasedate "
    "released createdat datecreated created dateadded addedat added date timestamp time",
}
ROLE_NAMES = {ID, CATEGORIES, EMBEDDING, TITLE, VARIANTS, TOKENS, *UNAVAILABLE, *USUAL_NAMES}


def sources(role: str, names: Iterable[str]) -> list[str]:
    """Those of these columns that usually hold an item's price, URL, image or date, the likeliest first."""
    spelling = by_key(name for name in names if name not in ROLE_NAMES)
    return [spelling[key] for key in USUAL_NAMES[role].split() if key in spelling]
