"""The steps that the commands chain: from a download to marks, pages and exports."""

from pathlib import Path

from nncourse.course.assignment import Assignment
from nncourse.course.folder import Course
from nncourse.grading.coordinator import grade_class
from nncourse.grading.progress import printable
from nncourse.lms import deadlines
from nncourse.lms.collect import collect
from nncourse.lms.export import Export
from nncourse.lms.notes import intake_notes
from nncourse.lms.roster import read_roster
from nncourse.reports.class_report import write_report
from nncourse.reports.feedback import write_feedback

_NOTES_SHOWN = 20


def grade_download(
    course: Course, assignment: Assignment, download: Path, roster: Path | None = None
) -> list[str]:
    """Returns the ids of the students who could not be graded."""
    with course.lock(assignment.name):
        collect(course, assignment, download, read_roster(roster) if roster else None)
        return _grade_collected(course, assignment)


def grade_with_time(course: Course, assignment: Assignment, who: str, when: str) -> list[str]:
    """Record when a student handed in. Returns their id if they could not be graded."""
    with course.lock(assignment.name):
        student = deadlines.set_handed_in(course, assignment, who, when)
        return _grade_collected(course, assignment, student)


def excuse(course: Course, assignment: Assignment, who: str, penalty: bool, undo: bool) -> str:
    with course.lock(assignment.name):
        done = deadlines.excuse(course, assignment, who, penalty, undo)
        if course.students(assignment.name):
            write_report(course, assignment)  # and the feedback that has changed
    return done


def _grade_collected(course: Course, assignment: Assignment, students: str = "*") -> list[str]:
    ungraded = grade_class(course, assignment, students)
    write_feedback(course, assignment, students)
    report = write_report(course, assignment)
    notes = intake_notes(course, assignment.name)
    for subject, note in notes[:_NOTES_SHOWN]:
        course.log.warning("%s: %s", printable(subject), printable(note))
    if notes[_NOTES_SHOWN:]:
        course.log.warning("The report has %d more such notes.", len(notes) - _NOTES_SHOWN)
    course.log.info("The class report is %s", report)
    return ungraded


def export(
    course: Course,
    assignment: Assignment,
    worksheet: Path | None = None,
    column: str = "",
    out_of: float | None = None,
    provisional: bool = False,
) -> None:
    with course.lock(assignment.name):
        roster = read_roster(worksheet) if worksheet else None
        pending = Export(course, assignment, roster, column, out_of)
        write_feedback(course, assignment)
        pending.write(provisional)
