"""What a student is shown, and that nothing they hand in can run in a marker's browser."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nbconvert import HTMLExporter
from nbconvert.filters import markdown2html
from nbgrader.server_extensions.formgrader import handlers

from nncourse.course.folder import Course
from nncourse.notebook.sanitise import inert_markdown
from tests import lab, support
from tests.support import new_cell

RUN = "window.ran=1"
SCRIPT, IMAGE = f"<script>{RUN}</script>", f'<img src=x onerror="{RUN}">'
DISPLAYS = f"""
from IPython.display import *
print({SCRIPT!r})
display(HTML({IMAGE + "<b>kept</b>"!r}), Javascript({RUN!r}), Markdown({IMAGE!r}), Latex({IMAGE!r}))
display({{"image/svg+xml": '<svg onload="{RUN}"/>', "image/png": '" onerror="{RUN}'}}, raw=True)
raise ValueError({IMAGE!r})
"""
UNCLOSED = "def line_gradient(x, y, slope, intercept):\n    errors = (y - x\n    return {}"
RAISES = """def fit_and_score(X_train, y_train, X_test, y_test):
    model = LinearRegression().fit(X_train, y_train)
    return model, model.score_on_the_rows_that_were_held_back_from_training(X_test, y_test)"""
MARKDOWN = [SCRIPT, IMAGE, f"[a](javascript:{RUN})", f'```">{IMAGE}\nx\n```', f"$${IMAGE}$$"]
HOOKS = """
def hook(when):
    def note(assignment, student, notebooks):
        with open("hooks.txt", "a") as log:
            print(when, assignment, student, len(notebooks), file=log)
    return note
