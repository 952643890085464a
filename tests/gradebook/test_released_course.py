"""A course folder that e7596db wrote opens whole, and gives the same marks.

released-course.tar.xz was made with that version's own commands, on its own warm-up:
`roster`; `due`; `extend` for Extended and Absent, before hand-in; `grade` on a Canvas download;
`handed-in` for Late and Extended; manual marks and comments set as formgrader sets them; and
`export`. Paper handed in a PDF, and Broken half a notebook. Late work costs 10% a day.
Only Right's feedback was kept. The answers are model-written.
"""

import csv
import tarfile
from contextlib import chdir
from pathlib import Path

import pytest
from click.testing import CliRunner

from nncourse.cli import main
from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.gradebook.marks import read_marks
from tests import support

WARM_UP = "00-warmup"
COLUMN = f"{WARM_UP} (501)"
FINAL = {"right": 8.5, "overruled": 8, "late": 7.2, "extended": 9, "paper": 5}


@pytest.fixture
def root(tmp_path):
    with tarfile.open(Path(__file__).with_name("released-course.tar.xz")) as archive:
        archive.extractall(tmp_path)
    return tmp_path


def nncourse(root, *arguments):
    with chdir(root):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output


def final_marks(root):
    course = Course.load(root)
    everyone = read_marks(course, load_assignment(course, WARM_UP))
    return {s.removesuffix("-sample"): m.score for s, m in everyone.items() if not m.not_final}


def numbers(path):
    """The rows of an exported table that hold a mark."""
    with open(path, encoding="utf-8-sig") as table:
        return [row for row in csv.DictReader(table) if row.get("score") or row.get(COLUMN)]


def test_it_exports_the_same_marks_before_and_after_regrading(root):
    tables = [root / f"exports/{WARM_UP}-{kind}.csv" for kind in ("marks", "canvas")]
    then = [numbers(table) for table in tables]
    assert len(then[0]) == len(FINAL)

    for regraded in False, True:
        if regraded:
            done = support.run(root, "nbgrader", "autograde", WARM_UP, check=False)
            assert "graded 7 " in done.stdout
        for table in tables:
            table.unlink()
        nncourse(root, "report", WARM_UP)
        nncourse(root, "export", WARM_UP)
        nncourse(root, "export", WARM_UP, "canvas.csv")
        assert final_marks(root) == FINAL
        assert [numbers(table) for table in tables] == then
        assert "the intercept is never used" in (root / f"reports/{WARM_UP}.html").read_text()
        for student, due in [
            ("right", "Name one input that fails."),
            ("overruled", "The slope is right."),
            ("unmarked", "the intercept is never used"),
        ]:
            assert due in (root / f"feedback/{student}-sample/{WARM_UP}/warmup.html").read_text()


def test_reading_it_leaves_the_gradebook_as_it_was(root):
    with open(root / "nbgrader_config.py", "a") as config:
        config.write("c.PerDayPenalty.percent_per_day = 25\n")
    before = (root / "gradebook.db").read_bytes()
    nncourse(root, "report", WARM_UP)
    nncourse(root, "export", WARM_UP)
    assert final_marks(root)["late"] == 4.5
    assert (root / "gradebook.db").read_bytes() == before

    support.grade(root, WARM_UP)
    with Course.load(root).gradebook() as gradebook:
        assert gradebook.find_submission(WARM_UP, "late-sample").late_submission_penalty == 4.5


def test_its_manual_marks_are_asked_about_only_where_their_ground_moves(root):
    path = root / f"source/{WARM_UP}/warmup.ipynb"
    source = support.read_notebook(path)
    support.find_cell(source, "line-check")["source"] += "\n# mended"
    support.write_notebook(path, source)
    (root / f"submitted/paper-sample/{WARM_UP}/warmup.pdf").write_text("%PDF-1.5\n")
    everyone = support.grade(root, WARM_UP)
    assert set(final_marks(root)) == {"right", "late", "extended"}
    assert everyone["overruled-sample"].awaiting == [("warmup", "line-check")]
    assert len(everyone["paper-sample"].to_confirm) == 5


def test_a_changed_marking_guide_holds_its_marks_back(root):
    path = root / f"source/{WARM_UP}/warmup.ipynb"
    source = support.read_notebook(path)
    support.find_cell(source, "tick-meaning")["source"] += " Half a point for an example."
    support.write_notebook(path, source)
    assert final_marks(root) == {}
    assert list(support.grade(root, WARM_UP)["right-sample"].to_confirm) == [
        ("warmup", "tick-meaning")
    ]
