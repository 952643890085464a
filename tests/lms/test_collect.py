"""From a download to submitted/. Nothing is graded here, so these are quick."""

import csv
import io
import json
import shutil
import zipfile
from datetime import datetime
from pathlib import PurePosixPath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from traitlets.config import Config

from nncourse import CourseError
from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.gradebook.lateness import LatePolicy, PerDayPenalty, unsettled_lateness
from nncourse.gradebook.receipts import Receipts
from nncourse.lms import download, unpack
from nncourse.lms.class_list import sections
from nncourse.lms.collect import collect
from nncourse.lms.deadlines import set_handed_in
from nncourse.lms.naming import sort_by_student
from nncourse.lms.notes import intake_notes
from nncourse.lms.roster import read_roster
from tests.support import make_course, reference, with_answer

FIRST, SECOND = "00-warmup", "again"
MOODLE = (
    "Identifier,Full name,Email address,Status,Grade,Maximum Grade,Grade can be changed,"
    "Last modified (submission),Last modified (grade)\n"
)


def work(label):
    return json.dumps(with_answer(reference(FIRST), "line", f"# by {label}")).encode()


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    make_course(root := tmp_path_factory.mktemp("lms") / "course", FIRST)
    shutil.copytree(root / "source" / FIRST, root / "source" / SECOND)
    course = Course.load(root)
    with course.gradebook():
        return root, {name: load_assignment(course, name) for name in (FIRST, SECOND)}


class Desk:
    def __init__(self, folder, root, assignments):
        self.folder, self.assignments = folder, assignments
        self.course = Course.load(shutil.copytree(root, folder / "course"))

    def collect(self, files, roster="", assignment=FIRST):
        """Returns each file's outcome."""
        (path := self.folder / "download.zip").write_bytes(zipped(files))
        (listed := self.folder / "roster.csv").write_text(roster, encoding="utf-8")
        return self.collect_path(path, read_roster(listed) if roster else None, assignment)

    def collect_path(self, path, roster=None, assignment=FIRST):
        collect(self.course, self.assignments[assignment], path, roster)
        account = self.course.root / "reports" / f"{assignment}-files.csv"
        rows = csv.DictReader(account.read_text(encoding="utf-8-sig").splitlines())
        return {row["file"]: row["outcome"] for row in rows}

    def authors(self, assignment=FIRST):
        """Whose notebooks each student's folder holds."""
        return {
            student: " ".join(
                path.read_text().split("# by ")[1].split('"')[0]
                for path in sorted(self.course.submitted(student, assignment).rglob("*.ipynb"))
            )
            for student in self.course.students(assignment)
        }

    def notes(self, subject, assignment=FIRST):
        return " ".join(n for s, n in intake_notes(self.course, assignment) if s == subject)


@pytest.fixture
def desk(template, tmp_path):
    return Desk(tmp_path, *template)


def test_every_file_of_a_canvas_download_is_accounted_for(desk):
    own = {"lab/x.ipynb": work("zip"), "lab/helper.py": "", "__MACOSX/lab/._x.ipynb": ""}
    outcomes = {
        "exämplezoë_11_900_warmup.ipynb": (work("old"), "superseded"),
        "exämplezoë_11_950_warmup-1.ipynb": (work("new"), "graded"),
        "samplesam_12_901_my_2_best (1).ipynb.txt": (work("sam12"), "graded"),
        "samplesam_12_902_scratch.ipynb": ('{"cells": []}', "set aside"),
        "samplesam_LATE_13_903_all.zip": (zipped(own), "set aside"),
        "samplesam_LATE_13_904_Timestamp.txt": ("2000-01-01", "set aside"),
        "nobody.ipynb": (work("nobody"), "set aside"),
        ".DS_Store": ("", "set aside"),
    }
    account = desk.collect({name: content for name, (content, _) in outcomes.items()})
    assert account == {name: outcome for name, (_, outcome) in outcomes.items()} | {
        f"samplesam_LATE_13_903_all.zip/{name}": "graded" if name == "lab/x.ipynb" else "set aside"
        for name in own
    }
    assert desk.authors() == {"examplezoe": "new", "samplesam-12": "sam12", "samplesam-13": "zip"}
    kept = desk.course.submitted("samplesam-13", FIRST).iterdir()
    assert {path.name for path in kept} == {"warmup.ipynb", "helper.py"}
    assert "whose" in desk.notes("nobody.ipynb")
    assert "late" in desk.notes("samplesam-13")


