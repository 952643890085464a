"""The marks that people give: their scores in the gradebook, and our log of who gave what.

The gradebook has no room for a marker's name or a rubric's items, so those go to a file that is
only ever added to. Formgrader writes to the gradebook alone, and without looking. Where it has
replaced a logged mark, both are kept and a person chooses.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from nbgrader import api
from pydantic import BaseModel, ValidationError
from sqlalchemy import update

from nncourse.course.assignment import Assignment, CellKey
from nncourse.course.folder import Course
from nncourse.gradebook.queries import cell_rows
from nncourse.gradebook.rubric import ManualMark, Rubric

FORMGRADER = "formgrader"  # stands for whoever wrote to the gradebook without us


class Entry(BaseModel, frozen=True):
    """One line of the log."""

    grade: str  # the gradebook's id, which outlasts a new name for the student or the assignment
    student: str
    cell: CellKey
    by: str
    at: datetime
    mark: ManualMark
    share: bool = False  # of one total for the whole submission
    questioned: bool = False  # a regrade has asked about it, so formgrader may replace it


@dataclass(slots=True)
class Grade:
    """One cell of one student's work, as the gradebook has it."""

    id: str
    student: str
    cell: CellKey
    sheet: str  # formgrader's id for the notebook
    auto: float | None
    manual: float | None
    extra: float | None
    flagged: bool  # nbgrader's `needs_manual_grade`
    comment_id: str  # empty for a test with no answer to comment on
    comment: str
    shares_comment: bool  # with the exercise's other tests
    rubric: Rubric
    history: list[Entry]

    @property
    def entry(self) -> Entry | None:
        """The log's last word, if the gradebook still has its score."""
        last = self.history[-1] if self.history else None
        return last if last and last.mark.score == self.manual else None

    @property
    def given(self) -> ManualMark:
        """Under the rubric as it was then."""
        mark = self.entry.mark if self.entry else ManualMark(self.manual)
        return replace(mark, note=self.comment.replace(mark.sentences, "", 1).strip())

    @property
    def mark(self) -> ManualMark:
        """Under the rubric as it is now."""
        return self.given.under(self.rubric)

    @property
    def replaced(self) -> Entry | None:
        """The logged mark that formgrader has written over."""
        if not self.history or (last := self.history[-1]).questioned:
            return None
        words_kept = self.shares_comment or last.share or last.mark.comment in self.comment
        return None if words_kept and last.mark.score in (None, self.manual) else last

    @property
    def doubt(self) -> str:
        """Why a person must look again, where the gradebook itself does not show it."""
        if replaced := self.replaced:
            return f"formgrader has replaced what {replaced.by} gave; choose in `nncourse mark`"
        if self.entry and len(self.mark.items) < len(self.entry.mark.items):
            return "a rubric item that it got is gone, or has changed beyond recognition"
        return ""

    @property
    def awaiting(self) -> bool:
        return bool(self.flagged or self.doubt or self.score_given > self.rubric.points)

    @property
    def score_given(self) -> float:
        return (self.mark.score if self.history else self.manual) or 0

    @property
    def score(self) -> float:
        if self.manual is None and self.auto is None:
            return 0
        return (self.score_given if self.manual is not None else self.auto or 0) + (self.extra or 0)


