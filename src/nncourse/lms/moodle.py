"""Find the columns of a Moodle grading worksheet, whose headings are in the teacher's language.

Moodle's order is fixed, with the parts in brackets depending on the assignment's settings:
identifier, [name, e-mail, ...], status, [opening, due, cut-off], [group], [marker], grade,
[maximum], [workflow], can be changed, last modified (submission), [online text],
last modified (grade), [comments].
"""

import re
from pathlib import Path

from nncourse import CourseError
from nncourse.lms.people import folded
from nncourse.spreadsheet import read_number
from nncourse.tables import Table

PARTICIPANT = re.compile(r"(\D+)(\d+)")
_IN_ENGLISH = {
    "alias": "identifier",
    "name": "fullname",
    "email": "emailaddress",
    "status": "status",
    "due": "duedate",
    "group": "group",
    "grade": "grade",
    "maximum": "maximumgrade",
    "time": "lastmodifiedsubmission",
    "graded": "lastmodifiedgrade",
}
_LABEL = re.compile(r"\D[:\uff1a]")  # unlike the colon in a time of day

_Column = tuple[str, ...]


def worksheet_columns(path: Path, table: Table) -> dict[str, int]:
    """By the keys of `_IN_ENGLISH`, and `marker`. Empty if the table is something else."""
    headings = list(map(folded, table.header))
    english = {key: headings.index(name) for key, name in _IN_ENGLISH.items() if name in headings}
    if {"alias", "grade", "graded"} <= english.keys():
        return english
    return _by_contents(path, table) or (english if {"alias", "grade"} <= english.keys() else {})


def extension(status: str) -> str:
    """The date in "Submitted - Extension granted until: DATE". No other status has a year."""
    if not (year := re.search(r"\d{4}", status)):
        return ""
    ends = [label.end() for label in _LABEL.finditer(status, 0, year.start())]
    return status[max(ends, default=0) :].strip(" -")


def _by_contents(path: Path, table: Table) -> dict[str, int]:
    rows = [row for row in table.rows if any(map(PARTICIPANT.fullmatch, row))]
    rows = [row for row in rows if any(cell == "-" or _is_date(cell) for cell in row)]
    columns = list(zip(*rows, strict=True))
    # The times of the submission and of the grade, each a dash until there is one.
    times = [i for i, cells in enumerate(columns) if all(c == "-" or _is_date(c) for c in cells)]
    if len(times) < 2 or not any(all(map(PARTICIPANT.fullmatch, cells)) for cells in columns):
        return {}
    maxima = [i for i, cells in enumerate(columns) if _is_maximum(cells)]
    maximum = max((i for i in maxima if i < times[-2]), default=None)
    submitted, graded = times[-2:] if maximum is None else [i for i in times if i > maximum][:2]
    grade = submitted - 2 if maximum is None else maximum - 1
    workflow = submitted - grade == 4
    in_order = (
        all(map(PARTICIPANT.fullmatch, columns[0]))
        and grade > 1
        and (maximum is None or submitted - maximum in (2, 3))
        and graded - submitted <= 2
        and len(set(columns[submitted - 1])) <= 2  # yes or no
        and (_is_scale(columns[grade + 1]) or all(map(_is_grade, columns[grade])))
        and (maximum is not None or not any(columns[grade]))
    )
    if in_order:
        found = {"alias": 0, "grade": grade, "time": submitted, "graded": graded}
        found |= {} if maximum is None else {"maximum": maximum}
        return found | _before_grade(columns[:grade], workflow)
    if maxima and any("-" in columns[i] for i in times):
        raise CourseError(
            f"{path} looks like a Moodle grading worksheet whose columns were moved or deleted. "
            "Use the file as it was downloaded."
        )
    return {}


def _before_grade(columns: list[_Column], workflow: bool) -> dict[str, int]:
    found: dict[str, int] = {}
    dated = [i for i, cells in enumerate(columns) if all(not c or _is_date(c) for c in cells)]
    filled = [i for i in dated if any(columns[i])]
    starts = [i for i in dated if {i + 1, i + 2} <= set(dated) and i > 1]
    if starts := [i for i in starts if filled and i <= filled[0] and filled[-1] <= i + 2]:
        opening = starts[0] if workflow else starts[-1]  # an empty marker's column may follow
        found |= {"status": opening - 1, "due": opening + 1}
    elif extended := [i for i, cells in enumerate(columns) if any(map(_mentions_date, cells))]:
        found["status"] = extended[0]
    if emails := [i for i, cells in enumerate(columns) if any("@" in cell for cell in cells)]:
        found["email"] = emails[0]
    # Anonymous marking leaves out the names. Unlike statuses, they seldom repeat.
    varied = len(columns) > 2 and 2 * len(set(columns[1])) > len(columns[1])
    like_names = varied and not any(" - " in cell for cell in columns[1])
    if 1 not in found.values() and (emails or like_names or len(columns) > 3 + workflow):
        found["name"] = 1
    # These may really be the status or the marker, which no file of a download is named after.
    spare = range(len(columns) - 1, max(found.values(), default=0), -1)
    return found | dict(zip(["group", "marker"][: 1 + workflow], spare, strict=False))


def _mentions_date(cell: str) -> bool:
    return len(re.findall(r"\d+", cell)) >= 4 and bool(re.search(r"[\sT]", cell))


def _is_date(cell: str) -> bool:
    sentence = _LABEL.search(cell) or re.search(r"\D - ", cell)
    return len(cell) < 100 and _mentions_date(cell) and not sentence


def _is_grade(cell: str) -> bool:
    return not cell or read_number(cell) is not None


def _is_scale(cells: _Column) -> bool:
    return len(set(cells)) == 1 and "\n" in cells[0]


def _is_maximum(cells: _Column) -> bool:
    return _is_scale(cells) or (len(set(cells)) == 1 and bool(read_number(cells[0])))