def test_a_folder_of_notebooks_is_read_by_names_and_follows_no_link(desk, tmp_path):
    folder = tmp_path / "mail" / "week 1"
    for name, label in {
        "Zoë Exämple - Warm-up.ipynb": "old",
        "Zoë Exämple - Warm-up (1).ipynb": "new",
        "student-1.ipynb": "one",
        "student-2.ipynb": "two",
        "bob/deep/any.ipynb": "bob",
        "warmup.ipynb": "nobody",
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(work(label))
    (folder / "bob" / "link.ipynb").symlink_to(folder / "student-1.ipynb")
    desk.collect_path(folder.parent)
    expected = {"zoe-example": "new", "student-1": "one", "student-2": "two", "bob": "bob"}
    assert desk.authors() == expected
    assert "later version" in desk.notes("zoe-example")
    assert "link" in desk.notes("bob")


def test_moodle_namesakes_stay_apart_and_the_worksheet_joins_up_their_work(desk):
    def files(first, second):
        return {
            f"Sam Sample_{first}_assignsubmission_file/a.ipynb": work("a"),
            f"Sam Sample_{second}_assignsubmission_file_b.ipynb": work("b"),
            f"Zoë Exämple_{first + 5}_assignsubmission_file_/c.ipynb": work("zoe"),
        }

    def worksheet(first, second):
        return MOODLE + "".join(
            f'Participant {number},Sam Sample,{who}@example.edu,,,9,Yes,"4 May 2030, 9:00 UTC",-\n'
            for number, who in ((first, "a"), (second, "b"))
        )

    desk.collect(files(1, 2), worksheet(1, 2))
    settled = {"sam-sample-a": "a", "sam-sample-b": "b", "zoe-example": "zoe"}
    assert desk.authors() == settled
    stamp = desk.course.submitted("sam-sample-a", FIRST) / "timestamp.txt"
    assert stamp.read_text() == "2030-05-04 09:00:00 UTC"

    desk.collect(files(22, 21), assignment=SECOND)
    assert desk.authors(SECOND) == {
        "sam-sample-22": "a",
        "sam-sample-21": "b",
        "zoe-example": "zoe",
    }
    assert "another student" in desk.notes("sam-sample-22", SECOND)
    assert "zoe-example" in desk.notes("Class list", SECOND)

    with pytest.raises(CourseError, match="worksheet of this assignment"):
        desk.collect(files(22, 21), worksheet(1, 2), SECOND)
    desk.collect(files(22, 21), worksheet(22, 21), SECOND)
    assert desk.authors(SECOND) == settled
    with desk.course.gradebook() as gradebook:
        assert {student.id for student in gradebook.students} == set(settled)


def test_names_that_differ_only_in_punctuation_or_case_are_different_students(desk):
    names = ["jo.ann", "joann", "Jo Ann", "jo-ann", "Sam", "sam", "sam-1"]
    files = {f"{name}/x.ipynb": work(name) for name in names}
    desk.collect(files)
    first = desk.authors()
    assert sorted(first.values()) == sorted(names)
    assert first.items() >= {name: name for name in ("jo.ann", "joann", "jo-ann")}.items()
    desk.collect(dict(reversed(files.items())))
    assert desk.authors() == first

    desk.collect({f"{name}/x.ipynb": work(name) for name in ("joann", "Sam")}, assignment=SECOND)
    assert desk.authors(SECOND) == {"joann": "joann", "Sam": "Sam"}


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("jo.ann/x.ipynb", "joann/x.ipynb", False),
        ("jo-ann/x.ipynb", "joann/x.ipynb", False),
        ("Jo Ann Lee_1_assignsubmission_file/x.ipynb", "Joann Lee.ipynb", False),
        ("Jo Ann Lee_1_assignsubmission_file/x.ipynb", "jo_ann_lee.ipynb", True),
        ("Al OBrien_1_assignsubmission_file/x.ipynb", "Al O'Brien.ipynb", True),
    ],
)
def test_who_is_the_same_student_a_week_later(desk, first, second, same):
    desk.collect({first: work("first")})
    desk.collect({second: work("second")}, assignment=SECOND)
    assert (desk.authors().keys() == desk.authors(SECOND).keys()) == same


