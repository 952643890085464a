"""What a student typed reaches the marker whole, on our pages and in formgrader."""

import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st
from nbconvert.filters import markdown2html

from nncourse.notebook.markup import prose
from nncourse.notebook.sanitise import inert_markdown

DOT = "R0lGODlhAQABAAAAACw="


def pages(source, attachments=None):
    graded = inert_markdown(source, attachments or {})
    shown = prose(source, attachments), prose(graded), markdown2html(graded)
    return [BeautifulSoup(markup, "html.parser") for markup in shown]


@pytest.mark.parametrize(
    "typed",
    [
        "x<y and y>z",
        "a<b and b>c",
        "0<p>1 and a<b>c, i<a",
        "<p and q> is a pair",
        "<class 'numpy.ndarray'> and list<int>",
        "x<!y, <!-- a note --> and <?z",
        "<script>alert(1)</script>",
        "w1*x1 + w2*x2 + (a)*(b) and x**2 + y**2",
        "layers[0](x) is called",
        "[1]: slides",
        "R&D, a&b",
    ],
)
def test_text_that_looks_like_markup_is_shown_as_typed(typed):
    assert [page.get_text().strip() for page in pages(typed)] == [typed] * 3


@given(st.lists(st.sampled_from([*"abpiqy<>=1", " and ", "sub", "div"]), max_size=12))
def test_no_inequality_loses_a_character(pieces):
    typed = "x" + "".join(pieces)
    for page in pages(typed):
        assert page.get_text().split() == typed.split()


def test_real_markup_still_works():
    source = "**a** *b* x<sub>1</sub><br>![](attachment:my%20dot.gif) ![](http://localhost/a.png)"
    for page in pages(source, {"my dot.gif": {"image/gif": DOT}}):
        assert [page.find(tag).text for tag in ("strong", "em", "sub")] == ["a", "b", "1"]
        assert [picture["src"] for picture in page("img")] == [f"data:image/gif;base64,{DOT}"]
        assert page.br and "localhost/a.png" in page.text


@pytest.mark.parametrize(
    "source, read",
    [
        ("$x<y$ and $y>z$", "x<y and y>z"),
        ("$ a_1*b_1*c_1 $", "a1*b1*c1"),
        (r"$\text{if a<b and b>c}$", "if a<b and b>c"),
        ("\\begin{aligned} a &< b \\\\ c &= d \\end{aligned}", "a<bc=d"),
    ],
)
def test_maths_is_typeset_whole(source, read):
    for page in pages(source)[:2]:
        assert page.math and page.get_text().split() == read.split()
