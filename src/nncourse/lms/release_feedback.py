"""`nbgrader release_feedback` for a class in which not all work came through the exchange."""

from nbgrader.exchange.default import ExchangeReleaseFeedback
from nbgrader.utils import temp_attrs

from nncourse.course.folder import Course
from nncourse.files import EXCHANGE_FILES


class ReleaseToExchangeUsers(ExchangeReleaseFeedback):
    """A student fetches feedback by the secret that `nbgrader submit` made. Others have none."""

    def copy_files(self) -> None:
        directory = self.coursedir
        course = Course(self.config, directory, self.log)
        unreachable = [
            student
            for assignment in course.assignments(directory.assignment_id)
            for student in course.graded_students(assignment, directory.student_id or "*")
            if (folder := course.feedback(student, assignment)).is_dir()
            and not all((folder / name).is_file() for name in EXCHANGE_FILES)
        ]
        if unreachable:
            self.log.warning(
                "These students did not hand in through nbgrader's exchange, so cannot fetch "
                "feedback from it: %s. `nncourse export` packs theirs for the LMS.",
                ", ".join(unreachable),
            )
        excluded = ",".join([*course.excluded_students, *unreachable])
        with temp_attrs(directory, student_id_exclude=excluded):
            super().copy_files()
