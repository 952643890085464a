"""Every answer here is model-written."""

import random
from unittest.mock import patch

from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

from nncourse.marking.similar_pairs import Comparison, Question
from nncourse.marking.similar_traits import code_traits, prose_traits
from tests.support import blank, grade, make_course, nncourse, reference, submit, with_answer

WARM_UP = "00-warmup"
OWN = {
    "ann": "The tick only means that the visible example came out right. The grader also tries "
    "other slopes and intercepts, and a hard-coded line gets all of those wrong: <b x<y.",
    "bob": "They get no marks: the hidden tests use other slopes and intercepts, and the function "
    "always returns the same line no matter what you pass in.",
    "cy": "It will fail when graded, because the hidden tests call the function with a different "
    "slope and intercept and it ignores both arguments.",
    "di": "Their notebook fails the hidden tests, since 0.5 and 20 are hard-coded and the "
    "function does not use the slope and intercept that it is given.",
}
REWORDED = (
    "A hard-coded line gets all of those wrong when the grader also tries other slopes and "
    "intercepts. So the tick just means that the visible example came out right."
)
CODE = """
def spread(rows, cut):
    # the middle of each row
    middles = [sorted(row)[len(row) // 2] for row in rows if len(row) > 0]
    far = sum(abs(m - cut) ** 1.5 for m in middles) / max(1, len(middles))
    flags = {i: bool(m >= cut) for i, m in enumerate(reversed(middles))}
    return round(far, ndigits=3), flags
"""
DISGUISED = '''
def spread(data, limit):
    """My own work."""
    mids = [sorted(r)[len(r)//2]
            for r in data if len(r)>0]
    over = {k: bool(v >= limit) for k, v in enumerate(reversed(mids))}  # flag them
    d = sum(abs(v - limit)**1.5 for v in mids) / max(1, len(mids))
    return round(d, ndigits=3), over
'''
QUESTIONS = {
    "code": Question(True, "def spread(rows, cut):\n    return np.median(rows)", "def spread():"),
    "why": Question(False, "", ""),
}


def groups(answers):
    found = Comparison(QUESTIONS, answers).groups()
    return [({student for pair in group for student in pair[:2]}, len(group)) for group in found]


def test_disguised_code_is_found_and_short_code_is_not():
    short = {"code": "def spread(rows, cut):\n    return [max(r) - min(r) for r in rows]"}
    answers = {"a": {"code": CODE}, "b": short, "c": short, "d": {"code": DISGUISED}}
    assert groups(answers) == [({"a", "d"}, 1)]


def test_a_ring_of_copies_is_one_group_and_few_pairs_are_compared():
    rng, words = random.Random(0), [f"{n}w" for n in range(100)]
    answers = {f"{n:04}": {"why": " ".join(rng.choices(words, k=50))} for n in range(1000)}
    ring = set(rng.sample(sorted(answers), 300))
    answers |= {student: {"why": f"{OWN['ann']} {rng.choice(words)}"} for student in sorted(ring)}
    with patch.object(Comparison, "_alike", autospec=True, side_effect=Comparison._alike) as alike:
        assert groups(answers) == [(ring, 299)]
    assert alike.call_count < 10 * len(answers)


@given(st.text(" \n\\#'\"()=.;xdef1é中"))
def test_any_text_can_be_compared(text):
    assert prose_traits(text.upper()) == prose_traits(text)
    assert code_traits(f"# a comment\n{text}") == code_traits(text)


def test_the_report_shows_similar_work_and_changes_no_mark(tmp_path):
    root, right = make_course(tmp_path, WARM_UP), reference(WARM_UP)
    for student, text in (OWN | {"eve": REWORDED}).items():
        submit(root, student, WARM_UP, with_answer(right, "tick-meaning", text))
    submit(root, "twin", WARM_UP, with_answer(right, "tick-meaning", OWN["di"]), "other.ipynb")
    remark = "# my uncle says that kettles climb like this until one of us in there lifts a lid"
    for student in "fay", "gil":
        code = f"def line(x, slope, intercept):\n    {remark}\n    return x  # {student}"
        submit(root, student, WARM_UP, with_answer(blank(WARM_UP), "line", code))
    submit(root, "reader", WARM_UP, right)
    for student in "blank", "blank-too":
        submit(root, student, WARM_UP, blank(WARM_UP))
    before = grade(root, WARM_UP)
    assert nncourse(root, "report", WARM_UP).exit_code == 0
    page = BeautifulSoup((root / f"reports/{WARM_UP}.html").read_bytes(), "html.parser")

    assert [item.text for item in page.select("#identical li")] == ["di; twin"]
    assert [summary.text for summary in page.select("#similar summary")] == [
        "ann and eve · 1 alike",
        "fay and gil · 1 alike",
        "The model answer and reader · 1 alike",
    ]
    assert [cell.text.strip() for cell in page.select(".pair td")[:2]] == [OWN["ann"], REWORDED]
    assert grade(root, WARM_UP) == before
