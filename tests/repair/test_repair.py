"""Random harmless damage to a right notebook never changes its mark."""

import copy
import json
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.gradebook.records import Record
from nncourse.grading.graded_notebook import write_notebook
from nncourse.repair.rebuild import find_and_repair
from tests import lab, support
from tests.support import find_cell, marking, new_cell

WARM_UP = load_assignment(Course.load(support.ROOT), "00-warmup")


def damage(notebook, seed):
    chance, cells = random.Random(seed), copy.deepcopy(notebook["cells"])
    for cell in cells:
        cell["is_answer"] = marking(cell).get("solution", False)

    def anywhere():
        return chance.randrange(len(cells) + 1)

    def delete():
        cells.remove(chance.choice([cell for cell in cells if not cell["is_answer"]]))

    def move():
        cell = chance.choice([c for c in cells if c["cell_type"] == "code"])
        cells.remove(cell)
        cells.insert(anywhere(), cell)

    def duplicate():
        cell = chance.choice([c for c in cells if c["cell_type"] == "code"])
        cells.insert(anywhere(), copy.deepcopy(cell))

    def add():
        cells.insert(anywhere(), new_cell(chance.choice(["print(1)", "1 / 0", "", "def ("])))
        cells[:] = [{"is_answer": False} | cell for cell in cells]

    def forget():
        for cell in chance.sample(
            cells, chance.choice([1, 3, len(cells)]) if len(cells) > 3 else 1
        ):
            cell["metadata"] = {}
            if chance.random() < 0.8:
                cell.pop("id", None)

    for _ in range(chance.randint(1, 5)):
        chance.choice([delete, move, duplicate, add, forget])()

    # Splitting comes last: pieces of a function that were scattered would not be harmless.
    for _ in range(chance.randint(0, 2)):
        index = chance.randrange(len(cells))
        lines = cells[index]["source"].split("\n")
        if len(lines) > 1:
            at = chance.randrange(1, len(lines))
            pieces = [
                cells[index] | {"source": "\n".join(part)} for part in (lines[:at], lines[at:])
            ]
            if chance.random() < 0.5:
                chance.choice(pieces).update(metadata={}, id="new")
            cells[index : index + 1] = pieces
    if chance.random() < 0.2:
        for cell in cells:
            cell["source"] = cell["source"].replace("\n", "\r\n")
    return notebook | {"cells": cells}


@pytest.mark.parametrize(("assignment", "count"), [("lab", 150), ("00-warmup", 40)])
def test_harmless_damage_keeps_the_mark(tmp_path, assignment, count):
    lab.make_course(support.make_course(tmp_path, "00-warmup"))
    right = lab.solved() if assignment == "lab" else support.reference(assignment)
    for seed in range(count):
        name = random.Random(seed).choice([None, "copy (2).ipynb"])
        support.submit(tmp_path, f"seed-{seed}", assignment, damage(right, seed), name)
    full = 10 if assignment == "lab" else 8
    marks = {student: s.score for student, s in support.grade(tmp_path, assignment).items()}
    assert marks == {f"seed-{seed}": full for seed in range(count)}


@pytest.fixture(scope="module")
def course():
    return Course.load(support.ROOT)


def repaired(assignment, notebook):
    (result,) = find_and_repair(assignment, {"any.ipynb": json.dumps(notebook).encode()}).values()
    return result


def words(text):
    return re.findall(r"\S+", text)


@pytest.mark.parametrize("name", support.ASSIGNMENTS)
def test_every_answer_is_found_in_every_assignment(course, name):
    assignment, right = load_assignment(course, name), support.reference(name)
    for seed in range(25):
        for cell in repaired(assignment, damage(right, seed)).cells:
            if cell.role == "answer":
                due = find_cell(right, cell.master.grade_id)["source"]
                assert words(cell.source) == words(due), (seed, cell.master.grade_id)


def test_a_written_answer_is_found_where_students_put_it(course):
    assignment, blank = load_assignment(course, "00-warmup"), support.blank("00-warmup")
    answer, prompt = "No, because hidden tests follow.", lab.position(blank, "tick-meaning") - 1
    in_prompt = copy.deepcopy(blank)
    in_prompt["cells"][prompt]["source"] += f"\n\n{answer}"
    for notebook in (
        lab.inserted(blank, "tick-meaning", new_cell(answer, "markdown")),
        lab.inserted(blank, "tick-meaning", answer),
        lab.anonymous(support.with_answer(blank, "tick-meaning", answer)),
        in_prompt,
    ):
        cells = repaired(assignment, notebook).cells
        assert [c.source for c in cells if c.master and c.master.manual] == [answer]
    elsewhere = lab.inserted(blank, "imports", new_cell(answer, "markdown"))
    assert "tick-meaning" in repaired(assignment, elsewhere).doubts


def test_rewording_a_question_after_release_leaves_the_answer_as_it_was():
    old = support.with_answer(support.reference("00-warmup"), "tick-meaning", "They lose.")
    old["cells"][lab.position(old, "tick-meaning") - 1]["source"] += "\nAn earlier wording."
    cells = repaired(WARM_UP, old).cells
    assert [c.source for c in cells if c.master and c.master.manual] == ["They lose."]


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)
FIELDS = ["cell_type", "source", "metadata", "id", "outputs", "attachments"]


@given(st.integers(0, 22), st.dictionaries(st.sampled_from(FIELDS), ANYTHING))
def test_no_malformed_cell_stops_the_repair(index, fields):
    import nbformat

    assignment = WARM_UP
    notebook = support.reference("00-warmup")
    notebook["cells"][index % len(notebook["cells"])].update(fields)
    result = repaired(assignment, notebook)
    (master,) = assignment.notebooks
    assert [cell.master for cell in result.cells if cell.master] == list(master.cells)
    nbformat.validate(json.loads(write_notebook(master, result.cells, Record(), set())))
