"""Regrades and interruptions lose nothing, and ordinary assignments get nbgrader's own marks."""

import json
import os
import shutil
import signal
import subprocess

import psutil
import pytest

from nncourse import CourseError
from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.gradebook.marks import read_marks
from nncourse.grading import coordinator
from tests import lab, support
from tests.support import new_cell

WHY = new_cell("Because.", "markdown", grade_id="why", grade=True, solution=True, points=1)


def with_question(notebook, answer="Because."):
    return notebook | {"cells": [*notebook["cells"], WHY | {"source": answer, "id": "why"}]}


@pytest.fixture
def marked(tmp_path):
    """Ada's lab, graded, with a manual mark and a comment on her written answer."""
    lab.make_course(tmp_path, with_question(lab.source()))
    support.submit(tmp_path, "ada", "lab", with_question(lab.solved(), "It doubles."))
    assert support.grade(tmp_path, "lab")["ada"].awaiting == [("lab", "why")]
    with Course.load(tmp_path).gradebook() as gradebook:
        grade = gradebook.find_grade("why", "lab", "lab", "ada")
        grade.manual_score, grade.needs_manual_grade = 0.5, False
        gradebook.find_comment("why", "lab", "lab", "ada").manual_comment = "Say more."
        gradebook.db.commit()
    return tmp_path


def ada(path, **how):
    standing = support.grade(path, "lab", **how)["ada"]
    with Course.load(path).gradebook() as gradebook:
        assert gradebook.find_comment("why", "lab", "lab", "ada").comment == "Say more."
    return standing.score, standing.not_final


def test_a_manual_mark_stays_final_until_the_answer_changes(marked):
    assert ada(marked, force=True) == (10.5, "")
    support.submit(marked, "ada", "lab", with_question(lab.solved(root="pass"), "It doubles."))
    assert ada(marked) == (7.5, "")
    support.submit(marked, "ada", "lab", with_question(lab.solved(), "It triples."))
    assert ada(marked) == ada(marked, force=True) == (10.5, "awaits a manual mark")


def test_a_failed_regrade_withdraws_the_earlier_score(marked):
    path = marked / "submitted/ada/lab/lab.ipynb"
    good = path.read_bytes()
    path.write_bytes(good[:50])
    course = Course.load(marked)
    assert "changed after" in read_marks(course, load_assignment(course, "lab"))["ada"].not_final
    score, why = ada(marked)
    assert score == 0.5 and why.startswith("could not be graded")
    path.write_bytes(good)
    assert ada(marked) == (10.5, "")


def test_a_test_can_be_mended_or_added_after_collection(marked):
    rounded = lab.solved(root="def root(x):\n    return round(math.sqrt(x), 11)")
    support.submit(marked, "ada", "lab", with_question(rounded, "It doubles."))
    assert ada(marked) == (10.5, "")
    stricter = "assert root(2) == math.sqrt(2)"
    source = support.with_answer(with_question(lab.source()), "test-root", stricter)
    extra = new_cell("assert double(0) == 0", grade_id="extra", grade=True, locked=True, points=4)
    source = lab.inserted(source, "test-double", extra | {"id": "extra"})
    support.write_notebook(marked / "source/lab/lab.ipynb", source)
    assert ada(marked) == (11.5, "")
    support.run(marked, "nbgrader", "generate_assignment", "lab", "--force")
    assert "double(0)" in (marked / "release/lab/lab.ipynb").read_text()

    support.write_notebook(marked / "source/lab/lab.ipynb", lab.removed(source, "why"))
    with pytest.raises(CourseError, match="`why`.*manual marks"):
        support.grade(marked, "lab")
    support.write_notebook(marked / "source/lab/lab.ipynb", lab.removed(source, "test-root"))
    assert ada(marked) == (11.5, "")


def test_nothing_is_graded_twice_unless_the_gradebook_disagrees(marked):
    graded = marked / "autograded/ada/lab/lab.ipynb"
    written = graded.stat().st_mtime_ns
    support.grade(marked, "lab")
    assert graded.stat().st_mtime_ns == written
    (marked / "gradebook.db").unlink()
    assert support.grade(marked, "lab")["ada"].score == 10


