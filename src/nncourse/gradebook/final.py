"""Which marks are final, and so may leave the gradebook."""

from dataclasses import dataclass

from nbgrader import api
from sqlalchemy import select

from nncourse.course.assignment import Assignment
from nncourse.course.folder import Course
from nncourse.gradebook.lateness import LatePolicy
from nncourse.gradebook.receipts import Receipts
from nncourse.gradebook.results import Standing, standings


@dataclass
class Result:
    standing: Standing
    held: str  # why the mark may not be given out; empty once it may


def results(course: Course, assignment: Assignment, pattern: str = "*") -> dict[str, Result]:
    """For everyone who handed in, by student id."""
    unsettled = unsettled_lateness(course, assignment.name)
    lateness = "the late penalty is not settled: see the class report"
    return {
        student: Result(standing, standing.not_final or (lateness if student in unsettled else ""))
        for student, standing in standings(course, assignment, pattern).items()
    }


def unsettled_lateness(course: Course, assignment_name: str) -> dict[str, str]:
    """The students whose late penalty cannot be worked out, and how to settle it."""
    if not LatePolicy(course.config).penalises:
        return {}
    with course.gradebook() as gradebook:
        due = gradebook.db.scalar(select(api.Assignment.duedate).filter_by(name=assignment_name))
    receipts, unsettled = Receipts(course, assignment_name), {}
    by_hand = f"`nncourse handed-in {assignment_name} STUDENT TIME`"
    for student, receipt in receipts.students.items():
        folder = receipts.folder(student)
        if receipt.late and not due:
            unsettled[student] = "Canvas marks this work late. Set the deadline: `nncourse due`."
        elif due and folder.exists() and not (folder / "timestamp.txt").exists():
            if receipt.late:
                unsettled[student] = f"Canvas marks this work late. Say when it came: {by_hand}."
            elif receipt.late is None:
                unsettled[student] = (
                    "The time of hand-in is unknown. Grade again with --roster and a table that "
                    f"has it, such as Moodle's worksheet, or use {by_hand}."
                )
    return unsettled
