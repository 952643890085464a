"""Each student's page of marks, diagnoses and comments, without hidden tests or marking guides."""

import fnmatch
import html
import json
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import nh3
from latex2mathml.converter import convert as latex_to_mathml
from markupsafe import Markup
from nbconvert.filters import strip_ansi
from nbgrader import api
from nbgrader.converters import GenerateFeedback
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer
from sqlalchemy import select

from nncourse.checks.failure import SYMPTOMS
from nncourse.course.assignment import Assignment, Master, MasterCell
from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.course.submitted import EXCHANGE_FILES
from nncourse.files import write_whole
from nncourse.gradebook.marks import StudentMarks, read_marks
from nncourse.gradebook.records import Record
from nncourse.grading.adapter import Adapter
from nncourse.grading.graded_notebook import MARKERS_ONLY
from nncourse.grading.plain_tests import mark_test
from nncourse.notebook.outputs import Outputs, as_text
from nncourse.notebook.sanitise import inert_output, markdown_to_html
from nncourse.reports.pages import template

_MATHS = re.compile(r"<(pre|code)\b.*?</\1>|<[^>]*>|\$\$([^$<]+)\$\$|\$([^$<]+)\$", re.DOTALL)
_MATHML_TAGS = """math mfrac mi mn mo mover mroot mrow mspace msqrt mstyle msub msubsup msup mtable
    mtd mtext mtr munder munderover"""
_mathml_cleaner = nh3.Cleaner(
    tags=set(_MATHML_TAGS.split()),
    attributes={"*": {"display", "mathvariant", "stretchy", "width", "columnalign", "accent"}},
)
_lexer, _formatter = PythonLexer(), HtmlFormatter(nowrap=True)


class FeedbackAdapter(Adapter):
    def convert(self, course: Course, assignment: str, converter: Any) -> list[str]:
        directory = course.directory
        source = load_assignment(course, assignment)
        write_feedback(course, source, directory.student_id, directory.notebook_id, converter)
        return []


def write_feedback(
    course: Course,
    assignment: Assignment,
    students: str = "*",
    notebooks: str = "*",
    options: GenerateFeedback | None = None,
) -> None:
    """Always rewrites the pages, since marks and comments change without any file changing."""
    options = options or GenerateFeedback(coursedir=course.directory, config=course.config)
    mode = int(str(options.permissions), 8)
    everyone, comments = (
        read_marks(course, assignment, students),
        _comments(course, assignment.name),
    )
    page_template, colours = template("feedback.html.j2"), _formatter.get_style_defs()
    excluded = course.directory.student_id_exclude.split(",")
    graded = course.graded_students(assignment.name, students)
    chosen = [student for student in graded if student in everyone and student not in excluded]
    for student in chosen:
        graded_in = course.autograded(student, assignment.name)
        folder = course.feedback(student, assignment.name)
        for master in assignment.notebooks:
            if fnmatch.fnmatch(master.name, notebooks):
                page = _page(master, graded_in, everyone[student], comments)
                markup = page_template.render(page, colours=colours)
                write_whole(folder / f"{master.name}.html", markup.encode(errors="replace"), mode)
        for name in EXCHANGE_FILES:
            if (graded_in / name).is_file():
                write_whole(folder / name, (graded_in / name).read_bytes(), mode)
        if course.directory.groupshared:
            options.set_permissions(assignment.name, student)
    course.log.info("%s: wrote feedback for %d.", assignment.name, len(chosen))


def _comments(course: Course, assignment: str) -> dict[tuple[str, str], str]:
    """By (formgrader's id of the notebook, grade id)."""
    query = (
        select(api.Comment.notebook_id, api.BaseCell.name, api.Comment.comment)
        .join(api.BaseCell, api.BaseCell.id == api.Comment.cell_id)
        .join(api.Notebook)
        .join(api.Assignment)
        .where(api.Assignment.name == assignment, api.Comment.comment.is_not(None))
    )
    with course.gradebook() as gradebook:
        return {(sheet, cell): text for sheet, cell, text in gradebook.db.execute(query)}


