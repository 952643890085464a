"""Pack what a student needs to work without this repository, and nothing that they must not see."""

import io
import json
import re
import zipfile
from importlib.metadata import distribution, metadata
from pathlib import Path

import nbformat
from nbgrader.utils import find_all_files
from packaging.specifiers import SpecifierSet

from nncourse import CourseError, bundled
from nncourse.course.assignment import Master
from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.doctor import VERSIONS_FILE
from nncourse.files import Files, write_whole
from nncourse.versions import LIBRARIES, installed_versions

# What is let in, so that a module added later stays out until someone decides otherwise.
_MODULES = ("__init__.py", "datasets.py", "doctor.py", "plots.py", "versions.py", "checks/*.py")
_DATA = ("*.csv", "README.md", "licences/*")
_PYTHONS = ("3.11", "3.12", "3.13")

# Looser than nbgrader's own markers: a region whose marker is mistyped is not removed.
_SECRET = re.compile(
    rb"(?:#|==) *(?:BEGIN|END)[ _-]*(?:SOLUTION|HIDDEN[ _-]*TEST|MARK SCHEME)|\*\*Marking guide",
    re.IGNORECASE,
)

_PROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "nncourse"
version = "{version}"
requires-python = ">={oldest}"
dependencies = {dependencies}
scripts.nncourse = "nncourse.doctor:student_commands"

[tool.hatch.build]
ignore-vcs = true
"""

_README = r"""NEURAL-NETWORK BASICS

You need Python {oldest} to {newest} (python.org), and the internet for the second line.
Unzip the handout, open a terminal in the folder that holds this file, and type:

Windows
    py -m venv .venv
    .venv\Scripts\python -m pip install .\package
    .venv\Scripts\jupyter lab

macOS and Linux
    python3 -m venv .venv
    .venv/bin/python -m pip install ./package
    .venv/bin/jupyter lab

JupyterLab opens in your browser. Open {first} there.
Next time, type only the third line.

To find out whether your installation works and matches the grader's:
    .venv\Scripts\nncourse doctor    (Windows)
    .venv/bin/nncourse doctor        (macOS and Linux)

Never unzip a later handout over this folder: that could replace your answers.

The data's sources and licences are in package/nncourse/_bundled/data.
"""


def write_handout(course: Course, names: list[str]) -> Path:
    """Zip the named assignments, or all of them, into the course folder."""
    chosen = sorted(set(names)) or course.assignments()
    if not chosen:
        raise CourseError(f"{course.root} has no assignments. Run this in the course folder.")
    files = {
        f"{name}/{file}": content
        for name in chosen
        for file, content in _released_files(course, name).items()
    }
    files |= _set_up_files(first=next(file for file in files if file.endswith(".ipynb")))

    title = f"handout-{chosen[0]}" if len(chosen) == 1 else "handout"
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for file, content in sorted(files.items()):
            archive.writestr(f"{title}/{file}", content, zipfile.ZIP_DEFLATED)
    path = course.root / f"{title}.zip"
    write_whole(path, packed.getvalue())
    return path


def _released_files(course: Course, name: str) -> Files:
    """An assignment's files in release/, provided that they are just what source/ gives."""
    assignment, folder = load_assignment(course, name), course.release(name)
    remedy = f"Run `nbgrader generate_assignment {name} --force`."
    masters = {f"{master.name}.ipynb": master for master in assignment.notebooks}
    due = masters.keys() | assignment.files.keys()
    files = {
        Path(path).relative_to(folder).as_posix(): Path(path).read_bytes()
        for path in find_all_files(str(folder), [*course.directory.ignore, ".DS_Store"])
    }
    if missing := [file for file in sorted(due - files.keys()) if ".DS_Store" not in file]:
        raise CourseError(f"{folder / missing[0]} has not been released. {remedy}")
    for file, content in files.items():
        if secret := _SECRET.search(content):
            raise CourseError(
                f"{folder / file} holds a solution, hidden test or marking guide: it says "
                f"{secret[0].decode()!r}. If the source is at fault, mend that first. {remedy}"
            )
        if file not in due:
            raise CourseError(f"{folder / file} is not in the assignment's source. {remedy}")
        if not (
            _is_release_of(masters[file], content)
            if file in masters
            else content == assignment.files[file]
        ):
            raise CourseError(f"{folder / file} is not what its source now gives. {remedy}")
    return files


def _is_release_of(master: Master, content: bytes) -> bool:
    try:
        cells = nbformat.reads(content.decode(), as_version=4).cells
    except Exception:
        return False
    return len(cells) == len(master.cells) and all(
        (cell.cell_type, cell.source) == (due.cell_type, due.released)
        and cell.metadata.get("nbgrader", {}).get("points")
        == due.metadata.get("nbgrader", {}).get("points")
        and cell.get("attachments", {}) == due.attachments
        and not cell.get("outputs")
        for cell, due in zip(cells, master.cells, strict=True)
    )


def _set_up_files(first: str) -> Files:
    """The student's part of nncourse, pinned to the libraries here, and how to install it."""
    installed = installed_versions()
    versions = {name: installed[name] for name in LIBRARIES}
    pins = [f"{name}=={version}" for name, version in versions.items() if name != "nncourse"]
    allowed = SpecifierSet(",".join(metadata(name)["Requires-Python"] for name in LIBRARIES))
    pythons = list(allowed.filter(_PYTHONS)) or [installed["python"]]
    texts = {
        "README.txt": _README.format(oldest=pythons[0], newest=pythons[-1], first=first),
        VERSIONS_FILE: json.dumps(versions, indent=1),
        "package/LICENSE": distribution("nncourse").read_text("licenses/LICENSE") or "",
        "package/pyproject.toml": _PROJECT.format(
            version=versions["nncourse"],
            oldest=pythons[0],
            dependencies=json.dumps([*pins, "click>=8.2", "jupyterlab>=4.4,<5"]),
        ),
    }
    copies = [
        ("package/nncourse", Path(__file__).parents[1], _MODULES),
        ("package/nncourse/_bundled/data", bundled("data"), _DATA),
    ]
    return {file: text.encode() for file, text in texts.items()} | {
        f"{target}/{path.relative_to(folder).as_posix()}": path.read_bytes()
        for target, folder, patterns in copies
        for pattern in patterns
        for path in folder.glob(pattern)
    }
