"""What passes between the coordinator and the workers."""

from dataclasses import dataclass, field

from nncourse.course.assignment import Assignment
from nncourse.files import Files
from nncourse.gradebook.records import Record
from nncourse.sandbox.limits import Limits

# Seconds: of the longest call, by its test and function; and of a cell, by its id and "".
Timings = dict[tuple[str, str], float]


@dataclass(frozen=True)
class Method:
    """How submissions are run. `Grader` explains each field."""

    limits: Limits
    confine: bool
    execute: bool
    run_illustrations: bool
    seed: int
    hints: bool
    hidden: tuple[str, ...]  # folders to keep from submissions, even inside a readable one
    versions: dict[str, str]


@dataclass(frozen=True)
class SharedFiles:
    """Files and folders outside the assignment that its code reads."""

    place: str  # where nbgrader would run the notebook
    with_submissions: tuple[str, ...]
    with_judge: tuple[str, ...]


@dataclass(frozen=True)
class Job:
    assignment: Assignment
    notebooks: tuple[str, ...]  # which of them to grade
    files: Files
    not_overwritten: tuple[str, ...]
    method: Method
    shared: SharedFiles
    timings: dict[str, Timings] = field(default_factory=dict)  # the solution's, by notebook

    def chosen_files(self) -> Files:
        """The files whose content the student chose."""
        return {
            name: content
            for name, content in self.working_files().items()
            if name != "timestamp.txt" and content != self.assignment.files.get(name)
        }

    def working_files(self) -> Files:
        """The student's files, with the instructor's in place of any of the same name."""
        own = {name: self.files[name] for name in self.not_overwritten if name in self.files}
        return self.files | self.assignment.files | own


@dataclass
class Graded:
    record: Record
    notebook: bytes  # the .ipynb for autograded/; empty where the student handed in none
    credits: dict[str, float] = field(default_factory=dict)  # tests' last values, read as scores
    errors: dict[str, str] = field(default_factory=dict)  # tests' errors, for the instructor only
    timings: Timings = field(default_factory=dict)


Results = dict[str, Graded]  # by notebook


class Breakdown(Exception):
    """The grader failed, not the submission."""
