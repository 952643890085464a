"""Which marks are final, and so may leave the gradebook."""

from dataclasses import dataclass

from nncourse.course.assignment import Assignment
from nncourse.course.folder import Course
from nncourse.gradebook.lateness import unsettled_lateness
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
