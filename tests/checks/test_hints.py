"""What a student is told about a mistake that nobody listed, in a real IPython shell."""

import ast
import contextlib
import io
import sys
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from nncourse.checks import CheckFailed
from nncourse.checks.edits import Slip, edits_of
from tests import support

SET_UP = """\
import numpy as np
from nncourse import checks
from nncourse.checks import awaiting_answers, summary

@checks.stored("Exercise 1 · spread", 2)
def _(work):
    import numpy as np
    from nncourse.checks import Case

    inputs = [(np.array([1.0, 4.0, 2.5]), 2), (np.array([-3.0, 0.5]), 3), (np.array([0.2, 9.0]), 5)]
    work.expect_cases("spread", [Case((x, k), float(k * np.var(x))) for x, k in inputs], [])

@checks.stored("Exercise 2 · scaled", 3)
def _(work):
    import numpy as np

    work.call("scaled", np.array([1.0, 5.0, 6.0])).expect(np.array([1.0, 5.0, 6.0]) * 3 / 14)

checks.written("Question 3 · Why?", 1)
"""
RIGHT = "return k * np.mean((x - x.mean()) ** 2)"
SCALED = "def scaled(x):\n    return x / spread(x, 1)"


class Notebook:
    def __init__(self):
        self.shell = InteractiveShell(config=Config({"HistoryManager": {"enabled": False}}))
        self.run(SET_UP)

    def run(self, source):
        """What the cell shows. Any error but a check's verdict is given as its type."""
        with contextlib.redirect_stdout(io.StringIO()) as shown:
            result = self.shell.run_cell(source, store_history=True)
        error = result.error_before_exec or result.error_in_exec
        if error and not isinstance(error, CheckFailed):
            return type(error).__name__
        return str(error or shown.getvalue())

    def answer(self, body):
        self.run(f"def spread(x, k):\n{textwrap.indent(body, '    ')}")
        return self.run('checks.run("Exercise 1 · spread")')


@pytest.fixture
def notebook():
    main = sys.modules["__main__"]  # a shell puts its own in this place
    yield Notebook()
    sys.modules["__main__"] = main


LOOP = "total = 0\nfor v in x:\n    total {} (v - x.mean()) ** 2\n{}return k * total / len(x)"
ENDLESS = "i = s = 0\nwhile i < len(x) or k:\n    s += (x[i % len(x)] - x.mean()) ** 2\n    i += 1"


@pytest.mark.parametrize(
    ("body", "says"),
    [
        (RIGHT.replace("x - x", "x + x"), ["line 2", "`x + x.mean()`", "operator"]),
        (RIGHT.replace("** 2", "* 2"), ["`(x - x.mean()) * 2`", "operator"]),
        (RIGHT.replace("np.mean", "np.sum"), ["`np.sum`", "wrong function"]),
        (RIGHT.replace("k *", "-k *"), ["opposite sign", "`-k`"]),
        (RIGHT.replace("k *", "2 * k *"), ["always 2 times"]),
        (RIGHT.replace("k *", "1e-12 * k *"), ["all next to 0"]),
        (RIGHT.replace("k * ", ""), ["you were given", "missing"]),
        (RIGHT.replace("**", "^"), ["`^` is not a power", "`x` has shape (3,)"]),
        (RIGHT.replace("k * np", "k(np") + ")", ["A product needs `*`"]),
        (RIGHT.replace("return ", "print(") + ")", ["forget `return`", "`spread` printed:\n    3"]),
        ("centre = x.mean()\nreturn k * np.mean((x - center) ** 2)", ["There is a `centre`"]),
        (LOOP.format("=", ""), ["line 4", "replace the old value"]),
        (LOOP.format("+=", "    "), ["line 5", "where the function returns"]),
        ("a = b = []\na.extend(x)\nb.append(k)\nreturn np.var(a) * b[0]", ["line 2", "one object"]),
        ("return 2.7 ** (1000 * k)", ["has grown too large"]),
        ("return x[len(x)]", ["An index is too large"]),
        (RIGHT[:-1], ["syntax error", "never closed", "line 2"]),
        (f"raise NotImplementedError()\n{RIGHT}", ["Delete the line"]),
    ],
)
def test_the_message_points_at_the_cause_and_gives_no_code(notebook, body, says):
    message = notebook.answer(body)
    assert [words for words in says if words not in message] == [], message
    assert RIGHT not in message.replace(body.splitlines()[-1], "")
    assert notebook.answer(body) == message


def test_a_result_that_is_left_to_chance_is_called_so(notebook):
    message = notebook.answer("x = np.random.choice(x, 50)\nreturn k * np.var(x) + 1")
    assert "changes from one call to the next. Look at line 2" in message


