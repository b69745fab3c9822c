"""Excel workbooks. A sheet is written out as CSV, so that it is read as any other file."""

import csv
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from itertools import islice
from typing import IO, Any

from bandwood.errors import BandwoodError
from bandwood.tables.limits import MAX_UNPACKED_BYTES


def write_sheet(workbook: IO[bytes], output: IO[str]) -> None:
    """Write the first visible sheet that holds a table; a sheet of notes has one column."""
    import openpyxl  # slow to import, and seldom needed

    with zipfile.ZipFile(workbook) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise BandwoodError("This is a zip archive or a spreadsheet other than .xlsx. Give .xlsx or CSV.")
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise BandwoodError(f"The workbook unpacks to over {MAX_UNPACKED_BYTES:,} bytes. Save it as CSV.")
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            book = openpyxl.load_workbook(workbook, read_only=True, data_only=True)
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            rows = _rows(next(filter(_is_table, sheets), sheets[0]))
            csv.writer(output, delimiter="\t", lineterminator="\n").writerows(rows)
    except (KeyError, IndexError, TypeError, ValueError, SyntaxError) as error:
        raise zipfile.BadZipFile(error) from None


def _is_table(sheet: Any) -> bool:
    return sum(sum(map(bool, row)) > 1 for row in islice(_rows(sheet), 100)) > 1


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs state them wrongly
    return filter(any, (list(map(_text, row)) for row in sheet.iter_rows()))


def _text(cell: Any) -> str:
    value = cell.value
    if type(value) is int and not cell.number_format.strip("0"):
        return str(value).zfill(len(cell.number_format))  # a code that the sheet shows as 00042
    if isinstance(value, float):
        # A spreadsheet has 15 digits, and no difference between 7 and 7.0.
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e15 else f"{value:.15G}"
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return "" if value is None else str(value)
