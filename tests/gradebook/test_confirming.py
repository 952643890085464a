"""A person's mark or comment is final only while what it rests on stays the same."""

import copy
import json

import pytest

from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.gradebook import regrading
from nncourse.gradebook.marks import read_marks
from nncourse.gradebook.records import Mark, Record
from tests import lab, support
from tests.support import new_cell, with_answer

WRONG_ROOT = "def root(x):\n    return x / 2"


def with_question(notebook, answer):
    asked = new_cell("### Question 4\nWhy does it double?", "markdown") | {"id": "asked"}
    why = new_cell(answer, "markdown", grade_id="why", grade=True, solution=True, points=2)
    return copy.deepcopy(notebook | {"cells": [*notebook["cells"], asked, why | {"id": "why"}]})


def source():
    return with_question(lab.source(), "Guide: it says 2 * x.")


def work(answer="It doubles.", **answers):
    return with_question(lab.solved(**answers), answer)


def mark(root, student, cell, score, extra_credit=None):
    """As formgrader saves a mark."""
    with Course.load(root).gradebook() as gradebook:
        grade = gradebook.find_grade(cell, "lab", "lab", student)
        grade.manual_score, grade.needs_manual_grade = score, False
        grade.extra_credit = extra_credit
        gradebook.db.commit()


def comment(root, student, cell, text):
    with Course.load(root).gradebook() as gradebook:
        gradebook.find_comment(cell, "lab", "lab", student).manual_comment = text
        gradebook.db.commit()


def now(root):
    course = Course.load(root)
    return read_marks(course, load_assignment(course, "lab"))


def asked(everyone):
    return {s: [cell for _, cell in m.awaiting] for s, m in everyone.items() if m.not_final}


@pytest.fixture
def root(tmp_path):
    """All have a final 2 for `why`. Three have something more by hand on a wrong `root`."""
    lab.make_course(tmp_path, source())
    students = ("plain", "overruled", "commented", "bonus")
    for student in students:
        support.submit(tmp_path, student, "lab", work(root=WRONG_ROOT))
    support.grade(tmp_path, "lab")
    for student in students:
        mark(tmp_path, student, "why", 2)
    mark(tmp_path, "overruled", "test-root", 1)
    mark(tmp_path, "bonus", "test-root", None, extra_credit=1)
    comment(tmp_path, "commented", "root", "Halving is no root.")
    assert asked(now(tmp_path)) == {}
    return tmp_path


def test_each_change_to_the_source_asks_about_its_own_marks(root):
    def edited(index, **change):
        notebook = source()
        cell = notebook["cells"][index]
        cell["source"] += change.pop("text", "")
        support.marking(cell).update(change)
        return notebook

    written = dict.fromkeys(now(root), ["why"])
    tested = dict.fromkeys(("overruled", "commented", "bonus"), ["test-root"])
    test = lab.position(source(), "test-root")
    for notebook, due in [
        (edited(-1, points=1), written),
        (edited(-1, points=3), written),
        (edited(-1, text=" Half for an example."), written),
        (edited(-2, text=" Prove it."), written),
        (edited(test, text="\nassert root(1) == 1"), tested),
        (edited(0, text=" and a typo"), {}),
        (source(), {}),
    ]:
        support.write_notebook(root / "source/lab/lab.ipynb", notebook)
        assert len(asked(now(root))) == 4
        assert asked(support.grade(root, "lab")) == due


def test_a_mended_answer_asks_until_a_person_confirms(root):
    for student in now(root):
        support.submit(root, student, "lab", work())
    due = dict.fromkeys(("overruled", "commented", "bonus"), ["test-root"])
    assert asked(support.grade(root, "lab")) == due
    everyone = support.grade(root, "lab", force=True)
    assert asked(everyone) == due
    assert everyone["overruled"].scores["lab", "test-root"] == 1
    assert everyone["commented"].comments == {("lab", "root"): "Halving is no root."}
    opening = support.read_notebook(root / "autograded/commented/lab/lab.ipynb")["cells"][0]
    assert "`test-root`: the student's work has changed" in opening["source"]

    for student in due:
        mark(root, student, "test-root", 3)
    assert asked(now(root)) == asked(support.grade(root, "lab", force=True)) == {}


