"""What goes to students: the handout, its self-check, and the instructor's own sensor table."""

import json
import shutil
import sys
import tomllib
import zipfile
from importlib.metadata import version

import pytest

from tests import lab
from tests.support import (
    ROOT,
    find_cell,
    grade,
    make_course,
    marking,
    new_cell,
    nncourse,
    read_notebook,
    record_of,
    reference,
    run,
    submit,
    write_notebook,
)

USES_SENSORS = new_cell("from nncourse.datasets import load_sensors") | {"id": "data"}
WARM_UP = "00-warmup"
SOURCE, RELEASE = (f"{step}/{WARM_UP}/warmup.ipynb" for step in ("source", "release"))


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    root = make_course(tmp_path_factory.mktemp("handout"), WARM_UP)
    (root / "source" / WARM_UP / "notes").mkdir()
    (root / "source" / WARM_UP / "notes/kettle.txt").write_text("It boils at 100 degrees.")
    assert nncourse(root, "handout").exit_code == 0
    shutil.move(root / f"handout-{WARM_UP}.zip", root / "packed")
    return root


@pytest.fixture
def root(released, tmp_path):
    return shutil.copytree(released, tmp_path / "course")


@pytest.fixture
def unzipped(released, tmp_path):
    shutil.unpack_archive(released / "packed", tmp_path, "zip")
    return tmp_path / f"handout-{WARM_UP}"


def test_handout_holds_the_students_part_only(unzipped):
    def names(folder):
        return {path.name for path in (unzipped / folder).iterdir()}

    guides = {"README.txt", "student-guide.html"}
    assert names(".") == {WARM_UP, "package", "grader-versions.json", *guides}
    assert names(f"{WARM_UP}/notes") == {"kettle.txt"}
    modules = {"__init__.py", "checks", "datasets.py", "doctor.py", "plots.py", "versions.py"}
    assert names("package/nncourse") == modules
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


def test_a_sure_leak_is_never_handed_out(root):
    (root / "source" / WARM_UP / "key.py").write_text("### BEGIN HIDDEN TEST\nassert f(1) == 2")
    result = nncourse(root, "handout", WARM_UP, "--anyway")
    assert result.exit_code == 1 and "key.py holds a solution, hidden test" in result.output
    assert not list(root.glob("*.zip")) and not (root / "release" / WARM_UP / "key.py").exists()


def test_a_stale_release_is_renewed_and_kept(root):
    fresh = (root / RELEASE).read_bytes()
    shutil.copy(root / SOURCE, root / RELEASE)
    (root / "release" / WARM_UP / "extra.txt").write_text("added by hand")
    assert "holds a solution" in nncourse(root, "verify", WARM_UP).output
    assert nncourse(root, "handout", WARM_UP).exit_code == 0
    assert (root / RELEASE).read_bytes() == fresh
    assert [path.parts[-3] for path in root.rglob("extra.txt")] == ["replaced-release"]


def test_the_notebook_runs_alone_and_is_graded_with_no_repair(root, unzipped, tmp_path):
    notebook = read_notebook(unzipped / WARM_UP / "warmup.ipynb")
    for cell in reference(WARM_UP)["cells"]:
        if marking(cell).get("solution"):
            find_cell(notebook, marking(cell)["grade_id"])["source"] = cell["source"]
    notebook["cells"].append(new_cell("print(open('notes/kettle.txt').read(), checks.__file__)"))
    notebook["cells"][-1]["id"] = "last"
    path = write_notebook(tmp_path / "empty" / "warmup.ipynb", notebook)
    run(path.parent, "jupyter", "execute", "--inplace", path)
    shown = json.dumps([c.get("outputs") for c in read_notebook(path)["cells"]], ensure_ascii=False)
    assert shown.count(": passed.") == 4 and '"error"' not in shown
    assert "It boils" in shown and str(ROOT) not in shown  # the packed copy was used

    submit(root, "whole", WARM_UP, read_notebook(path))
    submit(root, "no-ids", WARM_UP, lab.anonymous(read_notebook(path)))
    records = {name: record_of(result) for name, result in grade(root, WARM_UP).items()}
    assert records["whole"].notes() == []
    for record in records.values():
        assert sum(mark.score or 0 for mark in record.marks.values()) == 8


def test_an_own_assignment_has_its_title_and_no_data_of_ours(tmp_path):
    root = lab.make_course(tmp_path)
    assert nncourse(root, "new", "09-my-topic").exit_code == 0
    assert nncourse(root, "handout").exit_code == 0
    with zipfile.ZipFile(root / "handout-09-my-topic+lab.zip") as archive:
        files = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    assert files["README.txt"].startswith(b"My topic\nA lab on three small functions\n")
    assert not [name for name in files if name.endswith(".csv")]
    assert files["lab/lab.ipynb"] == (root / "release/lab/lab.ipynb").read_bytes()
    assert b"data:image/png" in files["student-guide.html"]


def test_own_sensor_table_reaches_the_handout_until_it_is_reset(tmp_path):
    root = lab.make_course(tmp_path, lab.inserted(lab.source(), "imports", USES_SENSORS))

    def handed_out():
        assert nncourse(root, "handout").exit_code == 0
        with zipfile.ZipFile(root / "handout-lab.zip") as archive:
            (table,) = (name for name in archive.namelist() if name.endswith(".csv"))
            return table.split("/")[1], archive.read(table).decode().split("\n")[0].split(",")

    options = ("--target", "tag1", "--ignore", "tag2", "--ignore", "tag3")
    assert nncourse(root, "sensors", ROOT / "data/sensors.csv", *options).exit_code == 0
    place, columns = handed_out()
    assert place == "lab" and columns[-1] == "tag1" and not {"tag2", "tag3"} & set(columns)
    assert nncourse(root, "sensors", "--reset").exit_code == 0
    place, columns = handed_out()
    assert place == "package" and columns[-1] == "tag100"


@pytest.mark.parametrize("arguments", [(), ("--reset", ROOT / "data/sensors.csv")])
def test_sensors_needs_a_file_or_reset(root, arguments):
    assert nncourse(root, "sensors", *arguments).exit_code == 2
