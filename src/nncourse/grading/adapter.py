"""`nbgrader autograde`, and formgrader's Autograde button."""

from nbgrader.converters import Autograde

from nncourse.course.adapter import Adapter
from nncourse.course.assignment import Assignment
from nncourse.course.folder import Course
from nncourse.grading.coordinator import grade_class


class AutogradeAdapter(Adapter):
    nothing_to_do = "Nothing has been handed in for {}."

    def students(self, course: Course, assignment: str) -> list[str]:
        return course.students(assignment, course.directory.student_id)

    def convert(self, course: Course, assignment: Assignment, converter: Autograde) -> list[str]:
        students, notebooks = course.directory.student_id, course.directory.notebook_id
        return grade_class(course, assignment, students, notebooks, converter.force, converter)
