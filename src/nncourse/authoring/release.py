"""What nncourse adds to `nbgrader generate_assignment`, and running it from our own commands."""

import copy
import logging
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import Any

from nbconvert.exporters import NotebookExporter
from nbformat import NotebookNode
from nbgrader.api import Gradebook, MissingEntry
from nbgrader.converters import BaseConverter, GenerateAssignment, NbGraderException
from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import NbGraderPreprocessor, SaveCells
from nbgrader.utils import find_all_files

from nncourse import CourseError
from nncourse.authoring.visible import visible_checks
from nncourse.course.assignment import Assignment, MasterCell
from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.files import Files, write_files
from nncourse.notebook.saved import SET_UP_TITLE, VISIBLE_CHECKS


def generate(course: Course, assignment: Assignment) -> Files:
    """What release/ should hold. The course folder is only read."""
    config = copy.deepcopy(course.config)
    config.SaveCells.enabled = False
    log = logging.Logger(__name__, logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        directory = CourseDirectory(config=config, root=str(course.root))
        directory.assignment_id, directory.release_directory = assignment.name, folder
        converter = GenerateAssignment(directory, config=config, log=log, no_database=True)
        try:
            converter.start()
        except NbGraderException as error:
            raise CourseError(str(error)) from None
        return released_files(Course(config, directory, log), assignment.name)


def released_files(course: Course, name: str) -> Files:
    folder = course.release(name)
    paths = map(Path, find_all_files(str(folder), [*course.directory.ignore, ".DS_Store"]))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def refresh(course: Course, name: str, files: Files) -> None:
    """Bring release/ up to date. What it held is kept, in case someone edited it there."""
    if released_files(course, name) == files:
        return
    folder, kept = course.release(name), course.root / ".nncourse" / "replaced-release" / name
    remark = ""
    if folder.exists():
        shutil.rmtree(kept, ignore_errors=True)
        kept.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(folder, kept)
        remark = f" The stale one is now in {kept.relative_to(course.root)}."
    write_files(folder, files)
    course.log.info("%s: made a new release.%s", name, remark)


class ReleaseExporter(NotebookExporter):
    """Reads the sources before nbgrader touches release/, so that a fault gets a plain message."""

    def __init__(self, parent: BaseConverter, **kwargs: Any) -> None:
        super().__init__(parent=parent, **kwargs)
        self.course = course = Course(parent.config, parent.coursedir, parent.log)
        self.assignments: dict[str, Assignment] = {}
        self.checks: dict[tuple[str, str], dict[str, str]] = {}
        try:
            for name in course.assignments(course.directory.assignment_id):
                self.assignments[name] = load_assignment(course, name)
                for master in self.assignments[name].notebooks:
                    with chdir(course.source(name)):
                        self.checks[name, master.name] = visible_checks(master)
        except CourseError as error:
            parent.log.error("%s", error)
            raise NbGraderException(str(error)) from None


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

    parent: ReleaseExporter

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        name, notebook = resources["nbgrader"]["assignment"], resources["nbgrader"]["notebook"]
        assignment, checks = self.parent.assignments[name], self.parent.checks[name, notebook]
        (master,) = (master for master in assignment.notebooks if master.name == notebook)
        for cell, original in zip(nb.cells, master.cells, strict=True):
            _finish(cell, original, checks.get(original.grade_id, ""))
        nb.metadata.pop("widgets", None)  # saved from a run of the solution
        for file in assignment.secret_files:
            (self.parent.course.release(name) / file).unlink(missing_ok=True)
        return nb, resources


def _finish(cell: NotebookNode, original: MasterCell, checks: str) -> None:
    if "attachments" in cell:
        cell.attachments = {name: cell.attachments[name] for name in original.attachments}
    if checks:
        cell.source = f"{SET_UP_TITLE}\n{cell.source}\n\n{VISIBLE_CHECKS}\n{checks}"
        cell.metadata["jupyter"] = {"source_hidden": True}
    if cell.metadata.get("jupyter", {}).get("source_hidden"):
        cell.metadata["cellView"] = "form"  # Colab's way to fold a cell
    # In a student's copy one faulty answer must not stop Run All. In source/ it must fail nbval.
    if cell.cell_type == "code" and (
        original.role in ("answer", "test") or original.is_illustration
    ):
        cell.metadata["tags"] = sorted({*cell.metadata.get("tags", []), "raises-exception"})
