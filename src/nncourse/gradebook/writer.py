"""Keep nbgrader's gradebook in step with the source, and write each submission's marks at once."""

import json
from datetime import datetime
from typing import Any

from nbgrader import api
from nbgrader.preprocessors import AssignLatePenalties
from sqlalchemy import select
from sqlalchemy.orm import joinedload

from nncourse import CourseError
from nncourse.course.assignment import Assignment, Master, MasterCell
from nncourse.course.folder import Course
from nncourse.gradebook.records import Record


class MarkWriter:
    """One assignment's part of the gradebook. Each method is one transaction."""

    def __init__(self, gradebook: api.Gradebook, assignment: Assignment) -> None:
        self._db = gradebook.db
        row = self._db.scalar(select(api.Assignment).filter_by(name=assignment.name))
        if row is None:
            row = api.Assignment(assignment.name, course_id=gradebook.course_id)
            self._db.add(row)
        kept = {master.name for master in assignment.notebooks}
        for notebook in [notebook for notebook in row.notebooks if notebook.name not in kept]:
            self._mirror(notebook, Master(notebook.name, (), {}))
            for stale in [*notebook.submissions, notebook]:
                self._db.delete(stale)
        notebooks = {notebook.name: notebook for notebook in row.notebooks}
        # Ids rather than rows, which SQLAlchemy would load afresh after every commit.
        self._layout: dict[str, tuple[str, dict[str, str], dict[str, str]]] = {}
        for master in assignment.notebooks:
            if master.name not in notebooks:
                notebooks[master.name] = api.Notebook(name=master.name, assignment=row)
                self._db.add(notebooks[master.name])
            self._layout[master.name] = self._mirror(notebooks[master.name], master)
        self._id = row.id
        self._db.commit()

    def _mirror(
        self, notebook: api.Notebook, master: Master
    ) -> tuple[str, dict[str, str], dict[str, str]]:
        """Make the notebook's cells those of the source. Returns its id and its cells' ids."""
        notebook.kernelspec = json.dumps(master.metadata.get("kernelspec", {}))
        existing = {
            (type(row), row.name): row
            for kind in ("grade_cells", "solution_cells", "task_cells", "source_cells")
            for row in getattr(notebook, kind)
        }
        rows = []
        for cell in master.cells:
            for kind, columns in _rows_for(cell):
                row = existing.pop((kind, cell.grade_id), None)
                if row is None:
                    row = kind(name=cell.grade_id, notebook=notebook, **columns)
                    self._db.add(row)
                    self._await_marks(row, notebook)
                for column, value in columns.items():
                    setattr(row, column, value)
                rows.append(row)
        for row in existing.values():
            self._remove(row, master.name)
        self._db.flush()
        graded = {r.name: r.id for r in rows if isinstance(r, api.GradeCell | api.TaskCell)}
        commented = {r.name: r.id for r in rows if isinstance(r, api.SolutionCell | api.TaskCell)}
        return notebook.id, graded, commented

    def _await_marks(self, cell: Any, notebook: api.Notebook) -> None:
        """A cell added after collection leaves every submission unfinished until it is regraded."""
        self._db.flush()
        for submission in notebook.submissions:
            if isinstance(cell, api.GradeCell | api.TaskCell):
                self._db.add(api.Grade(cell_id=cell.id, notebook_id=submission.id))
            if isinstance(cell, api.SolutionCell | api.TaskCell):
                self._db.add(api.Comment(cell_id=cell.id, notebook_id=submission.id))

    def _remove(self, cell: Any, notebook: str) -> None:
        grades = self._db.scalars(select(api.Grade).filter_by(cell_id=cell.id)).all()
        comments = self._db.scalars(select(api.Comment).filter_by(cell_id=cell.id)).all()
        if any(g.manual_score is not None or g.extra_credit for g in grades) or any(
            comment.manual_comment for comment in comments
        ):
            self._db.rollback()
            raise CourseError(
                f"The cell `{cell.name}` is gone from the source of {notebook}, but it has manual "
                "marks or comments, which would be lost. Put the cell or its id back (it may be "
                "worth 0 points), or clear them in formgrader."
            )
        for row in [*grades, *comments, cell]:
            self._db.delete(row)

    def has_student(self, student: str) -> bool:
        return self._db.get(api.Student, student) is not None

    def auto_scores(self) -> dict[tuple[str, str], dict[str, float | None]]:
        """What the gradebook holds now, by (student, notebook) and then by cell."""
        scores: dict[tuple[str, str], dict[str, float | None]] = {}
        for student, notebook, cell, score in grade_rows(self._db, self._id, api.Grade.auto_score):
            scores.setdefault((student, notebook), {})[cell] = score
        return scores

    def awaiting_marks(self) -> int:
        """How many students have something for a person to mark."""
        rows = grade_rows(self._db, self._id, api.Grade.needs_manual_grade)
        return len({student for student, _, _, awaiting in rows if awaiting})

    def enter(
        self,
        student: str,
        timestamp: datetime | None,
        records: dict[str, Record],
        earlier: dict[str, Record | None],
    ) -> None:
        """Write a submission's automatic marks. Manual marks and comments are never touched."""
        if not self.has_student(student):
            self._db.add(api.Student(id=student))
        submission = self._row(api.SubmittedAssignment, assignment_id=self._id, student_id=student)
        submission.timestamp = timestamp
        for name, (notebook_id, graded, commented) in self._layout.items():
            sheet = self._row(
                api.SubmittedNotebook, notebook_id=notebook_id, assignment_id=submission.id
            )
            grades = self._rows_by_cell(api.Grade, sheet.id, graded)
            comments = self._rows_by_cell(api.Comment, sheet.id, commented)
            if name not in records:
                continue
            record, before = records[name], earlier[name] or Record()
            if record.failure or record.doubts:
                sheet.flagged = True
            elif before.failure or before.doubts:
                sheet.flagged = False
            for cell, mark in record.marks.items():
                grade = grades[cell]
                grade.auto_score = mark.score
                if grade.manual_score is None:
                    grade.needs_manual_grade = mark.score is None or mark.doubtful
                elif cell not in before.marks or before.marks[cell].basis != mark.basis:
                    grade.needs_manual_grade = True
            for cell, comment in comments.items():
                comment.auto_comment = "No response." if cell in record.unanswered else None
        self._db.commit()

    def _row(self, kind: Any, **key: str) -> Any:
        row = self._db.scalar(select(kind).filter_by(**key))
        if row is None:
            row = kind(id=api.new_uuid(), **key)
            self._db.add(row)
        return row

    def _rows_by_cell(self, kind: Any, sheet_id: str, cells: dict[str, str]) -> dict[str, Any]:
        # Naming the cells lets the database use its index; on `notebook_id` alone it has none.
        wanted = select(kind).where(kind.cell_id.in_(cells.values()), kind.notebook_id == sheet_id)
        rows = {row.cell_id: row for row in self._db.scalars(wanted)}
        for cell_id in set(cells.values()) - rows.keys():
            rows[cell_id] = kind(id=api.new_uuid(), cell_id=cell_id, notebook_id=sheet_id)
            self._db.add(rows[cell_id])
        return {name: rows[cell_id] for name, cell_id in cells.items()}


