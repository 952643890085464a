"""Fill in the table that the instructor downloaded, so that the LMS takes it back."""

import logging
import re

from nncourse import CourseError
from nncourse.lms.people import folded, words
from nncourse.lms.roster import Roster
from nncourse.spreadsheet import points
from nncourse.tables import Row

_CANVAS_ASSIGNMENT = re.compile(r"(.*) \((\d+)\)")
_CANVAS_IDENTITY = (  # in the order that Canvas requires
    *("student", "lastname", "firstname", "id", "sisuserid", "sisloginid"),
    *("integrationid", "rootaccount", "section"),
)
_FILLER = {"assignment", "homework", "hw", "lab", "week", "notebook"}


class Worksheet:
    def __init__(self, roster: Roster, assignment: str, heading: str = "") -> None:
        self._roster, table = roster, roster.table
        if roster.lms == "canvas":
            self._column = _canvas_column(roster, assignment, heading)
            # Other assignments' columns may be stale by now, and would overwrite newer marks.
            headings = list(map(folded, table.header))
            identity = [headings.index(name) for name in _CANVAS_IDENTITY if name in headings]
            self._kept = [*identity, self._column]
            possible = (row for row in table.rows if "pointspossible" in map(folded, row))
            maximum = next((row[self._column] for row in possible), "")
        elif roster.lms == "moodle":
            self._column, limit = _moodle_columns(roster, heading)
            self._kept = list(range(len(table.header)))
            maximum = table.rows[roster.listed[0].row][limit]
        else:
            raise CourseError(
                f"{roster.path} is not a Canvas gradebook or a Moodle grading worksheet. "
                "Leave it out to get a plain table of marks."
            )
        self._maximum = _number(maximum)
        if self._maximum is None and (maximum or roster.lms == "moodle"):
            raise CourseError(
                f"{roster.path}: {table.header[self._column]!r} must be marked in points, but its "
                f"maximum is {maximum[:40]!r}."
            )

    def filled(
        self, scores: dict[int, float | None], out_of: float, log: logging.Logger
    ) -> list[Row]:
        """`scores` are by row; None is a mark that is not final. Other rows stay as they are."""
        table, scale = self._roster.table, 1.0
        log.info("Filling in the column %r.", table.header[self._column])
        if self._maximum and out_of and self._maximum != out_of:
            scale = self._maximum / out_of
            log.info("Marks out of %s are scaled to %s.", points(out_of), points(self._maximum))
        rows = [table.header]
        for index, row in enumerate(map(list, table.rows)):
            present, score = row[self._column], scores.get(index)
            if score is not None and present.upper() != "EX":  # excused, in Canvas
                row[self._column] = points(score * scale)
            elif index in scores and _number(present) is not None:
                continue  # the old number would pass for final, and an empty cell would erase it
            rows.append(row)
        return [[row[column] for column in self._kept] for row in rows]


def _number(text: str) -> float | None:
    """With a decimal point or comma. `1,000` could be either of two numbers, so it is none."""
    found = re.fullmatch(r"(?![1-9]\d{0,2},\d{3}$)\d{1,9}([.,]\d+)?(E[+-]\d\d)?", text)
    return float(text.replace(",", ".")) if found else None


def _canvas_column(roster: Roster, assignment: str, heading: str) -> int:
    header = roster.table.header
    titles = {i: m for i, text in enumerate(header) if (m := _CANVAS_ASSIGNMENT.fullmatch(text))}
    if heading:
        found = [i for i, text in enumerate(header) if text == heading]
        found = found or [i for i, title in titles.items() if heading in title.groups()]
    else:
        found = [i for i, title in titles.items() if _same_title(title[1], assignment)]
        found = found or [i for i, text in enumerate(header) if text == assignment]
    if len(found) != 1:
        choices = "; ".join(header[index] for index in found or titles) or "none"
        raise CourseError(
            f"Say with --column which column of {roster.path} is for {assignment}. "
            f"Its assignments are: {choices}."
        )
    return found[0]


def _same_title(title: str, assignment: str) -> bool:
    """`Lab 0: Warm-up` and `Warm-up` are 00-warmup. `Warm-up quiz` and `Warm-up 2` are not."""

    def parts(text: str) -> tuple[str, list[int]]:
        letters = [word for word in words(re.sub(r"\d", " ", text)) if word not in _FILLER]
        return "".join(letters), [int(number) for number in re.findall(r"\d{1,9}", text)]

    (letters, numbers), (our_letters, our_numbers) = parts(title), parts(assignment)
    named = bool(letters) and letters == our_letters and numbers in ([], our_numbers)
    return named or folded(title) == folded(assignment)


def _moodle_columns(roster: Roster, heading: str) -> tuple[int, int]:
    """The grade's and the maximum's, which in any language follows it and never varies."""
    headings = list(map(folded, roster.table.header))
    columns = enumerate(zip(*(roster.table.rows[row.row] for row in roster.listed), strict=True))
    constant = [index for index, cells in columns if len(set(cells)) == 1 and _number(cells[0])]
    if (wanted := folded(heading) or "grade") in headings:
        grade = headings.index(wanted)
    elif constant and not heading:
        grade = constant[-1] - 1
    else:
        raise CourseError(f"Say with --column which column of {roster.path} takes the grade.")
    if "maximumgrade" in headings:
        return grade, headings.index("maximumgrade")
    return grade, min(grade + 1, len(headings) - 1)
