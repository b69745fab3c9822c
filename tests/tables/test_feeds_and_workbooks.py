import gzip
import io
import zipfile
from datetime import datetime

import openpyxl
import pytest

from bandwood import BandwoodError
from bandwood.tables import feeds, read_table, text, typed, workbooks

MERCHANT = """
<?xml version="1.0" encoding="{}"?>
<rss xmlns:g="http://base.google.com/ns/1.0" version="2.0"><channel><title>Shop</title>
<item><g:id>007</g:id><title><![CDATA[Crème <b>pot</b>]]></title><g:price>15.00 EUR</g:price>
  <g:product_type>Home &gt; Kitchen</g:product_type>
  <g:shipping><g:country>DE</g:country></g:shipping></item>
<item><g:id> k2 </g:id><title>Old</title><g:title>Knife</g:title><g:price/>
  <g:shipping><g:country>DE</g:country></g:shipping><g:shipping><g:country>AT</g:country></g:shipping></item>
</channel></rss>"""
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom" xmlns:g="http://base.google.com/ns/1.0">
<id>tag:shop</id><entry><id>tag:1</id><g:id>a</g:id><link rel="edit" href="/edit"/><link href="/a"/>
<category term="Tools"/><summary type="xhtml"><div>A <b>hoe</b></div></summary></entry></feed>"""
NEWS = """<rss xmlns:media="http://search.yahoo.com/mrss/"><channel><item><guid>n1</guid><title>Rain</title>
<media:title>A photo</media:title><pubDate>Wed, 31 Jan 2024 18:30:00 +0100</pubDate></item></channel></rss>"""


@pytest.fixture
def read(tmp_path):
    def saved_and_read(content):
        (tmp_path / "export").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / "export")

    return saved_and_read


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
        sheet["A5"].number_format = "000"
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize("encoding", ["UTF-8", "ISO-8859-1", "UTF-16"])
def test_a_merchant_feed(read, encoding, monkeypatch):
    monkeypatch.setattr(feeds, "_BATCH_ROWS", 1)
    monkeypatch.setattr(text, "_BLOCK", 300)
    assert read(gzip.compress(MERCHANT.format(encoding).encode(encoding))).to_dict(as_series=False) == {
        "id": ["007", "k2"],
        "title": ["Crème <b>pot</b>", "Knife"],
        "price": ["15.00 EUR", None],
        "product_type": ["Home > Kitchen", None],
        "shipping.country": [["DE"], ["DE", "AT"]],
    }


def test_atom_keeps_values_in_attributes(read):
    assert read(ATOM).to_dicts() == [{"id": "a", "link": "/a", "categories": "Tools", "summary": "A hoe"}]


def test_a_news_feed_has_ids_and_dates(read):
    table = read(NEWS)
    assert table.select("id", "title").rows() == [("n1", "Rain")]
    assert typed(table["pubDate"])[0] == datetime(2024, 1, 31, 18, 30)


def test_a_workbook_reads_as_its_first_table_would_in_csv(read):
    products = [
        ["Products, March"],
        [],
        ["id", "title", "price", "added"],
        [4006381333931, '"Big"\tpan\n14"', 0.1 + 0.2, datetime(2024, 1, 31, 18, 30)],
        [7, "Mug", 7.0, datetime(2024, 2, 1)],
        ["Total", None, 7.3],
    ]
    table = read(workbook(notes=[["Fill in"], ["every row"]], hidden=[["a", "b"]] * 2, products=products))
    assert table.rows() == [
        ("4006381333931", '"Big"\tpan\n14"', "0.3", "2024-01-31 18:30:00"),
        ("007", "Mug", "7", "2024-02-01"),
    ]


def zipped(name, content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (NEWS[:-9], "not valid XML"),
        ("<rss><item><title>Salt & pepper</title></item></rss>", "not valid XML.*line 1"),
        ('<!DOCTYPE r [<!ENTITY e SYSTEM "other.txt">]><r><item><id>&e;</id></item></r>', "not valid XML"),
        ("<!DOCTYPE html><html></html>", "no <item>"),
        ("<rss><item>" + "<a>" * 30 + "</a>" * 30 + "</item></rss>", "nested more than"),
        (zipped("items.csv", "id"), "zip archive"),
        (zipped("xl/workbook.xml", "<"), "damaged"),
        (zipped("xl/workbook.xml", " " * 100_001), "unpacks to over"),
        (workbook(), "is empty"),
    ],
    ids=range(9),
)
def test_what_is_no_feed_or_workbook_is_refused(read, content, message, monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_UNPACKED_BYTES", 100_000)
    with pytest.raises(BandwoodError, match=message):
        read(content)
