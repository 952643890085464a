"""Fill in the table that the instructor downloaded, so that the LMS takes it back."""

import logging
import re

from nncourse import CourseError
from nncourse.lms.people import folded, words
from nncourse.lms.roster import Roster
from nncourse.spreadsheet import as_csv, points, read_number

EXCUSED = "EX"  # in Canvas; Moodle's worksheet has no such mark
_CANVAS_ASSIGNMENT = re.compile(r"(.*) \((\d+)\)")
_CANVAS_IDENTITY = (  # in the order that Canvas requires
    *("student", "lastname", "firstname", "id", "sisuserid", "sisloginid"),
    *("integrationid", "rootaccount", "section"),
)
_FILLER = {"assignment", "homework", "hw", "lab", "week", "notebook"}
# Moodle skips a row if its own grade is newer than this, and a feedback file counts as a grade.
_NEVER_STALE = "2099-01-01 00:00"


class Worksheet:
    """Whatever else the downloaded table holds may be out of date by now, so it is not sent back.

    That means other students' rows, other assignments' marks and Moodle's comments.
    """

    def __init__(
        self, roster: Roster, assignment: str, heading: str = "", out_of: float | None = None
    ) -> None:
        table, columns = roster.table, roster.columns
        self._table, self._capped = table, roster.lms == "moodle"
        self._top = [table.header]
        self._fixed: dict[int, str] = {}
        if roster.lms == "canvas":
            self._column = _canvas_column(roster, assignment, heading)
            headings = list(map(folded, table.header))
            identity = [headings.index(name) for name in _CANVAS_IDENTITY if name in headings]
            self._kept = [*identity, self._column]
            self._top += [row for row in table.rows if "pointspossible" in map(folded, row)][:1]
            maximum = self._top[1][self._column] if self._top[1:] else ""
        elif roster.lms == "moodle":
            self._column = _moodle_column(roster, heading)
            shown = [columns[k] for k in ("alias", "name", "email", "maximum") if k in columns]
            self._kept = sorted({*shown, self._column, columns["graded"]})
            self._fixed = {columns["graded"]: _NEVER_STALE}
            first = table.rows[roster.listed[0].row]
            maximum = first[columns["maximum"]] if "maximum" in columns else ""
        else:
            raise CourseError(
                f"{roster.path} is not a Canvas gradebook or a Moodle grading worksheet. "
                "Leave it out to get a plain table of marks."
            )
        self.heading = table.header[self._column]
        if maximum and read_number(maximum) is None:
            raise CourseError(
                f"{roster.path}: {self.heading!r} must be marked in points, but its maximum is "
                f"{maximum[:40]!r}."
            )
        if not (found := out_of or read_number(maximum)):
            raise CourseError(
                f"{roster.path} does not say how many points {self.heading!r} is out of, so the "
                "marks cannot be scaled. Use the file as it was downloaded, or give --out-of."
            )
        self.maximum = found

    def marks(
        self, scores: dict[int, float], full_marks: float, log: logging.Logger
    ) -> dict[int, str]:
        """The scores as the LMS takes them, by row."""
        log.info("Filling in the column %r.", self.heading)
        scale = self.maximum / full_marks if full_marks else 1
        if scale != 1:
            log.info("Marks out of %s are scaled to %s.", points(full_marks), points(self.maximum))
        marks = {}
        for row, score in scores.items():
            mark = round(score * scale, 2)
            if self._capped and mark > self.maximum:
                mark, line = self.maximum, self._table.lines[row]
                log.warning("Row %d gets the maximum: Moodle would refuse its extra credit.", line)
            marks[row] = points(mark)
        return marks

    def shows_excused(self, row: int) -> bool:
        return self._table.rows[row][self._column].upper() == EXCUSED

    def filled(self, marks: dict[int, str]) -> bytes:
        """A CSV file of these rows alone: Canvas takes an empty cell as an order to erase."""
        rows = [dict(enumerate(row)) for row in self._top]
        for row, mark in sorted(marks.items()):
            rows.append(dict(enumerate(self._table.rows[row])) | self._fixed | {self._column: mark})
        # Canvas compares the first heading exactly, so no byte-order mark goes before it.
        return as_csv(([row[column] for column in self._kept] for row in rows), encoding="utf-8")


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


def _moodle_column(roster: Roster, heading: str) -> int:
    headings = list(map(folded, roster.table.header))
    if "graded" not in roster.columns:
        raise CourseError(
            f"{roster.path} lacks the column `Last modified (grade)`, without which Moodle will "
            "not take it back. Use the file as it was downloaded."
        )
    if heading and folded(heading) not in headings:
        raise CourseError(f"{roster.path} has no column headed {heading!r}.")
    return headings.index(folded(heading)) if heading else roster.columns["grade"]
