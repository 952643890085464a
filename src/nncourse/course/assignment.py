"""An assignment as the grader sees it: the instructor's cells, and what each is worth."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from nncourse.files import Files

CellKey = tuple[str, str]  # (notebook, grade id)
Role = Literal["editable", "locked", "answer", "test", "task"]


@dataclass(frozen=True)
class MasterCell:
    """One of the instructor's cells."""

    role: Role
    cell_type: str
    cell_id: str
    grade_id: str
    source: str  # with hidden tests; for an answer, the stub
    released: str  # as students received it
    solution: str  # as the instructor wrote it
    points: float | None
    metadata: dict[str, Any]
    attachments: dict[str, Any]
    names: frozenset[str]
    guide: str  # the model answer of a written question
    exercise: str  # the id of the answer that this cell is, or tests
    section: str  # the nearest `##` heading above it
    title: str  # the nearest heading of any level, without its points

    @property
    def is_illustration(self) -> bool:
        return "illustration" in self.metadata.get("tags", ())

    @property
    def manual(self) -> bool:
        return self.points is not None and self.role != "test"


@dataclass(frozen=True)
class Master:
    name: str
    cells: tuple[MasterCell, ...]
    metadata: dict[str, Any]

    @property
    def graded_cells(self) -> list[MasterCell]:
        return [cell for cell in self.cells if cell.points is not None]

    @property
    def kernel(self) -> str:
        return self.metadata.get("kernelspec", {}).get("name", "python3")

    @property
    def in_python(self) -> bool:
        return self.metadata.get("kernelspec", {}).get("language", "python") == "python"

    @property
    def solutions(self) -> dict[str, str]:
        return {cell.grade_id: cell.solution for cell in self.cells if cell.role == "answer"}

    def answered(self, answers: Mapping[str, str]) -> bytes:
        """The file that a student would hand in with these answers, by cell id."""
        cells = [
            {
                "cell_type": cell.cell_type,
                "id": cell.cell_id,
                "metadata": cell.metadata,
                "source": answers.get(cell.grade_id, cell.released),
            }
            for cell in self.cells
        ]
        return json.dumps({"cells": cells}).encode()


@dataclass
class Exercise:
    name: str
    section: str
    manual: bool
    points: dict[CellKey, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Assignment:
    name: str
    notebooks: tuple[Master, ...]
    files: Files  # everything in its source folder but the notebooks and the secret files
    fingerprint: str
    secret_files: tuple[str, ...] = ()  # pictures that only model answers show

    @property
    def full_marks(self) -> float:
        return sum(cell.points or 0 for master in self.notebooks for cell in master.cells)

    @property
    def title(self) -> str:
        """Its first heading."""
        headings = (cell.title for master in self.notebooks for cell in master.cells)
        return next(filter(None, headings), self.name)

    def mentions(self, word: str) -> bool:
        """Whether the code that students get, or should write, has this word."""
        return any(
            word in (cell.solution if cell.role == "answer" else cell.released)
            for master in self.notebooks
            for cell in master.cells
            if cell.cell_type == "code"
        )

    def exercises(self) -> list[Exercise]:
        found: dict[str, Exercise] = {}
        for master in self.notebooks:
            prefix = f"{master.name}/" if len(self.notebooks) > 1 else ""
            for cell in master.graded_cells:
                name = prefix + cell.exercise
                exercise = found.setdefault(name, Exercise(name, cell.section, cell.manual))
                exercise.points[master.name, cell.grade_id] = cell.points or 0
        # A test worth nothing, such as the checks' set-up, is no exercise.
        return [e for e in found.values() if e.manual or any(e.points.values())]
