"""A notebook with its ids runs as it was handed in, even after the source has changed."""

import itertools

import pytest

from nncourse.notebook.saved import VISIBLE_CHECKS
from tests import lab, support
from tests.lab import anonymous, inserted, position, removed
from tests.repair.releases import (
    answer,
    answers_in,
    check,
    code_of,
    load,
    notebook_of,
    question,
    release,
    repair,
)
from tests.support import find_cell, new_cell, with_answer

EXAMPLE = "values = sorted([3, 1, 2], reverse=True)  # an example"
CELLS = [
    new_cell("# Lists and functions", "markdown"),
    new_cell("import math", grade_id="imports", locked=True),
    new_cell(EXAMPLE),
    answer("low", "result = min(data)", "data = [1, 2]"),
    check("test-low", "assert result == 1"),
    answer("high", "result = max(data)", "data = [3, 4]"),
    check("test-high", "assert result == 4"),
    answer("again", "result = data[1]", "data = [3, 4]\nresult = None"),
    check("test-again", "assert result == 4"),
    answer("half", "return x / 2", "SCALE = 2\n\ndef half(x):"),
    check("test-half", "assert half(SCALE) == 1"),
    answer("root", "return math.sqrt(x)", "def root(x):"),
    check("test-root", "assert root(4) == 2"),
    new_cell("Why does that work?", "markdown"),
    question("why"),
    new_cell("That is all.", "markdown"),
    new_cell(""),
]
RIGHT = {
    "low": "data = [1, 2]\nresult = min(data)",
    "high": "data = [3, 4]\nresult = max(data)",
    "again": "data = [3, 4]\nresult = data[-1]",
    "half": "SCALE = 2\n\ndef half(x):\n    return x / 2",
    "root": "def root(x):\n    return math.sqrt(x)",
    "why": "It just does.",
}


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    return load(tmp_path_factory.mktemp("course"), notebook_of(CELLS))


def without(*names):
    return {name: text for name, text in RIGHT.items() if name not in names}


def assert_unchanged(assignment, notebook):
    repaired = repair(assignment, notebook)
    handed_in = [c["source"] for c in notebook["cells"] if c["cell_type"] == "code"]
    assert list(filter(None, code_of(repaired))) == list(filter(None, handed_in))
    assert (repaired.repairs, repaired.doubts) == ([], {})
    return repaired


def test_no_choice_of_blanks_moves_an_answer(assignment):
    for count in range(len(RIGHT) + 1):
        for blanks in itertools.combinations(RIGHT, count):
            notebook = release(assignment, **without(*blanks))
            assert answers_in(assert_unchanged(assignment, notebook)) == without(*blanks)
            assert answers_in(repair(assignment, anonymous(notebook))) == without(*blanks)


@pytest.mark.parametrize(
    "other",
    [
        {"high": EXAMPLE},
        {"high": "import math"},
        {"high": ""},
        {"high": "data = [3, 4]\nresult = 4\nassert result == 1"},
        {"high": "for x in [1]:"},
        {"half": "def half(x):\n    return x / 2\n\ndef root(x):\n    return 0"},
    ],
)
def test_no_text_of_an_answer_changes_which_it_is(assignment, other):
    assert_unchanged(assignment, release(assignment, **RIGHT | other))


@pytest.mark.parametrize("added", ["data = [9]\nresult = 1", "import math", "assert result == 1"])
def test_added_cells_stay_where_they_are(assignment, added):
    for after in "imports", "low", "test-low", "test-root":
        assert_unchanged(assignment, inserted(release(assignment, **without("low")), after, added))


def test_unlocked_code_may_be_moved_or_deleted(assignment):
    notebook = release(assignment, **RIGHT)
    example = notebook["cells"].pop(2)
    assert_unchanged(assignment, notebook)
    assert_unchanged(assignment, inserted(notebook, "test-half", example))


def test_an_unlocked_cell_may_change_its_type(tmp_path):
    assignment = load(tmp_path, lab.source())
    notebook = release(assignment, **lab.ANSWERS)
    notebook["cells"][2] |= {"cell_type": "code", "source": "TWO = 2"}
    assert "TWO = 2" in code_of(repair(assignment, notebook))


