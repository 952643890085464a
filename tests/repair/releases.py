"""Sources, and the notebooks that nbgrader would release from them."""

import copy
import json

import nbformat
from nbgrader.preprocessors import ComputeChecksums

from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.repair.rebuild import find_and_repair
from tests import lab
from tests.support import new_cell


def answer(name, solution, given="", **marking):
    indent = "    " if given.endswith(":") else ""
    text = f"{given}\n{indent}### BEGIN SOLUTION\n{indent}{solution}\n{indent}### END SOLUTION"
    return new_cell(text.strip(), grade_id=name, solution=True, **marking)


def check(name, source, points=1):
    return new_cell(source, grade_id=name, grade=True, locked=True, points=points)


def question(name):
    return new_cell("Because.", "markdown", grade_id=name, grade=True, solution=True, points=1)


def notebook_of(cells):
    """Without cell ids, like the notebooks of older courses."""
    return lab.source() | {"cells": copy.deepcopy(cells), "nbformat_minor": 4}


def load(folder, source):
    return load_assignment(Course.load(lab.make_course(folder, source)), "lab")


def release(assignment, **answers):
    """The released notebook with these answers in it."""
    notebook = json.loads(assignment.notebooks[0].answered({}))
    notebook = nbformat.from_dict(notebook | {"metadata": {}, "nbformat": 4, "nbformat_minor": 5})
    for cell in notebook.cells:
        ComputeChecksums().preprocess_cell(cell, {}, 0)
        cell.source = answers.get(cell.metadata.get("nbgrader", {}).get("grade_id"), cell.source)
        if cell.cell_type == "code":
            cell |= {"outputs": [], "execution_count": None}
    return json.loads(json.dumps(notebook))


def repair(assignment, notebook, name=None):
    content = notebook if isinstance(notebook, bytes) else json.dumps(notebook).encode()
    name = name or f"{assignment.notebooks[0].name}.ipynb"
    (result,) = find_and_repair(assignment, {name: content}).values()
    return result


def answers_in(repaired):
    cells = [cell for cell in repaired.cells if cell.role == "answer" and cell.by_student]
    return {cell.master.grade_id: cell.source for cell in cells}


def code_of(repaired):
    return [cell.source for cell in repaired.cells if cell.cell_type == "code"]
