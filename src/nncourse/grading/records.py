"""What passes between the coordinator and the workers, and what is kept of each grading."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

Files = dict[str, bytes]  # by relative POSIX path
Output = dict[str, Any]  # one output of a cell, as nbformat has it
CellKey = tuple[str, str]  # (notebook, grade id)
Role = Literal["editable", "locked", "answer", "test", "task"]

RECORD_SUFFIX = ".grading.json"


def digest(*parts: str | bytes) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        raw = part if isinstance(part, bytes) else part.encode(errors="replace")
        hashed.update(b"%d:" % len(raw) + raw)
    return hashed.hexdigest()


def digest_files(files: Files) -> str:
    return digest(*(part for name in sorted(files) for part in (name, files[name])))


@dataclass(frozen=True)
class MasterCell:
    """One of the instructor's cells. Of a coded solution it holds only the names defined."""

    role: Role
    cell_type: str
    cell_id: str
    grade_id: str
    source: str  # with hidden tests; for an answer, the stub
    released: str  # as students received it
    points: float | None
    metadata: dict[str, Any]
    attachments: dict[str, Any]
    names: frozenset[str]
    guide: str  # the model answer of a written question
    exercise: str  # the id of the answer that this cell is, or tests
    section: str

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
    files: Files  # everything in its source folder but the notebooks
    fingerprint: str

    @property
    def full_marks(self) -> float:
        return sum(cell.points or 0 for master in self.notebooks for cell in master.cells)

    def exercises(self) -> list[Exercise]:
        found: dict[str, Exercise] = {}
        for master in self.notebooks:
            prefix = f"{master.name}/" if len(self.notebooks) > 1 else ""
            for cell in master.graded_cells:
                name = prefix + cell.exercise
                exercise = found.setdefault(name, Exercise(name, cell.section, cell.manual))
                exercise.points[master.name, cell.grade_id] = cell.points or 0
        return list(found.values())


@dataclass(frozen=True)
class Limits:
    cell_seconds: float
    notebook_seconds: float
    memory_mb: int
    disk_mb: int
    processes: int


@dataclass(frozen=True)
class Method:
    """How submissions are run. `Grader` explains each field."""

    limits: Limits
    confine: bool
    execute: bool
    run_illustrations: bool
    reuse_fits: bool
    hidden: tuple[str, ...]  # folders to keep from submissions, even inside a readable one
    versions: dict[str, str]


@dataclass(frozen=True)
class Job:
    assignment: Assignment
    notebooks: tuple[str, ...]  # which of them to grade
    files: Files
    not_overwritten: tuple[str, ...]
    method: Method

    def working_files(self) -> Files:
        """The student's files, with the instructor's in place of any of the same name."""
        own = {name: self.files[name] for name in self.not_overwritten if name in self.files}
        return self.files | self.assignment.files | own


@dataclass
class Mark:
    score: float | None  # None: a person must decide
    basis: str  # a digest of the work, to tell whether a manual mark still applies to it
    mistake: str = ""
    message: str = ""
    doubtful: bool = False  # the score stands only once a person has confirmed it


@dataclass
class Record:
    """How one notebook of one student was graded. Every note is a sentence of plain text."""

    fingerprint: str = ""
    failure: str = ""  # why it could not be graded at all
    repairs: list[str] = field(default_factory=list)
    stops: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    marks: dict[str, Mark] = field(default_factory=dict)
    unanswered: list[str] = field(default_factory=list)

    def notes(self) -> list[str]:
        failure = [f"This could not be graded. {self.failure}"] if self.failure else []
        return [*failure, *self.doubts, *self.stops, *self.repairs]

    def to_json(self) -> bytes:
        return json.dumps(asdict(self), indent=1).encode()

    @classmethod
    def read(cls, folder: Path, notebook: str) -> "Record | None":
        """None where nncourse has not graded this notebook, or the record is damaged."""
        try:
            stored = json.loads((folder / (notebook + RECORD_SUFFIX)).read_bytes())
            marks = {name: Mark(**mark) for name, mark in stored.pop("marks").items()}
            return cls(**stored, marks=marks)
        except (OSError, ValueError, TypeError, KeyError):
            return None


@dataclass
class Graded:
    record: Record
    notebook: bytes  # the .ipynb for autograded/; empty where the student handed in none
