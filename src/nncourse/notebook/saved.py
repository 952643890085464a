"""Read a student's notebook, trusting nothing about its form."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from typing import Any

from nncourse.notebook.outputs import as_text

MOST_CELLS = 2000
_LONGEST_CELL = 1_000_000
# These lines head the parts of a set-up cell that the release and the handout generate.
SET_UP_TITLE = "# @title Set-up: run this cell first. You need not read it."
VISIBLE_CHECKS = "# The visible checks"
_GENERATED = re.compile(
    rf"^{re.escape(SET_UP_TITLE)}(?:\n|\Z)(?:def _unpack\((?s:.*?)(?:^del _unpack$\n?|\Z))?"
    rf"|\n{{0,2}}^{VISIBLE_CHECKS}.*(?=\n@checks\.|\s*\Z)"
    r"(?:\n(?:(?:[ \t]|@checks\.|def _\(|checks\.written\().*)?$)*+",
    re.MULTILINE,
)
_NOTEBOOK_NAME = re.compile(r"\.ipynb(\.txt|\.json)?$")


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
    as_released: bool = False  # by its own checksum, which may be that of an earlier release
    is_answer: bool = False  # by its own metadata


def looks_like_notebook(name: str, content: bytes) -> bool:
    """Browsers and mail programs add `.txt` or `.json`, or drop the ending."""
    if is_shadow(name):
        return False
    if _NOTEBOOK_NAME.search(name.lower()):
        return True
    return decode(content[:400]).lstrip().startswith("{") and '"cell_type"' in decode(content)


def is_shadow(name: str) -> bool:
    """macOS stores a file's attributes in a second file, under nearly the same name."""
    *folders, file = name.lower().split("/")
    return file.startswith("._") or "__macosx" in folders


def decode(content: bytes) -> str:
    return content.decode(json.detect_encoding(content), errors="replace")


def read_cells(content: bytes) -> list[Cell]:
    if not content.strip():
        raise Unreadable("is empty")
    try:
        notebook = json.loads(decode(content))
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"is not a notebook, or was cut short ({error})") from None
    match notebook:
        case {"cells": list(cells)} | {"worksheets": [{"cells": list(cells)}, *_]}:
            return cells_from(cells)
    raise Unreadable("is not a notebook: it has no cells")


def cells_from(stored: list[Any]) -> list[Cell]:
    if len(stored) > MOST_CELLS:
        raise Unreadable(f"has more than {MOST_CELLS} cells")
    return [_read_cell(cell) for cell in stored if isinstance(cell, dict)]


def _read_cell(stored: dict[str, Any]) -> Cell:
    source = as_text(stored.get("source", stored.get("input")))
    source = source.replace("\r\n", "\n")
    kind = stored.get("cell_type")
    cell = Cell(kind if kind in ("code", "markdown") else "raw", source)
    cell.cell_id, cell.outputs = as_text(stored.get("id")), stored.get("outputs")
    match stored:
        case {"metadata": {"nbgrader": {"grade_id": str(grade_id)} as marking}}:
            cell.grade_id = as_text(grade_id)
            cell.as_released = _has_checksum(cell, marking)
            cell.is_answer = marking.get("solution") is True
    if cell.cell_type == "code":
        cell.source = _GENERATED.sub("", source)
    if len(cell.source) > _LONGEST_CELL:
        raise Unreadable(f"has a cell of more than {_LONGEST_CELL:,} characters")
    if isinstance(attachments := stored.get("attachments"), dict):
        cell.attachments = attachments
    return cell


def _has_checksum(cell: Cell, marking: dict[str, Any]) -> bool:
    """By nbgrader's recipe. Importing nbgrader for it would double a worker's time to start."""
    graded, answer = marking.get("grade", False), marking.get("solution", False)
    locked = not answer and (graded or marking.get("locked", False))
    try:
        points = float(marking["points"]) if graded else ""
        text = f"{cell.source}{cell.cell_type}{graded}{answer}{locked}{cell.grade_id}{points}"
        return marking["checksum"] == hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()
    except KeyError, TypeError, ValueError, OverflowError, RecursionError:
        return False
