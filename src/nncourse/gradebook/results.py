"""Where each student stands on an assignment: what feedback, reports and exports all show."""

from dataclasses import dataclass, field

from nbgrader import api

from nncourse.course.assignment import Assignment, CellKey
from nncourse.course.folder import Course
from nncourse.course.submitted import read_submission
from nncourse.gradebook.records import Record
from nncourse.gradebook.writer import grade_rows, refresh_late_penalties


@dataclass
class Standing:
    student: str
    scores: dict[CellKey, float] = field(default_factory=dict)
    awaiting: list[CellKey] = field(default_factory=list)  # a person has yet to mark these
    late_penalty: float = 0
    records: dict[str, Record] = field(default_factory=dict)  # by notebook
    formgrader_ids: dict[str, str] = field(default_factory=dict)  # by notebook
    out_of_date: bool = False  # the work or the tests have changed since it was graded

    @property
    def score(self) -> float:
        return max(0.0, sum(self.scores.values()) - self.late_penalty)

    @property
    def not_final(self) -> str:
        """Why `score` must not be given out as the student's mark; empty once it may."""
        if not self.scores:
            return "not graded yet"
        if self.out_of_date:
            return "the work or the tests changed after grading"
        if not self.awaiting:
            return ""
        failures = [record.failure for record in self.records.values() if record.failure]
        return f"could not be graded: {failures[0]}" if failures else "awaits a manual mark"


def standings(course: Course, assignment: Assignment, pattern: str = "*") -> dict[str, Standing]:
    """Everyone with submitted work or marks, by student id. Late penalties are brought up to date.

    Only students who match `pattern` have their files read.
    """
    name = assignment.name
    handed_in = course.students(name, pattern)
    found = {student: Standing(student) for student in handed_in}
    with course.gradebook() as gradebook:
        try:
            assignment_id = gradebook.find_assignment(name).id
        except api.MissingEntry:
            return found
        refresh_late_penalties(course, gradebook, name)
        columns = (
            api.Grade.score,
            api.Grade.needs_manual_grade,
            api.SubmittedNotebook.id,
            api.SubmittedNotebook.late_submission_penalty,
        )
        for row in grade_rows(gradebook.db, assignment_id, *columns):
            student, notebook, cell, score, awaiting, sheet_id, penalty = row
            standing = found.setdefault(student, Standing(student))
            standing.scores[notebook, cell] = score
            if awaiting:
                standing.awaiting.append((notebook, cell))
            if notebook not in standing.formgrader_ids:
                standing.formgrader_ids[notebook] = sheet_id
                standing.late_penalty += penalty or 0

    for student in course.graded_students(name, pattern):
        for master in assignment.notebooks:
            record = Record.read(course.autograded(student, name), master.name)
            if record and student in found:
                found[student].records[master.name] = record
    for student in handed_in:
        # A grading that broke down has no fingerprint, and is already marked as such.
        if graded := {r.fingerprint for r in found[student].records.values() if r.fingerprint}:
            now = read_submission(course, student, name).fingerprint(assignment)
            found[student].out_of_date = graded != {now}
    return dict(sorted(found.items()))