c.GenerateFeedback.pre_convert_hook = hook("before")
c.GenerateFeedback.post_convert_hook = hook("after")
"""


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    path = lab.make_course(support.make_course(tmp_path_factory.mktemp("course"), "00-warmup"))
    right = support.reference("00-warmup")
    slip = support.with_answer(
        right, "line", "def line(x, slope, intercept):\n    return slope * x"
    )
    slip = support.with_answer(slip, "tick-meaning", "No: $x^2$ is tested later.")
    support.submit(path, "slip", "00-warmup", lab.removed(slip, "imports"))
    hostile = support.with_answer(right, "tick-meaning", "\n\n".join(MARKDOWN))
    hostile = support.with_answer(hostile, "line", f"def line(*a):\n    raise OSError({IMAGE!r})")
    for cell in [DISPLAYS, new_cell(SCRIPT, "raw"), *(new_cell(m, "markdown") for m in MARKDOWN)]:
        hostile = lab.inserted(hostile, "imports", cell)
    saved = {"output_type": "display_data", "metadata": {}, "data": {"text/html": IMAGE}}
    support.find_cell(hostile, "kettle-fit")["outputs"] = [saved]
    handed_in = support.submit(path, "hostile", "00-warmup", hostile, f"{IMAGE}.ipynb")
    handed_in.with_name("page.html").write_text(SCRIPT)
    remembers = "def line(x, slope, intercept):\n    return 0.5 * x + 20"
    several = support.with_answer(right, "line", remembers)
    several = support.with_answer(several, "line-gradient", UNCLOSED)
    several = support.with_answer(several, "fit-and-score", RAISES)
    stale = {"output_type": "stream", "name": "stdout", "text": "✓ passed   Exercise 1 · line"}
    support.find_cell(several, "progress")["outputs"] = [stale]
    support.submit(path, "several", "00-warmup", several)
    support.submit(path, "paper", "00-warmup", "a scan", "warmup.pdf")
    spy = "def double(x):\n    seen.append(x)\n    return 2 * x\nseen = []"
    spying = lab.inserted(lab.solved(double=spy), "test-double", "print('inputs:', seen)")
    support.submit(path, "spy", "lab", spying)
    chatty = "def double(x):\n    print(x)\n    return x * x"
    support.submit(path, "slip", "lab", lab.solved(double=chatty))
    for assignment in "00-warmup", "lab":
        support.grade(path, assignment)
    with Course.load(path).gradebook() as gradebook:
        comment = gradebook.find_comment("tick-meaning", "warmup", "00-warmup", "slip")
        comment.manual_comment = "Well *put*."
        gradebook.find_comment("line", "warmup", "00-warmup", "paper").manual_comment = "Page 2!"
        for grade in gradebook.find_submission_notebook("warmup", "00-warmup", "paper").grades:
            if grade.max_score:
                grade.manual_score, grade.needs_manual_grade = 1, False
        gradebook.db.commit()
    with open(path / "nbgrader_config.py", "a") as config:
        config.write(HOOKS)
    support.run(path, "nbgrader", "generate_feedback", "*")
    return path


def test_feedback_gives_marks_diagnoses_comments_and_repairs(course, page):
    page.goto((course / "feedback/slip/00-warmup/warmup.html").as_uri())
    text = page.inner_text("body")
    for due in "6 / 9", "not your final mark", "intercept-left-out", "Well put.", "put back":
        assert due in text
    assert page.locator("math").count() > 3


def test_feedback_leads_with_what_was_lost_why_and_where(course, page):
    page.goto((course / "feedback/several/00-warmup/warmup.html").as_uri())
    assert page.locator("h2").first.inner_text() == "Where you lost marks"
    remembered, unclosed, raises = page.locator("#lost article").all()
    assert remembered.locator("h3").inner_text().startswith("Exercise 1 · A straight line")
    assert "hidden case" in remembered.inner_text()
    assert "hidden case" not in unclosed.inner_text() + raises.inner_text()
    assert "Line 2 has a syntax error" in unclosed.inner_text()
    assert "defined" not in unclosed.inner_text()
    assert unclosed.locator("mark").inner_text().strip() == "errors = (y - x"
    assert raises.locator("mark").inner_text().strip().startswith("return model, model.score_on")
    assert page.locator("#marks tr").count() == 5
    for noise in "passed", "Not run when grading", "checks.run", "line-check":
        assert noise not in page.text_content("body")


def test_feedback_fits_a_phone_in_light_and_dark(course, page):
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto((course / "feedback/several/00-warmup/warmup.html").as_uri())
    reason = page.locator(".why").first.bounding_box()
    assert reason["y"] + reason["height"] < 700
    page.locator("#notebook summary").click()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_marks_and_comments_on_hand_marked_work_reach_its_feedback(course, page):
    page.goto((course / "feedback/paper/00-warmup/warmup.html").as_uri())
    assert "5 / 9, marked by a person" in page.inner_text("header")
    assert "not your final" not in page.inner_text("header")
    assert "Page 2!" in page.locator("#lost article").first.inner_text()


def test_output_that_could_repeat_a_hidden_test_is_left_out(course):
    assert "inputs: [2, -31337]" in (course / "autograded/spy/lab/lab.ipynb").read_text()
    assert "31337" not in (course / "feedback/spy/lab/lab.html").read_text()


def test_convert_hooks_run_for_each_student(course):
    calls = (course / "hooks.txt").read_text().splitlines()
    assert calls[-4:] == [
        f"{when} lab {who} 1" for who in ("slip", "spy") for when in ("before", "after")
    ]


def test_feedback_holds_no_hidden_test_solution_or_guide(course):
    pages = (course / "feedback/slip").glob("*/*.html")
    shown = "".join(path.read_text() for path in pages)
    marker_sees = "".join(
        path.read_text() for path in (course / "autograded/slip").glob("*/*.ipynb")
    )
    for secret in "HIDDEN", "noisy_plane", "Marking guide", "31337":
        assert secret in marker_sees
        assert secret not in shown
    assert "AssertionError" in shown


def test_nothing_handed_in_runs_in_feedback_or_formgrader(course, page, tmp_path):
    graded = course / "autograded/hostile/00-warmup"
    exporter = HTMLExporter(
        template_name="formgrade", extra_template_basedirs=[handlers.template_path]
    )
    resources = {"index": 0, "total": 1, "base_url": "."}
    formgrader = tmp_path / "formgrader.html"
    formgrader.write_text(exporter.from_filename(str(graded / "warmup.ipynb"), resources)[0])
    for path in formgrader, course / "feedback/hostile/00-warmup/warmup.html":
        page.goto(Path(path).as_uri())
        assert page.evaluate("window.ran") is None
        assert page.locator("b", has_text="kept").count() == 1
        assert page.locator("[onerror], [onload], a[href^=javascript]").count() == 0
        assert not any(RUN in script for script in page.locator("script").all_text_contents())
    assert [path.name for path in graded.glob("page*")] == ["page.html.txt"]


PIECES = r"""
    < > script img svg onerror= " ' ` ``` $ $$ \ \href{ javascript: [ ] ( ) : ! &lt; &#92; href
    <!-- --> </div> <pre> <a \begin{x} \end{x} <img/src/onerror=x> {
"""


@given(
    st.lists(st.sampled_from([*PIECES.split(), " ", "\n", "\n\n", "    "]), max_size=14).map(
        "".join
    )
)
def test_no_markdown_is_active_once_rendered(source):
    from bs4 import BeautifulSoup

    rendered = BeautifulSoup(markdown2html(inert_markdown(source, {})), "html.parser")
    assert "\\href" not in rendered.get_text()
    for tag in rendered.find_all():
        assert tag.name not in ("script", "svg")
        assert not any(
            n.startswith("on") or "javascript:" in str(v)[:11] for n, v in tag.attrs.items()
        )
