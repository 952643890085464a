"""A class for the benchmark, made from an assignment's solution, bank and mutants."""

import ast
import random
from contextlib import suppress

from tests import support
from tests.bank import load_bank
from tests.bank.mutants import mutants

_LOOP = "steps = 1\nwhile steps > 0:\n    steps += 1"  # nothing shows that it cannot end


def hand_in(course, assignment, size, seed):
    """A third of the class makes mistakes: half are the bank's, and half are listed nowhere.

    A tenth draw a plot of their own. Returns the students who made no mistake.
    """
    bank, chance = load_bank(assignment), random.Random(seed)
    solved = _run_all(course, assignment)
    reference = {name: support.find_cell(solved, name)["source"] for name in bank}
    unlisted = {
        name: [code for change, code in mutants(source, True) if change not in bank[name].harmless]
        for name, source in reference.items()
    }
    undamaged = set()
    for number in range(size):
        student, notebook = f"s{number:04}", solved
        mistaken = chance.sample(list(bank), chance.randint(1, 2)) if number % 3 == 2 else []
        for exercise, answers in bank.items():
            choices = [reference[exercise], *(entry.code for entry in answers.right)]
            if exercise in mistaken:
                listed = [entry.code for entry in answers.wrong]
                choices = (number % 2 and unlisted[exercise]) or listed
            answer = _with_first_lines(
                chance.choice(choices), f"assert {number} >= 0", longer_than=2
            )
            notebook = support.with_answer(notebook, exercise, answer)
        own = f"print(np.arange({number + 2}).mean())"
        if number % 10 == 5:
            own = f"import matplotlib.pyplot as plt\nplt.plot([0, {number}, 1]);"
        notebook["cells"].insert(-1, support.new_cell(own) | {"id": "own"})
        support.submit(course, student, assignment, notebook)
        if not mistaken:
            undamaged.add(student)
    return undamaged


def add_endless_loops(course, assignment, students, seed):
    """Three students get one each: two in a function, and one in an experiment below an answer."""
    chance, exercises = random.Random(seed), list(load_bank(assignment))
    edits = [
        lambda code: _with_first_lines(code, _LOOP),
        lambda code: _with_first_lines(code, "while True:\n    pass"),
        lambda code: f"{code}\n{_LOOP}",
    ]
    for student, edit in zip(chance.sample(students, len(edits)), edits, strict=True):
        (path,) = (course / "submitted" / student / assignment).glob("*.ipynb")
        notebook = support.read_notebook(path)
        cell = support.find_cell(
            notebook, "train" if "train" in exercises else chance.choice(exercises)
        )
        cell["source"] = edit(cell["source"])
        support.write_notebook(path, notebook)


def _with_first_lines(code, lines, longer_than=0):
    """Real students' longer functions all differ, so no cache may profit from equal ones."""
    with suppress(SyntaxError):
        tree = ast.parse(code)
        for node in tree.body:
            if isinstance(node, ast.FunctionDef) and len(node.body) > longer_than:
                node.body[:0] = ast.parse(lines).body
        return ast.unparse(tree)
    return code


def _run_all(course, assignment):
    """The solved release with its outputs and figures, as a student would save it."""
    notebook = support.read_notebook(next((course / "release" / assignment).glob("*.ipynb")))
    for cell in support.reference(assignment)["cells"]:
        if (marking := support.marking(cell)).get("solution"):
            support.find_cell(notebook, marking["grade_id"])["source"] = cell["source"]
    path = support.write_notebook(course.parent / "solved.ipynb", notebook)
    support.run(course.parent, "jupyter", "execute", "--inplace", path)
    return support.read_notebook(path)