def _rows_for(cell: MasterCell) -> list[tuple[Any, dict[str, Any]]]:
    """The rows by which nbgrader knows a cell."""
    if cell.role == "editable":
        return []
    source = {
        "cell_type": cell.cell_type,
        "locked": cell.role != "answer",
        "source": cell.source,
        "checksum": cell.metadata["nbgrader"].get("checksum"),
    }
    rows: list[tuple[Any, dict[str, Any]]] = [(api.SourceCell, source)]
    if cell.role == "answer":
        rows.append((api.SolutionCell, {}))
    if cell.points is not None:
        kind = api.TaskCell if cell.role == "task" else api.GradeCell
        rows.append((kind, {"max_score": cell.points, "cell_type": cell.cell_type}))
    return rows


def grade_rows(db: Any, assignment_id: str, *columns: Any) -> Any:
    """(student, notebook, cell, *columns) for every grade of an assignment, in one query."""
    return db.execute(
        select(api.SubmittedAssignment.student_id, api.Notebook.name, api.BaseCell.name, *columns)
        .select_from(api.Grade)
        .join(api.BaseCell, api.BaseCell.id == api.Grade.cell_id)
        .join(api.SubmittedNotebook, api.SubmittedNotebook.id == api.Grade.notebook_id)
        .join(api.Notebook, api.Notebook.id == api.SubmittedNotebook.notebook_id)
        .join(
            api.SubmittedAssignment,
            api.SubmittedAssignment.id == api.SubmittedNotebook.assignment_id,
        )
        .where(api.Notebook.assignment_id == assignment_id)
    )


def refresh_late_penalties(course: Course, gradebook: api.Gradebook, assignment: str) -> None:
    """Ask nbgrader's late plugin again: marks, extensions and settings change after grading."""
    settings = AssignLatePenalties(config=course.config)
    plugin = settings.plugin_class(parent=settings)
    row = gradebook.find_assignment(assignment)
    sheets = (
        select(api.SubmittedNotebook)
        .join(api.Notebook)
        .where(api.Notebook.assignment_id == row.id)
        .options(joinedload(api.SubmittedNotebook.assignment))
    )
    for sheet in gradebook.db.scalars(sheets).all():
        submission, penalty = sheet.assignment, None
        if row.duedate and (seconds := submission.total_seconds_late):
            penalty = plugin.late_submission_penalty(submission.student_id, sheet.score, seconds)
        sheet.late_submission_penalty = penalty and min(max(penalty, 0), sheet.score)
    gradebook.db.commit()
