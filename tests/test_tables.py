import csv
import io
from datetime import datetime

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nncourse import CourseError, tables
from nncourse.tables import read_table

ROWS = [["Name", "Flow, kg/h", "Note"], ["Zoë Exämple", "1,5", ""], ["Ng, Jr.", "2,25", 'a "b"']]


def as_text(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_titles_gaps_separators_and_encodings_change_nothing(tmp_path, separator, encoding):
    rows = [["Class list", "", ""], ["Saved", "today"], [], ROWS[0], ROWS[1], ["", "", ""], ROWS[2]]
    (path := tmp_path / "table.csv").write_bytes(as_text(rows, separator).encode(encoding))
    table = read_table(path)
    assert [table.header, *table.rows] == ROWS
    assert table.lines == [5, 7]


def test_a_workbook_gives_its_table_as_text(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet()
    for row in (
        [None, "Title"],
        [],
        [None, "id", "at", "x"],
        [None, 7, datetime(2030, 1, 2, 3), 0.5],
    ):
        sheet.append(row)
    book.save(path := tmp_path / "misnamed.csv")
    table = read_table(path)
    assert (table.header, table.rows) == (["id", "at", "x"], [["7", "2030-01-02 03:00:00", "0.5"]])


@pytest.mark.parametrize("separator", ";\t")
def test_commas_in_a_cell_of_several_lines_separate_nothing(tmp_path, separator):
    lines = "Item 0\nItem 1: yes, or no\nItem 2: this, not that\nItem 3: short, or long"
    (path := tmp_path / "sheet.csv").write_text(
        f'Code;Rubric\nX1;"{lines}"\n'.replace(";", separator)
    )
    assert read_table(path).rows == [["X1", lines]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\n,,\n", "is empty"),
        (b"PK\x03\x04 cut short", "cannot be read"),
        (b"\x89PNG\0\0", "not a table"),
        (b'a,b\n"open,1\nc,2\n', "row 2: a quotation mark"),
        (b"a,b\n" * 300_000, "more than 1 MB"),
    ],
    ids=range(5),
)
def test_what_is_no_table_is_refused_with_the_cause(tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(tables, "MOST_MB", 1)
    (path := tmp_path / "table.csv").write_bytes(content)
    with pytest.raises(CourseError, match=cause):
        read_table(path)


cells = st.text('aé1 ,."\n=', min_size=1, max_size=6).map(str.strip).filter(bool)


@settings(max_examples=60)
@given(st.lists(st.lists(cells, min_size=3, max_size=3), max_size=6), st.sampled_from(",;\t"))
def test_any_cells_come_back_as_written(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(as_text([["a", "b", "c"], *rows], separator).encode())
    assert read_table(path).rows == rows
