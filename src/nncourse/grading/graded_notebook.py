"""Write the notebook that goes to autograded/, for formgrader and for feedback."""

import html
import json
from typing import Any

from nncourse.course.assignment import Master
from nncourse.gradebook.records import Record
from nncourse.notebook.outputs import CUT, stream_output
from nncourse.notebook.sanitise import as_markdown, inert_html, inert_markdown, inert_output
from nncourse.repair.placed import Placed

MARKERS_ONLY = "nncourse-markers-only"  # a cell tag; feedback leaves such cells out
PRIVATE_OUTPUT = "nncourse-private-output"  # a cell tag; its output could repeat a hidden test
_MOST_OUTPUT = 16_000_000


def write_notebook(
    master: Master, cells: list[Placed], record: Record, private: set[Placed]
) -> bytes:
    stored: list[dict[str, Any]] = []
    if notes := record.notes():
        stored.append(_listed("Notes from the grader", notes))
    room = _MOST_OUTPUT
    for cell in cells:
        entry = _store(cell)
        if cell.cell_type == "code":
            room -= sum(len(text) for o in cell.outputs for text in o.get("data", {}).values())
            room -= sum(len(output.get("text", "")) for output in cell.outputs)
            fits = room >= 0 or cell.role == "test" or not cell.outputs
            outputs = [inert_output(o) for o in cell.outputs] if fits else [stream_output(CUT)]
            entry |= {"outputs": outputs, "execution_count": None}
        if cell in private:
            tags = [*entry["metadata"].get("tags", []), PRIVATE_OUTPUT]
            entry["metadata"] = entry["metadata"] | {"tags": tags}
        stored.append(entry)
        if cell.master and cell.master.guide:
            stored.append(_for_markers(f"**For markers: model answer.** {cell.master.guide}"))

    ids = {cell.cell_id for cell in master.cells}
    for number, entry in enumerate(stored):
        if not entry.get("id"):
            entry["id"] = next(n for n in (f"added-{number}", f"added-{number}x") if n not in ids)
    notebook = {"cells": stored, "metadata": master.metadata, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(notebook).encode()


def with_questions(notebook: bytes, questions: list[str]) -> bytes:
    """The graded notebook, opening with what its marker is asked to decide."""
    stored = json.loads(notebook)
    stored["cells"].insert(0, _listed("Please confirm", questions) | {"id": "nncourse-confirm"})
    return json.dumps(stored).encode()


def _listed(title: str, notes: list[str]) -> dict[str, Any]:
    items = "".join(f"<li>{html.escape(note)}</li>" for note in notes)
    return _for_markers(as_markdown(inert_html(f"<b>{title}</b><ul>{items}</ul>")))


def _store(cell: Placed) -> dict[str, Any]:
    """Metadata is only ever the instructor's."""
    entry: dict[str, Any] = {"cell_type": cell.cell_type, "source": cell.source, "metadata": {}}
    if cell.master:
        entry |= {"id": cell.master.cell_id, "metadata": cell.master.metadata}
    if not cell.by_student:
        return entry | {"attachments": cell.attachments} if cell.attachments else entry
    if cell.cell_type == "markdown":
        entry["source"] = inert_markdown(cell.source, cell.attachments)
    elif cell.cell_type == "raw":  # pages would take it for HTML
        text = inert_html(f"<pre>{html.escape(cell.source)}</pre>")
        entry |= {"cell_type": "markdown", "source": as_markdown(text)}
    return entry


def _for_markers(text: str) -> dict[str, Any]:
    return {"cell_type": "markdown", "source": text, "metadata": {"tags": [MARKERS_ONLY]}}
