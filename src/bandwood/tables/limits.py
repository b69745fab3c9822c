"""Limits on input, well above real use. Past them, reading stops at once."""

from bandwood.errors import BandwoodError

MAX_COLUMNS = 10_000
MAX_NESTING = 16
MAX_ROW_CHARACTERS = 16_000_000
# These two bound what is held in memory at once: a catalog, or a JSON document. Logs are streamed.
MAX_TABLE_ROWS = 20_000_000
MAX_DOCUMENT_CHARACTERS = 1_000_000_000
MAX_UNPACKED_BYTES = 1_000_000_000  # of a workbook


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise BandwoodError(f"There are more than {MAX_COLUMNS:,} columns. Keep those that matter.")


def too_deep() -> BandwoodError:
    return BandwoodError(f"Values are nested more than {MAX_NESTING} levels deep. Flatten them.")