def test_dying_between_the_marks_and_the_files_loses_nothing(marked, monkeypatch):
    support.submit(marked, "ada", "lab", with_question(lab.solved(root="pass"), "It doubles."))
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(coordinator, "write_results", lambda *_: exit())
        support.grade(marked, "lab")
    support.submit(marked, "ada", "lab", with_question(lab.solved(), "It doubles."))
    assert ada(marked) == (10.5, "")


def test_a_broken_source_changes_no_mark(marked):
    before = all_grades(marked, "lab")
    assert before["ada", "lab", "test-root"] == (3, False)
    source = support.with_answer(with_question(lab.source()), "test-root", "assert root(")
    support.write_notebook(marked / "source/lab/lab.ipynb", source)
    with pytest.raises(CourseError, match="`test-root`.*not valid Python"):
        support.grade(marked, "lab")
    assert all_grades(marked, "lab") == before
    support.write_notebook(marked / "source/lab/lab.ipynb", with_question(lab.source()))
    course = Course.load(marked)
    marks = read_marks(course, load_assignment(course, "lab"))["ada"]
    assert (marks.score, marks.not_final) == (10.5, "")


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL])
def test_the_same_command_finishes_after_an_interruption(tmp_path, interruption):
    course = lab.make_course(tmp_path / "course")
    for number in range(12):
        slow = lab.inserted(lab.solved(), "imports", f"import time; time.sleep(0.{number % 3 * 2})")
        support.submit(course, f"s{number:02}", "lab", slow)
    (scratch := tmp_path / "scratch").mkdir()
    with subprocess.Popen(
        ["nbgrader", "autograde", "lab"],
        cwd=course,
        env=support.ENVIRONMENT | {"TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as grading:
        next(line for line in grading.stderr if "[3/12]" in line)
        family = psutil.Process(grading.pid).children(recursive=True)
        os.killpg(grading.pid, interruption)
        assert "Traceback" not in grading.stderr.read()  # ends when the last of them has gone
    assert grading.returncode != 0
    _, alive = psutil.wait_procs(family, timeout=10)
    assert [p for p in alive if p.status() != psutil.STATUS_ZOMBIE] == []
    assert not list(scratch.iterdir())

    with Course.load(course).gradebook() as gradebook:
        done = gradebook.assignment_submissions("lab")
        assert 3 <= len(done) < 12 and {submission.score for submission in done} == {10}
    assert [s.score for s in support.grade(course, "lab").values()] == [10] * 12


def all_grades(path, assignment="ps1"):
    with Course.load(path).gradebook() as gradebook:
        return {
            (submission.student_id, notebook.name, grade.name): (
                grade.auto_score,
                grade.needs_manual_grade,
            )
            for submission in gradebook.assignment_submissions(assignment)
            for notebook in submission.notebooks
            for grade in notebook.grades
        }


def test_the_quickstart_assignment_gets_the_marks_of_stock_nbgrader(tmp_path):
    support.run(tmp_path, "nbgrader", "quickstart", "stock")
    stock, ours = tmp_path / "stock", tmp_path / "ours"
    (stock / "nbgrader_config.py").write_text("")
    support.run(stock, "nbgrader", "generate_assignment", "ps1")
    shutil.copytree(stock / "release/ps1", stock / "submitted/blank/ps1")
    shutil.copytree(stock / "source/ps1", stock / "submitted/right/ps1")
    shutil.copytree(stock / "source/ps1", stock / "submitted/partly/ps1")
    (stock / "submitted/partly/ps1/problem2.ipynb").unlink()
    partly = stock / "submitted/partly/ps1/problem1.ipynb"
    notebook = support.with_answer(
        json.loads(partly.read_text()),
        "squares",
        "def squares(n):\n    return [i * i for i in range(1, n + 1)]",
    )
    support.write_notebook(partly, notebook)
    shutil.copytree(stock, ours)
    support.make_course(ours)

    support.run(stock, "nbgrader", "autograde", "ps1")
    support.run(ours, "nbgrader", "autograde", "ps1", "--student", "right", "--notebook", "*2")
    assert {key[0] for key in all_grades(ours)} == {"right"}
    assert not (ours / "autograded/right/ps1/problem1.ipynb").exists()
    support.grade(ours, "ps1")
    # The one difference: a person confirms the 0 of an untouched copy.
    untouched = {("blank", "problem1", "correct_squares"): (0, True)}
    assert all_grades(ours) == all_grades(stock) | untouched
    assert len({score for score, _ in all_grades(ours).values()}) > 2
