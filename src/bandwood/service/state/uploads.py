"""A table of items goes into the log as pieces of a Parquet file, and then an edit that names them.

As one record of JSON, a large one would hold up every request while it was written and parsed.
"""

import io
import secrets
from typing import Any, Self, TypeAlias

import polars as pl
from msgspec.structs import replace

from bandwood.catalog import Catalog
from bandwood.errors import BandwoodError
from bandwood.recommender.events import ItemsAdded, ItemsSynced
from bandwood.service.stores.records import Piece, as_row, decoder
from bandwood.storage.schema.replica import StoredUpload
from bandwood.tables import read_table

ItemsGiven: TypeAlias = ItemsAdded | ItemsSynced

PIECE_BYTES = 2**17
MOST_ROWS_INLINE = 500
ABANDONED_SECONDS = 3600


class Uploads:
    """The pieces that the log has given so far."""

    def __init__(self, uploads: dict[str, StoredUpload] | None = None) -> None:
        self._uploads = uploads or {}
        self.prepared: dict[float, Any] = {}  # by the time of their edits: what has been worked out already

    @classmethod
    def of(cls, pieces: list[Piece]) -> Self:
        uploads = cls()
        for piece in pieces:
            uploads.add(piece)
        return uploads

    def add(self, piece: Piece) -> None:
        oldest = piece.time - ABANDONED_SECONDS
        self._uploads = {name: each for name, each in self._uploads.items() if each["time"] > oldest}
        self._uploads.setdefault(piece.upload, {"time": piece.time, "pieces": []})["pieces"].append(
            piece.data
        )

    def items(self, edit: ItemsGiven) -> Any:
        if not isinstance(edit.items, dict):
            return edit.items
        pieces = (
            self._uploads[edit.items["upload"]]["pieces"] if edit.items["upload"] in self._uploads else []
        )
        if len(pieces) != edit.items["pieces"]:
            raise BandwoodError("Some pieces of its table of items are missing.")
        return pl.read_parquet(b"".join(pieces))

    def take(self, edit: ItemsGiven) -> ItemsGiven:
        """The edit with its items, ready to apply."""
        try:
            return replace(edit, items=self.prepared.pop(edit.time, None) or self.items(edit))
        finally:
            if isinstance(edit.items, dict):
                self._uploads.pop(edit.items["upload"], None)

    def state(self) -> dict[str, StoredUpload]:
        return {
            name: {"time": each["time"], "pieces": [*each["pieces"]]} for name, each in self._uploads.items()
        }


def split(edit: ItemsGiven) -> tuple[list[Piece], ItemsGiven]:
    """The records to log for an edit. The last is as every replica will read it."""
    items, pieces = edit.items, []
    if isinstance(items, list) and len(items) > MOST_ROWS_INLINE and all(type(row) is dict for row in items):
        items = read_table(items)
    if isinstance(items, pl.DataFrame):
        items.write_parquet(file := io.BytesIO())
        name, data = secrets.token_hex(8), file.getvalue()
        pieces = [
            Piece(edit.time, name, data[at : at + PIECE_BYTES]) for at in range(0, len(data), PIECE_BYTES)
        ]
        items = {"upload": name, "pieces": len(pieces)}
    logged: Any = decoder.decode(as_row(replace(edit, items=items)).body)
    return pieces, logged


def prepare(edit: ItemsGiven, uploads: Uploads, catalog: Catalog) -> Any:
    """Do the slow part of an edit, or raise what it would. Requests may be chosen meanwhile."""
    is_sync = isinstance(edit, ItemsSynced)
    force = isinstance(edit, ItemsSynced) and edit.force
    return catalog.prepare(uploads.items(edit), whole=is_sync, force=force, now=edit.time)
