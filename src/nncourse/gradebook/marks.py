"""Each student's marks as they stand, and the one answer to "is this mark final?". Only reads."""

from collections import defaultdict
from dataclasses import dataclass, field

from nbgrader import api

from nncourse.course.assignment import Assignment, CellKey
from nncourse.course.folder import Course
from nncourse.course.submitted import read_submission
from nncourse.gradebook.lateness import LatePolicy, seconds_late, unsettled_lateness
from nncourse.gradebook.manual import Grade, ManualMarks
from nncourse.gradebook.queries import cell_rows
from nncourse.gradebook.receipts import Receipts
from nncourse.gradebook.records import Mark, Record
from nncourse.gradebook.regrading import Regrading


@dataclass
class StudentMarks:
    """One student's marks for one assignment."""

    student: str
    scores: dict[CellKey, float] = field(default_factory=dict)
    awaiting: list[CellKey] = field(default_factory=list)  # a person has yet to mark these
    comments: dict[CellKey, str] = field(default_factory=dict)  # typed by a person
    typed: list[CellKey] = field(default_factory=list)  # marked or commented on in formgrader
    doubts: dict[CellKey, str] = field(default_factory=dict)  # as in `Grade.doubt`
    shares: list[CellKey] = field(default_factory=list)  # their scores only add up to one total
    late_penalty: float = 0
    records: dict[str, Record] = field(default_factory=dict)  # by notebook
    formgrader_ids: dict[str, str] = field(default_factory=dict)  # by notebook
    out_of_date: bool = False  # the work, the source or the libraries changed after grading
    lateness_unsettled: bool = False
    handed_in_again: bool = False  # set by an export whose list shows newer work in the LMS
    excused: bool = False  # the work counts for nobody; a group's may count for some members only

    def add(self, grade: Grade) -> None:
        """With its rubric's items as they are now, which the gradebook may not have yet."""
        self.scores[grade.cell], self.formgrader_ids[grade.cell[0]] = grade.score, grade.sheet
        if grade.awaiting:
            self.awaiting.append(grade.cell)
        if grade.doubt:
            self.doubts[grade.cell] = grade.doubt
        if entry := grade.entry:
            if entry.share:
                self.shares.append(grade.cell)
            if entry.mark.items and not grade.doubt:
                self.comments[grade.cell] = grade.mark.comment
        elif grade.manual is not None or grade.extra or grade.comment:
            self.typed.append(grade.cell)

    @property
    def score(self) -> float:
        return max(0.0, sum(self.scores.values()) - self.late_penalty)

    @property
    def failure(self) -> str:
        """Why the work could not be graded; empty if it was, or once a person has marked it."""
        failures = (record.failure for record in self.records.values() if record.failure)
        return next(failures, "") if self.awaiting else ""

    @property
    def graded(self) -> bool:
        """False for work that has not been graded or could not be: its 0 is not a mark."""
        return bool(self.scores) and not self.failure

    @property
    def to_confirm(self) -> dict[CellKey, str]:
        """The cells of `awaiting` that a person had marked or commented on, and what changed."""
        marks = {cell: self.mark(cell) for cell in self.awaiting}
        moved = {cell: mark.to_confirm for cell, mark in marks.items() if mark and mark.to_confirm}
        return moved | self.doubts

    @property
    def not_final(self) -> str:
        """Why `score` must not be given out as the student's mark; empty once it may."""
        reasons = {
            "handed in again since the download; grade a new one": self.handed_in_again,
            "not graded yet": not self.scores,
            "the work, the tests or the libraries changed after grading": self.out_of_date,
            f"could not be graded: {self.failure}": self.failure,
            "awaits a second look in `nncourse mark`": self.doubts,
            "awaits a manual mark": self.awaiting,
            "the hand-in or its time is not settled: see the class report": self.lateness_unsettled,
        }
        return next((reason for reason, applies in reasons.items() if applies), "")

    @property
    def provisional(self) -> bool:
        """Whether the mark lacks only a person's marking, so that feedback may go out early."""
        doubts = self.handed_in_again or self.out_of_date or self.lateness_unsettled
        return self.graded and bool(self.awaiting) and not doubts

    def mark(self, cell: CellKey) -> Mark | None:
        """The grader's own verdict, whatever a person has made of it."""
        notebook, name = cell
        return self.records[notebook].marks.get(name) if notebook in self.records else None

    def is_settled(self, cell: CellKey) -> bool:
        """Whether one cell has a final score of its own, though the total may not be final."""
        current = not (self.out_of_date or self.handed_in_again)
        return current and cell in self.scores and cell not in self.awaiting + self.shares


def read_marks(
    course: Course, assignment: Assignment, pattern: str = "*"
) -> dict[str, StudentMarks]:
    """Everyone with submitted work or marks, by student id.

    Only students who match `pattern` have their files read.
    """
    name = assignment.name
    handed_in = set(course.students(name, pattern))
    found = {student: StudentMarks(student) for student in handed_in}
    found |= _from_gradebook(course, assignment)
    for student in found.keys() & unsettled_lateness(course, name).keys():
        found[student].lateness_unsettled = True
    receipts = Receipts(course, name)
    for student, marks in found.items():
        marks.excused = receipts.counts_for_nobody(student)
    regrading = Regrading(assignment)
    for student in found.keys() & course.graded_students(name, pattern):
        submitted = read_submission(course, student, name)
        records = regrading.read_records(course.autograded(student, name), submitted)
        found[student].records = records
        stale = regrading.is_stale(records, submitted, found[student].typed)
        found[student].out_of_date = student in handed_in and stale
    return dict(sorted(found.items()))


def _from_gradebook(course: Course, assignment: Assignment) -> dict[str, StudentMarks]:
    found: dict[str, StudentMarks] = {}
    totals: dict[tuple[str, str], float] = defaultdict(float)
    with course.gradebook() as gradebook:
        grades = ManualMarks(course, assignment).read(gradebook)
        comments = cell_rows(gradebook, assignment.name, api.Comment, api.Comment.manual_comment)
        for grade in grades:
            if grade.student not in found:
                found[grade.student] = StudentMarks(grade.student)
            found[grade.student].add(grade)
            totals[grade.student, grade.cell[0]] += grade.score
        for student, notebook, cell, comment in comments:
            if comment and student in found:
                found[student].comments.setdefault((notebook, cell), comment)
        late = seconds_late(course, gradebook, assignment.name)
    # Worked out afresh: the gradebook's own penalties do not follow manual marks or settings.
    policy = LatePolicy(course.config)
    for (student, _), score in totals.items():
        found[student].late_penalty += policy.penalty(student, score, late.get(student, 0))
    return found
