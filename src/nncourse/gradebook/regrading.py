"""Record what each grading depended on, and tell later whether any of that has changed."""

import json
from collections.abc import Container
from functools import cache
from pathlib import Path

from nncourse import checks
from nncourse.course.assignment import Assignment, CellKey
from nncourse.course.submitted import Submitted
from nncourse.files import EXCHANGE_FILES, Files, digest, digest_files
from nncourse.gradebook.questions import Question, questions
from nncourse.gradebook.records import UNKNOWN_GROUND, Ground, Record
from nncourse.notebook.outputs import as_text
from nncourse.versions import installed_versions


@cache
def software_digest() -> str:
    """Changes with the checks library, and with the version of Python or of a library."""
    folder = Path(checks.__file__).parent
    code = {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*.py")}
    return digest(digest_files(code), json.dumps(installed_versions()))


class Regrading:
    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        self._questions = {master.name: questions(master) for master in assignment.notebooks}

    def stamp(self, notebook: str, record: Record, submitted: Submitted, complete: bool) -> None:
        """A grading that is not `complete` gets no fingerprint, so the next run does it again."""
        if complete:
            record.fingerprint = submitted.fingerprint(self._assignment)
            record.software = software_digest()
        # Where no notebook could be read, a person marks the files themselves.
        files = digest_files(_own_files(submitted)) if record.failure else ""
        beside = sorted(map(digest, added_files(submitted, self._assignment).values()))
        for cell, mark in record.marks.items():
            question = self._questions[notebook][cell]
            parts = [record.answers.get(answer, "") for answer in question.answers]
            by_hand = cell in question.answers  # it may say "see my sketch"
            answers = digest(*parts, *(beside if by_hand else ()))
            mark.ground = Ground(
                files or mark.basis, question.digest, mark.score, answers, question.rubric
            )

    def is_stale(
        self,
        records: dict[str, Record],
        submitted: Submitted,
        typed: Container[CellKey] | None = None,
    ) -> bool:
        """A record without a fingerprint is not: its marks already await a person.

        Given the cells whose marks were `typed` in formgrader, only their rubrics count.
        """
        fingerprint = submitted.fingerprint(self._assignment)
        return any(
            record.fingerprint != fingerprint
            or record.software not in ("", software_digest())
            or {cell: mark.ground.question for cell, mark in record.marks.items()}
            != {cell: question.digest for cell, question in self._questions[notebook].items()}
            or any(
                mark.ground.rubric != self._questions[notebook][cell].rubric
                for cell, mark in record.marks.items()
                if typed is None or (notebook, cell) in typed
            )
            for notebook, record in records.items()
            if record.fingerprint
        )

    def read_records(self, folder: Path, submitted: Submitted) -> dict[str, Record]:
        """By notebook, from the student's folder in autograded/."""
        records = {}
        for notebook in self._questions:
            if record := Record.read(folder, notebook):
                records[notebook] = record
                if any(mark.ground == UNKNOWN_GROUND for mark in record.marks.values()):
                    self._recover_grounds(folder, notebook, record, submitted)
        return records

    def _recover_grounds(
        self, folder: Path, notebook: str, record: Record, submitted: Submitted
    ) -> None:
        """The first release stored no grounds, but its graded folder shows what a marker saw."""
        unchanged = record.fingerprint == submitted.fingerprint(self._assignment)
        asked = self._questions[notebook]
        path = folder / f"{notebook}.ipynb"
        same = _still_asked(path, asked) if path.exists() else set(asked if unchanged else ())
        files, own = "", _own_files(submitted)
        if record.failure:
            copied = all(
                (folder / n).is_file() and (folder / n).read_bytes() == own[n] for n in own
            )
            files = digest_files(own) if unchanged or copied else "other files"
        for cell, mark in record.marks.items():
            question = asked[cell].digest if cell in same else "another question"
            rubric = asked[cell].rubric if cell in same else ""
            mark.ground = Ground(files or mark.basis, question, mark.score, rubric=rubric)


def added_files(submitted: Submitted, assignment: Assignment, notebooks: bool = False) -> Files:
    """What the student added to the assignment's files, such as a sketch."""
    own = {n: data for n, data in _own_files(submitted).items() if n not in assignment.files}
    return {n: data for n, data in own.items() if notebooks or not n.endswith(".ipynb")}


def _own_files(submitted: Submitted) -> Files:
    return {name: data for name, data in submitted.files.items() if name not in EXCHANGE_FILES}


def _still_asked(graded: Path, asked: dict[str, Question]) -> set[str]:
    """The questions that stand in this graded notebook as they do in the source now."""
    try:
        cells = json.loads(graded.read_bytes())["cells"]
    except ValueError, KeyError:
        return set()
    text = "".join(as_text(cell["source"]) + "\0" for cell in cells)
    markings = [cell["metadata"].get("nbgrader", {}) for cell in cells]
    points = {marking.get("grade_id"): marking.get("points") for marking in markings}
    return {
        cell
        for cell, question in asked.items()
        if points.get(cell) == question.points and all(f"{t}\0" in text for t in question.texts)
    }
