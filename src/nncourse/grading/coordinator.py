"""Grade a class: send what has changed to the workers, and be the one writer of the results.

The lazy imports are those that can wait until the workers have begun theirs.
"""

import fnmatch
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from nbgrader.converters import Autograde

from nncourse import CourseError
from nncourse.course.adapter import call_hook
from nncourse.course.assignment import Assignment, Master
from nncourse.course.folder import Course
from nncourse.course.submitted import Submitted, read_submission
from nncourse.files import Files
from nncourse.gradebook.records import Mark, Record
from nncourse.grading.job import Breakdown, Graded, Results
from nncourse.grading.launcher import Kind
from nncourse.grading.pool import Pool
from nncourse.grading.settings import Grader
lazy from nncourse.gradebook.mirror import mirror_source
lazy from nncourse.gradebook.regrading import Regrading
lazy from nncourse.gradebook.writer import MarkWriter, refresh_late_penalties
lazy from nncourse.grading.autograded import write_results
lazy from nncourse.grading.confirming import doubt_if_untouched, show_questions
lazy from nncourse.grading.dispatch import grade_each
lazy from nncourse.grading.progress import Progress, printable, summarise
lazy from nncourse.grading.solution import Solution

# What an odd file or name can cause. It must not stop the rest of the class.
_ONE_STUDENTS = (OSError, ValueError, OverflowError, RecursionError, MemoryError)


def grade_class(
    course: Course,
    assignment: Assignment,
    students: str = "*",
    notebooks: str = "*",
    force: bool = False,
    options: Autograde | None = None,
) -> list[str]:
    """Grade whatever is new or changed. Returns the students who could not be graded.

    `options` is nbgrader's own converter, which holds its usual settings and hooks.
    """
    options = options or Autograde(coursedir=course.directory, config=course.config)
    run = _Run(course, assignment, notebooks, options)
    name = assignment.name
    chosen = [s for s in course.students(name, students) if s not in course.excluded_students]
    with course.lock(name), run.head_start(chosen, force), course.gradebook() as gradebook:
        writer = MarkWriter(course, gradebook, assignment, mirror_source(gradebook, assignment))
        if not options.create_student and (
            unknown := [s for s in chosen if not writer.has_student(s)]
        ):
            raise CourseError(f"These students are not in the gradebook: {', '.join(unknown)}.")
        try:
            run.grade(chosen, writer, force)
        finally:
            gradebook.db.rollback()
            refresh_late_penalties(course, gradebook, name)
        summarise(course.log, run.records, writer.awaiting_marks())
    return [s for s in chosen if any(record.failure for record in run.records[s].values())]


