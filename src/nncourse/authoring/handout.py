"""Pack what a student needs to work without this repository, and nothing that they must not see."""

import base64
import json
import re
from collections.abc import Mapping
from importlib.metadata import distribution, metadata
from pathlib import Path

from nncourse import bundled
from nncourse.authoring.packing import self_contained, student_package
from nncourse.course.assignment import Assignment
from nncourse.doctor import VERSIONS_FILE
from nncourse.files import Files, digest, write_whole, zipped
from nncourse.notebook.sanitise import markdown_to_html
from nncourse.versions import LIBRARIES, installed_versions

_LONGEST_NAME = 80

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

_README = r"""{titles}

Open {first} in Colab, Anaconda, VS Code or any Jupyter
that has NumPy, SciPy, pandas, scikit-learn and matplotlib. It needs nothing else.
student-guide.html says how to answer, check and hand in.

IF YOU HAVE NO PYTHON YET

Do this once for the term. Install Python {oldest} to {newest} (python.org).
Unzip the handout, open a terminal in the folder that holds this file, and type:

Windows
    py -m venv .venv
    .venv\Scripts\python -m pip install .\package
    .venv\Scripts\jupyter lab

macOS and Linux
    python3 -m venv .venv
    .venv/bin/python -m pip install ./package
    .venv/bin/jupyter lab

JupyterLab opens in your browser. Next time, type only the third line.
When you get another handout, copy its assignment's folder into this one.

To find out whether your installation works and matches the grader's:
    .venv\Scripts\nncourse doctor    (Windows)
    .venv/bin/nncourse doctor        (macOS and Linux)
"""

_GUIDE = """\
<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><title>For students</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
  :root {{ color-scheme: light dark; }}
  body {{ font: 16px/1.5 system-ui; max-width: 46rem; margin: auto; padding: 1rem; }}
  img {{ max-width: 100%; }} pre {{ overflow-x: auto; }} code {{ overflow-wrap: anywhere; }}
  table {{ border-collapse: collapse; }}
  th, td {{ padding: .3rem .6rem; border-bottom: 1px solid #888; text-align: left; }}
</style>
{}
"""


def write_handout(
    folder: Path, assignments: list[Assignment], released: Mapping[str, Files]
) -> Path:
    """Zip the assignments' released files, by the assignment's name, into `folder`."""
    files = _set_up_files(assignments)
    for assignment in assignments:
        runnable = {f"{master.name}.ipynb" for master in assignment.notebooks if master.in_python}
        for file, content in released[assignment.name].items():
            packed = self_contained(content, assignment) if file in runnable else content
            files[f"{assignment.name}/{file}"] = packed

    name = _name([assignment.name for assignment in assignments])
    in_folder = {f"{name}/{file}": content for file, content in files.items()}
    write_whole(path := folder / f"{name}.zip", zipped(in_folder))
    return path


def _name(assignments: list[str]) -> str:
    """No other choice of assignments has the same."""
    name = f"handout-{'+'.join(assignments)}"
    if len(name) <= _LONGEST_NAME or len(assignments) == 1:
        return name
    return f"handout-{assignments[0]}+{len(assignments) - 1}-more-{digest(*assignments)[:6]}"


def _set_up_files(assignments: list[Assignment]) -> Files:
    """The guide, and how a student with no Python gets the libraries that are installed here."""
    installed = installed_versions()
    versions = {name: installed[name] for name in LIBRARIES}
    pins = [f"{name}=={version}" for name, version in versions.items() if name != "nncourse"]
    # Each library's release lists the Pythons that it has wheels for.
    listed = [
        set(re.findall(r"Python :: (3\.\d\d)", str(metadata(name).get_all("Classifier"))))
        for name in LIBRARIES
        if name != "nncourse"
    ]
    pythons = sorted({installed["python"], *set.intersection(*listed)})
    texts = {
        "README.txt": _README.format(
            titles="\n".join(assignment.title for assignment in assignments),
            first=f"{assignments[0].name}/{assignments[0].notebooks[0].name}.ipynb",
            oldest=pythons[0],
            newest=pythons[-1],
        ),
        "student-guide.html": _guide(),
        VERSIONS_FILE: json.dumps(versions, indent=1),
        "package/LICENSE": distribution("nncourse").read_text("licenses/LICENSE") or "",
        "package/pyproject.toml": _PROJECT.format(
            version=versions["nncourse"],
            oldest=pythons[0],
            dependencies=json.dumps([*pins, "click>=8.2", "jupyterlab>=4.4,<5"]),
        ),
    }
    package = {f"package/{name}": data for name, data in student_package(assignments).items()}
    return {file: text.encode() for file, text in texts.items()} | package


def _guide() -> str:
    def embedded(picture: re.Match[str]) -> str:
        data = base64.b64encode(bundled(f"docs/{picture[0]}").read_bytes()).decode()
        return f"data:image/png;base64,{data}"

    text = re.sub(r"images/[\w-]+\.png", embedded, bundled("docs/students.md").read_text("utf-8"))
    return _GUIDE.format(markdown_to_html(text, {}))
