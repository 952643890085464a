"""What goes to students: the handout, its self-check, and the instructor's own sensor table."""

import json
import shutil
import sys
import tomllib
import zipfile
from contextlib import chdir
from importlib.metadata import version

import pytest
from click.testing import CliRunner
from nbformat.v4 import new_code_cell, new_output
from nbgrader.converters import GenerateAssignment

from nncourse.cli import main
from nncourse.course.folder import Course
from tests.support import (
    ROOT,
    find_cell,
    make_course,
    read_notebook,
    run,
    write_notebook,
)

WARM_UP = "00-warmup"
SOURCE, RELEASE = (f"{step}/{WARM_UP}/warmup.ipynb" for step in ("source", "release"))


def nncourse(folder, *arguments):
    with chdir(folder):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def release(root):
    course = Course.load(root)
    course.directory.assignment_id = "*"
    course.config.SaveCells.enabled = False  # creating a gradebook takes seconds
    GenerateAssignment(course.directory, config=course.config, force=True, no_database=True).start()


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    root = make_course(tmp_path_factory.mktemp("handout"), WARM_UP)
    (root / "source" / WARM_UP / "notes").mkdir()
    (root / "source" / WARM_UP / "notes/kettle.txt").write_text("It boils at 100 degrees.")
    # The warm-up stands in for the assignment that reads sensors.csv.
    shutil.copytree(root / "source" / WARM_UP, root / "source/06-soft-sensor")
    release(root)
    return root


@pytest.fixture
def root(released, tmp_path):
    return shutil.copytree(released, tmp_path / "course")


@pytest.fixture
def unzipped(root, tmp_path):
    assert nncourse(root, "handout", WARM_UP).exit_code == 0
    shutil.unpack_archive(root / f"handout-{WARM_UP}.zip", tmp_path)
    return tmp_path / f"handout-{WARM_UP}"


def test_handout_holds_the_students_part_only(root, unzipped):
    def names(folder):
        return {path.name for path in (unzipped / folder).iterdir()}

    assert names(".") == {WARM_UP, "package", "README.txt", "grader-versions.json"}
    assert (unzipped / WARM_UP / "warmup.ipynb").read_bytes() == (root / RELEASE).read_bytes()
    assert names(f"{WARM_UP}/notes") == {"kettle.txt"}
    assert not names("package/nncourse") & {"grading", "lms", "reports", "demo", "cli"}
    assert names("package/nncourse/_bundled") == {"data"}
    assert names("package/nncourse/_bundled/data/licences") == names(ROOT / "data/licences")
    assert (unzipped / "package/LICENSE").read_text() == (ROOT / "LICENSE").read_text()
    project = tomllib.loads((unzipped / "package/pyproject.toml").read_text())["project"]
    assert f"scikit-learn=={version('scikit-learn')}" in project["dependencies"]


def test_handout_installs_and_passes_its_self_check_without_nbgrader(unzipped, tmp_path):
    site = tmp_path / "site"
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--target", site)
    run(unzipped, sys.executable, "-m", "pip", "install", *offline, "./package")
    (site / "nbgrader.py").write_text("raise ImportError('Students have no nbgrader.')")
    done = run(unzipped / WARM_UP, site / "bin/nncourse", "doctor", env={"PYTHONPATH": str(site)})
    assert done.stdout.endswith("Your installation works and matches the grader's.\n")


def test_doctor_names_a_library_that_differs(tmp_path):
    (tmp_path / "grader-versions.json").write_text(json.dumps({"numpy": "1.0"}))
    result = nncourse(tmp_path, "doctor")
    assert result.exit_code == 1
    assert f"numpy is {version('numpy')}, not 1.0" in result.output


def test_doctor_finds_a_kernel_left_by_another_installation(tmp_path, monkeypatch):
    kernel = tmp_path / "kernels/python3/kernel.json"
    kernel.parent.mkdir(parents=True)
    kernel.write_text(json.dumps({"argv": [str(tmp_path / "gone/python")], "display_name": "Old"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    result = nncourse(tmp_path, "doctor")
    assert result.exit_code == 1
    assert "FAILED A notebook's kernel starts" in result.output


def edit(path, change):
    notebook = read_notebook(path)
    change(notebook)
    write_notebook(path, notebook)


def mistype_the_markers(root):
    text = (root / SOURCE).read_text()
    (root / SOURCE).write_text(text.replace("HIDDEN TESTS", "HIDDEN TEST"))
    release(root)


def solve(notebook):
    find_cell(notebook, "line")["source"] = "def line(x, m, c):\n    return m * x + c"


def run_a_cell(notebook):
    find_cell(notebook, "line")["outputs"] = [new_output("stream", text="7")]


def change_points(notebook):
    find_cell(notebook, "line-check")["metadata"]["nbgrader"]["points"] = 3


STALE, LEAK = "not what its source now gives", "holds a solution, hidden test"
FAULTS = {
    "missing": (lambda root: shutil.rmtree(root / "release"), "has not been released"),
    "new cell": (lambda r: edit(r / SOURCE, lambda n: n["cells"].append(new_code_cell())), STALE),
    "new points": (lambda root: edit(root / SOURCE, change_points), STALE),
    "new data": (lambda r: (r / "source" / WARM_UP / "notes/kettle.txt").write_text("99"), STALE),
    "solved in place": (lambda root: edit(root / RELEASE, solve), STALE),
    "outputs": (lambda root: edit(root / RELEASE, run_a_cell), STALE),
    "not a notebook": (lambda root: (root / RELEASE).write_bytes(b"\xff"), STALE),
    "extra file": (lambda r: (r / "release" / WARM_UP / "key.py").touch(), "not in the assignment"),
    "source copied over": (lambda root: shutil.copy(root / SOURCE, root / RELEASE), LEAK),
    "mistyped markers": (mistype_the_markers, LEAK),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_release_is_refused(root, fault):
    cause, message = FAULTS[fault]
    cause(root)
    result = nncourse(root, "handout")
    assert result.exit_code == 1 and message in result.output
    assert not list(root.glob("*.zip"))


def test_own_sensor_table_reaches_the_handout_until_it_is_reset(root):
    def handed_out():
        assert nncourse(root, "handout").exit_code == 0
        with zipfile.ZipFile(root / "handout.zip") as archive:
            table = zipfile.Path(archive, "handout/06-soft-sensor/sensors.csv")
            return table.read_text().split("\n")[0].split(",") if table.exists() else None

    options = ("--target", "tag1", "--ignore", "tag2", "--ignore", "tag3")
    assert nncourse(root, "sensors", ROOT / "data/sensors.csv", *options).exit_code == 0
    columns = handed_out()
    assert columns[-1] == "tag1" and not {"tag2", "tag3"} & set(columns)
    assert nncourse(root, "sensors", "--reset").exit_code == 0
    assert handed_out() is None


@pytest.mark.parametrize("arguments", [(), ("--reset", ROOT / "data/sensors.csv")])
def test_sensors_needs_a_file_or_reset(root, arguments):
    assert nncourse(root, "sensors", *arguments).exit_code == 2
