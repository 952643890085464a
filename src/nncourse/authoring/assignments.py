"""Start a new assignment, or rename one with everything that belongs to it."""

import re
from pathlib import Path

import nbformat
from nbgrader import api
from sqlalchemy import select

from nncourse import CourseError, bundled
from nncourse.authoring.bank import bank_path
from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.files import write_whole
from nncourse.reports.class_report import write_report

_TEMPLATE = "source/00-warmup/warmup.ipynb"
_CONFIG = "from nncourse.course import configure\n\nc = get_config()\nconfigure(c)\n"
_OPENING = """\
# {title}

Say here what this assignment teaches, and how long it takes.

Run the two cells below first. The first is folded, and loads the checks."""


def start(course: Course, name: str) -> Path:
    """Copy the warm-up, which uses each kind of check once. Returns the new notebook."""
    _refuse_unless_free(course, name)
    config = course.root / "nbgrader_config.py"
    if not (config.exists() or course.assignments()):
        write_whole(config, _CONFIG.encode())
    stem = re.sub(r"^[\d._-]+(?=[^\W\d_])", "", name)
    notebook = nbformat.read(bundled(_TEMPLATE), as_version=4)
    notebook.cells[0].source = _OPENING.format(title=re.sub("[_-]+", " ", stem).capitalize())
    write_whole(path := course.source(name) / f"{stem}.ipynb", nbformat.writes(notebook).encode())
    return path


def rename(course: Course, old: str, new: str) -> None:
    """The source moves last, so the same command finishes a rename that was cut short."""
    if old not in course.assignments():
        known = ", ".join(course.assignments()) or "none"
        raise CourseError(f"There is no assignment {old}. The assignments are: {known}.")
    _refuse_unless_free(course, new)
    with course.lock(old), course.lock(new), course.gradebook() as gradebook:
        places = zip(_places(course, old, old), _places(course, old, new), strict=True)
        moves = [(source, target) for source, target in places if source.exists()]
        rows = {row.name: row for row in gradebook.db.scalars(select(api.Assignment))}
        if taken := [str(target) for _, target in moves if target.exists()]:
            raise CourseError(f"{taken[0]} exists already. Nothing was renamed.")
        if old in rows and new in rows:
            raise CourseError(
                f"The gradebook has an assignment {new} already. Nothing was renamed."
            )
        if old in rows:
            rows[old].name = new
            gradebook.db.commit()
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
    if (report := course.root / "reports" / f"{old}.html").exists():  # its links are dead now
        write_report(course, load_assignment(course, new))
        report.unlink()


def _places(course: Course, old: str, name: str) -> list[Path]:
    """Where the files of the assignment `old` would be, if it were called `name`."""
    students = sorted({*course.students(old), *course.graded_students(old)})
    steps = course.feedback, course.autograded, course.submitted
    return [
        *(step(student, name) for step in steps for student in students),
        course.collected(name),
        course.root / "downloaded" / name,
        course.root / "reports" / f"{name}-files.csv",
        bank_path(course.root, name),
        course.release(name),
        course.source(name),
    ]


def _refuse_unless_free(course: Course, name: str) -> None:
    if not re.fullmatch(r"\w([\w .-]{0,78}\w)?", name):
        raise CourseError(
            f"{name!r} cannot name an assignment. Use letters, digits and hyphens, as in 09-images."
        )
    if course.source(name).exists():
        raise CourseError(f"{course.source(name)} exists already.")