def test_a_mark_above_the_points_is_never_final(root):
    mark(root, "plain", "why", 2.5)
    assert asked(now(root)) == {"plain": ["why"]}


def test_hand_marked_files_are_asked_about_once_replaced(tmp_path):
    root, cells = lab.make_course(tmp_path), ["test-double", "test-root", "test-total"]
    pdf = support.submit(root, "ada", "lab", "a scan", "lab.pdf")
    support.grade(root, "lab")
    for cell in cells:
        mark(root, "ada", cell, 2)
    pdf.with_name("timestamp.txt").write_text("2030-01-01 12:00:00 UTC")
    assert asked(support.grade(root, "lab")) == {}
    for name, content in ("lab.pdf", "another scan"), ("lab.ipynb", lab.solved()):
        support.submit(root, "ada", "lab", content, name)
        marks = support.grade(root, "lab")["ada"]
        assert (marks.score, sorted(cell for _, cell in marks.awaiting)) == (6, cells)
        for cell in cells:
            mark(root, "ada", cell, 2)


def test_a_comment_on_the_first_of_two_answers_is_asked_about(tmp_path):
    root = lab.make_course(tmp_path, lab.removed(lab.source(), "test-double"))
    slip = lab.removed(lab.solved(double="def double(x):\n    return x"), "test-double")
    support.submit(root, "ada", "lab", slip)
    support.grade(root, "lab")
    comment(root, "ada", "double", "This does not double.")
    support.submit(root, "ada", "lab", with_answer(slip, "double", lab.ANSWERS["double"]))
    assert asked(support.grade(root, "lab")) == {"ada": ["test-root"]}


def test_an_untouched_handout_scores_0_once_a_person_confirms_it(tmp_path):
    root = lab.make_course(tmp_path)
    support.submit(root, "blank", "lab", lab.unsolved())
    support.submit(root, "tried", "lab", with_answer(lab.unsolved(), "root", WRONG_ROOT))
    everyone = support.grade(root, "lab")
    assert asked(everyone) == {"blank": ["test-double"]}
    assert {m.score for m in support.record_of(everyone["blank"]).marks.values()} == {0}
    mark(root, "blank", "test-double", 0)
    assert asked(support.grade(root, "lab", force=True)) == {}


@pytest.mark.parametrize("change", ["checks", "versions"])
def test_other_libraries_hold_marks_back_until_they_are_regraded(root, monkeypatch, change):
    if change == "versions":
        monkeypatch.setattr(regrading, "installed_versions", lambda: {"numpy": "9"})
    else:
        (root / "checks.py").write_text("TOLERANCE = 1")
        monkeypatch.setattr(regrading.checks, "__file__", str(root / "checks.py"))
    monkeypatch.setattr(regrading, "software_digest", regrading.software_digest.__wrapped__)
    assert all("libraries changed" in marks.not_final for marks in now(root).values())
    assert asked(support.grade(root, "lab")) == {}


@pytest.mark.parametrize("damage", ["{", "[]", '{"marks": {"why": {"score": "a lot"}}}'])
def test_a_damaged_record_is_out_of_date(tmp_path, damage):
    (tmp_path / "lab.grading.json").write_text(damage)
    assert Record.read(tmp_path, "lab") == Record(fingerprint="damaged")


def test_a_record_keeps_any_text(tmp_path):
    record = Record(marks={"why": Mark(0, "", message=json.loads('"half a pair \\ud800"'))})
    (tmp_path / "lab.grading.json").write_bytes(record.to_json())
    assert Record.read(tmp_path, "lab") == record
