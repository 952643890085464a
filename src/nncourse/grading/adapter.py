"""How `nbgrader autograde`, `generate_feedback` and formgrader's buttons reach our code.

nbgrader builds its `exporter_class` after it has listed the submissions, and before it touches
any. So an exporter can do the whole job as it is built, and leave nbgrader an empty list.
pyproject.toml bounds the versions for which this order holds, and the tests run it.
"""

from typing import Any

from nbconvert.exporters import Exporter
from nbgrader.converters import BaseConverter, NbGraderException

from nncourse import CourseError
from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.grading.coordinator import grade_class


class Adapter(Exporter):
    def __init__(self, parent: BaseConverter, **kwargs: Any) -> None:
        super().__init__(parent=parent, **kwargs)
        parent.assignments, parent.preprocessors = {}, []
        course = Course(parent.config, parent.coursedir, parent.log)
        pattern = course.directory.assignment_id
        failed = []
        try:
            for assignment in course.assignments(pattern) or [pattern]:
                failed += self.convert(course, assignment, parent)
        except (CourseError, OSError) as error:
            parent.log.error("%s", error)
            raise NbGraderException(str(error)) from None
        except KeyboardInterrupt:
            parent.log.error("Interrupted. The same command finishes the job.")
            raise SystemExit(130) from None
        if failed:
            raise NbGraderException(f"Could not be done for: {', '.join(failed)}")

    def convert(self, course: Course, assignment: str, converter: Any) -> list[str]:
        """Do the converter's work, and return the students for whom it failed."""
        raise NotImplementedError


class AutogradeAdapter(Adapter):
    def convert(self, course: Course, assignment: str, converter: Any) -> list[str]:
        students, notebooks = course.directory.student_id, course.directory.notebook_id
        loaded = load_assignment(course, assignment)
        return grade_class(course, loaded, students, notebooks, converter.force, converter)
