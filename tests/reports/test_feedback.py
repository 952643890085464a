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
MARKDOWN = [SCRIPT, IMAGE, f"[a](javascript:{RUN})", f'```">{IMAGE}\nx\n```', f"$${IMAGE}$$"]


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
    chatty = "def double(x):\n    print(x)\n    return x * x"
    support.submit(path, "slip", "lab", lab.solved(double=chatty))
    for assignment in "00-warmup", "lab":
        support.grade(path, assignment)
    with Course.load(path).gradebook() as gradebook:
        comment = gradebook.find_comment("tick-meaning", "warmup", "00-warmup", "slip")
        comment.manual_comment = "Well *put*."
        gradebook.db.commit()
    support.run(path, "nbgrader", "generate_feedback", "*")
    return path


def test_feedback_gives_marks_diagnoses_comments_and_repairs(course, page):
    page.goto((course / "feedback/slip/00-warmup/warmup.html").as_uri())
    text = page.inner_text("body")
    for due in "6 / 9", "not your final mark", "intercept-left-out", "Well put.", "put back":
        assert due in text
    assert page.locator("math").count() > 3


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
