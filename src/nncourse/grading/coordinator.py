"""Grade a class: send what has changed to the workers, and be the one writer of the results."""

import fnmatch
import time
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from joblib import cpu_count
from nbgrader.converters import Autograde
from traitlets import TraitError

from nncourse import CourseError
from nncourse.course.assignment import Master
from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.course.submitted import Submitted, read_submission
from nncourse.gradebook.records import Mark, Record
from nncourse.gradebook.writer import MarkWriter, refresh_late_penalties
from nncourse.grading.autograded import write_results
from nncourse.grading.cluster import on_cluster
from nncourse.grading.job import Graded, Job
from nncourse.grading.pool import on_this_machine
from nncourse.grading.progress import Progress, summarise
from nncourse.grading.settings import Grader


def grade_class(
    course: Course,
    assignment: str,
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
    excluded = course.directory.student_id_exclude.split(",")
    chosen = [s for s in course.students(assignment, students) if s not in excluded]
    with _only_run(course, assignment), course.gradebook() as gradebook:
        writer = MarkWriter(gradebook, run.assignment)
        if not options.create_student and (
            unknown := [s for s in chosen if not writer.has_student(s)]
        ):
            raise CourseError(f"These students are not in the gradebook: {', '.join(unknown)}.")
        try:
            run.grade(chosen, writer, force)
        finally:
            gradebook.db.rollback()
            refresh_late_penalties(course, gradebook, assignment)
        summarise(course.log, run.records, writer.awaiting_marks())
    return [s for s in chosen if any(record.failure for record in run.records[s].values())]


@contextmanager
def _only_run(course: Course, assignment: str) -> Iterator[None]:
    try:
        with FileLock(course.root / ".nncourse" / f"{assignment}.lock", timeout=0):
            yield
    except Timeout:
        raise CourseError(f"{assignment} is being graded by another command.") from None


@dataclass
class _Sent:
    student: str
    submitted: Submitted
    job: Job


class _Run:
    def __init__(self, course: Course, name: str, notebooks: str, options: Autograde) -> None:
        self._course, self._options = course, options
        try:
            self._settings = Grader(config=course.config)
        except (TraitError, ValueError) as error:
            raise CourseError(f"A setting of c.Grader cannot be used: {error}") from error
        self.assignment = load_assignment(course, name)
        self._masters = [m for m in self.assignment.notebooks if fnmatch.fnmatch(m.name, notebooks)]
        if not self._masters:
            raise CourseError(f"No notebook of {name} matches {notebooks!r}.")
        self._blank_job = Job(
            self.assignment,
            tuple(master.name for master in self._masters),
            {},
            tuple(options.exclude_overwriting.get(name, ())),
            self._settings.method(course),
        )
        self.records: dict[str, dict[str, Record]] = {}

    def grade(self, students: list[str], writer: MarkWriter, force: bool) -> None:
        began, name = time.monotonic(), self.assignment.name
        scores = writer.auto_scores()
        due = [s for s in students if force or not self._is_current(s, scores)]
        del scores
        with closing(Progress(self._course.log, name, len(due))) as progress:
            try:
                with closing(self._results(due)) as results:
                    for sent, outcome in results:
                        self._keep(sent, outcome, writer)
                        progress.advance(sent.student, self.records[sent.student])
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
        return read_submission(self._course, student, self.assignment.name)

    def _is_current(self, student: str, scores: dict[tuple[str, str], Any]) -> bool:
        """Its record is of this work and these tests, and the gradebook agrees with the record."""
        records, fingerprint = {}, ""
        for master in self._masters:
            record = Record.read(self._folder(student), master.name)
            if record is None:
                return False
            fingerprint = fingerprint or self._read(student).fingerprint(self.assignment)
            recorded = {cell: mark.score for cell, mark in record.marks.items()}
            if (record.fingerprint, recorded) != (
                fingerprint,
                scores.get((student, master.name), {}),
            ):
                return False
            records[master.name] = record
        self.records[student] = records
        return True

    def _results(self, students: list[str]) -> Generator[tuple[_Sent, Any], None, None]:
        """Only a few submissions are in memory at once, however large the class."""
        if not students:
            return
        if address := self._settings.scheduler:
            place = on_cluster(address)
        else:
            place = on_this_machine(self._settings.workers or cpu_count())
        waiting = students[::-1]
        running: dict[Future[Any], _Sent] = {}
        with place as workers:
            while waiting or running:
                room = workers.width() * 5 // 4 + 1  # so that a free worker finds a job waiting
                while waiting and len(running) < room:
                    student = waiting.pop()
                    submitted = self._read(student)
                    sent = _Sent(
                        student, submitted, replace(self._blank_job, files=submitted.files)
                    )
                    self._call_hook(self._options.pre_convert_hook, student)
                    if submitted.failure:
                        yield sent, None
                    else:
                        running[workers.submit(sent.job)] = sent
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield running.pop(future), _outcome(future)

    def _keep(
        self, sent: _Sent, outcome: dict[str, Graded] | str | None, writer: MarkWriter
    ) -> None:
        """Marks first, then files, then the record: a run cut short anywhere is simply redone."""
        student, submitted, folder = sent.student, sent.submitted, self._folder(sent.student)
        earlier = {master.name: Record.read(folder, master.name) for master in self._masters}
        broke_down = isinstance(outcome, str)
        if not isinstance(outcome, dict):
            failure = submitted.failure or f"The grader broke down ({outcome}). Run it again."
            outcome = {master.name: _ungraded(master, failure) for master in self._masters}
        records = self.records[student] = {name: graded.record for name, graded in outcome.items()}
        for name, record in records.items():
            if self._blank_job.method.execute and not broke_down:
                record.fingerprint = submitted.fingerprint(self.assignment)
            if record.failure:
                record.failure = " ".join([record.failure, *submitted.left_out[:5]])
                # Manual marks stay valid for the earlier answers, should those come back.
                for cell, mark in (earlier[name] or Record()).marks.items():
                    if cell in record.marks:
                        record.marks[cell].basis = mark.basis
            else:
                record.repairs += submitted.left_out[:20]
        writer.enter(student, submitted.timestamp, records, earlier)
        write_results(folder, sent.job, outcome, int(str(self._options.permissions), 8))
        if self._course.directory.groupshared:
            self._options.set_permissions(self.assignment.name, student)
        self._call_hook(self._options.post_convert_hook, student)

    def _call_hook(self, hook: Any, student: str) -> None:
        if hook:
            folder = self._course.submitted(student, self.assignment.name)
            notebooks = sorted(map(str, folder.glob("*.ipynb")))
            try:
                hook(assignment=self.assignment.name, student=student, notebooks=notebooks)
            except Exception:
                self._course.log.warning("A convert hook failed", exc_info=True)


def _outcome(future: Future[Any]) -> dict[str, Graded] | str:
    try:
        return future.result()
    except CourseError:
        raise
    except Exception as error:  # Dask gives up on a job that has seen several workers die
        return f"{type(error).__name__}: {error}"


def _ungraded(master: Master, failure: str) -> Graded:
    marks = {cell.grade_id: Mark(None, "") for cell in master.graded_cells}
    return Graded(Record(failure=failure, marks=marks), b"")
