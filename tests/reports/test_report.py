import shutil
from contextlib import chdir

import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner

from nncourse.cli import main
from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.reports.feedback import write_feedback
from tests.support import blank, grade, make_course, reference, submit, with_answer

WARM_UP = "00-warmup"
MARKUP = '<img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    root = make_course(tmp_path_factory.mktemp("report"), WARM_UP)
    right = reference(WARM_UP)
    no_intercept = with_answer(
        right, "line", "def line(x, slope, intercept):\n    return slope * x"
    )
    swapped = "def line(x, slope, intercept):\n    return intercept * x + slope"
    submit(root, "right #1", WARM_UP, right)
    submit(root, "renamed", WARM_UP, no_intercept, name="my copy.ipynb")
    submit(
        root, "crash", WARM_UP, with_answer(no_intercept, "plot-errors", "import os; os._exit(1)")
    )
    submit(root, "swapped", WARM_UP, with_answer(right, "line", swapped))
    submit(root, "blank", WARM_UP, blank(WARM_UP))
    submit(root, "unreadable", WARM_UP, right).write_text("not a notebook")
    grade(root, WARM_UP)
    course = Course.load(root)
    with course.gradebook() as gradebook:
        gradebook.update_or_create_student("absent", last_name="Absentee", first_name="Zoë")
        gradebook.update_or_create_student("crash", last_name=MARKUP)
    write_feedback(course, load_assignment(course, WARM_UP))
    return root


@pytest.fixture
def root(graded, tmp_path):
    return shutil.copytree(graded, tmp_path / "course")


def run_report(root, assignment=WARM_UP):
    with chdir(root):
        return CliRunner().invoke(main, ["report", assignment], catch_exceptions=False)


def report(root):
    assert run_report(root).exit_code == 0
    return BeautifulSoup((root / f"reports/{WARM_UP}.html").read_bytes(), "html.parser")


def rows(part):
    """The cells' text, by the first line of each row's heading."""
    return {
        next(heading.stripped_strings): [
            " ".join(cell.text.split()) for cell in heading.find_next_siblings("td")
        ]
        for heading in part.select("th[scope=row]")
    }


def needs_a_person(page):
    return {table["aria-label"]: set(rows(table)) for table in page.select("#attention table")}


def set_mark(root, student, cell, score):
    with Course.load(root).gradebook() as gradebook:
        mark = gradebook.find_grade(cell, "warmup", WARM_UP, student)
        mark.manual_score, mark.needs_manual_grade = score, False
        gradebook.db.commit()


def test_mistakes_are_ranked_with_the_section_to_reteach(root):
    mistakes = rows(report(root).find(id="mistakes"))
    assert list(mistakes) == ["intercept-left-out", "slope-intercept-swapped"]
    assert mistakes["intercept-left-out"] == [
        "2",
        "1 · Answer, check, mend",
        "Your line passes through zero: the intercept is never used.",
    ]


def test_figures_leave_out_work_that_has_no_mark(root):
    page = report(root)
    assert [figure.text for figure in page.select("dd")] == ["6 of 7", "5", "0", "6 of 9"]
    spread = {band: cells[0] for band, cells in rows(page.find(id="spread")).items()}
    assert {band: count for band, count in spread.items() if count != "0"} == {
        "8 to under 9": "1",
        "6 to under 7": "2",
        "4 to under 5": "1",
        "0 to under 1": "1",
    }
    exercises = rows(page.find(id="exercises"))
    assert exercises["line"][2:] == ["25% 1 of 4", "0.5 of 2", "0"]
    assert exercises["tick-meaning"][1:] == ["4 still to mark", "1"]
    assert rows(page.find(id="students"))["unreadable"][0] == "none"


def test_everyone_who_needs_a_person_is_listed(root):
    assert needs_a_person(report(root)) == {
        "Could not be graded": {"unreadable"},
        "Untouched handout": {"blank"},
        "Stopped": {MARKUP},
        "Repaired": {"renamed"},
        "Awaiting a manual mark": {"right #1", "renamed", MARKUP, "swapped", "blank"},
        "Handed in nothing": {"Absentee, Zoë"},
    }


def test_manual_marks_count(root):
    for student in "right #1", "renamed":
        set_mark(root, student, "tick-meaning", 1)
    set_mark(root, "swapped", "line-check", 2)
    page = report(root)
    assert rows(page.find(id="spread"))["all 9"][0] == "1"
    assert rows(page.find(id="exercises"))["tick-meaning"][2] == "67% 2 of 3"
    assert list(rows(page.find(id="mistakes"))) == ["intercept-left-out"]
    assert needs_a_person(page)["Awaiting a manual mark"] == {MARKUP, "swapped", "blank"}


def test_the_report_never_links_to_stale_feedback(root):
    pages = {who: root / f"feedback/{who}/{WARM_UP}/warmup.html" for who in ("renamed", "swapped")}
    written = pages["swapped"].stat().st_mtime_ns
    set_mark(root, "renamed", "tick-meaning", 0.5)
    assert report(root).select('a[aria-label="feedback: renamed"]')
    assert "6.5 / 9" in pages["renamed"].read_text()
    assert pages["swapped"].stat().st_mtime_ns == written


def test_marks_to_confirm_are_listed_with_the_reason(root):
    set_mark(root, "swapped", "line-check", 1)
    submit(root, "swapped", WARM_UP, reference(WARM_UP))
    grade(root, WARM_UP)
    listed = rows(report(root).find("table", attrs={"aria-label": "Marks to confirm"}))
    assert listed["swapped"][0] == "line-check: the student's work has changed."


def test_new_and_changed_work_is_not_final(root):
    submit(root, "blank", WARM_UP, reference(WARM_UP))
    submit(root, "newcomer", WARM_UP, reference(WARM_UP))
    page = report(root)
    assert needs_a_person(page)["Needs grading"] == {"blank", "newcomer"}
    assert page.select("dd")[2].text == "0"


def test_in_a_browser_names_stay_text_and_links_lead_to_feedback(root, page):
    report(root)
    address, requests = (root / f"reports/{WARM_UP}.html").as_uri(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    assert requests == [address]
    assert page.locator("script, img").count() == 0
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light

    page.get_by_role("link", name="feedback: right #1").first.click()
    page.wait_for_url((root / f"feedback/right #1/{WARM_UP}/warmup.html").as_uri() + "?*")


@pytest.mark.parametrize(
    ("assignment", "cause"), [(WARM_UP, "Nothing has been handed in"), ("typo", "are: 00-warmup")]
)
def test_nothing_to_report_is_an_error(root, assignment, cause):
    shutil.rmtree(root / "submitted")
    with Course.load(root).gradebook() as gradebook:
        gradebook.remove_assignment(WARM_UP)
    result = run_report(root, assignment)
    assert result.exit_code == 1 and cause in result.output
    assert not (root / "reports").exists()
