"""Write each submission's automatic marks to nbgrader's gradebook, in one transaction."""

from dataclasses import replace
from datetime import datetime
from functools import cache

from nbgrader import api
from sqlalchemy import Row, Select, Table, Update, bindparam, insert, select, update

from nncourse.course.assignment import Assignment
from nncourse.course.folder import Course
from nncourse.gradebook.lateness import LatePolicy, seconds_late
from nncourse.gradebook.manual import ManualMarks
from nncourse.gradebook.mirror import NotebookIds
from nncourse.gradebook.queries import cell_rows
from nncourse.gradebook.questions import Question, questions
from nncourse.gradebook.records import UNKNOWN_GROUND, Mark, Record

_Changes = dict[str, dict[str, object]]  # new values, by the id of their row


class MarkWriter:
    """One assignment's part of the gradebook. `ids` come from `mirror_source`."""

    def __init__(
        self,
        course: Course,
        gradebook: api.Gradebook,
        assignment: Assignment,
        ids: dict[str, NotebookIds],
    ) -> None:
        self._gradebook, self._db = gradebook, gradebook.db
        self._assignment, self._ids = assignment, ids
        self._questions = {master.name: questions(master) for master in assignment.notebooks}
        self._manual = ManualMarks(course, assignment)
        by_hand = self._manual.read_logged(gradebook)
        self._manual.follow_rubric(gradebook, by_hand)
        self._manual.commit(gradebook)
        by_hand = self._manual.read_logged(gradebook)
        self._logged = {g.id: g.entry for g in by_hand if g.entry and not g.replaced}

    def has_student(self, student: str) -> bool:
        return bool(self._db.scalar(_id_by(api.Student.__table__, "id"), {"id": student}))

    def auto_scores(self) -> dict[tuple[str, str], dict[str, float | None]]:
        """What the gradebook holds now, by (student, notebook) and then by cell."""
        scores: dict[tuple[str, str], dict[str, float | None]] = {}
        rows = cell_rows(self._gradebook, self._assignment.name, api.Grade, api.Grade.auto_score)
        for student, notebook, cell, score in rows:
            scores.setdefault((student, notebook), {})[cell] = score
        return scores

    def awaiting_marks(self) -> int:
        """How many students have something for a person to mark."""
        column = api.Grade.needs_manual_grade
        rows = cell_rows(self._gradebook, self._assignment.name, api.Grade, column)
        return len({student for student, _, _, awaiting in rows if awaiting})

    def enter(
        self,
        student: str,
        timestamp: datetime | None,
        records: dict[str, Record],
        earlier: dict[str, Record],
    ) -> None:
        """Write a submission's automatic marks. Manual marks and comments are never touched.

        Where their ground has moved, formgrader asks again, and `Mark.marked_on` is set.
        """
        if not self.has_student(student):
            self._db.execute(insert(api.Student.__table__), {"id": student})
        owner = next(iter(self._ids.values())).assignment
        submission = self._id(api.SubmittedAssignment, assignment_id=owner, student_id=student)
        self._update(api.SubmittedAssignment, {submission: {"timestamp": timestamp}})
        for name, ids in self._ids.items():
            sheet = self._id(
                api.SubmittedNotebook, notebook_id=ids.notebook, assignment_id=submission
            )
            grades = self._rows_by_cell(api.Grade, sheet, ids.graded)
            comments = self._rows_by_cell(api.Comment, sheet, ids.commented)
            if name not in records:
                continue
            record, before = records[name], earlier.get(name, Record())
            flagged = bool(record.failure or record.doubts)
            if flagged or before.failure or before.doubts:
                self._update(api.SubmittedNotebook, {sheet: {"flagged": flagged}})
            scores: _Changes = {}
            for cell, mark in record.marks.items():
                question = self._questions[name][cell]
                commented = any(comments[answer].manual_comment for answer in question.answers)
                grade, logged = grades[cell], self._logged.get(grades[cell].id)
                asks = _asks(grade, question, commented, mark, before.marks.get(cell), bool(logged))
                scores[grade.id] = {"auto_score": mark.score, "needs_manual_grade": asks}
                if logged and mark.marked_on:
                    self._manual.question(logged)
            self._update(api.Grade, scores)
            remarks: _Changes = {
                row.id: {"auto_comment": "No response." if cell in record.unanswered else None}
                for cell, row in comments.items()
            }
            self._update(api.Comment, remarks)
        self._manual.commit(self._gradebook)

    # These use plain tables: nbgrader's objects work out their totals whenever they are loaded.

    def _id(self, kind: type[api.Base], **key: str) -> str:
        """Of the row with this key, which is added if it is missing."""
        if not (found := self._db.scalar(_id_by(kind.__table__, *key), key)):
            self._db.execute(insert(kind.__table__), key | {"id": (found := api.new_uuid())})
        return found

    def _rows_by_cell(
        self, kind: type[api.Base], sheet: str, cells: dict[str, str]
    ) -> dict[str, Row]:
        wanted = {"cells": list(cells.values()), "sheet": sheet}
        found = self._db.execute(_rows_of_sheet(kind.__table__), wanted).all()
        rows = {row.cell_id: row for row in found}
        if missing := set(cells.values()) - rows.keys():
            added = [{"cell_id": cell, "notebook_id": sheet} for cell in missing]
            self._db.execute(insert(kind.__table__), added)
            return self._rows_by_cell(kind, sheet, cells)
        return {name: rows[cell_id] for name, cell_id in cells.items()}

    def _update(self, kind: type[api.Base], changes: _Changes) -> None:
        if changes:
            values = [new | {"row": row} for row, new in changes.items()]
            self._db.execute(_update_of(kind.__table__), values)


