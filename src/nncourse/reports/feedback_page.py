"""What one student is shown of one notebook: no hidden test, solution or marking guide."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from markupsafe import Markup

from nncourse.checks.failure import quoted_line
from nncourse.course.assignment import Master, MasterCell
from nncourse.gradebook.marks import StudentMarks
from nncourse.gradebook.questions import Question
from nncourse.gradebook.records import Record
from nncourse.grading.graded_notebook import MARKERS_ONLY, PRIVATE_OUTPUT
from nncourse.notebook import markup
from nncourse.notebook.code import syntax_error
from nncourse.notebook.outputs import Output, Outputs, as_text, first_error
from nncourse.reports.diagnosis import Diagnosis

_PLAIN_ASSERT = re.compile(r"^\s*assert", re.MULTILINE)


@dataclass
class _Stored:
    """A cell of the graded notebook."""

    original: MasterCell | None  # None for one without a grade id
    is_code: bool
    source: str
    attachments: dict[str, object]
    outputs: list[Output]
    is_illustration: bool


@dataclass
class Shown:
    is_code: bool
    body: Markup
    outputs: list[Markup] = field(default_factory=list)


@dataclass
class Reason:
    diagnosis: Diagnosis
    test: Markup = field(default_factory=Markup)  # the visible asserts of a plain test


@dataclass
class Part:
    """An exercise or question, with all its tests."""

    title: str
    points: float = 0
    score: float = 0
    awaiting: bool = False
    is_share: bool = False  # of one total, so its score says nothing about it
    reasons: list[Reason] = field(default_factory=list)
    comments: list[Markup] = field(default_factory=list)
    answer: Shown | None = None

    @property
    def lost(self) -> bool:
        return not (self.awaiting or self.is_share) and self.score < self.points


@dataclass
class Page:
    title: str
    marks: StudentMarks
    record: Record
    parts: list[Part]
    notebook: list[Shown]

    @property
    def score(self) -> float:
        return sum(v for (notebook, _), v in self.marks.scores.items() if notebook == self.title)


def feedback_page(
    master: Master, questions: dict[str, Question], graded: Path, marks: StudentMarks
) -> Page:
    record = marks.records.get(master.name, Record())
    stored = _read(master, graded) if graded.exists() and not record.failure else []
    answers = {c.original.grade_id: c for c in stored if c.original and c.original.role == "answer"}
    # A comment on an earlier answer or question stays with the marker until it is confirmed.
    unconfirmed = {
        answer
        for notebook, cell in marks.to_confirm
        if notebook == master.name and cell in questions
        for answer in questions[cell].answers
    }
    exercises = defaultdict(list)
    for cell in master.cells:
        if cell.role == "answer" or cell.points is not None:
            exercises[cell.exercise].append(cell)
    parts = []
    for name, cells in exercises.items():
        part = _part(master.name, cells, answers.get(name), marks)
        if name not in unconfirmed and (comment := marks.comments.get((master.name, name))):
            part.comments.append(markup.prose(comment))
        if name in record.unanswered and not part.reasons and part.lost:
            part.reasons.append(Reason(Diagnosis("No answer was given.")))
        if part.points or part.score or part.comments:
            parts.append(part)
    _tell_apart(parts)
    notebook = [shown for cell in stored if (shown := _in_notebook(cell))]
    return Page(master.name, marks, record, parts, notebook)


def _read(master: Master, graded: Path) -> list[_Stored]:
    originals = {cell.grade_id: cell for cell in master.cells if cell.grade_id}
    found = []
    for cell in json.loads(graded.read_bytes())["cells"]:
        marking, tags = cell["metadata"].get("nbgrader", {}), cell["metadata"].get("tags", ())
        original = originals.get(marking.get("grade_id"))
        dropped_since = original is None and (marking.get("grade") or marking.get("task"))
        if dropped_since or MARKERS_ONLY in tags:
            continue
        # Of the instructor's cells, only the text that was released is ever shown.
        source = as_text(cell["source"])
        if original and original.role != "answer":
            source = original.released
        is_code = cell["cell_type"] == "code"
        outputs = [] if PRIVATE_OUTPUT in tags else Outputs(cell.get("outputs")).kept
        attachments = cell.get("attachments", {})
        found.append(
            _Stored(original, is_code, source, attachments, outputs, "illustration" in tags)
        )
    return found


def _part(
    notebook: str, cells: list[MasterCell], answer: _Stored | None, marks: StudentMarks
) -> Part:
    part = Part(cells[0].title or cells[0].grade_id)
    for cell in (cell for cell in cells if cell.points is not None):
        key, points = (notebook, cell.grade_id), cell.points or 0
        score, mark = marks.scores.get(key, 0), marks.mark(key)
        part.points += points
        part.score += score
        if key in marks.awaiting or key not in marks.scores:
            part.awaiting = True
        elif key in marks.shares:
            part.is_share = True
        elif cell.role == "test" and mark and mark.mistake and score < points:
            reason = Reason(Diagnosis.of(mark, cell))
            if _PLAIN_ASSERT.search(cell.released):
                reason.test = markup.code(cell.released)
            if reason not in part.reasons:
                part.reasons.append(reason)
    if answer:
        at_fault = _explain(part, answer) if answer.is_code and part.reasons else frozenset()
        part.answer = _shown(answer, at_fault)
    return part


def _explain(part: Part, answer: _Stored) -> frozenset[int]:
    """An error in the answer's own cell comes before what the tests say. Returns lines at fault."""
    if error := syntax_error(answer.source):
        advice = f"Line {error.lineno} has a syntax error, so none of this cell ran."
        part.reasons = [Reason(Diagnosis(advice, error.msg))]
        return frozenset({error.lineno or 0})
    raised = first_error(answer.outputs)
    if raised and raised["ename"] not in ("NotImplementedError", "CheckFailed"):
        evidence = f"{raised['ename']}: {raised['evalue'][:500]}"
        part.reasons.insert(0, Reason(Diagnosis("Your cell stopped with an error.", evidence)))
    told = "".join(f"{r.diagnosis.advice}\n{r.diagnosis.evidence}\n" for r in part.reasons)
    lines = enumerate(answer.source.split("\n"), 1)
    return frozenset(n for n, line in lines if line.strip() and quoted_line(line) + "\n" in told)


def _tell_apart(parts: list[Part]) -> None:
    """Number the parts that stand under one heading."""
    namesakes = defaultdict(list)
    for part in parts:
        namesakes[part.title].append(part)
    for group in namesakes.values():
        for number, part in enumerate(group if group[1:] else [], 1):
            part.title += f" (part {number})"


def _shown(cell: _Stored, at_fault: frozenset[int] = frozenset()) -> Shown:
    if cell.is_code:
        return Shown(True, markup.code(cell.source, at_fault))
    return Shown(False, markup.prose(cell.source, cell.attachments))


def _in_notebook(cell: _Stored) -> Shown | None:
    if cell.original and cell.original.role == "test":
        return None
    if cell.is_illustration:
        # Its text is from the student's own last run, and could contradict the marks.
        pictures = list(filter(None, map(markup.picture, cell.outputs)))
        return Shown(False, Markup(), pictures) if pictures else None
    return replace(_shown(cell), outputs=list(map(markup.output, cell.outputs)))
