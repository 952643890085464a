"""Choose the file that holds each of a student's notebooks. Collection and grading both ask."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from nncourse.course.assignment import Assignment, Master
from nncourse.files import EXCHANGE_FILES, Files
from nncourse.notebook import code
from nncourse.notebook.exported import read_export
from nncourse.notebook.saved import Cell, Unreadable, is_shadow, looks_like_notebook, read_cells
from nncourse.repair.boundaries import cut_into_cells
from nncourse.repair.text import lines_of, tidy

_FAMILIAR = 0.3  # the share of the instructor's cells that shows a file to be this notebook
_DOCUMENT = re.compile(
    r"\.(pdf|html?|docx?|odt|rtf|pages|md|tex|txt|py|png|jpe?g|heic|zip|rar|7z|gz)$", re.IGNORECASE
)
_COUNTER = re.compile(r"( ?\(\d{1,3}\)|-Copy\d{1,3}|-\d{1,2})+$")


@dataclass(frozen=True)
class Candidate:
    """A file that holds one of the assignment's notebooks."""

    file: str
    master: Master
    cells: list[Cell]
    exported: bool  # as a Python script
    familiar: bool  # enough of it matches to be sure that it is this notebook
    work: frozenset[str]  # the text of each cell that is not the instructor's
    answers: int  # roughly how many it holds

    def adds_to(self, other: Candidate) -> bool:
        """Whether it holds work that the other lacks."""
        if not (self.exported or other.exported):
            return not self.work <= other.work
        # Exporters rewrite magics and the ends of cells, so only plain lines of code compare.
        texts = [*(c.source for c in other.cells), *(c.released for c in self.master.cells)]
        own = (c.source for c in self.cells if c.cell_type == "code" and not c.as_released)
        new = lines_of("\n".join(own)) - lines_of("\n".join(texts))
        return any(not re.match(r"[#%!]|.*get_ipython", line) for line in new)

    def mentions(self, file: str) -> bool:
        """Whether its code seems to import or open this file."""
        path = PurePosixPath(file)
        name = rf"(import|from|run)\b.{{0,200}}\b{re.escape(path.stem)}\b(?!-)"
        pattern = re.compile(name if path.suffix == ".py" else re.escape(path.name))
        return any(pattern.search(c.source) for c in self.cells if c.cell_type == "code")


@dataclass
class Choice:
    """What is graded of one student's files."""

    chosen: dict[str, Candidate] = field(default_factory=dict)  # by the notebook's name
    passed_over: list[Candidate] = field(default_factory=list)
    damaged: dict[str, str] = field(default_factory=dict)  # a sentence for each file
    foreign: dict[str, str] = field(default_factory=dict)  # the same, for other notebooks
    others: Files = field(default_factory=dict)

    def documents(self) -> list[str]:
        """Files that may hold work for a person to read."""
        named = filter(_DOCUMENT.search, self.others)
        return [name for name in named if not any(c.mentions(name) for c in self.chosen.values())]

    def failure(self) -> str:
        """Why a notebook that was not found needs a person; empty if it was just not handed in."""
        named = self.documents() if self.chosen else list(self.others)
        reasons = [*self.damaged.values(), *self.foreign.values()]
        if named:
            listed = ", ".join(sorted(named)[:5]) + (" and more" if len(named) > 5 else "")
            verb = "was" if len(named) == 1 else "were"
            alone = f"There is no notebook: only {listed} {verb} handed in."
            beside = f"The work may be in {listed}, which cannot be graded."
            reasons.append(beside if reasons or self.chosen else alone)
        return " ".join(reasons) or ("" if self.chosen else "No notebook was handed in.")

    def doubts(self, graded: Candidate) -> list[str]:
        """Reasons to think that the student meant something else to be graded."""
        doubts = [
            f"{rival.file} holds other answers, but {graded.file} was graded."
            for rival in self.passed_over
            if rival.master is graded.master and rival.adds_to(graded)
        ]
        if not graded.familiar:
            doubts.append(f"Little of {graded.file} matches this assignment. Is it the wrong file?")
        for name, content in self.others.items():
            used = original_name(name)
            if self.others.get(used, content) != content and graded.mentions(used):
                doubts.append(f"{name} may be another version of {used}, which was used.")
        return [*doubts, *self.damaged.values()]


