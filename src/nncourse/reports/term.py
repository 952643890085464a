"""The term's table: a row for each student, a column for each assignment, and a total."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from nncourse import CourseError
from nncourse.course.folder import Course
from nncourse.files import write_whole
from nncourse.gradebook.lateness import own_deadline
from nncourse.gradebook.marks import StudentMarks, read_marks
from nncourse.gradebook.receipts import Receipts
from nncourse.lms.class_list import class_list, sections
from nncourse.lms.nbgrader_export import source_if_any
from nncourse.spreadsheet import as_csv, points

_PRACTICE = "00-warmup"
_MISSING = "missing"


class _Entry(NamedTuple):
    """One student's standing in one assignment."""

    shown: str
    score: float | None = None  # None: it is left out of the total
    pending: str = ""  # why the total must wait for it


@dataclass
class _Column:
    name: str
    out_of: float
    due: datetime | None
    marks: dict[str, StudentMarks]
    receipts: Receipts
    unmatched: bool  # some of its work may belong to a student who seems to have none
    weight: float = 0

    def entry(self, student: str, missing_as_zero: bool) -> _Entry:
        receipt = self.receipts.of(student)
        if self.receipts.is_excused(student):
            return _Entry("excused")
        if marks := self.marks.get(student):
            if marks.not_final:
                return _Entry("not final", pending=marks.not_final)
            return _Entry(points(marks.score), marks.score)
        deadline = own_deadline(self.due, receipt)
        if deadline and deadline > datetime.now(UTC).replace(tzinfo=None):
            return _Entry("not due yet", pending="not due yet")
        if not self.marks:
            return _Entry("not collected", pending="no work has been collected")
        doubts = {
            "the LMS has work that was not collected": student in self.receipts.handed_in_lms,
            "their deadline is not known": receipt.due_doubt and not receipt.overruled,
            "some files are not matched to a student on the roster": self.unmatched,
        }
        if not missing_as_zero and (doubt := next(filter(doubts.get, doubts), "")):
            return _Entry(_MISSING, pending=f"missing, but {doubt}")
        return _Entry(_MISSING, 0)


def write_term(course: Course, weights: dict[str, float], drop: int, missing_as_zero: bool) -> None:
    if not course.assignments():
        raise CourseError(f"{course.root} is not a course folder: it has no assignments.")
    columns, section, log = _columns(course), sections(course), course.log
    _weigh(columns, weights)
    counted = [column for column in columns if column.weight]
    if drop and drop >= len(counted):
        raise CourseError(f"The lowest {drop} cannot be dropped: only {len(counted)} count so far.")
    with course.gradebook() as gradebook:
        about = {s.id: [s.last_name, s.first_name, s.email] for s in gradebook.students}
    students = {*about, *(s for column in columns for s in column.marks)} - course.excluded_students

    rows, waiting, zeros, unsure = [], 0, 0, 0
    for student in sorted(students):
        entries = {column.name: column.entry(student, missing_as_zero) for column in columns}
        person = [student, *about.get(student, [""] * 3), section.get(student, "")]
        rows.append(
            [*person, *(e.shown for e in entries.values()), *_total(counted, entries, drop)]
        )
        counting = [entries[column.name] for column in counted]
        waiting += any(entry.pending for entry in counting)
        zeros += counting.count(_Entry(_MISSING, 0))
        unsure += sum(entry.shown == _MISSING and entry.score is None for entry in counting)
    header = [
        *("student_id", "last_name", "first_name", "email", "section"),
        *(column.name for column in columns),
        *("total", "out_of", "percent", "percent_so_far", "status", "notes"),
    ]
    write_whole(path := course.root / "exports" / "term.csv", as_csv([header, *rows]))

    whole = sum(column.weight for column in counted)
    for column in columns:
        why_not = "practice" if column.marks else "no work has been collected"
        role = (
            f"{column.weight / whole:.1%} of the total"
            if column.weight
            else f"left out ({why_not})"
        )
        log.info("%s, out of %s: %s", column.name, points(column.out_of), role)
    if zeros:
        log.warning("Missing hand-ins that count as 0: %d. The notes column names them.", zeros)
    if unsure:
        log.warning(
            "Missing hand-ins that may yet be found: %d. See the notes column and the class "
            "report. To count them as 0, add --missing-as-zero.",
            unsure,
        )
    log.info("Students: %d, of whom %d have no final total yet. See %s", len(rows), waiting, path)


def _columns(course: Course) -> list[_Column]:
    with course.gradebook() as gradebook:
        stored = {row.name: (row.max_score, row.duedate) for row in gradebook.assignments}
    known, sources, columns = class_list(course), course.assignments(), []
    for name in sorted({*sources, *stored}):
        source, receipts = source_if_any(course, name), Receipts(course, name)
        marks = receipts.with_members(read_marks(course, source))
        unmatched = (
            any(receipts.strays.values())
            or bool(known and marks.keys() - known)
            or any(
                receipt.anonymous or receipt.namesakes or (receipt.group and not receipt.members)
                for receipt in receipts.students.values()
            )
        )
        most, due = stored.get(name, (0, None))
        if marks or name in sources:
            out_of = source.full_marks if name in sources else most
            columns.append(_Column(name, out_of, due, marks, receipts, unmatched))
    if not any(column.marks for column in columns):
        raise CourseError("Nothing has been handed in yet. `nncourse grade` collects the work.")
    return columns


def _weigh(columns: list[_Column], weights: dict[str, float]) -> None:
    names = [column.name for column in columns]
    if unknown := sorted(weights.keys() - names):
        raise CourseError(f"There is no assignment {unknown[0]!r}. There are: {', '.join(names)}.")
    for column in columns:
        if weights.get(column.name) and not column.out_of:
            raise CourseError(f"{column.name} has no points, so it cannot have a weight.")
        # One with neither work nor a deadline has not been set, and may never be.
        if column.out_of and column.name != _PRACTICE and (column.marks or column.due):
            column.weight = 1 if any(weights.values()) else column.out_of
        column.weight = weights.get(column.name, column.weight)


def _total(counted: list[_Column], entries: dict[str, _Entry], drop: int) -> list[str]:
    """The row's last cells, from `total` to `notes`."""
    shares = [
        (score / column.out_of, column)
        for column in counted
        if (score := entries[column.name].score) is not None
    ]
    shares.sort(key=lambda pair: (pair[0], -pair[1].weight))  # of equals, the weightier goes
    drop = max(0, min(drop, len(shares) - 1))  # one always stays
    dropped, kept = {column.name for _, column in shares[:drop]}, shares[drop:]
    notes = []
    for column in counted:
        entry, zero = entries[column.name], entries[column.name].shown == _MISSING
        note = "dropped" if column.name in dropped else zero and "missing, counted as 0"
        if entry.pending or note:
            notes.append(f"{column.name}: {entry.pending or note}")

    total, out_of = sum(share * c.weight for share, c in kept), sum(c.weight for _, c in kept)
    percent = points(100 * total / out_of) if kept else ""
    if any(entries[column.name].pending for column in counted):
        return ["", "", "", percent, "not final", "; ".join(notes)]
    if not kept:
        return ["", "", "", "", "nothing counts", ""]
    return [points(total), points(out_of), percent, percent, "final", "; ".join(notes)]
