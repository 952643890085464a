"""Compare the points that a notebook's text states with those that its cells give."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from nncourse.course.assignment import Master

_LABEL = r"(?:exercise|question|problem|task|part|ex\.?|q)\s*[\dA-Z]\b|(?:exercise|question|q)\s*\d"
_HEADING = re.compile(rf"^ {{0,3}}(?:(#{{1,6}}) +|(?:\*\*|__)(?=(?i:{_LABEL})))(.+)$", re.MULTILINE)
_POINTS = re.compile(
    r"(?:[(\[·,:–—-]|worth)\s*[*_]*(\d+(?:[.,]\d+)?) *(?:points?|pts?|marks?)\b\.?[*_]*"
    r"(?: in total| total)?\s*(?:[)\]]|$)",
    re.IGNORECASE,
)
_SETS_WORK = re.compile(r"\W*(?:exercise|question) *\d", re.IGNORECASE)
_FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
_BOLD = 7  # a bold label ranks below every heading


@dataclass
class _Part:
    level: int
    heading: str
    points: float = 0
    has_work: bool = False


def points_faults(master: Master) -> Iterator[str]:
    for part in _parts(master):
        where = f"{master.name}.ipynb: “{part.heading[:80]}”"
        stated = _POINTS.findall(part.heading)
        if not part.has_work and (stated or _SETS_WORK.match(part.heading)):
            yield f"{where} sets work, but no answer or test follows it."
        elif len(stated) == 1 and not math.isclose(float(stated[0].replace(",", ".")), part.points):
            yield f"{where} states {stated[0]}, but its cells give {part.points:g} points."


def _parts(master: Master) -> list[_Part]:
    """A part reaches from its heading to the next one of the same or a higher level."""
    parts: list[_Part] = []
    open_parts: list[_Part] = []
    for cell in master.cells:
        if cell.cell_type == "markdown":
            for marks, heading in _HEADING.findall(_FENCED.sub("", cell.released)):
                parts.append(part := _Part(len(marks) or _BOLD, heading.strip()))
                open_parts = [*(p for p in open_parts if p.level < part.level), part]
        editable_code = cell.role == "editable" and cell.cell_type == "code"
        for part in open_parts:
            part.points += cell.points or 0
            part.has_work |= cell.points is not None or cell.role == "answer" or editable_code
    return parts
