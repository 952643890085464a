"""Write each student's feedback pages, for nbgrader's command and for our own."""

import fnmatch
from pathlib import Path

from nbgrader.converters import GenerateFeedback

from nncourse.course.adapter import Adapter, call_hook
from nncourse.course.assignment import Assignment
from nncourse.course.folder import Course
from nncourse.files import EXCHANGE_FILES, digest, write_whole
from nncourse.gradebook.marks import StudentMarks, read_marks
from nncourse.gradebook.questions import questions
from nncourse.notebook.markup import code_colours
from nncourse.reports.feedback_page import feedback_page
from nncourse.reports.pages import template


class FeedbackAdapter(Adapter):
    nothing_to_do = "Nothing has been graded for {}. Run `nbgrader autograde` first."

    def students(self, course: Course, assignment: str) -> list[str]:
        return course.graded_students(assignment, course.directory.student_id)

    def convert(
        self, course: Course, assignment: Assignment, converter: GenerateFeedback
    ) -> list[str]:
        students, notebooks = course.directory.student_id, course.directory.notebook_id
        write_feedback(course, assignment, students, notebooks, converter)
        return []


def write_feedback(
    course: Course,
    assignment: Assignment,
    students: str = "*",
    notebooks: str = "*",
    options: GenerateFeedback | None = None,
) -> None:
    """Always rewrites the pages, since marks and comments change without any file changing."""
    feedback, everyone = (
        Feedback(course, assignment, options),
        read_marks(course, assignment, students),
    )
    graded = course.graded_students(assignment.name, students)
    chosen = [s for s in graded if s in everyone and s not in course.excluded_students]
    for student in chosen:
        feedback.write(everyone[student], notebooks)
    course.log.info("%s: wrote feedback for %d.", assignment.name, len(chosen))


class Feedback:
    """One assignment's pages. `options` is nbgrader's converter, with its settings and hooks."""

    def __init__(
        self, course: Course, assignment: Assignment, options: GenerateFeedback | None = None
    ) -> None:
        self._course, self._assignment = course, assignment
        self._options = options or GenerateFeedback(course.directory, config=course.config)
        self._questions = {master.name: questions(master) for master in assignment.notebooks}
        self._template = template("feedback.html.j2")

    def write(self, marks: StudentMarks, notebooks: str = "*") -> None:
        course, options, name = self._course, self._options, self._assignment.name
        graded_in, folder = (
            course.autograded(marks.student, name),
            course.feedback(marks.student, name),
        )
        mode, stamp = int(str(options.permissions), 8), _stamp(marks)
        call_hook(course, options.pre_convert_hook, name, marks.student, graded_in)
        for master in self._assignment.notebooks:
            if fnmatch.fnmatch(master.name, notebooks):
                graded = graded_in / f"{master.name}.ipynb"
                page = feedback_page(master, self._questions[master.name], graded, marks)
                html = self._template.render(page=page, stamp=stamp, code_colours=code_colours)
                write_whole(folder / f"{master.name}.html", html.encode(errors="replace"), mode)
        for file in EXCHANGE_FILES:
            if (graded_in / file).is_file():
                write_whole(folder / file, (graded_in / file).read_bytes(), mode)
        if course.directory.groupshared:
            options.set_permissions(name, marks.student)
        call_hook(course, options.post_convert_hook, name, marks.student, graded_in)

    def current_pages(self, marks: StudentMarks) -> dict[str, Path]:
        """The pages that have been written, by notebook. Stale ones are rewritten first."""
        if marks.student in self._course.excluded_students:
            return {}
        folder, stamp = self._course.feedback(marks.student, self._assignment.name), _stamp(marks)
        pages = {notebook: folder / f"{notebook}.html" for notebook in self._questions}
        pages = {notebook: page for notebook, page in pages.items() if page.is_file()}
        if not all(stamp.encode() in page.read_bytes() for page in pages.values()):
            self.write(marks)
        return pages


def _stamp(marks: StudentMarks) -> str:
    """Stands in a page to say which marks, comments and gradings it shows."""
    return digest(repr(marks))
