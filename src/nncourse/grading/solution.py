"""Grade the instructor's own solution first, to learn which tests can be relied on here."""

from collections.abc import Iterator
from dataclasses import replace

from nncourse.checks.failure import CHECK_ERROR
from nncourse.course.assignment import Assignment
from nncourse.gradebook.records import Mark
from nncourse.grading.job import Job, Results

UNRELIABLE = (
    "The instructor's own solution fails this test in the grader, so a person will mark it."
)


def solution_job(job: Job) -> Job:
    notebooks = job.assignment.notebooks
    files = {f"{master.name}.ipynb": master.answered(master.solutions) for master in notebooks}
    return replace(job, files=job.assignment.files | files)


class Solution:
    def __init__(self, assignment: Assignment, results: Results) -> None:
        self._results = results
        self._points = {
            (master.name, cell.grade_id): cell.points or 0
            for master in assignment.notebooks
            for cell in master.cells
            if cell.role == "test" and master.name in results
        }

    def failures(self) -> Iterator[str]:
        """For the instructor alone, since the reasons may quote hidden tests."""
        for (notebook, test), points in self._points.items():
            graded = self._results[notebook]
            mark = graded.record.marks[test]
            if mark.mistake or (mark.score or 0) < points:
                reason = graded.errors.get(test) or mark.message or graded.record.failure
                reason = reason or f"It earns {mark.score:g} of {points:g} points."
                yield f"`{test}` in {notebook}.ipynb: {reason}"

    def review(self, results: Results) -> None:
        """Amend one student's marks by what the solution earned."""
        for (notebook, test), points in self._points.items():
            graded, model = results[notebook], self._results[notebook]
            if graded.record.failure or not graded.notebook or not points:
                continue
            mark = graded.record.marks[test]
            if (model.record.marks[test].score or 0) < points:
                graded.record.marks[test] = Mark(
                    mark.score, mark.basis, CHECK_ERROR, UNRELIABLE, True
                )
            elif model.credits.get(test) == points and test in graded.credits:
                # The solution ends on full marks, so the last value is meant as a score.
                mark.score = graded.credits[test]
