"""Which column of an order export or an event log plays which role."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from bandwood.catalog import Catalog
from bandwood.catalog.tree import NO_NODE
from bandwood.errors import BandwoodError
from bandwood.observations.kinds import KINDS, usual_kind
from bandwood.observations.lines import CALLING_OFF, IS_CANCELLED
from bandwood.observations.nested import LINE
from bandwood.tables import as_ids, name_key, uselessness
from bandwood.tables.columns import as_names, has_clocks, listed, mostly, named_column

_STATUSES = "financial status, display financial status, order status, status, payment status"
# For each role, the usual names of its column, surest first. `line` marks a field of a nested line.
_USUAL_NAMES = {
    "item": "line sku, line item id, line product id, lineitem sku, item, item id, product id, sku, "
    "stock code, item sku, product sku, variant sku, product code, item code, article id, movie id, book id, "
    "video id, content id, story id, track id, handle, asin, isbn, product, article, movie, book, video",
    "user": "user, user id, customer id, customer user, customer user id, customer number, customer no, "
    "member id, household id, account id, buyer id, email, customer email, billing email, email billing, "
    "buyer email, customer, username, customer unique id, customer code, member number, shopper id, buyer, "
    "reviewer id, reader id, uid, contact email, email address",
    "visitor": "user pseudo id, anonymous id, visitor id, visitor, client id, distinct id, cookie id, "
    "session id, user session, session, visit id",
    "kind": "kind, event type, event name, event, action, interaction type, behavior type, interaction, "
    "feedback type, action type, activity type",
    "time": "time, timestamp, event timestamp, event time, datetime, order date, invoice date, "
    "order created at, created at, date created gmt, date created, ordered at, purchase date, "
    "transaction date, sale date, processed at, paid at, ts, date",
    "clock": "time, order time",
    "order": "order, order id, order number, order no, order name, invoice no, invoice, invoice id, "
    "invoice number, transaction id, transaction, basket id, receipt id, increment id, amazon order id, "
    "bill no, receipt no, order ref, order reference, order increment id",
    "value": "line total, line item revenue, order line total, item total, item revenue, row total, "
    "sales value, product total price, net sales, value",
    "price": "line price, lineitem price, unit price, item price, item cost, product price, "
    "product unit price, price",
    "amount": "amount, revenue, sales, total",
    "quantity": "line quantity, lineitem quantity, quantity refund, quantity, qty, item quantity, "
    "product qty, quantity purchased, quantity ordered, qty ordered",
    "id": "event id, message id, insert id",
    "title": "line name, line item name, line title, lineitem name, item name, product name, product title, "
    "item title, title, description, item description, name, item",
    "category": "line item category, item category, product category, category",
    "status": _STATUSES,
    "further status": f"{_STATUSES}, state, order state, fulfillment status",
    "line status": "lineitem fulfillment status, line status, line item status, item status, return status",
    "cancelled": "cancelled at, canceled at, cancelled, canceled, is cancelled, is canceled, refunded, "
    "is refunded",
    "returned": "returned, is returned, returned at",
    "refunded quantity": "qty refunded, quantity refunded, refunded quantity, refunded qty, qty returned, "
    "quantity returned, returned quantity",
    "refunded": "refunded amount, refund amount, amount refunded, order refund amount, total refunded",
    "rating": "rating, stars, star rating, user rating, review rating, book rating, overall",
    "clicked": "click, clicked, is click, is clicked, clicks, reward, liked",
    "purchased": "purchase, purchased, bought, conversion, converted",
    "shown": "impression, impressions, impression list",
    "position": "position, line item list index, item list index, slot",
}
_KEYS = {role: [name_key(name) for name in names.split(",")] for role, names in _USUAL_NAMES.items()}
_GROUP_PREFIX = re.compile(r"^(properties|ecommerce)\.")

_LIKE_KIND = re.compile("type|kind|act|event|behavio|feedback")
_ROWS_TRIED = 1000
_MOST_CONTEXT_COLUMNS, _MOST_CONTEXT_VALUES = 20, 50


@dataclass(frozen=True, kw_only=True)
class EventColumns:
    """Names of the columns of a table of events. Those left out are recognised by their usual names.

    `time_format` is a strftime pattern. `context` describes the visitor to whom an impression was shown.
    """

    item: str | None = None
    user: str | None = None
    kind: str | None = None
    time: str | None = None
    order: str | None = None
    value: str | None = None
    title: str | None = None
    category: str | None = None
    rating: str | None = None
    time_format: str | None = None
    context: Sequence[str] | None = None
    ignore: Sequence[str] = ()

    def ignores(self, column: str) -> bool:
        return name_key(column) in map(name_key, as_names(self.ignore))


def find_roles(sample: pl.DataFrame, given: EventColumns, catalog: Catalog | None) -> dict[str, str]:
    """The column of each role that the table has."""
    roles = {
        role: named_column(sample.columns, name, "--event-kind" if role == "kind" else f"--{role}")
        for role in _USUAL_NAMES
        if (name := getattr(given, role, None))
    }
    free = {
        _key(column.name): column
        for column in reversed(sample.get_columns())
        if column.name not in roles.values()
        and not given.ignores(column.name)
        and column.null_count() < len(column)
    }
    for role, keys in _keys_for(list(free), catalog).items():
        found = {key: free[key] for key in keys if key in free and _fits(role, free[key])}
        if role == "item" and catalog is not None:
            found = dict(sorted(found.items(), key=lambda pair: -_known_share(pair[1], catalog)))
        if found and role not in roles:
            roles[role] = free.pop(next(iter(found))).name
    dated = [column.name for column in free.values() if _has_dates(column)]
    if "time" not in roles and len(dated) == 1:
        roles["time"] = dated[0]
    if "kind" not in roles and (kinds := next(filter(_has_kinds, free.values()), None)) is not None:
        roles["kind"] = kinds.name
    return _settled(roles, sample)


def usual_role(column: str) -> str | None:
    """The role that a column of this name would play."""
    return next((role for role, keys in _KEYS.items() if _key(column) in keys), None)


def names_people(column: str) -> bool:
    """Whether a column or field of this name holds the ids of users or visitors."""
    return any(usual_role(name) in ("user", "visitor") for name in (column, column.rpartition(".")[2]))


def find_context(sample: pl.DataFrame, given: EventColumns, roles: dict[str, str]) -> list[str]:
    """The columns that describe the visitor: those with a few values, which the item does not settle."""
    if given.context is not None:
        return [named_column(sample.columns, name, "--context") for name in as_names(given.context)]
    items = sample[roles["item"]].n_unique()
    return [
        column.name
        for column in sample
        if column.name not in roles.values()
        and not given.ignores(column.name)
        and not names_people(column.name)
        and not column.dtype.is_nested()
        and column.n_unique() <= _MOST_CONTEXT_VALUES
        and not uselessness(column)
        and sample.select(roles["item"], column.name).n_unique() > items
    ][:_MOST_CONTEXT_COLUMNS]


def _keys_for(present: list[str], catalog: Catalog | None) -> dict[str, list[str]]:
    """Names such as `id` mean different things in different exports."""
    keys = {role: list(names) for role, names in _KEYS.items()}
    if catalog is not None:
        ids = [name_key(role.column) for role in catalog.roles if role.role == "id"]
        keys["item"] += [key for key in ids if key not in ("id", "name")]
    if "amazonorderid" in present:
        keys["value"] += ["itemprice"]  # which Amazon gives for the whole line
    has_kinds = any(key in present for key in keys["kind"])
    if any(key.startswith("line") for key in present) and not has_kinds:
        keys["order"] += ["name", "number", "id"]
    elif not any(key in present for key in keys["item"] + keys["title"]):
        keys["item"] += ["id"]
    elif has_kinds or "item" in present:
        keys["id"] += ["id"]
    return keys


def _settled(roles: dict[str, str], sample: pl.DataFrame) -> dict[str, str]:
    """Without the roles that others make needless, or that mean nothing in this sort of table."""
    if "item" not in roles and "title" not in roles:
        raise BandwoodError(f"There is no column of items. Name one of {listed(sample.columns)} with --item.")
    roles.setdefault("item", roles.get("title", ""))
    needless = [] if "time" in roles and _has_only_days(sample[roles["time"]]) else ["clock"]
    if any(name.startswith(LINE) for name in sample.columns):
        # Beside nested lines, any other total is that of the whole order.
        needless += [role for role in ("value", "amount") if not roles.get(role, LINE).startswith(LINE)]
    if "kind" in roles and "order" not in roles:
        needless += CALLING_OFF
    if "value" in roles or "price" in roles:
        needless += ["amount"]
    if "kind" in roles or "order" in roles:
        needless += ["rating", "clicked", "purchased"]
    if "kind" not in roles and "shown" not in roles:
        needless += ["position"]
    return {role: column for role, column in roles.items() if role not in needless}


def _fits(role: str, cells: pl.Series) -> bool:
    if role == "shown":
        return cells.dtype.is_nested() or (cells.dtype == pl.String and cells.str.contains(r"[|,]").any())
    if role in ("further status", "line status"):  # a `state` may as well be Ohio
        return cells.dtype == pl.String and cells.str.contains(IS_CANCELLED).any()
    if role == "clock" or has_clocks(cells):
        return role != "time" and has_clocks(cells)
    if role == "time" and cells.dtype == pl.String and cells.name != "time":
        return cells.str.contains(r"\d").any()  # unlike a label such as `Weekend`
    return not cells.dtype.is_nested()


def _has_only_days(times: pl.Series) -> bool:
    has_hours = mostly(times, r"\d:\d\d|^\d{10}") and not mostly(times, "00:00:00")
    return "date" in name_key(times.name) and not has_hours


def _has_kinds(cells: pl.Series) -> bool:
    """Whether a column with a name such as `type` mostly holds words such as `view` and `purchase`."""
    if cells.dtype != pl.String or not _LIKE_KIND.search(_key(cells.name)):
        return False
    words = cells.head(_ROWS_TRIED).drop_nulls()
    return 2 * sum(usual_kind(word) in KINDS for word in words) > len(words)


def _has_dates(cells: pl.Series) -> bool:
    if cells.dtype == pl.String or cells.dtype.is_numeric():
        since_1970 = r"|^1\d{9}(\d{3})*(\.\d+)?$" if "time" in _key(cells.name) else ""
        texts = cells.head(_ROWS_TRIED).cast(pl.String)
        return not cells.has_nulls() and texts.str.contains(r"^(199|20\d)\d-\d\d-\d\d" + since_1970).all()
    return cells.dtype in (pl.Datetime, pl.Date)


def _known_share(cells: pl.Series, catalog: Catalog) -> float:
    ids = as_ids(cells.gather_every(len(cells) // _ROWS_TRIED + 1)).fill_null("")
    return float((catalog.find_all(ids.to_list()) != NO_NODE).mean())


def _key(column: str) -> str:
    return name_key(_GROUP_PREFIX.sub("", column).replace("#", " no"))
