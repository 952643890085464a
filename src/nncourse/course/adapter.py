"""How `nbgrader autograde`, `generate_feedback` and formgrader's buttons reach our code.

nbgrader builds its `exporter_class` after it has listed the submissions, and before it touches
any. So an exporter can do the whole job as it is built, and leave nbgrader an empty list.
pyproject.toml bounds the versions for which this order holds, and the tests run it.
"""

import logging
from collections.abc import Callable
from pathlib import Path

from nbconvert.exporters import Exporter
from nbgrader.apps import NbGraderAPI
from nbgrader.converters import BaseConverter, NbGraderException
from traitlets.config import Config

from nncourse import CourseError
from nncourse.course import listing
from nncourse.course.assignment import Assignment
from nncourse.course.folder import Course
from nncourse.course.source import load_assignment


class Adapter(Exporter):
    nothing_to_do = ""  # the error where `students` finds nobody

    def __init__(self, parent: BaseConverter, config: Config) -> None:
        super().__init__(parent=parent, config=config)
        parent.assignments, parent.preprocessors = {}, []
        listing.restore(parent.coursedir, parent.config)
        by_button, level = isinstance(parent.parent, NbGraderAPI), parent.log.level
        if by_button:  # formgrader shows the whole log, whatever level the server was given
            parent.log.setLevel(max(level, logging.INFO))
        try:
            failed = self._convert_all(Course(parent.config, parent.coursedir, parent.log), parent)
        except (CourseError, OSError) as error:
            parent.log.error("%s", error)
            raise NbGraderException(str(error)) from None
        except KeyboardInterrupt:
            parent.log.error("Interrupted. The same command finishes the job.")
            raise SystemExit(130) from None
        finally:
            parent.log.setLevel(level)
        # For a button the job is done: the log says why, and the work is ready to mark by hand.
        if failed and not by_button:
            raise NbGraderException(f"Could not be done for: {', '.join(failed)}")

    def _convert_all(self, course: Course, converter: BaseConverter) -> list[str]:
        pattern, students = course.directory.assignment_id, course.directory.student_id
        if not (known := course.assignments(pattern)):
            load_assignment(course, pattern)  # its error lists the assignments
        names = [name for name in known if self.students(course, name)]
        if not names:
            whose = "" if students == "*" else f" by {students}"
            raise CourseError(self.nothing_to_do.format(f"{pattern}{whose}"))
        failed = []
        for name in names:
            failed += self.convert(course, load_assignment(course, name), converter)
        return failed

    def students(self, course: Course, assignment: str) -> list[str]:
        raise NotImplementedError

    def convert(
        self, course: Course, assignment: Assignment, converter: BaseConverter
    ) -> list[str]:
        """Do the converter's work, and return the students for whom it failed."""
        raise NotImplementedError


def call_hook(
    course: Course, hook: Callable[..., object] | None, assignment: str, student: str, folder: Path
) -> None:
    """Call one of a converter's hooks as nbgrader does, with the notebooks that it converts."""
    if hook:
        notebooks = sorted(map(str, folder.glob("*.ipynb")))
        try:
            hook(assignment=assignment, student=student, notebooks=notebooks)
        except Exception:
            course.log.warning("A convert hook failed", exc_info=True)
