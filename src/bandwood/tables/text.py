"""A file's text, in blocks of whole lines."""

import io
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from typing import IO

import chardet

from bandwood.errors import BandwoodError
from bandwood.tables.limits import MAX_ROW_CHARACTERS

_BLOCK = 1 << 22


class Text:
    """`head` is the first block. Blocks and single lines can be taken in turn."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream
        self.head = self._block().removeprefix("\ufeff")
        if not self.head.strip():
            raise BandwoodError("The file is empty. Export it again.")

    def blocks(self) -> Iterator[str]:
        yield self.head
        yield from iter(self._block, "")

    def line(self) -> str:
        line = self._stream.readline(MAX_ROW_CHARACTERS)
        if len(line) == MAX_ROW_CHARACTERS:
            raise BandwoodError(f"A row is longer than {MAX_ROW_CHARACTERS:,} characters. Shorten it.")
        return _tidy(line)

    def _block(self) -> str:
        return _tidy(self._stream.read(_BLOCK))


def _tidy(text: str) -> str:
    """Without the differences that nobody can see: split accents, no-break spaces, and padding."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\0", "")


@contextmanager
def open_text(file: IO[bytes]) -> Iterator[Text]:
    guess = chardet.detect(
        _accented_lines(file), encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True
    )
    if guess["encoding"] is None:
        raise BandwoodError("This is not a table. Give CSV, TSV, .xlsx, Parquet, JSON or an XML feed.")
    file.seek(0)
    with io.TextIOWrapper(file, guess["encoding"]) as stream:
        yield Text(stream)


def _accented_lines(file: IO[bytes]) -> bytes:
    """The first lines that are not plain ASCII, wherever they are: only they show the encoding."""
    blocks = takewhile(_has_lines, iter(partial(file.read, _BLOCK), b""))
    block = next((block + file.read(_BLOCK) for block in blocks if not block.isascii()), b"")
    lines = block.splitlines(keepends=True)
    return b"".join(line for line in lines if not line.isascii() or line.startswith(b"<?xml"))


def _has_lines(block: bytes) -> bool:
    """Past an endless row there is no need to look: it will be refused."""
    return b"\n" in block or b"\r" in block or not block.isascii()
