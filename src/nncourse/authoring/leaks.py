"""Look for solutions, hidden tests and marking guides in what students would receive."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from nncourse.course.assignment import Assignment, MasterCell
from nncourse.files import Files

# Looser than nbgrader's own markers: a region whose marker is mistyped is not removed.
_MARKER = re.compile(
    r"(?:#|==) *(?:BEGIN|END)[ _-]*(?:SOLUTION|HIDDEN[ _-]*TEST|MARK SCHEME)|\*\*Marking guide",
    re.IGNORECASE,
)
_DISTINCTIVE = 25  # characters, without spaces; shorter code is the same by chance


def certain_leaks(files: Files) -> Iterator[str]:
    for name, content in files.items():
        if marker := _MARKER.search(_text_of(content)):
            yield f"{name} holds a solution, hidden test or marking guide: it says {marker[0]!r}."


def likely_leaks(assignment: Assignment, files: Files) -> Iterator[str]:
    """Secret text that stands again without its markers, which an author may have meant."""
    cells = {c.grade_id or c.title: c for master in assignment.notebooks for c in master.cells}
    public = _squeezed("".join(c.released for m in assignment.notebooks for c in m.cells))
    for name, content in files.items():
        text = _squeezed(_text_of(content))
        for cell_name, cell in cells.items():
            lines = secret_lines(cell)
            whole = "".join(lines)
            telling = [line for line in lines if len(line) > _DISTINCTIVE and line not in public]
            if cell.role == "answer" and len(whole) > 2 * _DISTINCTIVE and whole in text:
                yield f"{name} holds the whole solution of `{cell_name}`."
            elif cell.role == "test" and name.endswith(".ipynb"):
                continue  # its visible checks repeat the public functions of hidden tests
            elif any(line in text for line in telling):
                yield f"{name} holds a line from the hidden part of `{cell_name}`."


def secret_lines(cell: MasterCell) -> list[str]:
    """The lines that the release leaves out, without spaces, comments or imports."""
    released = set(map(_squeezed, cell.released.splitlines()))
    plain = ("#", "import ", "from ") if cell.cell_type == "code" else ("###", "===")
    lines = (line for line in cell.solution.splitlines() if not line.lstrip().startswith(plain))
    return [line for line in map(_squeezed, lines) if line and line not in released]


def _text_of(content: bytes) -> str:
    """Of a notebook or other JSON, its strings without their escapes."""
    with suppress(ValueError, RecursionError):
        return "".join(_strings(json.loads(content)))
    return content.decode(errors="replace")


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _squeezed(text: str) -> str:
    return "".join(text.split())