def test_an_exercise_may_be_moved_above_one_that_uses_it(assignment):
    notebook = release(assignment, **RIGHT | {"half": "def half(x):\n    return root(x * x) / 2"})
    at, cells = position(notebook, "half"), notebook["cells"]
    cells[at : at + 4] = cells[at + 2 : at + 4] + cells[at : at + 2]
    assert_unchanged(assignment, notebook)


def test_a_blank_is_not_answered_by_another_answers_helper(assignment):
    both = f"{RIGHT['half']}\n{RIGHT['root']}"
    repaired = repair(assignment, release(assignment, **without("root") | {"half": both}))
    assert "root" not in answers_in(repaired) and list(repaired.doubts) == ["root"]


def test_a_function_beside_its_stub_gets_what_the_stub_supplied(assignment):
    added = "def half(x):\n    return x / SCALE\ndata = 'scratch'"
    repaired = repair(assignment, inserted(release(assignment, **without("half")), "why", added))
    assert answers_in(repaired)["half"] == "SCALE = 2\n\ndef half(x):\n    return x / SCALE"
    assert added in code_of(repaired)[-1:] and not repaired.doubts


def test_only_definitions_are_brought_up(assignment):
    helper = "def least(x):\n    return min(x)"
    notebook = release(assignment, **RIGHT | {"low": "data = [1, 2]\nresult = least(data)"})
    code = code_of(repair(assignment, inserted(notebook, "test-root", f"data = []\n{helper}")))
    assert code[2] == helper and code[-1] == f"data = []\n{helper}"

    notebook = release(assignment, **RIGHT | {"low": "result = found"})
    repaired = repair(assignment, inserted(notebook, "test-root", "found = root(1)"))
    assert code_of(repaired)[2] == "result = found" and list(repaired.doubts) == ["low"]


@pytest.mark.parametrize(
    "text",
    [
        "It's because 2 × 2 = 4.",
        "Yes",
        "# it is the inverse",
        '"""It is the inverse."""',
        'print("It is the inverse")',
        'answer = "the inverse"',
        'print(f"root(4) is {root(4)}")',
        "%%markdown\nthe inverse",
    ],
)
def test_a_written_answer_in_a_code_cell_reaches_the_marker(assignment, text):
    blank = release(assignment, **without("why"))
    for notebook in inserted(blank, "why", text), anonymous(inserted(blank, "why", text)):
        assert text.removeprefix("# ") in answers_in(repair(assignment, notebook))["why"]


def test_a_written_answer_further_away_asks_a_person(assignment):
    notebook = release(assignment, **without("why"))
    notebook["cells"][-1]["source"] = 'print("It is the inverse of a square")'
    assert list(repair(assignment, notebook).doubts) == ["why"]


def changes():
    source = notebook_of(CELLS)
    renamed = notebook_of(CELLS)
    for name in "imports", "test-low", "root", "high":
        support.marking(find_cell(renamed, name))["grade_id"] += "-new"
    reworded = notebook_of(CELLS)
    reworded["cells"][0]["source"] = "# Lists and functions, part 1"
    yield with_answer(source, "test-root", "value = root(9)\nassert value == 3")
    yield with_answer(source, "imports", "import math\nimport json")
    yield with_answer(
        source, "root", answer("root", "return x**0.5", "def root(x, y=0):")["source"]
    )
    yield inserted(source, "test-root", check("extra", "assert root(0) == 0"))
    yield inserted(source, "imports", check("set-up", "import json", points=0))
    yield inserted(source, "imports", new_cell("limit = 3", grade_id="limit", locked=True))
    yield removed(source, "test-low")
    yield renamed
    yield reworded
    reworded = with_answer(reworded, "imports", "import math, json")
    reworded["cells"][0]["source"] = "# Lists and\nfunctions"
    yield reworded


