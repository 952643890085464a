"""How a marking guide is read, checked and rewritten."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nncourse.gradebook.rubric import (
    Item,
    ManualMark,
    Rubric,
    rubric_faults,
    with_item,
    without_items,
)

HEAD = "The answer.\n\n- (1) a list of its own\n\n**Marking guide.** Words.\n\n"
SLOPE, INTERCEPT = "No mention of the slope", "No mention of the intercept"


def cell(guide):
    return SimpleNamespace(guide=guide, points=2, grade_id="why")


def rubric(*lines):
    return Rubric.of(cell(HEAD + "\n".join(lines)))


def test_minus_items_start_from_the_full_points_and_plus_items_from_0():
    minus = rubric("- (-1.5) One\n  thing. Feedback: Two\nlines.", "* (−1) B. Feedback: C.")
    assert minus.items == (Item(-1.5, "One thing.", "Two lines."), Item(-1, "B.", "C."))
    assert [minus.score(chosen) for chosen in [(0,), (0, 1)]] == [0.5, 0]
    plus = rubric("- (+1.5) A. Feedback: B.", "- (-1) C. Feedback: D.")
    assert [plus.score(chosen) for chosen in [(0,), (0, 1), (1,)]] == [1.5, 0.5, 0]


@pytest.mark.parametrize(
    "guide",
    [
        HEAD + "- (1) No sign. Feedback: B.",
        HEAD + "- (1) No sign and no sentence.",
        HEAD + "- (-1 point) A.",
        HEAD + "- -1 A.",
        HEAD + "1. (-1) A.",
        HEAD + "- (-1) No sentence.",
        HEAD + "- (-1) Feedback: Nothing to see.",
        HEAD + "- (-3) Too much. Feedback: B.",
        HEAD + "- (-1) A. Feedback: B.\n- (-1) A. Feedback: C.",
        HEAD + "- (-1) A. Feedback: B.\n(-1) Lost its dash. Feedback: C.",
        HEAD + "".join(f"- (-1) A{n}. Feedback: B.\n" for n in range(10)),
        "No heading.\n\n- (-1) A. Feedback: B.",
    ],
)
def test_a_malformed_rubric_is_a_fault(guide):
    assert list(rubric_faults(cell(guide)))


@given(
    st.sampled_from(
        ["A.", "A.\n", HEAD, HEAD + "- a plain point", "### BEGIN SOLUTION\nA.\n### END SOLUTION"]
    ),
    st.lists(
        st.text("ab -(1)*#\\$", min_size=1).map(lambda t: " ".join(f"x{t}".split())),
        max_size=4,
        unique=True,
    ),
)
def test_added_items_are_read_back_and_leave_the_rest_alone(plain, texts):
    guide, items = plain, tuple(Item(-0.5, text, text) for text in texts)
    for place, item in enumerate(items):
        guide = with_item(guide, place, item)
    assert Rubric.of(cell(guide)).items == items and without_items(guide) == plain
    assert not list(rubric_faults(cell(guide)))
    for _ in items:
        guide = with_item(guide, 0, None)
    assert not Rubric.of(cell(guide)).items


def test_a_removed_item_is_not_taken_for_its_neighbour():
    slope, intercept = (f"- (-1) {text}. Feedback: {text}." for text in (SLOPE, INTERCEPT))
    mark = ManualMark(1, "", (0,), rubric(slope, intercept))
    assert mark.under(rubric(intercept)).items == ()
    assert mark.under(rubric(intercept, slope.replace("No", "Makes no"))).items == (1,)
    assert mark.under(rubric(slope, "- (+1) A plus. Feedback: Good.")).items == ()