# Building a statement takes longer than running it, so each is built once.


@cache
def _id_by(table: Table, *columns: str) -> Select:
    return select(table.c.id).filter_by(**{name: bindparam(name) for name in columns})


@cache
def _rows_of_sheet(table: Table) -> Select:
    # Naming the cells lets the database use its index; on `notebook_id` alone it has none.
    named = table.c.cell_id.in_(bindparam("cells", expanding=True))
    return select(table).where(named).filter_by(notebook_id=bindparam("sheet"))


@cache
def _update_of(table: Table) -> Update:
    return update(table).filter_by(id=bindparam("row"))


def _asks(
    grade: Row,
    question: Question,
    commented: bool,
    mark: Mark,
    before: Mark | None,
    follows_rubric: bool,
) -> bool:
    """Whether a person must look at this mark. If they must look again, `marked_on` is set."""
    by_hand = grade.manual_score is not None
    if by_hand or grade.extra_credit or commented:
        marked_on = before.ground if before else UNKNOWN_GROUND
        if before and grade.needs_manual_grade:  # asked already, and not yet confirmed
            marked_on = before.marked_on or (UNKNOWN_GROUND if by_hand else marked_on)
        if follows_rubric:
            marked_on = replace(marked_on, rubric=mark.ground.rubric)
        if mark.ground.change_since(marked_on):
            mark.marked_on = marked_on
    undecided = question.counts and (mark.score is None or mark.doubtful)
    unsettled = grade.manual_score > question.points if by_hand else undecided
    return bool(mark.marked_on or unsettled)


def refresh_late_penalties(course: Course, gradebook: api.Gradebook, assignment: str) -> None:
    """Bring formgrader's penalties up to date with marks, extensions and settings."""
    policy, late = LatePolicy(course.config), seconds_late(course, gradebook, assignment)
    sheets = (
        select(api.SubmittedNotebook, api.SubmittedAssignment.student_id)
        .join(api.SubmittedAssignment)
        .join(api.Assignment)
        .where(api.Assignment.name == assignment)
    )
    for sheet, student in gradebook.db.execute(sheets).all():
        seconds = late.get(student, 0)  # a sheet's score is a query of its own
        penalty = seconds and policy.penalty(student, sheet.score, seconds)
        sheet.late_submission_penalty = penalty or None
    gradebook.db.commit()
