"""Read a whole class from nbgrader's database at once; its own API asks cell by cell."""

from collections.abc import Iterable

from nbgrader import api
from sqlalchemy import ColumnElement, Result, select


def cell_rows(
    gradebook: api.Gradebook,
    assignment: str,
    table: type[api.Grade | api.Comment],
    *columns: ColumnElement,
    where: Iterable[ColumnElement[bool]] = (),
) -> Result:
    """(student, notebook, cell, *columns) for every grade or every comment of an assignment."""
    return gradebook.db.execute(
        select(api.SubmittedAssignment.student_id, api.Notebook.name, api.BaseCell.name, *columns)
        .select_from(table)
        .join(api.BaseCell, api.BaseCell.id == table.cell_id)
        .join(api.SubmittedNotebook, api.SubmittedNotebook.id == table.notebook_id)
        .join(api.Notebook, api.Notebook.id == api.SubmittedNotebook.notebook_id)
        .join(api.Assignment, api.Assignment.id == api.Notebook.assignment_id)
        .join(
            api.SubmittedAssignment,
            api.SubmittedAssignment.id == api.SubmittedNotebook.assignment_id,
        )
        .where(api.Assignment.name == assignment, *where)
    )