def test_receipts_with_folded_names_still_find_their_students(desk):
    files = {f"{name}/x.ipynb": work(name) for name in ("Zoë Exämple", "jo.ann")}
    desk.collect(files)
    with desk.course.gradebook() as gradebook:
        gradebook.add_student("namesake", first_name="Zoë", last_name="Exämple")
    path = desk.course.root / ".nncourse/collected" / FIRST / "receipts.json"
    students = {"zoe-example": {"key": ":zoeexample"}, "jo.ann": {"key": ":joann"}}
    path.write_text(json.dumps({"students": students, "strays": {"old.zip": [["a", "b"]]}}))
    desk.collect({"joann/x.ipynb": work("joann"), "Zoë Exämple/x.ipynb": work("again")})
    assert desk.authors() == {"zoe-example": "again", "jo.ann": "jo.ann", "joann": "joann"}


def test_any_form_of_work_in_a_flat_folder_is_its_students(desk):
    files = {
        "ann.ipynb": work("ann"),
        "bob.txt": b"\xef\xbb\xbf" + work("bob"),
        "cy.d.json": work("cy"),
        "di - warmup.py": "def line(x): ...",
        "ed.ipynb - Colab.pdf": "%PDF",
        "flo": work("flo"),
        "instructions.pdf": "%PDF",
        "notes.txt": "Thursday's class",
    }
    desk.collect(files, "ID,Name\nann,\nbob,\ncy.d,\ndi,\ned,\n")
    assert desk.course.students(FIRST) == ["ann", "bob", "cy.d", "di", "ed", "flo"]
    assert "whose" in desk.notes("instructions.pdf")
    assert "whose" in desk.notes("notes.txt")
    assert "not on the roster" in desk.notes("flo")
    assert "not on the roster" not in desk.notes("ann")

    desk.collect(
        {"ann/mine.ipynb": work("ann"), "ann/helpers.py": "", "readme.pdf": ""}, "", SECOND
    )
    desk.collect({"gus.ipynb": work("gus")}, assignment=SECOND)
    desk.collect({"bob.pdf": "%PDF"}, assignment=SECOND)
    assert desk.course.students(SECOND) == ["ann", "bob", "gus"]
    assert "not on the roster" in desk.notes("gus", SECOND)


def test_a_moodle_groups_number_is_never_a_participants(desk):
    files = {
        "Team 1.1_3_assignsubmission_file/x.ipynb": work("first"),
        "Team 11_1_assignsubmission_file/x.ipynb": work("second"),
        "Default group_assignsubmission_file/x.ipynb": work("rest"),
        "Gone_2_assignsubmission_file/x.ipynb": work("gone"),
    }
    groups = {"ann": "Team 1.1", "bob": "Team 1.1", "cy": "Team 11", "di": "Default group"}
    worksheet = MOODLE.replace("Status", "Status,Group") + "".join(
        f"Participant {number},{name},{name}@example.edu,,{group},,9,Yes,-,-\n"
        for number, (name, group) in enumerate(groups.items(), 1)
    )
    desk.collect(files)
    for _ in range(2):
        desk.collect(files, worksheet)
        assert desk.authors() == {"ann": "first", "cy": "second", "di": "rest", "gone": "gone"}
        assert Receipts(desk.course, FIRST).filed_under() == {"bob": "ann"}
    assert "not on the roster" in desk.notes("gone")
    with desk.course.gradebook() as gradebook:
        assert {student.id for student in gradebook.students} == {*groups, "gone"}

    desk.collect({"cy.ipynb": work("by mail")}, worksheet)
    assert desk.authors()["cy"] == "by mail"


def test_a_canvas_group_is_one_member_until_a_list_names_the_rest(desk):
    gradebook = 'Student,ID,Section,Lab (1)\n"Test, Ann",11,A,\n"Test, Bob",12,A,\n'
    groups = "name,canvas_user_id,group_name\nAnn Test,11,Team A\nBob Test,12,Team A\n"
    desk.collect({"teama_11_900_x.ipynb": work("first")}, gradebook)
    assert "no other member is named" in desk.notes("ann-test")
    for roster in groups, gradebook:
        desk.collect({"teama_11_900_x.ipynb": work("first")}, roster)
        assert Receipts(desk.course, FIRST).filed_under() == {"bob-test": "ann-test"}
    for roster, label, attachment, owner in (
        (groups, "second", 950, 12),
        (gradebook, "third", 990, 11),
    ):
        desk.collect({f"teama_{owner}_{attachment}_x.ipynb": work(label)}, roster)
        ((student, author),) = desk.authors().items()
        (member,) = {"ann-test", "bob-test"} - {student}
        assert (author, Receipts(desk.course, FIRST).filed_under()) == (label, {member: student})