@pytest.mark.parametrize("source", list(changes()))
def test_a_copy_of_an_earlier_release_is_no_repair(assignment, tmp_path, source):
    changed = load(tmp_path, source)
    for answers in RIGHT, {}:
        repaired = repair(changed, release(assignment, **answers))
        assert (repaired.repairs, repaired.doubts) == ([], {})
        assert list(answers_in(repaired).values()) == list(answers.values())
        assert all(cell.master for cell in repaired.cells)


@pytest.mark.parametrize(
    "cells",
    [
        [*CELLS, answer("new", "new = 1"), check("test-new", "assert new")],
        CELLS[:5] + CELLS[7:],
        [*CELLS[:9], answer("new", "new = 1"), check("test-new", "assert new"), *CELLS[11:]],
        [*CELLS[:9], answer("f", "return 1", "def f():"), check("test-f", "f()"), *CELLS[11:]],
    ],
)
def test_a_copy_with_other_exercises_asks_a_person(assignment, tmp_path, cells):
    changed = load(tmp_path, with_answer(notebook_of(cells), "imports", "import math, json"))
    for answers in RIGHT, without("high", "half"):
        assert "earlier version" in repair(changed, release(assignment, **answers)).doubts[""]


def test_an_answer_keeps_an_import_that_the_instructor_has_withdrawn(assignment, tmp_path):
    changed = load(tmp_path, with_answer(notebook_of(CELLS), "imports", "import json"))
    repaired = repair(changed, release(assignment, **RIGHT))
    code = code_of(repaired)
    assert code.index("import math") < code.index(RIGHT["root"]) and not repaired.repairs


def test_what_the_student_did_is_still_told(assignment):
    notebook = release(assignment, **RIGHT)
    for damaged in (
        with_answer(notebook, "test-root", "pass"),
        removed(notebook, "test-root"),
        removed(notebook, "imports"),
    ):
        assert repair(assignment, damaged).repairs


def test_an_empty_cell_is_not_missing(assignment):
    assert "Missing" not in str(repair(assignment, anonymous(release(assignment, **RIGHT))).repairs)


def test_no_copy_of_a_check_runs_as_the_students_own(tmp_path):
    set_up = "from nncourse import checks\n\nif checks:\n    pass"
    source = inserted(lab.source(), "imports", check("set-up", set_up, 0) | {"id": "set-up"})
    for name in lab.ANSWERS:
        source = with_answer(source, f"test-{name}", f'checks.run("Exercise · {name}")')
    assignment = load(tmp_path, source)
    line = 'checks.run("Exercise · root")'
    generated = f"{set_up}\n{VISIBLE_CHECKS}.\n@checks.stored('a')\ndef _(work):\n    pass"
    notebook = with_answer(release(assignment, **lab.ANSWERS), "set-up", generated)
    assert not repair(assignment, notebook).repairs
    for damaged in (
        notebook,
        inserted(notebook, "double", line),
        inserted(notebook, "double", "checks.run('Exercise 9')  # again"),
        inserted(notebook, "total", generated),
        with_answer(notebook, "root", f"{line}\n{lab.ANSWERS['root']}"),
        with_answer(removed(notebook, "test-root"), "root", f"{lab.ANSWERS['root']}\n{line}"),
    ):
        for handed_in in damaged, anonymous(damaged):
            own = [c.source.strip() for c in repair(assignment, handed_in).cells if c.by_student]
            assert own == list(lab.ANSWERS.values())


def test_marks_follow_the_ids(assignment, tmp_path):
    lab.make_course(tmp_path, notebook_of(CELLS))
    for blank in "low", "again", "why":
        support.submit(tmp_path, blank, "lab", release(assignment, **without(blank)))
    in_code = inserted(release(assignment, **without("why")), "why", "print('Because.')")
    support.submit(tmp_path, "in-code", "lab", in_code)
    everyone = support.grade(tmp_path, "lab")
    for blank in "low", "again":
        lost = [cell for (_, cell), score in everyone[blank].scores.items() if score == 0]
        assert [cell for cell in lost if cell != "why"] == [f"test-{blank}"]
    assert everyone["why"].awaiting == []
    assert everyone["in-code"].awaiting == [("lab", "why")]
