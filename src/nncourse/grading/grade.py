"""Grade one submission: repair, run, judge. This runs in a worker."""

import json
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir, closing
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path

from nncourse.checks.failure import STOPPED
from nncourse.course.assignment import Master
from nncourse.files import digest
from nncourse.gradebook.records import Mark, Record
from nncourse.grading.graded_notebook import write_notebook
from nncourse.grading.job import Graded, Job, Results
from nncourse.grading.judge import Judge
from nncourse.grading.patience import NeedsMoreTime, Patience
from nncourse.grading.plain_tests import credit_meant
from nncourse.grading.second_look import SecondLook
from nncourse.notebook.outputs import first_error
from nncourse.repair.placed import Placed
from nncourse.repair.rebuild import Repaired, find_and_repair
from nncourse.sandbox.replay import Replaying
from nncourse.sandbox.scratch import Layout
from nncourse.sandbox.sessions import Session

# Starts a session for this notebook. Takes its scratch folder, and the working folder in that.
Start = Callable[[Master, Path, Path], Session]


def grade_submission(job: Job, start: Start) -> Results:
    """Notebooks run in order in one folder, so each can load what an earlier one saved."""
    found = find_and_repair(job.assignment, job.files)
    masters = list(job.assignment.notebooks)
    while masters[-1].name not in job.notebooks:
        masters.pop()
    grading = _Grading(job, start)
    results = {m.name: grading.notebook(m, found[m.name], m is masters[-1]) for m in masters}
    return {name: results[name] for name in job.notebooks}


class _Grading:
    def __init__(self, job: Job, start: Start) -> None:
        self._job, self._start = job, start
        self._files = job.working_files()
        self._private = False  # whether a hidden plain test could have been saved to a file

    def notebook(self, master: Master, repaired: Repaired | None, last: bool) -> Graded:
        if repaired is None:
            record = Record(repairs=[f"{master.name}.ipynb was not handed in."])
            record.marks = {cell.grade_id: Mark(0, "") for cell in master.graded_cells}
            return Graded(record, b"")
        record = Record(failure=repaired.failure, repairs=repaired.repairs)
        record.doubts = list(repaired.doubts.values())
        marks: dict[Placed, Mark] = {}
        private: set[Placed] = set()
        patience = Patience(self._job.method.limits, self._job.timings.get(master.name, {}))
        if self._job.method.execute and not repaired.failure:
            # A later notebook could need what a slow cell saves.
            first_try = last and bool(self._job.timings) and not self._job.method.run_illustrations
            run = partial(self._run, master, repaired.cells, record, patience, last)
            with chdir(_judges_folder(self._job)):
                try:
                    judge = run(first_try)
                except NeedsMoreTime:
                    judge = run(first_try=False)
            marks, private = judge.marks, judge.private_cells
        _mark(repaired, marks, record)
        graded = Graded(record, write_notebook(master, repaired.cells, record, private))
        graded.timings, earlier = patience.timings, ""
        for cell in repaired.cells:
            error, test = first_error(cell.outputs), cell.master
            raised = f"{error['ename']}: {error['evalue']}" if error else ""
            if not (test and cell in marks):
                earlier = f" (an earlier cell raised {raised})" if error else earlier
            elif error:
                graded.errors[test.grade_id] = raised + earlier
            elif (credit := credit_meant(cell.outputs, test.points or 0)) is not None:
                graded.credits[test.grade_id] = credit
        return graded

    def _run(
        self,
        master: Master,
        cells: list[Placed],
        record: Record,
        patience: Patience,
        last: bool,
        first_try: bool,
    ) -> Judge:
        job = self._job
        layout = Layout(self._files, job.shared.place, job.shared.with_submissions)
        deadline = time.monotonic() + job.method.limits.notebook_seconds

        def fresh() -> Replaying:
            return Replaying(partial(self._start, master), layout, deadline)

        def rerun(cells: list[Placed]) -> Mark | None:
            ran = judge.stopped_cells
            copies = [replace(c, source=ran.get(c, c.source), outputs=[]) for c in cells]
            no_hints = replace(job, method=replace(job.method, hints=False))
            with closing(fresh()) as process:
                again = Judge(no_hints, master, process, patience, self._private)
                again.run(copies)
            return again.marks.get(copies[-1])

        with closing(fresh()) as process:
            judge = Judge(job, master, process, patience, self._private)
            judge.run(cells, first_try)
            if not last:
                saved = process.saved_files(2 * job.method.limits.disk_mb * 2**20)
                self._private |= judge.private and saved != self._files
                self._files = saved
        record.stops = process.stops
        record.repairs += judge.portable.notes()
        if master.in_python:
            SecondLook(master, cells, judge, rerun).review(record)
        return judge


def _judges_folder(job: Job) -> Path:
    """Tests read the instructor's files from a copy that no submission can touch."""
    layout = Layout(job.assignment.files, job.shared.place, job.shared.with_judge)
    folder = Path(tempfile.gettempdir(), digest(job.assignment.fingerprint, *layout.shared))
    return layout.working_folder(folder) if folder.exists() else layout.build(folder)


def _digest(cells: list[Placed]) -> str:
    pictures = [json.dumps(cell.attachments, sort_keys=True) for cell in cells if cell.attachments]
    return digest(*(cell.source for cell in cells), *pictures)


def _mark(repaired: Repaired, marks: dict[Placed, Mark], record: Record) -> None:
    own = [cell for cell in repaired.cells if cell.by_student]
    everything = _digest(own)
    for place, cell in enumerate(repaired.cells):
        if not (original := cell.master):
            continue
        if original.role == "answer" and not cell.by_student and not repaired.failure:
            record.unanswered.append(original.grade_id)
        if original.role == "answer":
            # A marker reads on, into any cells that the student added under the answer.
            added = takewhile(lambda c: not c.master, repaired.cells[place + 1 :])
            more = [c for c in added if original.manual and c.source.strip()]
            record.answers[original.grade_id] = _digest([cell, *more])
        if original.points is None:
            continue
        answer = [c for c in own if c.master and c.master.exercise == original.exercise]
        basis = everything if original.role == "task" else _digest(answer)
        if repaired.failure or original.role == "task":
            mark = Mark(None, basis)
        elif original.manual:
            mark = Mark(None if cell.by_student else 0, basis)
        elif cell in marks:
            mark = replace(marks[cell], basis=basis)
        else:
            mark = Mark(0, basis, STOPPED, "This test did not run.", doubtful=True)
        # A doubt matters only where the other choice could have earned more.
        in_doubt = original.exercise in repaired.doubts or "" in repaired.doubts
        mark.doubtful |= in_doubt and (mark.score or 0) < original.points
        record.marks[original.grade_id] = mark
