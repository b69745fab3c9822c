import gzip
import json
import os
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bandwood import BandwoodError
from bandwood.tables import as_ids, limits, read_batches, read_table, text, typed

CLEAN = 'id,title,price\np1,Käse knife,1234.5\np2,"Pan, 16:9",19.99\n007,Crème brûlée dish,5.25\n'
ROWS = [("p1", "Käse knife", 1234.5), ("p2", "Pan, 16:9", 19.99), ("007", "Crème brûlée dish", 5.25)]
RECORDS = [dict(zip(["id", "title", "price"], row, strict=True)) for row in ROWS]
SEMICOLONS = "id;title;price\np1;Käse knife;1.234,5\np2;Pan, 16:9;19,99\n007;Crème brûlée dish;5,25\n"
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
IDS = ["7", "007", "7.0", "1e3", "NA", "null", "9007199254740993", "a/b", "Käse"]

SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "bars": SEMICOLONS.replace(";", "|"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n  \n,,\n"),
    "title row": "Products, March\n\n" + SEMICOLONS,
    "padded title row": "Products,,\n,,\n" + CLEAN,
    "export details": "Exported,2026-01-01\nShop,Main\n" + CLEAN,
    "sep line": "sep=;\n" + SEMICOLONS,
    "totals": CLEAN + "Total,,1259.74\n",
    "remark below": CLEAN + "Exported on 1 March\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "two files joined": CLEAN.replace("007", "id,title,price\n007"),
    "spaces": CLEAN.replace(",", ", ").replace("Pan,  ", "Pan, ").replace("\n", " \n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "split accents": CLEAN.replace("ä", "a\u0308"),
    "currency": CLEAN.replace("1234.5", '"$1,234.50"').replace(",19", ",$19").replace(",5.", ",$5."),
    "gzip": gzip.compress(CLEAN.encode()),
    "JSON": json.dumps(RECORDS, indent=2),
    "JSON envelope": json.dumps({"count": 3, "data": {"products": RECORDS}}),
    "JSON by id": json.dumps({row[0]: {"title": row[1], "price": row[2]} for row in ROWS}),
    "JSON from pandas": pd.DataFrame(RECORDS).to_json(),
    "JSON with a comment": "// exported today\n" + json.dumps(RECORDS),
    "JSON Lines": LINES,
    "gzipped JSON Lines": gzip.compress(LINES.encode()),
    "Parquet": pd.DataFrame(RECORDS).to_parquet(),
    "gzipped Parquet": gzip.compress(pd.DataFrame(RECORDS).to_parquet()),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "items [1].txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_clean_table(saved, form):
    table = read_table(saved(SAVED[form]))
    assert table.columns == ["id", "title", "price"]
    assert table.with_columns(typed(table["price"])).rows() == ROWS


@pytest.mark.parametrize(
    "source",
    [RECORDS, pl.DataFrame(RECORDS), pl.LazyFrame(RECORDS), pd.DataFrame(RECORDS).set_index("id")],
    ids=["dicts", "Polars", "lazy", "pandas"],
)
def test_frames_and_dicts(source):
    assert read_table(source).rows() == ROWS


def test_awkward_ids_stay_distinct(saved):
    assert as_ids(read_table(saved("id\n" + "\n".join(IDS)))["id"]).to_list() == IDS
    mixed = [{"id": 7}, {"id": "007"}, {"id": 2**70}]
    assert as_ids(read_table(saved(json.dumps(mixed)))["id"]).to_list() == ["7", "007", str(2**70)]
    assert as_ids(read_table(pd.DataFrame({"id": [7, None]}))["id"]).to_list() == ["7", None]


def test_quotes_as_people_type_them(saved):
    table = read_table(saved('id,title\na,12" pan\nb,"Big" mug\nc,"<p>one\n""two""</p>"\nd,=SUM(A1)\n'))
    assert table["title"].to_list() == ['12" pan', "Big mug", '<p>one\n"two"</p>', "=SUM(A1)"]


@pytest.mark.parametrize(
    "titles",
    [
        ['"Best pan', "Hoe", 'Rake 14"', "Fork"],
        ['"Best pan', 'Rake 14" wide', '"Fine fork', "Hoe"],
        ["Hoe", '"Best pan', "Fork"],
    ],
)
@pytest.mark.parametrize("columns", [["id", "title", "price"], ["id", "title"]])
def test_a_stray_quote_in_tsv_is_text(saved, titles, columns):
    table = pl.DataFrame({"id": list("abcd")[: len(titles)], "title": titles, "price": "1"}).select(columns)
    assert read_table(saved(table.write_csv(separator="\t", quote_style="never"))).equals(table)


@pytest.mark.parametrize("columns", [["id", "title", "price"], ["id", "price", "title"]])
def test_a_spreadsheet_quotes_tsv_properly(saved, columns):
    titles = ['"Best" pan', 'Two\nlines, 14"', "<ul>\n\t<li>A tab</li>\n</ul>"]
    table = pl.DataFrame({"id": list("abc"), "title": titles, "price": "1"}).select(columns)
    assert read_table(saved(table.write_csv(separator="\t"))).equals(table)


@pytest.mark.parametrize(("before", "said"), [("", "3"), ("read_table(path)", "get_context('spawn')")])
def test_a_forked_process_reads_or_names_the_cure(saved, before, said):
    program = f"""
import os, signal
from bandwood.tables import read_table
path = {str(saved(CLEAN))!r}
{before}
if os.fork():
    os.wait()
else:
    signal.alarm(20)
    print(read_table(path).height)
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert said in (ended.stderr if before else ended.stdout)


def test_blank_and_repeated_column_names(saved):
    assert read_table(saved(",id,,size,size\n0,a,b,c,d\n")).columns == [
        *("column 1", "id", "column 3", "size", "size (2)")
    ]


def test_an_item_named_total_is_kept(saved):
    assert read_table(saved("id,title\nshell,Shell oil\ntotal,Total oil\n")).height == 2


def test_an_accent_far_down_decides_the_encoding(saved, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK", 1000)
    content = "id,title\n" + "p,plain\n" * 2000 + "q,Müller Küchenmesser\n"
    for encoding in ("utf-8", "cp1252", "utf-16"):
        assert read_table(saved(content.encode(encoding))).row(-1) == ("q", "Müller Küchenmesser")


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    cells=st.lists(st.text('ab,;"\n é', min_size=1, max_size=8).map("x{}x".format), min_size=2, max_size=60)
)
def test_rows_survive_any_cut_into_blocks(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "blocks.csv"
    written = pl.DataFrame({"id": [f"p{row}" for row in range(len(cells))], "title": cells, "stock": "1"})
    written.write_csv(path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "_BLOCK", 101)
        assert pl.concat(read_batches(path, rows=7)).equals(written)


def test_records_with_nesting_gaps_and_mixed_types(saved):
    lines = '{"id": 1, "size": {"cm": 2}, "tags": [], "price": NaN}\n{"id": "b", "tags": ["x"], "price": 2}\n'
    table = read_table(saved(lines))
    assert table.drop("price").to_dict(as_series=False) == {
        "id": ["1", "b"],
        "size.cm": [2, None],
        "tags": [[], ["x"]],
    }
    assert typed(table["price"]).to_list() == [None, 2]


def test_one_json_row_is_not_mistaken_for_an_envelope(saved):
    assert read_table(saved('{"id": "p1", "variants": [{"id": "v1"}, {"id": "v2"}]}'))["id"].to_list() == [
        "p1"
    ]


def test_numpy_values_and_times_with_offsets():
    evening = datetime(2026, 1, 1, 21, tzinfo=timezone(timedelta(hours=2)))
    table = read_table([{"n": np.int64(3), "v": np.array([1.0, 2.0]), "at": evening}])
    assert (table["n"][0], table["v"][0].to_list(), typed(table["at"])[0].hour) == (3, [1, 2], 21)
    assert read_table(pd.DataFrame({"at": [evening.astimezone(UTC)]}))["at"][0].hour == 19


def test_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=(CLEAN.encode(),), daemon=True).start()
    assert read_table(pipe).height == 3


REFUSED = {
    "is empty": "\n\n",
    "Row 2 has more cells": "id,title\na,Pan\nb,Pan, large\nc,Mug\n",
    "quote opened on line 3": 'id,title\na,Pan\nb,"Mug\nc,"Cup"\n',
    "first row holds values": "p1\np2\np3\n",
    "Add a row of column names": "1,31,2.5\n1,1029,3.0\n",
    "Line 2, column 11 is not valid JSON": '{"id": "a"}\n{"id": "b"]\n',
    "must be a JSON object": '["a", "b"]',
    "several tables": '{"a": [{"id": 1}], "b": [{"id": 2}]}',
    "Excel workbook": b"\xd0\xcf\x11\xe0...",
    "opened on line 2": 'id,title,price\na,"Pan,1\nb,Hoe,2\nc,Rake 14",3\n',
    "not a table": bytes(range(256)) * 9,
    "cut short": gzip.compress(CLEAN.encode())[:-9],
    "damaged": SAVED["Parquet"][:-9],
    "more than 10,000 columns": ",".join(f"c{number}" for number in range(limits.MAX_COLUMNS + 1)),
    "nested more than 16": '{"a":' * 20 + '"x"' + "}" * 20,
    "levels deep": "[" * 100_000,
    "row is longer": gzip.compress(b"id,title\na," + b"x" * 2 * limits.MAX_ROW_CHARACTERS, compresslevel=1),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refusal_is_one_line_that_names_the_file_and_the_cause(saved, message):
    with pytest.raises(BandwoodError, match=message) as refusal:
        read_table(saved(REFUSED[message]))
    assert "items [1].txt" in str(refusal.value) and "\n" not in str(refusal.value)


def test_what_is_no_file(tmp_path):
    for source, message in [(tmp_path / "none.csv", "No such file"), (tmp_path, "directory"), (5, "int")]:
        with pytest.raises(BandwoodError, match=message):
            read_table(source)


def test_rows_taken_from_pandas_keep_their_gaps():
    frame = pd.DataFrame([{"tags": ["a"], "at": datetime(2026, 1, 1), "n": 1}, {}]).astype({"n": "Int64"})
    assert read_table(frame.to_dict("records")).rows() == [(["a"], datetime(2026, 1, 1), 1), (None,) * 3]


def test_text_that_is_not_unicode():
    with pytest.raises(BandwoodError, match="not valid Unicode"):
        read_table([{"title": "\ud800"}])


def test_a_quoted_word_in_plain_tsv_keeps_its_quotes(tmp_path):
    (tmp_path / "items").write_text('id\ttitle\na\t"Best" pan\n')
    assert read_table(tmp_path / "items")["title"].to_list() == ['"Best" pan']
