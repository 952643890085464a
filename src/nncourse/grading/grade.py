"""Grade one submission: repair, run, judge. This runs in a worker."""

import tempfile
from collections.abc import Callable
from contextlib import chdir, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from nncourse.checks.failure import STOPPED
from nncourse.course.assignment import Master
from nncourse.files import Files, digest, write_files
from nncourse.gradebook.records import Mark, Record
from nncourse.grading.graded_notebook import write_notebook
from nncourse.grading.job import Graded, Job
from nncourse.grading.judge import Judge
from nncourse.grading.portable import Portable
from nncourse.repair.rebuild import Placed, Repaired, find_and_repair
from nncourse.sandbox.replay import Replaying

# Starts a session for this notebook in this scratch folder.
Start = Callable[[Master, Path], Any]


def grade_submission(job: Job, start: Start) -> dict[str, Graded]:
    found = find_and_repair(job.assignment, job.files)
    return {
        master.name: _grade_notebook(job, master, found[master.name], start)
        for master in job.assignment.notebooks
        if master.name in job.notebooks
    }


def _grade_notebook(job: Job, master: Master, repaired: Repaired | None, start: Start) -> Graded:
    if repaired is None:
        record = Record(repairs=[f"{master.name}.ipynb was not handed in."])
        record.marks = {cell.grade_id: Mark(0, "") for cell in master.graded_cells}
        return Graded(record, b"")
    record = Record(failure=repaired.failure, repairs=repaired.repairs)
    record.doubts = list(repaired.doubts.values())
    marks: dict[Placed, Mark] = {}
    if job.method.execute and not repaired.failure:
        marks = _run(job, master, repaired.cells, record, start)
    _mark(repaired, marks, record)
    return Graded(record, write_notebook(master, repaired.cells, record))


def _run(
    job: Job, master: Master, cells: list[Placed], record: Record, start: Start
) -> dict[Placed, Mark]:
    files = job.working_files()
    process = Replaying(lambda scratch: start(master, scratch), files, job.method.limits)
    portable = Portable(files) if master.in_python else None
    judge = Judge(master, process, portable, job.method)
    with closing(process), chdir(_judges_folder(job.assignment.fingerprint, job.assignment.files)):
        judge.run(cells)
    record.stops = process.stops
    if portable and portable.missing:
        missing = ", ".join(sorted(portable.missing))
        record.repairs.append(
            f"Lines that need {missing} were skipped: the grader does not have it."
        )
    return judge.marks


def _judges_folder(fingerprint: str, files: Files) -> Path:
    """Tests read the instructor's files from a copy that no submission can touch."""
    folder = Path(tempfile.gettempdir(), fingerprint)
    if not folder.exists():
        folder.mkdir()
        write_files(folder, files)
    return folder


def _mark(repaired: Repaired, marks: dict[Placed, Mark], record: Record) -> None:
    own = [cell for cell in repaired.cells if cell.by_student]
    everything = digest(*(cell.source for cell in own))
    for cell in repaired.cells:
        if not (original := cell.master):
            continue
        if original.role == "answer" and not cell.by_student and not repaired.failure:
            record.unanswered.append(original.grade_id)
        if original.points is None:
            continue
        answer = [c.source for c in own if c.master and c.master.exercise == original.exercise]
        basis = everything if original.role == "task" else digest(*answer)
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
