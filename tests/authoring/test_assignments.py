"""Starting and renaming an assignment."""

import pytest

from tests import lab, support
from tests.support import nncourse


def test_a_renamed_assignment_keeps_its_marks_and_receipts(tmp_path):
    root = lab.make_course(tmp_path / "course")
    support.write_notebook(tmp_path / "mail/ada.ipynb", lab.solved(root="root = abs"))
    for command in ("grade", "lab", tmp_path / "mail"), ("export", "lab"):
        assert nncourse(root, *command).exit_code == 0

    assert nncourse(root, "rename", "lab", "week-1").exit_code == 0
    assert nncourse(root, "export", "week-1").exit_code == 0
    old, new = ((root / f"exports/{name}-marks.csv").read_text() for name in ("lab", "week-1"))
    assert new == old and "7,10,final" in new
    assert [path for path in root.rglob("lab") if path.is_dir()] == []
    reports = {path.name for path in root.glob("reports/*.html")}
    assert reports == {"week-1.html", "open-in-jupyter.html"}
    assert "graded 0 in" in nncourse(root, "grade", "week-1", tmp_path / "mail").output


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (("new", "lab"), "exists already"),
        (("new", "../outside"), "cannot name an assignment"),
        (("rename", "lab", "a+b"), "cannot name an assignment"),
        (("rename", "other", "new"), "The assignments are: lab"),
        (("rename", "lab", "taken"), "Nothing was renamed"),
    ],
)
def test_a_bad_name_changes_nothing(tmp_path, command, cause):
    lab.make_course(tmp_path)
    for name in "lab", "taken":
        (tmp_path / "release" / name).mkdir(parents=True)
    result = nncourse(tmp_path, *command)
    assert result.exit_code == 1 and cause in result.output
    assert [path.name for path in (tmp_path / "source").iterdir()] == ["lab"]
