"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
import polars as pl

from bandwood.errors import BandwoodError
from bandwood.tables.columns import listed, name_key
from bandwood.tables.frames import from_records
from bandwood.tables.limits import MAX_DOCUMENT_CHARACTERS, MAX_NESTING, too_deep
from bandwood.tables.text import Text

_BATCH_ROWS = 50_000
_ID_KEYS = ("id", "sku", "itemid", "productid", "handle")
_CONNECTION = {"edges", "nodes", "pageInfo", "totalCount", "__typename"}

# No JSON text can hold a line break, so such a line is never part of a value.
_COMMENT_LINE = re.compile(r"^[ \t]*(//|#|```).*", re.MULTILINE)


def is_json(head: str) -> bool:
    return re.match(r'\s*(\{\s*["\'}]|\[\s*[\[\]{"])', _without_comments(head)) is not None


def json_frames(text: Text) -> Iterator[pl.DataFrame]:
    one_object_a_line = re.match(r"\s*\{.*\}[ \t]*\n\s*\{", _without_comments(text.head))
    for records in _line_records(text) if one_object_a_line else [_document_records(text)]:
        if not all(isinstance(record, dict) for record in records):
            raise BandwoodError('Each row must be a JSON object, such as {"id": "p1"}.')
        for start in range(0, len(records), _BATCH_ROWS):
            frame = from_records(records[start : start + _BATCH_ROWS])
            if "__parentId" in frame.columns:
                raise BandwoodError(
                    "This is a Shopify bulk export, whose variants and order lines stand apart from what "
                    "they belong to. Use the CSV export, or the JSON of a query."
                )
            yield frame.with_columns(pl.col(pl.String).str.strip_chars())


def decode_json(text: str, first_line: int = 1) -> Any:
    try:
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(text)
        # Slower, but it takes the NaN that Python writes, and says where a fault is.
        return json.loads(text)
    except RecursionError:
        raise too_deep() from None
    except json.JSONDecodeError as error:
        place = f"Line {first_line + error.lineno - 1}, column {error.colno}"
        raise BandwoodError(f"{place} is not valid JSON ({error.msg}). Correct it.") from None
    except ValueError:
        raise BandwoodError("A number has thousands of digits. Put it in quotes.") from None


def _without_comments(text: str) -> str:
    return _COMMENT_LINE.sub("", text)


def _line_records(text: Text) -> Iterator[list[Any]]:
    number = 1
    for block in text.blocks():
        lines = (block + text.line()).split("\n")
        yield [
            decode_json(line, at)
            for at, line in enumerate(lines, number)
            if line.strip() and not _COMMENT_LINE.match(line)
        ]
        number += len(lines) - 1


def _document_records(text: Text) -> list[Any]:
    blocks, length = [], 0
    for block in text.blocks():
        blocks.append(block)
        length += len(block)
        if length > MAX_DOCUMENT_CHARACTERS:
            raise BandwoodError(f"The JSON is over {MAX_DOCUMENT_CHARACTERS:,} characters. Use JSON Lines.")
    whole = _without_comments("".join(blocks))
    document = decode_json(whole)
    if '"edges"' in whole or '"nodes"' in whole:
        document = _without_connections(document, 0)
    return document if isinstance(document, list) else _records_in(document)


def _without_connections(value: Any, depth: int) -> Any:
    """GraphQL wraps each list as {"edges": [{"node": ...}]} or {"nodes": [...]}."""
    if depth > 2 * MAX_NESTING:
        raise too_deep()
    if isinstance(value, dict) and value.keys() <= _CONNECTION:
        match value:
            case {"nodes": list(nodes)}:
                value = nodes
            case {"edges": list(edges)} if all(isinstance(edge, dict) and "node" in edge for edge in edges):
                value = [edge["node"] for edge in edges]
    if isinstance(value, dict):
        return {key: _without_connections(each, depth + 1) for key, each in value.items()}
    return [_without_connections(each, depth + 1) for each in value] if isinstance(value, list) else value


def _records_in(document: dict[str, Any]) -> list[Any]:
    """An object is one row, an envelope such as {"products": [...]}, columns, or rows by id."""
    if any(name_key(key) in _ID_KEYS and isinstance(value, str | int) for key, value in document.items()):
        return [document]
    tables = {key: rows for key, rows in document.items() if _is_table(rows)}
    if len(tables) > 1:
        raise BandwoodError(f"The JSON holds several tables ({listed(list(tables))}). Keep one.")
    if tables:
        return list(*tables.values())
    if isinstance(document.get("data"), dict):
        return _records_in(document["data"])
    values = list(document.values())
    if all(isinstance(column, dict) and all(map(str.isdigit, column)) for column in values):
        values = [list(column.values()) for column in values]  # as pandas writes a frame
    if all(isinstance(column, list) and len(column) == len(values[0]) for column in values):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if all(isinstance(row, dict) for row in values):
        return [{"id": key, **row} for key, row in document.items()]
    return [document]


def _is_table(value: Any) -> bool:
    return bool(value) and isinstance(value, list) and isinstance(value[0], dict)
