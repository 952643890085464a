"""A term of three labs worth 10 points each, a practice assignment, and a lab not yet set."""

import csv
import shutil
from datetime import datetime, timedelta

import pytest

from tests import lab
from tests.support import grade, make_course, nncourse, submit, write_notebook

WORK = {
    10: lab.solved(),
    8: lab.solved(double="def double(x):\n    return 0"),
    5: lab.solved(total="def total(items):\n    return -1"),
}
MARKS = {
    "00-warmup": {"ann": 5},
    "a": {"ann": 10, "bob": 5},
    "b": {"ann": 8, "bob": 10},
    "c": {"ann": 5},
    "unset": {},
}
NAMES = "ID,Last name,Section\nann,=1+1,@Tue\nbob,Bob,Wed\n"


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    root = make_course(tmp_path_factory.mktemp("term"))
    for name, marks in MARKS.items():
        write_notebook(root / f"source/{name}/lab.ipynb", lab.source())
        for student, score in marks.items():
            submit(root, student, name, WORK[score])
        if marks:
            grade(root, name)
    (root / "list.csv").write_text(NAMES)
    assert nncourse(root, "roster", "list.csv").exit_code == 0
    return root


@pytest.fixture
def root(graded, tmp_path):
    return shutil.copytree(graded, tmp_path / "course")


def term(root, *options):
    done = nncourse(root, "term", *options)
    assert done.exit_code == 0, done.output
    with open(root / "exports/term.csv", encoding="utf-8-sig", newline="") as table:
        return {row["student_id"]: row for row in csv.DictReader(table)}


def cells(row, *columns):
    return [row[column] for column in columns]


def test_the_table_says_what_was_counted(root):
    rows = term(root)
    assert cells(rows["ann"], *MARKS) == ["5", "10", "8", "5", "not collected"]
    assert cells(rows["ann"], "total", "out_of", "status") == ["23", "30", "final"]
    assert cells(rows["ann"], "last_name", "section") == ["'=1+1", "'@Tue"]
    assert cells(rows["bob"], "c", "total", "notes") == [
        "missing",
        "15",
        "c: missing, counted as 0",
    ]


@pytest.mark.parametrize(
    ("options", "ann", "bob"),
    [
        ("--drop-lowest 1", "90", "75"),
        ("--weight a=2", "82.5", "50"),
        ("--weight a=50 --weight b=30 --weight c=20 --drop-lowest 1", "92.5", "68.75"),
        ("--weight c=0", "90", "75"),
        ("--weight 00-warmup=1", "70", "37.5"),
        ("--weight unset=1", "", ""),
    ],
)
def test_weights_and_drops(root, options, ann, bob):
    assert [row["percent"] for row in term(root, *options.split()).values()] == [ann, bob]


def test_a_mark_that_is_not_final_is_neither_totalled_nor_dropped(root):
    submit(root, "ann", "c", WORK[10])
    ann = term(root, "--drop-lowest", 1)["ann"]
    assert cells(ann, "c", "total", "percent", "status") == ["not final", "", "", "not final"]
    assert ann["percent_so_far"] == "100" and "changed after grading" in ann["notes"]


def test_an_excused_assignment_is_left_out_and_uses_up_no_drop(root):
    nncourse(root, "excuse", "c", "bob")
    assert cells(term(root)["bob"], "c", "total", "out_of") == ["excused", "15", "20"]
    assert term(root, "--drop-lowest", 1)["bob"]["percent"] == "100"
    assert term(root, "--drop-lowest", 2)["bob"]["percent"] == "100"
    for name in "a", "b":
        nncourse(root, "excuse", name, "bob")
    assert cells(term(root)["bob"], "percent", "status") == ["", "nothing counts"]


def test_work_is_not_missing_before_the_students_own_deadline(root):
    nncourse(root, "due", "c", f"{datetime.now() - timedelta(days=2):%Y-%m-%d %H:%M}")
    assert term(root)["bob"]["c"] == "missing"
    nncourse(root, "extend", "c", "bob", 5)
    assert cells(term(root)["bob"], "c", "total", "percent_so_far") == ["not due yet", "", "75"]


def test_work_under_an_unknown_name_may_be_the_missing_students(root):
    submit(root, "robert", "c", WORK[10])
    assert cells(term(root)["bob"], "c", "total", "status") == ["missing", "", "not final"]
    assert term(root, "--missing-as-zero")["bob"]["total"] == "15"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--weight typo=1", "no assignment 'typo'"),
        ("--weight a=-1", "a number from 0 up"),
        ("--weight a=nan", "a number from 0 up"),
        ("--weight a=1 --weight a=2", "two weights"),
        ("--drop-lowest 3", "only 3 count"),
    ],
)
def test_bad_options_are_refused(root, options, cause):
    done = nncourse(root, "term", *options.split())
    assert done.exit_code and cause in done.output and not (root / "exports").exists()
