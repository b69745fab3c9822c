"""CSV and its relatives, as frames of text."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, pairwise

import polars as pl

from bandwood.errors import BandwoodError
from bandwood.tables.frames import distinct_names
from bandwood.tables.layout import Layout, find_layout
from bandwood.tables.limits import MAX_ROW_CHARACTERS
from bandwood.tables.text import Text

OVERFLOW = "(cells past the header)"
_CELL_END, _ROW_END = "\x1f", "\x1e"
_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)


def delimited_frames(text: Text, keep_overflow: bool) -> Iterator[pl.DataFrame]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    layout = find_layout(text.head)
    frames = (frame for frame in _block_frames(text, layout) if frame.height)
    first = next(frames, None)
    if first is None:
        yield pl.DataFrame(schema=dict.fromkeys(distinct_names(layout.header), pl.String))
        return
    rows = 0
    for frame, following in pairwise(chain([first], frames, [None])):
        assert frame is not None
        frame = _without_footer(frame) if following is None else frame
        yield frame if keep_overflow else _refusing_overflow(frame, rows)
        rows += frame.height


def _block_frames(text: Text, layout: Layout) -> Iterator[pl.DataFrame]:
    lines_before, skipped = 0, layout.lines_before_data
    for block in text.blocks():
        body = "".join((block + text.line()).split("\n", skipped)[skipped:])
        lines_before, skipped = lines_before + skipped, 0
        if '"' in body:
            lines = list(io.StringIO(body.replace(_CELL_END, " ").replace(_ROW_END, " ")))
            rows = map(_CELL_END.join, _quoted_rows(lines, text, layout, lines_before))
            yield _parse(_ROW_END.join(rows), layout.header, _CELL_END, _ROW_END)
            lines_before += len(lines)
        else:
            yield _parse(body, layout.header, layout.separator, "\n")
            lines_before += body.count("\n")


def _quoted_rows(lines: list[str], text: Text, layout: Layout, lines_before: int) -> Iterator[list[str]]:
    """The cells of each row. A row that runs past the last of `lines` appends its further lines to them.

    Polars and DuckDB misread quotes as people type them (`12" pan`, `"Big" mug`); the csv module does not.
    """

    def lines_from(start: int) -> Iterator[str]:
        yield from map(lines.__getitem__, range(start, len(lines)))
        for line in iter(text.line, ""):
            lines.append(line)
            yield line

    start = 0
    while start < len(lines):
        first = start
        reader = csv.reader(lines_from(first), delimiter=layout.separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                end = first + reader.line_num
                is_odd = end - start > 1 or len(cells) < len(layout.header)
                if is_odd and _are_rows(lines[start:end], layout):
                    break
                yield cells
                if (start := end) == len(lines):
                    return
        except csv.Error:
            pass
        yield _badly_quoted_row(lines[start], layout, lines_before + start + 1)
        start += 1


def _are_rows(lines: list[str], layout: Layout) -> bool:
    """Whether a stray quote and an inch mark have made one row of lines that are each a whole row."""
    whole = sum(line.count(layout.separator) + 1 == len(layout.header) > 1 for line in lines)
    if layout.separator == "\t":
        return 2 * whole > len(lines)
    # A quoted text may well hold commas, so it takes more to doubt it.
    return whole == len(lines) > 1 and len(layout.header) > 2 and bool(re.search(r'\d"', lines[-1]))


def _badly_quoted_row(line: str, layout: Layout, number: int) -> list[str]:
    as_written = line.split(layout.separator)
    # Many programs never quote in TSV, so there a quote may be part of the text.
    if layout.separator == "\t" and len(as_written) == len(layout.header):
        return as_written
    cells = next(csv.reader([line], delimiter=layout.separator, skipinitialspace=True))
    if line.count('"') % 2 == 0 and not cells[-1].endswith("\n"):
        return cells
    raise BandwoodError(f"A quote opened on line {number} is never closed. Close or remove it.")


def _parse(body: str, header: list[str], separator: str, row_end: str) -> pl.DataFrame:
    names = distinct_names(header)
    # A first row of full width keeps Polars from judging the width by a short one.
    frame = pl.read_csv(
        (separator * len(names) + row_end + body).encode(),
        has_header=False,
        schema=dict.fromkeys([*names, OVERFLOW], pl.String),
        separator=separator,
        eol_char=row_end,
        quote_char=None,
        truncate_ragged_lines=True,
    )
    cells = pl.all().str.strip_chars()
    frame = frame.select(pl.when(cells != "").then(cells).name.keep())
    blank = pl.all_horizontal(pl.all().is_null())
    # Files joined end to end repeat their header.
    repeats = (pl.nth(index).eq_missing(name) for index, name in enumerate(header) if name)
    return frame.filter(~blank, ~pl.all_horizontal(repeats))


def _without_footer(frame: pl.DataFrame) -> pl.DataFrame:
    """Without a last row of totals, or a remark such as "(12 rows)" where the other rows have an id."""
    label, *others = filter(None, frame.row(-1))
    if len(frame.drop(OVERFLOW).columns) == 1 or frame.height == 1:
        return frame
    is_total = _TOTAL.fullmatch(label) and not any(map(_has_letters, others))
    is_sentence = " " in label and not frame.to_series().head(-1).str.contains(r"\pL.* ").any()
    is_remark = not others and (is_sentence or label == "```")
    return frame.head(-1) if is_total or is_remark else frame


def _has_letters(cell: str) -> bool:
    return any(map(str.isalpha, cell))


def _refusing_overflow(frame: pl.DataFrame, rows_before: int) -> pl.DataFrame:
    long_rows = frame[OVERFLOW].is_not_null().arg_true()
    if len(long_rows):
        raise BandwoodError(
            f"Row {rows_before + long_rows[0] + 1} has more cells than the header has names. "
            "Put quotes around values that hold the separator."
        )
    return frame.drop(OVERFLOW)
