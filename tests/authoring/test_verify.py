"""What `nncourse verify` finds in an ordinary assignment, and what the release leaves out."""

import base64
import json

import pytest

from nncourse.authoring.stated_points import points_faults
from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from tests import lab, support
from tests.support import find_cell, new_cell, nncourse, with_answer


def text(source, cell_id="text"):
    return new_cell(source, "markdown") | {"id": cell_id}


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_sound_assignment_is_ready_and_no_file_changes(tmp_path):
    before = files_in(lab.make_course(tmp_path))
    result = nncourse(tmp_path, "verify")
    assert result.exit_code == 0 and "lab is ready" in result.output
    assert files_in(tmp_path) == before


def test_every_fault_is_listed_and_stops_the_handout(tmp_path):
    source = with_answer(lab.source(), "test-root", "assert root(9) == 4")
    source = with_answer(source, "test-total", "assert callable(total)")
    source = lab.inserted(source, "imports", text("### Exercise 1 · Double (3 points)", "one"))
    source = lab.inserted(source, "test-double", text("### Exercise 2 · Gone", "two"))
    source["cells"].insert(lab.position(source, "root"), text("### Exercise 3 (8 points)"))
    solution = "def total(items):\n    ### BEGIN SOLUTION\n    {}\n    ### END SOLUTION"
    line = "return sum(item for item in reversed(items))"
    lab.make_course(tmp_path, with_answer(source, "total", solution.format(line)))
    (tmp_path / "source/lab/draft.py").write_text(f"def total(items):\n  {line}")

    result = nncourse(tmp_path, "handout")
    assert result.exit_code == 1 and not list(tmp_path.glob("*.zip"))
    faults = [line for line in result.output.splitlines() if line.startswith("lab: ")]
    due = [
        "draft.py holds a line from the hidden part of `total`",
        "states 3, but its cells give 2 points",
        "“Exercise 2 · Gone” sets work",
        "Your solution does not pass the test `test-root`",
        "The untouched copy earns 5 in the test `test-total`",
    ]
    assert len(faults) == len(due)
    assert all(words in fault for words, fault in zip(due, faults, strict=True)), faults
    assert nncourse(tmp_path, "handout", "--anyway").exit_code == 0


def test_a_bank_is_tried_if_there_is_one(tmp_path):
    bank = lab.make_course(tmp_path) / "tests/bank/lab.toml"
    bank.parent.mkdir(parents=True)
    bank.write_text('[[total.wrong]]\nwhy = "two at most"\ncode = "total = lambda x: sum(x[:2])"')
    result = nncourse(tmp_path, "verify", "lab")
    assert result.exit_code == 1 and "(two at most), seed 0: keeps its marks" in result.output


@pytest.mark.parametrize(
    ("heading", "sound"),
    [
        *[(f"## Part A {points}", True) for points in ("(10 points)", "[10 pts]", "- 10 marks")],
        *[("# Lab (total: 10 points)", True), ("## A curve through 100 points", True)],
        *[("**Question 1 (10 points).** Write three.", True), ("```\n# Try (3 points)\n```", True)],
        *[("## Part A (9.5 points)", False), ("**Exercise 1** [1 point]", False)],
    ],
)
def test_stated_points_are_read_as_people_write_them(tmp_path, heading, sound):
    course = Course.load(
        lab.make_course(tmp_path, lab.inserted(lab.source(), "imports", text(heading)))
    )
    (master,) = load_assignment(course, "lab").notebooks
    assert (list(points_faults(master)) == []) == sound


@pytest.mark.parametrize("points", [None, "", -1, "absent"])
def test_a_test_without_points_is_named(tmp_path, points):
    source = lab.source()
    support.marking(find_cell(source, "test-root"))["points"] = points
    if points == "absent":
        del support.marking(find_cell(source, "test-root"))["points"]
    result = nncourse(lab.make_course(tmp_path, source), "verify")
    assert result.exit_code == 1 and "`test-root` needs a number of points" in result.output
    if points is None:
        log = support.run(tmp_path, "nbgrader", "generate_assignment", "lab", check=False).stdout
        assert "`test-root` needs a number of points" in log and "Traceback" not in log


def test_pictures_of_a_model_answer_stay_out_of_the_release(tmp_path):
    secret, public = (base64.b64encode(word).decode() for word in (b"the answer", b"the question"))
    about = {"grade_id": "why", "grade": True, "solution": True, "points": 1}
    answer = new_cell(
        "![](attachment:a.png) ![](img/my%20key.png) ![](both.png)", "markdown", **about
    )
    answer |= {"id": "why", "attachments": {"a.png": {"image/png": secret}}}
    question = text("Why? ![](attachment:q.png) ![](both.png)")
    question["attachments"] = {"q.png": {"image/png": public}, "old.png": {"image/png": secret}}
    source = lab.source()
    lab.make_course(tmp_path, source | {"cells": [*source["cells"], question, answer]})
    (tmp_path / "source/lab/img").mkdir()
    for name in "img/my key.png", "both.png":
        (tmp_path / "source/lab" / name).write_bytes(b"picture")

    support.run(tmp_path, "nbgrader", "generate_assignment", "lab", "--no-db")
    released = files_in(tmp_path / "release")
    assert sorted(path.name for path in released) == ["both.png", "lab.ipynb"]
    notebook = json.dumps(support.read_notebook(tmp_path / "release/lab/lab.ipynb"))
    assert public in notebook and secret not in notebook
    (master,) = load_assignment(Course.load(tmp_path), "lab").notebooks
    assert secret in master.cells[-1].guide  # markers still see it
