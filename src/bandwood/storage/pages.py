"""Long lists of records, packed a page at a time so that other threads get their turn."""

import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeAlias, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

Record = TypeVar("Record")
Page: TypeAlias = NDArray[np.uint8]
PAGE = 1024  # records


class Pages:
    """Packs its parts' records only when it is written, so those must not change."""

    def __init__(self, *parts: Iterable[Any]) -> None:
        self._parts = parts

    def __iter__(self) -> Iterator[Page]:
        records = chain(*self._parts)
        # Records that are encoded already come as bytes.
        while page := [msgspec.Raw(each) if type(each) is bytes else each for each in islice(records, PAGE)]:
            yield np.frombuffer(zlib.compress(msgspec.msgpack.encode(page), 1), np.uint8)


def from_pages(pages: Iterable[Page], kind: type[Record]) -> Iterator[Record]:
    decoder = msgspec.msgpack.Decoder(list[kind])  # type: ignore[valid-type]
    return (record for page in pages for record in decoder.decode(zlib.decompress(page.data)))
