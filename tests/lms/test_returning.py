"""Canvas names feedback after the upload, so it must open as that kind of file."""

import io
import zipfile

import nbformat
import pytest
from nbconvert.filters import markdown2html

from nncourse.lms.returning import FORMATS
from nncourse.notebook.markup import prose

PAGE = f"""<html><head><style>p {{ color: red }}</style></head><body>
<h1>Feedback on warmup</h1>
<p>Your answer</p><pre>first line

# a comment, *not* a heading: $5 or $6</pre>
<div>{prose("Zoë, see $x^2$ &lt;script&gt;")}</div>
<table><tr><th>Exercise 1</th><td>2 / 3</td></tr></table>
<details id="notebook">the whole notebook</details></body></html>""".encode()


def test_a_notebook_is_valid_and_keeps_text_as_text():
    notebook = nbformat.reads(FORMATS[".ipynb"](PAGE).decode(), 4)
    nbformat.validate(notebook)
    shown = markdown2html(notebook.cells[0].source)
    assert shown.count("<h1") == 1 and "<em>" not in shown and "<script>" not in shown
    assert "Zoë, see &#36;x^2&#36;" in shown and "2 / 3" in shown
    assert "color: red" not in shown and "the whole notebook" not in shown


def test_the_other_formats_hold_the_marks():
    text = FORMATS[".py"](PAGE).decode()
    assert "Exercise 1: 2 / 3" in text and "Your answer\nfirst line" in text
    assert zipfile.ZipFile(io.BytesIO(FORMATS[".zip"](PAGE))).read("feedback.html") == PAGE
    long_page = PAGE.replace(b"first line", b"line\n" * 100)
    assert FORMATS[".pdf"](long_page).count(b"/Type /Page ") == 2


@pytest.mark.parametrize("suffix", FORMATS)
def test_unchanged_feedback_is_not_sent_again(suffix):
    written = FORMATS[suffix](PAGE)
    assert written == FORMATS[suffix](PAGE) and b"CreationDate" not in written
