"""A cell of the rebuilt notebook."""

from dataclasses import dataclass, field
from typing import Any

from nncourse.course.assignment import MasterCell
from nncourse.notebook.outputs import Output


@dataclass(eq=False)
class Placed:
    cell_type: str
    source: str
    master: MasterCell | None = None  # None for a cell that the student added
    by_student: bool = True
    handed_in_outputs: object = None
    attachments: dict[str, Any] = field(default_factory=dict)
    outputs: list[Output] = field(default_factory=list)

    @property
    def role(self) -> str:
        return self.master.role if self.master else "added"
