"""Marking sheets, out and back through the command."""

import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import load_workbook

from nncourse import CourseError
from nncourse.gradebook.rubric import Item, Rubric
from nncourse.marking.sheets import _read_mark
from tests import support
from tests.marking.classroom import GUIDE, final, hand_in, in_formgrader, set_guide, stored


def send(root, how="1"):
    assert support.nncourse(root, "mark", "lab", "--sheets", how).exit_code == 0
    return sorted(max((root / "exports").glob("lab-sheets-*")).glob("*.xlsx"))


def rows_of(path):
    header, *rows = load_workbook(path).active.values
    return [dict(zip(header, row, strict=True)) for row in rows]


def filled(sheet, marker="Tia", delimiter=",", encoding="utf-8", **by_word):
    """Saved as CSV, with the cells given for each answer that holds the word."""
    rows, path = rows_of(sheet), sheet.with_suffix(".csv")
    rows[0]["Marker"] = marker
    for row in rows:
        row.update(*[cells for word, cells in by_word.items() if word in row["Answer"]])
    with open(path, "w", newline="", encoding=encoding) as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return path


def test_a_workbook_goes_out_and_comes_back(root):
    sheets = send(root, "2")
    assert [len(rows_of(sheet)) for sheet in sheets] == [2, 1]
    texts = sorted(row["Answer"] for sheet in sheets for row in rows_of(sheet))
    assert texts[0] == "“=2+2 is an example”" and "x<y and y>z" in texts[2]
    pages = "".join(sheet.with_suffix(".html").read_text("utf-8") for sheet in sheets)
    assert "twice 4 is 8" in pages and "<math" in pages and "<img src=x" not in pages
    for sheet in sheets:
        book = load_workbook(sheet)
        for row in book.active.iter_rows(min_row=2):
            row[4].value = 1.2 if "doubles" in row[2].value else 0  # "1,2", taken for a number
        book.save(sheet)
    assert support.nncourse(root, "mark", "lab", *sheets).exit_code == 0
    assert final(root) == {"ada": 10.5, "bob": 10.5, "cy": 12, "dee": 12}


def test_an_answer_that_may_be_in_a_pdf_stays_off_the_sheets(root):
    hand_in(root, "cy", "YOUR ANSWER HERE")
    support.submit(root, "cy", "lab", "a scan", "answers.pdf")
    assert support.grade(root, "lab")["cy"].awaiting == [("lab", "why")]
    assert len(rows_of(*send(root))) == 2


def test_sheets_are_split_by_section(root):
    assert (
        "No roster has had sections"
        in support.nncourse(root, "mark", "lab", "--sheets", "sections").output
    )
    (root / "list.csv").write_text("ID,Name,Section\nada,Ada,Mon/9\ncy,Cy,Mon/9\nbob,Bob,Tue\n")
    support.nncourse(root, "roster", "list.csv")
    found = {sheet.stem: len(rows_of(sheet)) for sheet in send(root, "sections")}
    assert found == {"lab-Mon-9": 2, "lab-Tue": 1, "lab-no-section": 1}


def test_a_sheet_follows_the_rubric_and_its_own_marker_may_correct_it(root):
    (sheet,) = send(root)
    head, first, second = GUIDE.rsplit("\n", 2)
    set_guide(root, "\n".join([head, second, first]))
    cells = {"doubles": {"Items": "1"}, "example": {"Score": "1,5", "Comment": "=très bien"}}
    back = filled(sheet, "Tia", ";", "cp1252", **cells)
    for _ in range(2):
        assert "marked: 3; rows left blank: 1" in support.nncourse(root, "mark", "lab", back).output
    assert [stored(root, "ada"), stored(root, "dee")] == [
        (1, "Say by how much."),
        (1.5, "=très bien"),
    ]

    other = support.nncourse(root, "mark", "lab", filled(sheet, "Uma", doubles={"Items": "2"}))
    assert other.exit_code == 1 and "Meanwhile Tia gave it 1." in other.output
    support.nncourse(root, "mark", "lab", filled(sheet, "Tia", doubles={"Items": "2"}))
    assert final(root) == {"ada": 11.5, "bob": 11.5, "dee": 11.5}


def test_a_sheet_cannot_mark_what_has_changed(root):
    (sheet,) = send(root)
    back = filled(sheet, doubles={"Items": "1"}, example={"Items": "2"}, onerror={"Score": "3"})
    hand_in(root, "bob", "By a factor of 2.")
    in_formgrader(root, "dee", 2)
    said = support.nncourse(root, "mark", "lab", back).output
    assert "nbgrader autograde" in said and "formgrader gave it 2" in said and "0 to 2" in said
    support.grade(root, "lab")
    assert "1 of its 2 copies" in support.nncourse(root, "mark", "lab", back).output
    assert final(root) == {"ada": 11, "dee": 12}


RUBRIC = Rubric(3, tuple(Item(-1, str(n), "") for n in range(3)))


def read(items="", score="", comment=""):
    return _read_mark({"Items": items, "Score": score, "Comment": comment}, RUBRIC)


@given(
    st.sets(st.sampled_from("123"), min_size=1), st.sampled_from([" ", ",", ".", "; ", "", " and "])
)
def test_items_are_read_however_they_are_parted(keys, between):
    mark = read(between.join(sorted(keys)))
    assert ({str(n + 1) for n in mark.items}, mark.score) == (keys, 3 - len(keys))


@pytest.mark.parametrize(
    "cells",
    [
        ("1-3",),
        ("2027-01-03",),
        ("0.5",),
        ("4",),
        ("-1",),
        (",",),
        ("0", "1"),
        ("", "1/2"),
        ("", "-1"),
        ("1", "", "#NAME?"),
    ],
)
def test_what_could_be_misread_is_refused(cells):
    with pytest.raises(CourseError):
        read(*cells)
