"""What is kept of each grading, beside the graded notebook."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

RECORD_SUFFIX = ".grading.json"


@dataclass
class Mark:
    score: float | None  # None: a person must decide
    basis: str  # a digest of the work, to tell whether a manual mark still applies to it
    mistake: str = ""
    message: str = ""
    doubtful: bool = False  # the score stands only once a person has confirmed it
    advice: str = ""  # the part of `message` that says why, without the evidence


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
