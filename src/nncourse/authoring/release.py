"""Two steps added to `nbgrader generate_assignment`."""

from contextlib import chdir
from typing import Any

from nbformat import NotebookNode
from nbgrader.api import Gradebook, MissingEntry
from nbgrader.preprocessors import NbGraderPreprocessor, SaveCells

from nncourse.authoring.visible import visible_checks
from nncourse.course.assignment import MasterCell
from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.notebook.saved import VISIBLE_CHECKS


class SaveCellsUntilCollected(SaveCells):
    """nbgrader refuses new cells once there are submissions. Autograde adds them instead."""

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        about = resources["nbgrader"]
        with Gradebook(about["db_url"]) as gradebook:
            try:
                if gradebook.find_assignment(about["assignment"]).num_submissions:
                    return nb, resources
            except MissingEntry:
                pass
        return super().preprocess(nb, resources)


class StudentsCopy(NbGraderPreprocessor):
    """Finish what nbgrader's own steps leave: add the visible checks, and drop secret pictures."""

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        about, converter = resources["nbgrader"], self.parent.parent
        course = Course(converter.config, converter.coursedir, converter.log)
        assignment = load_assignment(course, about["assignment"])
        (master,) = (m for m in assignment.notebooks if m.name == about["notebook"])
        with chdir(course.source(assignment.name)):
            added = visible_checks(master)
        for cell, original in zip(nb.cells, master.cells, strict=True):
            _finish(cell, original, added.get(original.grade_id, ""))
        nb.metadata.pop("widgets", None)  # saved from a run of the solution
        for name in assignment.secret_files:
            (course.release(assignment.name) / name).unlink(missing_ok=True)
        return nb, resources


def _finish(cell: NotebookNode, original: MasterCell, checks: str) -> None:
    if "attachments" in cell:
        cell.attachments = {name: cell.attachments[name] for name in original.attachments}
    if checks:
        remark = f"{VISIBLE_CHECKS}. Run this cell, but you need not read it."
        cell.source = f"{cell.source.rstrip()}\n\n\n{remark}\n{checks}"
        cell.metadata["jupyter"] = {"source_hidden": True}
    # In a student's copy a failed check must not stop Run All. In source/ it must fail nbval.
    if cell.cell_type == "code" and (original.role == "test" or original.is_illustration):
        cell.metadata["tags"] = sorted({*cell.metadata.get("tags", []), "raises-exception"})
