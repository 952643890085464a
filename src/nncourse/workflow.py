"""The steps that the commands chain: from a download to marks, pages and exports."""

from pathlib import Path

from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.grading.coordinator import grade_class
from nncourse.grading.progress import printable
from nncourse.lms.collect import collect
from nncourse.lms.export import export_grades, pack_feedback
from nncourse.lms.notes import intake_notes
from nncourse.lms.roster import read_roster
from nncourse.reports.class_report import write_report
from nncourse.reports.feedback import write_feedback

_NOTES_SHOWN = 20


def grade_download(
    course: Course, assignment_name: str, download: Path, roster: Path | None = None
) -> list[str]:
    """Returns the ids of the students who could not be graded."""
    assignment = load_assignment(course, assignment_name)
    collect(course, assignment, download, read_roster(roster) if roster else None)
    return grade_collected(course, assignment_name)


def grade_collected(course: Course, assignment_name: str, students: str = "*") -> list[str]:
    ungraded = grade_class(course, load_assignment(course, assignment_name), students)
    assignment = load_assignment(course, assignment_name)
    write_feedback(course, assignment, students)
    report = write_report(course, assignment)
    notes = intake_notes(course, assignment_name)
    for subject, note in notes[:_NOTES_SHOWN]:
        course.log.warning("%s: %s", printable(subject), printable(note))
    if notes[_NOTES_SHOWN:]:
        course.log.warning("The report has %d more such notes.", len(notes) - _NOTES_SHOWN)
    course.log.info("The class report is %s", report)
    return ungraded


def export(
    course: Course, assignment_name: str, worksheet: Path | None = None, column: str = ""
) -> None:
    final = export_grades(course, assignment_name, worksheet, column)
    write_feedback(course, load_assignment(course, assignment_name))
    pack_feedback(course, assignment_name, final)
