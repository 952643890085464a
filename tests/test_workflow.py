"""The instructor's commands, with real grading."""

import csv
import json
import shutil
import zipfile
from contextlib import chdir
from datetime import timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner
from nbgrader import api

from nncourse.cli import main
from nncourse.course.folder import Course
from tests.support import make_course, reference, run, with_answer

NAME = "00-warmup"
RIGHT = json.dumps(reference(NAME))
CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Warm-up quiz (7),Lab 0: Warm-up (8),Current Score
    Points Possible,,,,,5.00,18.00,(read only)
"Ng, Jr., Zoë",11,007,zoe@example.edu,A,5.00,,100
"Sample, Sam",12,008,sam@example.edu,A,4.00,,80
"=Broken, Bo",13,009,bo@example.edu,A,3.00,17.00,60
"Absent, Al",14,010,al@example.edu,A,,EX,
"""


def nncourse(*arguments, status=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def download(files):
    with zipfile.ZipFile("download.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return "download.zip"


def mark_by_hand(student, score=1):
    with Course.load(Path.cwd()).gradebook() as gradebook:
        grade = gradebook.find_grade("tick-meaning", "warmup", NAME, student)
        grade.manual_score, grade.needs_manual_grade = score, False
        gradebook.db.commit()


def column(path, key, value):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return {row[key]: row[value] for row in csv.DictReader(file)}


def returned(name="feedback"):
    with zipfile.ZipFile(f"exports/{NAME}-{name}.zip") as archive:
        return sorted(archive.namelist())


def configure(*lines):
    with open("nbgrader_config.py", "a") as file:
        print("", *lines, sep="\n", file=file)


@pytest.fixture(scope="module")
def graded_from_canvas(tmp_path_factory):
    make_course(root := tmp_path_factory.mktemp("canvas") / "course", NAME)
    with chdir(root):
        Path("list.csv").write_text(CANVAS, encoding="utf-8")
        files = {
            "ngjrzoë_11_900_warmup-1.ipynb": RIGHT,
            "samplesam_LATE_12_901_mine.ipynb": RIGHT,
            "brokenbo_13_902_warmup.ipynb": RIGHT[:500],
        }
        output = nncourse("grade", NAME, download(files), "--roster", "list.csv", status=1)
        assert "Could not be graded: bo-broken" in output
        mark_by_hand("zoe-ng-jr")
    return root


@pytest.fixture
def canvas(graded_from_canvas, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(graded_from_canvas, tmp_path / "course"))


def test_only_final_marks_go_back_to_canvas(canvas):
    assert "sam-sample: awaits a manual mark" in nncourse("export", NAME, "list.csv")
    assert Path(f"exports/{NAME}-canvas.csv").read_text(encoding="utf-8-sig").splitlines() == [
        "Student,ID,SIS User ID,SIS Login ID,Section,Lab 0: Warm-up (8)",
        "Points Possible,,,,,18.00",
        '"Ng, Jr., Zoë",11,007,zoe@example.edu,A,18',
    ]
    assert returned() == ["ngjrzoë_11_900_warmup-feedback.ipynb"]
    assert "Absent" in Path(f"reports/{NAME}.html").read_text(encoding="utf-8")

    Path("list.csv").write_text(CANVAS.replace("Lab 0: Warm-up", "First"), encoding="utf-8")
    assert "--column" in nncourse("export", NAME, "list.csv", status=1)
    nncourse("export", NAME, "list.csv", "--column", "First")


def test_a_second_export_sends_only_what_changed(canvas):
    def changes(number):
        return column(f"exports/{NAME}-changes-{number}-canvas.csv", "ID", "Lab 0: Warm-up (8)")

    nncourse("export", NAME, "list.csv")
    mark_by_hand("sam-sample")
    assert f"{NAME}-changes-1-canvas.csv" in nncourse("export", NAME, "list.csv")
    assert "has changed" in nncourse("export", NAME, "list.csv")
    mark_by_hand("zoe-ng-jr", 0)
    nncourse("export", NAME, "list.csv")
    assert [changes(1), changes(2)] == [{"": "18.00", "12": "18"}, {"": "18.00", "11": "16"}]
    assert returned("changes-2-feedback") == ["ngjrzoë_11_900_warmup-feedback.ipynb"]
    everything = column(f"exports/{NAME}-canvas.csv", "ID", "Lab 0: Warm-up (8)")
    assert everything == changes(1) | changes(2)


@pytest.mark.parametrize("row", ["", "Points Possible,,,,,5,0,\n", "Points Possible,,,,,5,,\n"])
def test_marks_are_not_exported_without_a_maximum(canvas, row):
    header, _, *rows = CANVAS.splitlines(keepends=True)
    Path("list.csv").write_text("".join([header, row, *rows]), encoding="utf-8")
    assert "--out-of" in nncourse("export", NAME, "list.csv", status=1)
    assert not Path("exports").exists()
    nncourse("export", NAME, "list.csv", "--out-of", "50")
    assert column(f"exports/{NAME}-canvas.csv", "ID", "Lab 0: Warm-up (8)")["11"] == "50"


def test_anonymous_canvas_work_keeps_its_marking_when_it_is_named(canvas):
    nncourse("grade", NAME, download({"anon_x1Y2z_950_warmup.ipynb": RIGHT}), status=1)
    mark_by_hand("student-anon-x1y2z")
    nncourse("excuse", NAME, "student-anon-x1y2z", "--penalty")
    Path("list.csv").write_text(CANVAS.replace("EX", ""), encoding="utf-8")
    assert "Post the assignment's grades" in nncourse("export", NAME, "list.csv")
    named = download({"absental_14_950_warmup.ipynb": RIGHT})
    nncourse("grade", NAME, named, "--roster", "list.csv", status=1)
    nncourse("export", NAME, "list.csv")
    assert column(f"exports/{NAME}-canvas.csv", "ID", "Lab 0: Warm-up (8)")["14"] == "18"
    nncourse("excuse", NAME, "al-absent", "--penalty", "--undo")  # the waiver has moved too


def test_a_run_that_is_refused_changes_nothing(canvas):
    def stored():
        paths = [*Path("submitted").rglob("*.*"), *Path(".nncourse").rglob("receipts.json")]
        return {path: path.read_bytes() for path in paths}

    before = stored()
    later = download({"samplesam_12_999_warmup.ipynb": RIGHT + " "})
    with Course.load(Path.cwd()).lock(NAME):
        refused = run(Path.cwd(), "nncourse", "grade", NAME, later, check=False)
    assert "another command" in refused.stdout
    assert stored() == before


def test_the_plain_table_and_nbgraders_own_export(canvas):
    nncourse("export", NAME)
    plain = f"exports/{NAME}-marks.csv"
    scores = {"zoe-ng-jr": "9", "sam-sample": "", "bo-broken": "", "al-absent": ""}
    assert column(plain, "student_id", "score") == scores
    assert column(plain, "student_id", "line") == scores | {"zoe-ng-jr": "2", "sam-sample": "2"}

    run(Path.cwd(), "nbgrader", "export", "--to", "all.csv")
    expected = {"Ng, Jr.": "9.0", "Sample": "", "'=Broken": "", "Absent": "0.0"}
    assert column("all.csv", "last_name", "score") == expected

    source = Path("source", NAME, "warmup.ipynb")
    source.write_text(json.dumps(with_answer(reference(NAME), "line-check", "assert False")))
    nncourse("export", NAME)
    assert set(column(plain, "student_id", "score").values()) == {""}


def test_a_late_canvas_mark_waits_for_its_time(canvas):
    def exported():
        nncourse("export", NAME)
        return column(f"exports/{NAME}-marks.csv", "student_id", "score")

    mark_by_hand("sam-sample")
    nncourse("due", NAME, "2030-01-31 12:00 UTC")
    configure("c.PerDayPenalty.percent_per_day = 10")
    assert exported().items() >= {"zoe-ng-jr": "9", "sam-sample": ""}.items()
    nncourse("handed-in", NAME, "Sam Sample", "2030-02-01 12:01 UTC")
    assert exported()["sam-sample"] == "7.2"
    nncourse("extend", NAME, "sam@example.edu", "1")
    assert exported()["sam-sample"] == "8.1"
    assert "No student" in nncourse("extend", NAME, "nobody", "1", status=1)


def sent_to_canvas(*options):
    nncourse("export", NAME, "list.csv", *options)
    marks = column(f"exports/{NAME}-canvas.csv", "ID", "Lab 0: Warm-up (8)")
    return {user: mark for user, mark in marks.items() if user}


def test_provisional_feedback_goes_out_early_and_is_replaced(canvas):
    sam = "samplesam_LATE_12_901_warmup-feedback.ipynb"
    assert sent_to_canvas("--provisional") == {"11": "18"}
    with zipfile.ZipFile(f"exports/{NAME}-feedback.zip") as archive:
        labelled = {name: b"Provisional" in archive.read(name) for name in archive.namelist()}
    assert labelled == {sam: True, "ngjrzoë_11_900_warmup-feedback.ipynb": False}

    mark_by_hand("sam-sample")
    assert sent_to_canvas() == {"11": "18", "12": "18"}
    with zipfile.ZipFile(f"exports/{NAME}-changes-1-feedback.zip") as archive:
        assert archive.namelist() == [sam] and b"Provisional" not in archive.read(sam)


def test_an_excuse_is_honoured_everywhere_until_it_is_undone(canvas):
    def in_term():
        nncourse("term")
        return column("exports/term.csv", "student_id", NAME)

    assert "is not excused" in nncourse("excuse", NAME, "Sam Sample", "--undo", status=1)
    for who in "Sam Sample", "zoe@example.edu":
        nncourse("excuse", NAME, who)
    assert "You are excused" in Path(f"feedback/zoe-ng-jr/{NAME}/warmup.html").read_text("utf-8")
    later = download({"samplesam_12_999_warmup.ipynb": RIGHT + " "})
    nncourse("grade", NAME, later, "--roster", "list.csv", status=1)
    report = Path(f"reports/{NAME}.html").read_text("utf-8")
    assert report.count(">excused<") == 2 and "Awaiting a manual mark" not in report
    assert sent_to_canvas() == {"11": "EX", "12": "EX"}
    excused = dict.fromkeys(["zoe-ng-jr", "sam-sample", "al-absent"], "excused")  # Al, in Canvas
    assert in_term() == excused | {"bo-broken": "not final"}
    nncourse("export", NAME)
    assert column(f"exports/{NAME}-marks.csv", "student_id", "score")["zoe-ng-jr"] == ""
    run(Path.cwd(), "nbgrader", "export")
    assert set(column("grades.csv", "student_id", "score").values()) == {""}

    # By now Canvas's gradebook shows the excuses that it was sent.
    Path("list.csv").write_text(CANVAS.replace(".00,,", ".00,EX,"), encoding="utf-8")
    for who in "Sam Sample", "zoe@example.edu":
        nncourse("excuse", NAME, who, "--undo")
    assert sent_to_canvas() == {"11": "18", "12": ""}
    assert in_term().items() >= {"zoe-ng-jr": "9", "sam-sample": "not final"}.items()


def test_a_waiver_settles_a_late_mark_and_survives_new_work(canvas):
    mark_by_hand("sam-sample")
    nncourse("due", NAME, "2030-01-31 12:00 UTC")
    configure("c.PerDayPenalty.percent_per_day = 10")
    nncourse("excuse", NAME, "Sam Sample", "--penalty")
    assert sent_to_canvas()["12"] == "18"
    nncourse("grade", NAME, download({"samplesam_LATE_12_999_x.ipynb": RIGHT + " "}), status=1)
    nncourse("handed-in", NAME, "Sam Sample", "2030-02-01 12:01 UTC")
    assert sent_to_canvas()["12"] == "18"
    assert "late penalty waived" in Path(f"reports/{NAME}.html").read_text("utf-8")
    nncourse("excuse", NAME, "Sam Sample", "--penalty", "--undo")
    assert sent_to_canvas()["12"] == "14.4"
    assert "leaves <strong>7.2" in Path(f"feedback/sam-sample/{NAME}/warmup.html").read_text(
        "utf-8"
    )


def test_an_extension_kept_on_an_empty_submission_counts(canvas):
    nncourse("due", NAME, "2030-01-31 12:00 UTC")
    configure("c.PerDayPenalty.percent_per_day = 10")
    with Course.load(Path.cwd()).gradebook() as gradebook:
        row = {"assignment_id": gradebook.find_assignment(NAME).id, "student_id": "al-absent"}
        gradebook.db.add(api.SubmittedAssignment(**row, extension=timedelta(days=2)))
        gradebook.db.commit()
    Path("times.csv").write_text("ID,Submitted at\nal-absent,2030-02-03 11:00 UTC\n")
    late = download({"al-absent.ipynb": RIGHT})
    nncourse("grade", NAME, late, "--roster", "times.csv", status=1)
    mark_by_hand("al-absent")
    nncourse("export", NAME)
    assert column(f"exports/{NAME}-marks.csv", "student_id", "score")["al-absent"] == "8.1"


def test_a_week_with_moodle_in_german(tmp_path, monkeypatch):
    make_course(tmp_path / "course", NAME)
    monkeypatch.chdir(tmp_path / "course")
    configure("c.PerDayPenalty.percent_per_day = 10", "c.PerDayPenalty.timezone = 'Europe/Berlin'")
    sheet = "ID;Name;E-Mail;Status;Bewertung;Bestwertung;Änderbar;Abgabe;Bewertet\n" + "".join(
        f"Teilnehmer/in{n};Sam Sample;{who}@example.edu;;;100,00;Ja;{day}. Mai 2030, 12:30;-\n"
        for n, who, day in ((71, "a", 2), (72, "b", 3))
    )
    Path("list.csv").write_text(sheet, encoding="cp1252")
    files = {f"Sam Sample_{n}_assignsubmission_file/x.ipynb": RIGHT for n in (71, 72)}
    nncourse("due", NAME, "2030-05-01 12:00")
    nncourse("roster", "list.csv")
    nncourse("extend", NAME, "b@example.edu", "3")
    with Course.load(Path.cwd()).gradebook() as gradebook:
        assert not gradebook.assignment_submissions(NAME)

    assert "time of hand-in is unknown" in nncourse("grade", NAME, download(files))
    mark_by_hand("sam-sample-71")
    mark_by_hand("sam-sample-72")
    nncourse("grade", NAME, "download.zip", "--roster", "list.csv")
    nncourse("export", NAME, "list.csv")
    marks = f"exports/{NAME}-moodle.csv"
    assert column(marks, "E-Mail", "Bewertung") == {"a@example.edu": "80", "b@example.edu": "100"}
    assert returned() == [
        f"Sam Sample_{n}_assignsubmission_file_warmup-feedback.html" for n in (71, 72)
    ]

    Path("list.csv").write_text(sheet.replace("3. Mai", "4. Mai"), encoding="cp1252")
    assert "handed in again" in nncourse("export", NAME, "list.csv")
    assert column(marks, "E-Mail", "Bewertung") == {"a@example.edu": "80"}


def test_moodle_groups_overrides_and_extensions(tmp_path, monkeypatch):
    make_course(tmp_path / "course", NAME)
    monkeypatch.chdir(tmp_path / "course")
    configure("c.PerDayPenalty.percent_per_day = 10", "c.PerDayPenalty.timezone = 'Europe/Berlin'")
    until = "Abgegeben - Erweiterung der Abgabe möglich bis: "
    class_ = {  # group, status, the day due in Moodle. All hand in on the 6th.
        "ann": ("Spät", "Abgegeben - 5 Tage zu spät", 1),
        "bob": ("Spät", "Abgegeben - 5 Tage zu spät", 1),
        "cy": ("Verlängert", until + "Samstag, 4. Mai 2030, 12.00", 1),
        "di": ("Ausnahme", "Abgegeben", 7),
        "ed": ("Unklar", until + "irgendwann 2030", 1),
        "flo": ("Gemischt", until + "Montag, 6. Mai 2030, 12.00", 1),
        "gus": ("Gemischt", "Abgegeben - 5 Tage zu spät", 1),
    }
    sheet = "ID;Name;E-Mail;Status;Beginn;Fällig;Ende;Gruppe;Bewertung;Bestwertung;Änderbar;"
    sheet += "Abgabe;Bewertet;Kommentar\n" + "".join(
        f"Teilnehmer/in{number};{name};{name}@example.edu;{status};1. April 2030, 00.00;"
        f"{due}. Mai 2030, 12.00;;{group};;100,00;Ja;6. Mai 2030, 11.30;-;alt\n"
        for number, (name, (group, status, due)) in enumerate(class_.items(), 1)
    )
    Path("list.csv").write_text(sheet, encoding="utf-8")
    groups = dict.fromkeys(group for group, _, _ in class_.values())
    files = {f"{g}_{7 - n}_assignsubmission_file/x.ipynb": RIGHT for n, g in enumerate(groups)}
    nncourse("due", NAME, "2030-05-01 12:00")
    told = nncourse("grade", NAME, download(files), "--roster", "list.csv")
    assert "cannot be read" in told
    assert "different deadlines" in told
    nncourse("export", NAME, "list.csv", "--provisional")
    assert [name.split("_")[0] for name in returned()] == ["ann", "bob", "cy", "di"]
    for student in "ann", "cy", "di", "ed", "flo":
        mark_by_hand(student)

    def exported():
        nncourse("export", NAME, "list.csv")
        return column(f"exports/{NAME}-moodle.csv", "Name", "Bewertung")

    settled = {"ann": "50", "bob": "50", "cy": "80", "di": "100"}
    assert exported() == settled
    assert returned() == [
        f"{name}_{number}_assignsubmission_file_warmup-feedback.html"
        for number, name in enumerate(settled, 1)
    ]
    nncourse("extend", NAME, "ed", "0")
    nncourse("extend", NAME, "gus", "5")
    assert exported() == settled | {"ed": "50", "flo": "100", "gus": "100"}
    assert Path(f"exports/{NAME}-changes-2-moodle.csv").read_text("utf-8").splitlines()[:2] == [
        "ID,Name,E-Mail,Bewertung,Bestwertung,Bewertet",
        'Teilnehmer/in5,ed,ed@example.edu,50,"100,00",2099-01-01 00:00',
    ]

    assert "until you export with its worksheet" in nncourse("export", NAME)
    assert not [name for name in returned() if "assignsubmission" in name]
    assert column(f"exports/{NAME}-marks.csv", "student_id", "score")["bob"] == "4.5"
    run(Path.cwd(), "nbgrader", "export")
    assert column("grades.csv", "student_id", "score")["bob"] == "4.5"
    nncourse("report", NAME)
    report = Path(f"reports/{NAME}.html").read_text("utf-8")
    assert "Handed in nothing" not in report and "<bdi>Gemischt</bdi></th>" in report

    # A waiver is for the group's work, and an excuse for one member.
    nncourse("excuse", NAME, "bob", "--penalty")
    nncourse("excuse", NAME, "ann")
    assert "Excused: ann. Moodle" in nncourse("export", NAME, "list.csv")
    assert exported()["bob"] == "100" and "ann" not in exported()


def test_nbgraders_exchange_and_zip_collect_still_work(tmp_path, monkeypatch):
    make_course(root := tmp_path / "course", NAME)
    monkeypatch.chdir(root)
    (tmp_path / "exchange").mkdir()
    configure(
        "c.CourseDirectory.course_id = 'nn'",
        f"c.Exchange.root = {str(tmp_path / 'exchange')!r}",
        f"c.Exchange.cache = {str(tmp_path / 'cache')!r}",
        "c.FileNameCollectorPlugin.named_regexp = '.*/(?P<student_id>.+)_(?P<file_id>.+)'",
    )
    (archive := Path("downloaded", NAME, "archive")).mkdir(parents=True)
    (archive / "ann_warmup.ipynb").write_text(RIGHT)
    # One process for all the steps, as each would take seconds to import nbgrader.
    steps = f"""
