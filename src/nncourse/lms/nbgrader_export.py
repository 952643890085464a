"""`nbgrader export`, with its own columns and flags, but no number that is not final."""

from collections.abc import Iterator
from pathlib import Path

from nbgrader import api
from nbgrader.plugins import CsvExportPlugin

from nncourse import CourseError
from nncourse.course.assignment import Assignment
from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.gradebook.marks import read_marks
from nncourse.gradebook.receipts import Receipts
from nncourse.spreadsheet import as_csv

_COLUMNS = (
    *("assignment", "duedate", "timestamp", "student_id", "last_name", "first_name", "email"),
    *("raw_score", "late_submission_penalty", "score", "max_score"),
)


def source_if_any(course: Course, name: str) -> Assignment:
    """Empty where the source is gone, so that the gradebook is all there is to go by."""
    if name in course.assignments():
        return load_assignment(course, name)
    return Assignment(name, (), {}, "")


class SafeCsvExport(CsvExportPlugin):
    def export(self, gradebook: api.Gradebook) -> None:
        course = Course(self.config, self.parent.coursedir, self.log)
        wanted, destination = set(map(str, self.assignment)), Path(self.to or "grades.csv")
        self.log.info("Exporting grades to %s", destination)
        try:
            rows = [
                row
                for assignment in gradebook.assignments
                if not wanted or assignment.name in wanted
                for row in self._rows(course, gradebook, assignment)
            ]
            destination.write_bytes(as_csv([_COLUMNS, *rows], encoding="utf-8"))
        except (CourseError, OSError) as error:
            self.parent.fail("%s", error)

    def _rows(
        self, course: Course, gradebook: api.Gradebook, assignment: api.Assignment
    ) -> Iterator[list[object]]:
        name, wanted = assignment.name, set(map(str, self.student))
        receipts = Receipts(course, name)
        marks = receipts.with_members(read_marks(course, source_if_any(course, name)))
        times = {row.student_id: row.timestamp for row in assignment.submissions}
        for student in gradebook.students:
            if wanted and student.id not in wanted:
                continue
            numbers: list[float | None] = [0.0] * 3  # nbgrader's mark for handing in nothing
            result, excused = marks.get(student.id), receipts.is_excused(student.id)
            if reason := "excused" if excused else result and result.not_final:
                self.log.warning("No mark for %s in %s: %s", student.id, name, reason)
                numbers = [None] * 3
            elif result:
                numbers = [sum(result.scores.values()), result.late_penalty, result.score]
            yield [
                *(name, assignment.duedate, times.get(student.id), student.id),
                *(student.last_name, student.first_name, student.email),
                *(None if number is None else float(round(number, 6)) for number in numbers),
                assignment.max_score,
            ]
