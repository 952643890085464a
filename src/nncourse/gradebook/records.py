"""What is kept of each grading, beside the graded notebook."""

import json
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path

lazy from pydantic import TypeAdapter

RECORD_SUFFIX = ".grading.json"


@dataclass(frozen=True)
class Ground:
    """What a person's mark or comment rests on. All but `score` are digests."""

    work: str
    question: str  # with its points, and its test or marking guide
    score: float | None = None  # the automatic one
    answers: str = ""  # every answer that the cell marks, where that is known
    rubric: str = ""  # the items of its marking guide

    def change_since(self, earlier: Ground) -> str:
        """Why a mark given on `earlier` must be confirmed; empty if it need not."""
        if not earlier.question:
            return "it was marked on an earlier grading"
        known = self.answers and earlier.answers
        if self.work != earlier.work or (known and self.answers != earlier.answers):
            return "the student's work has changed"
        if (self.question, self.rubric) != (earlier.question, earlier.rubric):
            return "the question, its points, its test or its marking guide has changed"
        return "the automatic mark has changed" if self.score != earlier.score else ""


UNKNOWN_GROUND = Ground("", "")


@dataclass
class Mark:
    score: float | None  # None: a person must decide
    basis: str  # a digest of the work, to tell whether a manual mark still applies to it
    mistake: str = ""
    message: str = ""
    doubtful: bool = False  # the score stands only once a person has confirmed it
    advice: str = ""  # the part of `message` that says why, without the evidence
    hidden: bool = False  # it failed on a case that the student's copy lacks
    ground: Ground = UNKNOWN_GROUND
    marked_on: Ground | None = None  # set while a person's mark or comment awaits confirmation

    @property
    def to_confirm(self) -> str:
        return self.ground.change_since(self.marked_on) if self.marked_on else ""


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
    answers: dict[str, str] = field(default_factory=dict)  # a digest of each answer cell
    software: str = ""  # a digest of the checks library and the library versions

    def notes(self) -> list[str]:
        failure = [f"This could not be graded. {self.failure}"] if self.failure else []
        return [*failure, *self.doubts, *self.stops, *self.repairs]

    def confirmations(self) -> list[str]:
        return [
            f"Confirm the mark and comment of `{cell}`: {mark.to_confirm}."
            for cell, mark in self.marks.items()
            if mark.to_confirm
        ]

    def to_json(self) -> bytes:
        return json.dumps(asdict(self), indent=1).encode()

    @classmethod
    def read(cls, folder: Path, notebook: str) -> Record | None:
        """None where nncourse has not graded this notebook. A damaged record is out of date."""
        try:
            stored = json.loads((folder / (notebook + RECORD_SUFFIX)).read_bytes())
            return _schema().validate_python(stored)
        except FileNotFoundError:
            return None
        except OSError, ValueError:
            return cls(fingerprint="damaged")


@cache
def _schema() -> TypeAdapter[Record]:
    return TypeAdapter(Record)