def _page(
    master: Master, graded_in: Path, result: StudentMarks, comments: dict[tuple[str, str], str]
) -> dict[str, Any]:
    standing = result
    record = standing.records.get(master.name, Record())
    path = graded_in / f"{master.name}.ipynb"
    stored = json.loads(path.read_bytes())["cells"] if path.exists() and not record.failure else []
    originals = {cell.grade_id: cell for cell in master.cells if cell.grade_id}
    sheet = standing.formgrader_ids.get(master.name, "")
    cells = []
    for cell in stored:
        marking = cell["metadata"].get("nbgrader", {})
        original = originals.get(marking.get("grade_id"))
        dropped_since = original is None and (marking.get("grade") or marking.get("task"))
        if dropped_since or MARKERS_ONLY in cell["metadata"].get("tags", ()):
            continue
        shown = _show_cell(cell, original)
        if original:
            key = master.name, original.grade_id
            shown["comment"] = _prose(comments.get((sheet, original.grade_id), ""))
            if original.points is not None:
                shown["score"] = None if key in standing.awaiting else standing.scores.get(key)
        cells.append(shown)
    return {
        "title": master.name,
        "standing": standing,
        "held": result.not_final,
        "score": sum(v for (notebook, _), v in standing.scores.items() if notebook == master.name),
        "most": sum(cell.points or 0 for cell in master.cells),
        "notes": record.notes(),
        "failed": bool(record.failure),
        "cells": cells,
    }


def _show_cell(cell: dict[str, Any], original: MasterCell | None) -> dict[str, Any]:
    """Of the instructor's cells, only the text that was released is ever shown."""
    source = as_text(cell["source"])
    if original and original.role != "answer":
        source = original.released
    shown: dict[str, Any] = {"original": original, "outputs": [], "comment": ""}
    if cell["cell_type"] != "code":
        attachments = cell.get("attachments")
        shown["prose"] = (
            _typeset(markdown_to_html(source, attachments)) if attachments else _prose(source)
        )
        return shown
    shown["code"] = _highlighted(source)
    outputs = Outputs(cell.get("outputs")).kept
    if original and original.role == "test":
        # What a test printed, and its traceback, could quote the hidden part.
        mark = mark_test(original, outputs, private=False, confined=False)
        shown["diagnosis"] = strip_ansi(mark.message)
        shown["mistake"] = "" if mark.mistake in SYMPTOMS else mark.mistake
    else:
        shown["outputs"] = [_show_output(inert_output(output)) for output in outputs]
    return shown


def _show_output(output: dict[str, Any]) -> Markup:
    data = output.get("data", {})
    if "text/html" in data:
        return Markup(data["text/html"])
    for kind in "image/png", "image/jpeg":
        if kind in data:
            image = '<img alt="A figure drawn by this cell" src="data:{};base64,{}">'
            return Markup(image).format(kind, data[kind])
    text = data.get("text/plain") or output.get("text") or "\n".join(output.get("traceback", []))
    return Markup("<pre>{}</pre>").format(strip_ansi(text))


# Most cells are the same for the whole class.
@lru_cache(maxsize=512)
def _highlighted(source: str) -> Markup:
    if len(source) > 50_000:
        return Markup.escape(source)
    return Markup(highlight(source, _lexer, _formatter))


@lru_cache(maxsize=512)
def _prose(source: str) -> Markup:
    return _typeset(markdown_to_html(source, {}))


def _typeset(markup: str) -> Markup:
    """Turn TeX into MathML, so that the page needs no script."""

    def replace(found: re.Match[str]) -> str:
        if not (tex := found[2] or found[3]) or len(tex) > 5000:
            return found[0]
        try:
            mathml = latex_to_mathml(html.unescape(tex), display="block" if found[2] else "inline")
        except Exception:  # the converter has no common base class for bad TeX
            return found[0]
        return _mathml_cleaner.clean(mathml)

    return Markup(_MATHS.sub(replace, markup))
