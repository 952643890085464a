"""Scratch courses and submissions for the tests and the benchmark."""

import copy
import json
import os
import re
import shutil
import subprocess
import sysconfig
from contextlib import chdir
from pathlib import Path

ROOT = Path(__file__).parents[1]
ASSIGNMENTS = sorted(path.parent.name for path in ROOT.glob("source/*/*.ipynb"))
ENVIRONMENT = os.environ | {
    "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"],
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
}


def notebook_name(assignment):
    return next((ROOT / "source" / assignment).glob("*.ipynb")).name


def read_notebook(path):
    notebook = json.loads(Path(path).read_bytes())
    for cell in notebook["cells"]:
        cell["source"] = "".join(cell["source"])
    return notebook


def write_notebook(path, notebook):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(notebook))
    return path


def source(assignment):
    return read_notebook(ROOT / "source" / assignment / notebook_name(assignment))


def marking(cell):
    return cell["metadata"].get("nbgrader", {})


def without_hidden_tests(notebook):
    notebook = copy.deepcopy(notebook)
    hidden = r"(?ms)^[^\n]*### BEGIN HIDDEN TESTS.*?### END HIDDEN TESTS[^\n]*\n?"
    for cell in notebook["cells"]:
        cell["source"] = re.sub(hidden, "", cell["source"] + "\n")[:-1]
    return notebook


def reference(assignment):
    """What a student with the instructor's answers would hand in."""
    notebook = without_hidden_tests(source(assignment))
    for cell in notebook["cells"]:
        cell["source"] = re.sub(r"\n *### (BEGIN|END) SOLUTION", "", cell["source"])
        cell["source"] = cell["source"].partition("\n\n**Marking guide.**")[0]
    return notebook


def blank(assignment):
    notebook = without_hidden_tests(source(assignment))
    stub = r"\1# YOUR CODE HERE\n\1raise NotImplementedError()"
    for cell in notebook["cells"]:
        if marking(cell).get("solution") and cell["cell_type"] == "markdown":
            cell["source"] = "YOUR ANSWER HERE"
        cell["source"] = re.sub(r"(?s)( *)### BEGIN SOLUTION.*?END SOLUTION", stub, cell["source"])
    return notebook


def find_cell(notebook, cell_id):
    return next(cell for cell in notebook["cells"] if marking(cell).get("grade_id") == cell_id)


def with_answer(notebook, cell_id, source):
    notebook = copy.deepcopy(notebook)
    find_cell(notebook, cell_id)["source"] = source
    return notebook


def new_cell(source, cell_type="code", **nbgrader):
    cell = {"cell_type": cell_type, "source": source, "metadata": {}}
    if cell_type == "code":
        cell |= {"outputs": [], "execution_count": None}
    if nbgrader:
        flags = {"grade": False, "solution": False, "locked": False, "schema_version": 3}
        cell["metadata"]["nbgrader"] = flags | nbgrader
    return cell


def make_course(path, *assignments):
    """A course with our configuration and these sources, and no gradebook yet."""
    path.mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / "nbgrader_config.py", path)
    for name in assignments:
        ignore = shutil.ignore_patterns(".*", "sensors.csv")
        shutil.copytree(ROOT / "source" / name, path / "source" / name, ignore=ignore)
    return path


def submit(course_path, student, assignment, notebook, name=None):
    name = name or next((course_path / "source" / assignment).glob("*.ipynb")).name
    return write_notebook(course_path / "submitted" / student / assignment / name, notebook)


def run(course_path, *command, check=True, env=None):
    """Run a real command in the course folder. Its stderr is merged into `stdout`."""
    done = subprocess.run(
        [str(part) for part in command],
        cwd=course_path,
        env=ENVIRONMENT | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0 or not check, done.stdout
    return done


def nncourse(course_path, *arguments):
    """Run one of our commands in this process."""
    from click.testing import CliRunner

    from nncourse.cli import main

    with chdir(course_path):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def grade(course_path, assignment, force=False, **settings):
    """Run the grader in this process, and return everyone's `StudentMarks`."""
    from nncourse.course.folder import Course
    from nncourse.course.source import load_assignment
    from nncourse.gradebook.marks import read_marks
    from nncourse.grading.coordinator import grade_class

    course = Course.load(course_path)
    course.config.Grader.update(settings)
    grade_class(course, load_assignment(course, assignment), force=force)
    return read_marks(course, load_assignment(course, assignment))


def record_of(standing):
    (record,) = standing.records.values()
    return record
