"""The checks as a student meets them in a kernel."""

import msgpack
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from nncourse import checks
from nncourse.checks import CheckFailed, Mistake, awaiting_answers, check, summary
from nncourse.checks.comparing import matches
from nncourse.checks.plain import decode, encode


def verdict(answers, test):
    """Run `test` as the body of a check, in a notebook that holds `answers`."""
    notebook = {"np": np, "check": check, "Mistake": Mistake, "__name__": "__main__"}
    try:
        exec(f"{answers}\n@check('Title')\ndef _(work):\n    {test}", notebook)
    except CheckFailed as failure:
        (shown,) = failure._render_traceback_()
        assert shown.split() == str(failure).split()
        return failure
    return None


@pytest.mark.parametrize(
    ("body", "name", "says"),
    [
        ("raise NotImplementedError()", "not-attempted", "write `f`"),
        ("return 1 / 0", "raised-error", "ZeroDivisionError"),
        ("raise SystemExit", "raised-error", "SystemExit"),
        ("print(x)", "wrong-type", "forget `return`"),
        ("return 'text'", "wrong-type", "array of numbers"),
        ("return (2 * x)[:, None]", "wrong-shape", "(2, 1)"),
        ("return 2.0", "wrong-shape", "one number"),
        ("return x * np.nan", "not-finite", "NaN"),
        ("x *= 2; return x", "changed-input", "argument 1"),
        ("return x", "not-doubled", "Double it"),
        ("return x + 1", "wrong-value", "is 4 at [1], but 6 was due"),
    ],
)
def test_the_ladder_of_messages(body, name, says):
    slip = "{Mistake('not-doubled', 'Double it.'): [1, 3]}"
    test = f"work.call('f', np.array([1.0, 3.0])).expect([2, 6], mistakes={slip})"
    failure = verdict(f"def f(x):\n    {body}", test)
    assert failure.name == name and says in failure.message


def test_a_copy_of_a_read_only_array_can_be_written_on_any_python():
    test = "work.call('f', np.frombuffer(bytes(8))).expect([1])"
    assert verdict("def f(x):\n    x += 1\n    return x", test).name == "changed-input"


def test_a_later_case_may_name_the_mistake():
    test = "work.call('f', 1).expect(2); "
    test += "work.call('f', 3).expect(6, mistakes={Mistake('same', '.'): 3})"
    assert verdict("f = lambda x: x", test).name == "same"
    assert "`f(1)`" in verdict("f = lambda x: -x", test).message


def test_a_stored_check_can_call_what_imports_from_c(capsys):
    test = "import time; time.strptime('2020', '%Y')"
    cell = f"from nncourse import checks\n@checks.stored('T')\ndef _(work): {test}\n"
    notebook = {"__name__": "__main__"}
    exec(f"{cell}checks.run('T')", notebook)
    assert "T: passed" in capsys.readouterr().out


def test_one_bug_costs_once_and_the_notebook_is_left_as_it_was():
    answers = "def half(x): return x / 3\ndef quarter(x): return half(half(x))"
    test = "work.stand_in(half=lambda x: x / 2); work.call('quarter', 8).expect(2)"
    assert verdict(answers, test) is None
    assert verdict(answers, test + "\n@check('Next')\ndef _(work): work.call('half', 6).expect(3)")
    assert verdict(answers.replace("half(half(x))", "half(x)"), test).name == "wrong-value"


def test_warnings_and_prints_stay_out_of_a_test_cell(capsys):
    noisy = (
        "def f():\n    import sys; print('a'); print('b', file=sys.stderr); return np.log(0) < 0"
    )
    assert verdict(noisy, "work.call('f').expect(True)") is None
    assert tuple(capsys.readouterr()) == ("✓ Title: passed.\n", "")
    summary()
    assert "Hidden tests follow" in capsys.readouterr().out


def test_supplied_cells_wait_for_answers_but_hide_no_other_error(capsys):
    with awaiting_answers():
        raise NotImplementedError
    assert "Waiting" in capsys.readouterr().out
    with pytest.raises(ValueError), awaiting_answers():
        raise ValueError


SLOPES = "W = np.array([[1.0, 2.0], [3.0, 5.0]]); P = np.array([[0.1, -0.3], [0.2, 0.4]])"


