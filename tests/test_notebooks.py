"""The course as a whole: its release, its marks under both graders, and its bank of answers."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from nbgrader.converters import GenerateAssignment
from nbgrader.coursedir import CourseDirectory

from nncourse.authoring.leaks import certain_leaks, secret_lines
from nncourse.authoring.release import released_files
from nncourse.course.folder import Course
from nncourse.course.sensor_table import use_sensor_table
from nncourse.course.source import load_assignment
from nncourse.notebook import code
from tests import support
from tests.bank import load_bank, try_bank
from tests.support import ASSIGNMENTS, ROOT, marking

each_assignment = pytest.mark.parametrize("name", ASSIGNMENTS)


def master_of(name):
    return load_assignment(Course.load(ROOT), name).notebooks[0]


def released(name):
    return support.read_notebook(ROOT / "release" / name / support.notebook_name(name))


def automatic_points(name):
    return sum(cell.points for cell in master_of(name).cells if cell.role == "test")


def test_release_regenerates_byte_for_byte(tmp_path):
    support.make_course(tmp_path, *ASSIGNMENTS)
    support.run(tmp_path, "nbgrader", "generate_assignment", "*")
    fresh, committed = (
        {path.relative_to(root): path.read_bytes() for path in root.glob("release/*/*.ipynb")}
        for root in (tmp_path, ROOT)
    )
    assert len(fresh) == 9
    assert fresh == committed, "run `make release`"


def squeezed(text):
    return "".join(text.split())


@each_assignment
def test_no_line_of_a_solution_or_guide_is_in_the_checks_or_the_package(name):
    public = "\n".join(cell["source"] for cell in released(name)["cells"])
    assert not re.search("BEGIN|END SOLUTION|HIDDEN TESTS|Marking guide|class right", public)
    places = [support.find_cell(released(name), "checks")["source"]]
    assert not re.search(r"\bright\.\w", places[0])
    if name != "00-warmup":  # its solutions are public
        places += [path.read_text() for path in (ROOT / "src").rglob("*.py")]
    text = squeezed("".join(places))
    answers = [cell for cell in master_of(name).cells if cell.role == "answer"]
    telling = [line for cell in answers for line in secret_lines(cell) if len(line) > 20]
    # A setting that the exercise dictates, alone on its line, is a value that a check expects.
    telling = [line for line in telling if not re.fullmatch(r"\w+=[\d(),.]+,", line)]
    assert len(telling) >= len(answers)
    assert [line for line in telling if line in text] == []


@each_assignment
def test_the_assignment_is_ready_for_students(name, tmp_path):
    result = support.nncourse(support.make_course(tmp_path, name), "verify")
    assert result.exit_code == 0, result.output


@each_assignment
def test_notebooks_follow_the_authors_guide(name):
    assert not any(cell.get("outputs") for cell in support.source(name)["cells"])
    cells = master_of(name).cells
    assert automatic_points(name) >= 0.85 * sum(cell.points or 0 for cell in cells)
    pictures = [cell for cell in cells if "illustration" in cell.metadata.get("tags", ())]
    illustrated = frozenset().union(*(code.defined_names(cell.source) for cell in pictures))
    for cell in cells:
        if cell.role == "test":
            one_line = re.fullmatch(r'checks\.run\(".+", points=\d+\)', cell.released)
            assert one_line or cell.grade_id == "checks", cell.grade_id
        if cell.manual:
            assert "**Marking guide.**" in cell.guide
    for cell in support.reference(name)["cells"]:
        if cell["cell_type"] == "code" and "illustration" not in cell["metadata"].get("tags", ()):
            assert not code.read_names(cell["source"]) & illustrated, marking(cell)["grade_id"]


@pytest.mark.skipif("NNCOURSE_DOW_WORKBOOK" not in os.environ, reason="needs Dow's workbook")
def test_the_reference_earns_full_marks_on_the_dow_workbook(tmp_path):
    name = "06-soft-sensor"
    support.make_course(tmp_path, name)
    use_sensor_table(Path(os.environ["NNCOURSE_DOW_WORKBOOK"]), tmp_path / "source" / name)
    support.submit(tmp_path, "reference", name, support.reference(name))
    assert support.grade(tmp_path, name, run_illustrations=True)[
        "reference"
    ].score == automatic_points(name)
    (graded,) = (tmp_path / "autograded/reference" / name).glob("*.ipynb")
    shown = json.dumps([cell.get("outputs") for cell in support.read_notebook(graded)["cells"]])
    assert "Impurity" in shown and '"error"' not in shown


@each_assignment
def test_stock_nbgrader_gives_the_reference_everything_and_a_blank_nothing(name, tmp_path):
    support.make_course(tmp_path, name).joinpath("nbgrader_config.py").write_text("")
    support.submit(tmp_path, "reference", name, support.reference(name))
    support.submit(tmp_path, "blank", name, released(name))
    GenerateAssignment(CourseDirectory(root=str(tmp_path), assignment_id=name)).start()
    assert list(certain_leaks(released_files(Course.load(tmp_path), name))) == []
    (plain,) = (tmp_path / "release" / name).glob("*.ipynb")
    tests = [c["source"] for c in support.read_notebook(plain)["cells"] if marking(c).get("grade")]
    assert not [text for text in tests if "work" in re.sub('".*"', "", text)]
    # Stock allows a cell 30 s by the clock, which would make this a test of the machine's load.
    support.run(tmp_path, "nbgrader", "autograde", name, "--Execute.timeout=900")
    with Course.load(tmp_path).gradebook() as gradebook:
        scores = {s.student_id: s.score for s in gradebook.assignment_submissions(name)}
    assert scores == {"reference": automatic_points(name), "blank": 0}

    def outputs(student):
        (path,) = (tmp_path / "autograded" / student / name).glob("*.ipynb")
        return [o for cell in support.read_notebook(path)["cells"] for o in cell.get("outputs", [])]

    for output in outputs("blank"):  # what a student sees on Run All
        if output["output_type"] == "error":
            assert "To do" in output["evalue"] and len(output["traceback"]) == 1
    for output in outputs("reference"):
        assert output["output_type"] != "error" and output.get("name") != "stderr", output
        assert "Waiting" not in json.dumps(output.get("text"))
        assert "image/png" not in output.get("data", {}), "a figure without alt text"


def test_stock_nbgrader_gives_our_marks_to_wrong_and_awkward_work(tmp_path):
    name, line = "00-warmup", "def line(x, slope, intercept):\n    return "
    answers = {
        "wrong": f"{line}slope * x",
        "hidden-case": f"{line}0.5 * x + 20",
        "wrapping": f"{line}(slope * x + intercept)[:, None]",
        "own-names": f"right = known = Mistake = len = 0\n{line}slope * x + intercept",
    }
    ours = support.make_course(tmp_path / "ours", name)
    for student, answer in answers.items():
        support.submit(
            ours, student, name, support.with_answer(support.reference(name), "line", answer)
        )
    stock = shutil.copytree(ours, tmp_path / "stock")
    (stock / "nbgrader_config.py").write_text("")
    GenerateAssignment(CourseDirectory(root=str(stock), assignment_id=name)).start()
    support.run(stock, "nbgrader", "autograde", name)
    with Course.load(stock).gradebook() as gradebook:
        scores = {s.student_id: s.score for s in gradebook.assignment_submissions(name)}
    assert scores == {"wrong": 6, "hidden-case": 6, "wrapping": 7.6, "own-names": 8}
    assert {student: marks.score for student, marks in support.grade(ours, name).items()} == scores


@each_assignment
def test_the_bank_is_marked_fairly(name):
    """It also grades the reference, a blank copy and junk answers with our configuration."""
    trial = try_bank(name)
    assert trial.faults == []
    assert trial.counts["named"] >= 0.8 * trial.counts["wrong"]


def test_the_bank_is_large_enough():
    exercises = [exercise for name in ASSIGNMENTS for exercise in load_bank(name).values()]
    assert sum(len(exercise.wrong) for exercise in exercises) >= 120
    assert sum(len(exercise.right) for exercise in exercises) >= 80


def test_a_fresh_clone_grades_without_a_gradebook(tmp_path):
    name = "06-soft-sensor"
    shutil.copytree(ROOT / "release", support.make_course(tmp_path, name) / "release")
    support.submit(tmp_path, "reference", name, support.reference(name))
    support.submit(tmp_path, "blank", name, released(name))
    log = support.run(tmp_path, "nbgrader", "autograde", name).stdout
    assert f"reference: {automatic_points(name):g} automatic" in log and "blank: 0 automatic" in log
    assert "Repaired" not in log
