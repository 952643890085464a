"""Moodle's worksheet in a language whose headings say nothing, under every mix of settings."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nncourse import CourseError
from nncourse.lms.roster import read_roster
from nncourse.spreadsheet import as_csv

CLOCKS = ["6. Mai 2030, {}:30", "6 mai 2030, {} h 30", "2030年 05月 6日 {}:30", "6.5.2030 {}.30"]
OPTIONS = ["email", "number", "opening", "due", "cut-off", "group", "marker", "text", "comments"]


def worksheet(clock, options, named=True):
    """The columns by what they hold. The second student has an extension, the third no work."""
    dates = bool({"opening", "due", "cut-off"} & options)

    def date(option, hour):
        return [clock.format(hour) if option in options else ""] * 3

    columns = {
        "alias": [f"Osallistuja {n}" for n in (7, 8, 9)],
        "name": named and ["Ann Test", "Bob Test", "Cy Test"],
        "number": named and "number" in options and ["2030001", "2030002", ""],
        "email": named and "email" in options and [f"{n}@example.edu" for n in "abc"],
        "status": ["Tehty - 2 pv 3 t", f"Tehty - Lisäaika: {clock.format(20)} - ", "Ei"],
        "opening": dates and date("opening", 10),
        "due": dates and date("due", 11),
        "cut-off": dates and date("cut-off", 12),
        "group": "group" in options and ["Ryhmä 1", "Ryhmä 1", "Ryhmä 2"],
        "marker": "marker" in options and ["", "", ""],
        "grade": ["10,00", "", ""],
        "maximum": ["10,00"] * 3,
        "workflow": "marker" in options and ["Valmis", "Kesken", "Kesken"],
        "can change": ["Kyllä"] * 3,
        "time": [clock.format(13), clock.format(14), "-"],
        "text": "text" in options and ["Hei", "", ""],
        "graded": [clock.format(15), "-", "-"],
        "comments": "comments" in options and ["Hyvä", "", ""],
    }
    return {key: cells for key, cells in columns.items() if cells}


def saved(path, columns):
    header = [f"Sarake {letter}" for letter, _ in zip("abcdefghijklmnopqr", columns, strict=False)]
    path.write_bytes(as_csv([header, *zip(*columns.values(), strict=True)]))
    return path


@settings(max_examples=150)
@given(st.sampled_from(CLOCKS), st.sets(st.sampled_from(OPTIONS)), st.booleans())
def test_the_columns_are_found_by_what_they_hold(tmp_path, clock, options, named):
    columns = worksheet(clock, options, named)
    roster = read_roster(saved(tmp_path / "list.csv", columns))
    for key in "grade", "maximum", "time", "graded":
        assert roster.columns[key] == list(columns).index(key)
    usual = clock.format(11) if "due" in options else ""
    assert [row.due for row in roster.listed] == [usual, clock.format(20), usual]
    assert [row.person.name for row in roster.listed] == columns.get("name", [""] * 3)
    assert ("Ryhmä 1" in roster.listed[0].groups) == ("group" in options)


@pytest.mark.parametrize("moved", ["alias", "grade", "maximum", "can change"])
def test_a_worksheet_whose_columns_were_moved_is_refused(tmp_path, moved):
    columns = worksheet(CLOCKS[0], {"email", "comments"})
    columns[moved] = columns.pop(moved)
    with pytest.raises(CourseError, match="columns were moved"):
        read_roster(saved(tmp_path / "list.csv", columns))