def test_a_plain_roster_gives_the_ids_and_adds_who_handed_in_nothing(desk):
    roster = "Class list\n\nID;Name;E-mail\ns1;Wei Test;w@example.edu\ns2;Ng, Jr., Al;\n"
    desk.collect({"testwei_11_900_x.ipynb": work("wei")}, roster)
    assert desk.authors() == {"s1": "wei"}
    with desk.course.gradebook() as gradebook:
        assert [(s.id, s.last_name, s.email, s.lms_user_id) for s in gradebook.students] == [
            ("s2", "Ng, Jr.", None, None),
            ("s1", "Test", "w@example.edu", "11"),
        ]


def test_anonymous_work_goes_to_its_student_once_canvas_names_them(desk):
    desk.collect({"LATE_anon_a1B2c_900_x.ipynb": work("ann")})
    desk.collect({"testann_LATE_11_900_x.ipynb": work("ann")})
    assert list(desk.authors().values()) == ["ann"]
    with desk.course.gradebook() as gradebook:
        assert [student.lms_user_id for student in gradebook.students] == ["11"]


def test_collecting_again_loses_nothing(desk):
    first = {"testann_11_900_x.ipynb": work("first"), "testbob_12_901_x.ipynb": work("bob")}
    desk.collect(first)
    (desk.course.submitted("testbob", FIRST) / "warmup.ipynb").write_bytes(work("mended"))
    desk.collect({"testann_11_950_x-1.ipynb": work("second"), "testbob_12_951_x.pdf": "%PDF"})
    assert desk.collect(first)["testann_11_900_x.ipynb"] == "superseded"
    assert desk.authors() == {"testann": "second", "testbob": "mended"}
    shelf = (desk.course.root / ".nncourse").rglob("*.ipynb")
    assert [path.read_bytes() for path in shelf] == [work("first")]


def test_a_person_is_asked_when_the_work_collected_may_not_be_the_latest(desk):
    def roster(day):
        return f"ID,Submitted at\nann,2030-05-0{day} 09:00\nbob,2030-05-0{day} 09:00\n"

    def unsettled():
        return sorted(unsettled_lateness(desk.course, FIRST))

    first = {"ann/x.ipynb": work("ann"), "bob/x.ipynb": work("bob")}
    desk.collect(first, roster(1))
    desk.collect(first, roster(1))
    assert unsettled() == []
    desk.collect(first, roster(2))
    assert unsettled() == ["ann", "bob"]

    later = {"ann/x.ipynb": work("ann"), "bob/x.pdf": "%PDF"}
    desk.collect(later, roster(2))
    assert unsettled() == ["bob"]
    assert "no readable notebook" in desk.notes("bob")
    set_handed_in(desk.course, desk.assignments[FIRST], "bob", "2030-05-01 09:00")
    desk.collect(later, roster(2))
    assert unsettled() == []


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"../ann.ipynb": ""}, "leads out"),
        ({"a\\..\\..\\ann.ipynb": ""}, "leads out"),
        ({"ann.ipynb": "0" * 2**21}, "more than 1 MB"),
        ({"notes.txt": ""}, "no student's work"),
        ({"ann.ipynb": '{"cells": [{"source": "another week"}]}'}, "no notebook of 00-warmup"),
    ],
)
def test_a_bad_download_is_refused_before_anything_changes(desk, monkeypatch, files, cause):
    monkeypatch.setattr(download, "DOWNLOAD", download.Allowance(1, 10))
    with pytest.raises(CourseError, match=cause):
        desk.collect(files)
    assert not desk.authors()


def test_one_students_bad_zip_does_not_stop_the_class(desk, monkeypatch):
    monkeypatch.setattr(unpack, "OWN_ZIPS", download.Allowance(1, 10))
    nested = work("deep")
    for name in "x.ipynb", "a.zip", "b.zip", "c.zip":
        nested = zipped({name: nested})
    causes = {
        "leads out": zipped({"../x.ipynb": work("out")}),
        "more than 1 MB": zipped({"x.ipynb": "0" * 2**21}),
        "damaged": b"PK cut short",
        "depth": nested,
    }
    files = {f"s{index}.zip": content for index, content in enumerate(causes.values())}
    desk.collect(files | {"good.zip": zipped({"x.ipynb": work("good"), "timestamp.txt": "2000"})})
    assert desk.authors() == {"good": "good", "s0": "", "s1": "", "s2": "", "s3": ""}
    assert not list(desk.course.root.rglob("timestamp.txt"))
    for index, cause in enumerate(causes):
        assert cause in desk.notes(f"s{index}")