@pytest.mark.parametrize(
    ("gradient", "pattern"),
    [
        ("-(W + P)", "gradient-sign"),
        ("(W + P) / 2", "gradient-factor-2"),
        ("7 * W + P", "gradient-mean-lost"),
        ("3 * (W + P)", "gradient-constant-factor"),
        ("(W + P).T", "gradient-transposed"),
        ("W", "gradient-penalty-missing"),
        ("W * W", "wrong-value"),
    ],
)
def test_the_gradient_check_names_the_parameter_and_the_pattern(gradient, pattern):
    test = (
        "work.value('g').expect_gradients({'b': 1, 'W': W + P, 'c': 1}, penalty={'W': P}, rows=7)"
    )
    failure = verdict(f"{SLOPES}\ng = dict(b=1, W={gradient}, c=0)", test)
    assert failure.name == pattern and "`W`" in failure.message


@pytest.mark.parametrize(("slope", "passes"), [(0, True), (0.5, True), (1, True), (1.1, False)])
def test_any_slope_between_the_two_sides_of_a_kink_is_right(slope, passes):
    test = "work.value('g').expect_gradients({'w': [0, 2]}, {'w': [1, 2]})"
    assert (verdict(f"g = dict(w=[{slope}, 2])", test) is None) == passes


def across_the_wire(value):
    return decode(msgpack.unpackb(msgpack.packb(encode(value, id))))


FLOATS = arrays.arrays(
    float, arrays.array_shapes(min_dims=0, max_side=3), elements=st.floats(-9, 9)
)


@given(FLOATS, FLOATS)
def test_an_array_matches_itself_as_a_list_and_nothing_of_another_shape(array, other):
    assert matches(across_the_wire(array.tolist()), array, 0, 0)
    assert not matches(across_the_wire(array * np.nan), array, 1, 1)
    assume(other.shape != array.shape)
    assert not matches(across_the_wire(other), array, 1e9, 1e9)


def test_tables_cross_as_they_are():
    frame = pd.DataFrame({"a": [1.5, np.nan], "b": ["Bad", "2"], 3: [True, False]}, index=[4, 7])
    pd.testing.assert_frame_equal(across_the_wire(frame), frame)


TAGS = st.sampled_from(["array", "objects", "tuple", "dict", "frame", "estimator", "|O", "<f8"])


@given(st.recursive(TAGS | st.integers(-1, 3) | st.binary(max_size=8), st.lists, max_leaves=8))
def test_malformed_replies_raise_or_give_plain_data(data):
    try:
        value = decode(data)
    except ValueError, TypeError:
        return
    assert not callable(value)
    across_the_wire(value)


def test_a_mistake_is_named_though_one_case_makes_it_look_like_mere_wrapping():
    shown = "[np.array([[1, 2], [3, 4]]), np.array([[5, 6]])]"
    slip = "{Mistake('flattened', '.'): np.ravel}"
    test = f"work.lenient = True; work.compare('f', np.copy, shown={shown}, mistakes={slip})"
    assert verdict("f = lambda x: x.ravel()", test).name == "flattened"


def test_a_wrong_set_is_told_what_differs():
    failure = verdict("found = set(range(1, 41))", "work.value('found').expect(set(range(40)))")
    assert "lacks [0], and should not hold [40]" in failure.message


@pytest.mark.parametrize(("score", "earns"), [(0.99, None), (0.9, "3"), (0.6, "1")])
def test_an_open_task_earns_marks_in_steps_and_shows_its_standing(score, earns, capsys):
    notebook = {"checks": checks, "Mistake": Mistake, "__name__": "__main__"}
    cell = f"""
def design(): return {score}
@checks.test
def _(work):
    score = work.call("design").number()
    work.report("Accuracy", score, {{"a line": 0.95, "guessing": 0.1}}, digits=2)
    for least, share in (0.7, 0.25), (0.95, 0.75):
        work.award(1 if score > least else share, Mistake("too-low", f"It is below {{least}}."))
credit = checks.run("Open", points=4)"""
    exec(cell, notebook)
    assert (notebook["credit"] and repr(notebook["credit"])) == earns
    printed = capsys.readouterr().out
    assert f"    {score:.2f}  ← yours" in printed and "Accuracy:\n    0.10  guessing" in printed
    assert (printed.index("yours") > printed.index("a line")) == (earns is None)
    assert ("below 0.7" in printed) == (earns == "1")
