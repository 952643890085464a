"""Find the files outside an assignment that the instructor's code names, such as course data."""

import ast
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from nncourse.course.assignment import Assignment
from nncourse.course.folder import Course
from nncourse.grading.job import SharedFiles
from nncourse.grading.outside import outside_tests
from nncourse.notebook import code
from nncourse.sandbox.restrictions import around

_PRIVATE_IN_A_COURSE = ("tests", "exports", "reports", "downloaded", "grades.csv")
_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/run", "/usr", "/bin", "/lib")
_SIGNS_OF_A_COURSE = ("nbgrader_config.py", "gradebook.db")


def shared_files(course: Course, assignment: Assignment) -> SharedFiles:
    """Stock nbgrader runs a notebook in its folder in autograded/, so paths start from there."""
    place = course.autograded("student", assignment.name).absolute()
    inside = [
        text.decode(errors="replace")
        for name, text in assignment.files.items()
        if name.endswith(".py")
    ]
    outside: list[str] = []
    for master in assignment.notebooks:
        judged = outside_tests(master)
        for cell in master.cells:
            if cell.cell_type == "code":
                (outside if cell.grade_id in judged else inside).append(cell.solution)
    open_to_all = _readable(course, place, inside)
    return SharedFiles(str(place), open_to_all, _readable(course, place, inside + outside))


def _readable(course: Course, place: Path, sources: list[str]) -> tuple[str, ...]:
    texts = {text for source in sources for text in _texts(source) if text.isprintable()}
    named = _existing(place, texts)
    # `ROOT = "../../.."` in one line, and `ROOT / "data"` in another.
    for parent in named & set(place.parents) - {Path(place.anchor)}:
        named |= _existing(parent, texts)
    private = [*private_paths(course), *(Path(folder).resolve() for folder in _SYSTEM)]
    guarded = [*private, Path.home().resolve(), Path(tempfile.gettempdir()).resolve()]
    found: set[Path] = set()
    for path in named:
        real = path.resolve()
        if any(real.is_relative_to(p) for p in private) or any(
            p.is_relative_to(real) for p in guarded
        ):
            continue
        if _is_secret(path, course) or any(path.joinpath(n).exists() for n in _SIGNS_OF_A_COURSE):
            continue
        secret = [p for p in real.rglob("*") if _is_secret(p, course)] if real.is_dir() else []
        found.update(path / part.relative_to(real) for part in around(real, secret))
    return tuple(sorted(str(p) for p in found if found.isdisjoint(p.parents)))


def _existing(start: Path, texts: Iterable[str]) -> set[Path]:
    paths = {os.path.normpath(start / text) for text in texts if len(text) < 1000}
    return {Path(path) for path in paths if os.path.exists(path)}


def private_paths(course: Course) -> list[Path]:
    """What may hold solutions, marks or other students' work."""
    settings = course.directory
    steps = (
        *(settings.source_directory, settings.release_directory, settings.solution_directory),
        *(settings.submitted_directory, settings.autograded_directory, settings.feedback_directory),
    )
    # The step need not be the first folder in `directory_structure`.
    folders = [settings.format_path(step, "\0", "\0").partition("\0")[0] for step in steps]
    folders += [settings.db_url.removeprefix("sqlite:///"), *_PRIVATE_IN_A_COURSE]
    folders += _SIGNS_OF_A_COURSE
    folders.append(course.config.Exchange.get("root", "/usr/local/share/nbgrader/exchange"))
    return [(course.root / folder).resolve() for folder in folders]


def _is_secret(path: Path, course: Course) -> bool:
    own = path.parts[len(Path(os.path.commonpath([path, course.root])).parts) :]
    hidden = any(part.startswith(".") for part in own)
    return hidden or path.suffix == ".ipynb" or path.name in _SIGNS_OF_A_COURSE


def _texts(source: str) -> Iterator[str]:
    """The strings in the code, and the paths that it joins from them."""
    with suppress(RecursionError):
        yield from _paths(code.parse(source))


def _paths(node: ast.AST) -> Iterator[str]:
    if (path := _path(node)) is not None:
        yield path
    else:
        for child in ast.iter_child_nodes(node):
            yield from _paths(child)


def _path(node: ast.AST) -> str | None:
    match node:
        case ast.Constant(str(text)):  # a pattern names its folder
            return os.path.dirname(text.partition("*")[0]) if "*" in text else text
        case ast.JoinedStr([ast.Constant(str(text)), *_]) if "/" in text:
            return os.path.dirname(text)
        case ast.BinOp(left, ast.Div(), right):
            parts = [left, right]
        case ast.Call(ast.Name("Path" | "join") | ast.Attribute(_, "Path" | "join"), parts):
            pass
        case _:
            return None
    known = list(takewhile(lambda part: part is not None, map(_path, parts)))
    return os.path.join(*map(str, known)) if known else None
