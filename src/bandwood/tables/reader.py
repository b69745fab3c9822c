"""Choose how to read a source. Files are told apart by their content, whatever they are named."""

import gzip
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias, cast

import polars as pl

from bandwood.errors import BandwoodError
from bandwood.tables.delimited import delimited_frames
from bandwood.tables.documents import is_json, json_frames
from bandwood.tables.feeds import feed_frame, is_feed
from bandwood.tables.forks import require_polars
from bandwood.tables.frames import from_pandas, from_records, plain, stacked
from bandwood.tables.limits import MAX_TABLE_ROWS
from bandwood.tables.text import Text, open_text
from bandwood.tables.workbooks import write_sheet

# A path, a pandas or Polars frame, or a list of dicts.
Source: TypeAlias = Any

BATCH_ROWS = 100_000
_BATCH_CELLS = 4_000_000
_NOT_TABLES = {
    b"\xd0\xcf\x11\xe0": "an old or a password-protected Excel workbook",
    b"\x28\xb5\x2f\xfd": "compressed, but not with gzip",
    b"\xfd7zXZ": "compressed, but not with gzip",
    b"BZh91AY": "compressed, but not with gzip",
    b"%PDF": "a PDF document",
    b"SQLite format": "a database",
}


def read_table(source: Source) -> pl.DataFrame:
    """All rows. Delimited text stays text, empty cells are null, and nested objects give `a.b` columns."""
    frames, rows = [], 0
    for frame in _frames(source, keep_overflow=False):
        frames.append(frame)
        rows += frame.height
        if rows > MAX_TABLE_ROWS:
            raise BandwoodError(f"The table has more than {MAX_TABLE_ROWS:,} rows. Keep those that matter.")
    return stacked(frames)


def read_batches(
    source: Source, *, rows: int = BATCH_ROWS, keep_overflow: bool = False
) -> Iterator[pl.DataFrame]:
    """The same rows in pieces, in bounded memory. Pieces of a JSON file may differ in their columns.

    A row with more cells than the header raises, unless `keep_overflow` asks for them in a column `OVERFLOW`.
    """
    for frame in _frames(source, keep_overflow=keep_overflow):
        yield from frame.iter_slices(rows)


def path_of(source: Source) -> Path | None:
    return Path(source) if isinstance(source, str | os.PathLike) else None


@contextmanager
def naming(source: Source) -> Iterator[None]:
    """Start the message of an error with the file's name, if the source is a file."""
    try:
        yield
    except BandwoodError as error:
        raise type(error)(f"{source}: {error}" if path_of(source) else error) from None


def _frames(source: Source, *, keep_overflow: bool) -> Iterator[pl.DataFrame]:
    require_polars()
    if path := path_of(source):
        yield from _named_file_frames(path.expanduser(), keep_overflow)
    elif isinstance(source, pl.DataFrame):
        yield plain(source)
    elif isinstance(source, pl.LazyFrame):
        rows = min(BATCH_ROWS, _BATCH_CELLS // max(1, len(source.collect_schema())))
        yield plain(source.clear().collect())
        yield from map(plain, source.collect_batches(chunk_size=rows))
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        yield plain(from_pandas(source))
    elif isinstance(source, list | tuple) and all(isinstance(row, Mapping) for row in source):
        yield from_records(source)
    else:
        raise BandwoodError(
            f"Cannot read a table from this {type(source).__name__}. "
            "Give a file's path, a pandas or Polars frame, or a list of dicts."
        )


def _named_file_frames(path: Path, keep_overflow: bool) -> Iterator[pl.DataFrame]:
    try:
        with naming(path), path.open("rb") as opened, _seekable(opened) as file:
            yield from _file_frames(file, keep_overflow)
    except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]
        raise BandwoodError(f"{path} is damaged or cut short ({cause}). Export it again.") from None
    except OSError as error:
        raise BandwoodError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from None
    except UnicodeError:
        raise BandwoodError(f"{path} is not text in one encoding. Save it as UTF-8.") from None


def _seekable(file: IO[bytes]) -> IO[bytes]:
    """The file itself, or a copy of a pipe."""
    if file.seekable():
        return file
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    shutil.copyfileobj(file, copy)
    copy.seek(0)
    return copy


def _file_frames(file: IO[bytes], keep_overflow: bool) -> Iterator[pl.DataFrame]:
    start = file.read(16)
    file.seek(0)
    for signature, kind in _NOT_TABLES.items():
        if start.startswith(signature):
            raise BandwoodError(f"This is {kind}. Save the table as CSV, .xlsx, Parquet or JSON.")
    if start.startswith(b"\x1f\x8b") and not isinstance(file, gzip.GzipFile):
        yield from _file_frames(cast(IO[bytes], gzip.GzipFile(fileobj=file)), keep_overflow)
    elif start.startswith(b"PAR1"):
        parquet = file.read() if isinstance(file, gzip.GzipFile) else file
        yield from _frames(pl.scan_parquet(parquet), keep_overflow=False)
    elif start.startswith(b"PK\x03\x04"):
        with tempfile.TemporaryFile("w+", encoding="utf-8") as sheet:
            write_sheet(file, sheet)
            sheet.seek(0)
            yield from delimited_frames(Text(sheet), keep_overflow)
    else:
        with open_text(file) as text:
            if is_feed(text.head):
                yield feed_frame(text)
            else:
                yield from json_frames(text) if is_json(text.head) else delimited_frames(text, keep_overflow)