class ManualMarks:
    """One assignment's."""

    def __init__(self, course: Course, assignment: Assignment) -> None:
        self._course, self._name = course, assignment.name
        self._cells = {
            (m.name, c.grade_id): c for m in assignment.notebooks for c in m.graded_cells
        }
        self._rubrics = {key: Rubric.of(cell) for key, cell in self._cells.items()}
        self._path = course.collected(assignment.name) / "marking.jsonl"
        self._history: dict[str, list[Entry]] = defaultdict(list)
        self._read_to, self._tail = 0, b""
        self._unlogged: list[Entry] = []

    def read(
        self,
        gradebook: api.Gradebook,
        cells: Collection[CellKey] | None = None,
        students: Collection[str] | None = None,
    ) -> list[Grade]:
        """All of them, unless some are named."""
        where = [api.SubmittedAssignment.student_id.in_(students)] if students else []
        if cells:
            names = {n for key in cells for n in (key[1], self._cells[key].exercise)}
            where.append(api.BaseCell.name.in_(names))
        note, grade = api.Comment, api.Grade
        comments = {
            (student, notebook, cell): (comment_id, text or "")
            for student, notebook, cell, comment_id, text in cell_rows(
                gradebook, self._name, note, note.id, note.manual_comment, where=where
            )
        }
        columns = grade.auto_score, grade.manual_score, grade.extra_credit, grade.needs_manual_grade
        rows = cell_rows(
            gradebook, self._name, grade, grade.id, grade.notebook_id, *columns, where=where
        ).all()
        self._read_log()
        found = []
        for student, notebook, name, grade_id, sheet, auto, manual, extra, flagged in rows:
            if cells and (notebook, name) not in cells:
                continue
            key = notebook, name
            answer = self._cells[key].exercise if key in self._cells else name
            comment_id, comment = comments.get((student, notebook, answer), ("", ""))
            rubric = self._rubrics.get(key) or Rubric(float("inf"))  # gone from the source
            history = self._history.get(grade_id, [])[:]
            found.append(
                Grade(
                    *(grade_id, student, key, sheet, auto, manual, extra, flagged),
                    *(comment_id, comment, answer != name or not comment_id, rubric, history),
                )
            )
        return found

    def read_logged(self, gradebook: api.Gradebook) -> list[Grade]:
        """Those that the log knows. It costs nothing before anyone has marked."""
        self._read_log()
        cells = {entries[-1].cell for entries in self._history.values()} & self._cells.keys()
        return [grade for grade in self.read(gradebook, cells) if grade.history] if cells else []

    @contextmanager
    def editing(self) -> Iterator[api.Gradebook]:
        """Nobody else writes between what is read and what is given in here. All or nothing."""
        with self._course.lock(self._name), self._course.gradebook() as gradebook:
            # Changes nothing, but takes the database's lock: formgrader does not know ours.
            same = update(api.Assignment).filter_by(name=self._name).values(name=self._name)
            gradebook.db.execute(same)
            self._unlogged = []
            yield gradebook
            self.commit(gradebook)

    def give(
        self, gradebook: api.Gradebook, grade: Grade, mark: ManualMark, by: str, share: bool = False
    ) -> None:
        """A mark without a score leaves the cell awaiting one."""
        now = datetime.now(UTC)
        entry = Entry(
            grade=grade.id, student=grade.student, cell=grade.cell, by=by, at=now, mark=mark
        )
        if grade.replaced or (grade.manual is not None and not grade.entry):
            theirs = {"by": FORMGRADER, "mark": ManualMark(grade.manual, grade.comment)}
            self._unlogged.append(entry.model_copy(update=theirs))
        flagged = mark.score is None and (grade.awaiting or grade.manual is not None)
        self._write(gradebook, grade, entry.model_copy(update={"share": share}), flagged)

    def follow_rubric(
        self,
        gradebook: api.Gradebook,
        grades: Iterable[Grade],
        edited: Rubric | None = None,
        same: int | None = None,
    ) -> None:
        """Bring the gradebook up to date with changed items.

        `edited` is a rubric newer than the grades' own, which still has their item `same`.
        """
        for grade in grades:
            if (entry := grade.entry) and entry.mark.items and not grade.replaced:
                old, new = grade.given, grade.mark.under(edited or grade.rubric, same)
                had, has = ([m.rubric.items[n] for n in m.items] for m in (old, new))
                if len(had) == len(has) and (had != has or old.score != new.score):
                    entry = entry.model_copy(update={"mark": new})
                    self._write(gradebook, grade, entry, grade.flagged)

    def question(self, entry: Entry) -> None:
        if not entry.questioned:
            self._unlogged.append(entry.model_copy(update={"questioned": True}))

    def commit(self, gradebook: api.Gradebook) -> None:
        """The log first, and it is cut back if the gradebook then fails."""
        lines, self._unlogged = [entry.model_dump_json() for entry in self._unlogged], []
        if not lines:
            gradebook.db.commit()
            return
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("ab", buffering=0) as log:
            size = log.tell()
            try:
                # An empty line first, in case a crash left the last one unfinished.
                text = "\n".join(["", *lines, ""]).encode()
                if log.write(text) < len(text):
                    raise OSError(f"{self._path} could not be written. Is the disk full?")
                os.fsync(log.fileno())
                gradebook.db.commit()
            except BaseException:
                log.truncate(size)
                raise

    def _write(self, gradebook: api.Gradebook, grade: Grade, entry: Entry, flagged: bool) -> None:
        values = {"manual_score": entry.mark.score, "needs_manual_grade": flagged}
        gradebook.db.execute(update(api.Grade.__table__).filter_by(id=grade.id).values(values))
        comment = update(api.Comment.__table__).filter_by(id=grade.comment_id)
        gradebook.db.execute(comment.values(manual_comment=entry.mark.comment or None))
        self._unlogged.append(entry)

    def _read_log(self) -> None:
        """Only what has been added since the last time."""
        try:
            with self._path.open("rb") as log:
                log.seek(max(0, self._read_to - len(self._tail)))
                if log.read(len(self._tail)) != self._tail:  # cut back, or restored from a backup
                    self._history.clear()
                    self._read_to, self._tail = log.seek(0), b""
                added = log.read()
        except FileNotFoundError:
            return
        added = added[: added.rfind(b"\n") + 1]
        self._read_to += len(added)
        self._tail = added[-2000:] or self._tail
        for line in filter(None, added.split(b"\n")):
            with suppress(ValidationError):  # its mark stands, as if typed in formgrader
                entry = Entry.model_validate_json(line)
                self._history[entry.grade].append(entry)