@settings(max_examples=80)
@given(st.text("aé_-12 ()LATE.", max_size=20), st.sampled_from(["canvas", "moodle"]))
def test_no_file_name_changes_whose_it_is(name, lms):
    prefix = {"canvas": "testann_11_900_", "moodle": "Ann Test_11_assignsubmission_file_"}[lms]
    entry = download.Entry(PurePosixPath(f"{prefix}{name}.ipynb"), 0, bytes)
    (hand_in,), _ = sort_by_student([entry], [FIRST])
    assert (hand_in.key, str(hand_in.uploads[0].name)) == (f"{lms}:11", f"{name}.ipynb")
    assert not hand_in.late


@pytest.mark.parametrize(
    ("options", "hours", "penalty"),
    [
        ({}, 100, None),
        ({"percent_per_day": 10, "grace_minutes": 60}, 1, None),
        ({"percent_per_day": 10, "grace_minutes": 60}, 25, 0.8),
        ({"percent_per_day": 10}, 25, 1.6),
        ({"percent_per_day": 10}, 1000, 8),
        ({"penalty_method": "zero"}, 0.01, 8),
    ],
)
def test_the_penalty(options, hours, penalty):
    assert PerDayPenalty(**options).late_submission_penalty("ann", 8, hours * 3600) == penalty


def test_times_are_read_in_the_courses_zone_and_never_guessed():
    policy = LatePolicy(Config({"PerDayPenalty": {"timezone": "Europe/Berlin"}}))
    for text in (
        *("2030-07-01 14:00", "Montag, 1. Juli 2030, 14:00", "July 1, 2030, 12:00 PM UTC"),
        *("maanantai, 1. heinäkuuta 2030, 14.00", "1 July 2030, 2.00 PM", "2030.07.01 14.00"),
        *("lundi 1 juillet 2030, 14 h 00", "1 juillet 2030 à 14h00", "2030年 7月 1日 14時00分"),
    ):
        assert policy.read(text) == datetime(2030, 7, 1, 12)
    for text, cause in {
        "01/07/2030 14:00": "day/month",
        "2030-07-01": "with a time",
        "13.07.30": "with a time",
    }.items():
        with pytest.raises(CourseError, match=cause):
            policy.read(text)


@pytest.mark.parametrize(
    ("rosters", "expected"),
    [
        (["Student,ID,SIS User ID,Section\nAnn Lee,1,,Tue\nBo Ek,2,,"], {"ann-lee": "Tue"}),
        (["Name,Email,Section\nAnn Lee,a@x,B\nAnn Lee,a@x,A"], {"ann-lee": "A and B"}),
        (["First name,Last name,Email address,Groups\nAnn,Lee,a@x,Red"], {"ann-lee": "Red"}),
        (
            [MOODLE.replace("Status", "Group") + "Participant 7,Ann Lee,a@x,Red,,9,Yes,-,-"],
            {"ann-lee": "Red"},
        ),
        (["Name,Section\nAnn Lee,A", "Name,Section\nAnn Lee,B"], {"ann-lee": "B"}),
        (["Name,Section\nAnn Lee,A", "Name,Team\nAnn Lee,Red"], {"ann-lee": "A"}),
        (["Name,Email\nAnn Lee,a@x"], {}),
    ],
)
def test_sections_come_from_the_rosters(desk, rosters, expected):
    for roster in rosters:
        desk.collect({"Ann Lee.ipynb": work("ann")}, roster)
    assert sections(desk.course) == expected


def test_the_container_guesses_no_time_zone(monkeypatch):
    monkeypatch.setenv("NNCOURSE_CONTAINER", "1")
    monkeypatch.delenv("TZ", raising=False)
    with pytest.raises(CourseError, match="PerDayPenalty.timezone"):
        LatePolicy(Config()).read("2030-01-31 23:59")
    assert LatePolicy(Config()).read("2030-01-31 23:59 +01:00").hour == 22
