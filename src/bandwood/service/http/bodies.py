"""From the bytes of a request to a typed message, within limits."""

import asyncio
import gzip
import io
import json
import tempfile
import zlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from bandwood.errors import BandwoodError
from bandwood.service.http.access import Refused

Message = TypeVar("Message")

MEGABYTE = 2**20
FILE_LIMIT = 256 * MEGABYTE
# Bodies of these types go to the reader of tables, which tells the format by the content.
FILE_TYPES = (
    "text/csv",
    "text/tab-separated-values",
    "text/xml",
    "application/xml",
    "application/rss+xml",
    "application/atom+xml",
    "application/x-ndjson",
    "application/gzip",
    "application/vnd.apache.parquet",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
)
GZIP_SIGNATURE = b"\x1f\x8b"


async def read(receive: Callable[[], Awaitable[Any]], headers: dict[bytes, bytes], limit: int) -> bytes:
    """The body, which may take up `limit` bytes both as it was sent and once it is decompressed."""
    encoding = headers.get(b"content-encoding", b"identity").lower()
    if encoding not in (b"identity", b"gzip", b"x-gzip"):
        raise Refused(415, f"The Content-Encoding {encoding[:40].decode('latin-1')!r} is not read; use gzip.")
    _check_size(int(headers.get(b"content-length", 0)), limit)
    parts, size, more = [], 0, True
    while more:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise Refused(400, "The connection closed before the end of the body.")
        parts.append(message["body"])
        size, more = size + len(parts[-1]), message["more_body"]
        _check_size(size, limit)
    data = b"".join(parts)
    if encoding != b"identity" or data.startswith(GZIP_SIGNATURE):
        data = await asyncio.to_thread(_decompress, data, limit + 1)
        _check_size(len(data), limit)
    return data


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Refused(413, f"The body is over this route's limit of {limit // MEGABYTE} MiB; send less.")


def _decompress(data: bytes, most: int) -> bytes:
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(data)).read(most)
    except (OSError, EOFError, zlib.error) as error:
        raise Refused(400, f"The body is not valid gzip: {error}.") from None


def as_file(data: bytes, reader: Callable[[Path], Message]) -> Message:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "body")
        path.write_bytes(data)
        try:
            return reader(path)
        except BandwoodError as error:
            raise BandwoodError(str(error).replace(str(path), "The body")) from None


def decode(data: bytes, kind: type[Message]) -> Message:
    try:
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(data, type=kind)
        # Python's clients write NaN and Infinity, though JSON has neither. NaN is a missing value, and
        # infinity is refused later, by the name of its field.
        body = json.loads(data)
        msgspec.json.decode(msgspec.json.encode(body))  # refuses what the log could not write or read back
        return msgspec.convert(body, kind)
    except RecursionError:
        raise BandwoodError("The body is nested too deeply; flatten it.") from None
    except (ValueError, msgspec.DecodeError) as error:
        raise BandwoodError(f"The body is not valid: {str(error)[:300]}. See /openapi.json.") from None
