"""Read an assignment from source/, the only authority on what runs and what it is worth."""

import copy
import json
import mimetypes
import re
from contextlib import chdir
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote

import nbformat
from nbgrader import preprocessors, utils

from nncourse import CourseError
from nncourse.course.assignment import Assignment, Master, MasterCell, Role
from nncourse.course.folder import Course
from nncourse.files import Files, digest, digest_files
from nncourse.notebook import code

# The stages of `nbgrader generate_assignment`, less the one that writes to the gradebook.
_WITH_SOLUTIONS = ("IncludeHeaderFooter", "InstantiateTests", "LockCells", "ClearOutput")
_WITH_HIDDEN_TESTS = ("ClearSolutions", "CheckCellMetadata", "ComputeChecksums")
_AS_RELEASED = ("ClearHiddenTests", "ClearMarkScheme")
_HEADING = re.compile(r"^#{1,6} +(.+?)(?: *\([\d.]+ points?\))? *$", re.MULTILINE)


def load_assignment(course: Course, name: str) -> Assignment:
    folder = course.source(name)
    paths = sorted(folder.glob("*.ipynb"))
    if not paths:
        known = ", ".join(course.assignments()) or "none"
        raise CourseError(f"There is no notebook in {folder}. The assignments are: {known}.")
    notebooks = tuple(_load_master(course, path) for path in paths)
    others = utils.find_all_files(str(folder), [*course.directory.ignore, "*.ipynb"])
    files = {Path(p).relative_to(folder).as_posix(): Path(p).read_bytes() for p in others}
    cells = [
        [master.name, cell.role, cell.grade_id, cell.source, cell.points, cell.metadata.get("tags")]
        for master in notebooks
        for cell in master.cells
    ]
    fingerprint = digest(json.dumps(cells), digest_files(files))
    secret = _secret_pictures(notebooks, files)
    public = {path: content for path, content in files.items() if path not in secret}
    return Assignment(name, notebooks, public, fingerprint, secret)


def _secret_pictures(notebooks: tuple[Master, ...], files: Files) -> tuple[str, ...]:
    """Those that only a model answer or a mark scheme names."""
    cells = [cell for master in notebooks for cell in master.cells]
    secret = "\n".join(cell.solution for cell in cells if cell.cell_type == "markdown")
    needed = "\n".join(c.released if c.cell_type == "markdown" else c.solution for c in cells)
    return tuple(
        path
        for path in sorted(files)
        if (mimetypes.guess_type(path)[0] or "").startswith("image/")
        if _names(secret, path) and not _names(needed, PurePosixPath(path).name)
    )


def _names(text: str, file: str) -> bool:
    return bool(re.search(rf"(?<![\w.-]){re.escape(file)}", unquote(text)))


def _embedded(markdown: str, attachments: dict[str, dict[str, str]]) -> str:
    for name, picture in attachments.items():
        for kind, data in picture.items():
            address = f"data:{kind};base64,{''.join(data.split())}"
            for spelling in name, quote(name):
                markdown = markdown.replace(f"attachment:{spelling}", address)
    return markdown


def _load_master(course: Course, path: Path) -> Master:
    resources = {"metadata": {"path": str(path.parent)}}

    def after(steps: tuple[str, ...], notebook: nbformat.NotebookNode) -> nbformat.NotebookNode:
        notebook = copy.deepcopy(notebook)
        for step in steps:
            notebook, _ = getattr(preprocessors, step)(config=course.config).preprocess(
                notebook, resources
            )
        return notebook

    try:
        with chdir(course.root):
            stored = nbformat.read(path, as_version=4)
            _name_faulty_cell(stored)
            solved = after(_WITH_SOLUTIONS, stored)
            full = after(_WITH_HIDDEN_TESTS, solved)
            released = after(_AS_RELEASED, full)
    except Exception as error:
        raise CourseError(f"The source notebook {path} cannot be used: {error}") from error

    cells = []
    exercise = section = title = ""
    for solution, cell, public in zip(solved.cells, full.cells, released.cells, strict=True):
        role, marking = _role(cell), cell.metadata.get("nbgrader", {})
        grade_id = marking.get("grade_id", "") if role != "editable" else ""
        coded_answer = role == "answer" and cell.cell_type == "code"
        written = role == "answer" and not coded_answer
        if cell.cell_type == "markdown" and role != "answer":
            section = [section, *re.findall(r"^##? +(.+)", public.source, re.MULTILINE)][-1]
            title = [title, *_HEADING.findall(public.source)][-1]
        pictures = json.loads(json.dumps(cell.get("attachments", {})))
        names: frozenset[str] = frozenset()
        if coded_answer:
            exercise = grade_id
            names = code.defined_names(cell.source) or code.defined_names(solution.source)
        graded = utils.is_grade(cell) or role == "task"
        cells.append(
            MasterCell(
                role=role,
                cell_type=cell.cell_type,
                cell_id=cell.get("id", ""),
                grade_id=grade_id,
                source=cell.source,
                released=public.source,
                solution=solution.source,
                points=float(marking["points"]) if graded else None,
                metadata=json.loads(json.dumps(cell.metadata)),
                attachments={n: p for n, p in pictures.items() if _names(public.source, n)},
                names=names,
                guide=_embedded(solution.source, pictures) if written else "",
                exercise=(exercise or grade_id) if role == "test" else grade_id,
                section=section,
                title=title,
            )
        )
    master = Master(path.stem, tuple(cells), json.loads(json.dumps(full.metadata)))
    for cell in master.cells:
        if master.in_python and cell.role == "test" and code.as_python(cell.source) is None:
            raise CourseError(f"The test `{cell.grade_id}` in {path} is not valid Python.")
    return master


def _name_faulty_cell(notebook: nbformat.NotebookNode) -> None:
    """nbgrader's own messages for these faults come with a traceback, or without the cell."""
    for number, cell in enumerate(notebook.cells, 1):
        marking = cell.metadata.get("nbgrader", {})
        name = f"the cell `{marking['grade_id']}`" if marking.get("grade_id") else f"cell {number}"
        points = marking.get("points")
        graded = utils.is_grade(cell) or utils.is_task(cell)
        if graded and not (isinstance(points, int | float) and points >= 0):
            raise ValueError(f"{name} needs a number of points, 0 or more.")
        if _role(cell) != "editable" and not marking.get("grade_id"):
            raise ValueError(f"{name} needs an id.")


def _role(cell: nbformat.NotebookNode) -> Role:
    if utils.is_task(cell):
        return "task"
    if utils.is_solution(cell):
        return "answer"
    if utils.is_grade(cell):
        return "test"
    return "locked" if utils.is_locked(cell) else "editable"
