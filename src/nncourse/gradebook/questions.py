"""What the instructor asks in each cell that carries points."""

import re
from dataclasses import dataclass

from nncourse.course.assignment import Master
from nncourse.files import digest
from nncourse.gradebook.rubric import Rubric, without_items

_SUBHEADING = re.compile(r"^#{2,6} ", re.MULTILINE)


@dataclass(frozen=True)
class Question:
    points: float
    texts: tuple[str, ...]  # its wording, and its test or marking guide
    digest: str
    counts: bool  # False for a test worth nothing, which need not wait for a person
    answers: tuple[str, ...]  # the cells that it marks; a marker's comments are on these
    wording: str
    rubric: str  # a digest of its guide's items, which `digest` leaves out; empty without any


def questions(master: Master) -> dict[str, Question]:
    """By grade id. A question's wording is the prose above its answer, and its heading's cell."""
    found = {}
    heading: list[str] = []
    prose: list[str] = []
    wording: list[str] = []
    answers: list[str] = []
    tested = False
    for cell in master.cells:
        if cell.role in ("answer", "task"):
            wording, prose = heading + prose if prose or not wording else wording, []
        elif cell.cell_type == "markdown":
            if starts := [match.start() for match in _SUBHEADING.finditer(cell.source)]:
                heading, prose = [cell.source[starts[-1] :]], [""]
            else:
                prose.append(cell.source)
        if cell.role == "answer" and not cell.manual:
            answers, tested = [*([] if tested else answers), cell.grade_id], False
        if cell.points is None:
            continue
        tested |= cell.role == "test"
        own = cell.source if cell.role != "answer" else cell.solution if cell.guide else ""
        texts = tuple(filter(None, [*wording, own]))
        # A mark that is made of items follows them, so a change to those is kept apart.
        items = Rubric.of(cell).items
        summed = digest(
            str(cell.points),
            *filter(None, [*wording, without_items(own) if items else own]),
            without_items(cell.solution) if items else cell.solution if cell.manual else "",
            without_items(cell.guide),
        )
        rubric = digest(*(item.line() for item in items)) if items else ""
        marked = (cell.grade_id,) if cell.manual else tuple(answers)
        counts = cell.manual or cell.points > 0
        asked = "\n\n".join(filter(None, wording))
        found[cell.grade_id] = Question(cell.points, texts, summed, counts, marked, asked, rubric)
    return found
