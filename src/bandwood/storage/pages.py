"""Long lists of records, packed a page at a time so that other threads get their turn."""

import zlib
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

import msgspec

Record = TypeVar("Record")
PAGE = 1024  # records


def to_pages(records: Iterable[Any]) -> list[bytes]:
    records, pages = iter(records), []
    while page := list(islice(records, PAGE)):
        pages.append(zlib.compress(msgspec.msgpack.encode(page), 1))
    return pages


def from_pages(pages: list[bytes], kind: type[Record]) -> Iterator[Record]:
    decoder = msgspec.msgpack.Decoder(list[kind])  # type: ignore[valid-type]
    return (record for page in pages for record in decoder.decode(zlib.decompress(page)))
