"""Hints under the grader: they reach the record, change no mark, and carry nothing hidden."""

from nncourse.authoring.classroom import Classroom
from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from tests.support import ROOT

LINE = "def line(x, slope, intercept):\n    {}"
GRADIENT = "def line_gradient(x, y, slope, intercept):\n    {}"
SHOWN_ONLY = "if slope == 0.5: return slope * x + intercept\n    {}"
PAPERS = {
    "slip": {"line": LINE.format("return slope / x + intercept")},
    "an edit would crash": {
        "line": LINE.format("if len(x) < 0: __import__('os').abort()\n    return x")
    },
    "an edit would exhaust the memory": {
        "line": LINE.format("n = 10**5\n    np.ones((n // n, n // 2))\n    return x")
    },
    "counts its calls": {
        "line": "calls = []\n" + LINE.format("calls.append(1)\n    return x"),
        "line-gradient": GRADIENT.format(
            "e = slope * x + intercept - y + len(calls)\n"
            "    return {'slope': 2 * np.mean(e * x), 'intercept': 2 * np.mean(e)}"
        ),
    },
    "dumps hidden inputs": {
        "line": LINE.format(SHOWN_ONLY.format("print('SE' + 'EN'); raise OSError('SE' + 'EN')"))
    },
    "asks a stand-in": {
        "line": LINE.format("return x"),
        "line-gradient": GRADIENT.format("print(v := line(10.0, 3, 4207)); raise OSError(v)"),
    },
}


def test_hints():
    course = Course.load(ROOT)
    warm_up = load_assignment(course, "00-warmup")
    plain, hinted = (Classroom(course, warm_up, hints=hints) for hints in (False, True))
    papers = [plain.solution | paper for paper in PAPERS.values()]
    marks = dict(zip(PAPERS, hinted.marks(papers), strict=True))

    def outcome(paper):
        return {name: (mark.score, mark.mistake, mark.doubtful) for name, mark in paper.items()}

    assert list(map(outcome, marks.values())) == list(map(outcome, plain.marks(papers)))
    assert "line 2 of your cell, at `slope / x`" in marks["slip"]["line-check"].message
    assert marks["counts its calls"]["line-gradient-check"].score == 2
    hidden = marks["dumps hidden inputs"]["line-check"]
    assert hidden.hidden and "OSError" in hidden.message and "SEEN" not in hidden.message
    assert "To try it yourself:\n    line(np.array([" in hidden.message
    asked = marks["asks a stand-in"]["line-gradient-check"]
    assert asked.score == 0 and "4237" not in asked.message
