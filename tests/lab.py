"""An ordinary nbgrader assignment with plain asserts: three exercises worth 2, 3 and 5 points."""

import copy

from tests import support
from tests.support import new_cell

ANSWERS = {
    "double": "def double(x):\n    twice = 2 * x\n    return twice",
    "root": "def root(x):\n    value = math.sqrt(\n        x\n    )\n    return value",
    "total": "def total(items):\n    n = 0\n    for i in items:\n        n += i\n    return n",
}
TESTS = {
    "double": (2, "assert double(2) == 4", "assert double(-31337) == -62674"),
    "root": (3, "assert root(9) == 3", "assert math.isclose(root(2), 1.41421356237)"),
    "total": (5, "assert total([1, 2]) == 3", "assert total([]) == 0"),
}


def source():
    cells = [
        new_cell("# A lab on three small functions", "markdown"),
        new_cell("import math", grade_id="imports", locked=True),
    ]
    for name, answer in ANSWERS.items():
        head, _, body = answer.partition("\n")
        points, visible, hidden = TESTS[name]
        solution = f"{head}\n    ### BEGIN SOLUTION\n{body}\n    ### END SOLUTION"
        test = f"{visible}\n### BEGIN HIDDEN TESTS\n{hidden}\n### END HIDDEN TESTS"
        cells += [
            new_cell(f"Write the function `{name}` in the next cell.", "markdown"),
            new_cell(solution, grade_id=name, solution=True),
            new_cell(test, grade_id=f"test-{name}", grade=True, locked=True, points=points),
        ]
    for number, cell in enumerate(cells):
        cell["id"] = f"cell-{number}"
    kernel = {"name": "python3", "language": "python", "display_name": "Python 3"}
    return {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5}


def make_course(path, notebook=None):
    support.make_course(path)
    support.write_notebook(path / "source/lab/lab.ipynb", notebook or source())
    return path


def solved(**other_answers):
    notebook = support.without_hidden_tests(source())
    for name, answer in (ANSWERS | other_answers).items():
        notebook = support.with_answer(notebook, name, answer)
    return notebook


def unsolved():
    heads = {name: answer.partition("\n")[0] for name, answer in ANSWERS.items()}
    stub = "\n    # YOUR CODE HERE\n    raise NotImplementedError()"
    return solved(**{name: head + stub for name, head in heads.items()})


def position(notebook, cell_id):
    return notebook["cells"].index(support.find_cell(notebook, cell_id))


def inserted(notebook, after, cell):
    notebook = copy.deepcopy(notebook)
    cell = new_cell(cell) if isinstance(cell, str) else cell
    notebook["cells"].insert(position(notebook, after) + 1, cell)
    return notebook


def removed(notebook, cell_id):
    notebook = copy.deepcopy(notebook)
    del notebook["cells"][position(notebook, cell_id)]
    return notebook


def anonymous(notebook):
    """As saved by an editor that keeps no metadata and no cell ids."""
    cells = [new_cell(cell["source"], cell["cell_type"]) for cell in notebook["cells"]]
    return {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
