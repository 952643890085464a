"""Keep the gradebook's list of notebooks and cells in step with the source."""

import json
from dataclasses import dataclass

from nbgrader import api
from sqlalchemy import select
from sqlalchemy.orm import Session

from nncourse import CourseError
from nncourse.course.assignment import Assignment, Master, MasterCell

type _CellRow = api.BaseCell | api.SourceCell


@dataclass(frozen=True)
class NotebookIds:
    """Ids rather than rows, which SQLAlchemy would load afresh after every commit."""

    assignment: str
    notebook: str
    graded: dict[str, str]  # the cells that take a mark, by grade id
    commented: dict[str, str]  # the cells that take a comment


def mirror_source(gradebook: api.Gradebook, assignment: Assignment) -> dict[str, NotebookIds]:
    """One transaction. Returns the gradebook's ids, by notebook."""
    db = gradebook.db
    row = db.scalar(select(api.Assignment).filter_by(name=assignment.name))
    if row is None:
        row = api.Assignment(assignment.name, course_id=gradebook.course_id)
        db.add(row)
    kept = {master.name for master in assignment.notebooks}
    for notebook in [notebook for notebook in row.notebooks if notebook.name not in kept]:
        _mirror(db, notebook, Master(notebook.name, (), {}))
        for stale in [*notebook.submissions, notebook]:
            db.delete(stale)
    notebooks = {notebook.name: notebook for notebook in row.notebooks}
    ids = {}
    for master in assignment.notebooks:
        if master.name not in notebooks:
            notebooks[master.name] = api.Notebook(name=master.name, assignment=row)
            db.add(notebooks[master.name])
        ids[master.name] = _mirror(db, notebooks[master.name], master)
    db.commit()
    return ids


def _mirror(db: Session, notebook: api.Notebook, master: Master) -> NotebookIds:
    notebook.kernelspec = json.dumps(master.metadata.get("kernelspec", {}))
    existing = {
        (type(row), row.name): row
        for kind in ("grade_cells", "solution_cells", "task_cells", "source_cells")
        for row in getattr(notebook, kind)
    }
    rows = []
    for cell in master.cells:
        for kind, columns in _rows_for(cell).items():
            row = existing.pop((kind, cell.grade_id), None)
            if row is None:
                row = kind(name=cell.grade_id, notebook=notebook, **columns)
                db.add(row)
                _await_marks(db, row, notebook)
            for column, value in columns.items():
                setattr(row, column, value)
            rows.append(row)
    for row in existing.values():
        _remove(db, row, master.name)
    db.flush()
    graded = {r.name: r.id for r in rows if isinstance(r, api.GradeCell | api.TaskCell)}
    commented = {r.name: r.id for r in rows if isinstance(r, api.SolutionCell | api.TaskCell)}
    return NotebookIds(notebook.assignment_id, notebook.id, graded, commented)


def _rows_for(cell: MasterCell) -> dict[type[_CellRow], dict[str, object]]:
    """The rows by which nbgrader knows a cell, each with its columns."""
    if cell.role == "editable":
        return {}
    rows: dict[type[_CellRow], dict[str, object]] = {}
    rows[api.SourceCell] = {
        "cell_type": cell.cell_type,
        "locked": cell.role != "answer",
        "source": cell.source,
        "checksum": cell.metadata["nbgrader"].get("checksum"),
    }
    if cell.role == "answer":
        rows[api.SolutionCell] = {}
    if cell.points is not None:
        kind = api.TaskCell if cell.role == "task" else api.GradeCell
        rows[kind] = {"max_score": cell.points, "cell_type": cell.cell_type}
    return rows


def _await_marks(db: Session, cell: _CellRow, notebook: api.Notebook) -> None:
    """A cell added after collection leaves every submission unfinished until it is regraded."""
    db.flush()
    for submission in notebook.submissions:
        if isinstance(cell, api.GradeCell | api.TaskCell):
            db.add(api.Grade(cell_id=cell.id, notebook_id=submission.id))
        if isinstance(cell, api.SolutionCell | api.TaskCell):
            db.add(api.Comment(cell_id=cell.id, notebook_id=submission.id))


def _remove(db: Session, cell: _CellRow, notebook: str) -> None:
    grades = db.scalars(select(api.Grade).filter_by(cell_id=cell.id)).all()
    comments = db.scalars(select(api.Comment).filter_by(cell_id=cell.id)).all()
    if any(g.manual_score is not None or g.extra_credit for g in grades) or any(
        comment.manual_comment for comment in comments
    ):
        db.rollback()
        raise CourseError(
            f"The cell `{cell.name}` is gone from the source of {notebook}, but it has manual "
            "marks or comments, which would be lost. Put the cell or its id back (it may be "
            "worth 0 points), or clear them in formgrader."
        )
    for row in [*grades, *comments, cell]:
        db.delete(row)
