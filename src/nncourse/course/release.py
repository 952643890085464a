"""Two steps added to `nbgrader generate_assignment`."""

from typing import Any

from nbformat import NotebookNode
from nbgrader import utils
from nbgrader.api import Gradebook, MissingEntry
from nbgrader.preprocessors import NbGraderPreprocessor, SaveCells

Resources = dict[str, Any]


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


class KeepRunAllGoing(NbGraderPreprocessor):
    """In a student's copy a failed check must not stop Run All. In source/ it must fail nbval."""

    def preprocess_cell(
        self, cell: NotebookNode, resources: Resources, index: int
    ) -> tuple[NotebookNode, Resources]:
        tags = cell.metadata.get("tags", [])
        is_test = utils.is_grade(cell) and not utils.is_solution(cell)
        if cell.cell_type == "code" and (is_test or "illustration" in tags):
            cell.metadata["tags"] = sorted({*tags, "raises-exception"})
        return cell, resources