def choose(assignment: Assignment, files: Files, latest_first: Sequence[str] = ()) -> Choice:
    """For each notebook, the file with the most answers.

    A tie goes by `latest_first`, then to the expected name, then to the latest copy.
    """
    choice, candidates = Choice(), []
    for name, content in files.items():
        if name in EXCHANGE_FILES or is_shadow(name):
            continue
        if looks_like_notebook(name, content):
            try:
                if found := _recognise(assignment, name, read_cells(content)):
                    candidates.append(found)
                else:
                    choice.foreign[name] = f"{name} does not look like this assignment."
            except Unreadable as reason:
                choice.damaged[name] = f"{name} {reason}."
        elif assignment.files.get(name) != content:
            choice.others[name] = content
    candidates += _exports(assignment, choice.others, candidates)
    recency = {name: -place for place, name in enumerate(latest_first)}

    def rank(found: Candidate) -> tuple[object, ...]:
        notebook = not found.exported
        return (
            bool(found.answers),
            notebook,
            found.answers,
            recency.get(found.file, 0) if notebook else 0,
            PurePosixPath(found.file).name == f"{found.master.name}.ipynb",
            [int(digits) for digits in re.findall(r"\d{1,18}", found.file)],
            (len(found.file), found.file),
        )

    for found in sorted(candidates, key=rank, reverse=True):
        choice.others.pop(found.file, None)
        if choice.chosen.setdefault(found.master.name, found) is not found:
            choice.passed_over.append(found)
    return choice


def original_name(file: str) -> str:
    """Without the counter that a browser or Canvas gives to a second copy: `helpers-1.py`."""
    path = PurePosixPath(file)
    return str(path.parent / (_COUNTER.sub("", path.stem[:255]) + path.suffix))


def _exports(assignment: Assignment, files: Files, notebooks: list[Candidate]) -> list[Candidate]:
    """The scripts that hold a notebook. One that a notebook imports is its helper instead."""
    exports = []
    cells = (cell for master in assignment.notebooks for cell in master.cells)
    known = "\n".join(cell.released for cell in cells if cell.cell_type == "code")
    for name, content in files.items():
        if not name.lower().endswith((".py", ".py.txt")) or name in assignment.files:
            continue
        if any(n.mentions(name) or n.mentions(original_name(name)) for n in notebooks):
            continue
        try:
            found = _recognise(assignment, name, read_export(content, known), exported=True)
        except Unreadable:
            continue
        exports += [found] if found else []
    return exports


def _recognise(
    assignment: Assignment, file: str, cells: list[Cell], exported: bool = False
) -> Candidate | None:
    """Which notebook the cells are, judged by their lines and ids, without parsing any code."""
    text = "\n".join(cell.source for cell in cells)
    lines, functions = lines_of(text), code.function_names(text)
    ids = {cell.grade_id for cell in cells} - {""}

    def likeness(master: Master) -> tuple[float, float]:
        """The shares that the file has of the instructor's own cells, and of the functions set."""
        given = [lines_of(cell.released) for cell in master.cells if cell.role != "answer"]
        seen = [2 * len(own & lines) > len(own) for own in given if own]
        asked = [code.function_names(cell.solution) & cell.names for cell in master.cells]
        defined = [bool(names & functions) for names in asked if names]
        return sum(seen + defined) / (len(seen + defined) or 1), sum(defined) / (len(defined) or 1)

    def share_of_ids(master: Master) -> float:
        own = {cell.grade_id for cell in master.cells} - {""}
        return len(own & ids) / (len(own | ids) or 1)

    def is_named(master: Master) -> bool:
        return PurePosixPath(file).stem == master.name

    master = max(
        assignment.notebooks, key=lambda m: (likeness(m)[0] + share_of_ids(m), is_named(m))
    )
    of_cells, of_functions = likeness(master)
    familiar = of_cells >= _FAMILIAR or of_functions >= 0.5
    familiar |= is_named(master) and share_of_ids(master) == 1
    if not (familiar or of_functions) or (exported and not master.in_python):
        return None
    if exported:
        cells = cut_into_cells(master, cells)
    released = {tidy(cell.released) for cell in master.cells} | {""}
    own = [c for c in cells if not c.as_released and tidy(c.source) not in released]
    work = frozenset(tidy(cell.source) for cell in own)
    answer_ids = {cell.grade_id for cell in master.cells if cell.role == "answer"}
    if ids & answer_ids:
        answers = len({cell.grade_id for cell in own} & answer_ids)
        answers = answers or int(any(cell.cell_type == "code" for cell in own))
    else:
        answers = min(len(work), len(answer_ids))
    return Candidate(file, master, cells, exported, familiar, work, answers)
