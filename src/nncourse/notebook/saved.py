"""Read a student's notebook, trusting nothing about its form."""

import json
from dataclasses import dataclass, field
from typing import Any

from nncourse.notebook.outputs import as_text

MOST_CELLS = 2000
_LONGEST_CELL = 1_000_000


class Unreadable(Exception):
    """Completes the sentence "The file …"."""


@dataclass(eq=False)
class Cell:
    """A cell of the student's. Its ids only hint at which of the instructor's it once was."""

    cell_type: str
    source: str
    grade_id: str = ""
    cell_id: str = ""
    outputs: Any = None
    attachments: dict[str, Any] = field(default_factory=dict)


def looks_like_notebook(name: str, content: bytes) -> bool:
    """Browsers and mail programs add `.txt` or `.json`, or drop the ending."""
    *folders, file = name.lower().split("/")
    if file.startswith("._") or "__macosx" in folders:
        return False
    return ".ipynb" in file or (content[:100].lstrip()[:1] == b"{" and b'"cell_type"' in content)


def read_cells(content: bytes) -> list[Cell]:
    if not content.strip():
        raise Unreadable("is empty")
    try:
        notebook = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"is not a notebook, or was cut short ({error})") from None
    match notebook:
        case {"cells": list(cells)} | {"worksheets": [{"cells": list(cells)}, *_]}:
            if len(cells) > MOST_CELLS:
                raise Unreadable(f"has more than {MOST_CELLS} cells")
            return [_read_cell(cell) for cell in cells if isinstance(cell, dict)]
    raise Unreadable("is not a notebook: it has no cells")


def _read_cell(stored: dict[str, Any]) -> Cell:
    source = as_text(stored.get("source", stored.get("input")))
    if len(source) > _LONGEST_CELL:
        raise Unreadable(f"has a cell of more than {_LONGEST_CELL:,} characters")
    source = source.replace("\r\n", "\n")
    kind = stored.get("cell_type")
    cell = Cell(kind if kind in ("code", "markdown") else "raw", source)
    cell.cell_id, cell.outputs = as_text(stored.get("id")), stored.get("outputs")
    match stored:
        case {"metadata": {"nbgrader": {"grade_id": str(grade_id)}}}:
            cell.grade_id = grade_id
    if isinstance(attachments := stored.get("attachments"), dict):
        cell.attachments = attachments
    return cell