def test_an_edit_that_would_break_a_check_that_passes_is_not_offered(notebook):
    notebook.run("""
@checks.stored("sum")
def _(work): work.call("pair", 1.5)["sum"].expect(3.5)
@checks.stored("twice")
def _(work): work.call("pair", 1.5)["twice"].expect(-7.0)
def pair(x):
    total = x + 2
    return {"sum": total, "twice": sum(total for _ in "ab")}
""")
    assert "at `x + 2`" in notebook.run('checks.run("twice")')
    assert "passed" in notebook.run('checks.run("sum")')
    assert "at `x + 2`" not in notebook.run('checks.run("twice")')


def test_a_search_that_runs_out_of_steps_never_stops_a_library_half_way(notebook):
    library = "def busy():\n state.append(1)\n for _ in range(40_000): idle()\n state.pop()"
    notebook.run("library = {'state': [], 'idle': eval('lambda: 0', {})}")
    notebook.run(f"exec({library!r}, library); busy = library['busy']")
    assert "wrong-value" in notebook.answer("busy()\nreturn k * np.var(x) + x[0] ** 3")
    assert notebook.run("print(library['state'])") == "[]\n"


def test_an_overwritten_name_is_named(notebook):
    notebook.answer(RIGHT)
    notebook.run("spread = spread(np.ones(2), 1)")
    assert "no longer a function" in notebook.run('checks.run("Exercise 1 · spread")')


def test_the_failing_call_can_be_pasted_and_the_answer_is_left_as_it_was(notebook):
    message = notebook.answer("return k * np.std(x)")
    call = message.partition("To try it yourself:\n")[2].splitlines()[0].strip()
    assert notebook.run(f"print(round({call}, 4))") == "2.4495\n"


def test_an_interrupted_loop_gets_a_short_message_and_no_longer_counts_as_passed(notebook):
    assert "passed" in notebook.answer(RIGHT)
    notebook.run("def tired(i):\n    if i > 5000:\n        raise KeyboardInterrupt")
    message = notebook.answer(f"{ENDLESS}\n    tired(i)\nreturn k * s / len(x)")
    assert "You interrupted" in message and "`i < len(x) or k`" in message
    assert len(message.splitlines()) < 12
    assert "✗ not yet    0/2  Exercise 1" in notebook.run("summary()")


def test_the_summary_knows_every_exercise_and_follows_changes(notebook):
    notebook.answer(RIGHT)
    listed = notebook.run("summary()")
    assert "1 of 2 checks pass, for 2 of 5 points" in listed and "Why? (1 point)" in listed
    notebook.run(SCALED)
    assert "for 5 of 5 points" in notebook.run("summary()")
    notebook.run("def spread(x, k):\n    return k")
    assert "0 of 2 checks pass" in notebook.run("summary()")


def test_a_fault_in_an_earlier_answer_is_not_blamed_on_a_later_one(notebook):
    notebook.answer(RIGHT.replace("k *", "-k *"))
    notebook.run(SCALED)
    message = notebook.run('checks.run("Exercise 2 · scaled")')
    assert "Mend your `spread` (Exercise 1) first" in message and "Look at" not in message


def test_a_supplied_cell_names_the_answer_that_it_needs(notebook):
    first = "with awaiting_answers():\n    width = spread(np.ones(2), 1)"
    second = "with awaiting_answers():\n    print(width + 1)"
    notebook.answer("raise NotImplementedError()")
    for cell in first, second:
        assert "Waiting for your `spread` (Exercise 1)" in notebook.run(cell)
    assert notebook.run(second.replace("width", "widht")) == "NameError"

    notebook.answer("return 'wide'")
    assert notebook.run(first) == ""
    assert "depends on your `spread` (Exercise 1)" in notebook.run(second)
    notebook.answer(RIGHT)
    assert notebook.run(first + " + None") == "TypeError"


def test_right_numbers_in_another_wrapping_lose_a_fifth(notebook):
    message = notebook.answer("return k * np.var(x, keepdims=True)")
    assert "[wrong-wrapping]" in message and "1.6" in message


def test_checks_and_students_do_not_see_each_others_names(notebook):
    notebook.run("with checks.private():\n    due = 7\n    def right(): return max(due, 0)")
    assert notebook.run("due") == "NameError"
    notebook.run("due, right, max = 3, None, 0\ndef seven(): return due + 4")
    test = "@checks.test\ndef _(work): work.call('seven').expect(right())\nchecks.run('T')"
    assert notebook.run(test) == "✓ T: passed.\n"
    assert notebook.run("print(due, right, max)") == "3 None 0\n"


SOLUTIONS = [
    node
    for name in support.ASSIGNMENTS
    for cell in support.source(name)["cells"]
    if cell["cell_type"] == "code" and support.marking(cell).get("solution")
    for node in ast.parse(cell["source"]).body
    if isinstance(node, ast.FunctionDef)
]


@given(st.sampled_from(SOLUTIONS))
def test_listing_edits_changes_nothing_and_each_has_a_place(function):
    before = ast.dump(function)
    edits = edits_of(function, Slip, set(range(function.end_lineno + 1)))
    assert edits and ast.dump(function) == before
    assert all(function.lineno <= edit.place.lineno <= function.end_lineno for edit in edits)
