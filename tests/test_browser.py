"""A student's and a marker's seats, in real JupyterLab and Chromium."""

import csv

import pytest
from nbgrader.converters import GenerateAssignment
from playwright.sync_api import expect

from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.reports.feedback import write_feedback
from tests import support
from tests.jupyter import serving
from tests.support import grade, make_course, reference, submit, with_answer

WARM_UP = "00-warmup"
PATIENCE_MS = 120_000


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = make_course(tmp_path_factory.mktemp("lab"), WARM_UP)
    course = Course.load(root)
    course.directory.assignment_id = WARM_UP
    GenerateAssignment(course.directory, config=course.config).start()
    return root


@pytest.fixture(scope="module")
def server(root, tmp_path_factory):
    with serving(root, tmp_path_factory.mktemp("jupyter"), "jupyter-lab") as (details, _):
        yield details


@pytest.fixture
def visit(page, server):
    page.set_default_timeout(PATIENCE_MS)
    page.goto(f"{server['url']}api/status?token={server['token']}")  # signs in
    return lambda path: page.goto(server["url"] + path)


def shows(locator, text):
    expect(locator).to_contain_text(text, timeout=PATIENCE_MS)


def nncourse(root, *arguments):
    assert support.nncourse(root, *arguments).exit_code == 0


def test_student_reads_a_diagnosis_and_mends_the_answer(page, visit):
    # Tall, since JupyterLab draws only the cells in view.
    page.set_viewport_size({"width": 1100, "height": 2400})
    visit(f"lab/tree/release/{WARM_UP}/warmup.ipynb")
    shows(page.locator("#jp-main-statusbar"), "Idle")
    set_up = page.locator(".jp-CodeCell").first
    imports, answer, check = (
        page.locator(".jp-CodeCell", has_text=text)
        for text in ("use_course_style", "def line(", 'checks.run("Exercise 1')
    )
    assert set_up.bounding_box()["height"] < 100
    set_up.locator(".jp-InputPrompt, .jp-InputPlaceholder-prompt").locator("visible=true").click()
    page.keyboard.press("Shift+Enter")
    imports.locator(".cm-content").click()
    page.keyboard.press("Shift+Enter")

    def try_answer(expression):
        answer.locator(".cm-content").click()
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.insert_text(f"def line(x, slope, intercept):\n    return {expression}")
        page.keyboard.press("Shift+Enter")
        check.locator(".cm-content").click()
        page.keyboard.press("Shift+Enter")
        return check.locator(".jp-OutputArea")

    verdict = try_answer("slope * x")
    shows(verdict, "the intercept is never used")
    assert "[intercept-left-out]" in verdict.inner_text()
    assert "Traceback" not in verdict.inner_text()
    shows(try_answer("slope * x + intercept"), "✓ Exercise 1 · line: passed.")


def test_formgrader_autogrades_and_a_manual_mark_reaches_the_export(root, page, server, visit):
    def exported():
        nncourse(root, "export", WARM_UP)
        with open(root / f"exports/{WARM_UP}-marks.csv", encoding="utf-8-sig") as table:
            (row,) = csv.DictReader(table)
        return row["tick-meaning"], row["score"], row["status"]

    # Stock nbgrader cannot grade a renamed file, so the button must have reached our grader.
    submit(root, "sample", WARM_UP, reference(WARM_UP), name="warmup (1).ipynb")
    visit(f"formgrader/manage_submissions/{WARM_UP}")
    page.locator("td.autograde a").click()
    shows(page.locator(".modal"), "Successfully autograded")
    assert "DEBUG" not in page.locator(".modal").inner_text()
    shows(page.locator("td.score"), "8 / 9")
    assert exported() == ("", "", "awaits a manual mark")

    with open(root / "nbgrader_config.py", "a") as config:
        config.write(f"c.ClassReport.jupyter_url = {server['url']!r}\n")
    nncourse(root, "report", WARM_UP)
    page.goto((root / f"reports/{WARM_UP}.html").as_uri())
    page.get_by_role("link", name="formgrader: sample").first.click()
    score = page.locator("input.needs_manual_grade#tick-meaning")
    score.fill("0.5")
    with page.expect_response("**/api/grade/*"):
        score.press("Tab")
    comment = page.locator("#tick-meaning-comment")
    comment.fill("One reason was enough.")
    with page.expect_response("**/api/comment/*"):
        comment.blur()

    assert exported() == ("0.5", "8.5", "final")
    feedback = root / f"feedback/sample/{WARM_UP}/warmup.html"
    assert "One reason was enough." in feedback.read_text("utf-8")

    # The answer changes under the mark, and the Resolve button confirms it.
    submit(root, "sample", WARM_UP, with_answer(reference(WARM_UP), "tick-meaning", "It fails."))
    (root / f"submitted/sample/{WARM_UP}/warmup (1).ipynb").unlink()
    grade(root, WARM_UP)
    assert exported() == ("", "", "awaits a manual mark")
    page.reload()
    shows(page.get_by_role("main"), "the student's work has changed")
    with page.expect_response("**/api/grade/*"):
        page.locator(
            ".nbgrader_cell:has(input#tick-meaning.needs_manual_grade) .mark-graded"
        ).click()
    assert exported() == ("0.5", "8.5", "final")


