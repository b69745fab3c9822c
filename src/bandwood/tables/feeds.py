"""XML feeds: Google Merchant, RSS and Atom. Each item is a row, and each of its elements a column."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice
from typing import cast
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

import polars as pl

from bandwood.errors import BandwoodError
from bandwood.tables.frames import from_records, stacked
from bandwood.tables.limits import MAX_NESTING, too_deep
from bandwood.tables.text import Text

_ROW_TAGS = {"item", "entry", "product"}
_MERCHANT_NAMESPACE = "base.google.com/ns/"
# Atom and Media RSS keep these values in attributes, as in <link href="..."/>.
_VALUE_ATTRIBUTES = ("href", "url", "term")
_NEXT = "\x1f"  # between the values of a repeated element; XML cannot hold it
_BATCH_ROWS = 20_000


def is_feed(head: str) -> bool:
    return re.match(r"\s*<([?!]|[^<>]+>\s*<)", head) is not None


def feed_frame(text: Text) -> pl.DataFrame:
    """An element that some item repeats gives a column of lists; the others give text."""
    records, frames = map(_record, _items(text)), []
    try:
        while batch := list(islice(records, _BATCH_ROWS)):
            frames.append(from_records(batch))
    except ParseError as error:
        raise BandwoodError(f"This is not valid XML ({error}). Export it again.") from None
    if not frames:
        raise BandwoodError("The XML has no <item> or <entry>. Give a Google Merchant, RSS or Atom feed.")
    table = stacked(frames)
    return table.with_columns(column.str.split(_NEXT) for column in table if column.str.contains(_NEXT).any())


def _items(text: Text) -> Iterator[Element]:
    parser: XMLPullParser[Element] = XMLPullParser(["start", "end"])
    depth = 0  # of items within items, as in a bundle
    for block in chain([text.head.lstrip()], islice(text.blocks(), 1, None)):
        parser.feed(block)
        for event, element in cast(Iterator[tuple[str, Element]], parser.read_events()):
            if _name(element).lower() in _ROW_TAGS:
                depth += 1 if event == "start" else -1
                if not depth:
                    yield element
                    element.clear()
    parser.close()


def _record(item: Element) -> dict[str, str]:
    """Where both are given, <g:id> counts and not <id>, and <title> and not <media:title>."""
    merchant, own, others = (defaultdict[str, list[str]](list) for _ in range(3))
    namespace = item.tag.rpartition("}")[0]
    for element in item:
        space = element.tag.rpartition("}")[0]
        cells = merchant if _MERCHANT_NAMESPACE in space else own if space == namespace else others
        for name, value in _values(element, _name(element), 1):
            cells[name].append(value)
    record = {**others, **own, **merchant}
    if "category" in record:  # several are so many categories, and not one path
        record["categories"] = record.pop("category")
    if "id" not in record and (key := record.pop("guid", None) or item.get("id") or record.get("link")):
        record["id"] = [key] if isinstance(key, str) else key[:1]
    return {name: _NEXT.join(values) for name, values in record.items()}


def _values(element: Element, name: str, depth: int) -> Iterator[tuple[str, str]]:
    if depth > MAX_NESTING:
        raise too_deep()
    if len(element) and element.get("type") != "xhtml" and not (element.text or "").strip():
        for child in element:
            yield from _values(child, f"{name}.{_name(child)}", depth + 1)
    elif element.get("rel", "alternate") == "alternate":
        values = ["".join(element.itertext()).strip(), *map(element.get, _VALUE_ATTRIBUTES)]
        if value := next(filter(None, values), None):
            yield name, value


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]
