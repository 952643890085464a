"""The wheel, installed outside the checkout, and the demo."""

import csv
import json
import sys
import zipfile

import pytest
from click.testing import CliRunner

from nncourse.authoring.bank import read_bank
from nncourse.cli import main
from nncourse.demo import flow
from nncourse.demo.sample_class import sample_notebooks
from nncourse.grading.settings import Grader
from tests.support import ASSIGNMENTS, ROOT, blank, find_cell, marking, run, source, write_notebook


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(ROOT, sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder)
    return next(folder.glob("*.whl"))


def test_wheel_holds_no_graded_solution(wheel):
    with zipfile.ZipFile(wheel) as archive:
        files = {name: archive.read(name).decode(errors="replace") for name in archive.namelist()}
    notebooks = [name for name in files if name.endswith(".ipynb")]
    assert notebooks == ["nncourse/_bundled/source/00-warmup/warmup.ipynb"]

    installed = " ".join("".join(files.values()).split())
    secrets = [
        " ".join(cell["source"].split("### BEGIN SOLUTION")[-1].split("### END")[0].split())
        for assignment in ASSIGNMENTS[1:]
        for cell in source(assignment)["cells"]
        if marking(cell).get("solution")
    ]
    assert secrets
    for secret in secrets:
        assert secret not in installed and json.dumps(secret)[1:-1] not in installed


def test_demo_and_handout_run_from_the_wheel(wheel, tmp_path):
    site, course = tmp_path / "site", tmp_path / "my demo"
    offline = ("--no-index", "--no-deps", "--target", site)
    run(tmp_path, sys.executable, "-m", "pip", "install", *offline, wheel)
    # Ahead of the checkout on the path, with the libraries that are installed already.
    env, nncourse = {"PYTHONPATH": str(site)}, site / "bin/nncourse"
    where = "import nncourse; print(nncourse.bundled('data'))"
    assert run(tmp_path, sys.executable, "-c", where, env=env).stdout.startswith(str(site))

    printed = run(tmp_path, nncourse, "demo", course, env=env).stdout
    report = course / "reports/00-warmup.html"
    assert report.as_uri() in printed and printed.endswith("nncourse mark 00-warmup\n")
    assert (site / "etc/jupyter/jupyter_server_config.d/nncourse.json").is_file()
    sheets = run(course, nncourse, "mark", "00-warmup", "--sheets", "1", env=env).stdout
    assert ": 4 to mark" in sheets
    assert "intercept-left-out" in printed and "intercept-left-out" in report.read_text("utf-8")
    assert len(list(course.glob("feedback/*/00-warmup/warmup.html"))) == 13
    with open(course / "exports/00-warmup-canvas.csv", encoding="utf-8-sig") as table:
        marks = {row["Student"]: row["00-warmup"] for row in csv.DictReader(table)}
    # No row for the blank copy or answers in own words, which await a person, nor for No Show.
    assert {name[len("Sample, ") :]: mark for name, mark in marks.items() if "Sample" in name} == {
        "All Right": "9",
        "Damaged File": "9",
        "One Slip": "7",
        "Two Slips": "5",
        "Kernel Crash": "7",
        "Half Done": "4",
        "Three Slips": "3",
    }

    run(course, nncourse, "handout", env=env)
    with zipfile.ZipFile(course / "handout-00-warmup.zip") as archive:
        names = [name.partition("/")[2] for name in archive.namelist()]
    assert [name for name in names if name.endswith(".ipynb")] == ["00-warmup/warmup.ipynb"]
    assert "student-guide.html" in names and "package/nncourse/checks/work.py" in names
    assert not any(name.endswith(".csv") for name in names)  # the warm-up uses no table


def test_demo_leaves_a_folder_in_use_alone(tmp_path):
    (tmp_path / "thesis.txt").touch()
    result = CliRunner().invoke(main, ["demo", str(tmp_path)])
    assert result.exit_code == 1 and "is not empty" in result.output
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


@pytest.mark.confined
@pytest.mark.parametrize("obstacle", ["", "this kernel is too old"])
def test_demo_gives_up_confinement_only_where_it_must(obstacle, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(flow, "obstacle", lambda: obstacle)
    course = flow.scratch_course(tmp_path, {})
    assert Grader(config=course.config).confine == (not obstacle)
    assert ("confine = False" in capsys.readouterr().out) == bool(obstacle)


@pytest.mark.parametrize("assignment", flow.GRADED[1:])
def test_sample_class_is_derived_from_the_course(assignment, tmp_path):
    solved = write_notebook(tmp_path / "source.ipynb", source(assignment))
    released = write_notebook(tmp_path / "release.ipynb", blank(assignment))
    work = sample_notebooks(solved, released, ROOT / f"tests/bank/{assignment}.toml")
    answers = [
        marking(c)["grade_id"] for c in source(assignment)["cells"] if marking(c).get("solution")
    ]

    def differences(one, other):
        return sum(find_cell(work[one], name) != find_cell(work[other], name) for name in answers)

    assert differences("All Right", "Left Blank") == len(answers)
    bank = read_bank(ROOT / f"tests/bank/{assignment}.toml")
    wrong = {entry.code for entries in bank.values() for entry in entries.wrong}
    assert sum(find_cell(work["Three Slips"], name)["source"] in wrong for name in answers) == 3
    finished = [
        work[name] for name in work.keys() - {"Half Done", "Left Blank", "No Show", "Damaged File"}
    ]
    for name in set(answers) - bank.keys():  # the written ones
        assert len({find_cell(one, name)["source"] for one in finished}) == len(finished)
    assert "Marking guide" not in json.dumps(work) and "BEGIN" not in json.dumps(work)