import shutil
from nbgrader.apps import NbGraderApp

def nbgrader(*arguments):
    NbGraderApp.launch_instance([*arguments, {NAME!r}])

for step in "generate_assignment", "release_assignment", "fetch_assignment":
    nbgrader(step)
shutil.copyfile("{archive.as_posix()}/ann_warmup.ipynb", "{NAME}/warmup.ipynb")
for step in "submit", "collect", "zip_collect", "autograde", "generate_feedback":
    nbgrader(step)
nbgrader("release_feedback")
nbgrader("fetch_feedback")
"""
    assert "cannot fetch feedback from it: ann." in run(root, "python", "-c", steps).stdout
    assert len(list(Path(NAME, "feedback").glob("*/warmup.html"))) == 1
    with Course.load(root).gradebook() as gradebook:
        assert [row.score for row in gradebook.assignment_submissions(NAME)] == [8, 8]


def test_canvas_feedback_takes_the_format_and_the_id_of_the_upload(tmp_path, monkeypatch):
    monkeypatch.chdir(make_course(tmp_path / "course", NAME))
    Path("list.csv").write_text(CANVAS, encoding="utf-8")
    zipped = Path(download({"warmup.ipynb": RIGHT})).read_bytes()
    files = {
        "ngjrzoë_11_900_warmup.ipynb": RIGHT,
        "ngjrzoë_11_905_helpers.py": "SLOPE = 2",
        "samplesam_12_901_work.ZIP": zipped,
    }
    nncourse("grade", NAME, download(files), "--roster", "list.csv")
    mark_by_hand("zoe-ng-jr"), mark_by_hand("sam-sample")
    nncourse("export", NAME, "list.csv")
    assert returned() == [
        "ngjrzoë_11_900_warmup-feedback.ipynb",
        "samplesam_12_901_warmup-feedback.zip",
    ]