class _Run:
    def __init__(
        self, course: Course, assignment: Assignment, notebooks: str, options: Autograde
    ) -> None:
        self._course, self.assignment, self._options = course, assignment, options
        self._settings = Grader.of(course)
        self._masters = [m for m in assignment.notebooks if fnmatch.fnmatch(m.name, notebooks)]
        if not self._masters:
            raise CourseError(f"No notebook of {assignment.name} matches {notebooks!r}.")
        self._blank_job = replace(
            self._settings.job(course, assignment),
            notebooks=tuple(master.name for master in self._masters),
            not_overwritten=tuple(options.exclude_overwriting.get(assignment.name, ())),
        )
        self._pool = Pool()
        self.records: dict[str, dict[str, Record]] = {}

    @cached_property
    def _regrading(self) -> Regrading:
        return Regrading(self.assignment)

    @contextmanager
    def head_start(self, students: list[str], force: bool) -> Iterator[None]:
        """If workers are sure to be needed, they do their imports while the gradebook opens."""
        with closing(self._pool):
            due = (force or not self._folder(student).exists() for student in students)
            if any(due) and not self._settings.scheduler:
                self._pool.prepare(Kind.of(self._blank_job))
            yield

    def grade(self, students: list[str], writer: MarkWriter, force: bool) -> None:
        began, name = time.monotonic(), self.assignment.name
        scores = writer.auto_scores()
        due = [s for s in students if force or not self._is_current(s, scores)]
        del scores
        with closing(Progress(self._course.log, name, len(due))) as progress:
            try:
                with closing(self._results(due)) as results:
                    for student, submitted, outcome in results:
                        try:
                            self._keep(student, submitted, outcome, writer)
                        except _ONE_STUDENTS as error:  # a full disk will fail again, and stop
                            breakdown = Breakdown(f"{type(error).__name__}: {error}"[:200])
                            self._keep(student, replace(submitted, files={}), breakdown, writer)
                        progress.advance(student, self.records[student])
            finally:
                if left := len(due) - progress.done:
                    message = "%d not graded yet: any earlier marks of theirs are out of date."
                    self._course.log.warning(message, left)
        self._course.log.info(
            "%s: graded %d in %.1f s; %d unchanged since they were graded.",
            *(name, len(due), time.monotonic() - began, len(students) - len(due)),
        )

    def _folder(self, student: str) -> Path:
        return self._course.autograded(student, self.assignment.name)

    def _read(self, student: str) -> Submitted:
        try:
            return read_submission(self._course, student, self.assignment.name)
        except _ONE_STUDENTS as error:
            return Submitted(failure=f"Its folder cannot be read ({type(error).__name__}).")

    def _is_current(
        self, student: str, scores: dict[tuple[str, str], dict[str, float | None]]
    ) -> bool:
        """Its record is of this work and these tests, and the gradebook agrees with the record."""
        if not self._folder(student).exists():
            return False
        submitted = self._read(student)
        stored = self._regrading.read_records(self._folder(student), submitted)
        records = {master.name: stored.get(master.name, Record()) for master in self._masters}
        for name, record in records.items():
            recorded = {cell: mark.score for cell, mark in record.marks.items()}
            if not record.software or recorded != scores.get((student, name), {}):
                return False
        self.records[student] = records
        return not self._regrading.is_stale(records, submitted)

    def _results(
        self, students: list[str]
    ) -> Generator[tuple[str, Submitted, Results | Breakdown]]:
        if not students:
            return
        solution = None
        submissions = map(self._submission, students)
        results = grade_each(self._blank_job, submissions, self._settings, self._pool)
        with closing(results):
            for (student, submitted), outcome, solved in results:
                if self._blank_job.method.execute and not isinstance(outcome, Breakdown):
                    solution = solution or self._solution(solved)
                    solution.review(outcome)
                yield student, submitted, outcome

    def _solution(self, outcome: Results) -> Solution:
        solution = Solution(self.assignment, outcome)
        for failure in solution.failures():
            self._course.log.warning("Your own solution fails %s", printable(failure)[:500])
        return solution

    def _submission(self, student: str) -> tuple[tuple[str, Submitted], Files]:
        submitted = self._read(student)
        self._call_hook(self._options.pre_convert_hook, student)
        return (student, submitted), {} if submitted.failure else submitted.files

    def _keep(
        self, student: str, submitted: Submitted, outcome: Results | Breakdown, writer: MarkWriter
    ) -> None:
        """Marks first, then files, then the record: a run cut short anywhere is simply redone."""
        folder = self._folder(student)
        earlier = self._regrading.read_records(folder, submitted)
        complete = self._blank_job.method.execute and not isinstance(outcome, Breakdown)
        if submitted.failure or isinstance(outcome, Breakdown):
            failure = submitted.failure or f"The grader broke down ({outcome}). Run it again."
            outcome = {master.name: _ungraded(master, failure) for master in self._masters}
        records = self.records[student] = {name: graded.record for name, graded in outcome.items()}
        for name, record in records.items():
            self._regrading.stamp(name, record, submitted, complete)
            if record.failure:
                record.failure = " ".join([record.failure, *submitted.left_out[:5]])
            else:
                record.repairs += submitted.left_out[:20]
        doubt_if_untouched(self.assignment, records, earlier)
        writer.enter(student, submitted.timestamp, records, earlier)
        for master in self._masters:
            show_questions(master, outcome[master.name])
        job = replace(self._blank_job, files=submitted.files)
        write_results(folder, job, outcome, int(str(self._options.permissions), 8))
        if self._course.directory.groupshared:
            self._options.set_permissions(self.assignment.name, student)
        self._call_hook(self._options.post_convert_hook, student)

    def _call_hook(self, hook: Callable[..., object] | None, student: str) -> None:
        name = self.assignment.name
        call_hook(self._course, hook, name, student, self._course.submitted(student, name))


def _ungraded(master: Master, failure: str) -> Graded:
    marks = {cell.grade_id: Mark(None, "") for cell in master.graded_cells}
    return Graded(Record(failure=failure, marks=marks), b"")
