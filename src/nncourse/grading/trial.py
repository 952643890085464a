"""Grade notebooks that are held in memory, with no gradebook and no files written."""

from collections.abc import Mapping
from contextlib import closing

from nncourse import CourseError
from nncourse.course.assignment import Assignment
from nncourse.course.folder import Course
from nncourse.files import Files
from nncourse.gradebook.records import Record
from nncourse.grading.dispatch import grade_each
from nncourse.grading.job import Breakdown
from nncourse.grading.pool import Pool
from nncourse.grading.settings import Grader


def grade_notebooks(
    course: Course, assignment: Assignment, submissions: Mapping[str, Files], **settings: object
) -> dict[str, dict[str, Record]]:
    """Each submission's records, by notebook. `settings` override those of `c.Grader`.

    A test counts here even if the instructor's own solution fails it.
    """
    grader = Grader.of(course, **settings)
    blank = grader.job(course, assignment)
    records = {}
    with closing(grade_each(blank, submissions.items(), grader, Pool())) as results:
        for name, outcome, _ in results:
            if isinstance(outcome, Breakdown):
                raise CourseError(f"The grader broke down on {name} ({outcome}).")
            records[name] = {notebook: graded.record for notebook, graded in outcome.items()}
    return {name: records[name] for name in submissions}
