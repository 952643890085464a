"""Write an assignment's marks for the LMS, and pack the feedback to go with them."""

import io
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from nncourse import CourseError
from nncourse.course.assignment import Assignment
from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.files import write_whole
from nncourse.gradebook.lateness import LatePolicy
from nncourse.gradebook.marks import StudentMarks, read_marks
from nncourse.gradebook.receipts import Receipts
from nncourse.lms.enrol import enrol
from nncourse.lms.notes import matched_by_name
from nncourse.lms.roster import Listed, read_roster
from nncourse.lms.worksheets import Worksheet
from nncourse.spreadsheet import as_csv, points


def export_grades(
    course: Course, assignment_name: str, worksheet: Path | None = None, column: str = ""
) -> list[str]:
    """Fill in `worksheet`, or else write a plain table. Returns the students with final marks."""
    assignment = load_assignment(course, assignment_name)
    if not course.graded_students(assignment_name):
        raise CourseError(f"Nothing of {assignment_name} is graded yet. Run `nncourse grade`.")
    receipts = Receipts(course, assignment_name)
    roster = read_roster(worksheet) if worksheet else None
    if roster:
        sheet = Worksheet(roster, assignment_name, column)
        listed, _ = enrol(course, assignment_name, receipts, roster, [])
        receipts.save()
    marks, unlisted = read_marks(course, assignment), []

    if roster:
        _compare(course, marks, listed, receipts, roster.path)
        unlisted = sorted(marks.keys() - listed.keys())
        scores = {
            listed[student].row: None if result.not_final else result.score
            for student, result in marks.items()
            if student in listed
        }
        table = as_csv(sheet.filled(scores, assignment.full_marks, course.log))
    else:
        table = as_csv(_plain_table(course, assignment, marks))
    path = course.root / "exports" / f"{assignment_name}-{roster.lms if roster else 'marks'}.csv"
    write_whole(path, table)

    final = [s for s, result in marks.items() if not result.not_final and s not in unlisted]
    held = defaultdict(list)
    for student, result in marks.items():
        no_row = "no row of the list is known to be theirs" if student in unlisted else ""
        held[no_row or result.not_final].append(student)
    for reason in filter(None, held):
        course.log.warning("No mark or feedback for %s: %s", ", ".join(held[reason]), reason)
    course.log.info("Final marks for %d of the %d who handed in: %s", len(final), len(marks), path)
    return final


def _compare(
    course: Course,
    marks: dict[str, StudentMarks],
    listed: dict[str, Listed],
    receipts: Receipts,
    path: Path,
) -> None:
    """Hold back the marks that the worksheet shows to be of older work."""
    if listed.keys().isdisjoint(marks):
        raise CourseError(f"{path} lists none of the students who handed in.")
    if by_name := matched_by_name(receipts):
        course.log.warning(by_name)
    policy = LatePolicy(course.config)
    for student, result in marks.items():
        if (
            student in listed
            and listed[student].time
            and (collected := receipts.of(student).lms_time)
        ):
            with suppress(CourseError):
                if str(policy.read(listed[student].time)) > collected:
                    result.handed_in_again = True
    if missed := [student for student, row in listed.items() if row.time and student not in marks]:
        course.log.warning("The LMS has work that was not collected from %s.", ", ".join(missed))


def _plain_table(
    course: Course, assignment: Assignment, marks: dict[str, StudentMarks]
) -> Iterator[list[object]]:
    exercises = {exercise.name: exercise.points for exercise in assignment.exercises()}
    with course.gradebook() as gradebook:
        details = {s.id: [s.last_name, s.first_name, s.email] for s in gradebook.students}

    yield [
        *("student_id", "last_name", "first_name", "email"),
        *exercises,
        *("late_penalty", "score", "max_score", "status"),
    ]
    for student in sorted(details.keys() | marks.keys()):
        numbers, status = [""] * (len(exercises) + 2), "handed in nothing"
        if result := marks.get(student):
            status = result.not_final or "final"
            for index, cells in enumerate(exercises.values()):
                if all(map(result.is_settled, cells)):
                    numbers[index] = points(sum(result.scores[cell] for cell in cells))
            if not result.not_final:
                numbers[-2:] = points(result.late_penalty), points(result.score)
        about = details.get(student, [""] * 3)
        yield [student, *about, *numbers, points(assignment.full_marks), status]


def pack_feedback(course: Course, assignment: str, students: list[str]) -> None:
    """Zip the pages under the names by which the LMS returns them."""
    receipts, packed = Receipts(course, assignment), io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for student in students:
            prefix = receipts.of(student).return_prefix or f"{student}/"
            for page in sorted(course.feedback(student, assignment).glob("*.html")):
                archive.write(page, f"{prefix}{page.stem}-feedback.html")
    path = course.root / "exports" / f"{assignment}-feedback.zip"
    write_whole(path, packed.getvalue())
    course.log.info("Their feedback: %s", path)