def open_report(root, page, visit, where):
    if where == "files":  # as JupyterLab's Open in New Browser Tab asks for it
        visit("lab")
        xsrf = next(c["value"] for c in page.context.cookies() if c["name"] == "_xsrf")
        visit(f"files/reports/{WARM_UP}.html?_xsrf={xsrf}")
        return page
    visit(f"lab/workspaces/{where}/tree/reports")
    page.add_style_tag(content=".Toastify { display: none }")  # it would cover the links
    page.locator(".jp-DirListing-item", has_text=f"{WARM_UP}.html").dblclick()
    report = page.frame_locator(".jp-HTMLViewer iframe")
    shows(report.locator("h1"), "class report")
    if where == "trusted":
        with page.expect_event("framenavigated"):
            page.get_by_text("Trust HTML").click()
    next(frame for frame in page.frames if frame.url.startswith("blob:")).wait_for_load_state()
    return report


@pytest.mark.parametrize(
    ("where", "mark"), [("untrusted", 0.25), ("trusted", 0.5), ("files", 0.75)]
)
def test_the_reports_links_work_where_it_is_opened(root, page, visit, where, mark):
    def follow(name):
        if where == "files":
            open_report(root, page, visit, where).get_by_role("link", name=name).first.click()
            return page
        with page.context.expect_page() as opened:
            report.get_by_role("link", name=name).first.click()
        return opened.value

    submit(root, "zoë #1", WARM_UP, reference(WARM_UP))
    grade(root, WARM_UP)
    course = Course.load(root)
    write_feedback(course, load_assignment(course, WARM_UP))
    nncourse(root, "report", WARM_UP)
    report = open_report(root, page, visit, where)
    report.get_by_role("link", name="Every student").click()
    shows(follow("feedback: zoë #1").locator("header"), "on warmup")

    follow("Open the marking page").wait_for_url(f"**/user/ann/nncourse/mark/{WARM_UP}*")

    formgrader = follow("formgrader: zoë #1")
    formgrader.wait_for_url("**/formgrader/submissions/**", wait_until="networkidle")
    score = formgrader.locator("input#tick-meaning")
    score.fill(str(mark))
    with formgrader.expect_response("**/api/grade/*"):
        score.press("Tab")
    with course.gradebook() as gradebook:
        assert gradebook.find_grade("tick-meaning", "warmup", WARM_UP, "zoë #1").score == mark


def test_only_the_courses_own_reports_are_let_into_view(root, page, visit):
    sandboxes = {"reports": "allow-same-origin", "downloaded/reports": ""}
    for number, (folder, sandbox) in enumerate(sandboxes.items()):
        (root / folder).mkdir(parents=True, exist_ok=True)
        (root / folder / "any.html").write_text('<meta name="nncourse-report"><h1>Marks</h1>')
        visit(f"lab/workspaces/view-{number}/tree/{folder}/any.html")
        frame = page.locator(".jp-HTMLViewer iframe")
        shows(frame.content_frame.locator("h1"), "Marks")
        assert frame.get_attribute("sandbox") == sandbox
        page.get_by_text("Trust HTML").click()
        page.get_by_text("Distrust HTML").click()
        expect(frame).to_have_attribute("sandbox", sandbox)


def test_the_reports_links_open_nothing_else(root, page, server, visit):
    (root / "made.html").write_text("<script>document.title = 'ran'</script>")
    (root / "forged.html").write_text(
        '<meta name="nncourse-marks"><script>document.title = "ran"</script>'
    )
    assert visit("files/made.html").status == 403
    assert visit("files/made.html?nncourse=feedback").status == 403
    assert visit("files/nbgrader_config.py?nncourse=feedback").status == 403
    assert visit("files/reports/x.html?nncourse=api/contents").status == 404
    assert visit("files/other/reports/x.html?nncourse=formgrader/submissions/a/").status == 409
    assert visit("files/forged.html?nncourse=feedback").ok and page.title() != "ran"
    page.context.clear_cookies()
    visit("files/forged.html?nncourse=feedback")
    assert "/login" in page.url


def test_the_autograde_button_readies_a_pdf_for_marking(root, page, visit):
    submit(root, "paper", WARM_UP, "a scan", name="warmup.pdf")
    visit(f"formgrader/manage_submissions/{WARM_UP}")
    page.locator("tr", has_text="paper").locator("td.autograde a").click()
    shows(page.locator(".modal"), "paper: There is no notebook")
    assert "Traceback" not in page.locator(".modal").inner_text()
    assert (root / f"autograded/paper/{WARM_UP}/warmup.pdf").exists()

    # The other buttons still see the course's own notebooks.
    visit("formgrader/manage_assignments")
    page.locator("td.assign a").click()
    shows(page.locator(".modal"), f"Converting notebook {root}/source/")
