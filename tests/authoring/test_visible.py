"""The student's copy of a check holds its shown cases, and nothing else of it."""

import textwrap

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from nncourse import CourseError, checks
from nncourse.authoring.script import Script
from nncourse.authoring.visible import visible_checks
from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from tests import lab
from tests.support import new_cell

SET_UP = """\
from nncourse import checks
### BEGIN HIDDEN TESTS
with checks.private():
    import numpy as np
    from sklearn.linear_model import Ridge

    from nncourse.checks import Mistake

    LIMIT = 100

    class right:
        def double(x):
            return np.add(x, x)

    @checks.public
    def small_model():
        return Ridge(alpha=2).fit([[0], [1]], [0, 1])
### END HIDDEN TESTS"""


def released(folder, body):
    test = f"### BEGIN HIDDEN TESTS\n@checks.test\ndef _(work):\n{textwrap.indent(body, '    ')}"
    test += "\n### END HIDDEN TESTS\nchecks.run('T')"
    cells = [
        new_cell(source, grade_id=name, grade=True, locked=True, points=0) | {"id": name}
        for name, source in {"checks": SET_UP, "test": test}.items()
    ]
    course = Course.load(lab.make_course(folder, lab.source() | {"cells": cells}))
    return visible_checks(load_assignment(course, "lab").notebooks[0])["checks"]


def failure_of(copy, answer):
    try:
        exec(f"{copy}\n{answer}\nchecks.run('T')", {"checks": checks})
    except checks.CheckFailed as failure:
        return failure.name
    return None


def test_oracles_mistakes_and_hidden_cases_become_numbers_or_vanish(tmp_path):
    copy = released(
        tmp_path,
        "work.stand_in(right.double)\n"
        "squared = {Mistake('squared', 'No.'): lambda x: pow(x, 2)}\n"
        "work.compare('f', right.double, shown=[2, 3], hidden=[31337], mistakes=squared)\n"
        "work.hide()\n"
        "work.call('f', 27182).expect(0)",
    )
    assert not [word for word in ("add", "pow", "right", "31337", "27182") if word in copy]
    answers = {"2 * x": None, "x * x": "squared", "x + 2": "wrong-value"}
    assert {body: failure_of(copy, f"f = lambda x: {body}") for body in answers} == answers


def test_a_public_function_goes_with_what_it_reads(tmp_path):
    copy = released(
        tmp_path,
        "high = Mistake('too-high', 'Less.')\n"
        "@checks.public\n"
        "def expect_low(answer):\n"
        "    work.require(np.max(answer.array()) < LIMIT, high)\n"
        "expect_low(work.call('f', small_model()))",
    )
    assert failure_of(copy, "np = LIMIT = None\nf = lambda model: model.alpha") is None
    assert failure_of(copy, "f = lambda model: 500 * model.coef_") == "too-high"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("work.call('f', right.double)", "`double` is hidden code"),
        ("work.call('f', lambda x: x)", "is hidden code"),
        ("work.require(work.call('f').number() < 1, 'No.')", "computes with the student's result"),
        ("work.call('f', Ridge().fit([[0]], [0]))", "a fitted model must"),
        (
            "work.call('f').model().expect_trained_like(Ridge(), [[0]], [0])",
            "gives the answer away",
        ),
        ("work.compare('f', right.double, hidden=[1])", "shows no case"),
        (
            "@checks.public\ndef same(a): a.expect(right.double(1))\nsame(work.call('f'))",
            "`right` is hidden code",
        ),
    ],
)
def test_what_cannot_be_shown_is_refused(tmp_path, body, cause):
    with pytest.raises(CourseError, match=f"`test`.*{cause}"):
        released(tmp_path, body)


def rebuilt(value):
    script, names = Script({}), {}
    text = script.text(value)
    exec("\n".join([*script.lines, f"result = {text}"]), names)
    return names["result"]


PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text() | st.sets(st.integers()),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text(), inner),
    max_leaves=6,
)
SHAPES = arrays.array_shapes(min_dims=0, min_side=0, max_side=3)


@given(PLAIN, arrays.arrays(st.sampled_from([float, int, bool]), SHAPES))
def test_a_value_is_rebuilt_from_its_text(plain, array):
    assert rebuilt(plain) == plain
    assert (rebuilt(array).dtype, rebuilt(array).shape) == (array.dtype, array.shape)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(rebuilt(array), array, rtol=1e-11, atol=1e-300)


def test_a_table_is_rebuilt_from_its_text():
    frame = pd.DataFrame({"a": [1.5, np.nan], "b": ["Bad", "2"]}, index=[4, 7])
    pd.testing.assert_frame_equal(rebuilt(frame), frame)
