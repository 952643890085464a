"""What passes between the coordinator and the workers."""

from dataclasses import dataclass

from nncourse.course.assignment import Assignment
from nncourse.files import Files
from nncourse.gradebook.records import Record
from nncourse.sandbox.limits import Limits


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
class Graded:
    record: Record
    notebook: bytes  # the .ipynb for autograded/; empty where the student handed in none
