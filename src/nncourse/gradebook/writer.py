"""Write each submission's automatic marks to nbgrader's gradebook, in one transaction."""

from dataclasses import replace
from datetime import datetime
from typing import TypeVar

from nbgrader import api
from sqlalchemy import select

from nncourse.course.assignment import Assignment
from nncourse.course.folder import Course
from nncourse.gradebook.lateness import LatePolicy, seconds_late
from nncourse.gradebook.manual import ManualMarks
from nncourse.gradebook.mirror import NotebookIds
from nncourse.gradebook.queries import cell_rows
from nncourse.gradebook.questions import Question, questions
from nncourse.gradebook.records import UNKNOWN_GROUND, Mark, Record

_Row = TypeVar("_Row", bound=api.Base)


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
        return self._db.get(api.Student, student) is not None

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
            self._db.add(api.Student(id=student))
        owner = next(iter(self._ids.values())).assignment
        submission = self._row(api.SubmittedAssignment, assignment_id=owner, student_id=student)
        submission.timestamp = timestamp
        for name, ids in self._ids.items():
            sheet = self._row(
                api.SubmittedNotebook, notebook_id=ids.notebook, assignment_id=submission.id
            )
            grades = self._rows_by_cell(api.Grade, sheet.id, ids.graded)
            comments = self._rows_by_cell(api.Comment, sheet.id, ids.commented)
            if name not in records:
                continue
            record, before = records[name], earlier.get(name, Record())
            if record.failure or record.doubts:
                sheet.flagged = True
            elif before.failure or before.doubts:
                sheet.flagged = False
            for cell, mark in record.marks.items():
                question = self._questions[name][cell]
                commented = any(comments[answer].manual_comment for answer in question.answers)
                grade, logged = grades[cell], self._logged.get(grades[cell].id)
                _enter_mark(grade, question, commented, mark, before.marks.get(cell), bool(logged))
                if logged and mark.marked_on:
                    self._manual.question(logged)
            for cell, comment in comments.items():
                comment.auto_comment = "No response." if cell in record.unanswered else None
        self._manual.commit(self._gradebook)

    def _row(self, table: type[_Row], **key: str) -> _Row:
        row = self._db.scalar(select(table).filter_by(**key))
        if row is None:
            row = table(id=api.new_uuid(), **key)
            self._db.add(row)
        return row

    def _rows_by_cell(
        self, table: type[_Row], sheet: str, cells: dict[str, str]
    ) -> dict[str, _Row]:
        # Naming the cells lets the database use its index; on `notebook_id` alone it has none.
        wanted = select(table).where(table.cell_id.in_(cells.values()), table.notebook_id == sheet)
        rows = {row.cell_id: row for row in self._db.scalars(wanted)}
        for cell_id in set(cells.values()) - rows.keys():
            rows[cell_id] = table(id=api.new_uuid(), cell_id=cell_id, notebook_id=sheet)
            self._db.add(rows[cell_id])
        return {name: rows[cell_id] for name, cell_id in cells.items()}


def _enter_mark(
    grade: api.Grade,
    question: Question,
    commented: bool,
    mark: Mark,
    before: Mark | None,
    follows_rubric: bool,
) -> None:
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
    grade.auto_score, grade.needs_manual_grade = mark.score, bool(mark.marked_on or unsettled)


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
