"""A small class with a written question."""

from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.gradebook.marks import read_marks
from tests import lab, support
from tests.support import new_cell

WHY = "lab/why"
GUIDE = """It multiplies by $2$.

**Marking guide.** Be kind.

- (-1) Names no factor. Feedback: Say by how much.
- (-0.5) Gives only an example. Feedback: An example is no reason."""
DOT = "R0lGODlhAQABAAAAACw="
ANSWERS = {
    "ada": "It doubles.",
    "bob": "It  doubles.\n",
    "cy": 'x<y and y>z, so $2x$ <img src=x onerror="window.ran=1"> ![](attachment:a.gif)',
    "dee": "=2+2 is an example",
}


def with_question(notebook, answer):
    shown = new_cell("print('twice 4 is', double(4))") | {"id": "shown"}
    asked = new_cell("### Question 4\nWhy does it double?", "markdown") | {"id": "asked"}
    why = new_cell(answer, "markdown", grade_id="why", grade=True, solution=True, points=2)
    if "attachment" in answer:
        why["attachments"] = {"a.gif": {"image/gif": DOT}}
    return notebook | {"cells": [*notebook["cells"], shown, asked, why | {"id": "why"}]}


def set_guide(root, guide):
    support.write_notebook(root / "source/lab/lab.ipynb", with_question(lab.source(), guide))


def hand_in(root, student, answer, notebook=None):
    support.submit(root, student, "lab", with_question(notebook or lab.solved(), answer))


def make_class(root):
    """Also `eve`, who hands in a PDF, and `fay`, who hands in the blank copy."""
    lab.make_course(root)
    set_guide(root, GUIDE)
    for student, answer in ANSWERS.items():
        hand_in(root, student, answer)
    support.submit(root, "eve", "lab", "a scan", "eve-adams.pdf")
    hand_in(root, "fay", "YOUR ANSWER HERE", lab.unsolved())
    support.grade(root, "lab")
    return root


def marks(root):
    course = Course.load(root)
    return read_marks(course, load_assignment(course, "lab"))


def final(root):
    return {student: m.score for student, m in marks(root).items() if not m.not_final}


def stored(root, student):
    """The written answer's score and comment, as formgrader reads them."""
    with Course.load(root).gradebook() as gradebook:
        place = "why", "lab", "lab", student
        comment = gradebook.find_comment(*place).manual_comment
        return gradebook.find_grade(*place).manual_score, comment


def in_formgrader(root, student, score=None, comment=None):
    with Course.load(root).gradebook() as gradebook:
        place = "why", "lab", "lab", student
        if score is not None:
            grade = gradebook.find_grade(*place)
            grade.manual_score, grade.needs_manual_grade = score, False
        if comment is not None:
            gradebook.find_comment(*place).manual_comment = comment
        gradebook.db.commit()
